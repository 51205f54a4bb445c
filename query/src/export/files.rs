//! An export as a folder of Parquet or CSV files for each table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use rowback_formats::TableName;

use super::bulk_file::BulkFile;
use super::part_file::{FileTask, Form, Misfits, PartFile};
use super::{ExportReport, Job, Part, staging};
use crate::remote::Work;
use crate::{Error, Result, pipeline, private};

/// No database's folder has this name, as a leading dot is escaped.
const DRAFTS: &str = ".drafts";

pub(super) fn write_csv(job: &Job, folder: &Path) -> Result<ExportReport> {
    write_parts(job, ("export", folder), &prepare(job, folder)?, |_| Form::Csv(job.plan.zone))?;
    Ok(job.plan.report(job.rows_done(), Vec::new()))
}

/// Few tables hold a value that Parquet's types lack, so each is written on the hope that it has none, and again
/// with those columns as text if it has.
pub(super) fn write_parquet(job: &Job, folder: &Path) -> Result<ExportReport> {
    let mut parts = prepare(job, folder)?;
    let misfits = write_parts(job, ("export", folder), &parts, |_| Form::Parquet { as_text: BTreeSet::new() })?;
    let rows = job.rows_done();

    let (mut as_text, mut notes) = (BTreeMap::<&TableName, Misfits>::new(), Vec::new());
    for (Part { table, .. }, misfits) in parts.iter().zip(misfits) {
        for column in misfits {
            if as_text.entry(&table.name).or_default().insert(column) {
                let name = format!("{}.{}", table.name, table.columns[column].name);
                notes.push(format!("{name} is written as text: it holds a date or time that Parquet has no value for"));
            }
        }
    }
    parts.retain(|part| as_text.contains_key(&part.table.name));
    if !parts.is_empty() {
        let form = |part: Part| Form::Parquet { as_text: as_text[&part.table.name].clone() };
        write_parts(job, ("export again", folder), &parts, form)?;
    }
    Ok(job.plan.report(rows, notes))
}

/// Makes the tables' folders, and cuts the work into parts: large enough to be good files, and enough of them to
/// keep every core busy to the end.
fn prepare<'a>(job: &'a Job, folder: &Path) -> Result<Vec<Part<'a>>> {
    for table in &job.plan.tables {
        let path = folder.join(staging::table_folder(&table.name));
        // Where the file system ignores case, this fails rather than mix two tables.
        let created = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::create_dir(&path));
        created.map_err(|error| Error::Failed(format!("cannot make a folder for {}: {error}", table.name)))?;
    }
    let (cores, _) = job.cores_and_threads();
    let part_rows = (job.plan.estimated_rows() / (8 * cores as u64)).clamp(50_000, 2_000_000);
    Ok(job.plan.tables.iter().flat_map(|table| table.parts(part_rows)).collect_vec())
}

/// Workers write drafts, of which one for each part is given its name. Those of lost attempts go with their folder.
fn write_parts(
    job: &Job,
    (name, folder): (&str, &Path),
    parts: &[Part],
    form: impl Fn(Part) -> Form + Sync,
) -> Result<Vec<Misfits>> {
    job.begin(name, parts);
    let drafts = std::path::absolute(folder.join(DRAFTS)).map_err(Error::Output)?;
    fs::create_dir(&drafts).map_err(Error::Output)?;
    let write = |part: Part| {
        let file = PartFile { form: form(part), columns: part.table.columns.clone() };
        let path = path_of(folder, part, &file.form);
        let create = || private::create(&path).map(BulkFile::new).map_err(Error::Output);
        match job.delegate(part, || Work::File(FileTask { file: file.clone(), drafts: drafts.clone() }))? {
            Some(((misfits, Some::<uuid::Uuid>(draft)), _)) => {
                fs::rename(drafts.join(draft.to_string()), &path).map(|()| misfits).map_err(Error::Output)
            }
            Some(((misfits, None), mut body)) => {
                io::copy(&mut body, &mut create()?).map(|_| misfits).map_err(Error::Output)
            }
            None => file.write(job.read(part), create()?),
        }
    };
    let (mut outcomes, (_, threads)) = (Vec::new(), job.cores_and_threads());
    pipeline::run(
        parts,
        threads,
        parts.len(),
        |part, outlet| outlet.send(write(*part).map_err(|error| error.context(&part.table.name))?),
        |outcome| {
            outcomes.push(outcome);
            Ok(())
        },
    )?;
    fs::remove_dir_all(drafts).map(|()| outcomes).map_err(Error::Output)
}

fn path_of(folder: &Path, part: Part, form: &Form) -> PathBuf {
    let extension = if let Form::Csv(_) = form { "csv" } else { "parquet" };
    folder.join(staging::table_folder(&part.table.name)).join(format!("part-{:05}.{extension}", part.number))
}

//! An export as a folder of Parquet or CSV files for each table.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use itertools::Itertools;
use rowback_formats::TableName;

use super::plan::{Job, Part};
use super::{ExportReport, staging};
use crate::natural::Converter;
use crate::{Error, Format, Result, pipeline};

const ROW_GROUP_BYTES: usize = 32 << 20;

pub(super) fn write_csv(job: &Job, folder: &Path) -> Result<ExportReport> {
    let parts = prepare(job, folder)?;
    let counts = for_each_part(job, "export", &parts, |part| {
        let mut file = create(folder, part, "csv")?;
        let (mut printer, mut text) = (Format::Csv.printer(&part.table.columns, job.plan.zone, true), Vec::new());
        let rows = job.read(part, |batch| {
            printer.print(batch, &mut text)?;
            file.write_all(&text).map_err(Error::Output)?;
            text.clear();
            Ok(())
        })?;
        printer.finish(&mut text);
        file.write_all(&text).map_err(Error::Output)?;
        Ok(rows)
    })?;
    Ok(job.plan.report(counts.iter().sum(), Vec::new()))
}

/// Few tables hold a value that Parquet's types lack, so each is written on the hope that it has none, and again
/// with those columns as text if it has.
pub(super) fn write_parquet(job: &Job, folder: &Path) -> Result<ExportReport> {
    let mut parts = prepare(job, folder)?;
    let written = for_each_part(job, "export", &parts, |part| write_parquet_part(job, folder, part, &BTreeSet::new()))?;
    let rows = written.iter().map(|(rows, _)| rows).sum();

    let (mut as_text, mut notes) = (BTreeMap::<&TableName, BTreeSet<usize>>::new(), Vec::new());
    for (Part { table, .. }, (_, misfits)) in parts.iter().zip(written) {
        for column in misfits {
            if as_text.entry(&table.name).or_default().insert(column) {
                let name = format!("{}.{}", table.name, table.columns[column].name);
                notes.push(format!("{name} is written as text: it holds a date or time that Parquet has no value for"));
            }
        }
    }
    parts.retain(|part| as_text.contains_key(&part.table.name));
    if !parts.is_empty() {
        for_each_part(job, "export again", &parts, |part| {
            write_parquet_part(job, folder, part, &as_text[&part.table.name])
        })?;
    }
    Ok(job.plan.report(rows, notes))
}

/// Returns the number of rows, and the columns that have to be text. With any of those, the file is of no use.
fn write_parquet_part(
    job: &Job,
    folder: &Path,
    part: Part,
    as_text: &BTreeSet<usize>,
) -> Result<(u64, BTreeSet<usize>)> {
    let converter = Converter::for_parquet(&part.table.columns, as_text);
    let start = |sample: &RecordBatch| -> Result<_> {
        let properties = rowback_engine::parquet_properties(sample).build();
        // With Arrow's own schema in the file, readers would choose string views, which many of them handle badly.
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        Ok(ArrowWriter::try_new_with_options(create(folder, part, "parquet")?, sample.schema(), options)?)
    };
    let (mut writer, mut misfits) = (None, BTreeSet::new());
    let rows = job.read(part, |batch| {
        misfits.extend(converter.misfits(batch));
        if misfits.is_empty() {
            let batch = converter.convert(batch)?;
            let writer = match &mut writer {
                Some(writer) => writer,
                none => none.insert(start(&batch)?),
            };
            writer.write(&batch)?;
            if writer.memory_size() >= ROW_GROUP_BYTES {
                writer.flush()?;
            }
        }
        Ok(())
    })?;
    writer.map_or_else(|| start(&RecordBatch::new_empty(converter.schema())), Ok)?.close()?;
    Ok((rows, misfits))
}

/// Makes the tables' folders, and cuts the work into parts: large enough to be good files, and enough of them to
/// keep every worker busy to the end.
fn prepare<'a>(job: &'a Job, folder: &Path) -> Result<Vec<Part<'a>>> {
    for table in &job.plan.tables {
        let path = folder.join(staging::table_folder(&table.name));
        // Where the file system ignores case, this fails rather than mix two tables.
        let created = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::create_dir(&path));
        created.map_err(|error| Error::Failed(format!("cannot make a folder for {}: {error}", table.name)))?;
    }
    let part_rows = (job.plan.estimated_rows() / (8 * job.plan.workers() as u64)).clamp(50_000, 2_000_000);
    Ok(job.plan.tables.iter().flat_map(|table| table.parts(part_rows)).collect_vec())
}

fn for_each_part<T: Send>(
    job: &Job,
    name: &str,
    parts: &[Part],
    write: impl Fn(Part) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    job.begin(name, parts);
    let mut outcomes = Vec::new();
    pipeline::run(
        parts,
        job.plan.workers(),
        parts.len(),
        |part, outlet| outlet.send(write(*part).map_err(|error| error.context(&part.table.name))?),
        |outcome| {
            outcomes.push(outcome);
            Ok(())
        },
    )?;
    Ok(outcomes)
}

fn create(folder: &Path, part: Part, extension: &str) -> Result<File> {
    let name = format!("part-{:05}.{extension}", part.number);
    File::create(folder.join(staging::table_folder(&part.table.name)).join(name)).map_err(Error::Output)
}

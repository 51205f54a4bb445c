//! Reading every object against its checksums.

use itertools::Itertools;
use rowback_formats::TableName;
use serde::Serialize;

use crate::catalog::{Era, Index, Record};
use crate::work::Jobs;
use crate::{Archive, Error, Point, Progress, Result, Source, Stamp, Unit};

#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckReport {
    pub files: u64,
    pub bytes: u64,
    pub damage: Vec<Damage>,
}

/// A file that is missing, or is not as it was written.
#[derive(Clone, Debug, Serialize)]
pub struct Damage {
    pub object: String,
    pub problem: String,
    /// `tile`, `run`, `commit_log`, `raw_log` or `manifest`.
    pub kind: &'static str,
    pub source: Option<String>,
    pub table: Option<TableName>,
    /// The first and last point that need the file.
    pub from: Option<Point>,
    pub to: Option<Point>,
}

impl Archive {
    /// Covers the manifest, and the files of `sources`. Only a store that cannot be reached is an error.
    pub fn check(&self, sources: &[Source], progress: &dyn Progress) -> Result<CheckReport> {
        let mut report = CheckReport::default();
        for (object, fault) in Index::verify_manifest(self.store())? {
            let problem = problem(fault)?;
            report.damage.push(Damage {
                object,
                problem,
                kind: "manifest",
                source: None,
                table: None,
                from: None,
                to: None,
            });
        }
        for source in sources {
            let (id, eras) = (source.record().id, self.index().eras(source.record().id)?);
            let records = self.index().file_records(id, &eras)?;
            let files = records.iter().filter_map(Record::file).collect_vec();
            let bytes = files.iter().map(|file| file.length).sum();
            (report.files, report.bytes) = (report.files + files.len() as u64, report.bytes + bytes);
            progress.begin("checking", bytes, Unit::Bytes);
            let (reader, files) =
                (self.files().clone(), files.into_iter().inspect(|file| progress.advance(file.length)));
            let outcomes = Jobs::map(self.budget(), files, move |file| {
                Ok((file, reader.verify(&file).err().map(problem).transpose()?))
            })?;
            self.catch_up()?;
            for (record, (file, problem)) in records.iter().zip(outcomes) {
                // It may have been replaced and collected meanwhile.
                if let Some(problem) = problem.filter(|_| self.index().holds(&file).unwrap_or(true)) {
                    report.damage.push(damage(source, &eras, record, file.object.path(), problem));
                }
            }
        }
        Ok(report)
    }
}

fn problem(fault: Error) -> Result<String> {
    match fault {
        Error::Missing(path) => Ok(format!("{path} is missing")),
        Error::Unreadable(problem) => Ok(problem),
        other => Err(other),
    }
}

fn damage(source: &Source, eras: &[Era], record: &Record, object: String, problem: String) -> Damage {
    let (kind, era, from, to) = match record {
        Record::Tile(era, tile) => ("tile", Some(era), tile.from, tile.until.previous()),
        // Every later state rests on its changes.
        Record::Run(era, run) => ("run", Some(era), run.first, Stamp::OPEN),
        Record::CommitLog(log) => ("commit_log", None, log.first, log.last),
        Record::RawLog(raw) => ("raw_log", None, raw.from, raw.to),
        _ => ("manifest", None, Stamp::ZERO, Stamp::OPEN),
    };
    let era = eras.iter().find(|other| Some(&other.id) == era);
    let (from, to) = era.map_or((from, to), |era| (from.max(era.exact_from), to.min(era.known_until(source.logs()))));
    // The commit log that tells a point's time may be the very file that is damaged.
    let point = |stamp: Stamp| Some(source.describe(stamp).unwrap_or_else(|_| source.untimed(stamp)));
    Damage {
        object,
        problem,
        kind,
        source: Some(source.name().into()),
        table: era.map(|era| era.last_shape().name.clone()),
        from: point(from),
        to: point(to.min(source.latest()).max(from)),
    }
}

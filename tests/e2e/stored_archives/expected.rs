//! What a stored archive must give: the `expected.json` beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Run};
use serde_json::{Value, json};

use super::listing;

const FILE: &str = "expected.json";
/// A longer row is kept as its start and its digest.
const LONGEST_ROW_BYTES: usize = 400;

/// Commands that list what only an archive knows.
const REPORTS: [&[&str]; 4] = [
    &["log"],
    &["bin", "list"],
    &["sql", "SELECT * FROM rowback.syncpoints ORDER BY table_name, position, verified_at"],
    &["sql", "SELECT table_name, state, from_position, to_position FROM rowback.coverage ORDER BY 1, 3"],
];

pub(super) struct Expected {
    moments: Vec<Moment>,
    /// The digest of each file that `binlog --out` writes.
    binlogs: BTreeMap<String, String>,
    /// What the build that wrote the archive printed for each of [`REPORTS`].
    reports: BTreeMap<String, Vec<Value>>,
}

/// What the servers answered when nothing was writing.
pub(super) struct Moment {
    /// Each way to name it.
    pub points: Vec<String>,
    pub queries: Vec<String>,
    /// As [`rows`] gives them.
    pub rows: Vec<String>,
}

impl Expected {
    pub(super) fn new(archive: &Archive, moments: Vec<Moment>, binlogs: BTreeMap<String, String>) -> Result<Self> {
        let reports = REPORTS.iter().map(|words| Ok((words.join(" "), report(archive, words)?)));
        Ok(Self { moments, binlogs, reports: reports.collect::<Result<_>>()? })
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        let moment = |it: &Moment| json!({ "points": it.points, "queries": it.queries, "rows": it.rows });
        let moments = Vec::from_iter(self.moments.iter().map(moment));
        let all = json!({ "moments": moments, "binlogs": self.binlogs, "reports": self.reports });
        Ok(fs::write(folder.join(FILE), format!("{all:#}\n"))?)
    }

    pub(super) fn read(folder: &Path) -> Result<Self> {
        let mut all: Value = serde_json::from_slice(&fs::read(folder.join(FILE))?)?;
        let moment = |it: &Value| {
            let list = |name: &str| serde_json::from_value(it[name].clone());
            Ok(Moment { points: list("points")?, queries: list("queries")?, rows: list("rows")? })
        };
        Ok(Self {
            moments: all["moments"].as_array().context("no moments")?.iter().map(moment).collect::<Result<_>>()?,
            binlogs: serde_json::from_value(all["binlogs"].take())?,
            reports: serde_json::from_value(all["reports"].take())?,
        })
    }

    pub(super) fn assert_of(&self, archive: &Archive) -> Result<()> {
        for moment in &self.moments {
            for point in &moment.points {
                let script = format!("SET rowback_as_of = '{point}'; {}", moment.queries.join(";\n"));
                let given = rows(&archive.sql(&script)?.success()?.stdout);
                let (extra, missing) = (lacking(&given, &moment.rows), lacking(&moment.rows, &given));
                ensure!(given == moment.rows, "at {point} the archive has {extra:#?} and lacks {missing:#?}");
            }
        }
        for words in REPORTS {
            let (recorded, given) = (&self.reports[&words.join(" ")], report(archive, words)?);
            // A report may gain fields.
            let agree = |(old, new): (&Value, &Value)| {
                old.as_object().is_some_and(|fields| fields.iter().all(|(name, value)| new[name] == *value))
            };
            let departure = recorded.iter().zip(&given).find(|pair| !agree(*pair));
            ensure!(departure.is_none(), "{words:?}, as recorded and now: {departure:#?}");
            ensure!(given.len() == recorded.len(), "{words:?} lists {} for {}", given.len(), recorded.len());
        }
        let binlogs = binlogs(archive)?;
        ensure!(binlogs == self.binlogs, "the log is {binlogs:#?}, and was {:#?}", self.binlogs);
        archive.command("check")?.succeed().map(drop)
    }
}

/// The lines of `mysql --batch`, in ASCII and sorted.
pub(super) fn rows(output: &[u8]) -> Vec<String> {
    let show = |row: &[u8]| {
        let fields = |row: &[u8]| {
            Vec::from_iter(row.split(|byte| *byte == b'\t').map(|field| field.escape_ascii().to_string())).join("\t")
        };
        if row.len() <= LONGEST_ROW_BYTES { fields(row) } else { format!("{}... {}", fields(&row[..40]), digest(row)) }
    };
    let mut rows = Vec::from_iter(output.split(|byte| *byte == b'\n').filter(|row| !row.is_empty()).map(show));
    rows.sort();
    rows
}

/// The digests of the files that `binlog --out` writes.
pub(super) fn binlogs(archive: &Archive) -> Result<BTreeMap<String, String>> {
    let folder = tempfile::tempdir()?;
    archive.command("binlog")?.arg("--out").arg(folder.path()).succeed()?;
    digests(&listing(folder.path())?)
}

/// By file name.
pub(super) fn digests(files: &[impl AsRef<Path>]) -> Result<BTreeMap<String, String>> {
    let named =
        |file: &Path| Ok((file.file_name().context("no name")?.display().to_string(), digest(&fs::read(file)?)));
    files.iter().map(|file| named(file.as_ref())).collect()
}

fn digest(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn report(archive: &Archive, words: &[&str]) -> Result<Vec<Value>> {
    let mut command = archive.command(words[0])?;
    Ok(serde_json::from_slice(
        &command.args(&words[1..]).args(["--format=json", "--time-zone=+00:00"]).succeed()?.stdout,
    )?)
}

fn lacking<'a>(these: &'a [String], those: &[String]) -> Vec<&'a String> {
    these.iter().filter(|row| !those.contains(row)).collect()
}

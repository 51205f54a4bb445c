//! `rowback check`.

use bytesize::ByteSize;
use clap::Args;
use rowback::{CheckReport, Damage, Error, Result, Rowback};

use crate::arguments::ReportFormat;
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "rowback check --archive s3://backups/shop";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Check {
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl Check {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (rowback, watch) = Watch::new(rowback);
        let report = rowback.check().await?;
        drop(watch);
        let printed = terminal::report(&report, self.format, describe);
        match report.damage.len() as u64 {
            0 => printed,
            damaged => Err(Error::Failed(format!(
                "the archive has {}\n  try:   restoring those objects from a copy; rowback snapshot makes a table known again from now on",
                count(damaged, "damaged file")
            ))),
        }
    }
}

fn describe(report: &CheckReport) -> String {
    let verdict =
        if report.damage.is_empty() { "all are sound".into() } else { format!("{} damaged", report.damage.len()) };
    let summary =
        format!("Checked the manifest and {} ({}): {verdict}.", count(report.files, "file"), ByteSize(report.bytes));
    Vec::from_iter(report.damage.iter().map(describe_damage).chain([summary])).join("\n")
}

fn describe_damage(damage: &Damage) -> String {
    let affected = match (&damage.table, damage.kind) {
        (Some(table), _) => table.to_string(),
        (None, "commit_log") => "times, GTIDs and statements, for every table,".into(),
        (None, "raw_log") => "rowback binlog, and no table,".into(),
        (None, _) => "every table, on a machine that has no index of the archive yet".into(),
    };
    let interval = damage.from.as_ref().zip(damage.to.as_ref()).map(|(from, to)| format!(" from {from} to {to}"));
    format!("{}\n  affects {affected}{}", damage.problem, interval.unwrap_or_default())
}

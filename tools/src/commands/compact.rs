//! `rowback compact`.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use rowback::{CompactOptions, Result, Rowback};

use crate::arguments::{ClusterFlags, ReportFormat};
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "rowback compact";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Compact {
    /// Rows in a tile, the unit of storage [default: chosen by the rows' size]
    #[arg(long, value_name = "N")]
    tile_rows: Option<NonZeroUsize>,
    /// How long replaced files stay for the queries that may still be reading them, such as 90s or 2h
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Compact {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let grace = self.grace.unwrap_or(CompactOptions::default().grace);
        let (rowback, watch) = Watch::new(self.cluster.apply(rowback).await?);
        let report = rowback.compact(CompactOptions { tile_rows: self.tile_rows.map(usize::from), grace }).await?;
        drop(watch);
        terminal::report(&report, self.format, |report| {
            format!(
                "Folded {} into {} ({}), and deleted {}.",
                count(report.runs_folded, "run"),
                count(report.tiles_written, "tile"),
                ByteSize(report.bytes_written),
                count(report.objects_deleted, "old object"),
            )
        })?;
        terminal::fail_on(&report.findings)
    }
}

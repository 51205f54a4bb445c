//! `rowback snapshot`.

use clap::Args;
use rowback::{Result, Rowback};

use super::connection::SourceFlags;
use super::ingest::print_report;
use crate::arguments::{ClusterFlags, ReportFormat, StoreFlags};
use crate::examples;
use crate::progress::Watch;

const EXAMPLES: &str = "rowback snapshot --source mysql://rowback@db --table 'shop.*' --max-rate 20M";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Snapshot {
    /// The server, as mysql://user:password@host:port; ~/.my.cnf and MYSQL_PWD give what it leaves out
    #[arg(long, value_name = "URL")]
    source: String,
    #[command(flatten)]
    tables: StoreFlags,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    access: SourceFlags,
}

impl Snapshot {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (rowback, watch) = Watch::new(self.cluster.apply(rowback).await?);
        let report = rowback.snapshot(self.access.to(self.source), self.tables.filter()?).await?;
        drop(watch);
        print_report(&report, self.format)
    }
}

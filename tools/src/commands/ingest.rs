//! `rowback ingest`.

use std::path::PathBuf;

use clap::Args;
use rowback::{IngestOptions, IngestReport, Result, Rowback, Schema, TimeZone};

use super::connection::ConnectionFlags;
use crate::arguments::{ReportFormat, StoreFlags};
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "\
rowback ingest shop.sql.gz /var/lib/mysql/binlog.0*
# A dump through a pipe
mysqldump --single-transaction --source-data --databases shop | rowback ingest -
# Logs alone, with the definitions that the server has now
rowback ingest /var/lib/mysql --schema mysql://rowback@db";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Ingest {
    /// Dumps and binlog files, or folders of them; gzip and zstd are unpacked, and - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The database of a dump that names none
    #[arg(long, value_name = "DB")]
    database: Option<String>,
    /// The definitions for a dump that has only rows: a dump or script, or a server as mysql://user@host:port
    #[arg(long, value_name = "FILE|URL")]
    schema: Option<String>,
    /// The zone of the server's machine, which its log calls SYSTEM, such as UTC or Europe/Paris
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    system_time_zone: Option<TimeZone>,
    /// Also keep the binlogs' own bytes
    #[arg(long)]
    keep_log: bool,
    #[command(flatten)]
    tables: StoreFlags,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Ingest {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let Self { paths, database, schema, system_time_zone: system_zone, keep_log, tables, format, connection } =
            self;
        let options = IngestOptions {
            paths,
            database,
            system_zone,
            keep_log,
            tables: tables.filter()?,
            ..IngestOptions::default()
        };
        let (rowback, watch) = Watch::new(rowback);
        let report = match schema {
            Some(url) if url.contains("://") => rowback.ingest_with_schema(options, &connection.to(url)).await?,
            file => {
                rowback.ingest(IngestOptions { schema: file.map(|path| Schema::File(path.into())), ..options }).await?
            }
        };
        drop(watch);
        print_report(&report, format)
    }
}

pub(super) fn print_report(report: &IngestReport, format: ReportFormat) -> Result<()> {
    terminal::notes(&report.notes);
    terminal::report(report, format, |report| {
        let snapshot = format!("{} of {}", count(report.rows, "row"), count(report.tables, "table"));
        let log = format!("{} in {}", count(report.changes, "row change"), count(report.transactions, "transaction"));
        match (report.tables, report.transactions) {
            _ if report.unchanged => "Nothing new to store.".into(),
            (0, 0) => "Found no table and no transaction.".into(),
            (0, _) => format!("Stored {log}."),
            (_, 0) => format!("Stored {snapshot}."),
            _ => format!("Stored {snapshot}, and {log}."),
        }
    })
}

//! `rowback export`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use rowback::{ExportFormat, ExportOptions, PointSpec, Result, Rowback};

use crate::arguments::{ClusterFlags, PointFlags, TableFlags};
use crate::examples;
use crate::interrupt::until_interrupted;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "\
rowback export --as-of '10 minutes ago' --table 'shop.*' --format parquet --out shop
rowback export --table shop.orders --where 'id < 100' --format sql --out - | mysql -h spare";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Export {
    /// What to write
    #[arg(long, value_enum)]
    format: FormatFlag,
    /// A new or empty folder; for sql a new file, or - for standard output
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    point: PointFlags,
    #[command(flatten)]
    tables: TableFlags,
    /// Not these columns, in Parquet and CSV; takes *, and repeats
    #[arg(long, value_name = "DB.TABLE.COLUMN")]
    exclude_column: Vec<String>,
    /// Only the rows that meet a SQL condition, in all tables or in those named; repeats
    #[arg(long = "where", value_name = "[DB.NAME:] EXPRESSION")]
    conditions: Vec<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatFlag {
    /// PATH/db/table/*.parquet
    Parquet,
    /// PATH/db/table/*.csv
    Csv,
    /// One script that the mysql client loads
    Sql,
}

impl Export {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let mut options = ExportOptions::new(match self.format {
            FormatFlag::Parquet => ExportFormat::Parquet,
            FormatFlag::Csv => ExportFormat::Csv,
            FormatFlag::Sql => ExportFormat::Sql,
        });
        options.as_of = self.point.read(&rowback).await?.unwrap_or(PointSpec::Latest);
        options.tables = self.tables.table;
        options.exclude_tables = self.tables.exclude_table;
        options.exclude_columns = self.exclude_column;
        options.conditions = self.conditions;

        let (rowback, watch) = Watch::new(self.cluster.apply(rowback).await?);
        let export = rowback.export(options).await?;
        terminal::note(format_args!("as of {}", export.point()));
        let report = if self.out == Path::new("-") {
            export.write_to(std::io::stdout()).await?
        } else {
            until_interrupted(export.write_to_path(self.out)).await?
        };
        drop(watch);
        terminal::notes(&report.notes);
        terminal::note(format_args!("Exported {} of {}.", count(report.rows, "row"), count(report.tables, "table")));
        Ok(())
    }
}

//! The tables of one point, written out as Parquet, CSV or SQL.

mod bulk_file;
mod files;
mod job;
mod objects;
mod part_file;
mod plan;
mod script;
mod staging;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use rowback_engine::{Point, PointSpec};
use serde::Serialize;

use self::bulk_file::BulkFile;
use crate::handle::unblock;
use crate::patience::patiently;
use crate::{Error, Result, Rowback};
pub(crate) use job::{Job, read_units};
pub(crate) use part_file::FileTask;
pub(crate) use plan::{Part, Plan, TablePlan};
pub(crate) use script::PartScript;

/// The form of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// `database/table/*.parquet`, compressed with zstd, in the types that other tools expect.
    Parquet,
    /// `database/table/*.csv`, each as [`Format::Csv`](crate::Format::Csv) with a header.
    Csv,
    /// One script that the `mysql` client loads.
    Sql,
}

/// What to export. Patterns take `*`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The form to write.
    pub format: ExportFormat,
    /// The moment to export.
    pub as_of: PointSpec,
    /// Patterns `database.table`. None means all, but for the server's own schemas.
    pub tables: Vec<String>,
    /// Patterns `database.table` to leave out.
    pub exclude_tables: Vec<String>,
    /// Patterns `database.table.column` to leave out of Parquet and CSV.
    pub exclude_columns: Vec<String>,
    /// SQL conditions that rows must all meet: `expression`, or `database.table: expression` for some tables only.
    pub conditions: Vec<String>,
}

impl ExportOptions {
    /// Everything, at the latest point.
    pub fn new(format: ExportFormat) -> Self {
        Self {
            format,
            as_of: PointSpec::Latest,
            tables: Vec::new(),
            exclude_tables: Vec::new(),
            exclude_columns: Vec::new(),
            conditions: Vec::new(),
        }
    }
}

/// What an export wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// How many tables.
    pub tables: u64,
    /// How many rows in all.
    pub rows: u64,
    /// What a reader of the output should know.
    pub notes: Vec<String>,
}

/// A planned export, from [`Rowback::export`].
///
/// Dropping the future of one of its `write` calls stops the work and removes what it had written to a path.
#[derive(Debug)]
#[must_use = "an export does nothing until it is written"]
pub struct Export(Plan);

impl Rowback {
    /// Plans an export, and refuses it unless every table is known exactly. Nothing is written yet.
    pub async fn export(&self, options: ExportOptions) -> Result<Export> {
        self.run(move |this| patiently(|| Plan::new(this.clone(), &options)).map(Export)).await
    }
}

impl Export {
    /// The last commit that the export includes.
    pub fn point(&self) -> &Point {
        &self.0.point
    }

    /// Writes to a new file (SQL), or to a new or empty folder. On failure nothing is left there.
    pub async fn write_to_path(self, path: impl Into<PathBuf>) -> Result<ExportReport> {
        let path = path.into();
        self.run(move |job| match job.plan.format {
            ExportFormat::Parquet => staging::folder(&path, |folder| files::write_parquet(job, folder)),
            ExportFormat::Csv => staging::folder(&path, |folder| files::write_csv(job, folder)),
            ExportFormat::Sql => staging::file(&path, |file| script::write(job, &mut BulkFile::new(file))),
        })
        .await
    }

    /// Streams a SQL export.
    pub async fn write_to(self, mut out: impl Write + Send + 'static) -> Result<ExportReport> {
        if self.0.format != ExportFormat::Sql {
            return Err(Error::Usage("only SQL can be streamed: Parquet and CSV need a folder".into()));
        }
        self.run(move |job| script::write(job, &mut out)).await
    }

    async fn run(self, write: impl FnOnce(&Job) -> Result<ExportReport> + Send + 'static) -> Result<ExportReport> {
        let waiting = Arc::new(());
        let caller = Arc::downgrade(&waiting);
        unblock(move || write(&Job::new(self.0, Some(caller)))).await
    }
}

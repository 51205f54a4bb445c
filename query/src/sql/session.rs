//! A session: the settings that last from one statement to the next, and the way of a statement from text to rows.

use datafusion::sql::sqlparser::ast::Expr;
use futures::StreamExt;
use rowback_engine::{Archive, PointSpec, Stamp, Table, Versions};
use rowback_formats::{TableName, TimeZone};

use super::Rows;
use super::bind::{Binder, Bound, Settings};
use super::refusal::invalid;
use super::runtime::Runtime;
use super::syntax::{self, Annotations};
use crate::Result;
use crate::handle::now_micros;
use crate::patience::patiently;

/// How a [`Session`] starts.
#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// Needed only where the archive has several sources.
    pub source: Option<String>,
    /// For table names that give none.
    pub database: Option<String>,
    /// The point of every table that has no time-travel clause. By default the latest, anew for each statement.
    pub as_of: Option<PointSpec>,
    /// For TIMESTAMP values, `NOW()` and points that have no offset.
    pub time_zone: Option<TimeZone>,
    /// What sorts, groups and joins may hold. Past it they spill to temporary files, or fail.
    pub memory_bytes: usize,
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self { source: None, database: None, as_of: None, time_zone: None, memory_bytes: usize::MAX }
    }
}

/// Answers statements in MySQL's dialect, as a connection to a server would. It never writes to the archive.
#[derive(Debug)]
pub struct Session {
    archive: Archive,
    settings: Settings,
    runtime: Runtime,
}

impl Session {
    pub(crate) fn new(archive: Archive, options: SessionOptions) -> Result<Self> {
        Ok(Self { archive, runtime: Runtime::new(options.memory_bytes)?, settings: Settings::new(options) })
    }

    /// Runs one statement. The result is the one that MySQL 8.4 gives, or an error that names what is not supported.
    pub async fn query(&mut self, sql: &str) -> Result<Rows> {
        let sql = sql.to_owned();
        let (rows, settings) = self
            .run(move |archive, settings, now_micros| {
                let statement = syntax::parse_statement(&sql)?;
                Binder::new(archive, settings, now_micros, statement.annotations)?.command(&statement.command)
            })
            .await?;
        self.settings = settings;
        Ok(rows)
    }

    /// The rows that meet all conditions, in key order, with these columns in the table's order.
    pub(crate) async fn select_table(
        &self,
        table: &TableName,
        at: Stamp,
        columns: Vec<String>,
        conditions: &[String],
    ) -> Result<Rows> {
        let (table, conditions) = (table.clone(), conditions.to_vec());
        let bind = move |archive, settings, now_micros| {
            let conditions = parse_conditions(&conditions)?;
            Binder::new(archive, settings, now_micros, Annotations::default())?.whole_table(
                &table,
                at,
                &columns,
                &conditions,
            )
        };
        Ok(self.run(bind).await?.0)
    }

    /// The stamps and ordinals that opened, or that closed, the versions that meet all conditions.
    pub(crate) async fn select_changes(
        &self,
        table: &Table,
        versions: Versions,
        conditions: &[String],
    ) -> Result<Rows> {
        let (table, conditions) = (table.clone(), conditions.to_vec());
        let bind = move |archive, settings, now_micros| {
            let conditions = parse_conditions(&conditions)?;
            Binder::new(archive, settings, now_micros, Annotations::default())?.changes_where(
                table.clone(),
                versions,
                &conditions,
            )
        };
        Ok(self.run(bind).await?.0)
    }

    async fn run(
        &self,
        bind: impl Fn(Archive, Settings, i64) -> Result<Bound> + Send + 'static,
    ) -> Result<(Rows, Settings)> {
        let (archive, settings, now_micros) = (self.archive.clone(), self.settings.clone(), now_micros());
        let bind = move || patiently(|| bind(archive.clone(), settings.clone(), now_micros));
        // Binding reads the archive, which blocks.
        let bound = tokio::task::spawn_blocking(bind).await.map_err(invalid)??;
        let batches = match bound.plan {
            Some(plan) => self.runtime.execute(plan, &bound.columns).await?,
            None => futures::stream::empty().boxed(),
        };
        let time_zone = bound.settings.locale.zone;
        let notes = bound.caveats.lock().iter().cloned().collect();
        Ok((Rows { columns: bound.columns, time_zone, points: bound.points, notes, batches }, bound.settings))
    }
}

fn parse_conditions(texts: &[String]) -> Result<Vec<Expr>> {
    texts.iter().map(|text| syntax::parse_expression(text)).collect()
}

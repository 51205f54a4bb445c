//! Comparing the archive with a live server and its replica.

mod fix;

use std::num::NonZeroU64;
use std::sync::Arc;

use itertools::Itertools;
use rowback_engine::{self as engine, Condition, Extent, Monitor, Pace, Picker, Source, Table, VerifyReport};
use rowback_formats::{TableName, TimeZone};

use crate::follow::StopOnDrop;
use crate::selection::Selection;
use crate::{Error, Result, Rowback, ServerOptions, Session, SessionOptions, SourceOptions};

/// What to compare, and with which servers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// The archive's source.
    pub server: ServerOptions,
    /// A replica of it, which is compared too.
    pub replica: Option<ServerOptions>,
    /// Patterns like `shop.*`. By default, all tables.
    pub tables: Vec<String>,
    /// Patterns of tables to leave out.
    pub exclude_tables: Vec<String>,
    /// Patterns like `column`, `table.column` or `database.table.column`. A key's columns are always compared.
    pub ignore_columns: Vec<String>,
    /// Conditions on the rows, each `[TABLE:]EXPRESSION`, with times in UTC.
    pub conditions: Vec<String>,
    /// See [`Extent`].
    pub extent: Extent,
    /// How fast a server is made to read. By default there is no limit on one pass, and 8 MiB on endless ones.
    pub max_bytes_per_second: Option<NonZeroU64>,
}

impl VerifyOptions {
    /// All of every table.
    pub fn new(server: ServerOptions) -> Self {
        let (tables, exclude_tables, ignore_columns, conditions, extent) = Default::default();
        let (replica, max_bytes_per_second) = (None, None);
        Self { server, replica, tables, exclude_tables, ignore_columns, conditions, extent, max_bytes_per_second }
    }
}

struct Picks {
    selection: Selection,
    /// `None` if there are no conditions.
    session: Option<Session>,
}

impl Rowback {
    /// Compares definitions and rows, with no lock and no write on the servers. While the source takes writes, a
    /// follower must be storing them.
    ///
    /// What was equal is recorded as a syncpoint. Rows in which the source differs become suspect in the archive, until
    /// a follower has read them again.
    pub async fn verify(&self, options: &VerifyOptions) -> Result<VerifyReport> {
        let options = self.prepare_verify(options).await?;
        self.run(move |this| Ok(this.archive.verify(&options, &*this.progress)?)).await
    }

    /// The same for ever, over one connection, from where the last such job stopped. It reports through `tracing` and
    /// `monitor`, and runs until [`Monitor::stop`] is called or the future is dropped.
    pub async fn verify_continuously(&self, options: &VerifyOptions, pace: Pace, monitor: &Monitor) -> Result<()> {
        let (options, own, _stopper) = (self.prepare_verify(options).await?, monitor.clone(), StopOnDrop(monitor));
        self.run(move |this| Ok(this.archive.verify_continuously(&options, pace, &own)?)).await
    }

    async fn prepare_verify(&self, options: &VerifyOptions) -> Result<engine::VerifyOptions> {
        let VerifyOptions { server, replica, max_bytes_per_second, extent, .. } = options.clone();
        if matches!(extent, Extent::Sample(share) if !(share > 0.0 && share <= 1.0)) {
            return Err(Error::Usage("a sample is a share above 0, and at most 1".into()));
        }
        let access = SourceOptions { server, snapshot_server: replica, max_bytes_per_second }.negotiate().await?;
        let (options, source) = (options.clone(), self.options.source_name.clone());
        let picks = self.run(move |this| Picks::new(&this, &options)).await?;
        Ok(engine::VerifyOptions {
            access,
            source,
            tables: picks.selection.tables.clone(),
            picker: Arc::new(picks),
            extent,
        })
    }
}

impl Picks {
    fn new(rowback: &Rowback, options: &VerifyOptions) -> Result<Self> {
        let in_full = |column: &String| "*.".repeat(2usize.saturating_sub(column.matches('.').count())) + column;
        let ignored = options.ignore_columns.iter().map(in_full).collect_vec();
        let selection = Selection::new(&options.tables, &options.exclude_tables, &ignored, &options.conditions)?;
        let has_conditions = !options.conditions.is_empty();
        if has_conditions || !ignored.is_empty() {
            check_all_used(&selection, &rowback.source()?)?;
        }
        let in_utc = SessionOptions { time_zone: Some(TimeZone::UTC), ..SessionOptions::default() };
        Ok(Self { selection, session: has_conditions.then(|| rowback.start_session(in_utc)).transpose()? })
    }
}

/// Against the latest definitions.
fn check_all_used(selection: &Selection, source: &Source) -> Result<()> {
    let names = source.table_names(source.latest())?.into_iter().filter(|name| selection.takes(name));
    let tables = names.filter_map(|name| Some((source.definition(&name, source.latest()).ok()?, name))).collect_vec();
    let columns = tables.iter().flat_map(|(def, name)| def.columns.iter().map(move |it| (name, it.name.as_str())));
    selection.check_all_used(columns)
}

impl Picker for Picks {
    fn ignores(&self, table: &TableName, column: &str) -> bool {
        self.selection.excludes(table, column)
    }

    fn condition(&self, table: &Table) -> engine::Result<Option<Condition>> {
        let conditions = self.selection.conditions(table.name());
        let Some(session) = self.session.as_ref().filter(|_| !conditions.is_empty()) else { return Ok(None) };
        let wrong = |error| engine::Error::Usage(format!("--where, for {}: {error}", table.name()));
        // Each has been parsed as one expression, but may end in a comment.
        let sql = format!("({})", conditions.iter().map(|text| format!("({}\n)", text.trim())).join(" AND "));
        Ok(Some(Condition { filter: session.row_test(table, &conditions).map_err(wrong)?, sql }))
    }
}

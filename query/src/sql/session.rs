//! A session: the settings that last from one statement to the next, and the way of a statement from text to rows.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rowback_engine::{Archive, PointSpec, RowFilter, Stamp, Table, Versions};
use rowback_formats::{Collation, ColumnType, TableName, TimeZone};

use super::bind::{Binder, Bound, Settings, Warning};
use super::clients::Running;
use super::refusal::invalid;
use super::request::{Request, parse_conditions};
use super::runtime::Runtime;
use super::syntax;
use super::{Clients, Commons, Identity, Limits, Origin, Parameter, ResultColumn, Rows, SERVER_VERSION};
use crate::handle::{now_micros, unblock};
use crate::patience::patiently;
use crate::{Code, Error, Result};

/// The faults of a statement that no parameter's value can mend.
const WRONG_NAMES: [Code; 5] =
    [Code::NoDatabase, Code::NoSuchTable, Code::TableDenied, Code::UnknownColumn, Code::AmbiguousColumn];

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
pub struct Session {
    archive: Archive,
    settings: Settings,
    runtime: Runtime,
    #[cfg(feature = "cluster")]
    pub(super) cluster: Option<super::remote::Cluster>,
}

/// What is known of a statement before it runs.
#[derive(Default)]
pub(crate) struct Description {
    pub parameters: usize,
    /// By their numbers, of those that are no text.
    pub parameter_types: HashMap<usize, ColumnType>,
    pub has_result: bool,
    /// Empty also where only the parameters' values can tell.
    pub columns: Vec<ResultColumn>,
    pub origins: Vec<Origin>,
}

impl Session {
    /// One that has its memory to itself, and no limits.
    pub(crate) fn new(archive: Archive, options: SessionOptions) -> Result<Self> {
        let limits = Limits { query_time: Duration::MAX, ..Limits::default() };
        let clients = Clients::new(limits, SERVER_VERSION.into(), Commons::for_one(options.memory_bytes));
        Self::among(&clients, Identity::owner(), archive, options)
    }

    /// One of a server's.
    pub(crate) fn among(
        clients: &Arc<Clients>,
        identity: Identity,
        archive: Archive,
        options: SessionOptions,
    ) -> Result<Self> {
        let client = clients.enrol(identity);
        let runtime = Runtime::new(Arc::clone(&client))?;
        Ok(Self {
            archive,
            runtime,
            settings: Settings::new(options, client),
            #[cfg(feature = "cluster")]
            cluster: None,
        })
    }

    #[cfg(feature = "cluster")]
    pub(super) fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Runs one statement. The result is the one that MySQL 8.4 gives, or an error that names what is not supported.
    pub async fn query(&mut self, sql: &str) -> Result<Rows> {
        self.execute(sql, Vec::new()).await
    }

    /// The same, for [`write_rows`](crate::write_rows). MySQL prints `IF(c, 0, 1.50)` as `0` or `1.50`, which no one type
    /// holds, so the arrays of such a column have text.
    pub async fn query_to_print(&mut self, sql: &str) -> Result<Rows> {
        self.execute_to_print(sql, Vec::new()).await
    }

    /// Also the MySQL protocol's binary rows have decimals as text.
    pub(crate) async fn execute_to_print(&mut self, sql: &str, parameters: Vec<Parameter>) -> Result<Rows> {
        self.settings.is_for_print = true;
        self.start(sql, parameters).await
    }

    /// Like [`Self::query`], with a value for each question mark.
    pub(crate) async fn execute(&mut self, sql: &str, parameters: Vec<Parameter>) -> Result<Rows> {
        self.settings.is_for_print = false;
        self.start(sql, parameters).await
    }

    async fn start(&mut self, sql: &str, parameters: Vec<Parameter>) -> Result<Rows> {
        let time = self.settings.query_time(syntax::hinted_time_ms(sql, self.settings.quoting()));
        let running = self.settings.client.begin(sql, time);
        self.settings.parameters = Some(parameters.into());
        let work = self.answer(Request::Statement(sql.to_owned()));
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            error = running.interrupt.raised() => Err(error),
        };
        let (rows, settings) = outcome.inspect_err(|error| self.note_failure(error))?;
        self.settings = settings;
        self.settings.client.note_database(&self.settings.database);
        if !rows.notes.is_empty() {
            let note = |note: &String| Warning { level: "Note", code: Code::Other, message: note.clone() };
            self.settings.warnings = rows.notes.iter().map(note).collect();
        }
        Ok(Rows { batches: interruptible(rows.batches, running), ..rows })
    }

    /// Checks a statement, with its parameters' values if they are known, and runs nothing.
    pub(crate) async fn describe(&self, sql: &str, values: Option<Vec<Parameter>>) -> Result<Description> {
        let (archive, sql) = (self.archive.clone(), sql.to_owned());
        let mut settings = self.settings.clone();
        settings.parameters = values.map(Into::into);
        unblock(move || {
            let statement = syntax::parse_request(&sql, settings.quoting(), settings.parameters.as_deref())?;
            let (has_result, parameters) = (statement.command.has_result(), statement.parameters);
            let has_points = !statement.annotations.travel.is_empty();
            let lacks_values = parameters > 0 && settings.parameters.is_none();
            let mut description = Description { parameters, has_result, ..Description::default() };
            if !has_result {
                return Ok(description);
            }
            match Binder::new(archive, settings, now_micros())?.statement(statement) {
                Ok(Bound { columns, origins, mark_types: parameter_types, .. }) => {
                    description = Description { columns, origins, parameter_types, ..description };
                }
                // Its values may put that right. The columns then come with the rows.
                Err(Error::Passing(_)) => {}
                Err(error) if lacks_values && (has_points || !WRONG_NAMES.contains(&error.code())) => {}
                Err(error) => return Err(error),
            }
            Ok(description)
        })
        .await
    }

    /// Does the work of sending the log, which others see in `SHOW PROCESSLIST` and can `KILL`.
    pub(crate) async fn while_dumping(&self, description: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let running = self.settings.client.begin_dump(description);
        tokio::select! {
            biased;
            error = running.interrupt.raised() => Err(error),
            outcome = work => outcome,
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Forgets all that was set, but for the database, and speaks in this collation.
    pub(crate) fn reset(&mut self, collation: Collation) -> Result<()> {
        self.settings = self.settings.reset();
        self.settings.use_names(collation)
    }

    /// For `SHOW WARNINGS`.
    pub(crate) fn note_failure(&mut self, error: &Error) {
        self.settings.warnings = [Warning { level: "Error", code: error.code(), message: error.to_string() }].into();
    }

    /// The rows that meet all conditions, in key order, with these columns in the table's order.
    pub(crate) async fn select_table(
        &self,
        table: &TableName,
        at: Stamp,
        columns: Vec<String>,
        conditions: &[String],
    ) -> Result<Rows> {
        let request = Request::Table { name: table.clone(), at, columns, conditions: conditions.to_vec() };
        Ok(self.answer(request).await?.0)
    }

    /// The stamps and ordinals that opened, or that closed, the versions that meet all conditions.
    pub(crate) async fn select_changes(
        &self,
        table: &Table,
        versions: Versions,
        conditions: &[String],
    ) -> Result<Rows> {
        let (table, conditions) = (table.clone(), conditions.to_vec());
        let bind = move |archive, settings| {
            let conditions = parse_conditions(&conditions)?;
            Binder::new(archive, settings, now_micros())?.changes_where(table.clone(), versions, &conditions)
        };
        Ok(Self::run(&self.runtime, self.bind(bind).await?).await?.0)
    }

    /// The conditions as a test of single rows, whose columns are positions in the table's definition.
    pub(crate) fn row_test(&self, table: &Table, conditions: &[String]) -> Result<Arc<dyn RowFilter>> {
        let binder = Binder::new(self.archive.clone(), self.settings.clone(), now_micros())?;
        binder.row_test(table.clone(), &parse_conditions(conditions)?)
    }

    async fn answer(&self, request: Request) -> Result<(Rows, Settings)> {
        let (own, now_micros) = (request.clone(), now_micros());
        let bound = self.bind(move |archive, settings| own.bind(archive, settings, now_micros)).await?;
        #[cfg(feature = "cluster")]
        if let (Some(cluster), Some(plan)) = (&self.cluster, &bound.plan) {
            let recipe = super::remote::Recipe { request, meaning: self.settings.meaning(), now_micros };
            let distribute = super::remote::Distribute::new(cluster, recipe, plan.logical())?;
            return Self::run(&self.runtime.ending_with(Arc::new(distribute)), bound).await;
        }
        Self::run(&self.runtime, bound).await
    }

    async fn bind(&self, bind: impl Fn(Archive, Settings) -> Result<Bound> + Send + 'static) -> Result<Bound> {
        let (archive, settings) = (self.archive.clone(), self.settings.clone());
        let bind = move || patiently(|| bind(archive.clone(), settings.clone()));
        // Binding reads the archive, which blocks.
        self.runtime.in_turn(async { tokio::task::spawn_blocking(bind).await }).await.map_err(invalid)?
    }

    async fn run(runtime: &Runtime, bound: Bound) -> Result<(Rows, Settings)> {
        let batches = match bound.plan {
            Some(plan) => runtime.execute(plan, &bound.columns).await?,
            None => futures::stream::empty().boxed(),
        };
        let notes = bound.caveats.lock().iter().cloned().collect();
        let Bound { columns, origins, points, time_zone, settings, .. } = bound;
        Ok((Rows { columns, origins, time_zone, points, notes, batches }, settings))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("archive", &self.archive).finish_non_exhaustive()
    }
}

/// The same batches, until the statement is killed or its time is up. Its work is dropped at once then.
fn interruptible(
    batches: BoxStream<'static, Result<RecordBatch>>,
    running: Running,
) -> BoxStream<'static, Result<RecordBatch>> {
    let next = async |(mut batches, running): (BoxStream<'static, _>, Running)| {
        running.interrupt.check()?;
        let batch = tokio::select! {
            biased;
            batch = batches.try_next() => batch?,
            error = running.interrupt.raised() => return Err(error),
        };
        Ok(batch.map(|batch| (batch, (batches, running))))
    };
    futures::stream::try_unfold((batches, running), next).boxed()
}

//! From a syntax tree to a logical plan: names, points, tables and the order of a query's steps.
//!
//! A query goes from `query` to `select`, which binds its `from` and each `expression`, and `assembly` then puts its
//! steps together out of `plan`'s nodes. `settings` and `show` have the other statements.
//!
//! Every column of a plan has a name of its own, such as `total#7`, so no expression can be captured by the wrong
//! table wherever it is moved.

mod assembly;
mod dependence;
mod expression;
mod from;
mod grouping;
mod information;
mod listing;
mod origin;
mod plan;
mod point;
mod query;
mod replication;
mod rollup;
mod rounding;
mod scope;
mod select;
mod set_operation;
mod settings;
mod show;
mod sight;
mod stored;
mod subquery;
mod windows;
mod with;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use datafusion::common::Column;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use rowback_engine::{Archive, Point, Stamp};
use rowback_formats::{ColumnType, TableName, TimeZone};

pub(crate) use self::origin::{Origin, StoredOrigin};
use self::scope::{Named, Outside, Relation};
#[cfg(feature = "cluster")]
pub(super) use self::settings::Meaning;
pub(crate) use self::settings::{Settings, Warning};
use self::subquery::Parameter;
use super::ResultColumn;
use super::expr::{decimal, text_type};
use super::refusal::{invalid, unsupported};
use super::runtime::Plan;
use super::scan::Caveats;
use super::syntax::{Annotations, Command, Statement, ast, name_parts};
use crate::{Code, Result};

/// Plans and expressions are walked recursively, and common table expressions can double a plan at each level.
const MAX_DEPTH: usize = 128;
const MAX_RELATIONS: usize = 2_000;

/// Binds one statement.
pub(super) struct Binder {
    archive: Archive,
    source: sight::Sight,
    settings: Settings,
    annotations: Annotations,
    now_micros: i64,
    latest: OnceCell<Stamp>,
    /// The points that the statement has used.
    stamps: RefCell<Vec<Stamp>>,
    caveats: Caveats,
    /// What the query calls the table of each column.
    aliases: RefCell<HashMap<String, Rc<scope::Qualifier>>>,
    parameters: RefCell<Vec<Parameter>>,
    mark_types: RefCell<HashMap<usize, ColumnType>>,
    names: Cell<usize>,
    relations: Cell<usize>,
    depth: Cell<usize>,
}

/// A statement that is ready to run.
pub(super) struct Bound {
    /// `None` if it has no result.
    pub plan: Option<Plan>,
    pub columns: Vec<ResultColumn>,
    pub origins: Vec<Origin>,
    /// By their numbers, of the question marks that stand for numbers, dates or times.
    pub mark_types: HashMap<usize, ColumnType>,
    pub points: Vec<Point>,
    pub caveats: Caveats,
    /// The one in which the result is shown.
    pub time_zone: TimeZone,
    /// The session's, from now on.
    pub settings: Settings,
}

impl Binder {
    pub(super) fn new(archive: Archive, settings: Settings, now_micros: i64) -> Result<Self> {
        let source = archive.source(settings.source.as_deref())?.displayed_in(settings.locale.zone);
        Ok(Self {
            source: sight::Sight::new(source, settings.client.clone()),
            latest: settings.transaction.latest.map_or_else(OnceCell::new, OnceCell::from),
            aliases: RefCell::default(),
            archive,
            settings,
            annotations: Annotations::default(),
            now_micros,
            stamps: RefCell::default(),
            caveats: Caveats::default(),
            parameters: RefCell::default(),
            mark_types: RefCell::default(),
            names: Cell::new(0),
            relations: Cell::new(0),
            depth: Cell::new(0),
        })
    }

    pub(super) fn statement(mut self, statement: Statement) -> Result<Bound> {
        let command = &statement.command;
        self.annotations = statement.annotations;
        let unhinted = self.follow_hints()?;
        let result = match command {
            Command::Query(query) | Command::Explain(query) => Some(self.relation_of(query, Outside::default())?),
            Command::Show(show, filter) => Some(self.show(show, filter.as_ref())?),
            Command::Use(database) => self.use_database(database).map(|()| None)?,
            Command::Set(assignments) => assignments.iter().try_for_each(|each| self.set(each)).map(|()| None)?,
            Command::Control(control) => self.control(control).map(|()| None)?,
        };
        if let (Some(latest), Some(_)) = (self.latest.get(), &result) {
            self.settings.transaction.has_read(*latest);
        }
        let result = result.map(|result| self.within_select_limit(result, command));
        let mut bound = self.finish(result)?;
        if let (Command::Explain(_), Some(Plan::Run(plan))) = (command, &bound.plan) {
            let data_type = text_type(&bound.settings.locale.collation);
            bound.columns = vec![ResultColumn { name: "EXPLAIN".into(), data_type }];
            bound.origins = vec![Origin::Computed];
            bound.plan = Some(Plan::Explain(plan.clone()));
        }
        if let Some(unhinted) = unhinted {
            bound.settings.return_to(unhinted);
        }
        Ok(bound)
    }

    fn finish(self, result: Option<Relation>) -> Result<Bound> {
        let points = self.stamps.take().into_iter().unique().map(|stamp| self.source.describe(stamp)).try_collect()?;
        let (mut plan, mut columns, mut origins) = (None, Vec::new(), Vec::new());
        if let Some(result) = result {
            let result = self.as_shown(result)?;
            origins.extend(result.columns.iter().map(|column| self.origin(&result.plan, column)));
            let heading = |column: Named| ResultColumn { name: column.name, data_type: column.value.data_type };
            columns.extend(result.columns.into_iter().map(heading));
            plan = Some(Plan::Run(result.plan));
        }
        let (time_zone, mark_types) = (self.settings.locale.zone, self.mark_types.into_inner());
        Ok(Bound {
            plan,
            columns,
            origins,
            mark_types,
            points,
            time_zone,
            caveats: self.caveats,
            settings: self.settings,
        })
    }

    /// Without hidden digits. A decimal that has its own way of being printed becomes that text, if it is for print.
    fn as_shown(&self, result: Relation) -> Result<Relation> {
        if !result.columns.iter().any(|column| column.value.shown_scale.is_some() || column.value.printed.is_some()) {
            return Ok(result);
        }
        let shown = result.columns.into_iter().map(|Named { name, mut value, .. }| {
            let is_decimal = matches!(value.data_type, ColumnType::Decimal { .. });
            let printed = value.printed.take().filter(|_| self.settings.is_for_print && is_decimal);
            decimal::shown(value).map(|shown| (name, printed.map_or(shown.clone(), |text| shown.with_expr(text))))
        });
        self.project(result.plan, shown.collect::<Result<_>>()?)
    }

    /// `sql_select_limit` gives way to a LIMIT.
    fn within_select_limit(&self, result: Relation, command: &Command) -> Relation {
        let has_limit =
            matches!(command, Command::Query(query) | Command::Explain(query) if query.limit_clause.is_some());
        let fetch = Some(self.settings.select_limit).filter(|limit| *limit < u64::MAX && !has_limit);
        Relation { plan: plan::limit(result.plan, plan::Slice { skip: 0, fetch }), ..result }
    }

    /// Those of the text that is being bound: a view's, or else the statement's.
    fn annotations_at<'a>(&'a self, outside: Outside<'a>) -> &'a Annotations {
        outside.view.map_or(&self.annotations, |view| view.annotations)
    }

    /// A name that nothing else in the plan has. The hint is for EXPLAIN.
    fn fresh_name(&self, hint: &str) -> String {
        format!("{hint:.32}#{}", self.names.replace(self.names.get() + 1))
    }

    fn fresh_column(&self, hint: &str) -> Column {
        Column::new_unqualified(self.fresh_name(hint))
    }

    /// Runs one level of a recursive descent.
    #[recursive::recursive]
    fn descend<T>(&self, bind: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.replace(self.depth.get() + 1);
        let bound = if depth < MAX_DEPTH { bind() } else { Err(unsupported("a statement so deeply nested")) };
        self.depth.set(depth);
        bound
    }

    /// For a plan that is about to be copied.
    fn count_plan(&self, plan: &LogicalPlan) -> Result<()> {
        let count = |node: &LogicalPlan| {
            node.inputs().is_empty().then(|| self.count_relation()).transpose()?;
            Ok(TreeNodeRecursion::Continue)
        };
        Ok(plan.apply_with_subqueries(count).map(drop)?)
    }

    fn count_relation(&self) -> Result<()> {
        match self.relations.replace(self.relations.get() + 1) {
            ..MAX_RELATIONS => Ok(()),
            _ => Err(unsupported(format!("a statement with more than {MAX_RELATIONS} tables and subqueries"))),
        }
    }

    fn current_database(&self) -> Result<&str> {
        let database = self.settings.database.as_deref();
        database.ok_or_else(|| {
            Code::NoDatabase
                .error("no database is selected: write database.table, or choose one with USE or --database")
        })
    }

    fn table_name(&self, name: &ast::ObjectName) -> Result<TableName> {
        let stored =
            |database, table| TableName::new(self.source.stored_name(database), self.source.stored_name(table));
        match name_parts(name)[..] {
            [table] => Ok(stored(self.current_database()?, table)),
            [database, table] => Ok(stored(database, table)),
            _ => Err(invalid(format!("{name} is not a table's name"))),
        }
    }
}

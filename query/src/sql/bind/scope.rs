//! The columns that a name can mean.

use std::rc::Rc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use itertools::Itertools;
use rowback_formats::same_name;

use super::from::View;
use super::with::CommonTables;
use crate::sql::expr::Typed;
use crate::{Code, Result};

/// Rows with named columns: a table, a join or a query's result.
pub(super) struct Relation {
    pub plan: LogicalPlan,
    pub columns: Vec<Named>,
    pub natural_order: Option<NaturalOrder>,
    /// Whether MySQL would put these rows in a temporary table, were they a derived table.
    pub is_materialized: bool,
}

/// The order in which a table's rows come out of a query that neither sorts, groups nor joins them.
pub(super) struct NaturalOrder {
    /// The same rows, in that order.
    pub plan: LogicalPlan,
    /// An ascending ORDER BY of the first few of these has nothing left to do.
    pub sorted_by: Vec<Expr>,
}

#[derive(Clone)]
pub(super) struct Named {
    pub name: String,
    /// NULL wherever the plan's columns are, so it stays right on the far side of an outer join.
    pub value: Typed,
    pub table: Option<Rc<Qualifier>>,
    pub is_in_star: bool,
    /// USING has made one column of this and its namesake, so only a qualified name still means it.
    pub is_merged: bool,
    pub declared: Declared,
}

/// What MySQL takes a column's definition to say of NULL.
#[derive(Clone, Copy)]
pub(super) enum Declared {
    Nullable,
    NotNull,
    /// Whatever it makes of the query that fills a temporary table.
    ByTemporaryTable,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Qualifier {
    pub database: Option<String>,
    pub table: String,
    /// Whether the names mean the same in any letter case.
    pub ignores_case: bool,
}

/// What a query block can see beyond its own tables.
#[derive(Clone, Copy, Default)]
pub(super) struct Outside<'a> {
    pub scope: Option<&'a Scope<'a>>,
    pub common_tables: Option<&'a CommonTables<'a>>,
    pub view: Option<&'a View<'a>>,
}

pub(super) struct Scope<'a> {
    pub columns: &'a [Named],
    pub outside: Outside<'a>,
}

impl Relation {
    pub(super) fn new(plan: LogicalPlan, columns: Vec<Named>) -> Self {
        Self { plan, columns, natural_order: None, is_materialized: false }
    }

    pub(super) fn qualified(mut self, qualifier: Qualifier) -> Self {
        let qualifier = Rc::new(qualifier);
        self.columns.iter_mut().for_each(|column| column.table = Some(Rc::clone(&qualifier)));
        self
    }
}

impl Qualifier {
    fn means(&self, own: &str, written: &str) -> bool {
        own == written || (self.ignores_case && same_name(own, written))
    }
}

impl Named {
    pub(super) fn new(name: impl Into<String>, value: Typed) -> Self {
        Self { name: name.into(), value, table: None, is_in_star: true, is_merged: false, declared: Declared::Nullable }
    }

    pub(super) fn is_called(&self, name: &[&str]) -> bool {
        name.split_last().is_some_and(|(own, qualifier)| same_name(&self.name, own) && self.is_under(qualifier))
    }

    /// `qualifier` is nothing, a table, or a database and a table.
    pub(super) fn is_under(&self, qualifier: &[&str]) -> bool {
        match (qualifier, self.table.as_deref()) {
            ([], _) => !self.is_merged,
            ([table], Some(own)) => own.means(&own.table, table),
            ([database, table], Some(own)) => {
                own.means(&own.table, table) && own.database.as_ref().is_none_or(|name| own.means(name, database))
            }
            _ => false,
        }
    }
}

/// The one column that a possibly qualified name means, if any does.
pub(super) fn find<'a>(columns: &'a [Named], name: &[&str]) -> Result<Option<&'a Named>> {
    let matches = columns.iter().filter(|column| column.is_called(name));
    let matches = matches.dedup_by(|left, right| left.value.expr == right.value.expr);
    matches
        .at_most_one()
        .map_err(|_| Code::AmbiguousColumn.error(format!("the column '{}' is ambiguous", name.join("."))))
}

impl<'a> Scope<'a> {
    /// Looks in the enclosing queries, the nearest first.
    pub(super) fn find_outside(&self, name: &[&str]) -> Result<Option<(&'a Self, &'a Named)>> {
        let found = |scope: &'a Self| Ok(find(scope.columns, name)?.map(|column| (scope, column)));
        self.enclosing().filter_map(|scope| found(scope).transpose()).next().transpose()
    }

    pub(super) fn depth(&self) -> usize {
        self.enclosing().count()
    }

    /// What a query inside this one can see.
    pub(super) fn inside(&'a self) -> Outside<'a> {
        Outside { scope: Some(self), ..self.outside }
    }

    /// Of the column that a name means, here or outside.
    pub(super) fn declared(&self, name: &[&str]) -> Result<Declared> {
        let column = match find(self.columns, name)? {
            None => self.find_outside(name)?.map(|(_, column)| column),
            own => own,
        };
        Ok(column.map_or(Declared::Nullable, |column| column.declared))
    }

    fn enclosing(&self) -> impl Iterator<Item = &'a Self> + use<'a> {
        std::iter::successors(self.outside.scope, |scope| scope.outside.scope)
    }
}

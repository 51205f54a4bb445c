//! The table's column that a result's column shows, which the MySQL protocol tells clients.

use std::sync::Arc;

use datafusion::common::Column as PlanColumn;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan};
use rowback_engine::ScanColumn;
use rowback_formats::{Column, TableDef, TableName};

use super::Binder;
use super::scope::{Named, Relation};
use crate::sql::scan::TableRows;

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Computed,
    /// Computed in a view or a derived table, which the query calls so.
    Derived(String),
    /// A bare `NULL`, which has no type.
    Null,
    Stored(StoredOrigin),
}

#[derive(Clone, Debug)]
pub(crate) struct StoredOrigin {
    pub table: TableName,
    /// What the query calls the table.
    pub alias: String,
    pub def: Arc<TableDef>,
    position: usize,
    /// Whether an outer join can make it NULL.
    pub is_optional: bool,
}

impl StoredOrigin {
    pub(crate) fn column(&self) -> &Column {
        &self.def.columns[self.position]
    }
}

impl Binder {
    /// Remembers what the query calls a table of its FROM.
    pub(super) fn note_aliases(&self, relation: &Relation) {
        let alias = |column: &Named| Some((column.value.expr.try_as_col()?.name.clone(), column.table.clone()?));
        self.aliases.borrow_mut().extend(relation.columns.iter().filter_map(alias));
    }

    pub(super) fn origin(&self, plan: &LogicalPlan, column: &Named) -> Origin {
        if column.value.is_null() {
            return Origin::Null;
        }
        let mut alias = None;
        match column.value.expr.try_as_col().and_then(|name| self.trace(plan, name, &mut alias)) {
            Some(stored) if stored.column().known_type() == column.value.data_type => Origin::Stored(stored),
            Some(_) => Origin::Computed,
            None => alias.map_or(Origin::Computed, Origin::Derived),
        }
    }

    /// Follows a column down the plan for as long as it is only passed on. `alias` gets the first table on the way.
    fn trace<'p>(
        &self,
        mut plan: &'p LogicalPlan,
        mut column: &'p PlanColumn,
        alias: &mut Option<String>,
    ) -> Option<StoredOrigin> {
        let (aliases, mut is_optional) = (self.aliases.borrow(), false);
        loop {
            *alias = alias.take().or_else(|| Some(aliases.get(&column.name)?.table.clone()));
            let position = || plan.schema().maybe_index_of_column(column);
            match plan {
                LogicalPlan::Projection(step) => {
                    (column, plan) = (passed_on(step.expr.get(position()?)?)?, &step.input)
                }
                LogicalPlan::Aggregate(step) => {
                    (column, plan) = (passed_on(step.group_expr.get(position()?)?)?, &step.input);
                }
                LogicalPlan::Join(join) => {
                    let is_left = join.left.schema().has_column(column);
                    is_optional |= join.join_type == JoinType::Full
                        || join.join_type == if is_left { JoinType::Right } else { JoinType::Left };
                    plan = if is_left { &join.left } else { &join.right };
                }
                LogicalPlan::TableScan(scan) => {
                    let provider = source_as_provider(&scan.source).ok()?;
                    let rows = provider.downcast_ref::<TableRows>()?;
                    let ScanColumn::Value(id) = *rows.columns.get(rows.schema.index_of(&column.name).ok()?)? else {
                        return None;
                    };
                    let (table, def) = (rows.table.name().clone(), Arc::clone(rows.table.def()));
                    return Some(StoredOrigin {
                        position: def.position(id)?,
                        alias: alias.clone()?,
                        table,
                        def,
                        is_optional,
                    });
                }
                other => plan = *other.inputs().first().filter(|_| other.inputs().len() == 1)?,
            }
        }
    }
}

/// The column that an expression only renames, or packs for a sort under the same name.
fn passed_on(expr: &Expr) -> Option<&PlanColumn> {
    let Expr::Alias(alias) = expr else { return expr.try_as_col() };
    match alias.expr.as_ref() {
        Expr::Cast(cast) => cast.expr.try_as_col().filter(|column| column.name == alias.name),
        other => other.try_as_col(),
    }
}

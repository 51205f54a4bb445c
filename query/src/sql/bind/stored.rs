//! Rows that are computed once and read in several places.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::scope::{Named, Relation};
use super::subquery::is_correlated;
use super::{Binder, plan};
use crate::Result;
use crate::sql::runtime::{Computation, Computed};

/// A relation that any number of scans can read.
pub(super) struct Stored {
    pub rows: Computation,
    pub columns: Vec<Named>,
}

impl Binder {
    pub(super) fn store(&self, relation: Relation) -> Result<Stored> {
        let values = relation.columns.into_iter().map(|column| (column.name, column.value));
        let Relation { plan, columns, .. } = self.project(relation.plan, values.collect())?;
        Ok(Stored { rows: Computation::shared(plan), columns })
    }

    pub(super) fn read_stored(&self, Stored { rows, columns }: &Stored) -> Result<Relation> {
        let schema = self.scan_schema(columns.iter().map(|it| (it.name.as_str(), it.value.data_type.arrow_type())));
        let plan = plan::scan("stored", Computed { schema, rows: rows.clone() })?;
        let read = |(column, field): (&Named, _)| Named::new(&column.name, column.value.with_expr(field));
        let columns = columns.iter().zip(plan::columns_of(&plan)).map(read).collect();
        Ok(Relation::new(plan, columns))
    }

    /// The same plan, made to give the same rows each time that it is read. A LIMIT, a window, a sum of doubles and
    /// the spelling of a group's text could each come out otherwise.
    pub(super) fn repeatable(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let varies = |node: &LogicalPlan| {
            let is_open = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_));
            Ok(is_open || node.expressions().iter().any(Expr::is_volatile))
        };
        let keep = |node: LogicalPlan| {
            // A column that comes straight from a scan may be one that nobody asked for.
            let is_result = matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Projection(_))
                && node.schema().iter().all(|(table, _)| table.is_none());
            if !is_result || is_correlated(&node) || !node.exists(varies)? {
                return Ok(Transformed::no(node));
            }
            let names = node.schema().columns();
            let schema = self.scan_schema(node.schema().fields().iter().map(|it| ("stored", it.data_type().clone())));
            let scan = plan::scan("stored", Computed { schema, rows: Computation::shared(node) })?;
            let renamed = plan::columns_of(&scan).into_iter().zip(names).map(|(field, name)| field.alias(name.name));
            Ok(Transformed::new(plan::projection(scan, renamed.collect())?, true, TreeNodeRecursion::Jump))
        };
        Ok(plan.transform_down(keep)?.data)
    }
}

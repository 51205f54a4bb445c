//! The values that a subquery takes from the queries around it.
//!
//! Each stands in the subquery's plan as an outer reference, until `unnest` joins that plan to the rows that have it.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use itertools::Itertools;

use crate::Result;
use crate::sql::bind::Binder;
use crate::sql::bind::scope::Scope;
use crate::sql::expr::Typed;

pub(super) const OUTER_AGGREGATE: &str =
    "an aggregate of an outer query's columns alone, before that query has grouped,";

#[derive(Clone)]
pub(in crate::sql::bind) struct Parameter {
    pub name: Column,
    /// On the rows of the query that it comes from.
    pub value: Expr,
    /// How deeply that query is nested.
    depth: usize,
}

impl Binder {
    /// A value of `owner`'s rows, as its subqueries see it.
    pub(in crate::sql::bind) fn parameter(&self, owner: &Scope, value: &Typed) -> Typed {
        if !value.expr.any_column_refs() {
            return value.clone();
        }
        value.with_expr(self.outer_reference(value.expr.clone(), value.data_type.arrow_type(), owner.depth()))
    }

    /// An aggregate of outer columns alone belongs to the innermost query that has one of them.
    pub(in crate::sql::bind) fn outer_aggregate(&self, call: &Expr) -> Option<Expr> {
        let read =
            self.parameters.borrow().iter().filter(|it| uses(call, std::slice::from_ref(it))).cloned().collect_vec();
        let own = read.into_iter().max_set_by_key(|parameter| parameter.depth);
        let depth = own.first().filter(|_| !call.any_column_refs())?.depth;
        let data_type = call.get_type(&DFSchema::empty()).ok()?;
        Some(self.outer_reference(substitute(call.clone(), &own).ok()?, data_type, depth))
    }

    fn outer_reference(&self, value: Expr, data_type: DataType, depth: usize) -> Expr {
        let mut known = self.parameters.borrow_mut();
        let position = known.iter().position(|it| it.depth == depth && it.value == value).unwrap_or_else(|| {
            known.push(Parameter { name: self.fresh_column("outer"), value, depth });
            known.len() - 1
        });
        let name = known[position].name.clone();
        Expr::OuterReferenceColumn(Arc::new(Field::new(&name.name, data_type, true)), name)
    }

    /// Those that the plan takes from `owner`.
    pub(in crate::sql::bind) fn parameters_of(&self, plan: &LogicalPlan, owner: &Scope) -> Vec<Parameter> {
        let (known, depth) = (self.parameters.borrow(), owner.depth());
        let own = known.iter().filter(|parameter| parameter.depth == depth);
        own.filter(|parameter| plan_uses(plan, std::slice::from_ref(parameter))).cloned().collect()
    }
}

/// Whether it reads any outer query's columns.
pub(in crate::sql::bind) fn is_correlated(plan: &LogicalPlan) -> bool {
    plan.exists(|node| Ok(node.contains_outer_reference())).unwrap_or(true)
}

pub(super) fn plan_uses(plan: &LogicalPlan, parameters: &[Parameter]) -> bool {
    plan.exists(|node| Ok(node_uses(node, parameters))).unwrap_or(true)
}

/// Its inputs aside.
pub(super) fn node_uses(node: &LogicalPlan, parameters: &[Parameter]) -> bool {
    let stop_at_use =
        |expr: &Expr| Ok(if uses(expr, parameters) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    !matches!(node.apply_expressions(stop_at_use), Ok(TreeNodeRecursion::Continue))
}

pub(super) fn uses(expr: &Expr, parameters: &[Parameter]) -> bool {
    expr.exists(|part| Ok(value_of(part, parameters).is_some())).unwrap_or(true)
}

/// Puts the parameters' values in their places.
pub(super) fn substitute(expr: Expr, parameters: &[Parameter]) -> Result<Expr> {
    let replace = |part| Ok(value_of(&part, parameters).cloned().map_or(Transformed::no(part), Transformed::yes));
    Ok(expr.transform_up(replace)?.data)
}

/// The same parameters, read from these columns.
pub(super) fn read_from(parameters: &[Parameter], columns: &[Column]) -> Vec<Parameter> {
    let moved = |(parameter, column): (&Parameter, &Column)| Parameter {
        value: Expr::Column(column.clone()),
        ..parameter.clone()
    };
    parameters.iter().zip(columns).map(moved).collect()
}

fn value_of<'a>(expr: &Expr, parameters: &'a [Parameter]) -> Option<&'a Expr> {
    let Expr::OuterReferenceColumn(_, name) = expr else { return None };
    parameters.iter().find(|parameter| parameter.name == *name).map(|parameter| &parameter.value)
}

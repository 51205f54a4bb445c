//! What keys and equalities say of a plan's columns: which ones determine which.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator};
use itertools::Itertools;
use rowback_engine::Versions;
use rowback_formats::{ColumnId, IndexKind, TableDef};

use crate::sql::expr::keys;
use crate::sql::scan::TableRows;

/// Rows that agree in all of the first columns agree in all of the second.
type Rule = (Vec<Column>, Vec<Column>);

/// How sure a dependence must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    Exact,
    /// Enough for MySQL to let a column be selected. It overlooks that text may be compared under another collation
    /// than its own, and that an outer join adds NULLs beside a group whose key is NULL.
    AsMySql,
}

/// The columns that have one value wherever the given ones do.
pub(super) fn determined<'a>(
    rows: &LogicalPlan,
    given: impl Iterator<Item = &'a Column>,
    proof: Proof,
) -> HashSet<Column> {
    let mut known: HashSet<_> = given.cloned().collect();
    // Anywhere else, an outer join could add rows in which a constant column is NULL.
    for node in std::iter::successors(Some(rows), |node| kept_input(node)) {
        let LogicalPlan::Filter(filter) = node else { continue };
        known.extend(constant_columns(&filter.predicate, proof).cloned());
    }
    let (mut rules, mut plans) = (Vec::new(), vec![rows]);
    while let Some(plan) = plans.pop() {
        rules.extend(rules_of(plan, proof));
        if !matches!(plan, LogicalPlan::Union(_)) {
            plans.extend(plan.inputs());
        }
    }
    while let Some(position) = rules.iter().position(|(given, _)| given.iter().all(|column| known.contains(column))) {
        known.extend(rules.swap_remove(position).1);
    }
    known
}

/// Those that a condition holds to one value.
pub(super) fn constant_columns(condition: &Expr, proof: Proof) -> impl Iterator<Item = &Column> {
    let constant = equalities(condition, proof).filter(|(_, right)| !right.any_column_refs() && !right.is_volatile());
    constant.filter_map(|(left, _)| compared_column(left))
}

fn kept_input(node: &LogicalPlan) -> Option<&LogicalPlan> {
    match node {
        LogicalPlan::Filter(filter) => Some(&filter.input),
        LogicalPlan::Projection(projection) => Some(&projection.input),
        LogicalPlan::Join(join) if !matches!(join.join_type, JoinType::Right | JoinType::Full) => Some(&join.left),
        _ => None,
    }
}

fn rules_of(plan: &LogicalPlan, proof: Proof) -> Vec<Rule> {
    let columns = plan.schema().columns();
    match plan {
        LogicalPlan::TableScan(_) => {
            let Some(def) = definition(plan) else { return Vec::new() };
            let unique =
                def.indexes.iter().filter(|index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique));
            let required =
                |id| def.column(id).filter(|column| !column.nullable).and_then(|_| column_of(plan, &def, id));
            let keys = unique.filter_map(|index| index.parts.iter().map(|part| required(part.column()?)).collect());
            keys.map(|key| (key, columns.clone())).collect()
        }
        LogicalPlan::Aggregate(groups) if proof == Proof::AsMySql => {
            vec![(columns[..groups.group_expr.len()].to_vec(), columns)]
        }
        LogicalPlan::Projection(projection) => {
            let sources = projection.expr.iter().map(|expr| expr.clone().unalias());
            // A table's key determines what is computed from its row, as generated columns are.
            let table = Some(&projection.input).filter(|input| matches!(***input, LogicalPlan::TableScan(_)));
            let keys =
                table.into_iter().flat_map(|table| rules_of(table, proof)).map(|(key, _)| (key, columns.clone()));
            let passed = sources.zip(&columns).flat_map(|(source, own)| both_ways(&source, &Expr::Column(own.clone())));
            passed.chain(keys).collect()
        }
        LogicalPlan::Filter(filter) => {
            equalities(&filter.predicate, proof).flat_map(|(a, b)| both_ways(a, b)).collect()
        }
        LogicalPlan::Join(join) => {
            let Some(condition) = &join.filter else { return Vec::new() };
            let rules = equalities(condition, proof).flat_map(|(left, right)| both_ways(left, right));
            let kept = match join.join_type {
                JoinType::Inner => return rules.collect(),
                JoinType::Left => join.left.schema(),
                JoinType::Right => join.right.schema(),
                _ => return Vec::new(),
            };
            // Whether a kept row finds a match depends on all of its columns in the condition.
            let deciding: Vec<_> =
                condition.column_refs().into_iter().filter(|c| kept.has_column(c)).cloned().collect();
            let from_kept = rules.filter(|(given, _)| given.iter().all(|column| kept.has_column(column)));
            from_kept.map(|(_, matched)| (deciding.clone(), matched)).collect()
        }
        _ => Vec::new(),
    }
}

fn equalities(condition: &Expr, proof: Proof) -> impl Iterator<Item = (&Expr, &Expr)> {
    let is_lenient = proof == Proof::AsMySql;
    let text = move |side| if is_lenient { keys::text_of(side) } else { side };
    split_conjunction(condition).into_iter().filter_map(move |conjunct| match conjunct {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => Some((text(left), text(right))),
        Expr::ScalarFunction(call) if is_lenient && call.name() == "compare[=]" => call.args.iter().collect_tuple(),
        _ => None,
    })
}

fn both_ways(left: &Expr, right: &Expr) -> Vec<Rule> {
    match (compared_column(left), compared_column(right)) {
        (Some(left), Some(right)) => {
            vec![(vec![left.clone()], vec![right.clone()]), (vec![right.clone()], vec![left.clone()])]
        }
        _ => Vec::new(),
    }
}

/// A column, also where it is widened to meet another integer.
fn compared_column(operand: &Expr) -> Option<&Column> {
    match operand {
        Expr::Cast(cast) if cast.field.data_type().is_integer() => cast.expr.try_as_col(),
        _ => operand.try_as_col(),
    }
}

/// Whether the table that MySQL must read first has an index starting with these columns. In an inner join any may be first.
pub(super) fn is_index_prefix(plan: &LogicalPlan, columns: &[&Expr]) -> bool {
    match plan {
        LogicalPlan::Join(join) if join.join_type == JoinType::Left => return is_index_prefix(&join.left, columns),
        LogicalPlan::Join(join) if join.join_type == JoinType::Right => return is_index_prefix(&join.right, columns),
        LogicalPlan::Projection(generated) => return is_index_prefix(&generated.input, columns),
        _ => {}
    }
    let Some(def) = definition(plan) else { return false };
    def.indexes.iter().any(|index| {
        let parts = index.parts.iter().map_while(|part| column_of(plan, &def, part.column()?)).map(Expr::Column);
        parts.zip(columns).filter(|(part, column)| part == **column).count() == columns.len()
    })
}

/// Of a scan at one point. Over an interval a key has many rows.
fn definition(plan: &LogicalPlan) -> Option<Arc<TableDef>> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    let provider = source_as_provider(&scan.source).ok()?;
    let rows = provider.downcast_ref::<TableRows>().filter(|rows| rows.versions == Versions::Alive)?;
    Some(Arc::clone(rows.table.def()))
}

fn column_of(scan: &LogicalPlan, def: &TableDef, id: ColumnId) -> Option<Column> {
    Some(scan.schema().qualified_field(def.position(id)?).into())
}

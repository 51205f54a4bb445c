//! How many rows the nodes of a plan give, roughly.

use std::collections::HashMap;

use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, FetchType, JoinType, LogicalPlan, Operator, TableScan};

use super::Computed;
use crate::sql::scan::TableRows;

/// The share of rows that is taken to meet a condition which cannot be tried.
const GUESSED_SHARE: f64 = 0.3;
const GUESSED_ROWS: f64 = 1000.0;

#[derive(Clone, Default)]
pub(super) struct Estimate {
    pub rows: f64,
    /// By a column's name, the rows of the table that it comes from. Of columns that are joined, the one from the
    /// smaller table is taken to be a key, whose values the other refers to.
    table_rows: HashMap<String, f64>,
}

impl Estimate {
    /// Of any node but a join.
    pub(super) fn of(node: &LogicalPlan, inputs: Vec<Self>) -> Result<Self> {
        let rows = inputs.iter().map(|input| input.rows).sum::<f64>();
        let mut own = Self { rows, ..inputs.into_iter().next().unwrap_or_default() };
        match node {
            LogicalPlan::TableScan(scan) => return Self::of_scan(scan),
            LogicalPlan::Values(values) => own.rows = values.values.len() as f64,
            LogicalPlan::Filter(_) => own.rows *= GUESSED_SHARE,
            LogicalPlan::Limit(limit) if let FetchType::Literal(Some(fetch)) = limit.get_fetch_type()? => {
                own.rows = rows.min(fetch as f64);
            }
            LogicalPlan::Projection(projection) => own.pass_on(&projection.expr),
            LogicalPlan::Aggregate(groups) => {
                own.rows = if groups.group_expr.is_empty() { 1.0 } else { rows / 2.0 };
                own.pass_on(&groups.group_expr);
            }
            _ => {}
        }
        Ok(Self { rows: own.rows.max(1.0), ..own })
    }

    fn of_scan(scan: &TableScan) -> Result<Self> {
        let provider = source_as_provider(&scan.source)?;
        let (all, rows) = match provider.downcast_ref::<TableRows>() {
            Some(table) => table.estimate_rows(&scan.filters)?,
            None => {
                let known = provider.downcast_ref::<Computed>().and_then(|computed| computed.rows.known_rows());
                (GUESSED_ROWS, known.map_or(GUESSED_ROWS, |rows| rows as f64))
            }
        };
        let names = scan.projected_schema.fields().iter().map(|field| (field.name().clone(), all.max(1.0)));
        Ok(Self { rows: rows.max(1.0), table_rows: names.collect() })
    }

    fn pass_on(&mut self, exprs: &[Expr]) {
        for expr in exprs {
            if let Expr::Alias(named) = expr {
                self.table_rows.insert(named.name.clone(), self.values_of(&named.expr));
            }
        }
    }

    /// At most so many distinct ones.
    fn values_of(&self, expr: &Expr) -> f64 {
        let known = expr.column_refs().into_iter().filter_map(|column| self.table_rows.get(&column.name));
        known.copied().reduce(f64::max).unwrap_or(self.rows)
    }

    /// A column that is equal to another, through any chain of the conditions, has no more values than that has.
    pub(super) fn settle_values<'a>(parts: impl Iterator<Item = &'a Self>, conditions: &[Expr]) -> Self {
        let mut all = Self { rows: 1.0, table_rows: parts.flat_map(|part| part.table_rows.clone()).collect() };
        let equalities = || conditions.iter().filter_map(sides_of_equality);
        for sides in equalities().chain(equalities().rev()) {
            let least = sides.map(|side| all.values_of(side)).into_iter().fold(f64::MAX, f64::min);
            let columns = sides.into_iter().flat_map(Expr::column_refs);
            all.table_rows.extend(columns.map(|column| (column.name.clone(), least)));
        }
        all
    }

    /// The rows of an inner join. `settled` is what [`Self::settle_values`] gave.
    pub(super) fn pairs(&self, other: &Self, conditions: &[&Expr], settled: &Self) -> f64 {
        let (mut values, mut share, mut largest) = (1.0, 1.0, [1.0f64; 2]);
        for condition in conditions.iter().flat_map(|condition| split_conjunction(condition)) {
            let Some([side, _]) = sides_of_equality(condition) else {
                share *= GUESSED_SHARE;
                continue;
            };
            values *= settled.values_of(side);
            largest = [largest[0].max(self.values_of(condition)), largest[1].max(other.values_of(condition))];
        }
        // Several columns together have no more values than their table has rows.
        (self.rows * other.rows * share / f64::min(values, largest[0].min(largest[1]))).max(1.0)
    }

    pub(super) fn joined(mut self, kind: JoinType, other: Self, pairs: f64) -> Self {
        self.rows = match kind {
            JoinType::Inner => pairs,
            JoinType::Left => pairs.max(self.rows),
            JoinType::Right => pairs.max(other.rows),
            JoinType::Full => self.rows + other.rows,
            JoinType::LeftSemi => pairs.min(self.rows),
            JoinType::RightSemi => pairs.min(other.rows),
            JoinType::LeftAnti | JoinType::LeftMark => self.rows,
            JoinType::RightAnti | JoinType::RightMark => other.rows,
        };
        self.table_rows.extend(other.table_rows);
        self
    }
}

pub(super) fn sides_of_equality(condition: &Expr) -> Option<[&Expr; 2]> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) = condition else {
        return None;
    };
    (left.any_column_refs() && right.any_column_refs()).then_some([left, right])
}

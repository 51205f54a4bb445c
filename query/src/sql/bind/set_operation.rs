//! UNION, INTERSECT, EXCEPT and VALUES.

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use itertools::Itertools;
use rowback_formats::ColumnType;

use super::expression::{Block, Clause};
use super::plan::register;
use super::scope::{Named, Outside, Relation, Scope};
use super::select::Select;
use super::{Binder, plan};
use crate::sql::expr::{Typed, UNSIGNED, aggregate, choice, keys, literal};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::sql::syntax::ast::{self, SetExpr, SetOperator, SetQuantifier};
use crate::{Code, Error, Result};

impl Binder {
    pub(super) fn set_operation(&self, body: &SetExpr, outside: Outside) -> Result<Relation> {
        let SetExpr::SetOperation {
            left,
            op: op @ (SetOperator::Intersect | SetOperator::Except),
            set_quantifier,
            right,
        } = body
        else {
            return self.union(body, outside);
        };
        let sides = self.unify_parts(vec![self.part(left, outside)?, self.part(right, outside)?])?;
        self.compare_sides(sides, *op == SetOperator::Intersect, keeps_all(*set_quantifier)?)
    }

    pub(super) fn part(&self, body: &SetExpr, outside: Outside) -> Result<Relation> {
        self.descend(|| self.body(body, &[], None, outside))?.finish(self)
    }

    /// `VALUES ROW(…), ROW(…)`
    pub(super) fn rows_of_values(&self, values: &ast::Values, outside: Outside) -> Result<Relation> {
        refuse_any(&[(!values.explicit_row, "VALUES without ROW")])?;
        let scope = Scope { columns: &[], outside };
        let row = |row: &[ast::Expr]| {
            self.count_relation()?;
            let mut block = Block::new(self, &scope, Clause::Where);
            let named = block.values(row)?.into_iter().enumerate().map(|(at, value)| (format!("column_{at}"), value));
            self.project(self.attach(plan::one_row(), block.parts.row_attachments)?, named.collect())
        };
        self.concatenate(self.unify_parts(values.rows.iter().map(|values| row(values)).try_collect()?)?)
    }

    /// A whole chain at once, since all of its parts decide the column types.
    fn union(&self, mut chain: &SetExpr, outside: Outside) -> Result<Relation> {
        let (mut bodies, mut kept_whole) = (Vec::new(), None);
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = chain {
            // A DISTINCT overrides every ALL on its left.
            if !keeps_all(*set_quantifier)? {
                kept_whole.get_or_insert(bodies.len());
            }
            bodies.push(right.as_ref());
            chain = left;
        }
        refuse_any(&[(bodies.is_empty(), "MINUS")])?;
        bodies.push(chain);
        let mut parts = self.unify_parts(bodies.iter().rev().map(|body| self.part(body, outside)).try_collect()?)?;
        if let Some(count) = kept_whole {
            let distinct = self.concatenate(parts.drain(..bodies.len() - count).collect())?;
            parts.insert(0, Select { is_distinct: true, ..self.select_all(distinct, &[])? }.finish(self)?);
        }
        self.concatenate(parts)
    }

    /// Groups the rows of both sides, and keeps the groups that the left has and the right has or lacks. For ALL,
    /// the rows that are alike are numbered first, so that each copy meets its counterpart.
    fn compare_sides(&self, sides: Vec<Relation>, is_shared: bool, is_all: bool) -> Result<Relation> {
        let width = sides[0].columns.len();
        let mark = |(mut side, number): (Relation, i64)| {
            if is_all {
                let alike = side.columns.iter().map(|column| keys::grouping_key(column.value.clone())).try_collect()?;
                let (numbered, copy) = self.number_rows(side.plan, alike, Vec::new())?;
                side.plan = numbered;
                side.columns.push(Named::new("copy", Typed::new(copy, UNSIGNED)));
            }
            side.columns.push(Named::new("side", literal::integer(number)));
            Ok(side)
        };
        let both = self.concatenate(sides.into_iter().zip(0..).map(mark).collect::<Result<_>>()?)?;
        let mut select = self.select_all(both, &[])?;
        let side = select.outputs.pop().map(|side| side.value.expr).unwrap_or_default();
        select.group_keys = select.outputs.iter().map(|output| output.value.clone()).collect();
        select.outputs.truncate(width);
        let [least, greatest] = [true, false].map(|is_least| {
            register(self, &mut select.aggregates, "side", aggregate::extreme_key(side.clone(), is_least))
        });
        select.having = vec![least.eq(lit(0i64)), greatest.eq(lit(i64::from(is_shared)))];
        select.finish(self)
    }

    fn unify_parts(&self, mut parts: Vec<Relation>) -> Result<Vec<Relation>> {
        let Ok(width) = parts.iter().map(|part| part.columns.len()).all_equal_value() else {
            return Err(different_widths());
        };
        for position in 0..width {
            let has_float =
                parts.iter().any(|part| matches!(part.columns[position].value.data_type, ColumnType::Float { .. }));
            let values = parts.iter().map(|part| {
                let value = &part.columns[position].value;
                constant_in(&part.plan, value).filter(|_| has_float).unwrap_or_else(|| value.clone())
            });
            let values = choice::unify_columns(values.collect(), &self.settings.locale)?;
            for (part, value) in parts.iter_mut().zip(values) {
                part.columns[position].value = value;
            }
        }
        Ok(parts)
    }

    /// The rows of parts that have the same types, under the first one's names.
    pub(super) fn concatenate(&self, mut parts: Vec<Relation>) -> Result<Relation> {
        let first = parts.remove(0);
        let mut whole = self.project(first.plan, first.columns.into_iter().map(|c| (c.name, c.value)).collect())?;
        if !parts.is_empty() {
            let names = whole.plan.schema().columns();
            let renamed = |(column, name): (Named, &Column)| -> Expr { column.value.expr.alias(&name.name) };
            let others = parts
                .into_iter()
                .map(|part| plan::projection(part.plan, part.columns.into_iter().zip(&names).map(renamed).collect()));
            whole.plan = plan::union(std::iter::once(Ok(whole.plan)).chain(others).try_collect()?)?;
        }
        Ok(Relation { is_materialized: true, ..whole })
    }
}

/// The constant that a part selects for this column.
fn constant_in(part: &LogicalPlan, value: &Typed) -> Option<Typed> {
    let LogicalPlan::Projection(outputs) = part else { return None };
    let selected = outputs.expr[outputs.schema.maybe_index_of_column(value.expr.try_as_col()?)?].clone().unalias();
    selected.as_literal().is_some().then(|| value.with_expr(selected))
}

fn keeps_all(quantifier: SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::Distinct | SetQuantifier::None => Ok(false),
        other => Err(unsupported(other)),
    }
}

pub(super) fn different_widths() -> Error {
    Code::DifferentColumnCounts.error("the parts of a UNION have different numbers of columns")
}

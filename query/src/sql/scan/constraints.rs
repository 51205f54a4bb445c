//! The ranges of stored values that a scan's filters allow, for key look-ups and for skipping pages.
//!
//! The binder compares a bare column with a constant only where the stored order is MySQL's, so every such comparison
//! is safe to take as it stands. Text under most collations never appears bare, and has a hint.

use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Column;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use rowback_engine::{Constraint, ScanColumn};
use rowback_formats::{ColumnId, Value};

use super::spelling::{Range, StartsLike};
use crate::sql::expr::keys::TRIM_PADDING;
use crate::sql::expr::stored_value;

pub(super) fn of(filters: &[Expr], schema: &Schema, columns: &[ScanColumn], key: &[ColumnId]) -> Vec<Constraint> {
    let id_of = |column: &Column| match columns.get(schema.index_of(&column.name).ok()?)? {
        ScanColumn::Value(id) => Some(*id),
        _ => None,
    };
    // Text has no statistics, so its ranges are of use only in a key.
    let hinted = |filter: &Expr| {
        let Expr::ScalarFunction(call) = filter else { return None };
        let column = id_of(call.args.first()?.try_as_col()?).filter(|id| key.contains(id))?;
        Some(Constraint { column, ranges: call.func.inner().downcast_ref::<StartsLike>()?.ranges() })
    };
    let compared = |(column, ranges)| Some(Constraint { column: id_of(column)?, ranges });
    filters.iter().flat_map(allowed).filter_map(compared).chain(filters.iter().filter_map(hinted)).collect()
}

/// For each entry, a row that meets the condition has that column in one of those ranges.
fn allowed(condition: &Expr) -> Vec<(&Column, Vec<Range>)> {
    let of_conjunct = |conjunct| match conjunct {
        &Expr::BinaryExpr(BinaryExpr { ref left, op: Operator::Or, ref right }) => {
            either(allowed(left), allowed(right))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => Vec::from_iter(compared(left, *op, [right.as_ref()])),
        Expr::InList(list) if !list.negated => Vec::from_iter(compared(&list.expr, Operator::Eq, &list.list)),
        _ => Vec::new(),
    };
    split_conjunction(condition).into_iter().flat_map(of_conjunct).collect()
}

fn either<'a>(
    left: Vec<(&'a Column, Vec<Range>)>,
    mut right: Vec<(&Column, Vec<Range>)>,
) -> Vec<(&'a Column, Vec<Range>)> {
    let merge = |(column, mut ranges): (&'a Column, Vec<Range>)| {
        ranges.extend(right.remove(right.iter().position(|(other, _)| *other == column)?).1);
        Some((column, ranges))
    };
    left.into_iter().filter_map(merge).collect()
}

fn compared<'a>(
    operand: &'a Expr,
    operator: Operator,
    constants: impl IntoIterator<Item = &'a Expr>,
) -> Option<(&'a Column, Vec<Range>)> {
    let (column, is_padded) = match operand {
        Expr::ScalarFunction(call) if call.name() == TRIM_PADDING => (call.args.first()?.try_as_col()?, true),
        _ => (operand.try_as_col()?, false),
    };
    let range = |constant: &Expr| match (operator, stored_value(constant.as_literal()?)?) {
        (_, Value::Null) => None,
        (Operator::Eq | Operator::IsNotDistinctFrom, Value::Bytes(text)) if is_padded => {
            let past_all_padding = [&text[..], b"!"].concat();
            Some((Included(Value::Bytes(text)), Excluded(Value::Bytes(past_all_padding.into()))))
        }
        _ if is_padded => None,
        (Operator::Eq | Operator::IsNotDistinctFrom, value) => Some((Included(value.clone()), Included(value))),
        (Operator::Lt, value) => Some((Unbounded, Excluded(value))),
        (Operator::LtEq, value) => Some((Unbounded, Included(value))),
        (Operator::Gt, value) => Some((Excluded(value), Unbounded)),
        (Operator::GtEq, value) => Some((Included(value), Unbounded)),
        _ => None,
    };
    Some((column, constants.into_iter().map(range).collect::<Option<_>>()?))
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::{col, lit};

    use super::*;

    #[test]
    fn an_or_constrains_only_the_columns_that_both_sides_do() {
        let condition = col("a").eq(lit(1i64)).and(col("b").eq(lit(2i64))).or(col("a").gt(lit(7i64)));
        let ranges = vec![(Included(Value::Int(1)), Included(Value::Int(1))), (Excluded(Value::Int(7)), Unbounded)];
        assert_eq!(allowed(&condition), [(&Column::from_name("a"), ranges)]);
    }

    #[test]
    fn conditions_that_null_or_any_value_can_meet_constrain_nothing() {
        let is_one = || col("a").eq(lit(1i64));
        for condition in [!is_one(), is_one().or(col("a").is_null()), col("a").in_list(vec![lit(1i64)], true)] {
            assert_eq!(allowed(&condition), [], "{condition}");
        }
    }
}

//! WITH ROLLUP: each row is grouped once for every level, by as many of the keys as the level says.

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, lit};
use rowback_formats::ColumnType;

use super::grouping::Grouping;
use super::select::Select;
use super::{Binder, plan};
use crate::sql::expr::{BIGINT, Typed, literal, logic, string};
use crate::sql::refusal::refuse_any;
use crate::{Code, Result};

/// Each `GROUPING(key)`, with the column that stands for it.
pub(super) struct Rollup(pub Vec<(Column, Expr)>);

impl Rollup {
    /// Fills in the keys, and returns the rows with their levels.
    pub(super) fn expand(
        self,
        binder: &Binder,
        rows: LogicalPlan,
        select: &mut Select,
        grouping: &mut Grouping,
    ) -> Result<LogicalPlan> {
        let (level, keys) = (binder.fresh_column("level"), select.group_keys.clone());
        let row_level = Typed::new(Expr::Column(level.clone()), BIGINT);
        let group_level = grouping.add_key(binder, &row_level)?;
        let mut natural_order = Vec::new();
        for (key, position) in keys.iter().zip(0i64..) {
            refuse_any(&[(key.expr.as_literal().is_some(), "a constant among the keys of a ROLLUP")])?;
            let is_summed_up = |level: &Expr| level.clone().lt_eq(lit(position));
            let null = literal::null_of(&key.data_type)?.expr;
            let masked = key.with_expr(logic::case([(is_summed_up(&row_level.expr), null)], key.expr.clone()));
            let value = grouping.add_key(binder, &masked)?;
            grouping.replacements.push((key.expr.clone(), value.clone()));
            let tests = self.0.iter().filter(|(_, tested)| *tested == key.expr);
            grouping
                .replacements
                .extend(tests.map(|(test, _)| (Expr::Column(test.clone()), is_summed_up(&group_level))));
            natural_order.extend([logic::as_number(is_summed_up(&group_level)), key.with_expr(value)]);
        }
        if !self.0.iter().all(|(_, tested)| keys.iter().any(|key| key.expr == *tested)) {
            return Err(Code::WrongArguments.error("an argument of GROUPING is not in GROUP BY"));
        }
        // Past a ROLLUP, labels are text.
        for (key, _) in &mut select.order {
            let is_label = matches!(key.data_type, ColumnType::Enum { .. } | ColumnType::Set { .. });
            if is_label && keys.iter().any(|own| own.expr == key.expr) {
                *key = string::stringify(key.clone(), &binder.settings.locale)?;
            }
        }
        if select.order.is_empty() && !select.is_distinct {
            select.order = natural_order.into_iter().map(|key| (key, true)).collect();
        }
        plan::join(plan::numbers(&level, 0..=keys.len() as i64)?, JoinType::Inner, rows, Vec::new())
    }
}

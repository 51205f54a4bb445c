//! The steps of a plan that compute window functions.

use datafusion::common::Column;
use datafusion::functions_window::row_number;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};
use itertools::Itertools;

use super::Binder;
use super::plan::{self, register};
use crate::Result;
use crate::sql::expr::window::Window;

impl Binder {
    /// Adds a column for each call. Calls with the same keys share a sort.
    pub(super) fn windows(&self, rows: LogicalPlan, calls: Vec<(Column, Expr)>) -> Result<LogicalPlan> {
        let (mut computed, mut steps) = (Vec::new(), Vec::<(_, Vec<_>)>::new());
        for (column, call) in calls {
            let Expr::WindowFunction(mut call) = call else { continue };
            let parameters = &mut call.params;
            parameters.partition_by.retain(|key| key.as_literal().is_none());
            parameters.order_by.retain(|key| key.expr.as_literal().is_none());
            let keys =
                parameters.partition_by.iter_mut().chain(parameters.order_by.iter_mut().map(|key| &mut key.expr));
            // A sort would compute them again in each pass.
            for expr in keys.chain(&mut parameters.args).filter(|it| !matches!(it, Expr::Column(_) | Expr::Literal(..)))
            {
                *expr = register(self, &mut computed, "order", std::mem::take(expr));
            }
            let keys = (parameters.partition_by.clone(), parameters.order_by.clone());
            let call = Expr::WindowFunction(call).alias(column.name);
            match steps.iter_mut().find(|(own, _)| *own == keys) {
                Some((_, calls)) => calls.push(call),
                None => steps.push((keys, vec![call])),
            }
        }
        let computed = computed.into_iter().map(|(column, expr)| expr.alias(column.name)).collect_vec();
        // As in MySQL, the windows that need no order come first.
        steps.sort_by_key(|((partition, order), _)| !(partition.is_empty() && order.is_empty()));
        steps.into_iter().try_fold(plan::extended(rows, &computed)?, |rows, (_, calls)| plan::window(rows, calls))
    }

    /// Adds a column that counts the rows of each partition from 1.
    pub(super) fn number_rows(
        &self,
        rows: LogicalPlan,
        partition: Vec<Expr>,
        order: Vec<SortExpr>,
    ) -> Result<(LogicalPlan, Expr)> {
        let (number, window) = (self.fresh_column("number"), Window { partition, order, ..Window::default() });
        let call = window.call(row_number::row_number_udwf(), Vec::new());
        Ok((self.windows(rows, vec![(number.clone(), call)])?, Expr::Column(number)))
    }
}

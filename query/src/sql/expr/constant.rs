//! Computing what reads no column while a statement is bound.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, lit};
use datafusion::physical_expr::create_physical_expr;

use crate::Result;

/// Computes an operation on constants now. One that fails is left to fail if a row ever reaches it.
pub(crate) fn fold(expr: Expr) -> Expr {
    let mut is_constant = true;
    let _ = expr.apply_children(|child| {
        is_constant &= child.as_literal().is_some();
        Ok(TreeNodeRecursion::Continue)
    });
    is_constant.then(|| evaluate(&expr).ok()).flatten().map_or(expr, lit)
}

/// Gives the error of a constant that [`fold`] has left.
pub(super) fn check_constant(expr: &Expr) -> Result<()> {
    let varies = |part: &Expr| Ok(!matches!(part, Expr::Literal(..) | Expr::ScalarFunction(_) | Expr::Cast(_)));
    if expr.as_literal().is_some() || expr.exists(varies)? { Ok(()) } else { evaluate(expr).map(drop) }
}

/// The value of an expression that reads no column.
pub(crate) fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    let context = PhysicalPlanningContext::default();
    let physical = create_physical_expr(expr, &DFSchema::empty(), &ExecutionProps::new(), &context)?;
    Ok(ScalarValue::try_from_array(&physical.evaluate(&batch)?.into_array(1)?, 0)?)
}

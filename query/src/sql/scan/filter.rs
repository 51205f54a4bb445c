//! A scan's filters as the predicate that the engine applies before it decodes the other columns.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use itertools::Itertools;
use rowback_engine::RowFilter;

use crate::sql::expr::logic;

pub(in crate::sql) struct Predicate {
    condition: Arc<dyn PhysicalExpr>,
    positions: Vec<usize>,
}

impl Predicate {
    pub(in crate::sql) fn can_evaluate(filter: &Expr) -> bool {
        filter.any_column_refs()
            && matches!(filter.exists(|part| Ok(matches!(part, Expr::ScalarSubquery(_)))), Ok(false))
    }

    /// Adds the fields that the filters read to `fields`, where they are not among them yet.
    pub(in crate::sql) fn new(filters: &[Expr], schema: &Schema, fields: &mut Vec<usize>) -> Result<Option<Self>> {
        if filters.is_empty() {
            return Ok(None);
        }
        let condition = unnormalize_col(logic::all(filters.iter().cloned()));
        let read = condition.column_refs().into_iter().map(|column| schema.index_of(&column.name));
        let read: Vec<_> = read.process_results(|read| read.sorted().collect())?;
        let mut position_of = |field: &usize| {
            fields.iter().position(|other| other == field).unwrap_or_else(|| {
                fields.push(*field);
                fields.len() - 1
            })
        };
        let positions = read.iter().map(&mut position_of).collect();
        let (schema, context) = (DFSchema::try_from(schema.project(&read)?)?, PhysicalPlanningContext::default());
        let condition = create_physical_expr(&condition, &schema, &ExecutionProps::new(), &context)?;
        Ok(Some(Self { condition, positions }))
    }
}

impl RowFilter for Predicate {
    fn columns(&self) -> &[usize] {
        &self.positions
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        Ok(self.condition.evaluate(batch)?.into_array(batch.num_rows())?.as_boolean().clone())
    }
}

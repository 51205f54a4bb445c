//! A scan's filters as the predicate that the engine applies before it decodes the other columns.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::and_kleene;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::error::ArrowError;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr, split_conjunction};
use itertools::Itertools;
use rowback_engine::RowFilter;

use crate::sql::expr::logic;

pub(in crate::sql) struct Predicate {
    pub condition: Arc<dyn PhysicalExpr>,
    /// Of the columns that it reads.
    #[cfg(feature = "cluster")]
    pub schema: Arc<Schema>,
    /// Of the columns that it reads, among the scan's.
    pub positions: Vec<usize>,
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
        Ok(Some(Self {
            condition,
            #[cfg(feature = "cluster")]
            schema: schema.inner().clone(),
            positions,
        }))
    }
}

impl RowFilter for Predicate {
    fn columns(&self) -> &[usize] {
        &self.positions
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let truths = |value: ColumnarValue| Ok(value.into_array(batch.num_rows())?.as_boolean().clone());
        // One condition may be there to keep rows from the next, as in `stock >= 5 AND stock - 5 < 3`.
        let one_by_one = |_| {
            let all = BooleanArray::from(vec![true; batch.num_rows()]);
            split_conjunction(&self.condition).into_iter().try_fold(all, |kept, condition| {
                let kept = and_kleene(&kept, &truths(condition.evaluate_selection(batch, &kept)?)?)?;
                Ok(BooleanArray::from_iter(kept.iter().map(|truth| Some(truth == Some(true)))))
            })
        };
        self.condition.evaluate(batch).map_or_else(one_by_one, truths)
    }
}

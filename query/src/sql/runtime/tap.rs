//! A step that gives its input's rows unchanged, and decides when they are read or looks at them on their way.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::rule::Step;

pub(super) type Batches = BoxStream<'static, Result<RecordBatch>>;
type Watch = dyn Fn(Batches, &TaskContext) -> Batches + Send + Sync;

/// Its input starts only when the first batch is asked for.
#[derive(Clone)]
pub(super) struct TapExec {
    name: &'static str,
    input: Step,
    watch: Arc<Watch>,
    /// In place of its input's.
    properties: Option<Arc<PlanProperties>>,
}

impl TapExec {
    pub(super) fn on(
        input: &Step,
        name: &'static str,
        watch: impl Fn(Batches, &TaskContext) -> Batches + Send + Sync + 'static,
    ) -> Step {
        Arc::new(Self { name, input: Arc::clone(input), watch: Arc::new(watch), properties: None })
    }

    /// One that hides what is known of its input's values and order.
    pub(super) fn opaque(input: &Step) -> Step {
        let properties = PlanProperties::clone(input.properties());
        let properties = Some(Arc::new(properties.with_eq_properties(EquivalenceProperties::new(input.schema()))));
        Arc::new(Self { name: "Opaque", input: Arc::clone(input), watch: Arc::new(|batches, _| batches), properties })
    }
}

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.properties.as_ref().unwrap_or(self.input.properties())
    }

    fn children(&self) -> Vec<&Step> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Step>) -> Result<Step> {
        let input = inputs.remove(0);
        Ok(if self.properties.is_some() {
            Self::opaque(&input)
        } else {
            Arc::new(Self { input, ..Self::clone(&self) })
        })
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (input, own_task) = (Arc::clone(&self.input), Arc::clone(&task));
        let batches = stream::once(async move { input.execute(partition, own_task) }).try_flatten().boxed();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), (self.watch)(batches, &task))))
    }
}

impl DisplayAs for TapExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for TapExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

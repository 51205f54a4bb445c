//! A sealed order as a plan for Ballista, whose rows are the sealed pieces of its reply.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::arrow::array::{BinaryArray, RecordBatch};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};

use super::worker::Desk;

pub(super) struct OrderExec {
    sealed: Arc<[u8]>,
    /// Only a worker has one.
    desk: Option<Arc<Desk>>,
    properties: Arc<PlanProperties>,
}

#[derive(Debug)]
struct OrderCodec(Option<Arc<Desk>>);

pub(super) fn codec(desk: Option<Arc<Desk>>) -> Arc<dyn PhysicalExtensionCodec> {
    let ballistas = Arc::new(BallistaPhysicalExtensionCodec::default());
    Arc::new(ComposedPhysicalExtensionCodec::new(vec![ballistas, Arc::new(OrderCodec(desk))]))
}

impl OrderExec {
    pub(super) fn new(sealed: Arc<[u8]>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(Schema::new(vec![Field::new("piece", DataType::Binary, false)]))),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { sealed, desk: None, properties: Arc::new(properties) }
    }
}

impl ExecutionPlan for OrderExec {
    fn name(&self) -> &str {
        "OrderExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let desk = self.desk.clone().ok_or_else(|| internal_datafusion_err!("only a worker runs an order"))?;
        let (schema, sealed) = (self.schema(), self.sealed.clone());
        let mut builder = RecordBatchReceiverStreamBuilder::new(schema.clone(), 2);
        let sender = builder.tx();
        let send = move |piece: Vec<u8>| {
            let piece = BinaryArray::try_new(OffsetBuffer::from_lengths([piece.len()]), piece.into(), None)?;
            let sent = sender.blocking_send(Ok(RecordBatch::try_new(schema.clone(), vec![Arc::new(piece)])?));
            sent.map_err(|_| crate::Error::Failed("the task was cancelled".into()))
        };
        builder.spawn_blocking(move || Ok(desk.answer(&sealed, send)?));
        Ok(builder.build())
    }
}

impl PhysicalExtensionCodec for OrderCodec {
    fn try_decode(
        &self,
        sealed: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(OrderExec { desk: self.0.clone(), ..OrderExec::new(sealed.into()) }))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(order) = node.downcast_ref::<OrderExec>() else { return internal_err!("{} is no order", node.name()) };
        out.extend_from_slice(&order.sealed);
        Ok(())
    }
}

impl DisplayAs for OrderExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "OrderExec: {} bytes", self.sealed.len())
    }
}

impl fmt::Debug for OrderExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

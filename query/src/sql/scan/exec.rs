//! Reading a scan's pieces on blocking threads: shared out among the cores, or in order with a bounded read-ahead.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::{RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter};
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{StreamExt, future, stream};
use parking_lot::Mutex;

use super::keys::PassedKeys;
use super::reading::Reading;
use crate::remote::IsWanted;

/// How many batches a reader may be ahead when its turn has not come, and when it is the only one of its stream.
const ORDERED_READ_AHEAD: usize = 8;
const READ_AHEAD: usize = 2;

pub(crate) type Batches = Box<dyn Iterator<Item = crate::Result<RecordBatch>>>;

type Read = dyn Fn(IsWanted) -> crate::Result<Batches> + Send + Sync;

/// A part of a scan that can be read on its own. Its batches start with the scan's columns, and may have more.
#[derive(Clone)]
pub(crate) struct Piece {
    /// An estimate.
    pub rows: usize,
    pub read: Arc<Read>,
}

impl Piece {
    pub(super) fn of_engine(
        rows: usize,
        read: impl Fn() -> rowback_engine::Result<rowback_engine::Batches> + Send + Sync + 'static,
    ) -> Self {
        Self { rows, read: Arc::new(move |_| Ok(Box::new(read()?.map(|batch| Ok(batch?))))) }
    }
}

pub(crate) struct ScanExec {
    pub(super) label: String,
    pub(super) partitions: Vec<Vec<Piece>>,
    /// Of a table's rows.
    pub(super) reading: Option<Reading>,
    /// What joins will say of the values that matter, by a field's position.
    pub(super) passed: Mutex<Vec<(usize, PassedKeys)>>,
    /// The partitions once those have been heeded.
    pub(super) narrowed: Mutex<Option<Vec<Vec<Piece>>>>,
    pub(super) properties: Arc<PlanProperties>,
}

impl ScanExec {
    /// A single partition keeps the order of the pieces, and still reads several at a time.
    pub(super) fn new(
        label: String,
        schema: SchemaRef,
        pieces: Vec<Piece>,
        partitions: usize,
        reading: Option<Reading>,
    ) -> Self {
        let partitions = share_out(pieces, partitions);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(partitions.len()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            label,
            partitions,
            reading,
            passed: Mutex::default(),
            narrowed: Mutex::default(),
            properties: Arc::new(properties),
        }
    }

    /// Lets a join say, before the scan starts, which values of an integer column it can use.
    pub(crate) fn expect_keys(&self, column: &str) -> Option<PassedKeys> {
        let (schema, keys) = (self.schema(), PassedKeys::default());
        let (position, field) = schema.column_with_name(column)?;
        // Under a limit, leaving rows out would let others in.
        self.reading.as_ref().filter(|reading| reading.request.limit.is_none() && field.data_type().is_integer())?;
        self.passed.lock().push((position, keys.clone()));
        Some(keys)
    }

    fn pieces(&self, partition: usize) -> Result<Vec<Piece>> {
        let mut narrowed = self.narrowed.lock();
        if narrowed.is_none() {
            let keys: Vec<_> = self.passed.lock().iter().filter_map(|(at, keys)| Some((*at, keys.get()?))).collect();
            *narrowed = Some(match self.reading.as_ref().filter(|_| !keys.is_empty()) {
                Some(reading) => share_out(reading.pieces(&keys)?, self.partitions.len()),
                None => self.partitions.clone(),
            });
        }
        Ok(narrowed.iter().flatten().nth(partition).cloned().unwrap_or_default())
    }
}

/// About how many rows the scans of a plan go through. One that cannot tell may be large.
pub(crate) fn rows_read(plan: &dyn ExecutionPlan) -> usize {
    match plan.downcast_ref::<ScanExec>() {
        Some(ScanExec { reading: None, .. }) => usize::MAX,
        Some(scan) => scan.partitions.iter().flatten().map(|piece| piece.rows).sum(),
        None if plan.is::<StreamingTableExec>() => usize::MAX,
        None => plan.children().into_iter().map(|child| rows_read(child.as_ref())).fold(0, usize::saturating_add),
    }
}

/// Gives each piece, the largest first, to the share that has least.
pub(super) fn share_out(mut pieces: Vec<Piece>, count: usize) -> Vec<Vec<Piece>> {
    if count.min(pieces.len()) <= 1 {
        return vec![pieces];
    }
    pieces.sort_by_key(|piece| Reverse(piece.rows));
    let mut shares = vec![(0, Vec::new()); count.min(pieces.len())];
    for piece in pieces {
        if let Some((rows, share)) = shares.iter_mut().min_by_key(|(rows, _)| *rows) {
            *rows += piece.rows;
            share.push(piece);
        }
    }
    shares.into_iter().map(|(_, share)| share).collect()
}

/// Starts a thread that reads the pieces one after another, until the stream is dropped.
fn start_reading(pieces: Vec<Piece>, schema: SchemaRef, read_ahead: usize) -> SendableRecordBatchStream {
    let mut builder = RecordBatchReceiverStreamBuilder::new(Arc::clone(&schema), read_ahead);
    let sender = builder.tx();
    builder.spawn_blocking(move || {
        for piece in pieces.iter().take_while(|_| !sender.is_closed()) {
            for batch in (piece.read)(&|| !sender.is_closed())? {
                if sender.blocking_send(Ok(first_columns(batch?, &schema)?)).is_err() {
                    break;
                }
            }
        }
        Ok(())
    });
    builder.build()
}

/// As many as `schema` has, under its names.
pub(crate) fn first_columns(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, mut columns, rows) = batch.into_parts();
    columns.truncate(schema.fields().len());
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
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

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (schema, pieces) = (self.schema(), self.pieces(partition)?);
        let (cores, streams) = (context.session_config().target_partitions(), self.partitions.len());
        let window = self.reading.as_ref().map_or(cores, |reading| reading.window(cores));
        // A stream with one reader needs only one thread for all of its pieces.
        let readers = if streams > 1 && window <= cores { 1 } else { window.div_ceil(streams) };
        let turns = if streams > 1 && readers == 1 {
            vec![pieces]
        } else {
            pieces.into_iter().map(|piece| vec![piece]).collect()
        };
        let read_ahead = if streams == 1 { ORDERED_READ_AHEAD } else { READ_AHEAD };
        let start = move |pieces| future::ready(start_reading(pieces, Arc::clone(&schema), read_ahead));
        let batches = stream::iter(turns).map(start).buffered(readers).flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let pieces = self.partitions.iter().flatten();
        let (units, rows) = (pieces.clone().count(), pieces.map(|piece| piece.rows).sum::<usize>());
        write!(f, "ScanExec: {}, units={units}, rows={rows}, partitions={}", self.label, self.partitions.len())
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

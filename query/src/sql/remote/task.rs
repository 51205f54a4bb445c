//! A scan and the steps above it, as a value that a worker runs on some of the scan's units.

use std::io::{BufReader, BufWriter, Seek, Write};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use futures::TryStreamExt;
use rowback_engine::{RowFilter, ScanUnit};
use serde::{Deserialize, Serialize};

use super::functions::{Functions, Ingredients, Rehearsal};
use crate::remote::{Body, IsWanted, Remote, Site, Task};
use crate::sql::scan::{Batches, Keys, Predicate, ScanExec, filter_by_keys};
use crate::sql::{Session, SessionOptions};
use crate::{Code, Error, Result};

/// A larger set of a join's keys costs each task more than it saves.
const MAX_KEY_SET_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ScanTask {
    /// With an empty table in the scan's place.
    steps: Encoded,
    /// The scan's condition as a projection, and the positions of the columns that it reads.
    condition: Option<(Encoded, Vec<usize>)>,
    keys: Vec<(usize, Arc<crate::sql::scan::KeySet>)>,
    ingredients: Option<Arc<Ingredients>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Encoded(#[serde(with = "hex")] Vec<u8>);

impl ScanTask {
    /// `None` if a worker would not get the same steps back.
    pub(super) fn of(steps: &Arc<dyn ExecutionPlan>, scan: &ScanExec, functions: &Rehearsal) -> Option<Self> {
        let empty = |schema: SchemaRef| Arc::new(EmptyExec::new(schema)) as Arc<dyn ExecutionPlan>;
        let condition = match scan.predicate() {
            Some(Predicate { condition, schema, positions }) => {
                let projection = ProjectionExec::try_new([(condition.clone(), String::new())], empty(schema.clone()));
                Some((Encoded::of(Arc::new(projection.ok()?), functions)?, positions.clone()))
            }
            None => None,
        };
        let steps = Encoded::of(on_leaf(steps.clone(), empty).ok()?, functions)?;
        Some(Self { steps, condition, keys: Vec::new(), ingredients: functions.ingredients() })
    }

    pub(super) fn with_keys(&self, keys: &Keys) -> Self {
        Self {
            keys: keys.iter().filter(|(_, keys)| keys.bytes() <= MAX_KEY_SET_BYTES).cloned().collect(),
            ..self.clone()
        }
    }

    /// Blocks.
    pub(super) fn delegate(&self, units: &[ScanUnit], remote: &Remote, is_wanted: IsWanted) -> Result<Batches> {
        let body: Body = match remote.read(units, &Task::Query(units.to_vec(), self.clone()), is_wanted) {
            Ok(Some(((), body))) => body,
            // The client may have more memory for one task than a worker has.
            Ok(None) | Err(Error::Sql(Code::OutOfMemory, _)) => {
                let mut body = tempfile::tempfile().map_err(Error::Output)?;
                self.perform(units.to_vec(), &remote.here, &mut BufWriter::new(&body))?;
                body.rewind().map(|()| Box::new(body)).map_err(Error::Output)?
            }
            Err(error) => return Err(error),
        };
        Ok(Box::new(StreamReader::try_new(BufReader::new(body), None)?.map(|batch| Ok(batch?))))
    }

    /// Writes its rows in Arrow's stream format.
    pub(crate) fn perform(&self, units: Vec<ScanUnit>, site: &Site, out: &mut dyn Write) -> Result<()> {
        let rebuilt = self.ingredients.as_ref().map(|ingredients| ingredients.rebuild(site)).transpose()?;
        let functions = rebuilt.unwrap_or_default();
        let filter = filter_by_keys(&self.keys, self.predicate(&functions)?);
        let scan = |schema| Arc::new(ScanExec::of_units(&site.archive, units, filter, schema)) as _;
        let plan = on_leaf(self.steps.decode(&functions)?, scan)?;
        let options = SessionOptions { memory_bytes: site.memory_bytes, ..SessionOptions::default() };
        let (session, mut writer) =
            (Session::new(site.archive.clone(), options)?, StreamWriter::try_new(out, &plan.schema())?);
        let mut batches = session.runtime().run_physical(plan)?;
        while let Some(batch) = site.runtime.block_on(batches.try_next())? {
            writer.write(&without_slack(&batch)?)?;
        }
        Ok(writer.finish()?)
    }

    fn predicate(&self, functions: &Functions) -> Result<Option<Arc<dyn RowFilter>>> {
        let Some((projection, positions)) = &self.condition else { return Ok(None) };
        let projection = projection.decode(functions)?;
        let parts = projection.downcast_ref::<ProjectionExec>().and_then(|it| Some((it.expr().first()?, it.input())));
        let (condition, input) = parts.ok_or_else(|| Error::Failed("a scan came without its condition".into()))?;
        Ok(Some(Arc::new(Predicate {
            condition: condition.expr.clone(),
            schema: input.schema(),
            positions: positions.clone(),
        })))
    }
}

impl Encoded {
    /// DataFusion's encoding leaves some things out, so it is read back.
    fn of(plan: Arc<dyn ExecutionPlan>, functions: &Rehearsal) -> Option<Self> {
        let encoded = Self(physical_plan_to_bytes_with_extension_codec(plan.clone(), functions).ok()?.into());
        let shown = |plan: &dyn ExecutionPlan| (plan.schema(), displayable(plan).indent(true).to_string());
        (shown(encoded.decode(functions).ok()?.as_ref()) == shown(plan.as_ref())).then_some(encoded)
    }

    fn decode(&self, functions: &dyn PhysicalExtensionCodec) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(physical_plan_from_bytes_with_extension_codec(&self.0, &TaskContext::default(), functions)?)
    }
}

/// The same chain of steps on another source of rows.
fn on_leaf(
    steps: Arc<dyn ExecutionPlan>,
    leaf: impl FnOnce(SchemaRef) -> Arc<dyn ExecutionPlan>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut leaf = Some(leaf);
    let replace = |node: Arc<dyn ExecutionPlan>| {
        Ok(leaf.take().map_or(Transformed::no(node.clone()), |leaf| Transformed::yes(leaf(node.schema()))))
    };
    Ok(steps.transform_up(replace)?.data)
}

/// A string points into its page, and all of that would be sent.
fn without_slack(batch: &RecordBatch) -> Result<RecordBatch> {
    let trim = |column: &ArrayRef| match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(texts), _) => Arc::new(texts.gc()) as ArrayRef,
        (_, Some(bytes)) => Arc::new(bytes.gc()),
        _ => column.clone(),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), batch.columns().iter().map(trim).collect(), &options)?)
}

//! Making joins stoppable. A task can be ended only where it yields, and a join can work for hours on one batch.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::JoinType::{Full, Inner, Left, Right};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::yield_now;

use super::rule::{Step, with_inputs};
use super::tap::{Batches, TapExec};
use crate::sql::clients::Interrupt;

/// A join that may give nothing takes its right rows in slices, which grow while each has fewer candidates than this.
const SLICE_CANDIDATES: usize = 1 << 20;
const FIRST_SLICE_ROWS: usize = 16;
/// For a join without a condition, whose candidates cannot be counted.
const BLIND_SLICE_ROWS: usize = 1024;

pub(super) fn stoppable(join: Step, interrupt: &Arc<Interrupt>) -> Result<Step> {
    let candidates = Arc::<AtomicUsize>::default();
    let checked = |filter: &JoinFilter| {
        let condition = Arc::new(Checked {
            condition: filter.expression().clone(),
            interrupt: interrupt.clone(),
            candidates: candidates.clone(),
        });
        Some(JoinFilter::new(condition, filter.column_indices().to_vec(), filter.schema().clone()))
    };
    let join = match (join.downcast_ref::<HashJoinExec>(), join.downcast_ref::<NestedLoopJoinExec>()) {
        (Some(own), _) if let Some(filter) = own.filter() => {
            sliced(own.builder().with_filter(checked(filter)).build_exec()?, Some(candidates))?
        }
        (_, Some(own)) if let Some(filter) = own.filter() => sliced(
            Arc::new(NestedLoopJoinExecBuilder::from(own).with_filter(checked(filter)).build()?),
            Some(candidates),
        )?,
        (Some(own), _) if !matches!(own.join_type(), Inner | Left | Right | Full) => sliced(join, None)?,
        _ => join,
    };
    Ok(TapExec::on(&join, "Yield", |batches, _| yielding(batches)))
}

fn yielding(batches: Batches) -> Batches {
    batches.then(async |batch| (yield_now().await, batch).1).boxed()
}

/// Only a task that yields finds out that its client has left.
fn sliced(join: Step, candidates: Option<Arc<AtomicUsize>>) -> Result<Step> {
    let right = TapExec::on(join.children()[1], "Slice", move |batches, _| {
        let (candidates, rows) = (candidates.clone(), Arc::new(AtomicUsize::new(FIRST_SLICE_ROWS / 2)));
        let next_rows = move || {
            let (met, last) = (candidates.as_ref()?.swap(0, Ordering::Relaxed), rows.load(Ordering::Relaxed));
            let next =
                if met < SLICE_CANDIDATES { last.saturating_mul(2).min(u16::MAX.into()) } else { last.div_ceil(8) };
            rows.store(next, Ordering::Relaxed);
            Some(next)
        };
        let slices = move |mut rest: RecordBatch| {
            let next_rows = next_rows.clone();
            stream::iter(std::iter::from_fn(move || {
                let left = Some(rest.num_rows()).filter(|rows| *rows > 0)?;
                let rows = next_rows().unwrap_or(BLIND_SLICE_ROWS).min(left);
                let slice = rest.slice(0, rows);
                rest = rest.slice(rows, left - rows);
                Some(Ok(slice))
            }))
        };
        yielding(batches.map_ok(slices).try_flatten().boxed())
    });
    let inputs = vec![join.children()[0].clone(), right];
    with_inputs(join, inputs)
}

/// A join's condition, which is computed for each batch of candidates, and fails once the statement has to end.
#[derive(Clone, Debug)]
struct Checked {
    condition: PhysicalExprRef,
    interrupt: Arc<Interrupt>,
    candidates: Arc<AtomicUsize>,
}

impl PhysicalExpr for Checked {
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        self.interrupt.check()?;
        self.candidates.fetch_add(batch.num_rows(), Ordering::Relaxed);
        self.condition.evaluate(batch)
    }

    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        self.condition.return_field(schema)
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        vec![&self.condition]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { condition: children.remove(0), ..Self::clone(&self) }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.condition.fmt_sql(f)
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.condition)
    }
}

impl PartialEq for Checked {
    fn eq(&self, other: &Self) -> bool {
        self.condition.eq(&other.condition)
    }
}

impl Eq for Checked {}

impl Hash for Checked {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.condition.hash(state);
    }
}

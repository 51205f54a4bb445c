//! Functions of a window's frame.
//!
//! DataFusion's own frames reckon distances by other rules, and slide only over aggregates that can forget a row.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, UInt64Array, make_comparator};
use datafusion::arrow::compute::{SortOptions, partition, take};
use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, Expr, PartitionEvaluator, Signature, SortExpr, Volatility, WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::Column;
use itertools::Itertools;

use crate::sql::refusal::unsupported;

#[derive(Clone)]
pub(crate) struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortExpr>,
    /// The frame's start and its end.
    pub edges: [Edge; 2],
    /// For each [`Edge::Value`]: the key, and the value of it at which the edge lies.
    pub bounds: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Edge {
    Unbounded,
    /// So many after the current one.
    Rows(i64),
    Peers,
    Value,
}

/// What is made of a frame's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    /// Counted from 0.
    Row(usize),
    LastRow,
    Aggregate(Arc<AggregateUDF>),
}

impl Default for Window {
    fn default() -> Self {
        Self { partition: Vec::new(), order: Vec::new(), edges: [Edge::Unbounded, Edge::Peers], bounds: Vec::new() }
    }
}

impl Window {
    /// A function that heeds no frame.
    pub(crate) fn call(&self, function: Arc<WindowUDF>, arguments: Vec<Expr>) -> Expr {
        let mut call = WindowFunction::new(function, arguments);
        (call.params.partition_by, call.params.order_by) = (self.partition.clone(), self.order.clone());
        call.into()
    }

    pub(crate) fn framed(&self, work: Work, value: Expr) -> Expr {
        let is_descending = self.order.first().is_some_and(|key| !key.asc);
        let signature = Signature::variadic_any(Volatility::Immutable);
        let keys = self.order.iter().filter(|_| self.edges.contains(&Edge::Peers)).map(|key| key.expr.clone());
        let arguments = [value].into_iter().chain(self.bounds.iter().cloned()).chain(keys).collect();
        self.call(Arc::new(Framed { work, edges: self.edges, is_descending, signature }.into()), arguments)
    }
}

/// Takes the value, the window's bounds and its keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Framed {
    work: Work,
    edges: [Edge; 2],
    is_descending: bool,
    signature: Signature,
}

impl WindowUDFImpl for Framed {
    fn name(&self) -> &str {
        match &self.work {
            Work::Row(_) | Work::LastRow => "row_of_frame",
            Work::Aggregate(function) => function.name(),
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        let value = call.input_fields()[0].data_type().clone();
        let result = if let Work::Aggregate(function) = &self.work { function.return_type(&[value])? } else { value };
        Ok(Arc::new(Field::new(call.name(), result, true)))
    }
}

impl PartitionEvaluator for Framed {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (values, mut rest) = (&arguments[0], &arguments[1..]);
        let mut bounds = |edge| if edge == Edge::Value { rest.split_off(..2).unwrap_or_default() } else { &[][..] };
        let bounds = self.edges.map(&mut bounds);
        let [starts, ends] = [0, 1].map(|side| self.places(side, bounds[side], rest, rows));
        let frames = starts?.into_iter().zip(ends?).map(|(start, end)| start..end.max(start));
        let pick = |row: Option<usize>| row.map(|row| row as u64);
        let picked: UInt64Array = match &self.work {
            Work::Row(place) => frames.map(|mut frame| pick(frame.nth(*place))).collect(),
            Work::LastRow => frames.map(|mut frame| pick(frame.next_back())).collect(),
            Work::Aggregate(function) => return Slider::new(function, values)?.over(frames),
        };
        Ok(take(values, &picked, None)?)
    }
}

impl Framed {
    /// For each row, where its frame starts, on side 0, or what it ends before, on side 1. Neither ever goes back.
    fn places(&self, side: usize, bounds: &[ArrayRef], keys: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        Ok(match (self.edges[side], bounds) {
            (Edge::Rows(distance), _) => {
                (0..rows).map(|row| (row + side).saturating_add_signed(distance as isize).min(rows)).collect()
            }
            (Edge::Peers, _) if !keys.is_empty() => {
                let peers = partition(keys)?.ranges().into_iter();
                peers.flat_map(|peers| std::iter::repeat_n([peers.start, peers.end][side], peers.len())).collect()
            }
            (Edge::Value, [keys, bounds]) => {
                if bounds.null_count() > keys.null_count() {
                    return Err(unsupported("a RANGE that reaches beyond the calendar").into());
                }
                let options = SortOptions { descending: self.is_descending, nulls_first: !self.is_descending };
                let (compare, mut place) = (make_comparator(keys, bounds, options)?, 0);
                let advance = |row| {
                    while place < rows && (compare(place, row) as i8) < side as i8 {
                        place += 1;
                    }
                    place
                };
                (0..rows).map(advance).collect()
            }
            _ => vec![side * rows; rows],
        })
    }
}

/// An aggregate over a moving frame, in time that is linear in the rows: the frame's older rows are summed up from each
/// one to the last of them, and its newer rows as they come.
struct Slider<'a> {
    function: AggregateFunctionExpr,
    values: &'a ArrayRef,
    /// The state of the last `n + 1` rows before `newer_rows`.
    older: Vec<Vec<ArrayRef>>,
    newer: Box<dyn Accumulator>,
    newer_rows: Range<usize>,
}

impl<'a> Slider<'a> {
    fn new(function: &Arc<AggregateUDF>, values: &'a ArrayRef) -> Result<Self> {
        let schema = Arc::new(Schema::new(vec![Field::new("value", values.data_type().clone(), true)]));
        let call = AggregateExprBuilder::new(Arc::clone(function), vec![Arc::new(Column::new("value", 0))]);
        let function = call.schema(schema).alias("frame").build()?;
        Ok(Self { newer: function.create_accumulator()?, function, values, older: Vec::new(), newer_rows: 0..0 })
    }

    fn over(mut self, frames: impl Iterator<Item = Range<usize>>) -> Result<ArrayRef> {
        let (mut results, mut picks) = (Vec::new(), Vec::new());
        for (count, frame) in frames.dedup_with_count() {
            picks.extend(std::iter::repeat_n(results.len() as u64, count));
            results.push(self.of(frame)?);
        }
        Ok(take(&ScalarValue::iter_to_array(results)?, &UInt64Array::from(picks), None)?)
    }

    fn of(&mut self, frame: Range<usize>) -> Result<ScalarValue> {
        if frame.start > self.newer_rows.start {
            self.older.clear();
            for row in frame.clone().rev() {
                let mut from_here = self.function.create_accumulator()?;
                from_here.update_batch(&[self.values.slice(row, 1)])?;
                self.older.last().map(|after| from_here.merge_batch(after)).transpose()?;
                self.older.push(state_of(from_here.as_mut())?);
            }
            (self.newer, self.newer_rows) = (self.function.create_accumulator()?, frame.end..frame.end);
        }
        self.newer.update_batch(&[self.values.slice(self.newer_rows.end, frame.end - self.newer_rows.end)])?;
        self.newer_rows.end = frame.end;
        self.older.truncate(self.newer_rows.start - frame.start);
        let Some(older) = self.older.last() else { return self.newer.evaluate() };
        let mut whole = self.function.create_accumulator()?;
        whole.merge_batch(older)?;
        whole.merge_batch(&state_of(self.newer.as_mut())?)?;
        whole.evaluate()
    }
}

fn state_of(accumulator: &mut dyn Accumulator) -> Result<Vec<ArrayRef>> {
    accumulator.state()?.iter().map(ScalarValue::to_array).collect()
}

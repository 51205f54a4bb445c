//! The aggregate that appends a group's binary strings to each other.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryViewBuilder, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::pick_text::passing;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Gather(Signature);

impl Gather {
    pub(super) fn function() -> Arc<AggregateUDF> {
        Arc::new(Self(Signature::any(1, Volatility::Immutable)).into())
    }
}

impl AggregateUDFImpl for Gather {
    fn name(&self) -> &str {
        "gather"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::BinaryView)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Gathered { groups: vec![Vec::new()], bytes: 0 }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Gathered::default()))
    }
}

/// A group that has no bytes is NULL.
#[derive(Debug, Default)]
struct Gathered {
    groups: Vec<Vec<u8>>,
    bytes: usize,
}

impl Gathered {
    fn append(&mut self, strings: &ArrayRef, groups: impl Iterator<Item = usize>) {
        for (string, group) in strings.as_binary_view().iter().zip(groups) {
            let held = &mut self.groups[group];
            self.bytes -= held.capacity();
            held.extend_from_slice(string.unwrap_or_default());
            self.bytes += held.capacity();
        }
    }
}

impl Accumulator for Gathered {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.append(&values[0], std::iter::repeat(0));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        Accumulator::update_batch(self, states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::BinaryView(Some(self.groups[0].clone()).filter(|bytes| !bytes.is_empty())))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![Accumulator::evaluate(self)?])
    }

    fn size(&self) -> usize {
        GroupsAccumulator::size(self)
    }
}

impl GroupsAccumulator for Gathered {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Vec::new());
        self.append(&passing(&values[0], filter)?, groups.iter().copied());
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        GroupsAccumulator::update_batch(self, states, groups, None, group_count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let mut strings = BinaryViewBuilder::new();
        for bytes in emit_to.take_needed(&mut self.groups) {
            self.bytes -= bytes.capacity();
            if bytes.is_empty() { strings.append_null() } else { strings.try_append_value(bytes)? }
        }
        Ok(Arc::new(strings.finish()))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, emit_to)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![passing(&values[0], filter)?])
    }

    fn size(&self) -> usize {
        self.bytes + self.groups.capacity() * size_of::<Vec<u8>>()
    }
}

//! The aggregate that keeps one text of each group: the first, or the least or greatest under a collation.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray};
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use rowback_formats::Collator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pick {
    Least,
    Greatest,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PickText {
    order: Option<(Pick, Collator)>,
    signature: Signature,
}

impl PickText {
    pub(super) fn first() -> Arc<AggregateUDF> {
        Self::function(None)
    }

    pub(super) fn extreme(pick: Pick, collator: Collator) -> Arc<AggregateUDF> {
        Self::function(Some((pick, collator)))
    }

    fn function(order: Option<(Pick, Collator)>) -> Arc<AggregateUDF> {
        Arc::new(Self { order, signature: Signature::any(1, Volatility::Immutable) }.into())
    }
}

impl AggregateUDFImpl for PickText {
    fn name(&self) -> &str {
        match self.order {
            None => "first_text",
            Some((Pick::Least, _)) => "least_text",
            Some((Pick::Greatest, _)) => "greatest_text",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Picks { order: self.order, texts: vec![None], text_bytes: 0 }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Picks { order: self.order, texts: Vec::new(), text_bytes: 0 }))
    }
}

/// The text picked so far, by group.
#[derive(Debug)]
struct Picks {
    order: Option<(Pick, Collator)>,
    texts: Vec<Option<String>>,
    text_bytes: usize,
}

impl Picks {
    #[inline]
    fn beats(&self, text: &str, held: &str) -> bool {
        match self.order {
            None => false,
            Some((Pick::Least, collator)) => collator.compare(text, held).is_lt(),
            Some((Pick::Greatest, collator)) => collator.compare(text, held).is_gt(),
        }
    }

    #[inline]
    fn offer(&mut self, group: usize, text: &str) {
        if self.texts[group].as_ref().is_none_or(|held| self.beats(text, held)) {
            let held = self.texts[group].get_or_insert_default();
            self.text_bytes -= held.capacity();
            text.clone_into(held);
            self.text_bytes += held.capacity();
        }
    }

    fn bytes(&self) -> usize {
        self.text_bytes + self.texts.capacity() * size_of::<Option<String>>()
    }
}

impl Accumulator for Picks {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let texts = values[0].as_string_view().iter().flatten();
        if let Some(best) = texts.reduce(|held, text| if self.beats(text, held) { text } else { held }) {
            self.offer(0, best);
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        Accumulator::update_batch(self, states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Utf8View(self.texts[0].clone()))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![Accumulator::evaluate(self)?])
    }

    fn size(&self) -> usize {
        self.bytes()
    }
}

impl GroupsAccumulator for Picks {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.texts.resize(group_count, None);
        let texts = passing(&values[0], filter)?;
        for (text, group) in texts.as_string_view().iter().zip(groups) {
            text.into_iter().for_each(|text| self.offer(*group, text));
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        GroupsAccumulator::update_batch(self, states, groups, None, group_count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let texts = emit_to.take_needed(&mut self.texts);
        self.text_bytes -= texts.iter().flatten().map(String::capacity).sum::<usize>();
        Ok(Arc::new(StringViewArray::from(texts)))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, emit_to)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![passing(&values[0], filter)?])
    }

    fn size(&self) -> usize {
        self.bytes()
    }
}

/// The texts, with NULL for those that a filter leaves out.
pub(super) fn passing(texts: &ArrayRef, filter: Option<&BooleanArray>) -> Result<ArrayRef> {
    let Some(filter) = filter else { return Ok(Arc::clone(texts)) };
    let is_left_out = (0..filter.len()).map(|row| Some(filter.is_null(row) || !filter.value(row)));
    Ok(nullif(texts, &is_left_out.collect())?)
}

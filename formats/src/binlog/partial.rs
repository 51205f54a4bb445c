//! Decoding rows whose images leave columns out, or hold edits in place of JSON documents.
//!
//! Only the table's earlier rows can complete them, so they are given value by value and not as Arrow.

use arrow::datatypes::{DataType, i256};

use super::cell::{Decoder, Sink};
use super::cursor::Cursor;
use super::images::{Cell, Images, Rows};
use super::plan::ColumnPlan;
use super::{RowError, RowPlan, RowsEvent, RowsKind, RowsSummary};
use crate::json::{self, Action, Edit};
use crate::{TableDef, Value};

/// One column of one logged image.
#[derive(Clone, Debug, PartialEq)]
pub enum Logged {
    Absent,
    /// NULL too.
    Value(Value<'static>),
    Edits(JsonEdits),
}

/// An image has an entry for each column of the definition.
#[derive(Clone, Debug, PartialEq)]
pub struct PartialRow {
    /// Empty for an insert.
    pub before: Vec<Logged>,
    /// Empty for a delete.
    pub after: Vec<Logged>,
}

/// Decodes any event, whether its images are whole or not. The plan is of its table map, and of `def`.
pub fn decode_partial(
    def: &TableDef,
    plan: &RowPlan,
    event: &RowsEvent,
) -> Result<(Vec<PartialRow>, RowsSummary), RowError> {
    plan.decode_with(def.columns.len(), event, || {
        let (mut rows, mut images, mut scratch) = (Rows::new(event, &plan.extents), Images::default(), Vec::new());
        let (mut decoded, mut summary) = (Vec::new(), RowsSummary::default());
        while rows.next(&mut images)? {
            let mut decode = |cells: &[Cell]| {
                let mut image = Vec::with_capacity(plan.columns.len());
                for (column, cell) in plan.columns.iter().zip(cells) {
                    image.push(decode_cell(column, *cell, &rows, &mut scratch)?);
                }
                Ok::<_, RowError>(image)
            };
            summary.rows += 1;
            decoded.push(match (event.kind, plan.is_current(&rows, &images.row)?) {
                (RowsKind::Insert, true) => PartialRow { before: Vec::new(), after: decode(&images.row)? },
                (RowsKind::Delete, true) => PartialRow { before: decode(&images.row)?, after: Vec::new() },
                (RowsKind::Update, false) if plan.is_current(&rows, &images.old)? => {
                    PartialRow { before: decode(&images.old)?, after: Vec::new() }
                }
                (_, false) => continue,
                (RowsKind::Update, true) => {
                    rows.mark_changed(&images, plan.columns.len(), &mut summary.changed);
                    PartialRow { before: decode(&images.old)?, after: decode(&images.row)? }
                }
            });
        }
        Ok((decoded, summary))
    })
}

impl RowsEvent {
    /// Whether a [`ChangeBuilder`](super::ChangeBuilder) would refuse it with [`RowError::PartialImage`].
    #[inline]
    pub fn is_partial(&self, plan: &RowPlan) -> bool {
        let mut rows = Rows::new(self, &plan.extents);
        !rows.holds_columns(plan.columns.len()) || (self.may_patch_json && rows.has_patch())
    }
}

#[inline]
fn decode_cell(column: &ColumnPlan, cell: Cell, rows: &Rows<'_>, scratch: &mut Vec<u8>) -> Result<Logged, RowError> {
    match cell {
        Cell::Absent => Ok(Logged::Absent),
        Cell::Null if column.nullable => Ok(Logged::Value(Value::Null)),
        Cell::Null => Err(column.refuse(None)),
        Cell::Value { start, end } => {
            let (bytes, mut sink) = (rows.bytes(start, end), OneValue { stored_as: &column.stored_as, value: None });
            let value = column.decoder.decode(bytes, &mut sink, scratch).and(sink.value);
            value.map(Logged::Value).ok_or_else(|| column.refuse(Some(bytes)))
        }
        Cell::Patch { start, end } => {
            let bytes = rows.bytes(start, end);
            JsonEdits::read(bytes, &column.decoder).map(Logged::Edits).ok_or_else(|| column.refuse(Some(bytes)))
        }
    }
}

/// Gives the value that an array of its type would give back.
struct OneValue<'a> {
    stored_as: &'a DataType,
    /// `None` for text that is not UTF-8.
    value: Option<Value<'static>>,
}

impl Sink for OneValue<'_> {
    #[inline]
    fn push_bits(&mut self, bits: u64) {
        self.value = Some(match self.stored_as {
            DataType::Float32 => Value::Float(f32::from_bits(bits as u32)),
            DataType::Float64 => Value::Double(f64::from_bits(bits)),
            stored_as if stored_as.is_unsigned_integer() => Value::UInt(bits),
            _ => Value::Int(bits.cast_signed()),
        });
    }

    #[inline]
    fn push_decimal(&mut self, number: i256) {
        self.value = Some(Value::Decimal(number));
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) {
        let is_valid = !matches!(self.stored_as, DataType::Utf8View) || str::from_utf8(bytes).is_ok();
        self.value = is_valid.then(|| Value::Bytes(bytes.to_vec().into()));
    }
}

/// What an update did to a JSON document. There may be no edits at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonEdits(Vec<Edit>);

impl JsonEdits {
    /// The stored text of the new document, from that of the old one.
    pub fn apply(&self, document: &[u8]) -> Result<Vec<u8>, RowError> {
        json::apply(&self.0, document).map_err(|edit| {
            RowError::Unsupported(format!("the logged edit at {} does not fit the row's JSON document", edit.path))
        })
    }

    fn read(bytes: &[u8], decoder: &Decoder) -> Option<Self> {
        let Decoder::Json { server_version } = *decoder else { return None };
        let (mut cursor, mut edits) = (Cursor(bytes), Vec::new());
        while let Some(code) = cursor.u8() {
            let path = str::from_utf8(cursor.packed_bytes()?).ok()?.to_owned();
            let mut value = || Some(json::to_text(cursor.packed_bytes()?, server_version).ok()?.into_bytes());
            let action = match code {
                0 => Action::Replace(value()?),
                1 => Action::Insert(value()?),
                2 => Action::Remove,
                _ => return None,
            };
            edits.push(Edit { path, action });
        }
        Some(Self(edits))
    }
}

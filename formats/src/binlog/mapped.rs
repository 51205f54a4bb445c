//! The table maps and the rows of a log of our own.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::rows::{ENDS_STATEMENT, NO_FOREIGN_KEY_CHECKS};
use super::write::{write_bits, write_layout, write_names, write_packed};
use super::{RowsEvent, RowsKind, TableMap, kind};
use crate::{Charset, Column, ColumnType, TableDef, TableName};

/// A table map with all that `binlog_row_metadata=FULL` tells.
#[derive(Clone, Debug)]
pub struct MappedTable {
    /// It follows from the map, so that no two definitions share one, whoever wrote them.
    pub(super) id: u64,
    pub(super) column_count: usize,
    pub(super) body: Vec<u8>,
    layout: Vec<u8>,
}

/// The body of a rows event.
pub struct PackedRows<'a> {
    pub(super) code: u8,
    pub(super) flags: u16,
    pub(super) data: Cow<'a, [u8]>,
}

impl MappedTable {
    pub fn new(name: &TableName, def: &TableDef) -> Self {
        const EXACT_BIT_LENGTHS: u8 = 1;
        const HAS_GENERATED_KEY: u8 = 4;
        // A replica that is not told of such a key passes over the column.
        let is_generated_key = |first: &Column| first.name == "my_row_id" && first.invisible && first.auto_increment;
        let flags =
            EXACT_BIT_LENGTHS | if def.columns.first().is_some_and(is_generated_key) { HAS_GENERATED_KEY } else { 0 };
        let (mut body, mut layout) = (vec![0, 0, 0, 0, 0, 0, flags, 0], Vec::new());
        write_names(&mut body, name);
        write_layout(&mut layout, &def.columns);
        body.extend(&layout);
        for (code, value) in metadata(def).into_iter().filter(|(_, value)| !value.is_empty()) {
            body.push(code);
            write_string(&mut body, &value);
        }
        // The highest ids are reserved.
        let id = xxh3_64(&body) >> 17;
        body[..6].copy_from_slice(&id.to_le_bytes()[..6]);
        Self { id, column_count: def.columns.len(), body, layout }
    }

    /// Whether rows that were logged under `map` are packed just as its own.
    pub fn is_laid_out_as(&self, map: &TableMap) -> bool {
        map.columns_as_logged().starts_with(&self.layout)
    }
}

impl<'a> PackedRows<'a> {
    pub fn as_logged(event: &'a RowsEvent) -> Self {
        let code = if event.may_patch_json { kind::PARTIAL_JSON_UPDATE } else { event.kind.code() };
        Self { code, flags: event.flags, data: Cow::Borrowed(&event.data) }
    }

    /// With no rows yet. `positions` are those of the columns in each image: two lists for an update, else one. Foreign
    /// keys are acted on only as they were for the event that it `replaces`.
    pub fn new(kind: RowsKind, def: &TableDef, positions: &[&[usize]], replaces: Option<&RowsEvent>) -> Self {
        let mut data = Vec::new();
        for positions in positions {
            write_bits(&mut data, (0..def.columns.len()).map(|position| positions.contains(&position)));
        }
        let flags = replaces.map_or(NO_FOREIGN_KEY_CHECKS, |event| event.flags) | ENDS_STATEMENT;
        Self { code: kind.code(), flags, data: data.into() }
    }

    /// For [`write_image`](super::write_image).
    pub fn images(&mut self) -> &mut Vec<u8> {
        self.data.to_mut()
    }
}

/// The optional fields, each with its code.
fn metadata(def: &TableDef) -> [(u8, Vec<u8>); 8] {
    let each = |write: &dyn Fn(&mut Vec<u8>, &Column)| {
        let mut out = Vec::new();
        def.columns.iter().for_each(|column| write(&mut out, column));
        out
    };
    let collation = |out: &mut Vec<u8>, column: &Column| {
        write_packed(out, column.data_type.collation().unwrap_or(&Charset::Binary.binary_collation()).id().into());
    };
    let is_labelled = |column: &Column| matches!(column.data_type, ColumnType::Enum { .. } | ColumnType::Set { .. });
    let is_string = |column: &Column| {
        use ColumnType::{Binary, Identifier, Text, Vector};
        matches!(column.data_type, Text { .. } | Binary { .. } | Vector { .. } | Identifier(_))
    };
    let mut key = Vec::new();
    def.key_columns().iter().flatten().filter_map(|id| def.position(*id)).for_each(|at| write_packed(&mut key, at));
    [
        (1, highest_first(def.columns.iter().filter_map(|column| is_unsigned(&column.data_type)))),
        (
            3,
            each(&|out, column| {
                if is_string(column) {
                    collation(out, column)
                }
            }),
        ),
        (4, each(&|out, column| write_string(out, column.name.as_bytes()))),
        (
            11,
            each(&|out, column| {
                if is_labelled(column) {
                    collation(out, column)
                }
            }),
        ),
        (
            5,
            each(&|out, it| {
                if let ColumnType::Set { labels, .. } = &it.data_type {
                    write_labels(out, labels, it)
                }
            }),
        ),
        (
            6,
            each(&|out, it| {
                if let ColumnType::Enum { labels, .. } = &it.data_type {
                    write_labels(out, labels, it)
                }
            }),
        ),
        (8, key),
        (12, highest_first(def.columns.iter().map(|column| !column.invisible))),
    ]
}

/// `None` for what is no number.
fn is_unsigned(data_type: &ColumnType) -> Option<bool> {
    use ColumnType::{Decimal, Double, Float, Integer, Year};
    match data_type {
        Integer { unsigned, .. } | Float { unsigned, .. } | Double { unsigned, .. } | Decimal { unsigned, .. } => {
            Some(*unsigned)
        }
        Year => Some(true),
        _ => None,
    }
}

fn highest_first(bits: impl Iterator<Item = bool>) -> Vec<u8> {
    let mut out = Vec::new();
    write_bits(&mut out, bits.collect::<Vec<_>>().into_iter());
    out.into_iter().map(u8::reverse_bits).collect()
}

fn write_labels(out: &mut Vec<u8>, labels: &[String], column: &Column) {
    write_packed(out, labels.len());
    for label in labels {
        let encoded = column.data_type.collation().and_then(|collation| collation.charset().encode(label).ok());
        write_string(out, encoded.as_deref().unwrap_or(label.as_bytes()));
    }
}

fn write_string(out: &mut Vec<u8>, bytes: &[u8]) {
    write_packed(out, bytes.len());
    out.extend_from_slice(bytes);
}

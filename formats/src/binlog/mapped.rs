//! The table maps and the rows of a log of our own.

use std::borrow::Cow;

use mysql_common::io::BufMutExt;
use xxhash_rust::xxh3::xxh3_64;

use super::logged_type::integer_bytes;
use super::pack::{max_bytes, write_bits};
use super::rows::{ENDS_STATEMENT, NO_FOREIGN_KEY_CHECKS};
use super::table_map::field;
use super::{RowsEvent, RowsKind, TableMap, kind};
use crate::{Charset, Column, ColumnType, Sizing, TableDef, TableName};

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
    data: Cow<'a, [u8]>,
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
            body.put_lenenc_str(&value);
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

    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, table_id: u64, column_count: usize) {
        const EMPTY_EXTRA_HEADER: u16 = 2;
        out.extend(&table_id.to_le_bytes()[..6]);
        out.extend([self.flags, EMPTY_EXTRA_HEADER].map(u16::to_le_bytes).as_flattened());
        out.put_lenenc_int(column_count as u64);
        out.extend_from_slice(&self.data);
    }
}

pub(super) fn write_names(out: &mut Vec<u8>, name: &TableName) {
    for name in [&name.database, &name.table] {
        out.extend([&[name.len() as u8], name.as_bytes(), &[0]].concat());
    }
}

/// The part of a table map that says how its rows are packed.
pub(super) fn write_layout(out: &mut Vec<u8>, columns: &[Column]) {
    let (codes, metadata): (Vec<_>, Vec<_>) = columns.iter().map(logged_type).unzip();
    out.put_lenenc_str(&codes);
    out.put_lenenc_str(&metadata.concat());
    write_bits(out, columns.iter().map(|column| column.nullable));
}

/// A column's code in a table map, and its metadata.
fn logged_type(column: &Column) -> (u8, Vec<u8>) {
    const STRING: u8 = 254;
    let fixed = |bytes: u64| (STRING, vec![STRING ^ ((bytes & 0x300) >> 4) as u8, bytes as u8]);
    match &column.data_type {
        ColumnType::Integer { width, .. } => ([1, 2, 9, 3, 8][*width as usize], Vec::new()),
        ColumnType::Float { .. } => (4, vec![4]),
        ColumnType::Double { .. } => (5, vec![8]),
        ColumnType::Decimal { precision, scale, .. } => (246, vec![*precision, *scale]),
        ColumnType::Bit { bits } => (16, vec![bits % 8, bits / 8]),
        ColumnType::Year => (13, Vec::new()),
        ColumnType::Date => (10, Vec::new()),
        ColumnType::Timestamp { precision } => (17, vec![*precision]),
        ColumnType::DateTime { precision } => (18, vec![*precision]),
        ColumnType::Time { precision } => (19, vec![*precision]),
        ColumnType::Text { sizing, .. } | ColumnType::Binary { sizing } => match sizing {
            Sizing::Fixed(_) => fixed(max_bytes(column)),
            Sizing::Varying(_) => {
                (if column.compressed { 141 } else { 15 }, (max_bytes(column) as u16).to_le_bytes().into())
            }
            Sizing::Large(prefix) => (if column.compressed { 140 } else { 252 }, vec![*prefix]),
        },
        ColumnType::Enum { .. } => (STRING, vec![247, integer_bytes(&column.data_type)]),
        ColumnType::Set { .. } => (STRING, vec![248, integer_bytes(&column.data_type)]),
        ColumnType::Json => (245, vec![4]),
        ColumnType::Geometry { .. } => (255, vec![4]),
        ColumnType::Vector { .. } => (242, vec![4]),
        ColumnType::Identifier(kind) => fixed(kind.byte_length() as u64),
    }
}

/// The optional fields, each with its code.
fn metadata(def: &TableDef) -> [(u8, Vec<u8>); 8] {
    use ColumnType::{Binary, Enum, Identifier, Set, Text, Vector};
    let [mut collations, mut names, mut label_collations, mut sets, mut enums, mut key]: [Vec<u8>; 6] =
        Default::default();
    let binary = Charset::Binary.binary_collation();
    for column in &def.columns {
        let collation = column.data_type.collation().unwrap_or(&binary);
        names.put_lenenc_str(column.name.as_bytes());
        match &column.data_type {
            Text { .. } | Binary { .. } | Vector { .. } | Identifier(_) => {
                collations.put_lenenc_int(collation.id().into())
            }
            Enum { labels, .. } | Set { labels, .. } => {
                label_collations.put_lenenc_int(collation.id().into());
                let out = if matches!(column.data_type, Set { .. }) { &mut sets } else { &mut enums };
                write_labels(out, labels, collation.charset());
            }
            _ => {}
        }
    }
    for position in def.key_columns().iter().flatten().filter_map(|id| def.position(*id)) {
        key.put_lenenc_int(position as u64);
    }
    [
        (field::SIGNEDNESS, highest_first(def.columns.iter().filter_map(|column| is_unsigned(&column.data_type)))),
        (field::COLLATIONS, collations),
        (field::NAMES, names),
        (field::LABEL_COLLATIONS, label_collations),
        (field::SET_LABELS, sets),
        (field::ENUM_LABELS, enums),
        (field::KEY, key),
        (field::VISIBILITY, highest_first(def.columns.iter().map(|column| !column.invisible))),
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

fn write_labels(out: &mut Vec<u8>, labels: &[String], charset: Charset) {
    out.put_lenenc_int(labels.len() as u64);
    for label in labels {
        out.put_lenenc_str(charset.encode(label).as_deref().unwrap_or(label.as_bytes()));
    }
}

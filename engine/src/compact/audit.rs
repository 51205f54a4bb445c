//! Holding each change's old values to the version that it closes. A mismatch shows a write that bypassed the log,
//! or a dump whose position is wrong.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use arrow::array::AsArray;
use arrow::datatypes::{UInt8Type, UInt64Type};
use foldhash::fast::RandomState;
use itertools::Itertools;
use rowback_formats::binlog::{ColumnMask, Operation};
use rowback_formats::{Cells, Column, ColumnId};
use serde::{Deserialize, Serialize};

use crate::catalog::Era;
use crate::files::{FieldId, KeyedRows, Spans};
use crate::key::cells;
use crate::{Ordinal, Result, Stamp};

/// A change that does not fit the history before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Mismatch {
    pub stamp: Stamp,
    pub how: String,
    pub kind: MismatchKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum MismatchKind {
    /// The base has the very row that the change makes, and so was taken later than it says.
    AlreadyInBase,
    /// A row came or went.
    Existence,
    Value(ColumnId),
}

/// One column of the versions and of the changes.
struct Compared<'a> {
    column: &'a Column,
    versions: Cells<'a>,
    values: Cells<'a>,
    old_values: Option<Cells<'a>>,
    /// Its position in each of the era's shapes.
    positions: Vec<Option<usize>>,
}

impl Compared<'_> {
    /// Whether a change, made in a shape and to the `changed` positions, has another old value than a version.
    fn differs(&self, (change, shape, changed): (usize, usize, &ColumnMask), version: usize) -> bool {
        self.positions[shape].is_some_and(|position| {
            let old = self.old_values.as_ref().filter(|_| changed.contains(position)).unwrap_or(&self.values);
            old.get(change) != self.versions.get(version)
        })
    }
}

/// Looks at those of `changes` whose stamps are `audited`, after they have been folded into `versions`. Gives the
/// first mismatch of each kind.
pub(super) fn audit(
    era: &Era,
    audited: &RangeInclusive<Stamp>,
    changes: &KeyedRows,
    (versions, spans): (&KeyedRows, &Spans),
) -> Result<Vec<Mismatch>> {
    let closed = spans.to.iter().zip(&spans.to_ordinal).enumerate().filter(|(_, (to, _))| **to != Stamp::OPEN.0);
    let closed: HashMap<_, _, RandomState> =
        closed.map(|(row, (to, ordinal))| ((*to, *ordinal, versions.keys.value(row)), row)).collect();
    let numbers = |field| changes.field(field).map(|array| array.as_primitive::<UInt64Type>().values());
    let (stamps, ordinals) = (numbers(FieldId::STAMP)?, numbers(FieldId::ORDINAL)?);
    let operations = changes.field(FieldId::OPERATION)?.as_primitive::<UInt8Type>().values();
    let masks = changes.field(FieldId::CHANGED)?.as_binary::<i32>();
    let columns = era.all_columns();
    let compared = compared_columns(era, &columns, changes, versions)?;
    let statement_of =
        |row: usize| (changes.keys.value(row), stamps[row], Ordinal(ordinals[row]).statement(), operations[row]);
    let is_repeat = |row: usize| row > 0 && statement_of(row - 1) == statement_of(row);
    let mismatch = |row: usize| {
        let stamp = Some(Stamp(stamps[row])).filter(|stamp| audited.contains(stamp))?;
        let is_insert = operations[row] == Operation::Insert as u8;
        let closed = closed.get(&(stamp.0, ordinals[row], changes.keys.value(row)));
        let (how, kind) = match closed {
            // Without a key, an update that leaves a row's hash as it was closes and inserts under that one hash.
            closed if is_insert && (closed.is_none() || !era.identity.is_unique()) => return None,
            // Where a server logs cascades, a multi-table DELETE can log one row twice.
            None if operations[row] == Operation::Delete as u8 && is_repeat(row) => return None,
            None => ("changes a row that the archive does not have".into(), MismatchKind::Existence),
            Some(_) if is_insert => ("inserts a row that the archive already has".into(), MismatchKind::Existence),
            // Where a server logs the cascade of a row onto itself, the delete that follows has the image from before it.
            Some(version)
                if spans.from[*version] == stamp.0
                    && Ordinal(spans.from_ordinal[*version]).statement() == Ordinal(ordinals[row]).statement() =>
            {
                return None;
            }
            Some(version) => {
                let changed = ColumnMask::from_le_bytes(masks.value(row));
                let shape = era.shapes.partition_point(|shape| shape.from <= stamp).saturating_sub(1);
                let differing = compared.iter().find(|compared| compared.differs((row, shape, &changed), *version))?;
                let Column { name, id, .. } = differing.column;
                (format!("has another old value of `{name}` than the archive"), MismatchKind::Value(*id))
            }
        };
        let is_in_base = closed.is_some_and(|version| {
            spans.from[*version] == Stamp::ZERO.0
                && operations[row] != Operation::Delete as u8
                && compared.iter().all(|compared| compared.values.get(row) == compared.versions.get(*version))
        });
        Some(Mismatch { stamp, how, kind: if is_in_base { MismatchKind::AlreadyInBase } else { kind } })
    };
    let firsts = (0..changes.len()).filter_map(mismatch).into_grouping_map_by(|mismatch| mismatch.kind).min();
    Ok(firsts.into_values().sorted().collect())
}

fn compared_columns<'a>(
    era: &Era,
    columns: &'a [Column],
    changes: &'a KeyedRows,
    versions: &'a KeyedRows,
) -> Result<Vec<Compared<'a>>> {
    let mut compared = Vec::new();
    for column in columns.iter().filter(|column| era.knows_exactly(column)) {
        let Some(values) = changes.fields.get(&FieldId::value(column.id)) else { continue };
        let old_values = changes.fields.get(&FieldId::old_value(column.id)).map(cells).transpose()?;
        let versions = cells(versions.field(FieldId::value(column.id))?)?;
        let positions = era.shapes.iter().map(|shape| shape.def.as_ref()?.position(column.id)).collect();
        compared.push(Compared { column, versions, values: cells(values)?, old_values, positions });
    }
    Ok(compared)
}

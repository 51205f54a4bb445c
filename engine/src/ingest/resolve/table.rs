//! The whole changes that the resolver makes for one era, on their way to a run.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::BinaryBuilder;
use rowback_formats::binlog::{Changes, ColumnMask, OldValues, Operation};
use rowback_formats::{ColumnBuilder, TableDef, Value};

use super::lookups::{Reference, RowId};
use super::mirror::{Mirror, Row, row_id};
use crate::files::KeyedRows;
use crate::ingest::pipeline::run_rows;
use crate::key::{Identity, KeyEncoder};
use crate::{Ordinal, Result, Stamp};

pub(super) struct ResolvedTable {
    pub def: Arc<TableDef>,
    /// Up to here, a logged old row need not be the one that the mirror has.
    pub exact_from: Stamp,
    identity: Identity,
    encoder: KeyEncoder,
    key: Vec<u8>,
    pub mirror: Option<Mirror>,
    /// The rows that were seen to arrive while the dump may have been running.
    pub not_in_dump: HashSet<RowId>,
    /// The last change, which the next of the same commit must come after.
    last: (Stamp, Ordinal),
    pending: Option<Pending>,
}

struct Pending {
    operations: Vec<Operation>,
    stamps: Vec<u64>,
    ordinals: Vec<u64>,
    values: Vec<ColumnBuilder>,
    old_values: Vec<OldValues>,
    changed: BinaryBuilder,
    mask: Vec<u8>,
    bytes: usize,
}

impl ResolvedTable {
    pub(super) fn new(def: Arc<TableDef>, identity: Identity, exact_from: Stamp) -> Result<Self> {
        Ok(Self {
            encoder: identity.encoder(&def.columns)?,
            def,
            exact_from,
            identity,
            key: Vec::new(),
            mirror: None,
            not_in_dump: HashSet::new(),
            last: Default::default(),
            pending: None,
        })
    }

    /// The positions of the columns that [`Self::id`] reads.
    pub(super) fn key_positions(&self) -> impl Iterator<Item = usize> {
        self.encoder.positions()
    }

    pub(super) fn id(&mut self, row: &Row<'_>) -> Result<RowId> {
        self.encoder.encode(|position| row[position].borrowed(), &mut self.key)?;
        Ok(row_id(&self.key))
    }

    /// Records that `old` became `new`, at `ordinal` or as soon after it as is free.
    pub(super) fn change(
        &mut self,
        (stamp, ordinal): (Stamp, Ordinal),
        old: Option<&Row<'_>>,
        new: Option<&Row<'_>>,
    ) -> Result<()> {
        self.last = (stamp, ordinal).max((self.last.0, Ordinal(self.last.1.0 + 1)));
        let (old_id, new_id) = (old.map(|row| self.id(row)).transpose()?, new.map(|row| self.id(row)).transpose()?);
        let pending = self.pending.get_or_insert_with(|| Pending::new(&self.def));
        let kept = old.filter(|_| old_id == new_id);
        if let Some((old, id)) = old.zip(old_id).filter(|_| kept.is_none()) {
            pending.push(self.last, Operation::Delete, old, None);
            self.mirror.iter_mut().try_for_each(|mirror| mirror.remove(id))?;
        }
        if let Some((new, id)) = new.zip(new_id) {
            pending.push(self.last, if kept.is_some() { Operation::Update } else { Operation::Insert }, new, kept);
            let earlier = kept.filter(|_| stamp > self.exact_from);
            self.mirror.iter_mut().try_for_each(|mirror| mirror.insert(id, new, earlier))?;
        }
        Ok(())
    }

    /// Puts back a reference that a cascade took from the look-ups.
    pub(super) fn keep_reference(&mut self, reference: Reference, id: RowId) -> Result<()> {
        self.mirror.as_mut().map_or(Ok(()), |mirror| mirror.lookups.add_reference(reference, id))
    }

    pub(super) fn pending_bytes(&self) -> usize {
        self.pending.as_ref().map_or(0, |pending| pending.bytes)
    }

    /// The changes since the last call.
    pub(super) fn take(&mut self) -> Result<Option<KeyedRows>> {
        let Some(Pending { operations, stamps, ordinals, values, old_values, mut changed, .. }) = self.pending.take()
        else {
            return Ok(None);
        };

        let changes = Changes {
            values: values.into_iter().map(ColumnBuilder::finish).collect::<Result<_, _>>()?,
            old_values: old_values.into_iter().map(|old| old.finish(operations.len())).collect::<Result<_, _>>()?,
            changed: changed.finish(),
            row_numbers: Vec::new(),
            operations,
        };
        run_rows(&self.def, &self.identity, changes, stamps, ordinals).map(Some)
    }
}

impl Pending {
    fn new(def: &TableDef) -> Self {
        let builders = || def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type));
        Self {
            operations: Vec::new(),
            stamps: Vec::new(),
            ordinals: Vec::new(),
            values: builders().collect(),
            old_values: builders().map(OldValues::new).collect(),
            changed: BinaryBuilder::new(),
            mask: Vec::new(),
            bytes: 0,
        }
    }

    fn push(&mut self, (stamp, ordinal): (Stamp, Ordinal), operation: Operation, row: &Row<'_>, old: Option<&Row<'_>>) {
        let (index, mut changed) = (self.operations.len(), ColumnMask::default());
        for (position, (old, new)) in old.into_iter().flatten().zip(row).enumerate() {
            if old != new {
                self.old_values[position].at(index).push(old);
                changed.insert(position);
            }
        }
        for (builder, value) in self.values.iter_mut().zip(row) {
            self.bytes += if let Value::Bytes(bytes) = value { 16 + bytes.len() } else { 8 };
            builder.push(value);
        }
        self.mask.clear();
        changed.write_le_bytes(&mut self.mask);
        self.changed.append_value(&self.mask);
        self.operations.push(operation);
        self.stamps.push(stamp.0);
        self.ordinals.push(ordinal.0);
    }
}

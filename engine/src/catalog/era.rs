//! Eras: a table's history from one base, under one definition of its key.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, ColumnId, TableDef, TableName};
use serde::{Deserialize, Serialize};

use super::{Cause, Logs, LooseKeys, Union};
use crate::key::{Identity, KeyRange};
use crate::{Ordinal, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct EraId(pub u32);

/// Shared by the eras of one table. It is the id of the table's earliest era.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct TableId(pub u32);

/// A base and the changes since.
///
/// Its files hold every change from `from` to its end, its halt or the first break in the log, whichever comes first.
/// So an ingest that leaves a table alone need not touch its era.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Era {
    pub id: EraId,
    pub table: TableId,
    pub base: Base,
    /// Changes after this stamp are applied to the base.
    pub from: Stamp,
    /// Later than `from` for a snapshot of a busy server: the end of its window.
    pub exact_from: Stamp,
    pub identity: Identity,
    /// In stamp order, and never empty.
    pub shapes: Vec<Shape>,
    /// Columns whose values the base or an `ADD COLUMN` did not give.
    pub unknown_columns: Vec<ColumnId>,
    /// Columns whose values are as a dump gave them, which may not be all that the server held: FLOAT to six digits.
    pub inexact_columns: Vec<ColumnId>,
    /// Whether it may have triggers that its definition does not list.
    pub hidden_triggers: bool,
    /// Whether, by now, the server may have stopped acting on its foreign keys.
    pub loose_keys: Option<LooseKeys>,
    /// Set while changes may turn out to be in the base already: that is a dump, and the engine has no transactions.
    pub unlocked: Option<Unlocked>,
    /// Why a base cannot be carried further back, once that has been tried.
    pub barrier: Option<Cause>,
    pub halt: Option<Halt>,
    pub doubts: Vec<Doubt>,
    pub end: Option<End>,
    /// Empty but in the global source.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub union: Union,
}

/// Where an era's first rows come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Base {
    /// CREATE or TRUNCATE.
    Empty,
    /// A dump or a live snapshot, or what the log before one shows to have led to it.
    Snapshot,
    /// The era before it, rewritten by an ALTER.
    Derived,
    /// Only the rows that the log goes on to change, so only changes can be read. No walk sees this era.
    Touched,
    /// The log shows that the table is there, and no more.
    Missing,
    /// The table is not wanted, and no reader sees this era. Its definition serves to read the table's logged rows,
    /// which can cascade to tables that are wanted.
    LeftOut,
}

/// How long a dump may have gone on reading a table that nothing held still.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unlocked {
    UntilMicros(i64),
    /// The dump has no date.
    UntilAChangeFits,
}

/// A table's name and definition from a stamp on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub from: Stamp,
    pub name: TableName,
    /// `None` after DDL that was not understood.
    pub def: Option<Arc<TableDef>>,
}

/// The first commit whose effect on the rows is not known. Only a new base ends the unknown interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Halt {
    pub stamp: Stamp,
    pub cause: Cause,
}

/// Keys and stamps for which there is evidence of a write that bypassed the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub from: Stamp,
    pub until: Stamp,
    pub keys: KeyRange,
    pub evidence: String,
    /// Whether a comparison with the server found it, so that no other keys need be read again.
    pub is_surveyed: bool,
}

impl Doubt {
    /// One that lasts until a new base.
    pub(crate) fn open(from: Stamp, keys: KeyRange, evidence: String) -> Self {
        Self { from, until: Stamp::OPEN, keys, evidence, is_surveyed: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct End {
    /// The first stamp that the era no longer answers for.
    pub stamp: Stamp,
    /// The statement that removed the rows, or [`Ordinal::BASE`] if they live on in the next era.
    pub ordinal: Ordinal,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Dropped,
    Truncated,
    Rewritten,
    /// A later snapshot took over.
    Superseded,
}

impl Ending {
    pub(crate) fn loses_rows(self) -> bool {
        matches!(self, Self::Dropped | Self::Truncated)
    }
}

impl Unlocked {
    pub(crate) fn is_over_at(self, micros: i64) -> bool {
        matches!(self, Self::UntilMicros(until) if until < micros)
    }
}

impl Era {
    /// An exact, empty table.
    pub(crate) fn new(id: EraId, from: Stamp, name: TableName, def: Option<Arc<TableDef>>) -> Self {
        Self {
            id,
            table: TableId(id.0),
            base: Base::Empty,
            from,
            exact_from: from,
            identity: def.as_ref().map_or(Identity::Key(Vec::new()), |def| Identity::of(def, &[], &[])),
            shapes: vec![Shape { from, name, def }],
            unknown_columns: Vec::new(),
            inexact_columns: Vec::new(),
            hidden_triggers: false,
            loose_keys: None,
            unlocked: None,
            barrier: None,
            halt: None,
            doubts: Vec::new(),
            end: None,
            union: Union::default(),
        }
    }

    pub(crate) fn left_out(id: EraId, from: Stamp, name: TableName, def: &TableDef) -> Self {
        let mut def = def.clone();
        def.triggers.clear();
        let halt = Some(Halt { stamp: from, cause: Cause::Excluded });
        // Triggers are not kept, so it may have any.
        Self { base: Base::LeftOut, halt, hidden_triggers: true, ..Self::new(id, from, name, Some(Arc::new(def))) }
    }

    /// The same under another id, as the first era of a table of its own.
    pub(crate) fn into_first(self, id: EraId) -> Self {
        Self { id, table: TableId(id.0), ..self }
    }

    pub(crate) fn is_left_out(&self) -> bool {
        self.base == Base::LeftOut
    }

    /// Whether nothing speaks against its base having been the table's state at its stamp.
    pub(crate) fn is_sound_base(&self, logs: &Logs) -> bool {
        let is_ahead = self.has_halt(&Cause::AheadOfPosition) || self.unlocked.is_some();
        self.is_exact_at(self.exact_from, logs) && self.doubts.is_empty() && !is_ahead
    }

    /// The first shape, for a stamp before the era.
    pub(crate) fn shape_at(&self, stamp: Stamp) -> &Shape {
        &self.shapes[self.shapes.partition_point(|shape| shape.from <= stamp).saturating_sub(1)]
    }

    pub(crate) fn last_shape(&self) -> &Shape {
        self.shape_at(Stamp::OPEN)
    }

    /// Each shape, with the first stamp that it no longer holds for.
    pub(crate) fn shapes_with_ends(&self) -> impl Iterator<Item = (&Shape, Stamp)> {
        self.shapes.iter().zip(self.shapes.iter().skip(1).map(|shape| shape.from).chain([self.end_stamp()]))
    }

    /// Each stamp at which its name changes, with the old name and the new.
    pub(crate) fn renames(&self) -> impl DoubleEndedIterator<Item = (Stamp, &TableName, &TableName)> {
        let changes = self.shapes.windows(2).filter(|pair| pair[0].name != pair[1].name);
        changes.map(|pair| (pair[1].from, &pair[0].name, &pair[1].name))
    }

    /// Every column that its files can hold, dropped ones included.
    pub(crate) fn all_columns(&self) -> Vec<Column> {
        let stored = self.shapes.iter().rev().filter(|shape| shape.from == self.from || !self.is_halted_at(shape.from));
        let defs = stored.filter_map(|shape| shape.def.as_ref());
        defs.flat_map(|def| &def.columns).unique_by(|column| column.id).cloned().collect()
    }

    /// Whether it has the very values that the log's old rows do. Servers do not always compute virtual ones for those.
    pub(crate) fn knows_exactly(&self, column: &Column) -> bool {
        !column.is_generated()
            && !column.excluded
            && !self.unknown_columns.contains(&column.id)
            && !self.inexact_columns.contains(&column.id)
    }

    pub(crate) fn end_stamp(&self) -> Stamp {
        self.end.map_or(Stamp::OPEN, |end| end.stamp)
    }

    pub(crate) fn dropped_at(&self) -> Option<Stamp> {
        self.end.filter(|end| end.ending == Ending::Dropped).map(|end| end.stamp)
    }

    /// When it was dropped, if it bore `name` then.
    pub(crate) fn dropped_as(&self, name: &TableName) -> Option<Stamp> {
        self.dropped_at().filter(|_| self.last_shape().name == *name)
    }

    /// Whether DROP or TRUNCATE ends it.
    pub(crate) fn loses_rows(&self) -> bool {
        self.end.is_some_and(|end| end.ending.loses_rows())
    }

    /// Whether `stamp` lies in the era, as far as is known.
    pub(crate) fn spans(&self, stamp: Stamp) -> bool {
        (self.from..self.end_stamp()).contains(&stamp)
    }

    pub(crate) fn has_halt(&self, cause: &Cause) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.cause == *cause)
    }

    pub(crate) fn is_halted_at(&self, stamp: Stamp) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.stamp <= stamp)
    }

    /// The last stamp up to which every change is known. It is below `exact_from` for an era that is never exact.
    pub(crate) fn known_until(&self, logs: &Logs) -> Stamp {
        let before_halt = self.halt.as_ref().map_or(Stamp::OPEN, |halt| halt.stamp.previous());
        logs.reach(self.from).min(before_halt).min(self.end_stamp())
    }

    pub(crate) fn is_exact_at(&self, stamp: Stamp, logs: &Logs) -> bool {
        self.spans(stamp) && (self.exact_from..=self.known_until(logs)).contains(&stamp)
    }

    /// Keeps the earlier of two halts.
    pub(crate) fn halt_at(&mut self, stamp: Stamp, cause: Cause) {
        if !self.is_halted_at(stamp) {
            self.halt = Some(Halt { stamp, cause });
        }
    }

    /// The doubts that a copy of its rows at `stamp` inherits. The copy has other keys, so they cover all of it.
    pub(crate) fn doubts_carried_past(&self, stamp: Stamp) -> Vec<Doubt> {
        let open = self.doubts.iter().filter(|doubt| doubt.until >= stamp);
        open.map(|doubt| Doubt { from: stamp, keys: KeyRange::default(), ..doubt.clone() }).collect()
    }

    pub(crate) fn loosen_keys(&mut self, how: LooseKeys) {
        self.loose_keys = self.loose_keys.max(Some(how));
    }

    pub(crate) fn mend_keys(&mut self, mended: &[LooseKeys]) {
        self.loose_keys.take_if(|how| mended.contains(how));
    }

    pub(crate) fn reshape(&mut self, shape: Shape) {
        self.shapes.retain(|earlier| earlier.from < shape.from);
        self.shapes.push(shape);
    }
}

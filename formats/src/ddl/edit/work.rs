//! How much work a server makes of an `ALTER TABLE`, as far as its clauses tell.

use super::Alter;
use crate::ddl::syntax::{Change, Constraint, IndexSpec, ItemKind};
use crate::{Column, IndexKind, TableDef};

impl Alter {
    /// Whether every server does it in place and leaves the rows where they are. It turned `old` into `new`.
    pub fn is_light(&self, old: &TableDef, new: &TableDef) -> bool {
        let is_light = |change: &Change| {
            matches!(
                change,
                Change::AdjustColumn { .. }
                    | Change::ReplaceColumn { position: None, .. }
                    | Change::RenameIndex { .. }
                    | Change::Drop { kind: ItemKind::Index | ItemKind::ForeignKey, .. }
                    | Change::AddConstraint {
                        constraint: Constraint::Index(IndexSpec { kind: IndexKind::Plain | IndexKind::Unique, .. }),
                        ..
                    }
            )
        };
        let is_stored_alike = |(old, new): (&Column, &Column)| {
            (old.id, &old.data_type, old.nullable, old.auto_increment)
                == (new.id, &new.data_type, new.nullable, new.auto_increment)
        };
        self.changes.as_ref().is_ok_and(|changes| changes.iter().all(is_light))
            && old.columns.iter().zip(&new.columns).all(is_stored_alike)
            && old.key_columns() == new.key_columns()
    }

    /// Whether it asks in so many words for the table to be built again.
    pub fn forces_rebuild(&self) -> bool {
        self.changes.iter().flatten().any(|change| matches!(change, Change::Rebuild | Change::Copy | Change::Engine(_)))
    }
}

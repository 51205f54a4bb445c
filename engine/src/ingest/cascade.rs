//! Which tables a change can reach through foreign keys, where the server does not log that.

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{ReferenceAction, TableName};

use super::timeline::Timeline;
use crate::Stamp;
use crate::catalog::{Cause, EraId};

/// What happens to some rows of a table.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Impact {
    Delete,
    /// The columns, by position.
    Update(ColumnMask),
    /// Not known.
    Any,
}

impl Timeline<'_> {
    /// Halts every table that `impact` on `parent` could change by a cascade.
    pub(super) fn halt_cascades(&mut self, parent: &TableName, impact: Impact, stamp: Stamp) {
        let mut reached = vec![(parent.clone(), impact)];
        let mut children: Vec<EraId> = Vec::new();
        let mut next = 0;
        while let Some((table, impact)) = reached.get(next).cloned() {
            next += 1;
            for (child, name, effect) in self.cascades_from(&table, &impact, stamp) {
                children.push(child);
                let step = (name.clone(), effect);
                reached.extend((!reached.contains(&step)).then_some(step));
            }
        }
        for child in children {
            if self.is_receiver(child) {
                self.halt(child, stamp, Cause::Cascade { parent: parent.clone() });
            }
        }
    }

    fn cascades_from(&self, table: &TableName, impact: &Impact, stamp: Stamp) -> Vec<(EraId, &TableName, Impact)> {
        let mut found = Vec::new();
        for (child, name, def) in self.referrers(stamp) {
            for key in def.foreign_keys.iter().filter(|key| acts(key.on_delete) || acts(key.on_update)) {
                // A parent whose own foreign keys are not known could be reached from any other table.
                let (impact, parent) = match self.definition(&key.parent, stamp) {
                    parent if key.parent == *table => (impact, parent),
                    None if name != table => (&Impact::Any, None),
                    _ => continue,
                };
                let is_referenced = |position: usize| {
                    let column = parent.and_then(|parent| parent.columns.get(position));
                    column.is_none_or(|column| {
                        key.parent_columns.iter().any(|name| name.to_lowercase() == column.name.to_lowercase())
                    })
                };
                let (deletes, updates) = match impact {
                    Impact::Delete => (true, false),
                    Impact::Update(changed) => (false, changed.iter().any(is_referenced)),
                    Impact::Any => (true, true),
                };
                if deletes && key.on_delete == ReferenceAction::Cascade {
                    found.push((child, name, Impact::Delete));
                }
                if (deletes && key.on_delete == ReferenceAction::SetNull) || (updates && acts(key.on_update)) {
                    let mut changed = ColumnMask::default();
                    let columns = def.columns.iter().enumerate();
                    columns
                        .filter(|(_, column)| key.columns.contains(&column.id))
                        .for_each(|(position, _)| changed.insert(position));
                    found.push((child, name, Impact::Update(changed)));
                }
            }
        }
        found
    }

    /// Halts every table that DML logged as text may have changed.
    pub(super) fn halt_writes(&mut self, tables: &[TableName], may_call_routine: bool, stamp: Stamp) {
        // A name with no definition may be a view, or a table with triggers.
        let is_plain = |name: &TableName| {
            self.definition(name, stamp).is_some_and(|def| def.triggers.is_empty())
                && self.visible(name, stamp).all(|era| !self.draft[era].hidden_triggers)
        };
        let written = if may_call_routine || !tables.iter().all(is_plain) {
            self.all_receivers()
        } else {
            tables.iter().flat_map(|name| self.receivers(name)).collect()
        };
        written.into_iter().for_each(|era| self.halt(era, stamp, Cause::StatementFormat));
        tables.iter().for_each(|name| self.halt_cascades(name, Impact::Any, stamp));
    }
}

/// InnoDB refuses `SET DEFAULT`, or takes it for `RESTRICT`.
pub(super) fn acts(action: ReferenceAction) -> bool {
    matches!(action, ReferenceAction::Cascade | ReferenceAction::SetNull)
}

//! Which tables a change can reach through foreign keys, where the server does not log that.

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{ForeignKey, ReferenceAction, TableDef, TableName};

use super::resolve::Matcher;
use super::timeline::Timeline;
use crate::Stamp;
use crate::catalog::{Cause, EraId};

/// What happens to some rows of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Impact {
    Delete,
    /// The columns, by position.
    Update(ColumnMask),
    /// Not known.
    Any,
}

/// A table that a cascade may come to.
#[derive(Clone, PartialEq)]
struct Reached {
    name: TableName,
    impact: Impact,
    /// Whether it can be told just which of its rows are changed, and how.
    is_derivable: bool,
    is_origin: bool,
    /// Whether the only era that has its rows is still in a snapshot's window.
    is_blurred: bool,
}

impl Timeline<'_> {
    /// Halts every table that `impact` on `parent` could change by a cascade.
    pub(super) fn halt_cascades(&mut self, parent: &TableName, impact: Impact, stamp: Stamp) {
        self.plan_cascades(parent, impact, stamp, false);
    }

    /// The eras in which the cascades of `impact` on `parent` can be derived, if the parent's rows `are_known`.
    /// The others that they could change are halted.
    pub(super) fn plan_cascades(
        &mut self,
        parent: &TableName,
        impact: Impact,
        stamp: Stamp,
        are_known: bool,
    ) -> Vec<EraId> {
        let mut reached =
            vec![Reached { name: parent.clone(), impact, is_derivable: are_known, is_origin: true, is_blurred: false }];
        let (mut derivable, mut lost, mut next) = (Vec::new(), Vec::new(), 0);
        while let Some(from) = reached.get(next).cloned() {
            next += 1;
            for (child, step) in self.cascades_from(&from, stamp) {
                if step.is_derivable { &mut derivable } else { &mut lost }.push(child);
                reached.extend((!reached.contains(&step)).then_some(step));
            }
        }
        lost.retain(|child| self.is_receiver(*child));
        lost.into_iter().for_each(|child| self.halt(child, stamp, Cause::Cascade { parent: parent.clone() }));
        derivable
    }

    fn cascades_from(&self, from: &Reached, stamp: Stamp) -> Vec<(EraId, Reached)> {
        let mut found = Vec::new();
        for (child, name, def) in self.referrers(stamp) {
            for (index, key) in def.foreign_keys.iter().enumerate().filter(|(_, key)| is_active(key)) {
                // A parent whose own foreign keys are not known could be reached from any other table.
                let (impact, referenced) = match self.definition(&key.parent, stamp) {
                    // Such a table logs a delete as an update.
                    Some(parent) if key.parent == from.name && parent.versioned => {
                        (&Impact::Any, parent_positions(key, parent))
                    }
                    parent if key.parent == from.name => {
                        (&from.impact, parent.and_then(|parent| parent_positions(key, parent)))
                    }
                    None if *name != from.name && !self.is_gone(&key.parent, stamp) => (&Impact::Any, None),
                    _ => continue,
                };
                let is_stored = |position: &usize| {
                    self.definition(&key.parent, stamp).is_some_and(|parent| !parent.columns[*position].excluded)
                };
                let is_joining = self.is_joining(child);
                // Rows read during a window may show the cascade already. Only a first step that removes the
                // reference comes to the same end if it is taken again.
                let is_repeatable = from.is_origin && *impact == Impact::Delete;
                let is_derivable = from.is_derivable
                    && !from.is_blurred
                    && (is_repeatable || !is_joining)
                    && referenced.as_ref().is_some_and(|positions| positions.iter().all(is_stored))
                    && Matcher::new(def, index).is_some();
                let is_blurred = is_joining && self.live(name).is_none_or(|live| self.draft[live].is_halted_at(stamp));
                // Where an exact era has the same name, that one passes the change on.
                let step = |impact| Reached { name: name.clone(), impact, is_derivable, is_origin: false, is_blurred };
                found.extend(effects(key, def, impact, referenced.as_deref()).map(|impact| (child, step(impact))));
            }
        }
        found
    }

    fn is_gone(&self, name: &TableName, stamp: Stamp) -> bool {
        self.visible(name, stamp).next().is_none() && self.is_surely_absent(name, stamp)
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

/// What `key` does to its own table when the parent, whose `referenced` columns may not be known, has `impact`.
fn effects(
    key: &ForeignKey,
    def: &TableDef,
    impact: &Impact,
    referenced: Option<&[usize]>,
) -> impl Iterator<Item = Impact> {
    let (deletes, updates) = match impact {
        Impact::Delete => (true, false),
        Impact::Update(changed) => {
            (false, referenced.is_none_or(|columns| columns.iter().any(|at| changed.contains(*at))))
        }
        Impact::Any => (true, true),
    };
    let update =
        ((deletes && key.on_delete == ReferenceAction::SetNull) || (updates && acts(key.on_update))).then(|| {
            let mut changed = ColumnMask::default();
            let own = def.columns.iter().enumerate().filter(|(_, column)| key.columns.contains(&column.id));
            own.for_each(|(position, _)| changed.insert(position));
            Impact::Update(changed)
        });
    (deletes && key.on_delete == ReferenceAction::Cascade).then_some(Impact::Delete).into_iter().chain(update)
}

/// The positions of the columns that `key` refers to.
pub(super) fn parent_positions(key: &ForeignKey, parent: &TableDef) -> Option<Vec<usize>> {
    let position = |name: &String| {
        let id = parent.column_named(name)?.id;
        parent.columns.iter().position(|column| column.id == id)
    };
    key.parent_columns.iter().map(position).collect()
}

pub(super) fn is_active(key: &ForeignKey) -> bool {
    acts(key.on_delete) || acts(key.on_update)
}

/// InnoDB refuses `SET DEFAULT`, or takes it for `RESTRICT`.
pub(super) fn acts(action: ReferenceAction) -> bool {
    matches!(action, ReferenceAction::Cascade | ReferenceAction::SetNull)
}

//! Which tables a change can reach through foreign keys, where the server does not log that.

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{ReferenceAction, TableName};

use super::Timeline;
use super::links::Link;
use crate::Stamp;
use crate::catalog::{Cause, EraId};
use crate::filter::is_servers_own;

/// What happens to some rows of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::ingest) enum Impact {
    Delete,
    /// The columns, by position.
    Update(ColumnMask),
    /// Not known.
    Any,
}

/// What there is of the rows whose change may cascade.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ingest) enum ParentRows {
    Known,
    Unknown,
    /// An earlier ingest saw them, and kept only the commit log.
    NotKept,
}

/// A table that a cascade may come to.
#[derive(Clone, PartialEq)]
struct Reached {
    name: TableName,
    impact: Impact,
    /// Whether it can be told just which of its rows are changed, and how.
    is_derivable: bool,
    /// Whether the only era that has its rows is still in a snapshot's window.
    is_blurred: bool,
}

impl Timeline {
    /// Halts every table that `impact` on `parent` could change by a cascade.
    pub(in crate::ingest) fn halt_cascades(&mut self, parent: &TableName, impact: Impact, stamp: Stamp) {
        self.plan_cascades(parent, impact, stamp, ParentRows::Unknown);
    }

    /// The eras in which the cascades of `impact` on `parent` can be derived, given its `rows`.
    /// The others that they could change are halted.
    pub(in crate::ingest) fn plan_cascades(
        &mut self,
        parent: &TableName,
        impact: Impact,
        stamp: Stamp,
        rows: ParentRows,
    ) -> Vec<EraId> {
        let mut reached =
            vec![Reached { name: parent.clone(), impact, is_derivable: rows == ParentRows::Known, is_blurred: false }];
        let (mut derivable, mut lost, mut next) = (Vec::new(), Vec::new(), 0);
        while let Some(from) = reached.get(next).cloned() {
            next += 1;
            for (child, step) in self.cascades_from(&from, stamp) {
                if step.is_derivable { &mut derivable } else { &mut lost }.push(child);
                reached.extend((!reached.contains(&step)).then_some(step));
            }
        }
        lost.retain(|child| self.is_receiver(*child));
        for child in lost {
            let cause = if rows == ParentRows::NotKept { Cause::LogNotKept } else { self.cascade_cause(parent, child) };
            self.halt(child, stamp, cause);
        }
        derivable
    }

    fn cascades_from(&mut self, from: &Reached, stamp: Stamp) -> Vec<(EraId, Reached)> {
        let (direct, unknown) = (self.links_from(&from.name, stamp), self.unknown_parents(stamp));
        let direct = direct.iter().map(|link| (link, if link.hides_deletes { &Impact::Any } else { &from.impact }));
        let unknown = unknown.iter().filter(|parent| **parent != from.name);
        let unknown: Vec<_> = unknown.map(|parent| self.links_from(parent, stamp)).collect();
        let unknown = unknown.iter().flat_map(|links| links.iter());
        let mut found = Vec::new();
        for (link, impact) in
            direct.chain(unknown.filter(|link| link.name != from.name).map(|link| (link, &Impact::Any)))
        {
            let is_joining = self.is_joining(link.child);
            let is_derivable = |effect: &Impact| {
                from.is_derivable
                    && !from.is_blurred
                    && link.trail.is_some()
                    && (!is_joining || self.can_replay(link, impact, effect))
            };
            // Where an exact era has the same name, that one passes the change on.
            let is_blurred =
                is_joining && self.live(&link.name).is_none_or(|live| self.draft[live].is_halted_at(stamp));
            let step =
                |impact| Reached { name: link.name.clone(), is_derivable: is_derivable(&impact), impact, is_blurred };
            found.extend(effects(link, impact).map(|impact| (link.child, step(impact))));
        }
        found
    }

    /// Whether a cascade can be replayed over rows that were read in a window, and so may show it already.
    fn can_replay(&self, link: &Link, on_parent: &Impact, on_child: &Impact) -> bool {
        let era = &self.draft[link.child];
        let moves_children =
            *on_parent != Impact::Delete && *on_child != Impact::Delete && link.on_update == ReferenceAction::Cascade;
        // A row whose key changes can slip from a range that was not yet read into one that was.
        let mut positions = era
            .last_shape()
            .def
            .iter()
            .flat_map(|def| era.identity.columns().iter().filter_map(|id| def.position(*id)));
        let changes_key = positions.any(|position| link.columns.contains(position));
        *on_parent != Impact::Any && (!moves_children || (!changes_key && self.sees_whole_window(link.child)))
    }

    /// Whether no earlier ingest has replayed a part of the era's window.
    pub(in crate::ingest) fn sees_whole_window(&self, era: EraId) -> bool {
        self.draft.stored(era).is_none_or(|era| self.draft.stored_logs.reach(era.from) == era.from)
    }

    pub(in crate::ingest) fn cascade_cause(&self, parent: &TableName, child: EraId) -> Cause {
        let parent = parent.clone();
        if self.is_joining(child) { Cause::CascadeInWindow { parent } } else { Cause::Cascade { parent } }
    }

    /// Halts every table that DML logged as text may have changed.
    pub(in crate::ingest) fn halt_writes(&mut self, tables: &[TableName], may_call_routine: bool, stamp: Stamp) {
        // A name with no definition may be a view, or a table with triggers.
        let is_plain = |name: &TableName| {
            let has_no_triggers = self.definition(name, stamp).is_some_and(|def| def.triggers.is_empty())
                && self.visible(name, stamp).all(|era| !self.draft[era].hidden_triggers);
            has_no_triggers || is_servers_own(name)
        };
        let written = if may_call_routine || !tables.iter().all(is_plain) {
            self.all_receivers()
        } else {
            tables.iter().flat_map(|name| self.receivers(name)).collect()
        };
        written.into_iter().for_each(|era| self.halt(era, stamp, Cause::StatementFormat));
        tables
            .iter()
            .filter(|name| !is_servers_own(name))
            .for_each(|name| self.halt_cascades(name, Impact::Any, stamp));
    }
}

/// What a link does to its child when its parent has `impact`.
fn effects(link: &Link, impact: &Impact) -> impl Iterator<Item = Impact> {
    let (deletes, updates) = match impact {
        Impact::Delete => (true, false),
        Impact::Update(changed) => {
            (false, link.referenced.as_ref().is_none_or(|columns| columns.iter().any(|at| changed.contains(*at))))
        }
        Impact::Any => (true, true),
    };
    let sets_columns = (deletes && link.on_delete == ReferenceAction::SetNull) || (updates && link.on_update.acts());
    let delete = (deletes && link.on_delete == ReferenceAction::Cascade).then_some(Impact::Delete);
    delete.into_iter().chain(sets_columns.then(|| Impact::Update(link.columns.clone())))
}

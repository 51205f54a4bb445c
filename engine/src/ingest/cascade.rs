//! Which tables a change can reach through foreign keys, where the server does not log that.

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{ReferenceAction, TableName};

use super::links::Link;
use super::timeline::Timeline;
use crate::Stamp;
use crate::catalog::{Cause, EraId};
use crate::filter::is_servers_own;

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
            // Rows read during a window may show the cascade already. Only a first step that removes the
            // reference comes to the same end if it is taken again.
            let is_repeatable = from.is_origin && *impact == Impact::Delete;
            let is_derivable =
                from.is_derivable && !from.is_blurred && (is_repeatable || !is_joining) && link.trail.is_some();
            // Where an exact era has the same name, that one passes the change on.
            let is_blurred =
                is_joining && self.live(&link.name).is_none_or(|live| self.draft[live].is_halted_at(stamp));
            let step = |impact| Reached { name: link.name.clone(), impact, is_derivable, is_origin: false, is_blurred };
            found.extend(effects(link, impact).map(|impact| (link.child, step(impact))));
        }
        found
    }

    /// Halts every table that DML logged as text may have changed.
    pub(super) fn halt_writes(&mut self, tables: &[TableName], may_call_routine: bool, stamp: Stamp) {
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

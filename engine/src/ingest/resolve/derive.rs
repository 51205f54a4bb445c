//! Doing to child rows what InnoDB did without logging it.

use std::collections::HashMap;

use rowback_formats::{Flavor, ReferenceAction, TableDef, TableName, Value};

use super::lookups::{Reference, RowId};
use super::mirror::Row;
use super::{Resolver, Surroundings};
use crate::Result;
use crate::catalog::{Cause, EraId, LooseKeys};
use crate::ingest::Moment;
use crate::ingest::timeline::{Impact, Link, Trail};

/// InnoDB fails a statement whose cascade goes deeper than 15 tables or rows.
const MAX_DEPTH: usize = 32;

/// What a cascade does to each child row.
enum Effect<'a> {
    Delete,
    /// Values for the child's columns, by position.
    Set(Vec<(usize, Value<'a>)>),
}

impl Effect<'_> {
    fn impact(&self) -> Impact {
        let Self::Set(values) = self else { return Impact::Delete };
        Impact::Update(values.iter().map(|(position, _)| *position).collect())
    }
}

impl Resolver {
    /// Follows the change of one row of `parent` down its `links`.
    pub(super) fn cascade(
        &mut self,
        at: &mut Surroundings<'_>,
        (parent, links): (&TableName, &[Link]),
        (old, new): (&Row<'_>, Option<&Row<'_>>),
        (moment, depth): (Moment, usize),
    ) -> Result<()> {
        if depth == 0 {
            let source = &at.timeline.draft.source;
            let is_mysql_57 = source.flavor == Flavor::MySql && source.server_version < 80000;
            self.reached = is_mysql_57.then(HashMap::default);
        }
        // The tables of a link with no trail were halted when the cascade was planned.
        for (link, trail) in links.iter().filter_map(|link| Some((link, link.trail.as_ref()?))) {
            let Some(effect) = effect_of((link, trail), old, new) else { continue };
            let Some(reference) =
                trail.matcher.reference(trail.referenced.iter().map(|position| &old[*position]), &mut self.scratch)
            else {
                continue;
            };
            let moved = new.filter(|_| link.on_update == ReferenceAction::Cascade);
            let mut is_sure = depth < MAX_DEPTH && moved.is_none_or(|new| trail.spacing.copies_as_is(new));
            if moment.0 <= at.timeline.draft[link.child].exact_from {
                let to = moved.and_then(|new| {
                    trail.matcher.reference(trail.referenced.iter().map(|position| &new[*position]), &mut self.scratch)
                });
                is_sure &= self.replays.entry(link.child).or_default().vacate(reference, to);
            }
            let is_followed = is_sure && !at.timeline.draft[link.child].is_halted_at(moment.0);
            let Some(mirror) =
                self.tables.get_mut(&link.child).and_then(|table| table.mirror.as_mut()).filter(|_| is_followed)
            else {
                let cause = at.timeline.cascade_cause(parent, link.child);
                self.give_up_on(at, link, effect.impact(), cause, moment);
                continue;
            };
            for id in mirror.lookups.take_references(reference)? {
                self.change_children(at, (parent, link, trail), (id, reference, old), &effect, (moment, depth))?;
            }
        }
        Ok(())
    }

    /// Changes each row under `id` that still holds `reference`.
    fn change_children(
        &mut self,
        at: &mut Surroundings<'_>,
        (parent, link, trail): (&TableName, &Link, &Trail),
        (id, reference, parent_row): (RowId, Reference, &Row<'_>),
        effect: &Effect<'_>,
        (moment, depth): (Moment, usize),
    ) -> Result<()> {
        let loose = |how| Cause::LooseKey { parent: parent.clone(), how };
        if self.is_contested((link.child, id), effect) {
            at.timeline.draft[link.child].loosen_keys(LooseKeys::Damaged);
            self.give_up_on(at, link, Impact::Any, loose(LooseKeys::Damaged), moment);
            return Ok(());
        }
        let Some(table) = self.tables.get_mut(&link.child) else { return Ok(()) };
        let Some(stored) = table.mirror.as_ref().map(|mirror| mirror.get(id)).transpose()?.flatten() else {
            return Ok(());
        };
        let (old, def) = (stored.values(), table.def.clone());
        if trail.matcher.reference_in(&old, &mut self.scratch) != Some(reference) {
            return Ok(());
        }
        let obstacle = match trail.spacing.reaches(parent_row, &old, &mut self.scratch) {
            Some(true) => at.timeline.draft[link.child].loose_keys.map(loose),
            Some(false) => return table.keep_reference(reference, id),
            None => Some(Cause::Cascade { parent: parent.clone() }),
        };
        if let Some(cause) = obstacle {
            self.give_up_on(at, link, effect.impact(), cause, moment);
            return Ok(());
        }
        let new = match effect {
            Effect::Delete => None,
            Effect::Set(values) => {
                let mut new = old.clone();
                values.iter().for_each(|(position, value)| new[*position] = value.borrowed());
                forget_dependents(at, link.child, &def, values);
                Some(new)
            }
        };
        // A row whose value only changed its spelling still holds it.
        if new.as_ref().is_some_and(|new| trail.matcher.reference_in(new, &mut self.scratch) == Some(reference)) {
            table.keep_reference(reference, id)?;
        }
        if new.as_ref() == Some(&old) {
            return Ok(());
        }
        (0..stored.copies).try_for_each(|_| table.change(moment, Some(&old), new.as_deref()))?;
        if let Some(replay) = self.replays.get_mut(&link.child).filter(|_| moment.0 <= table.exact_from) {
            replay.reached_rows.insert(id);
        }
        if new.is_none() {
            self.cascaded.insert((link.child, id));
        }
        self.hand_on(at, link.child, false)?;
        // Below a snapshot that is still in its window, nothing is followed: those tables are halted.
        if at.timeline.is_joining(link.child) {
            return Ok(());
        }
        let links = at.timeline.links_from(&link.name, moment.0);
        self.cascade(at, (&link.name, &links), (&old, new.as_deref()), (moment, depth + 1))
    }

    /// MySQL 5.7.20 finds all of a cascade's rows before it changes any, and can leave one half deleted if it is both
    /// to be deleted and to be changed.
    fn is_contested(&mut self, row: (EraId, RowId), effect: &Effect<'_>) -> bool {
        let is_delete = matches!(effect, Effect::Delete);
        let earlier = self.reached.as_mut().and_then(|reached| reached.insert(row, is_delete));
        earlier.is_some_and(|was_delete| was_delete != is_delete)
    }

    /// Halts a child whose rows cannot be followed, and all that a change to them could reach.
    fn give_up_on(&mut self, at: &mut Surroundings<'_>, link: &Link, impact: Impact, cause: Cause, moment: Moment) {
        let timeline = &mut *at.timeline;
        if timeline.is_receiver(link.child) {
            timeline.halt(link.child, moment.0, cause);
        }
        // Another era of that name, which is followed, passes the change on.
        let is_followed = |era: EraId| era != link.child && !timeline.draft[era].is_halted_at(moment.0);
        if timeline.live(&link.name).is_some_and(is_followed) {
            return;
        }
        if self.given_up.insert((link.child, impact.clone())) {
            timeline.halt_cascades(&link.name, impact, moment.0);
        }
    }
}

/// An update acts if it changes the bytes of a referenced value, and then copies only the values that changed.
fn effect_of<'a>((link, trail): (&Link, &Trail), old: &Row<'_>, new: Option<&'a Row<'_>>) -> Option<Effect<'a>> {
    let set_null = || Effect::Set(trail.matcher.columns.iter().map(|position| (*position, Value::Null)).collect());
    let Some(new) = new else {
        return link
            .on_delete
            .acts()
            .then(|| if link.on_delete == ReferenceAction::Cascade { Effect::Delete } else { set_null() });
    };
    let changed = trail.referenced.iter().zip(&trail.matcher.columns).filter(|(from, _)| old[**from] != new[**from]);
    let values: Vec<_> = changed.map(|(from, to)| (*to, new[*from].borrowed())).collect();
    (link.on_update.acts() && !values.is_empty())
        .then(|| if link.on_update == ReferenceAction::Cascade { Effect::Set(values) } else { set_null() })
}

/// A virtual column that is computed from a changed one has changed too, to a value that no one logged.
fn forget_dependents(at: &mut Surroundings<'_>, era: EraId, def: &TableDef, changed: &[(usize, Value<'_>)]) {
    let mut changed: Vec<_> = changed.iter().map(|(position, _)| &def.columns[*position]).collect();
    for column in def.columns.iter().filter(|column| column.is_generated()) {
        if changed.iter().any(|other| column.is_computed_from(other)) {
            changed.push(column);
            let unknown = &mut at.timeline.draft[era].unknown_columns;
            unknown.extend((!unknown.contains(&column.id)).then_some(column.id));
        }
    }
}

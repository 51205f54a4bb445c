//! Doing to child rows what InnoDB did without logging it.

use std::rc::Rc;

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{ColumnType, ReferenceAction, Sizing, TableDef, TableName, Value};

use super::lookups::{Reference, RowId};
use super::mirror::{Matcher, Row};
use super::{Moment, Resolver, Surroundings};
use crate::Result;
use crate::catalog::{Cause, EraId};
use crate::ingest::cascade::{Impact, acts, is_active, parent_positions};

/// InnoDB fails a statement whose cascade goes deeper than 15 tables or rows.
const MAX_DEPTH: usize = 32;

/// A foreign key, seen from its parent.
pub(super) struct Link {
    child: EraId,
    name: TableName,
    on_delete: ReferenceAction,
    on_update: ReferenceAction,
    /// The parent's columns, by position.
    pub referenced: Vec<usize>,
    matcher: Matcher,
    /// Whether a parent's value can be put in the child as it is.
    copies_as_is: bool,
}

/// What a cascade does to each child row.
enum Effect<'a> {
    Delete,
    /// Values for the child's columns, by position.
    Set(Vec<(usize, Value<'a>)>),
}

impl Resolver {
    /// The foreign keys that act on changes to `parent`.
    pub(super) fn links(
        &mut self,
        at: &Surroundings<'_, '_>,
        parent: &TableName,
        def: &TableDef,
        moment: Moment,
    ) -> Rc<[Link]> {
        if std::mem::replace(&mut self.links_generation, at.timeline.generation) != at.timeline.generation {
            self.links.clear();
        }
        if let Some(links) = self.links.get(parent) {
            return links.clone();
        }
        let mut links = Vec::new();
        for (child, name, child_def) in at.timeline.referrers(moment.0) {
            for (index, key) in
                child_def.foreign_keys.iter().enumerate().filter(|(_, key)| key.parent == *parent && is_active(key))
            {
                // A key that cannot be followed has had its tables halted before any change came here.
                let Some((referenced, matcher)) = parent_positions(key, def).zip(Matcher::new(child_def, index)) else {
                    continue;
                };
                let mut pairs = referenced.iter().zip(&matcher.columns);
                let copies_as_is = pairs
                    .all(|(from, to)| copies_as_is(&def.columns[*from].data_type, &child_def.columns[*to].data_type));
                if referenced.iter().any(|position| def.columns[*position].excluded) {
                    continue;
                }
                links.push(Link {
                    child,
                    name: name.clone(),
                    on_delete: key.on_delete,
                    on_update: key.on_update,
                    referenced,
                    matcher,
                    copies_as_is,
                });
            }
        }
        self.links.entry(parent.clone()).or_insert(links.into()).clone()
    }

    /// Follows the change of one row of `parent` down its `links`.
    pub(super) fn cascade(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        (parent, links): (&TableName, &[Link]),
        (old, new): (&Row<'_>, Option<&Row<'_>>),
        (moment, depth): (Moment, usize),
    ) -> Result<()> {
        for link in links {
            let Some(effect) = link.effect(old, new) else { continue };
            let Some(reference) =
                link.matcher.reference(link.referenced.iter().map(|position| &old[*position]), &mut self.scratch)
            else {
                continue;
            };
            let is_sure =
                depth < MAX_DEPTH && (new.is_none() || link.copies_as_is || link.on_update == ReferenceAction::SetNull);
            let is_followed = is_sure && !at.timeline.draft[link.child].is_halted_at(moment.0);
            let Some(mirror) =
                self.tables.get_mut(&link.child).and_then(|table| table.mirror.as_mut()).filter(|_| is_followed)
            else {
                self.give_up_on(at, parent, link, &effect, moment);
                continue;
            };
            for id in mirror.lookups.take_references(reference)? {
                self.change_children(at, link, (id, reference), &effect, (moment, depth))?;
            }
        }
        Ok(())
    }

    /// Changes each row under `id` that still holds `reference`.
    fn change_children(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        link: &Link,
        (id, reference): (RowId, Reference),
        effect: &Effect<'_>,
        (moment, depth): (Moment, usize),
    ) -> Result<()> {
        let Some(table) = self.tables.get_mut(&link.child) else { return Ok(()) };
        let Some(stored) = table.mirror.as_ref().map(|mirror| mirror.get(id)).transpose()?.flatten() else {
            return Ok(());
        };
        let (old, def) = (stored.values(), table.def.clone());
        if link.matcher.reference_in(&old, &mut self.scratch) != Some(reference) {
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
        // The reference was taken from the look-ups, and a row whose value only changed its spelling still holds it.
        if let Some((new, mirror)) = new.as_ref().zip(table.mirror.as_mut())
            && link.matcher.reference_in(new, &mut self.scratch) == Some(reference)
        {
            mirror.lookups.add_reference(reference, id)?;
        }
        if new.as_ref() == Some(&old) {
            return Ok(());
        }
        (0..stored.copies).try_for_each(|_| table.change(moment, Some(&old), new.as_deref()))?;
        if new.is_none() {
            self.cascaded.insert((link.child, id));
        }
        self.hand_on(at, link.child, false)?;
        // Below a snapshot that is still in its window, nothing is followed: those tables are halted.
        if at.timeline.is_joining(link.child) {
            return Ok(());
        }
        let links = self.links(at, &link.name, &def, moment);
        self.cascade(at, (&link.name, &links), (&old, new.as_deref()), (moment, depth + 1))
    }

    /// Halts a child whose rows cannot be followed, and all that a change to them could reach.
    fn give_up_on(
        &mut self,
        at: &mut Surroundings<'_, '_>,
        parent: &TableName,
        link: &Link,
        effect: &Effect<'_>,
        moment: Moment,
    ) {
        let timeline = &mut *at.timeline;
        if timeline.is_receiver(link.child) {
            timeline.halt(link.child, moment.0, Cause::Cascade { parent: parent.clone() });
        }
        // Another era of that name, which is followed, passes the change on.
        let is_followed = |era: EraId| era != link.child && !timeline.draft[era].is_halted_at(moment.0);
        if timeline.live(&link.name).is_some_and(is_followed) {
            return;
        }
        let impact = match effect {
            Effect::Delete => Impact::Delete,
            Effect::Set(values) => {
                let mut changed = ColumnMask::default();
                values.iter().for_each(|(position, _)| changed.insert(*position));
                Impact::Update(changed)
            }
        };
        if self.given_up.insert((link.child, impact.clone())) {
            timeline.halt_cascades(&link.name, impact, moment.0);
        }
    }
}

impl Link {
    /// An update acts if it changes the bytes of a referenced value, and then copies only the values that changed.
    fn effect<'a>(&self, old: &Row<'_>, new: Option<&'a Row<'_>>) -> Option<Effect<'a>> {
        let set_null = || Effect::Set(self.matcher.columns.iter().map(|position| (*position, Value::Null)).collect());
        let Some(new) = new else {
            return acts(self.on_delete)
                .then(|| if self.on_delete == ReferenceAction::Cascade { Effect::Delete } else { set_null() });
        };
        let changed = self.referenced.iter().zip(&self.matcher.columns).filter(|(from, _)| old[**from] != new[**from]);
        let values: Vec<_> = changed.map(|(from, to)| (*to, new[*from].borrowed())).collect();
        (acts(self.on_update) && !values.is_empty())
            .then(|| if self.on_update == ReferenceAction::Cascade { Effect::Set(values) } else { set_null() })
    }
}

/// Between fixed and varying strings InnoDB copies the padding too, and it takes an ENUM's number for any integer.
fn copies_as_is(parent: &ColumnType, child: &ColumnType) -> bool {
    match (parent, child) {
        (ColumnType::Text { sizing: from, .. }, ColumnType::Text { sizing: to, .. })
        | (ColumnType::Binary { sizing: from }, ColumnType::Binary { sizing: to }) => {
            from == to || matches!((from, to), (Sizing::Varying(_), Sizing::Varying(_)))
        }
        _ => parent.arrow_type() == child.arrow_type(),
    }
}

/// A virtual column that is computed from a changed one has changed too, to a value that no one logged.
fn forget_dependents(at: &mut Surroundings<'_, '_>, era: EraId, def: &TableDef, changed: &[(usize, Value<'_>)]) {
    if !def.columns.iter().any(|column| column.is_generated()) {
        return;
    }
    let mut names: Vec<_> = changed.iter().map(|(position, _)| def.columns[*position].name.to_lowercase()).collect();
    for column in &def.columns {
        let Some(expression) = column.generated.as_ref().map(|generated| generated.expression.to_lowercase()) else {
            continue;
        };
        let unknown = &mut at.timeline.draft[era].unknown_columns;
        if names.iter().any(|name| expression.contains(name)) {
            names.push(column.name.to_lowercase());
            unknown.extend((!unknown.contains(&column.id)).then_some(column.id));
        }
    }
}

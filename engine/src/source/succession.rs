//! The eras that make up a table's history. It follows the table through renames, but follows the name across the
//! swap of an online schema change, where it is cut over from the old table to its copy.

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{TableDef, TableName};

use super::Source;
use crate::catalog::{Base, End, Ending, Era, is_retired_name_of, is_shadow_of};
use crate::{Error, Ordinal, Result, Stamp, Unknown};

/// An era, as far as it is part of one history.
pub(super) struct Stretch {
    pub era: Era,
    /// Where the era before it numbers its columns otherwise: definitions that give ours the names they had there,
    /// the surest first.
    pub earlier_names: Vec<Arc<TableDef>>,
}

impl Source {
    /// The history that leads to `last` as it is at `until`, oldest first.
    pub(super) fn succession(&self, mut last: Era, mut until: Stamp) -> Result<Vec<Stretch>> {
        let name = &last.shape_at(until).name;
        let retired =
            last.renames().find(|(stamp, from, to)| *stamp > until && *from == name && is_retired_name_of(to, from));
        if let Some((stamp, ..)) = retired {
            end_at(&mut last, stamp);
        }
        let mut later = Vec::new();
        loop {
            let mut eras = self.index().eras_of(self.record().id, last.table)?;
            eras.retain(|era| {
                era.id != last.id && era.exact_from <= last.exact_from && era.end_stamp() <= last.exact_from
            });
            eras.push(last);
            let swap = self.last_swap(&eras, until)?;
            let mut stretches = as_stretches(eras);
            let Some((index, stamp, predecessor)) = swap else {
                stretches.append(&mut later);
                return Ok(stretches);
            };
            begin_at(&mut stretches, index, stamp);
            later.splice(..0, stretches);
            until = predecessor.end_stamp().previous();
            last = predecessor;
        }
    }

    pub(crate) fn eras_leading_to(&self, last: Era, until: Stamp) -> Result<Vec<Era>> {
        Ok(self.succession(last, until)?.into_iter().map(|stretch| stretch.era).collect())
    }

    /// Puts before a table's history those of the tables that were dropped under its name after `since`, as loading
    /// a dump does. Without them, what they held at `since` would seem never to have been there. So it is a refusal
    /// if the table was made while another still bore the name.
    pub(super) fn reach_namesakes(
        &self,
        stretches: &mut Vec<Stretch>,
        name: &TableName,
        named: &[Era],
        (since, until): (Stamp, Stamp),
    ) -> Result<()> {
        while let Some(Stretch { era: first, .. }) =
            stretches.first().filter(|first| first.era.base == Base::Empty && first.era.from > since)
        {
            let namesakes = named.iter().filter(|era| era.table != first.table && era.from < first.from);
            let bears_name = |era: &Era| era.spans(first.from) && era.shape_at(first.from).name == *name;
            if first.shapes[0].name != *name && namesakes.clone().any(bears_name) {
                let others = named.iter().filter(|era| era.table != first.table);
                let stamp = last_to_give_up(name, others, first.from..=until).map_or(first.from, |(stamp, _)| stamp);
                return Err(self.no_single_history(name, stamp, "made way for one that was filled beside it")?);
            }
            let Some((stamp, namesake)) = last_to_give_up(name, namesakes, since.next()..=first.from) else { break };
            let (old, new) = (namesake.last_shape().def.as_ref(), first.shapes[0].def.clone());
            let fits = old
                .zip(new.as_ref())
                .is_some_and(|(old, new)| old.columns.iter().all(|column| new.column_named(&column.name).is_some()));
            if stamp != namesake.end_stamp() || !fits {
                return Err(self.no_single_history(name, stamp, "was renamed or had other columns")?);
            }
            stretches[0].earlier_names = new.into_iter().collect();
            stretches.splice(..0, self.succession(namesake.clone(), stamp.previous())?);
        }
        Ok(())
    }

    fn no_single_history(&self, name: &TableName, stamp: Stamp, fate: &str) -> Result<Error> {
        let cause = format!("until {} the name was another table's, which {fate}", self.describe(stamp)?);
        let unknown = Unknown::new(format!("{name} has no single history over that interval"), cause);
        Ok(unknown.with_remedy("an interval on either side of that point, or AS OF at both ends").into())
    }

    /// Which of a table's `eras` last took another table's place, when, and that table's era, ended there.
    fn last_swap(&self, eras: &[Era], until: Stamp) -> Result<Option<(usize, Stamp, Era)>> {
        for (index, era) in eras.iter().enumerate().rev() {
            let swaps = era.renames().filter(|(stamp, from, to)| *stamp <= until && is_shadow_of(from, to));
            for (stamp, _, name) in swaps.collect_vec().into_iter().rev() {
                let named = self.index().eras_named(self.record().id, name)?;
                let made_way = named.into_iter().filter_map(|other| Some((made_way_at(&other, name, stamp)?, other)));
                // The copy is made while the table is still there.
                let since = if eras[0].base == Base::Empty { eras[0].from } else { Stamp::ZERO };
                let made_way = made_way.filter(|(end, other)| *end > since && other.table != era.table);
                if let Some((end, mut predecessor)) = made_way.max_by_key(|(end, _)| *end) {
                    end_at(&mut predecessor, end);
                    return Ok(Some((index, stamp, predecessor)));
                }
            }
        }
        Ok(None)
    }
}

/// Which of `eras` was the last to be renamed or dropped from under `name` in an interval, and when.
fn last_to_give_up<'a>(
    name: &TableName,
    eras: impl Iterator<Item = &'a Era>,
    interval: RangeInclusive<Stamp>,
) -> Option<(Stamp, &'a Era)> {
    let given_up = |era: &'a Era| {
        let renamed = era.renames().filter(|(_, from, _)| *from == name).map(|(stamp, ..)| stamp);
        Some((renamed.chain(era.dropped_as(name)).filter(|stamp| interval.contains(stamp)).max()?, era))
    };
    eras.filter_map(given_up).max_by_key(|(stamp, _)| *stamp)
}

/// When, up to `until`, the era gave up `name` as an online schema change has it do: put aside, or dropped.
fn made_way_at(era: &Era, name: &TableName, until: Stamp) -> Option<Stamp> {
    let put_aside = era.renames().filter(|(_, from, to)| *from == name && is_retired_name_of(to, name));
    put_aside.map(|(stamp, ..)| stamp).chain(era.dropped_as(name)).filter(|stamp| *stamp <= until).max()
}

fn as_stretches(eras: Vec<Era>) -> Vec<Stretch> {
    let mut follows_superseded = false;
    let stretch = |era: Era| {
        let is_superseded = era.end.is_some_and(|end| end.ending == Ending::Superseded);
        // A snapshot numbers its columns afresh, and has the names that they bore at its stamp.
        let is_renumbered = std::mem::replace(&mut follows_superseded, is_superseded);
        Stretch { earlier_names: era.shapes[0].def.iter().filter(|_| is_renumbered).cloned().collect(), era }
    };
    eras.into_iter().map(stretch).collect()
}

/// Its rows live on in another era, so no statement closes them.
fn end_at(era: &mut Era, stamp: Stamp) {
    era.shapes.truncate(era.shapes.partition_point(|shape| shape.from < stamp).max(1));
    era.end = Some(End { stamp, ordinal: Ordinal::BASE, ending: Ending::Superseded });
}

/// Makes the copy's rows at the swap a base, and leaves out how they got there.
fn begin_at(stretches: &mut Vec<Stretch>, index: usize, stamp: Stamp) {
    // The copy starts out with the table's own definition, so that tells which columns the change renamed.
    let numbered_by = stretches[..=index].iter().rposition(|stretch| !stretch.earlier_names.is_empty()).unwrap_or(0);
    let first = stretches[numbered_by].era.shapes[0].def.clone();
    stretches.drain(..index);
    let Stretch { era, earlier_names } = &mut stretches[0];
    *earlier_names = first.into_iter().chain(era.shape_at(stamp).def.clone()).collect();
    (era.base, era.exact_from) = (Base::Derived, era.exact_from.max(stamp));
}

//! Taking an event's rows one by one: each is made whole, recorded, and followed down its foreign keys.

use std::borrow::Cow;
use std::collections::HashSet;

use rowback_formats::Value;
use rowback_formats::binlog::{Logged, PartialRow, decode_partial};

use super::complete::{as_logged, hides_reset, is_logged, new_row, overlay};
use super::window::can_repeat;
use super::{Incoming, Resolver, Surroundings};
use crate::catalog::Cause;
use crate::ingest::Moment;
use crate::ingest::pipeline::cause_of;
use crate::ingest::timeline::{Link, Trail};
use crate::{Ordinal, Result, Stamp};

impl Resolver {
    pub(in crate::ingest) fn take(
        &mut self,
        at: &mut Surroundings<'_>,
        incoming: &Incoming<'_>,
        (stamp, ordinal): Moment,
    ) -> Result<()> {
        if std::mem::replace(&mut self.statement, (stamp, ordinal.statement())) != self.statement
            && !self.cascaded.is_empty()
        {
            self.cascaded = HashSet::default();
        }
        let links = incoming.impact.map(|_| at.timeline.links_from(incoming.name, stamp));
        let links = links.as_deref().unwrap_or_default();
        let decode = || decode_partial(incoming.def, incoming.plan, incoming.event).map(|(rows, _)| Cow::Owned(rows));
        let rows = match incoming.rows.map_or_else(decode, |rows| Ok(Cow::Borrowed(rows))) {
            Ok(rows) => rows,
            Err(error) => return cause_of(error).map(|cause| give_up(at, incoming, stamp, cause)),
        };
        for (number, row) in rows.iter().enumerate() {
            if let Err(cause) = self.take_row(at, incoming, links, row, (stamp, Ordinal(ordinal.0 + number as u64)))? {
                give_up(at, incoming, stamp, cause);
                break;
            }
        }
        Ok(())
    }

    fn take_row(
        &mut self,
        at: &mut Surroundings<'_>,
        incoming: &Incoming<'_>,
        links: &[Link],
        row: &PartialRow,
        moment: Moment,
    ) -> Result<Result<(), Cause>> {
        let partial = |why: &str| Ok(Err(Cause::PartialImage(why.into())));
        let era = incoming.era.filter(|era| !at.timeline.draft[*era].is_halted_at(moment.0));
        let Some((era, table)) = era.and_then(|era| Some((era, self.tables.get_mut(&era)?))) else {
            return self.cascade_as_logged(at, incoming, links, row, moment);
        };
        let (is_insert, is_delete) = (row.before.is_empty(), row.after.is_empty());
        let (logged, is_whole) = (as_logged(&row.before), row.before.iter().all(is_logged));
        if !is_insert && !table.key_positions().all(|position| is_logged(&row.before[position])) {
            return partial("it lacks the columns that tell the table's rows apart");
        }
        if !table.check_dump(at.timeline, era, row)? {
            return Ok(Ok(()));
        }
        let may_be_gone = is_delete && !self.cascaded.is_empty();
        let id = (!is_whole || may_be_gone).then(|| table.id(&logged)).transpose()?;
        let stored = id.zip(table.mirror.as_ref()).map(|(id, mirror)| mirror.get(id)).transpose()?.flatten();
        let in_window = moment.0 <= table.exact_from;
        if let Some(id) = id.filter(|_| in_window && !is_whole && !is_delete) {
            if !can_repeat(row, (table, id), self.replays.get(&era), at.timeline.sees_whole_window(era)) {
                return partial("it edits JSON, changes a key or follows a cascade while the table was being read");
            } else if stored.is_none() {
                // The snapshot shows a later delete.
                return self.cascade_as_logged(at, incoming, links, row, moment);
            }
        }
        let old = match (&stored, id) {
            (Some(stored), _) => Some(overlay(&row.before, stored.values())),
            (None, Some(id)) if may_be_gone && self.cascaded.contains(&(era, id)) => {
                return Ok(Ok(()));
            }
            _ if is_insert => None,
            _ if is_whole || (is_delete && in_window) => Some(logged),
            _ => return partial("it changes a row that the archive does not have"),
        };
        if incoming.may_replace && old.as_ref().is_some_and(|old| hides_reset(&row.after, old, incoming.def)) {
            return partial("MariaDB's REPLACE may have put the columns that it leaves out back to their defaults");
        }
        let new = match (!is_delete).then(|| new_row(&row.after, old.as_deref(), &incoming.def.columns)).transpose() {
            Ok(new) => new,
            Err(cause) => return Ok(Err(cause)),
        };
        table.change(moment, old.as_deref(), new.as_deref())?;
        // Where a server logs cascades, it can log one row's deletion twice.
        if let Some(id) = id.filter(|_| is_delete && !incoming.def.foreign_keys.is_empty()) {
            self.cascaded.insert((era, id));
        }
        match &old {
            Some(old) if !in_window => self.cascade(at, (incoming.name, links), (old, new.as_deref()), (moment, 0))?,
            _ => return self.cascade_as_logged(at, incoming, links, row, moment),
        }
        Ok(Ok(()))
    }

    /// Cascades from a row that is known only as far as it was logged.
    fn cascade_as_logged(
        &mut self,
        at: &mut Surroundings<'_>,
        incoming: &Incoming<'_>,
        links: &[Link],
        row: &PartialRow,
        moment: Moment,
    ) -> Result<Result<(), Cause>> {
        if links.is_empty() || row.before.is_empty() {
            return Ok(Ok(()));
        }
        let is_touched =
            |position: &usize| row.after.get(*position).is_none_or(|logged| !matches!(logged, Logged::Absent));
        let is_told = |Trail { referenced, .. }: &Trail| {
            !referenced.iter().any(is_touched) || referenced.iter().all(|position| is_logged(&row.before[*position]))
        };
        if !links.iter().filter_map(|link| link.trail.as_ref()).all(is_told) {
            incoming
                .impact
                .into_iter()
                .for_each(|impact| at.timeline.halt_cascades(incoming.name, impact.clone(), moment.0));
            return Ok(Ok(()));
        }
        let old = as_logged(&row.before);
        let new: Option<Vec<Value<'_>>> = (!row.after.is_empty()).then(|| overlay(&row.after, old.clone()));
        self.cascade(at, (incoming.name, links), (&old, new.as_deref()), (moment, 0)).map(Ok)
    }
}

/// Halts the table of an event that cannot be taken, and all that it could have cascaded to.
fn give_up(at: &mut Surroundings<'_>, incoming: &Incoming<'_>, stamp: Stamp, cause: Cause) {
    incoming.era.into_iter().for_each(|era| at.timeline.halt(era, stamp, cause.clone()));
    incoming.impact.into_iter().for_each(|impact| at.timeline.halt_cascades(incoming.name, impact.clone(), stamp));
}

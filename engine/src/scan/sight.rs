//! Which versions of one era a scan sees, and with what bounds.

use std::ops::RangeInclusive;

use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::{Lens, Versions};
use crate::catalog::{Base, End, Era, Logs, Tile};
use crate::files::Spans;
use crate::{Ordinal, Stamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sight {
    versions: Versions,
    /// History is seen as it stood at this stamp: later changes have not happened.
    pub(super) horizon: Stamp,
    /// The stamp of the base. Whatever a snapshot's window changed up to it is part of the base.
    floor: Stamp,
    /// What closes the versions that are still open at the horizon.
    end: Option<End>,
    opened: RangeInclusive<Stamp>,
    closed: RangeInclusive<Stamp>,
}

impl Sight {
    /// The era must be exact over all of the interval that it spans.
    pub(crate) fn new(versions: Versions, interval: RangeInclusive<Stamp>, era: &Era, logs: &Logs) -> Self {
        let (a, b) = interval.into_inner();
        let (ever, open) = (Stamp::ZERO..=Stamp::OPEN, Stamp::OPEN..=Stamp::OPEN);
        let (opened, closed) = match versions {
            Versions::Alive => (ever, open),
            Versions::During => (Stamp::ZERO..=b, a.next()..=Stamp::OPEN),
            Versions::Opened => (a.next()..=b, ever),
            Versions::Closed => (ever, a.next()..=b),
            Versions::Changed => (a.next()..=b, a.next()..=b),
            Versions::Gone => (Stamp::ZERO..=a, a.next()..=b),
            Versions::Arrived => (a.next()..=b, open),
        };
        let known_until = era.known_until(logs);
        let horizon = if versions == Versions::During { known_until } else { known_until.min(b) };
        let floor = if era.base == Base::Empty { Stamp::ZERO } else { era.exact_from };
        Self { versions, horizon, floor, end: era.end.filter(|end| end.stamp <= horizon), opened, closed }
    }

    /// All that a lens may want of a shard's era. It counts some of the interval's commits as before it, or as after.
    pub(crate) fn behind(lens: &Lens, interval: RangeInclusive<Stamp>, era: &Era, logs: &Logs) -> Self {
        let (ever, within) = (Stamp::ZERO..=Stamp::OPEN, interval.start().next()..=*interval.end());
        let wanted = if let Lens::Global(stay) = lens { Some((stay.sight.versions, stay.is_partial)) } else { None };
        let (opened, closed) = match wanted {
            Some((versions @ Versions::During, _))
            | Some((versions @ (Versions::Opened | Versions::Closed | Versions::Changed), false)) => {
                return Self::new(versions, interval, era, logs);
            }
            Some((Versions::Gone, false)) => (ever, within),
            Some((Versions::Arrived, false)) => (within, ever),
            _ => (ever, *within.start()..=Stamp::OPEN),
        };
        Self { opened, closed, ..Self::new(Versions::Gone, interval, era, logs) }
    }

    /// What was opened by `stamp` has no commit left to name, so it counts as part of a base there.
    pub(crate) fn expired_until(self, stamp: Stamp) -> Self {
        Self { floor: self.floor.max(stamp), ..self }
    }

    /// The rows at `stamp`, for a caller that knows the era to be complete up to it.
    pub(crate) fn alive_at(stamp: Stamp) -> Self {
        Self { versions: Versions::Alive, horizon: stamp, closed: Stamp::OPEN..=Stamp::OPEN, ..Self::everything() }
    }

    /// Every version, as it is stored.
    pub(crate) fn everything() -> Self {
        let ever = Stamp::ZERO..=Stamp::OPEN;
        let horizon = Stamp::OPEN.previous();
        Self { versions: Versions::Gone, horizon, floor: Stamp::ZERO, end: None, opened: ever.clone(), closed: ever }
    }

    /// The stamps whose changes it sees as changes, and not as part of the base.
    pub(super) fn changed_stamps(&self) -> RangeInclusive<Stamp> {
        self.floor.next()..=self.horizon
    }

    pub(super) fn is_of_one_point(&self) -> bool {
        self.versions == Versions::Alive
    }

    pub(super) fn needs_ordinals(&self) -> bool {
        matches!(self.versions, Versions::Opened | Versions::Closed | Versions::Changed)
    }

    /// Whether a tile that was sealed by the horizon closes a version that is wanted.
    pub(super) fn reaches_back_to(&self, tile: &Tile) -> bool {
        tile.until >= *self.opened.start().max(self.closed.start()) && tile.first_closed <= *self.closed.end()
    }

    /// Whether the tile's bounds show that none of its versions is wanted, unless a run changes it.
    pub(super) fn passes_over(&self, tile: &Tile) -> bool {
        let first_closed = tile.first_closed.min(self.end.map_or(Stamp::OPEN, |end| end.stamp));
        let (opens_none, closes_none) =
            (tile.last_opened.max(self.floor) < *self.opened.start(), first_closed > *self.closed.end());
        if self.versions == Versions::Changed { opens_none && closes_none } else { opens_none || closes_none }
    }

    /// Whether the tile's bounds show that all of its versions are wanted, unless a run changes it.
    pub(super) fn takes_all_of(&self, tile: &Tile) -> bool {
        self.versions == Versions::Alive && tile.last_opened <= self.horizon && self.horizon < tile.first_closed
    }

    /// Says which versions are wanted, and gives them the bounds that the scan reports.
    ///
    /// In a tile that was `sealed` by the horizon, an open version is a copy of one that a later tile tells in full.
    pub(super) fn look(&self, spans: &mut Spans, sealed: bool) -> BooleanBuffer {
        let (horizon, floor, open) = (self.horizon.0, self.floor.0, Stamp::OPEN.0);
        let rows = spans.from.len();
        let (from, to) = (&spans.from[..rows], &spans.to[..rows]);
        if self.versions == Versions::Alive {
            let alive = BooleanBuffer::collect_bool(rows, |row| (from[row] <= horizon) & (horizon < to[row]));
            if !spans.from_ordinal.is_empty() {
                self.report_bounds(spans);
            }
            return alive;
        }
        let exists = BooleanBuffer::collect_bool(rows, |row| {
            from[row] <= horizon && to[row] > floor && !(sealed && to[row] == open)
        });
        self.report_bounds(spans);
        let wanted = BooleanBuffer::collect_bool(rows, |row| {
            let (opened, closed) =
                (self.opened.contains(&Stamp(spans.from[row])), self.closed.contains(&Stamp(spans.to[row])));
            let is_logged = |ordinals: &[u64]| ordinals[row] != Ordinal::BASE.0;
            match self.versions {
                Versions::During => opened && closed && spans.from[row] < spans.to[row],
                Versions::Opened => opened && closed && is_logged(&spans.from_ordinal),
                Versions::Closed => opened && closed && is_logged(&spans.to_ordinal),
                Versions::Changed => {
                    (opened && is_logged(&spans.from_ordinal)) || (closed && is_logged(&spans.to_ordinal))
                }
                Versions::Alive | Versions::Gone | Versions::Arrived => opened && closed,
            }
        });
        &exists & &wanted
    }

    fn report_bounds(&self, spans: &mut Spans) {
        let (end, end_ordinal) = self.end.map_or((Stamp::OPEN, Ordinal::BASE), |end| (end.stamp, end.ordinal));
        for row in 0..spans.from.len() {
            if spans.from[row] <= self.floor.0 {
                spans.from[row] = self.floor.0;
                spans.from_ordinal.get_mut(row).into_iter().for_each(|ordinal| *ordinal = Ordinal::BASE.0);
            }
            if spans.to[row] > self.horizon.0 {
                spans.to[row] = end.0;
                spans.to_ordinal.get_mut(row).into_iter().for_each(|ordinal| *ordinal = end_ordinal.0);
            }
        }
    }
}

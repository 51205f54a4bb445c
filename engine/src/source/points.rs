//! From the ways people name a moment to a stamp.

use std::fmt;

use itertools::Itertools;
use rowback_formats::{GtidSet, Position};
use serde::{Deserialize, Serialize};

use super::Source;
use super::commits::format_time;
use crate::{Error, Result, Stamp, StatementId, Unknown};

/// A moment, as a user names it. Each includes the commit that it names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PointSpec {
    Latest,
    /// UTC, in microseconds.
    Time(i64),
    /// One GTID, or a set: the commit of its last member.
    Gtids(GtidSet),
    /// Every transaction that ends at or before it.
    Position(Position),
    Statement(StatementId),
    /// Just short of that.
    Before(Box<PointSpec>),
}

impl Source {
    /// Refuses a point that the archive has not seen. Whether a table is known there is another question.
    pub fn resolve(&self, point: &PointSpec) -> Result<Stamp> {
        self.check_begun()?;
        match self.find(point)? {
            stamp if stamp < self.horizon() => Err(self.expired(self.record().place(stamp))),
            stamp => Ok(stamp),
        }
    }

    pub(super) fn expired(&self, point: impl fmt::Display) -> Error {
        let horizon = self.state.head.horizon;
        let (place, time) = (self.record().place(horizon.stamp), format_time(horizon.time_micros, self.display_zone));
        let unknown = self.unknown_point(point, format!("the history before {place} ({time}) has expired"));
        unknown.with_remedy("a later point").into()
    }

    /// For a point that lies ahead of the archive, and so is `near` enough that a follower may be about to store it.
    pub(super) fn not_yet(&self, unknown: Unknown, near: bool) -> Error {
        if near && self.state.head.is_followed() { Error::NotYet(Box::new(unknown)) } else { unknown.into() }
    }

    fn find(&self, point: &PointSpec) -> Result<Stamp> {
        match point {
            PointSpec::Latest => Ok(self.latest()),
            PointSpec::Time(micros) => self.resolve_time(*micros, *micros),
            PointSpec::Gtids(gtids) => self.resolve_gtids(gtids),
            PointSpec::Position(position) => self.resolve_position(position),
            PointSpec::Statement(id) => self.resolve_statement(id),
            PointSpec::Before(point) => match **point {
                PointSpec::Time(micros) => self.resolve_time(micros.saturating_sub(1), micros),
                _ => self.before(self.resolve(point)?, point),
            },
        }
    }

    pub fn latest(&self) -> Stamp {
        let last_log = self.logs().files().next_back().map(|log| log.end_stamp());
        last_log.max(self.record().marks.last().map(|mark| mark.stamp)).unwrap_or_default()
    }

    /// A position that ends no commit leaves none out. Any other point is a commit, or stands for the last one.
    fn before(&self, stamp: Stamp, point: &PointSpec) -> Result<Stamp> {
        let last = self
            .commits()
            .last_at(stamp)?
            .filter(|commit| commit.stamp == stamp || matches!(point, PointSpec::Latest | PointSpec::Gtids(_)));
        Ok(last.map_or(stamp.previous(), |commit| commit.start()))
    }

    pub(super) fn resolve_position(&self, position: &Position) -> Result<Stamp> {
        let is_known =
            |stamp: &Stamp| self.logs().contains(*stamp) || self.record().marks.iter().any(|mark| mark.stamp == *stamp);
        let slots = self.record().slots_named(&position.file);
        let meant = slots.into_iter().map(|slot| Stamp::new(slot, position.offset)).collect_vec();
        let stamp = match meant.iter().copied().filter(is_known).at_most_one() {
            Ok(known) => known.or(meant.last().copied()),
            Err(several) => {
                let readings = several.map(|stamp| self.record().place(stamp)).join(" or ");
                return Err(Error::Usage(format!(
                    "{position} is ambiguous, as the source has had several such logs: write {readings}"
                )));
            }
        };
        stamp.filter(is_known).ok_or_else(|| {
            let cause = match stamp.and_then(|stamp| self.logs().get(stamp.slot())) {
                Some(log) if position.offset < log.start => {
                    format!("{} was ingested only from offset {}", position.file, log.start)
                }
                Some(log) if log.closed => format!("{} ends at offset {}", position.file, log.end),
                Some(log) => format!("{} was ingested only up to offset {}", position.file, log.end),
                None => format!("{} has not been ingested", position.file),
            };
            self.not_yet(self.unknown_point(position, cause), stamp > Some(self.latest()))
        })
    }

    /// Says what is missing between two stamps that the log does not join.
    pub(super) fn describe_break(&self, after: Stamp, before: Stamp) -> String {
        let record = self.record();
        if after.is_detached() {
            return "its dump gives no log position, so no log can be joined to it".into();
        }
        if let Some(why) = record.break_between(after.slot(), before.slot()) {
            return format!("after {}, {why}", record.place(after));
        }
        let next = self.logs().files().map(|log| log.slot).find(|slot| *slot > after.slot());
        match self.logs().get(after.slot()).filter(|_| self.logs().contains(after)) {
            Some(log) if next.is_some_and(|next| next <= before.slot()) => record.describe_gap(log, next),
            Some(log) if log.closed => record.describe_gap(log, Some(before.slot() + 1)),
            _ => format!("the log from {} to {} has not been ingested", record.place(after), record.place(before)),
        }
    }

    pub(super) fn unknown_point(&self, point: impl fmt::Display, cause: String) -> Unknown {
        let record = self.record();
        let spans = self.time_spans();
        let timed = spans.iter().map(|span| {
            let [from, until] = [span.from_micros, span.until_micros].map(|time| format_time(time, self.display_zone));
            format!("{from} to {until} ({} to {})", record.place(span.first), record.place(span.last))
        });
        let is_timed = |stamp: &Stamp| spans.iter().any(|span| (span.first..=span.last).contains(stamp));
        let untimed = record
            .marks
            .iter()
            .map(|mark| mark.stamp)
            .filter(|stamp| !is_timed(stamp) && *stamp >= self.horizon())
            .map(|stamp| record.place(stamp));
        Unknown::new(format!("the archive does not know {point}"), cause)
            .with_known(timed.chain(untimed.dedup()).collect())
            .with_remedy("a point that is known, such as `latest`, or rowback ingest with the logs of that time")
    }
}

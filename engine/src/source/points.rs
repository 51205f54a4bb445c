//! From the ways people name a moment to a stamp, and back.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, Offset, Utc};
use itertools::Itertools;
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Gtid, GtidSet, Position, TimeZone};
use serde::{Deserialize, Serialize, Serializer};

use super::Source;
use crate::catalog::{CommitLogFile, Horizon};
use crate::files::Cache;
use crate::files::commit_log::{self, Commit, Rows, first_commit_where};
use crate::store::FileRef;
use crate::{Error, Ordinal, Result, Stamp, StatementId, Unknown};

/// About what the commits of one page of the commit log take in memory.
pub(super) const PAGE_BYTES: usize = 256 << 10;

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

/// A stamp, with the time and GTID of the last commit at or before it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    #[serde(skip)]
    pub stamp: Stamp,
    #[serde(serialize_with = "as_text")]
    pub position: Option<Position>,
    pub time_micros: Option<i64>,
    #[serde(serialize_with = "as_text")]
    pub gtid: Option<Gtid>,
    /// In which `Display` tells the time.
    #[serde(skip)]
    pub zone: TimeZone,
}

/// Looks up many stamps.
pub struct Commits {
    source: Source,
    /// The commits around the last stamp that was asked for.
    page: Arc<[Commit]>,
}

/// Decoded pages of the commit log, by their files and their first rows.
pub(super) type CommitCache = Cache<(FileRef, usize), Arc<[Commit]>>;

/// Stamps that the log joins up, and the times between which it is known to hold every commit.
pub(super) struct TimeSpan {
    first: Stamp,
    last: Stamp,
    pub from_micros: i64,
    pub until_micros: i64,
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

    /// The end of the last commit at or before a stamp, if the log runs unbroken from it.
    pub(crate) fn commit_end_by(&self, stamp: Stamp) -> Result<Option<Stamp>> {
        Ok(self.commits().last_at(stamp)?.map(|commit| commit.stamp))
    }

    /// The point before which everything is older than a time. `None` if nothing is known to be.
    pub(crate) fn horizon_at(&self, micros: i64) -> Result<Option<Horizon>> {
        let Some(span) = self.time_spans().into_iter().rfind(|span| span.from_micros <= micros) else {
            return Ok(None);
        };
        let micros = micros.min(span.until_micros);
        let stamp = self.resolve_time(micros, micros)?;
        let last = self.commits().last_at(stamp)?;
        let time_micros = last.as_ref().map_or(span.from_micros, |commit| commit.time_micros.min(micros));
        Ok(Some(Horizon { stamp: last.map_or(span.first, |commit| commit.stamp), time_micros }))
    }

    fn expired(&self, point: impl fmt::Display) -> Error {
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

    pub fn describe(&self, stamp: Stamp) -> Result<Point> {
        self.commits().at(stamp)
    }

    /// As far as that can be told without the commit log.
    pub(crate) fn untimed(&self, stamp: Stamp) -> Point {
        Point { stamp, position: self.record().position(stamp), time_micros: None, gtid: None, zone: self.display_zone }
    }

    pub fn commits(&self) -> Commits {
        Commits { source: self.clone(), page: Arc::default() }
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

    /// The state after the commits up to `micros`. The user `asked` for a time that may be a microsecond later.
    fn resolve_time(&self, micros: i64, asked: i64) -> Result<Stamp> {
        if self.horizon() > Stamp::ZERO && micros < self.state.head.horizon.time_micros {
            return Err(self.expired(format_time(asked, self.display_zone)));
        }
        let spans = self.time_spans();
        let Some(span) = spans.iter().find(|span| (span.from_micros..=span.until_micros).contains(&micros)) else {
            let earlier = spans.iter().rfind(|span| span.until_micros < micros);
            let later = spans.iter().find(|span| span.from_micros > micros);
            let cause = match (earlier, later) {
                (None, None) => "a dump does not tell its time, and no log has been ingested".into(),
                (None, Some(later)) if later.from_micros - micros < MICROS_PER_SECOND => format!(
                    "the file before its first log may hold commits that late; that log begins at {}",
                    self.record().place(later.first)
                ),
                (None, Some(_)) => "that is before the first log that it has".into(),
                (Some(_), None) => {
                    "that is after the last commit that it has seen, and there may have been others".into()
                }
                (Some(earlier), Some(later)) => self.describe_break(earlier.last, later.first),
            };
            let mut unknown = self.unknown_point(format_time(asked, self.display_zone), cause);
            if earlier.is_some() && later.is_none() {
                unknown.remedy = Some(match self.state.head.follower {
                    Some(_) => "`latest`, or rowback status to see how far rowback follow is".into(),
                    None => "`latest`, or FLUSH BINARY LOGS and rowback ingest the file that it closes".into(),
                });
            }
            let is_near = micros <= Utc::now().timestamp_micros() + MICROS_PER_SECOND;
            return Err(self.not_yet(unknown, later.is_none() && is_near));
        };
        let files = self.state.commit_logs.iter().filter(|file| (span.first..=span.last).contains(&file.first));
        Ok(self.start_of_first_commit_after(micros, files)?.unwrap_or(span.last))
    }

    /// Just before the first commit in `files` that is later than a time.
    pub(super) fn start_of_first_commit_after<'a>(
        &self,
        micros: i64,
        files: impl Iterator<Item = &'a CommitLogFile>,
    ) -> Result<Option<Stamp>> {
        let is_later = |commit: &Commit| commit.time_micros > micros;
        for file in files.filter(|file| file.max_time_micros > micros) {
            let file = self.archive.files().open(&file.file)?;
            if let Some(commit) = first_commit_where(&file, commit_log::TIME, |_, max| max > micros.into(), is_later)? {
                return Ok(Some(commit.start()));
            }
        }
        Ok(None)
    }

    /// In stamp order.
    pub(super) fn time_spans(&self) -> Vec<TimeSpan> {
        let mut spans = Vec::new();
        for (first, last) in self.logs().stretches() {
            let files = self.logs().files().filter(|log| (first.slot..=last.slot).contains(&log.slot));
            let from_micros = files.clone().map(|log| log.from_micros).min().unwrap_or_default();
            let until_micros = files.map(|log| log.until_micros).max().unwrap_or_default();
            spans.push(TimeSpan { first: first.start_stamp(), last: last.end_stamp(), from_micros, until_micros });
        }
        for (stamp, (from_micros, until_micros)) in
            self.record().marks.iter().filter_map(|mark| Some((mark.stamp, mark.times_micros?)))
        {
            match spans.iter_mut().find(|span| (span.first..=span.last).contains(&stamp)) {
                Some(span) => {
                    (span.from_micros, span.until_micros) =
                        (span.from_micros.min(from_micros), span.until_micros.max(until_micros))
                }
                None => spans.push(TimeSpan { first: stamp, last: stamp, from_micros, until_micros }),
            }
        }
        let horizon = self.state.head.horizon;
        for span in spans.iter_mut().filter(|span| span.first < horizon.stamp) {
            (span.first, span.from_micros) = (horizon.stamp, span.from_micros.max(horizon.time_micros));
        }
        spans.retain(|span| span.from_micros <= span.until_micros && span.first <= span.last);
        spans.sort_by_key(|span| span.first);
        spans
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

impl Commits {
    pub fn at(&mut self, stamp: Stamp) -> Result<Point> {
        let commit = self.last_at(stamp)?;
        let record = self.source.record();
        let leads_here = |from: Stamp| from == stamp || (from < stamp && self.source.logs().reach(from) >= stamp);
        let mark =
            || record.marks.iter().rev().filter(|mark| leads_here(mark.stamp)).find_map(|mark| mark.times_micros);
        // With no commit before it, a point is at least no older than its file.
        let begun = || {
            self.source
                .logs()
                .get(stamp.slot())
                .filter(|_| self.source.logs().contains(stamp))
                .map(|log| log.from_micros)
                .filter(|micros| *micros < i64::MAX)
        };
        let time_micros = commit
            .as_ref()
            .map(|commit| commit.time_micros)
            .or_else(|| {
                mark().map(|(from, _)| if record.logs_whole_seconds() { from - from % MICROS_PER_SECOND } else { from })
            })
            .or_else(begun);
        let (gtid, zone) = (commit.and_then(|commit| commit.gtid), self.source.display_zone);
        Ok(Point { stamp, position: record.position(stamp), time_micros, gtid, zone })
    }

    /// Both ends of an interval. A point with no commit has only a rough time, which must not lie past the end.
    pub(super) fn ends(&mut self, from: Stamp, to: Stamp) -> Result<(Point, Point)> {
        let (mut from, to) = (self.at(from)?, self.at(to)?);
        from.time_micros = from.time_micros.map(|micros| micros.min(to.time_micros.unwrap_or(micros)));
        Ok((from, to))
    }

    /// `None` for [`Ordinal::BASE`].
    pub fn statement_id(&self, stamp: Stamp, ordinal: Ordinal) -> Option<StatementId> {
        let position = self.source.record().position(stamp).filter(|_| ordinal != Ordinal::BASE)?;
        Some(StatementId { position, number: ordinal.statement() })
    }

    /// The last commit at or before `stamp`, if the log runs unbroken from it.
    pub(super) fn last_at(&mut self, stamp: Stamp) -> Result<Option<Commit>> {
        if !self
            .page
            .first()
            .zip(self.page.last())
            .is_some_and(|(first, last)| (first.stamp..=last.stamp).contains(&stamp))
        {
            self.page = match self.load_page(stamp) {
                // Upkeep has merged the file into another.
                Err(Error::Missing(_)) => self.source.afresh()?.commits().load_page(stamp),
                page => page,
            }?;
        }
        let commit = self.page[..self.page.partition_point(|commit| commit.stamp <= stamp)].last();
        Ok(commit.filter(|commit| commit.stamp == stamp || self.source.logs().reach(commit.stamp) >= stamp).cloned())
    }

    fn load_page(&self, stamp: Stamp) -> Result<Arc<[Commit]>> {
        let state = &self.source.state;
        let Some(record) = state.commit_logs[..state.commit_logs.partition_point(|file| file.first <= stamp)].last()
        else {
            return Ok(Arc::default());
        };
        let file = self.source.archive.files().open(&record.file)?;
        let rows = file.pages_where(commit_log::STAMP, |min, _| min <= stamp.0.into()).pop().unwrap_or_default();
        let key = (record.file, rows.start);
        if let Some(page) = state.commits.get(&key) {
            return Ok(page);
        }
        let page: Arc<[Commit]> =
            Rows::new(&file, rows).commits()?.into_iter().dedup_by(|left, right| left.stamp == right.stamp).collect();
        state.commits.put(key, page.clone(), PAGE_BYTES);
        Ok(page)
    }
}

impl Point {
    /// A time in its zone, as `Display` would tell it.
    pub fn tell(&self, micros: i64) -> String {
        format_time(micros, self.zone)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(position) = &self.position else { return f.write_str("a dump with no log position") };
        let details = self
            .time_micros
            .map(|micros| format_time(micros, self.zone))
            .into_iter()
            .chain(self.gtid.map(|gtid| format!("GTID {gtid}")))
            .join(", ");
        if details.is_empty() { write!(f, "{position}") } else { write!(f, "{position} ({details})") }
    }
}

fn format_time(micros: i64, zone: TimeZone) -> String {
    let offset = FixedOffset::east_opt(zone.offset_seconds(micros)).unwrap_or(Utc.fix());
    let time = DateTime::from_timestamp_micros(micros).unwrap_or_default().with_timezone(&offset);
    time.format(if micros % 1_000_000 == 0 { "%F %T%:z" } else { "%F %T%.6f%:z" }).to_string()
}

fn as_text<T: fmt::Display, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(T::to_string).serialize(serializer)
}

//! From a stamp to the time and the GTID that users know it by.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, Offset, Utc};
use itertools::Itertools;
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Gtid, Position, TimeZone};
use serde::{Serialize, Serializer};

use super::Source;
use crate::files::Cache;
use crate::files::commit_log::{self, Commit, Rows};
use crate::store::FileRef;
use crate::{Error, Ordinal, Result, Stamp, StatementId};

/// About what the commits of one page of the commit log take in memory.
pub(super) const PAGE_BYTES: usize = 256 << 10;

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

impl Source {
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

    /// The end of the last commit at or before a stamp, if the log runs unbroken from it.
    pub(crate) fn commit_end_by(&self, stamp: Stamp) -> Result<Option<Stamp>> {
        Ok(self.commits().last_at(stamp)?.map(|commit| commit.stamp))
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

pub(super) fn format_time(micros: i64, zone: TimeZone) -> String {
    let offset = FixedOffset::east_opt(zone.offset_seconds(micros)).unwrap_or(Utc.fix());
    let time = DateTime::from_timestamp_micros(micros).unwrap_or_default().with_timezone(&offset);
    time.format(if micros % 1_000_000 == 0 { "%F %T%:z" } else { "%F %T%.6f%:z" }).to_string()
}

fn as_text<T: fmt::Display, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(T::to_string).serialize(serializer)
}

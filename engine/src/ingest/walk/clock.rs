//! Telling the server's clock from those of its clients.
//!
//! Any client can set its session's time. That time then goes into the events that begin and close a log file, and
//! before MySQL 8.0 and on MariaDB into the session's commits as well. So a time is believed only if it fits its
//! neighbours, and a commit whose time does not fit gets the last one that did.

#[cfg(test)]
mod tests;

use std::path::Path;

use rowback_formats::binlog::{BinlogError, BinlogReader, Ending};
use rowback_formats::temporal::MICROS_PER_SECOND;

use crate::catalog::LogFile;
use crate::files::LogBytes;
use crate::ingest::input::LogInput;
use crate::{Error, Result};

/// How far a server's clock may be ahead of this machine's.
const MAX_SKEW_SECONDS: i64 = 5 * 60;
/// A commit can carry the time at which its statement began, so a smaller step back casts doubt on nothing.
const ORDINARY_STEP_SECONDS: i64 = 60 * 60;
/// Times so far apart are taken to be of different clocks.
const FAR_SECONDS: i64 = 90 * 24 * 60 * 60;
/// How many commits of the next file have a say on the end of one.
const WITNESSES: usize = 10_000;

/// The believed times of the part of one file that is new to the archive. It holds one entry for each second that
/// has commits.
pub(super) struct Clock {
    now_seconds: i64,
    /// No time below it is believed.
    floor_seconds: i64,
    /// Whether the floor rests on more than the file's own header.
    is_floor_firm: bool,
    /// Rising in both offset and time.
    believed: Vec<Tick>,
    /// Rising times that lie well below the last believed one. They take over once they are the more.
    rivals: Vec<Tick>,
    /// For the commits before the first believed time.
    known_seconds: Option<i64>,
    has_exact_times: bool,
    /// Where reading ahead ended. A file that is being written has more by the time that it is walked.
    surveyed_end: u64,
    /// The times given to the first commit and to the latest.
    commit_micros: Option<(i64, i64)>,
    /// How many commits claimed a time far from the one that they were given.
    overruled: u64,
}

/// A time, and the offset at which the log first shows it.
#[derive(Clone, Copy, Debug)]
struct Tick {
    offset: u64,
    seconds: i64,
    /// Whether it is by the server's own clock for certain.
    is_proven: bool,
}

impl Clock {
    /// Reads ahead through `input`, unless its commits have exact times. `earlier` and `later` are the files beside it.
    pub(super) fn survey(
        log: &LogFile,
        input: &LogInput,
        earlier: Option<&LogFile>,
        later: Option<&LogInput>,
    ) -> Result<Self> {
        let known_micros = log.until_micros.max(earlier.map_or(0, |earlier| earlier.until_micros));
        let known_seconds = Some(known_micros / MICROS_PER_SECOND).filter(|seconds| *seconds > 0);
        let mut clock = Self::new(chrono::Utc::now().timestamp(), known_seconds, input.header.has_exact_times());
        if log.start == 0 && log.end == log.head_end {
            clock.hear_header(input.header.created_seconds);
        }
        if !clock.has_exact_times {
            let mut reader = input.reader_from(log.end)?;
            clock.hear_log(&mut reader, usize::MAX, 0).map_err(|error| Error::in_file(&input.path, error))?;
            clock.surveyed_end = reader.offset();
            if let Some(later) = later {
                let mut reader = later.reader_from(0)?;
                clock.hear_log(&mut reader, WITNESSES, u64::MAX).map_err(|error| Error::in_file(&later.path, error))?;
            }
        }
        Ok(clock)
    }

    fn new(now_seconds: i64, known_seconds: Option<i64>, has_exact_times: bool) -> Self {
        Self {
            now_seconds,
            floor_seconds: known_seconds.unwrap_or(0),
            is_floor_firm: known_seconds.is_some(),
            believed: Vec::new(),
            rivals: Vec::new(),
            known_seconds,
            has_exact_times,
            surveyed_end: 0,
            commit_micros: None,
            overruled: 0,
        }
    }

    /// The time to store for the commit that ends at `offset`. Commits come in order.
    #[inline]
    pub(super) fn correct(&mut self, offset: u64, logged_micros: i64) -> i64 {
        let mut micros = logged_micros;
        if self.has_exact_times {
            self.hear_exact(offset, logged_micros / MICROS_PER_SECOND);
        } else {
            if offset > self.surveyed_end {
                self.hear_claim(offset, logged_micros / MICROS_PER_SECOND);
            }
            let (before, after) = self.believed.split_at(self.believed.partition_point(|tick| tick.offset <= offset));
            let seconds = before.last().map(|tick| tick.seconds).or(self.known_seconds);
            micros = seconds.or(after.first().map(|tick| tick.seconds)).unwrap_or(0) * MICROS_PER_SECOND;
            self.overruled += u64::from((micros - logged_micros).abs() > ORDINARY_STEP_SECONDS * MICROS_PER_SECOND);
        }
        let (_, latest) = self.commit_micros.get_or_insert((micros, micros));
        *latest = micros.max(*latest);
        micros
    }

    /// Widens the times that `log` is known for, and gives a note if any commit's own time was overruled.
    pub(super) fn settle(mut self, log: &mut LogFile, ending: &Ending, path: &Path) -> Option<String> {
        if log.end > self.surveyed_end {
            self.hear_ending(log.end, ending);
        }
        if let Some((from_micros, until_micros)) = self.known_times(log.end) {
            log.from_micros = log.from_micros.min(from_micros);
            log.until_micros = log.until_micros.max(until_micros);
        }
        let (path, count) = (path.display(), self.overruled);
        (count > 0).then(|| {
            format!(
                "{path}: commits whose logged time is over an hour from their neighbours', as after SET TIMESTAMP, \
                 are given the time of the commit before: {count}"
            )
        })
    }

    /// A long silence is either an idle server or a change of clock, so only one side of it is vouched for.
    fn known_times(&self, end: u64) -> Option<(i64, i64)> {
        let ticks = &self.believed[..self.believed.partition_point(|tick| tick.offset <= end)];
        let spells = ticks.chunk_by(|earlier, later| later.seconds - earlier.seconds <= FAR_SECONDS);
        let is_sure = |spell: &&[Tick]| spell.iter().any(|tick| tick.is_proven || self.is_recent(tick.seconds));
        let longest = || spells.clone().rev().max_by_key(|spell| spell.len());
        let last = spells.clone().rfind(is_sure).or_else(longest)?;
        let first = spells.clone().find(is_sure).unwrap_or(last);
        let (from_micros, until_micros) =
            (first.first()?.seconds * MICROS_PER_SECOND, last.last()?.seconds * MICROS_PER_SECOND);
        if !self.has_exact_times {
            return Some((from_micros, until_micros));
        }
        let until_micros = self.commit_micros.map_or(until_micros, |(_, latest)| until_micros.max(latest));
        // The file before can hold commits from late in the second in which this one was begun.
        let first_commit_micros = self.commit_micros.map(|(first, _)| first).filter(|micros| *micros >= from_micros);
        Some((first_commit_micros.unwrap_or(i64::MAX).min(from_micros + MICROS_PER_SECOND), until_micros))
    }

    fn is_recent(&self, seconds: i64) -> bool {
        seconds > self.now_seconds - FAR_SECONDS
    }

    /// Offsets count as `min_offset` at least, which puts another file's after all of this one's.
    fn hear_log(
        &mut self,
        reader: &mut BinlogReader<LogBytes>,
        max_commits: usize,
        min_offset: u64,
    ) -> Result<(), BinlogError> {
        for _ in 0..max_commits {
            let Some(transaction) = reader.next_transaction()? else {
                self.hear_ending(reader.offset().max(min_offset), &reader.ending());
                break;
            };
            let offset = transaction.end.max(min_offset);
            if let Some(micros) = transaction.earliest_micros {
                self.hear_proven(offset, micros / MICROS_PER_SECOND);
            }
            self.hear_claim(offset, transaction.time_micros / MICROS_PER_SECOND);
        }
        Ok(())
    }

    fn hear_header(&mut self, seconds: i64) {
        self.hear_claim(0, seconds);
        if !self.is_floor_firm && !self.believed.is_empty() {
            self.floor_seconds = seconds;
        }
    }

    fn hear_ending(&mut self, offset: u64, ending: &Ending) {
        if let Ending::Rotated { time_seconds, .. } | Ending::Stopped { time_seconds } = *ending {
            self.hear_claim(offset, time_seconds);
        }
    }

    /// A time that a client may have set.
    fn hear_claim(&mut self, offset: u64, seconds: i64) {
        if !(self.floor_seconds..=self.now_seconds.max(self.floor_seconds) + MAX_SKEW_SECONDS).contains(&seconds) {
            return;
        }
        // With nothing firmer to go by, a clock that is near ours is the server's.
        if !self.is_floor_firm && self.is_recent(seconds) {
            self.floor_seconds = self.floor_seconds.max(seconds - FAR_SECONDS);
        }
        self.weigh(Tick { offset, seconds, is_proven: false });
    }

    /// A time that the commit cannot have come before.
    fn hear_proven(&mut self, offset: u64, seconds: i64) {
        let is_floor_false = seconds < self.floor_seconds - FAR_SECONDS;
        self.floor_seconds = if is_floor_false { seconds } else { self.floor_seconds.max(seconds) };
        self.is_floor_firm = true;
        self.weigh(Tick { offset, seconds, is_proven: true });
    }

    #[inline]
    fn hear_exact(&mut self, offset: u64, seconds: i64) {
        if self.believed.last().is_none_or(|last| last.seconds != seconds || !last.is_proven) {
            self.forget_above(seconds);
            self.hear_proven(offset, seconds);
        }
    }

    fn weigh(&mut self, tick: Tick) {
        self.forget_above(tick.seconds + FAR_SECONDS);
        let mut limit = tick.seconds + ORDINARY_STEP_SECONDS;
        // However small the step, a time that is yet to come here is in doubt beside one that has passed.
        if tick.seconds <= self.now_seconds {
            limit = limit.min(self.now_seconds);
        }
        let contested = self.believed.len() - self.believed.partition_point(|other| other.seconds <= limit);
        if contested == 0 {
            return self.believe(tick);
        }
        if self.rivals.last().is_none_or(|last| last.seconds < tick.seconds) {
            self.rivals.push(tick);
        }
        if self.rivals.len() > contested {
            self.forget_above(limit);
            std::mem::take(&mut self.rivals).into_iter().for_each(|rival| self.believe(rival));
        }
    }

    fn forget_above(&mut self, seconds: i64) {
        while self.believed.pop_if(|tick| tick.seconds > seconds).is_some() {}
    }

    fn believe(&mut self, tick: Tick) {
        match self.believed.last_mut() {
            Some(last) if last.seconds == tick.seconds => last.is_proven |= tick.is_proven,
            Some(last) if last.seconds > tick.seconds || last.offset > tick.offset => {}
            _ => self.believed.push(tick),
        }
    }
}

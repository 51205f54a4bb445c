//! From a time to a stamp. A time is answered only where the log is known to hold every commit around it.

use chrono::Utc;
use rowback_formats::temporal::MICROS_PER_SECOND;

use super::Source;
use super::commits::format_time;
use crate::catalog::{CommitLogFile, Horizon};
use crate::files::commit_log::{self, Commit, first_commit_where};
use crate::{Result, Stamp};

/// Stamps that the log joins up, and the times between which it is known to hold every commit.
pub(super) struct TimeSpan {
    pub first: Stamp,
    pub last: Stamp,
    pub from_micros: i64,
    pub until_micros: i64,
}

impl Source {
    /// The state after the commits up to `micros`. The user `asked` for a time that may be a microsecond later.
    pub(super) fn resolve_time(&self, micros: i64, asked: i64) -> Result<Stamp> {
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
}

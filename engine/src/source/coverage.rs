//! Where a table is exact, and why it is not elsewhere.

use std::fmt;

use itertools::Itertools;
use rowback_formats::TableName;
use serde::Serialize;

use super::{Point, Source};
use crate::catalog::{Base, Cause, Doubt, Era, Halt};
use crate::{Error, Result, Stamp, Unknown};

pub(super) const ONLY_CHANGES: &str = "there is a schema and no dump or snapshot, so only its changes are known";
const SUSPECT_REMEDY: &str = "--allow-suspect to read it all the same, or rowback snapshot to know it from now on";

/// An interval of a table's history, both ends included.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    pub from: Point,
    pub to: Point,
    pub state: CoverageState,
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageState {
    Exact,
    Unknown,
    /// There is evidence of a write that bypassed the log.
    Suspect,
}

impl fmt::Display for CoverageState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Unknown => "unknown",
            Self::Suspect => "suspect",
        })
    }
}

impl Source {
    /// The history that `eras` give together, from the first of them to the end of the last.
    pub(super) fn coverage(&self, eras: &[&Era]) -> Result<Vec<Coverage>> {
        let mut bounds = Vec::new();
        for era in eras {
            bounds.extend([era.exact_from, era.known_until(self.logs()).next(), era.end_stamp()]);
            bounds.extend(
                era.doubts.iter().flat_map(|doubt| [doubt.from, doubt.until.min(Stamp::OPEN.previous()).next()]),
            );
        }
        let (first, end) = (eras.iter().map(|era| era.exact_from).min().unwrap_or_default(), self.latest().next());
        let first = first.max(self.horizon());
        let bounds = bounds.into_iter().chain([first]).filter(|stamp| (first..end).contains(stamp));
        let bounds = bounds.chain([end]).sorted().dedup();
        let intervals = bounds.tuple_windows().filter_map(|(from, until)| {
            let era = eras
                .iter()
                .filter(|era| era.spans(from))
                .max_by_key(|era| (era.is_exact_at(from, self.logs()), era.from))?;
            let (state, cause) = match era.doubts.iter().find(|doubt| (doubt.from..=doubt.until).contains(&from)) {
                _ if !era.is_exact_at(from, self.logs()) => {
                    (CoverageState::Unknown, Some(self.why_not_exact(era, until.previous()).0))
                }
                _ if era.base == Base::Touched => (CoverageState::Unknown, Some(ONLY_CHANGES.into())),
                Some(doubt) => (CoverageState::Suspect, Some(doubt.evidence.clone())),
                None => (CoverageState::Exact, None),
            };
            Some((from, until, state, cause))
        });
        let joined =
            intervals.coalesce(|left, right| match (left.1, left.2, &left.3) == (right.0, right.2, &right.3) {
                true => Ok((left.0, right.1, left.2, left.3)),
                false => Err((left, right)),
            });
        let mut commits = self.commits();
        joined
            .map(|(from, until, state, cause)| {
                let (from, to) = commits.ends(from, until.previous())?;
                Ok(Coverage { from, to, state, cause })
            })
            .collect()
    }

    /// The cause, and the way out.
    fn why_not_exact(&self, era: &Era, at: Stamp) -> (String, String) {
        let (record, reach) = (self.record(), self.logs().reach(era.from));
        let a_later_base = "a point before that, or rowback snapshot to know the table again from now on";
        match &era.halt {
            _ if at < era.from && let Some(barrier) = &era.barrier => (
                format!("its snapshot reaches back only to {}: {barrier}", record.place(era.exact_from)),
                "a point from there on, or rowback ingest with an older dump".into(),
            ),
            Some(Halt { cause: Cause::Purged, .. }) => (Cause::Purged.to_string(), "another table or time".into()),
            _ if at < era.from => (
                format!("its first dump or snapshot is from later, at {}", record.place(era.exact_from)),
                "rowback ingest with the logs from that point on, or with an older dump and the logs since".into(),
            ),
            Some(halt) if halt.stamp <= era.exact_from && era.base == Base::Snapshot => {
                (halt.cause.to_string(), "rowback snapshot, or rowback ingest with another dump".into())
            }
            Some(halt) if halt.stamp <= at && halt.cause == Cause::Excluded => {
                (halt.cause.to_string(), "a point from before it was excluded".into())
            }
            Some(halt) if halt.stamp <= at => {
                (format!("at {}, {}", record.place(halt.stamp), halt.cause), a_later_base.into())
            }
            _ if at < era.exact_from && era.exact_from <= reach => (
                format!("that is while it was being read, from {}", record.place(era.from)),
                format!("a point from {} on", record.place(era.exact_from)),
            ),
            _ if reach < era.exact_from => (
                format!(
                    "its snapshot was taken while the server wrote {} to {}, and is exact from there once that log is ingested",
                    record.place(era.from),
                    record.place(era.exact_from)
                ),
                format!("rowback ingest /path/to/{}", self.file_after(reach)),
            ),
            _ if record.break_between(reach.slot(), at.slot()).is_some() => (self.describe_break(reach, at), a_later_base.into()),
            _ if reach.is_detached() => (
                self.describe_break(reach, at),
                "a dump made with --single-transaction --source-data; or this one again, if it has a GTID set, or under a \
 --source-name of its own"
                    .into(),
            ),
            _ => (self.describe_break(reach, at), format!("rowback ingest /path/to/{}", self.file_after(reach))),
        }
    }

    /// The file that holds what follows `stamp`.
    fn file_after(&self, stamp: Stamp) -> String {
        let is_at_end = self.logs().get(stamp.slot()).is_some_and(|log| log.closed);
        self.record().file_name(stamp.slot() + u32::from(is_at_end)).unwrap_or_default()
    }

    /// The error for a stamp at which `era` is not exact. `named` are all the eras that bore the name.
    pub(super) fn refusal(&self, name: &TableName, at: Stamp, era: &Era, named: &[Era]) -> Error {
        let (cause, remedy) = self.why_not_exact(era, at);
        let subject = format!("{name} is not known at {}", self.label(at));
        Unknown::new(subject, cause).with_known(self.exact_intervals(name, named)).with_remedy(remedy).into()
    }

    pub(super) fn suspicion(&self, name: &TableName, doubt: &Doubt) -> Error {
        let until = self.label(doubt.until.min(self.latest()));
        let subject = format!("{name} is suspect from {} to {until}", self.label(doubt.from));
        let cause = format!("{}, so a write may have bypassed the log", doubt.evidence);
        Unknown::new(subject, cause).with_remedy(SUSPECT_REMEDY).into()
    }

    pub(super) fn exact_intervals(&self, name: &TableName, named: &[Era]) -> Vec<String> {
        let bore_it_last: Vec<_> = named.iter().filter(|era| era.last_shape().name == *name).collect();
        let coverage = self.coverage(&bore_it_last).unwrap_or_default();
        let exact = coverage.into_iter().filter(|interval| interval.state == CoverageState::Exact);
        exact
            .map(
                |Coverage { from, to, .. }| {
                    if from.to_string() == to.to_string() { from.to_string() } else { format!("{from} to {to}") }
                },
            )
            .collect()
    }

    /// A stamp in a message, which a second failure must not displace.
    fn label(&self, stamp: Stamp) -> String {
        self.describe(stamp).map_or_else(|_| self.record().place(stamp), |point| point.to_string())
    }
}

/// The refusal of a scan that comes on a mismatch before compaction has recorded it.
pub(super) fn mismatch(name: &TableName) -> Unknown {
    let cause = "the log changes a row that the archive does not have, or inserts one that it has, so a write may have \
                 bypassed the log, or the dump's position may be wrong; rowback compact records where";
    Unknown::new(format!("{name} is suspect"), cause).with_remedy(SUSPECT_REMEDY)
}

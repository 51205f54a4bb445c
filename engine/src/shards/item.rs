//! A shard's commits as the merger orders them, and reading them from its commit log.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::SystemTime;

use crate::catalog::SourceRecord;
use crate::files::commit_log::{self, Kind, Outcome, Rows};
use crate::store::FileRef;
use crate::{Archive, Result, Stamp};

/// A commit, or else a gap in the log.
#[derive(Clone)]
pub(super) struct Item {
    pub start: Stamp,
    pub stamp: Stamp,
    pub time_micros: i64,
    pub thread: u32,
    pub outcome: Outcome,
    /// When the merger first knew of it.
    pub seen: SystemTime,
    /// One bit for each [`Kind`] of its statements.
    kinds: u8,
    /// Where the commit log has them.
    pub listing: Vec<(Arc<FileRef>, Range<usize>)>,
    pub gap: Option<Box<str>>,
}

impl Item {
    pub(super) fn has(&self, kind: Kind) -> bool {
        self.kinds >> kind as u8 & 1 == 1
    }

    pub(super) fn has_text(&self) -> bool {
        self.has(Kind::Ddl) || self.has(Kind::Statement) || self.has(Kind::Lost)
    }

    /// The id of its global transaction, if it commits a branch.
    pub(super) fn gtrid(&self) -> Option<&str> {
        if let Outcome::XaCommitted(xid) = &self.outcome { Some(gtrid(xid)) } else { None }
    }

    /// Whether the global log needs nothing of it.
    pub(super) fn is_void(&self) -> bool {
        self.kinds & !(1 << Kind::Nothing as u8) == 0 && self.gtrid().is_none() && self.gap.is_none()
    }

    #[inline]
    fn list(&mut self, file: &Arc<FileRef>, row: usize, kind: Kind) {
        self.kinds |= 1 << kind as u8;
        match self.listing.last_mut() {
            Some((own, rows)) if Arc::ptr_eq(own, file) => rows.end = row + 1,
            _ if kind == Kind::Nothing => {}
            _ => {
                self.listing.reserve_exact(1);
                self.listing.push((file.clone(), row..row + 1));
            }
        }
    }
}

/// The part of an XA transaction's id that its branches share.
pub(super) fn gtrid(xid: &str) -> &str {
    xid.split(',').next().unwrap_or(xid)
}

/// Hands `take` what a source's log has after a stamp. Unless that breaks off, says where the log ends, and the time
/// up to which it is known.
pub(super) fn visit(
    archive: &Archive,
    (source, skew_micros): (&SourceRecord, i64),
    after: Stamp,
    mut take: impl FnMut(Item) -> ControlFlow<()>,
) -> Result<Option<(Stamp, i64)>> {
    let (logs, seen) = (archive.index().logs_from(source.id, after.slot())?, SystemTime::now());
    let mut last = None::<Item>;
    let mut turn_to =
        |last: &mut Option<Item>, next| std::mem::replace(last, next).is_some_and(|it| take(it).is_break());
    let item = |start, stamp, logged_micros: i64| {
        let (thread, outcome, kinds, listing, gap) = Default::default();
        Item { start, stamp, time_micros: logged_micros - skew_micros, thread, outcome, seen, kinds, listing, gap }
    };
    for (index, log) in logs.iter().enumerate() {
        if let Some(before) = logs[..index].last().filter(|before| !before.leads_to(log)) {
            let gap = Some(source.describe_gap(before, Some(log.slot)).into());
            let stamp = Stamp::new(log.slot, log.start.max(log.head_end));
            if turn_to(&mut last, Some(Item { gap, ..item(stamp, stamp, before.until_micros) })) {
                return Ok(None);
            }
        }
        let is_new = |stamp: Stamp| after < stamp && stamp <= log.end_stamp();
        for record in archive.index().commit_logs_of(source.id, log.slot)?.iter().filter(|file| file.last > after) {
            let (file, reference) = (archive.files().open(&record.file)?, Arc::new(record.file));
            for page in file.pages_where(commit_log::STAMP, |_, max| max > after.0.into()) {
                let rows = Rows::new(&file, page.clone());
                let listed = page.zip(rows.commits()?.into_iter().zip(rows.kinds()?));
                for (row, (commit, kind)) in listed.filter(|(_, (commit, _))| is_new(commit.stamp)) {
                    if last.as_ref().is_none_or(|last| last.stamp != commit.stamp) {
                        let next = item(commit.start(), commit.stamp, commit.time_micros);
                        if turn_to(&mut last, Some(Item { thread: commit.thread, outcome: commit.outcome, ..next })) {
                            return Ok(None);
                        }
                    }
                    last.iter_mut().for_each(|last| last.list(&reference, row, kind));
                }
            }
        }
    }
    let end = logs.last().map_or((after, 0), |log| (log.end_stamp().max(after), log.until_micros - skew_micros));
    Ok((!turn_to(&mut last, None)).then_some(end))
}

//! The end of the global log: its bytes, its commit log and the records that name them.

use std::time::Duration;

use rowback_formats::binlog::{LogAuthor, LogComposer};
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{Gtid, GtidOrigin, GtidSet, GtidTag, TableName, ddl};

use crate::catalog::{CommitLogFile, Cuts, Epoch, Keeping, LogFile, Origin, Record, SourceRecord};
use crate::files::commit_log::{Commit, CommitLogWriter, Effect, Kind, Outcome, Statement};
use crate::files::raw_log;
use crate::stamp::Slot;
use crate::store::{Staging, Stowing};
use crate::upkeep::micros_ago;
use crate::work::Jobs;
use crate::{Archive, Error, Result, Stamp};

/// A file ends at this size or this age, so that old ones can be let go of. It also ends where a shard's does.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_FILE_MICROS: i64 = 24 * 3600 * MICROS_PER_SECOND;

pub(super) struct GlobalLog {
    pub composer: LogComposer,
    pub cuts: Cuts,
    pub staging: Staging,
    author: LogAuthor,
    epoch: Epoch,
    file: LogFile,
    /// That of the transactions that are being written. It never goes back.
    time_micros: i64,
    /// How much later than a published time the next commit must be. Shards that log whole seconds have many at one.
    tick_micros: i64,
    /// Where the open transaction starts, and its thread.
    open: Option<(u64, u32)>,
    statements: CommitLogWriter,
    /// The last commit that has any.
    recorded: Stamp,
    /// The cuts before the first of `statements`, and after the last.
    opening: Cuts,
    file_bytes: usize,
    jobs: Jobs<Record>,
    records: Vec<Record>,
    pub transactions: u64,
}

impl GlobalLog {
    /// Goes on in the `last` file, or else begins the first at `time_micros`.
    pub(super) fn open(
        archive: &Archive,
        source: &SourceRecord,
        last: Option<LogFile>,
        cuts: Cuts,
        time_micros: i64,
    ) -> Result<Self> {
        let identified =
            source.epochs.first().and_then(|it| Some((it, it.server_id?, it.server_uuid.as_ref()?.parse().ok()?)));
        let (epoch, server_id, uuid) =
            identified.ok_or_else(|| Error::Unreadable("the global source has no identity".into()))?;
        let author = LogAuthor { server_id, uuid, flavor: source.flavor, server_version: source.server_version };
        let tick_micros = (!source.logs_whole_seconds()).into();
        let file = last.unwrap_or_else(|| new_file(epoch.base + 1, GtidSet::default(), time_micros));
        let [first, next] =
            [&file.previous_gtids, &file.executed()].map(|set| set.last().map_or(1, |last| last.number + 1));
        let time_micros = time_micros.max(file.until_micros + tick_micros);
        let mut log = Self {
            composer: LogComposer::new(author, file.end, first..next, time_micros),
            opening: cuts.clone(),
            cuts,
            staging: archive.staging(Stowing::TAIL),
            author,
            epoch: epoch.clone(),
            file,
            time_micros,
            tick_micros,
            open: None,
            recorded: Stamp::ZERO,
            statements: CommitLogWriter::default(),
            file_bytes: archive.budget().file_bytes,
            jobs: Jobs::new(archive.budget()),
            records: Vec::new(),
            transactions: 0,
        };
        if log.file.end == 0 {
            log.write_head();
        }
        Ok(log)
    }

    pub(super) fn time_micros(&self) -> i64 {
        self.time_micros
    }

    pub(super) fn end(&self) -> Stamp {
        Stamp::new(self.file.slot, self.composer.end())
    }

    pub(super) fn executed(&self) -> GtidSet {
        self.file.executed()
    }

    /// Comes before the transactions that some shards' commits of this time make.
    pub(super) fn advance(&mut self, time_micros: i64, has_shard_rotated: bool) -> Result<()> {
        self.time_micros = self.time_micros.max(time_micros);
        let is_due =
            self.composer.end() >= MAX_FILE_BYTES || self.time_micros - self.file.from_micros >= MAX_FILE_MICROS;
        if (is_due || has_shard_rotated) && !self.file.gtids.is_empty() {
            self.composer.rotate(&self.epoch.file_name(self.file.slot + 1));
            self.file.closed = true;
            self.flush()?;
            let number = self.composer.next_number();
            self.composer = LogComposer::new(self.author, 0, number..number, self.time_micros);
            self.file = new_file(self.file.slot + 1, self.file.executed(), self.time_micros);
            self.write_head();
        }
        Ok(())
    }

    /// Begins a transaction, unless one is open.
    #[inline]
    pub(super) fn begin(&mut self, thread: u32) {
        if self.open.is_none() {
            self.open = Some((self.composer.end(), thread));
            self.composer.begin(self.time_micros, thread);
        }
    }

    /// Ends the open transaction, if there is one. Its statements are to be recorded next.
    pub(super) fn commit(&mut self, origins: Vec<Origin>, has_rows: bool) -> Result<Option<Commit>> {
        let Some((start, thread)) = self.open.take() else { return Ok(None) };
        self.composer.commit(has_rows);
        self.close(start, thread, origins).map(Some)
    }

    /// Writes and records a transaction of one statement, and says where it ends.
    pub(super) fn ddl(
        &mut self,
        sql: &[u8],
        context: &ddl::Context,
        tables: &[TableName],
        is_on_database: bool,
    ) -> Result<Stamp> {
        let start = self.composer.end();
        self.composer.ddl(self.time_micros, sql, context, is_on_database);
        let commit = self.close(start, 0, Vec::new())?;
        for table in tables.iter().map(Some).chain(tables.is_empty().then_some(None)) {
            let effect = Effect::without_rows(Kind::Ddl);
            self.record(&commit, Statement { number: 1, table, effect, sql: Some(sql), context: Some(context) })?;
        }
        Ok(commit.stamp)
    }

    #[inline]
    pub(super) fn record(&mut self, commit: &Commit, statement: Statement<'_>) -> Result<()> {
        if self.statements.is_full_before(commit, statement.number, self.file_bytes) {
            self.end_commit_log()?;
        }
        self.statements.push(commit, statement);
        if std::mem::replace(&mut self.recorded, commit.stamp) != commit.stamp {
            commit.origins.iter().for_each(|origin| origin.add_to(&mut self.cuts));
        }
        Ok(())
    }

    /// Stores the bytes so far, if they are many.
    #[inline]
    pub(super) fn spill(&mut self) -> Result<()> {
        if self.composer.held_bytes() >= self.file_bytes { self.end_piece() } else { Ok(()) }
    }

    /// The records of all that has been written since the last call. No commit up to `until_micros` is still to come.
    pub(super) fn take_records(&mut self, until_micros: i64) -> Result<Vec<Record>> {
        self.file.until_micros = self.file.until_micros.max(until_micros);
        self.time_micros = self.time_micros.max(self.file.until_micros + self.tick_micros);
        self.flush()?;
        while let Some(record) = self.jobs.pop()? {
            self.records.push(record);
        }
        Ok(std::mem::take(&mut self.records))
    }

    /// The records that go, and those that change, as the files that ended `age` ago are let go of.
    pub(super) fn release(&self, archive: &Archive, source: &SourceRecord, age: Duration) -> Result<[Vec<Record>; 2]> {
        let (until_micros, [mut removed, mut changed]) = (micros_ago(age), [Vec::new(), Vec::new()]);
        for mut log in archive.index().logs(source.id)? {
            if log.closed && log.raw_end > 0 && log.until_micros <= until_micros {
                removed.extend(archive.index().raw_logs_of(source.id, log.slot)?.into_iter().map(Record::RawLog));
                log.forget_raw();
                changed.push(Record::Log(log));
            }
        }
        Ok([removed, changed])
    }

    fn write_head(&mut self) {
        self.composer.head();
        self.file.head_end = self.composer.end();
    }

    fn close(&mut self, start: u64, thread: u32, origins: Vec<Origin>) -> Result<Commit> {
        let origin = GtidOrigin::MySql { server: self.author.uuid, tag: GtidTag::default() };
        let gtid = Gtid { origin, number: self.composer.next_number() - 1 };
        self.file.gtids.insert(gtid);
        (self.file.until_micros, self.transactions) = (self.time_micros, self.transactions + 1);
        self.spill()?;
        Ok(Commit {
            stamp: self.end(),
            size_bytes: self.composer.end() - start,
            time_micros: self.time_micros,
            gtid: Some(gtid),
            thread,
            outcome: Outcome::Committed,
            is_non_transactional: false,
            origins,
        })
    }

    fn flush(&mut self) -> Result<()> {
        self.end_piece()?;
        self.end_commit_log()?;
        (self.file.end, self.file.raw_end) = (self.composer.end(), self.composer.end());
        self.records.push(Record::Log(self.file.clone()));
        Ok(())
    }

    fn end_piece(&mut self) -> Result<()> {
        let ((offset, bytes), staging) = (self.composer.take_settled(), self.staging.clone());
        let from = Stamp::new(self.file.slot, offset);
        if bytes.is_empty() {
            Ok(())
        } else {
            self.start(move || raw_log::pack(&bytes, from, &staging).map(Record::RawLog))
        }
    }

    fn end_commit_log(&mut self) -> Result<()> {
        if self.statements.is_empty() {
            return Ok(());
        }
        let (statements, staging) = (std::mem::take(&mut self.statements), self.staging.clone());
        let opening = std::mem::replace(&mut self.opening, self.cuts.clone());
        self.start(move || Ok(Record::CommitLog(CommitLogFile { opening, ..statements.write(&staging)? })))
    }

    fn start(&mut self, job: impl FnOnce() -> Result<Record> + Send + 'static) -> Result<()> {
        self.jobs.push(job).map(|done| self.records.extend(done))
    }
}

fn new_file(slot: Slot, previous_gtids: GtidSet, time_micros: i64) -> LogFile {
    LogFile {
        slot,
        previous_gtids,
        from_micros: time_micros,
        until_micros: time_micros - 1,
        keeping: Keeping::ForAWhile,
        ..LogFile::default()
    }
}

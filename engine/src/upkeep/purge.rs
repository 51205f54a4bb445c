//! Deleting a table of the recycle bin from every object that has its rows.

use std::time::Duration;

use itertools::Itertools;
use rowback_formats::TableName;
use serde::Serialize;

use crate::catalog::{Base, Cause, CommitLogFile, Entry, Era, Halt, Keeping, LogFile, Logs, Record, SourceId, TableId};
use crate::files::commit_log::{Kind, Rows};
use crate::store::{ObjectKind, Stowing};
use crate::{Archive, Error, LostTable, Result, Source, Stamp};

const FILES_PER_ENTRY: usize = 256;

/// What purging one entry of the recycle bin would do.
#[derive(Clone, Debug, Serialize)]
pub struct PurgePlan {
    pub table: LostTable,
    /// The row versions and changes of its whole history.
    pub versions: u64,
    pub bytes: u64,
    /// The log files whose kept bytes go too, as they have its rows.
    pub raw_logs: Vec<String>,
    #[serde(skip)]
    source: SourceId,
    #[serde(skip)]
    lineage: Lineage,
}

/// The tables that have held an entry's rows, as an online schema change passes them on, and since when.
#[derive(Clone, Debug)]
struct Lineage {
    tables: Vec<TableId>,
    after: Option<Stamp>,
}

/// The eras of an entry, and what else has their rows.
struct Traces {
    eras: Vec<Era>,
    files: Vec<Record>,
    logs: Vec<LogFile>,
    /// The commit logs that list changes to them.
    listings: Vec<CommitLogFile>,
    /// The end of the entry before, and its own.
    stamps: (Stamp, Stamp),
    names: Vec<TableName>,
}

impl Source {
    pub fn plan_purge(&self, table: LostTable) -> Result<PurgePlan> {
        if self
            .archive()
            .index()
            .merge()?
            .is_some_and(|(_, it)| self.is_global() || it.shards.contains_key(self.name()))
        {
            let why = "rows cannot be purged from shards, as the global log has them too\n  try:   rowback expire";
            return Err(Error::Usage(why.into()));
        }
        let (until, last) = (table.lost_at.stamp, self.archive().index().era(self.record().id, table.era)?);
        let eras = last.map_or(Ok(Vec::new()), |last| self.eras_leading_to(last, until.previous()))?;
        let losses = eras.iter().filter(|era| era.loses_rows()).map(Era::end_stamp);
        let after = losses.filter(|end| *end < until).max();
        let tables = eras.iter().filter(|era| Some(era.end_stamp()) > after).map(|era| era.table).unique().collect();
        let lineage = Lineage { tables, after };
        let Traces { files, logs, .. } = self.archive().traces(self.record().id, until, &lineage)?;
        let kept = logs.iter().filter(|log| log.raw_end > 0);
        Ok(PurgePlan {
            versions: files.iter().map(Record::row_count).sum(),
            bytes: files.iter().filter_map(Record::file).map(|file| file.length).sum(),
            raw_logs: kept.filter_map(|log| self.record().file_name(log.slot)).collect(),
            source: self.record().id,
            lineage,
            table,
        })
    }
}

impl Archive {
    /// Deletes at once, with no grace for readers, and counts the objects.
    pub fn purge(&self, plan: &PurgePlan) -> Result<u64> {
        let (source, staging) = (plan.source, self.staging(Stowing::ALONE));
        self.revise(&staging, || {
            let (mut head, traces) =
                (self.index().head(source)?, self.traces(source, plan.table.lost_at.stamp, &plan.lineage)?);
            let (mut removed, mut added) = (traces.files.clone(), Vec::new());
            for era in &traces.eras {
                let halt = Some(Halt { stamp: era.from, cause: Cause::Purged });
                added.push(Record::Era(Era { halt, doubts: Vec::new(), ..era.clone() }));
            }
            for log in &traces.logs {
                removed.extend(self.index().raw_logs_of(source, log.slot)?.into_iter().map(Record::RawLog));
                added.push(Record::Log(LogFile { raw_end: 0, keeping: Keeping::Never, ..log.clone() }));
            }
            for listing in &traces.listings {
                let blanked =
                    self.merge_commit_logs(std::slice::from_ref(listing), &staging, |commit, statement| {
                        // A statement has its text on the row of each table that it changed.
                        let names_it =
                            |sql: &&[u8]| traces.names.iter().any(|name| contains(sql, name.table.as_bytes()));
                        let is_its = statement.table.is_some_and(|table| traces.names.contains(table));
                        if traces.spans(commit.stamp)
                            && statement.effect.kind != Kind::Ddl
                            && statement.effect.kind != Kind::Lost
                        {
                            statement.sql.take_if(|sql| is_its || names_it(&&**sql));
                            statement.context = statement.context.filter(|_| statement.sql.is_some());
                        }
                        true
                    })?;
                added.extend(blanked.map(Record::CommitLog));
                removed.push(Record::CommitLog(listing.clone()));
            }
            Ok((source, Some(Entry::replacing(source, removed, added).revising(source, &mut head)), ()))
        })?;
        self.repack(source)?;
        // Entries and checkpoints have samples of keys. Each checkpoint deletes what lies before the last.
        for _ in 0..3 {
            self.commit(&Entry::empty(), &staging)?;
            self.index().checkpoint(self.store(), 1)?;
        }
        self.collect(Duration::ZERO)
    }

    fn traces(&self, source: SourceId, until: Stamp, Lineage { tables, after }: &Lineage) -> Result<Traces> {
        let (index, after) = (self.index(), *after);
        let mut eras: Vec<Era> = tables.iter().map(|table| index.eras_of(source, *table)).flatten_ok().try_collect()?;
        eras.retain(|era| {
            Some(era.end_stamp()) > after && (era.end_stamp() <= until || Some(&era.table) != tables.last())
        });
        let created =
            eras.iter().min_by_key(|era| era.from).filter(|era| era.base == Base::Empty).map(|era| era.from.previous());
        let names = eras.iter().flat_map(|era| &era.shapes).map(|shape| shape.name.clone()).unique().collect();
        let files = eras.iter().map(|era| index.era_files(source, era.id).map(|files| files.into_records(era.id)));
        let (files, stamps) = (files.flatten_ok().try_collect()?, (after.max(created).unwrap_or_default(), until));
        let mut traces = Traces { eras, files, logs: Vec::new(), listings: Vec::new(), stamps, names };
        for listing in index.commit_logs(source)?.into_iter().filter(|it| it.last > stamps.0 && it.first <= until) {
            let mut is_listed = false;
            for rows in Rows::blocks(self.files().open(&listing.file)?) {
                let (commits, statements) = (rows.commits()?, rows.statements()?);
                is_listed |= commits.iter().enumerate().any(|(row, commit)| {
                    let statement = statements.get(row);
                    let is_its = statement.table.is_some_and(|table| traces.names.contains(table));
                    is_its && statement.effect.kind != Kind::Ddl && traces.spans(commit.stamp)
                });
            }
            traces.listings.extend(is_listed.then_some(listing));
        }
        let logs = Logs::new(index.logs(source)?);
        traces.logs =
            traces.listings.iter().map(|it| it.first.slot()).dedup().filter_map(|it| logs.get(it).cloned()).collect();
        Ok(traces)
    }

    /// Copies every file that is in a pack, where it may lie beside purged ones, or ones that had been replaced.
    fn repack(&self, source: SourceId) -> Result<()> {
        self.until_unopposed(|| {
            let mut records = self.index().file_records(source, &self.index().eras(source)?)?;
            records.retain(|record| record.file().is_some_and(|file| file.object.kind == ObjectKind::Pack));
            for records in records.chunks(FILES_PER_ENTRY) {
                let (staging, mut copies) = (self.staging(Stowing::BULK), records.to_vec());
                for (kind, file) in copies.iter_mut().filter_map(Record::file_mut) {
                    let bytes = self.store().get_tails(&[(*file, 0)])?.concat();
                    *file = staging.add(kind, bytes, file.footer as usize)?;
                }
                if !self.commit(&Entry::replacing(source, records.to_vec(), copies), &staging)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }
}

impl Traces {
    fn spans(&self, stamp: Stamp) -> bool {
        self.stamps.0 < stamp && stamp <= self.stamps.1
    }
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len().max(1)).any(|window| window.eq_ignore_ascii_case(word))
}

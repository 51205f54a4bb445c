//! Compaction: folding runs into tiles, so that a read costs what the table weighed at its time.

mod audit;
mod doubt;
mod era;
mod split;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use self::audit::Mismatch;
use self::era::EraCompaction;
use crate::catalog::{Change, Entry, EraId, Logs, Precondition, Record, SourceId};
use crate::key::KeyRange;
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Progress, Result, Unit};

/// An entry is committed once this many files are replaced, so that an interruption loses little.
const FILES_PER_ENTRY: usize = 4096;

#[derive(Clone, Debug)]
pub struct CompactOptions {
    /// The most row versions in a tile. By default tiles are bounded by size.
    pub tile_rows: Option<usize>,
    /// How long a replaced file stays for readers that planned before it was replaced.
    pub grace: Duration,
}

impl Default for CompactOptions {
    fn default() -> Self {
        Self { tile_rows: None, grace: Duration::from_secs(3600) }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CompactReport {
    pub runs_folded: u64,
    pub tiles_written: u64,
    pub bytes_written: u64,
    pub objects_deleted: u64,
    /// Evidence of writes that bypassed the log. Those rows are suspect from now on.
    pub findings: Vec<String>,
}

/// Files that are to take the place of others.
struct Replacement {
    era: EraId,
    mismatches: Vec<(KeyRange, Mismatch)>,
    removed: Vec<Record>,
    added: Vec<Record>,
}

impl Archive {
    /// No answer changes, and other processes can read, ingest and compact meanwhile.
    pub fn compact(&self, options: &CompactOptions, progress: &dyn Progress) -> Result<CompactReport> {
        self.existing_sources()?;
        let mut report = CompactReport::default();
        for source in self.index().sources()? {
            // Another compactor got there first if an entry fails. What it left is then looked at again.
            while !self.compact_source(source.id, options, progress, &mut report)? {}
        }
        let grace_micros = i64::try_from(options.grace.as_micros()).unwrap_or(i64::MAX);
        for object in self.index().dead_objects(chrono::Utc::now().timestamp_micros().saturating_sub(grace_micros))? {
            report.objects_deleted += u64::from(self.store().delete(&object.path())?);
            self.index().forget_object(&object)?;
        }
        Ok(report)
    }

    fn compact_source(
        &self,
        source: SourceId,
        options: &CompactOptions,
        progress: &dyn Progress,
        report: &mut CompactReport,
    ) -> Result<bool> {
        let staging = Staging::new(self.store().clone());
        let (mut compactions, logs) = (Vec::new(), Logs::new(self.index().logs(source)?));
        for era in self.index().eras(source)? {
            compactions.extend(EraCompaction::new(self, (source, &logs), era.id, options, &staging)?);
        }
        progress.begin("compacting", compactions.iter().map(EraCompaction::run_rows).sum(), Unit::Rows);
        // A large era spreads over the cores by itself. Small ones go side by side.
        let (small, large): (Vec<_>, Vec<_>) = compactions.into_iter().partition(EraCompaction::is_one_job);
        for compaction in large {
            if !self.replace(source, vec![compaction.run(progress)?], &staging, report)? {
                return Ok(false);
            }
        }
        for group in &itertools::Itertools::chunks(small.into_iter(), FILES_PER_ENTRY) {
            let group = group.inspect(|compaction| progress.advance(compaction.run_rows()));
            let replacements = Jobs::map(self.budget(), group, EraCompaction::run_as_one_job)?;
            if !self.replace(source, replacements, &staging, report)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn replace(
        &self,
        source: SourceId,
        replacements: Vec<Replacement>,
        staging: &Staging,
        report: &mut CompactReport,
    ) -> Result<bool> {
        let (mut removed, mut added, mut findings) = (Vec::new(), Vec::new(), Vec::new());
        let mut doubted = BTreeMap::new();
        let mut record = self.index().sources()?.into_iter().find(|record| record.id == source);
        for replacement in replacements {
            removed.extend(replacement.removed);
            added.extend(replacement.added);
            if let Some(record) = record.as_ref().filter(|_| !replacement.mismatches.is_empty()) {
                for era in self.cast_doubt(record, replacement.era, replacement.mismatches, &mut findings)? {
                    let doubts = &mut doubted.entry(era.id).or_insert_with(|| era.clone()).doubts;
                    doubts.extend(era.doubts.into_iter().filter(|doubt| !doubts.contains(doubt)).collect::<Vec<_>>());
                }
            }
        }
        let mut requires: Vec<_> = removed.iter().filter_map(Record::file).map(Precondition::Holds).collect();
        // Changing an era is an ingest's business, and is done as one would do it.
        if let Some(mut record) = record.take().filter(|_| !findings.is_empty()) {
            requires.push(Precondition::Revision(source, record.revision));
            record.revision += 1;
            added.extend(doubted.into_values().map(Record::Era).chain([Record::Source(record)]));
        }
        let removals = removed.iter().cloned().map(|record| Change::Remove(source, record));
        let changes = removals.chain(added.iter().cloned().map(|record| Change::Put(source, record))).collect();
        if !removed.is_empty() && !self.commit(&Entry::new(requires, changes), staging)? {
            return Ok(false);
        }
        report.findings.append(&mut findings);
        report.runs_folded += removed.iter().filter(|record| matches!(record, Record::Run(..))).count() as u64;
        report.tiles_written += added.iter().filter(|record| matches!(record, Record::Tile(..))).count() as u64;
        report.bytes_written += added.iter().filter_map(Record::file).map(|file| file.length).sum::<u64>();
        Ok(true)
    }
}

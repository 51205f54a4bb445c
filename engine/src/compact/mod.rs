//! Compaction: folding runs into tiles, so that a read costs what the table weighed at its time.

mod era;
mod split;

use std::time::Duration;

use serde::Serialize;

use self::era::EraCompaction;
use crate::catalog::{Change, Entry, Precondition, Record, SourceId};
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
}

/// Files that are to take the place of others.
#[derive(Default)]
struct Replacement {
    removed: Vec<Record>,
    added: Vec<Record>,
}

impl Archive {
    /// No answer changes, and other processes can read, ingest and compact meanwhile.
    pub fn compact(&self, options: &CompactOptions, progress: &dyn Progress) -> Result<CompactReport> {
        self.source(None).map(drop).or_else(|error| if self.sources()?.is_empty() { Err(error) } else { Ok(()) })?;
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
        let mut compactions = Vec::new();
        for era in self.index().eras(source)? {
            compactions.extend(EraCompaction::new(self, source, era.id, options, &staging)?);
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
        let (removed, added): (Vec<_>, Vec<_>) =
            replacements.into_iter().map(|files| (files.removed, files.added)).unzip();
        let (removed, added) = (removed.concat(), added.concat());
        let requires = removed.iter().filter_map(Record::file).map(Precondition::Holds).collect();
        let removals = removed.iter().cloned().map(|record| Change::Remove(source, record));
        let entry = Entry::new(
            requires,
            removals.chain(added.iter().cloned().map(|record| Change::Put(source, record))).collect(),
        );
        if !removed.is_empty() && !self.commit(&entry, staging)? {
            return Ok(false);
        }
        report.runs_folded += removed.iter().filter(|record| matches!(record, Record::Run(..))).count() as u64;
        report.tiles_written += added.iter().filter(|record| matches!(record, Record::Tile(..))).count() as u64;
        report.bytes_written += added.iter().filter_map(Record::file).map(|file| file.length).sum::<u64>();
        Ok(true)
    }
}

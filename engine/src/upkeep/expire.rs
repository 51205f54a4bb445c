//! Expiring history: the horizon moves first, and then what lies wholly below it is removed.

use std::collections::HashSet;
use std::time::Duration;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use rowback_formats::TableName;
use serde::Serialize;

use super::micros_ago;
use crate::catalog::{Entry, Era, Horizon, LogFile, Logs, Record, SourceId, Tile};
use crate::compact::Folding;
use crate::files::{FieldId, merge_range};
use crate::key::KeyRange;
use crate::store::{ObjectKind, Staging, Stowing};
use crate::work::Jobs;
use crate::{Archive, CompactReport, Point, Progress, Result, Source, Stamp};

const ERAS_PER_ENTRY: usize = 256;

/// What expiring one source would do.
#[derive(Clone, Debug, Serialize)]
pub struct ExpiryPlan {
    pub source: String,
    /// The earliest point that stays.
    pub horizon: Point,
    /// The tables that were dropped or truncated by then, whose rows go altogether.
    pub ended_tables: u64,
    /// Those that had stopped being known by then, and so lose all of their rows too.
    pub lapsed_tables: Vec<TableName>,
    /// The files that go whole, and the row versions in them. Others are rewritten.
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
    #[serde(skip)]
    target: (SourceId, Horizon),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ExpiryReport {
    pub files_removed: u64,
    pub tiles_rewritten: u64,
    pub objects_deleted: u64,
    /// As [`CompactReport::findings`].
    pub findings: Vec<String>,
}

impl Source {
    /// `None` if nothing is known to be older than `age`.
    pub fn plan_expiry(&self, age: Duration) -> Result<Option<ExpiryPlan>> {
        let (archive, source) = (self.archive(), self.record().id);
        let stored = Some(archive.index().head(source)?.horizon).filter(|stored| stored.stamp > Stamp::ZERO);
        // An expiry that was interrupted is finished.
        let horizon = self.horizon_at(micros_ago(age))?.into_iter().chain(stored).max_by_key(|horizon| horizon.stamp);
        let horizon = horizon.map(|horizon| archive.sparing_the_merge(source, horizon, false)).transpose()?;
        let Some(horizon) = horizon.filter(|horizon| horizon.stamp > Stamp::ZERO) else { return Ok(None) };
        let mut spare = archive.spare_records(source, horizon.stamp)?;
        for era in archive.index().eras(source)?.iter().filter(|era| era.end_stamp() > horizon.stamp) {
            let sealed = archive.index().tiles(source, era.id)?.into_iter().filter(|tile| tile.until <= horizon.stamp);
            spare.extend(sealed.map(|tile| Record::Tile(era.id, tile)));
        }
        let files = spare.iter().filter_map(|record| Some((record.file()?, record.row_count()))).unique().collect_vec();
        let is_ended = |record: &&Record| matches!(record, Record::Era(era) if !era.is_left_out() && era.loses_rows());
        let emptied: HashSet<_> =
            spare.iter().filter_map(|it| if let Record::Tile(era, _) = it { Some(*era) } else { None }).collect();
        let eras = archive.index().eras(source)?;
        let (known, lapsed): (Vec<_>, Vec<_>) = eras
            .iter()
            .filter(|era| era.end_stamp() > horizon.stamp)
            .partition(|era| era.known_until(self.logs()).max(era.exact_from) >= horizon.stamp);
        let known: HashSet<_> = known.iter().map(|era| &era.last_shape().name).collect();
        let lapsed = lapsed.iter().filter(|era| emptied.contains(&era.id)).map(|era| &era.last_shape().name);
        Ok(Some(ExpiryPlan {
            lapsed_tables: lapsed.filter(|name| !known.contains(name)).unique().cloned().collect(),
            source: self.name().into(),
            horizon: self.describe(horizon.stamp)?,
            ended_tables: spare.iter().filter(is_ended).count() as u64,
            files: files.len() as u64,
            rows: files.iter().map(|(_, rows)| rows).sum(),
            bytes: files.iter().map(|(file, _)| file.length).sum(),
            target: (source, horizon),
        }))
    }
}

impl Archive {
    /// Every point from the horizon on stays whole. Removed files are deleted once `grace` is over.
    pub fn expire(&self, plan: &ExpiryPlan, grace: Duration, progress: &dyn Progress) -> Result<ExpiryReport> {
        let (source, horizon) = plan.target;
        let mut report = self.expire_until(source, horizon, progress)?;
        report.objects_deleted = self.collect(grace)?;
        Ok(report)
    }

    pub(crate) fn expire_until(
        &self,
        source: SourceId,
        horizon: Horizon,
        progress: &dyn Progress,
    ) -> Result<ExpiryReport> {
        let (horizon, mut report) = (self.sparing_the_merge(source, horizon, true)?, ExpiryReport::default());
        self.until_unopposed(|| {
            self.move_horizon(source, horizon).map(|removed| report.files_removed = removed).map(|()| true)
        })?;
        let outdated = self.index().runs(source)?.into_iter().filter(|(_, run)| run.first <= horizon.stamp);
        let (eras, mut folded) = (outdated.map(|(era, _)| era).dedup().collect_vec(), CompactReport::default());
        self.fold(source, &eras, Folding { forced_until: horizon.stamp, ..Folding::default() }, progress, &mut folded)?;
        for eras in self.index().eras(source)?.chunks(ERAS_PER_ENTRY) {
            self.until_unopposed(|| self.trim_tiles(source, eras, horizon.stamp, &mut report))?;
        }
        Ok(ExpiryReport { findings: folded.findings, ..report })
    }

    /// A shard keeps all that has yet to be merged. It also keeps what the points of the global log need, but those
    /// may expire between a plan and its run.
    pub(super) fn sparing_the_merge(&self, source: SourceId, horizon: Horizon, spares_points: bool) -> Result<Horizon> {
        let sources = self.sources()?;
        let shard = sources.iter().find(|shard| shard.record().id == source);
        let Some(((global, merge), shard)) = sources.first().and_then(|it| Some((it, it.merge()?))).zip(shard) else {
            return Ok(horizon);
        };
        let needed = if spares_points { global.earliest_stamp_needed_of(source)? } else { Stamp::OPEN };
        let stamp = merge.needs_log_from(shard.name()).min(needed);
        Ok(match stamp < horizon.stamp {
            true if stamp > shard.horizon() => {
                Horizon { stamp, time_micros: shard.describe(stamp)?.time_micros.unwrap_or(0) }
            }
            true => self.index().head(source)?.horizon,
            false => horizon,
        })
    }

    /// Counts the files that go with it.
    fn move_horizon(&self, source: SourceId, horizon: Horizon) -> Result<u64> {
        let staging = self.staging(Stowing::ALONE);
        self.revise(&staging, || {
            let mut head = self.index().head(source)?;
            if head.horizon.stamp >= horizon.stamp {
                return Ok((source, None, 0));
            }
            let (mut removed, mut added) = (self.spare_records(source, horizon.stamp)?, Vec::new());
            let files = removed.iter().filter_map(Record::file).count() as u64;
            for log in self.index().commit_logs_of(source, horizon.stamp.slot())? {
                if log.first < horizon.stamp && horizon.stamp <= log.last {
                    let kept = self
                        .merge_commit_logs(std::slice::from_ref(&log), &staging, |it, _| it.stamp >= horizon.stamp)?;
                    head.horizon_gtids.union_with(
                        &log.gtids.difference(&kept.as_ref().map(|it| it.gtids.clone()).unwrap_or_default()),
                    );
                    added.extend(kept.map(Record::CommitLog));
                    removed.push(Record::CommitLog(log));
                } else if log.last < horizon.stamp {
                    head.horizon_gtids.union_with(&log.gtids);
                }
            }
            for mut log in
                self.index().logs(source)?.into_iter().filter(|log| log.raw_end > 0 && is_spare(log, horizon.stamp))
            {
                log.forget_raw();
                added.push(Record::Log(log));
            }
            head.horizon = horizon;
            Ok((source, Some(Entry::replacing(source, removed, added).revising(source, &mut head)), files))
        })
    }

    /// What no point from `horizon` on needs, but for the tiles of eras that go on.
    fn spare_records(&self, source: SourceId, horizon: Stamp) -> Result<Vec<Record>> {
        let (index, mut spare) = (self.index(), Vec::new());
        let logs = Logs::new(index.logs(source)?);
        for era in index.all_eras(source)? {
            let has_ended = era.end_stamp() <= horizon;
            // One that is not known any more keeps its record, so that its name is still refused.
            if has_ended || era.known_until(&logs).max(era.exact_from) < horizon {
                spare.extend(index.era_files(source, era.id)?.into_records(era.id));
            }
            spare.extend(has_ended.then_some(Record::Era(era)));
        }
        spare.extend(index.commit_logs(source)?.into_iter().filter(|log| log.last < horizon).map(Record::CommitLog));
        spare
            .extend(index.syncpoints(source)?.into_iter().filter(|point| point.stamp < horizon).map(Record::Syncpoint));
        for log in logs.files().filter(|log| log.raw_end > 0 && is_spare(log, horizon)) {
            spare.extend(index.raw_logs_of(source, log.slot)?.into_iter().map(Record::RawLog));
        }
        Ok(spare)
    }

    /// Takes the versions that ended by the horizon out of the tiles.
    fn trim_tiles(&self, source: SourceId, eras: &[Era], horizon: Stamp, report: &mut ExpiryReport) -> Result<bool> {
        let (staging, mut outdated) = (self.staging(Stowing::BULK), Vec::new());
        for era in eras {
            let tiles = self.index().tiles(source, era.id)?.into_iter();
            outdated
                .extend(tiles.filter(|tile| tile.first_closed.min(tile.until) <= horizon).map(|tile| (era.id, tile)));
        }
        let (archive, writer) = (self.clone(), staging.clone());
        let added = Jobs::map(self.budget(), outdated.clone(), move |(era, tile)| {
            // Read after the tile was listed, the era has every column that it holds.
            let Some(record) = archive.index().era(source, era)?.filter(|_| tile.until > horizon) else {
                return Ok(None);
            };
            Ok(archive.trim(tile, &record, horizon, &writer)?.map(|tile| Record::Tile(era, tile)))
        })?;
        let (added, count) = (added.into_iter().flatten().collect_vec(), outdated.len() as u64);
        let (rewritten, removed) =
            (added.len() as u64, outdated.into_iter().map(|(era, tile)| Record::Tile(era, tile)).collect());
        let is_done = count == 0 || self.commit(&Entry::replacing(source, removed, added), &staging)?;
        if is_done {
            report.tiles_rewritten += rewritten;
            report.files_removed += count - rewritten;
        }
        Ok(is_done)
    }

    /// `None` if no version is left.
    fn trim(&self, tile: Tile, era: &Era, horizon: Stamp, staging: &Staging) -> Result<Option<Tile>> {
        let columns = era.all_columns();
        let Some(rows) = merge_range(self.files(), &[tile.file], &KeyRange::default(), &columns)? else {
            return Ok(None);
        };
        let ends = rows.field(FieldId::TO)?.as_primitive::<UInt64Type>();
        let first_closed = ends.iter().flatten().map(Stamp).filter(|end| *end > horizon).min().unwrap_or(Stamp::OPEN);
        let kept =
            rows.filter(&ends.iter().map(|end| Some(end.is_none_or(|end| end > horizon.0))).collect::<BooleanArray>())?;
        if kept.len() == 0 {
            return Ok(None);
        }
        let written = kept.write(ObjectKind::Tile, &columns, staging)?;
        Ok(Some(Tile { file: written.file, rows: written.rows, first_closed, ..tile }))
    }
}

/// Whether a file's raw log can go.
fn is_spare(log: &LogFile, horizon: Stamp) -> bool {
    log.slot < horizon.slot() && !log.has_undecided()
}

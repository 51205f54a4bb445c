//! Between the stamps of the global source and those of its shards.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::TableName;

use super::Source;
use crate::catalog::{CommitLogFile, Cut, Membership, Merge, Origin, SourceId};
use crate::files::commit_log::Rows;
use crate::{Error, Result, Stamp, Unknown};

/// A shard at a point of the global log.
pub struct ShardPoint {
    /// Through it and its archive, the tables at `stamp` have just the rows that the global point includes.
    pub source: Source,
    pub stamp: Stamp,
    /// The name of each one's union, and its own.
    pub tables: Vec<(TableName, TableName)>,
}

/// Makes a handle on a shard answer for a global point. A table that is asked for at `cut.through` then shows all of
/// the cut, with the XA commits that are ahead of that stamp.
pub(crate) struct PinnedCut {
    shard: SourceId,
    pub(super) cut: Cut,
    /// The tables that the shard has dropped or truncated by then, and their unions still have.
    pub(super) gone: HashMap<TableName, Cut>,
}

/// What one file of the global commit log takes from each shard.
pub(super) struct Tracks(HashMap<SourceId, Track>);

/// Origins with the stamps of their global commits.
#[derive(Default)]
struct Track {
    in_order: Vec<(Stamp, Origin)>,
    /// Those that are not the last of their cut's unbroken part, by their own stamps.
    others: Vec<(Stamp, Origin)>,
}

impl Source {
    /// Whether it is the one that shards are merged into.
    pub fn is_global(&self) -> bool {
        self.state.merge.is_some()
    }

    /// Those that are merged into it now, or about to be.
    pub fn shards(&self) -> Vec<Self> {
        self.past_and_present_shards().filter(|shard| !self.has_removed(shard.name())).collect()
    }

    pub fn has_removed(&self, shard: &str) -> bool {
        self.merge().is_some_and(|merge| merge.shards.get(shard) == Some(&Membership::Removed))
    }

    /// Those that have tables at a point of the global log.
    pub fn shards_at(&self, at: Stamp) -> Result<Vec<ShardPoint>> {
        let (eras, mut points) = (self.index().eras(self.record().id)?, Vec::new());
        let parts =
            eras.iter().filter(|era| era.spans(at)).flat_map(|era| era.union.parts.iter().map(move |part| (era, part)));
        let present = parts.filter(|(_, part)| part.since.0 <= at && part.until.is_none_or(|(until, _)| at < until));
        for (shard, parts) in present.into_group_map_by(|(_, part)| part.shard).into_iter().sorted_by_key(|(id, _)| *id)
        {
            let cut = self.cut(shard, at)?;
            let lasts = parts.iter().filter_map(|(_, part)| Some((part.fit_at(at).name.clone(), part.last.clone()?)));
            let (stamp, gone) = (cut.through, lasts.filter(|(_, last)| last.through < cut.through).collect());
            let tables = parts.iter().map(|(era, part)| (era.shape_at(at).name.clone(), part.fit_at(at).name.clone()));
            let source = Self { archive: self.archive.pinned_to(PinnedCut { shard, cut, gone }), ..self.shard(shard)? };
            points.push(ShardPoint { source, stamp, tables: tables.collect() });
        }
        Ok(points)
    }

    pub(super) fn pinned_cut_at(&self, stamp: Stamp) -> Option<&PinnedCut> {
        self.archive.pinned_cut().filter(|pinned| (pinned.shard, pinned.cut.through) == (self.record().id, stamp))
    }

    pub(crate) fn merge(&self) -> Option<&Merge> {
        self.state.merge.as_ref()
    }

    pub(super) fn past_and_present_shards(&self) -> impl Iterator<Item = Self> {
        self.state.shards.iter().map(|state| Self { state: state.clone(), ..self.clone() })
    }

    pub(super) fn with_shards(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.clone()).chain(self.past_and_present_shards())
    }

    pub(super) fn shard(&self, id: SourceId) -> Result<Self> {
        let shard = self.past_and_present_shards().find(|shard| shard.record().id == id);
        shard.ok_or_else(|| Error::Unreadable(format!("the global source names a shard {} that is not there", id.0)))
    }

    /// Until the shards have a moment in common, there is no point at all.
    pub(super) fn check_begun(&self) -> Result<()> {
        let Some(merge) = self.merge().filter(|_| self.logs().files().next().is_none()) else { return Ok(()) };
        let cause = merge.waiting.clone().unwrap_or_else(|| "their first snapshots are not all stored".into());
        let remedy = "rowback follow --shards, or --source-name for one shard's own history";
        Err(self.not_yet(Unknown::new("the shards have no common point yet", cause).with_remedy(remedy), true))
    }

    /// What a point of the global log includes of a shard.
    pub(crate) fn cut(&self, shard: SourceId, at: Stamp) -> Result<Cut> {
        let files = &self.state.commit_logs;
        if let Some(merge) = self.merge().filter(|_| files.last().is_none_or(|last| last.last <= at)) {
            return Ok(merge.cuts.get(&shard).cloned().unwrap_or_default());
        }
        let file = &files[files.partition_point(|file| file.first <= at).saturating_sub(1)];
        let (mut cut, tracks) = (file.opening.get(&shard).cloned().unwrap_or_default(), self.tracks(file)?);
        let Some(track) = tracks.0.get(&shard) else { return Ok(cut) };
        let earlier = &track.in_order[..track.in_order.partition_point(|(global, _)| *global <= at)];
        earlier.last().into_iter().for_each(|(_, origin)| cut.pass(origin.through));
        let later = &track.others[track.others.partition_point(|(_, origin)| origin.stamp <= cut.through)..];
        later.iter().filter(|(global, _)| *global <= at).for_each(|(_, origin)| cut.include(origin.stamp));
        Ok(cut)
    }

    /// The earliest state of a shard that any of its own points has.
    pub(crate) fn earliest_stamp_needed_of(&self, shard: SourceId) -> Result<Stamp> {
        let mut earliest = Stamp::OPEN;
        let eras = self.index().eras(self.record().id)?;
        let parts = eras.iter().filter(|era| era.end_stamp() > self.horizon()).flat_map(|era| &era.union.parts);
        let stays =
            parts.filter(|part| part.shard == shard && part.until.is_none_or(|(until, _)| until > self.horizon()));
        let firsts = stays.map(|part| (part.since.0.max(self.horizon()), part.last.as_ref().map(|last| last.through)));
        for (first, last) in firsts.unique() {
            earliest = earliest.min(self.cut(shard, first)?.through).min(last.unwrap_or(Stamp::OPEN));
        }
        Ok(earliest)
    }

    /// For each of a shard's stamps, which ascend: the first global commit that includes it, and how many statements
    /// come before its own there. [`Stamp::OPEN`] if none does yet, and [`Stamp::ZERO`] if that has expired.
    pub(crate) fn translate(&self, shard: SourceId, stamps: &[Stamp]) -> Result<Vec<(Stamp, u32)>> {
        let (files, mut found) = (&self.state.commit_logs, Vec::with_capacity(stamps.len()));
        let lacks = |file: &CommitLogFile, stamp| file.opening.get(&shard).is_none_or(|cut| !cut.contains(stamp));
        for (later, stamps) in &stamps.iter().chunk_by(|stamp| files.partition_point(|file| lacks(file, **stamp))) {
            let tracks = files[..later].last().map(|file| self.tracks(file)).transpose()?;
            found.extend(stamps.map(|stamp| match &tracks {
                Some(tracks) => tracks.0.get(&shard).and_then(|track| track.find(*stamp)).unwrap_or((Stamp::OPEN, 0)),
                None => (Stamp::ZERO, 0),
            }));
        }
        Ok(found)
    }

    fn tracks(&self, file: &CommitLogFile) -> Result<Arc<Tracks>> {
        if let Some(tracks) = self.state.tracks.get(&file.file) {
            return Ok(tracks);
        }
        let mut tracks = HashMap::<_, Track>::new();
        for (global, origin) in Rows::origins_in(&self.archive.files().open(&file.file)?)? {
            let track = tracks.entry(origin.shard).or_default();
            track.in_order.push((global, origin));
            track.others.extend((origin.stamp != origin.through).then_some((global, origin)));
        }
        tracks.values_mut().for_each(|track| track.others.sort_by_key(|(_, origin)| origin.stamp));
        let count: usize = tracks.values().map(|track| track.in_order.len() + track.others.len()).sum();
        let tracks = Arc::new(Tracks(tracks));
        self.state.tracks.put(file.file, tracks.clone(), count * size_of::<(Stamp, Origin)>());
        Ok(tracks)
    }
}

impl Track {
    fn find(&self, stamp: Stamp) -> Option<(Stamp, u32)> {
        let own = self.others.binary_search_by_key(&stamp, |(_, origin)| origin.stamp).ok().map(|at| &self.others[at]);
        let passing = || self.in_order.get(self.in_order.partition_point(|(_, origin)| origin.through < stamp));
        own.or_else(passing).map(|(global, origin)| (*global, origin.shift))
    }
}

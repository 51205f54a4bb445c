//! What the global source knows of its shards: how far each is merged, and whose tables make up its own.

use std::collections::BTreeMap;

use rowback_formats::{ColumnId, TableName};
use serde::{Deserialize, Serialize};

use super::SourceId;
use crate::{Ordinal, Stamp};

/// The name of the source that shards are merged into.
pub(crate) const GLOBAL_SOURCE: &str = "global";

/// Where the merge stands, at the end of the global log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Merge {
    /// As the user wrote them.
    pub routes: Vec<String>,
    pub shards: BTreeMap<String, Membership>,
    /// What the origins of all commits add up to.
    pub cuts: Cuts,
    /// What keeps it from going on, if that has lasted.
    pub waiting: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Membership {
    Joining,
    Merged(ShardProgress),
    Removed,
}

/// How much of a shard's log has been dealt with. That includes commits that left no trace in the global log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShardProgress {
    pub cut: Cut,
    /// The XA branches that are prepared within the cut, and not decided there.
    pub prepared: Vec<Prepare>,
    /// How many of the shard's snapshots have been looked at.
    pub marks: usize,
}

/// The transaction that has an XA branch's rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prepare {
    pub xid: String,
    pub start: Stamp,
    pub end: Stamp,
    pub time_micros: i64,
}

/// The commits of a shard that a point of the global log includes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cut {
    pub through: Stamp,
    /// In order: later commits of XA branches, which went with their first. Their locks kept the commits that they
    /// have passed off their rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<Stamp>,
}

pub(crate) type Cuts = BTreeMap<SourceId, Cut>;

/// A shard's commit that is part of a global one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub shard: SourceId,
    pub stamp: Stamp,
    /// How many statements come before its own.
    pub shift: u32,
    /// That of the shard's cut from here on.
    pub through: Stamp,
}

/// The shards' tables that an era of the global source is the union of. It has no files of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Union {
    pub parts: Vec<Part>,
    /// The shards' definitions that the table has taken on, in order.
    pub levels: Vec<Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Level {
    pub signature: u64,
    /// Where the table had that definition.
    pub stamp: Stamp,
}

/// One stay of a shard's table in a union.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub shard: SourceId,
    /// The statement that inserted the rows that it came with, or [`Ordinal::BASE`] at the start of the global log.
    pub since: (Stamp, Ordinal),
    /// The statement that deleted those that it left with.
    pub until: Option<(Stamp, Ordinal)>,
    /// Its last state on its shard, once it has left or is gone there.
    pub last: Option<Cut>,
    /// Set while it waits for the other shards to do the same.
    pub leaving: Option<Leaving>,
    /// Of its definition.
    pub signature: u64,
    /// Its place in [`Union::levels`], unless its definition is none of them.
    pub level: Option<usize>,
    /// In stamp order, and never empty.
    pub fits: Vec<Fit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leaving {
    pub how: Departure,
    pub since_micros: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Departure {
    Dropped,
    Truncated,
    Renamed,
}

/// A part's name on its shard from a global stamp on, and which of the union's columns each of its own is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub from: Stamp,
    pub name: TableName,
    pub columns: Vec<(String, Option<ColumnId>)>,
}

impl Merge {
    pub(crate) fn progress(&self, shard: &str) -> Option<&ShardProgress> {
        if let Some(Membership::Merged(progress)) = self.shards.get(shard) { Some(progress) } else { None }
    }

    /// From where it has yet to read a source's log.
    pub(crate) fn needs_log_from(&self, source: &str) -> Stamp {
        match self.shards.get(source) {
            Some(Membership::Joining) => Stamp::ZERO,
            Some(Membership::Merged(it)) => it.prepared.iter().map(|it| it.start).fold(it.cut.through, Stamp::min),
            Some(Membership::Removed) | None => Stamp::OPEN,
        }
    }
}

impl Cut {
    pub(crate) fn at(through: Stamp) -> Self {
        Self { through, ahead: Vec::new() }
    }

    #[inline]
    pub(crate) fn contains(&self, stamp: Stamp) -> bool {
        stamp <= self.through || self.ahead.binary_search(&stamp).is_ok()
    }

    /// Its last commit.
    pub(crate) fn reach(&self) -> Stamp {
        self.ahead.last().copied().unwrap_or(self.through)
    }

    pub(crate) fn pass(&mut self, through: Stamp) {
        self.through = self.through.max(through);
        self.ahead.retain(|stamp| *stamp > through);
    }

    pub(crate) fn include(&mut self, stamp: Stamp) {
        if !self.contains(stamp) {
            self.ahead.insert(self.ahead.partition_point(|other| *other < stamp), stamp);
        }
    }
}

impl Origin {
    pub(crate) fn add_to(&self, cuts: &mut Cuts) {
        let cut = cuts.entry(self.shard).or_default();
        cut.pass(self.through);
        cut.include(self.stamp);
    }
}

impl Union {
    /// Those whose rows it has now.
    pub(crate) fn present(&self) -> impl Iterator<Item = &Part> + Clone {
        self.parts.iter().filter(|part| part.until.is_none())
    }
}

impl Part {
    /// The first, for a stamp before its stay.
    pub(crate) fn fit_at(&self, stamp: Stamp) -> &Fit {
        &self.fits[self.fits.partition_point(|fit| fit.from <= stamp).saturating_sub(1)]
    }

    pub(crate) fn fit(&self) -> &Fit {
        self.fit_at(Stamp::OPEN)
    }
}

impl Fit {
    /// The place of its column that is the union's `id`.
    pub(crate) fn position(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|(_, own)| *own == Some(id))
    }
}

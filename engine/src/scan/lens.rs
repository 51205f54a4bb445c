//! Seeing a shard's versions as a point or an interval of the global log has them.

use arrow::buffer::BooleanBuffer;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Sight;
use crate::catalog::{Cut, SourceId};
use crate::files::Spans;
use crate::{Ordinal, Result, Source, Stamp};

/// It narrows down what a wider [`Sight`] of the shard's own has let through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Lens {
    /// The rows that are there after just these commits.
    Cut(Cut),
    /// It needs the global source's commit log, so it stays in the process that planned it.
    #[serde(skip)]
    Global(Box<Stay>),
}

/// A shard's table for as long as it is part of a union.
#[derive(Clone, Debug)]
pub(crate) struct Stay {
    pub global: Source,
    pub shard: SourceId,
    pub since: (Stamp, Ordinal),
    /// What the shard has done beyond this is not the union's.
    pub last: Option<Cut>,
    /// In global stamps.
    pub sight: Sight,
    /// Whether it begins or ends in the interval, which opens or closes all rows.
    pub is_partial: bool,
}

impl Lens {
    pub(super) fn needs_ordinals(&self) -> bool {
        matches!(self, Self::Global(stay) if stay.sight.needs_ordinals())
    }

    pub(super) fn look(&self, spans: &mut Spans, seen: &BooleanBuffer) -> Result<BooleanBuffer> {
        let wanted = match self {
            Self::Cut(cut) => BooleanBuffer::collect_bool(seen.len(), |row| {
                cut.contains(Stamp(spans.from[row])) && !cut.contains(Stamp(spans.to[row]))
            }),
            Self::Global(stay) => stay.translate(spans, seen).map(|()| stay.sight.look(spans, false))?,
        };
        Ok(seen & &wanted)
    }
}

impl Stay {
    fn translate(&self, spans: &mut Spans, seen: &BooleanBuffer) -> Result<()> {
        let is_its =
            |stamp: &Stamp| *stamp != Stamp::OPEN && self.last.as_ref().is_none_or(|last| last.contains(*stamp));
        let bounds = [&spans.from, &spans.to].map(|stamps| seen.set_indices().map(|row| Stamp(stamps[row])).dedup());
        let own = bounds.into_iter().flatten().filter(is_its).sorted_unstable().dedup().collect_vec();
        let global = self.global.translate(self.shard, &own)?;
        let move_bound = |stamps: &mut [u64], ordinals: &mut [u64], row: usize| {
            let (stamp, shift) = own.binary_search(&Stamp(stamps[row])).map_or((Stamp::OPEN, 0), |at| global[at]);
            stamps[row] = stamp.0;
            let logged = ordinals.get_mut(row).filter(|ordinal| **ordinal != Ordinal::BASE.0);
            logged.into_iter().for_each(|ordinal| *ordinal += Ordinal::first_of(shift).0);
            stamp
        };
        let (since, arrival) = self.since;
        for row in seen.set_indices() {
            if move_bound(&mut spans.from, &mut spans.from_ordinal, row) <= since {
                spans.from[row] = since.0;
                spans.from_ordinal.get_mut(row).into_iter().for_each(|ordinal| *ordinal = arrival.0);
            }
            if move_bound(&mut spans.to, &mut spans.to_ordinal, row) <= since {
                spans.to[row] = Stamp::ZERO.0;
            }
        }
        Ok(())
    }
}

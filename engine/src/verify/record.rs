//! Writing down what a comparison has proven, and what it has made suspect.

use std::collections::{HashMap, hash_map};

use itertools::Itertools;

use super::pass::Pass;
use super::{Outcome, TableComparison};
use crate::catalog::{Entry, Record, SyncpointRecord, Verification};
use crate::store::Stowing;
use crate::{Result, Source};

/// For each era, of those for the whole table and of the others.
const KEPT_SYNCPOINTS: usize = 8;

impl Pass<'_> {
    pub(super) fn record(&self, tables: &[TableComparison]) -> Result<()> {
        let source = self.witness.source()?;
        if !self.witness.is_replica {
            let wrong = tables.iter().filter(|table| !table.suspect.is_empty());
            let wrong = wrong.filter_map(|table| Some((table.archived.as_ref()?, &table.suspect[..]))).collect_vec();
            self.archive.doubt_as_surveyed(source.record(), &wrong)?;
        }
        self.add_syncpoints(&source, tables)
    }

    fn add_syncpoints(&self, source: &Source, tables: &[TableComparison]) -> Result<()> {
        let (time_micros, mut gtids, mut added) = (chrono::Utc::now().timestamp_micros(), HashMap::new(), Vec::new());
        for report in tables.iter().filter(|table| table.outcome == Outcome::Equal) {
            let Some(table) = &report.archived else { continue };
            let (stamp, replica) = (table.point(), self.witness.is_replica.then(|| "on a replica".to_owned()));
            if let hash_map::Entry::Vacant(place) = gtids.entry(stamp) {
                place.insert(source.gtids_at(stamp)?);
            }
            let scope = Some(report.scope.iter().chain(&replica).join(", ")).filter(|scope| !scope.is_empty());
            let verification = Some(Verification { time_micros, gtids: gtids[&stamp].clone(), scope });
            let (era, table, rows) = (table.last_era().id, report.table.clone(), report.rows);
            added.push(SyncpointRecord { era, table, stamp, rows, verification });
        }
        if added.is_empty() {
            return Ok(());
        }
        let stored =
            self.archive.index().syncpoints(source.record().id)?.into_iter().filter(|it| it.verification.is_some());
        let kinds = stored.into_group_map_by(|point| (point.era, point.is_whole()));
        let outdated = added.iter().filter_map(|point| kinds.get(&(point.era, point.is_whole())));
        let outdated = outdated.flat_map(|points| points.iter().rev().skip(KEPT_SYNCPOINTS - 1)).cloned().collect_vec();
        let [removed, added] = [outdated, added].map(|points| points.into_iter().map(Record::Syncpoint).collect());
        let entry = Entry::replacing(source.record().id, removed, added);
        self.archive.commit(&entry, &self.archive.staging(Stowing::TAIL)).map(drop)
    }
}

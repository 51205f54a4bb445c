//! The processes that share the archive, one step at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;
use rowback_formats::{GtidSet, Position};

use super::World;
use super::bank::{audit, table_name};
use super::store::FaultyStore;
use crate::catalog::{Sighting, SourceId};
use crate::compact::Folding;
use crate::follow::committer::{Committer, NextEntry};
use crate::follow::locate::Start;
use crate::ingest::Delivery;
use crate::server::Server;
use crate::store::Stowing;
use crate::{
    Archive, ArchiveOptions, CompactReport, Error, PointSpec, Result, ScanColumn, ScanPlan, ScanRequest, Source,
    TableFilter,
};

pub(super) const SOURCE: SourceId = SourceId(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Follower,
    /// Brings the same logs as files.
    Ingester,
    Compactor,
    Collector,
    Reader,
}

pub(super) struct Actor {
    pub role: Role,
    pub archive: Archive,
    store: Arc<FaultyStore>,
    committer: Committer,
    /// What a reader has planned, and will read in a later step.
    planned: Option<(usize, [ScanPlan; 2])>,
}

impl Actor {
    /// A new process, with no index.
    pub(super) fn start(role: Role, world: &Arc<World>) -> Result<Self> {
        let store = FaultyStore::new(world);
        let options = ArchiveOptions {
            store: Some(store.clone()),
            cache_dir: Some("/dev/null".into()),
            ..ArchiveOptions::new("simulated")
        };
        let archive = Archive::open(options)?.serial();
        Ok(Self {
            role,
            committer: Committer::new(archive.clone(), None, TableFilter::default()),
            archive,
            store,
            planned: None,
        })
    }

    /// Says whether the process lives on. Only a fault of the store, or what others have done, may fail a step.
    pub(super) fn step(&mut self, world: &World, random: &mut StdRng) -> bool {
        self.store.has_failed.store(false, SeqCst);
        let outcome = match self.role {
            Role::Follower => self.follow(world, random).map(drop),
            Role::Ingester => self.ingest(world),
            Role::Compactor => self.compact(world, random),
            Role::Collector => self.collect(random),
            Role::Reader => self.read(world, random),
        };
        match outcome {
            Err(Error::Superseded(_)) => return false,
            Ok(()) | Err(Error::Missing(_)) => {}
            Err(Error::Failed { .. }) if self.store.has_failed.load(SeqCst) => {}
            Err(Error::Input(why)) if why.contains("a collector took its files") || why.contains("keep changing") => {}
            Err(Error::Unknown(unknown)) if unknown.cause.contains("expired") && self.role != Role::Reader => {}
            Err(error) => panic!("{:?}: {error}", self.role),
        }
        !self.store.is_dead.load(SeqCst)
    }

    /// Says whether its entry was taken.
    pub(super) fn follow(&mut self, world: &World, random: &mut StdRng) -> Result<bool> {
        let (logged, server) = (world.log_more(random), Server::simulated());
        let inputs = world.bank.inputs(
            world.bank.commits[world.stored.load(SeqCst).saturating_sub(1)].file,
            logged,
            random.random_range(0..2) * 19,
        );
        let start =
            Start { position: Position { file: inputs[0].name.clone(), offset: 4 }, header: Vec::new(), epoch: None };
        let next = NextEntry {
            server: &server,
            start: &start,
            inputs: &inputs,
            probes: &[],
            unlogged: &GtidSet::default(),
            // At its end, a follower does not wait for a dead writer's claim to run out.
            sighting: Sighting { is_last: random.random_ratio(1, 4), ..Sighting::default() },
            raw_retain: None,
            needs_past: true,
        };
        let is_taken = self.committer.write(next)?.is_some();
        world.stored.fetch_max(if is_taken { logged + 1 } else { 0 }, SeqCst);
        Ok(is_taken)
    }

    fn ingest(&self, world: &World) -> Result<()> {
        let logged = world.logged.load(SeqCst);
        let delivery = Delivery {
            logs: world.bank.inputs(0, logged, 0),
            keeping: crate::catalog::Keeping::ForGood,
            ..Delivery::default()
        };
        self.archive.deliver(delivery, &self.archive.staging(Stowing::BULK), &())?;
        world.stored.fetch_max(logged + 1, SeqCst);
        Ok(())
    }

    fn compact(&self, world: &World, random: &mut StdRng) -> Result<()> {
        let Some(source) = self.archive.sources()?.pop() else { return Ok(()) };
        let eras = self.archive.index().eras(SOURCE)?.iter().map(|era| era.id).collect_vec();
        let folding = Folding { tile_rows: Some(random.random_range(2..24)), ..Folding::default() };
        match random.random_range(0..8) {
            0..3 => self.archive.fold(SOURCE, &eras, folding, &(), &mut CompactReport::default()),
            3..5 => self.archive.merge_runs(SOURCE, &self.archive.backlog(SOURCE)?, random.random()).map(drop),
            5..7 => self.archive.tidy_logs(SOURCE, 0, random.random()).map(drop),
            _ => {
                let commit = random.random_range(0..=world.stored.load(SeqCst) / 2);
                world.expired.fetch_max(commit, SeqCst);
                let horizon = source.horizon_at(world.bank.commits[commit].time_micros)?;
                horizon.map_or(Ok(()), |horizon| self.archive.expire_until(SOURCE, horizon, &()).map(drop))
            }
        }
    }

    /// With no grace at all, and a floor right behind the newest entry.
    fn collect(&self, random: &mut StdRng) -> Result<()> {
        self.archive.catch_up()?;
        match random.random_range(0..4) {
            0 => self.archive.collect(Duration::ZERO).map(drop),
            1 => self.sweep(),
            _ => self.archive.index().checkpoint(self.archive.store(), 1),
        }
    }

    pub(super) fn sweep(&self) -> Result<()> {
        // Ids tell time by the millisecond. This way all that is there is old enough, and nothing that comes later.
        std::thread::sleep(Duration::from_millis(2));
        self.archive.sweep(Duration::ZERO, i64::MAX).map(drop)
    }

    /// Any commit that a writer has been told is stored must be there, unless it has expired.
    fn read(&mut self, world: &World, random: &mut StdRng) -> Result<()> {
        let (commit, outcome) = match (self.planned.take(), world.stored.load(SeqCst)) {
            (Some((commit, plans)), _) => (commit, self.run(world, commit, &plans)),
            (None, 0) => return Ok(()),
            (None, stored) => {
                let commit = if random.random() { stored - 1 } else { random.random_range(0..stored) };
                let plans = self.archive.source(None).and_then(|source| plan(&source, world, commit, random));
                (commit, plans.map(|plans| self.planned = Some((commit, plans))))
            }
        };
        match outcome {
            Err(Error::Unknown(_) | Error::NotYet(_) | Error::NoSuchTable { .. })
                if commit < world.expired.load(SeqCst) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub(super) fn run(&self, world: &World, commit: usize, plans: &[ScanPlan; 2]) -> Result<()> {
        let read =
            |plan: &ScanPlan| plan.units.iter().flat_map(|unit| self.archive.read(unit, None)).collect::<Result<_>>();
        audit(&[read(&plans[0])?, read(&plans[1])?], &world.bank.commits[commit]);
        world.audits.fetch_add(1, SeqCst);
        Ok(())
    }
}

pub(super) fn plan(source: &Source, world: &World, commit: usize, random: &mut StdRng) -> Result<[ScanPlan; 2]> {
    let known = &world.bank.commits[commit];
    let point = match random.random_range(0..3) {
        0 => PointSpec::Position(known.position.clone()),
        1 => PointSpec::Time(known.time_micros),
        _ => PointSpec::Gtids(rowback_tests::Binlog::gtid_set(commit as u64 + 4).parse().unwrap()),
    };
    let stamp = source.resolve(&point)?;
    let plan = |table| {
        let table = source.table(&table_name(table), stamp)?;
        let columns = table.def().columns.iter().map(|column| ScanColumn::Value(column.id)).collect();
        table.plan(&ScanRequest { columns, ..ScanRequest::default() })
    };
    Ok([plan(0)?, plan(1)?])
}

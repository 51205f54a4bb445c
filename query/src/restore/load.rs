//! Filling tables on several connections, and giving each its name once it is whole.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use itertools::Itertools;
use parking_lot::Mutex;
use rowback_engine::Throttle;
use rowback_formats::Column;
use rowback_formats::checksum::{self, Checksum};
use rowback_formats::ddl::quote_table;

use super::RestoreAction;
use super::journal::fingerprint;
use super::part::{LoadTask, PartLoad};
use super::placement::Placement;
use super::plan::Plan;
use crate::export::{Part, TablePlan};
use crate::remote::Work;
use crate::statements::describing;
use crate::target::Target;
use crate::{Error, Result};

/// About how many rows one transaction loads.
const PART_ROWS: u64 = 50_000;
/// What one connection's thread may hold.
const CONNECTION_BYTES: usize = 64 << 20;
/// Each takes two of the server's connections, the client's and a worker's, and it has 151 by default.
const MAX_CLUSTER_CONNECTIONS: usize = 32;

/// One table's load.
struct Load<'a> {
    placement: &'a Placement,
    columns: Vec<&'a Column>,
    parts: Vec<Part<'a>>,
    lanes_left: AtomicUsize,
    /// Whether its table has been made.
    is_begun: Mutex<bool>,
}

struct Loading<'a> {
    plan: &'a Plan,
    steps: Vec<String>,
    may_load: bool,
    threads: usize,
    throttle: Throttle,
    fault: Mutex<Option<Error>>,
}

impl Plan {
    pub(super) fn connections(&self) -> usize {
        let (rowback, asked) = (&self.job.plan.rowback, self.options.connections);
        let is_remote = |table: &TablePlan| table.def.takes_foreign_keys() && self.job.remote_for(table).is_some();
        match rowback.remote.as_ref().filter(|_| self.job.plan.tables.iter().all(is_remote)) {
            Some(remote) => asked.unwrap_or(remote.slots().min(MAX_CLUSTER_CONNECTIONS)).max(1),
            None => asked.unwrap_or(2 * rowback.workers()).min(rowback.options.memory_bytes / CONNECTION_BYTES).max(1),
        }
    }

    /// InnoDB takes rows fastest at a table's end, so a table is cut into lanes only where there are too few tables.
    pub(super) fn load<'a>(
        &'a self,
        tables: impl Iterator<Item = (&'a Placement, &'a TablePlan)>,
        target: &mut Target,
    ) -> Result<()> {
        let loads = tables.map(|(placement, table)| Load::new(placement, table)).collect_vec();
        let connections = self.connections();
        let share = loads.iter().map(|load| load.parts.len()).sum::<usize>().div_ceil(connections).max(1);
        let lanes = loads.iter().flat_map(|load| {
            let count =
                if load.placement.def.takes_foreign_keys() { (load.parts.len() + share / 2) / share } else { 1 };
            let lanes = load.parts.chunks(load.parts.len().div_ceil(count.max(1)));
            load.lanes_left.store(lanes.len(), SeqCst);
            lanes.map(move |lane| (load, lane))
        });
        let lanes = lanes.sorted_by_key(|(_, lane)| std::cmp::Reverse(lane.len()));
        let (threads, lanes) = (connections.min(lanes.len()), Mutex::new(lanes));
        let (steps, may_load) = (self.journal.steps(target)?, target.one("SELECT @@local_infile")?);
        let throttle = Throttle::new(self.options.writing.max_bytes_per_second, &self.job.plan.rowback.archive);
        let loading = Loading { plan: self, steps, may_load, threads, throttle, fault: None.into() };
        let work = || {
            let mut target = self.connect()?;
            while let Some((load, lane)) = { lanes.lock().next() }.filter(|_| loading.fault.lock().is_none()) {
                loading.run_lane(load, lane, &mut target).map_err(|error| error.context(&load.placement.name))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| work().unwrap_or_else(|error| _ = loading.fault.lock().get_or_insert(error)));
            }
        });
        loading.fault.into_inner().map_or(Ok(()), Err)
    }
}

impl<'a> Load<'a> {
    fn new(placement: &'a Placement, table: &'a TablePlan) -> Self {
        let columns = table.columns.iter().filter_map(|column| table.def.column_named(&column.name)).collect();
        Self { placement, columns, parts: table.parts(PART_ROWS), lanes_left: 0.into(), is_begun: false.into() }
    }
}

impl Loading<'_> {
    fn run_lane(&self, load: &Load<'_>, lane: &[Part<'_>], target: &mut Target) -> Result<()> {
        let mut is_begun = load.is_begun.lock();
        if !*is_begun {
            self.begin(load, target)?;
            *is_begun = true;
        }
        drop(is_begun);
        for part in lane {
            if self.fault.lock().is_some() {
                return Ok(());
            }
            self.load_part(load, *part, target)?;
        }
        if load.lanes_left.fetch_sub(1, SeqCst) == 1 { self.finish(load, target) } else { Ok(()) }
    }

    /// What an earlier run has loaded is of use if the table is still cut into the same parts.
    fn begin(&self, load: &Load<'_>, target: &mut Target) -> Result<()> {
        let (table, journal) = (load.placement, &self.plan.journal);
        let cut =
            table.step(&format!("cut:{:016x}", fingerprint(load.parts.iter().map(Part::fingerprint).collect_vec())));
        let is_there = || format!("SELECT COUNT(*) FROM information_schema.tables WHERE {}", describing(&table.work));
        if self.steps.contains(&cut) && table.def.takes_foreign_keys() && target.one::<u64>(&is_there())? > 0 {
            return Ok(());
        }
        if self.steps.len() > 1 || self.plan.is_stale {
            journal.forget(target, &table.step(""))?;
        }
        target.run(table.use_database())?;
        target.run(format!("DROP TABLE IF EXISTS {}", quote_table(&table.work)))?;
        target.run(table.create())?;
        journal.claim(target, &cut).map(drop)
    }

    fn load_part(&self, load: &Load<'_>, part: Part<'_>, target: &mut Target) -> Result<()> {
        let (plan, table) = (self.plan, load.placement);
        let loading = PartLoad {
            table: table.work.clone(),
            columns: load.columns.iter().copied().cloned().collect(),
            journal: plan.journal.clone(),
            step: table.step(&format!("part:{}", part.number)),
            is_atomic: table.def.takes_foreign_keys(),
            may_load: self.may_load,
        };
        let task = || {
            let (part, server, bytes_per_second) =
                (loading.clone(), plan.address.clone(), self.throttle.share(self.threads));
            Work::Load(LoadTask { part, server, is_logged: plan.is_logged(), bytes_per_second })
        };
        // A worker that was given up can wake, and end the connection of the attempt that took its place.
        let delegate = || plan.job.delegate(part, task).or_else(|_| plan.job.delegate(part, task));
        // A worker that died would leave half of a part in a table without transactions.
        match if loading.is_atomic { delegate()? } else { None } {
            Some((bytes, _)) => Ok(self.throttle.pay(bytes)?),
            None => loading.run(plan.job.read(part), target, &self.throttle).map(drop),
        }
    }

    /// A rename would leave other tables' foreign keys on the old table. With that dropped, they find the new by name.
    fn finish(&self, load: &Load<'_>, target: &mut Target) -> Result<()> {
        let (table, journal, work) = (load.placement, &self.plan.journal, quote_table(&load.placement.work));
        let (rows, sum) = target.one(&format!("SELECT {} FROM {work}", checksum::expressions(&load.columns)))?;
        let expected = journal.total(target, &table.step("part:"))?;
        if expected != (Checksum { rows, sum }) {
            journal.forget(target, &table.step(""))?;
            return Err(Error::Failed(format!(
                "the server has not stored just what the archive has ({rows} rows for {}), so the table was left as {}",
                expected.rows, table.work
            )));
        }
        let listing = format!("SELECT index_name FROM information_schema.statistics WHERE {}", describing(&table.work));
        let present = if self.steps.len() > 1 { target.query(&listing)? } else { Vec::new() };
        table.add_indexes(&present).iter().try_for_each(|statement| target.run(statement).map(drop))?;
        journal.claim(target, &table.step("whole"))?;
        let name = quote_table(&table.name);
        if table.action == RestoreAction::Replace {
            self.plan.clear_way(table, target)?;
            target.run(format!("DROP TABLE IF EXISTS {name}"))?;
        }
        target.run(format!("RENAME TABLE {work} TO {name}")).map(drop)
    }
}

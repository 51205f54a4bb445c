//! The real engine on a failing store, against a bank's audit.
//!
//! Two followers, an ingest, two compactors, a collector and two readers take turns. Any request can fail, lose its
//! reply, kill its process, or stall while the others go on for many steps. `ROWBACK_SEEDS=100..500` picks the seeds.

mod actors;
mod bank;
mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use itertools::Itertools;
use object_store::memory::InMemory;
use parking_lot::Mutex;
use rand::prelude::*;

use self::actors::{Actor, Role, SOURCE, plan};
use self::bank::Bank;
use self::store::Odds;
use crate::catalog::NameCase;
use crate::server::Server;
use crate::store::ObjectId;

const STEPS: usize = 70;
const MAX_STALL_STEPS: usize = 12;
const MAX_STALLED: usize = 2;
const ROLES: [Role; 8] = {
    use Role::*;
    [Follower, Follower, Ingester, Compactor, Compactor, Collector, Reader, Reader]
};
/// How often each of those has its turn.
const TURNS: [u32; 8] = [12, 1, 1, 4, 2, 8, 5, 2];

struct World {
    bank: Bank,
    objects: InMemory,
    odds: Mutex<Odds>,
    random: Mutex<StdRng>,
    /// One that is locked is stalled.
    actors: [Mutex<Option<Actor>>; 8],
    steps: AtomicUsize,
    /// The last commit that the bank has logged, how many a writer was told are stored, and how many may have expired.
    logged: AtomicUsize,
    stored: AtomicUsize,
    expired: AtomicUsize,
    audits: AtomicUsize,
}

#[test]
fn no_commit_is_lost_doubled_or_half_visible_on_a_failing_store() {
    let mut audits = 0;
    for seed in rowback_tests::chosen_seeds().unwrap().unwrap_or(0..12) {
        // The runner shows this only on a failure, when the last seed is the one at fault.
        println!("ROWBACK_SEEDS={seed}..{}", seed + 1);
        let world = World::new(StdRng::seed_from_u64(seed));
        while world.steps.load(SeqCst) < STEPS {
            world.step();
        }
        audits += world.audits.load(SeqCst);
        world.settle();
    }
    println!("{audits} audits were made among the faults");
}

impl World {
    fn new(mut random: StdRng) -> Arc<Self> {
        let mut some = |most| random.random_range(0..=most) * u32::from(random.random_ratio(3, 4));
        let odds = Odds { failure: some(15), lost_reply: some(200), stall: some(60), death: some(4) }.into();
        let (bank, actors, [steps, logged, stored, expired, audits]) =
            (Bank::new(&mut random), Default::default(), Default::default());
        Arc::new(Self {
            bank,
            objects: InMemory::new(),
            odds,
            random: random.into(),
            actors,
            steps,
            logged,
            stored,
            expired,
            audits,
        })
    }

    fn fork_random(&self) -> StdRng {
        StdRng::from_rng(&mut *self.random.lock())
    }

    fn step(self: &Arc<Self>) {
        self.steps.fetch_add(1, SeqCst);
        let random = &mut self.fork_random();
        let turn = (0..ROLES.len()).collect_vec().choose_weighted(random, |turn| TURNS[*turn]).copied().unwrap();
        let Some(mut slot) = self.actors[turn].try_lock() else { return };
        let actor = slot.take().or_else(|| Actor::start(ROLES[turn], self).ok());
        *slot = actor.and_then(|mut actor| actor.step(self, random).then_some(actor));
    }

    /// On another thread, since the stalled one is in the middle of waiting for its request.
    fn let_others_work(self: &Arc<Self>) {
        if self.actors.iter().filter(|actor| actor.is_locked()).count() <= MAX_STALLED
            && self.steps.load(SeqCst) < STEPS
        {
            let steps = self.random.lock().random_range(1..=MAX_STALL_STEPS);
            std::thread::scope(|scope| _ = scope.spawn(|| (0..steps).for_each(|_| self.step())));
        }
    }

    /// Gives the last commit that is logged now.
    fn log_more(&self, random: &mut StdRng) -> usize {
        let logged = (self.logged.load(SeqCst) + random.random_range(0..5)).min(self.bank.commits.len() - 1);
        self.logged.store(logged, SeqCst);
        logged
    }

    /// With the faults over, a new follower finishes the log, and then nothing may be missing or left over.
    fn settle(self: &Arc<Self>) {
        *self.odds.lock() = Odds::default();
        self.actors.iter().for_each(|actor| *actor.lock() = None);
        self.logged.store(self.bank.commits.len() - 1, SeqCst);
        std::thread::sleep(Duration::from_millis(1));
        let (random, mut last) = (&mut self.fork_random(), Actor::start(Role::Follower, self).unwrap());
        assert!((0..100).any(|_| last.follow(self, random).unwrap()));
        last.archive.collect(Duration::ZERO).unwrap();
        last.sweep().unwrap();

        let reader = Actor::start(Role::Reader, self).unwrap();
        let (source, first) = (reader.archive.source(None).unwrap(), self.expired.load(SeqCst));
        for commit in
            (first..self.bank.commits.len())
                .filter(|commit| commit % 4 == first % 4)
                .chain([self.bank.commits.len() - 1])
        {
            reader.run(self, commit, &plan(&source, self, commit, random).unwrap()).unwrap();
        }
        assert!(reader.archive.check(std::slice::from_ref(&source), &()).unwrap().damage.is_empty());
        let logs = reader.archive.index().commit_logs(SOURCE).unwrap();
        assert!(
            logs.iter().tuple_windows().all(|(earlier, later)| earlier.last < later.first),
            "a commit is listed twice"
        );
        let (mut stored, folder) = (Vec::new(), tempfile::tempdir().unwrap());
        let note = |object: ObjectId, _| {
            stored.push(object.path());
            Ok(())
        };
        reader.archive.store().visit_objects(note).unwrap();
        let named = source.files().unwrap().into_iter().map(|file| file.object).sorted().dedup().collect_vec();
        assert_eq!(stored.into_iter().sorted().collect_vec(), named);
        let raw = source.write_raw_log(folder.path(), None, None, &Default::default(), &()).unwrap().files;
        assert!(raw.len() >= self.bank.files.len() - self.bank.commits[first].file);
        for (written, (_, bytes, _)) in raw.iter().rev().zip(self.bank.files.iter().rev()) {
            assert!(std::fs::read(&written.path).unwrap() == *bytes, "{} differs", written.path.display());
        }
    }
}

impl Server {
    fn simulated() -> Self {
        let (uuid, time_zone, system_zone) = Default::default();
        let (flavor, name_case) = (rowback_formats::Flavor::MySql, NameCase::Kept);
        Self {
            flavor,
            version: 80402,
            id: 1,
            uuid,
            logs: true,
            time_zone,
            system_zone,
            name_case,
            shows_triggers: true,
            shows_all: true,
        }
    }
}

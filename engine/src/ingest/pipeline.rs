//! The way of row events: routed to eras here, decoded on the workers, and taken back in the order of the log.
//!
//! Whoever changes the timeline drains the pipeline first, so every chunk is taken back under the timeline that
//! routed it.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use rowback_formats::TableName;
use rowback_formats::binlog::{RowPlan, RowsEvent, TableMap};

use super::cascade::Impact;
use super::chunk::{Action, Chunk, Decoded, Route, Step, Target};
use super::output::Output;
use super::timeline::Timeline;
use crate::catalog::{Cause, EraId};
use crate::files::commit_log::{Commit, Effect, Kind, Outcome, Statement};
use crate::filter::is_system_schema;
use crate::store::Staging;
use crate::work::{Budget, Jobs};
use crate::{Ordinal, Result, Stamp};

/// About what a step takes in memory beyond its event.
const STEP_BYTES: usize = 128;

pub(super) struct Pipeline<'a> {
    pub timeline: Timeline<'a>,
    pub output: Output,
    /// Whether statements are new to the commit log.
    pub is_recording: bool,
    /// The last commit with rows that no exact era took. The log up to it must be kept for a base to come.
    pub last_pending: Stamp,
    pub changes: u64,
    /// The tables that each prepared XA transaction changed.
    pub prepared: HashMap<String, Vec<TableName>>,
    chunk: Chunk,
    chunk_bytes: usize,
    /// Counts chunks, to tell whether a route is in the current one.
    chunk_number: u64,
    /// By the serial of a table map.
    routes: Vec<Option<CachedRoute>>,
    jobs: Jobs<Decoded>,
    /// The SQL text of the statement that is being taken back.
    text: Option<(Stamp, u32, Bytes)>,
}

struct CachedRoute {
    route: Arc<Route>,
    generation: u64,
    chunk_number: u64,
    index: u32,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(timeline: Timeline<'a>, staging: &Staging, budget: &Budget) -> Self {
        Self {
            timeline,
            output: Output::new(staging, budget),
            is_recording: false,
            last_pending: Stamp::ZERO,
            changes: 0,
            prepared: HashMap::new(),
            chunk: Chunk::default(),
            chunk_bytes: budget.file_bytes / 4,
            chunk_number: 1,
            routes: Vec::new(),
            jobs: Jobs::new(budget),
            text: None,
        }
    }

    /// Serials start again with each reader.
    pub(super) fn forget_table_maps(&mut self) {
        self.routes.clear();
    }

    pub(super) fn push_rows(&mut self, commit: &Commit, ordinal: Ordinal, event: RowsEvent) -> Result<()> {
        let route = self.route_in_chunk(&event.table, commit.stamp);
        self.chunk.size_bytes += event.size_bytes();
        self.push(commit, ordinal, Action::Rows { route, event })
    }

    /// For rows of which only the commit log is left.
    pub(super) fn push_effect(
        &mut self,
        commit: &Commit,
        ordinal: Ordinal,
        name: &TableName,
        effect: Effect,
    ) -> Result<()> {
        self.timeline.doubt_spellings_of(name, commit.stamp);
        for era in self.timeline.receivers(name).collect::<Vec<_>>() {
            self.timeline.halt(era, commit.stamp, Cause::LogNotKept);
        }
        self.chunk.routes.push(Arc::new(Route { name: name.clone(), targets: Vec::new() }));
        self.push(commit, ordinal, Action::Counted { route: self.chunk.routes.len() as u32 - 1, effect })
    }

    pub(super) fn push(&mut self, commit: &Commit, ordinal: Ordinal, action: Action) -> Result<()> {
        let chunk = &mut self.chunk;
        if chunk.commits.last().is_none_or(|last| last.stamp != commit.stamp) {
            chunk.commits.push(commit.clone());
        }
        chunk.size_bytes += STEP_BYTES + if let Action::Text(sql) = &action { sql.len() } else { 0 };
        chunk.steps.push(Step { commit: chunk.commits.len() as u32 - 1, ordinal, action });
        if chunk.size_bytes < self.chunk_bytes {
            return Ok(());
        }
        let chunk = self.take_chunk();
        self.jobs.push(move || chunk.decode())?.map_or(Ok(()), |decoded| self.take_back(decoded))
    }

    /// Takes back everything that was pushed.
    pub(super) fn drain(&mut self) -> Result<()> {
        let last = (!self.chunk.steps.is_empty()).then(|| self.take_chunk().decode());
        while let Some(decoded) = self.jobs.pop()? {
            self.take_back(decoded)?;
        }
        last.map_or(Ok(()), |decoded| self.take_back(decoded?))
    }

    /// Puts all of an era's changes so far in the draft's files.
    pub(super) fn flush_era(&mut self, era: EraId) -> Result<()> {
        self.drain()?;
        self.output.flush_era(&mut self.timeline.draft, era)
    }

    pub(super) fn record(&mut self, commit: &Commit, statement: Statement<'_>) -> Result<()> {
        if !self.is_recording {
            return Ok(());
        }
        self.output.push_statement(&mut self.timeline.draft, commit, statement)
    }

    fn take_chunk(&mut self) -> Chunk {
        self.chunk_number += 1;
        let (commits, steps) =
            (Vec::with_capacity(self.chunk.commits.len()), Vec::with_capacity(self.chunk.steps.len()));
        std::mem::replace(&mut self.chunk, Chunk { commits, steps, ..Chunk::default() })
    }

    fn route_in_chunk(&mut self, map: &TableMap, stamp: Stamp) -> u32 {
        if self.routes.len() <= map.serial {
            self.routes.resize_with(map.serial + 1, || None);
        }
        let mut cached = match self.routes[map.serial].take() {
            Some(cached) if cached.generation == self.timeline.generation => cached,
            _ => CachedRoute {
                route: Arc::new(self.route(map, stamp)),
                generation: self.timeline.generation,
                chunk_number: 0,
                index: 0,
            },
        };
        if cached.chunk_number != self.chunk_number {
            (cached.chunk_number, cached.index) = (self.chunk_number, self.chunk.routes.len() as u32);
            self.chunk.routes.push(cached.route.clone());
        }
        self.routes[map.serial].insert(cached).index
    }

    fn route(&mut self, map: &TableMap, stamp: Stamp) -> Route {
        self.timeline.doubt_spellings_of(&map.name, stamp);
        let mut targets = Vec::new();
        for id in self.timeline.receivers(&map.name).collect::<Vec<_>>() {
            let era = &self.timeline.draft[id];
            let Some(def) = era.last_shape().def.clone().filter(|_| !era.is_halted_at(stamp)) else { continue };
            let identity = era.identity.clone();
            match RowPlan::new(map, &def, identity.columns()) {
                _ if !identity.is_unique() && stamp <= era.exact_from => {
                    let why = "the table has no key, and was changed while its snapshot was being taken";
                    self.timeline.halt(id, stamp, Cause::Base(why.into()));
                }
                Ok(plan) => targets.push(Target { era: id, def, identity, plan }),
                Err(error) => self.timeline.lose(id, stamp, Cause::Undecodable(error.to_string())),
            }
        }
        Route { name: map.name.clone(), targets }
    }

    fn take_back(&mut self, Decoded { chunk, changes, failures }: Decoded) -> Result<()> {
        for (era, stamp, cause) in failures {
            self.timeline.halt(era, stamp, cause);
        }
        let mut routes: Vec<_> = chunk.routes.iter().map(|route| RouteState::new(route, &self.timeline)).collect();
        for step in chunk.steps {
            let (commit, number) = (&chunk.commits[step.commit as usize], step.ordinal.statement());
            match step.action {
                Action::Counted { route, effect } => {
                    self.take_effect(commit, number, &mut routes[route as usize], effect)?
                }
                Action::Text(sql) => self.text = Some((commit.stamp, number, sql)),
                Action::Nothing | Action::Rows { .. } => {
                    let effect = Effect::without_rows(Kind::Nothing);
                    self.record(commit, Statement { number, table: None, effect, sql: None, context: None })?;
                }
            }
        }
        for RouteState { route, is_wanted, last_change, .. } in routes {
            let is_taken = |era: EraId| !self.timeline.draft[era].is_halted_at(last_change);
            if is_wanted && !self.timeline.visible(&route.name, last_change).any(is_taken) {
                self.last_pending = self.last_pending.max(last_change);
            }
        }
        changes.into_iter().try_for_each(|(era, rows)| self.output.push_changes(&mut self.timeline.draft, era, rows))
    }

    fn take_effect(&mut self, commit: &Commit, number: u32, state: &mut RouteState<'_>, effect: Effect) -> Result<()> {
        let name = &state.route.name;
        state.last_change = commit.stamp;
        if effect.may_cascade && !is_system_schema(&name.database) {
            let impact = match (effect.kind, effect.rows) {
                (Kind::Delete, _) => Impact::Delete,
                (_, Some(_)) => Impact::Update(effect.changed.clone()),
                (_, None) => Impact::Any,
            };
            if !state.impacts.contains(&impact) {
                self.timeline.halt_cascades(name, impact.clone(), commit.stamp);
                state.impacts.push(impact);
            }
        }
        if commit.outcome != Outcome::Committed {
            self.halt_undecided(commit, name);
        }
        if !self.is_recording {
            return Ok(());
        }
        self.changes += effect.rows.unwrap_or(0);
        let text =
            self.text.as_ref().filter(|(stamp, of, _)| state.is_wanted && (*stamp, *of) == (commit.stamp, number));
        let statement =
            Statement { number, table: Some(name), effect, sql: text.map(|(.., sql)| &sql[..]), context: None };
        self.output.push_statement(&mut self.timeline.draft, commit, statement)
    }

    /// The rows of a transaction that did not simply commit may or may not have changed.
    fn halt_undecided(&mut self, commit: &Commit, name: &TableName) {
        let why = match &commit.outcome {
            Outcome::XaPrepared(xid) => {
                self.prepared.entry(xid.clone()).or_default().push(name.clone());
                format!("the XA transaction {xid} changed it")
            }
            _ => "a transaction logged changes to it, and then a rollback".into(),
        };
        for era in self.timeline.receivers(name).collect::<Vec<_>>() {
            self.timeline.halt(era, commit.stamp, Cause::Event(why.clone()));
        }
    }
}

/// What taking back one chunk has learnt of a route.
struct RouteState<'r> {
    route: &'r Route,
    is_wanted: bool,
    last_change: Stamp,
    /// Those whose cascades have been followed.
    impacts: Vec<Impact>,
}

impl<'r> RouteState<'r> {
    fn new(route: &'r Route, timeline: &Timeline<'_>) -> Self {
        let is_wanted = timeline.wanted.matches(&route.name) || timeline.receivers(&route.name).next().is_some();
        Self { route, is_wanted, last_change: Stamp::ZERO, impacts: Vec::new() }
    }
}

//! Taking a decoded chunk back: its changes go to the output, by way of the resolver where they need it, and its
//! statements to the commit log.

use std::sync::Arc;

use rowback_formats::binlog::{RowPlan, RowsEvent};
use rowback_formats::{Flavor, TableDef};

use super::chunk::{Action, Chunk, Decoded, Route, Target, Unresolved};
use super::{Pipeline, Text};
use crate::catalog::{Base, Cause, EraId, LooseKeys};
use crate::files::commit_log::{Commit, Effect, Kind, Outcome, Statement};
use crate::filter::is_system_schema;
use crate::ingest::resolve::{Ahead, Incoming, Surroundings};
use crate::ingest::timeline::{Impact, ParentRows};
use crate::{Ordinal, Result, Stamp};

/// The rows of so many steps are fetched from memory together.
const WARMED_STEPS: usize = 64;

/// What taking back one chunk has learnt of a route.
struct RouteState<'r> {
    route: &'r Route,
    is_wanted: bool,
    last_change: Stamp,
    /// The kinds of change that it has had, and whether the resolver must follow their cascades.
    impacts: Vec<(Impact, bool)>,
    /// How to read its rows for the sake of their cascades, whether or not any era takes them.
    reading: Option<(Arc<TableDef>, RowPlan)>,
    /// The targets whose changes the resolver makes. One that is not in a window comes first.
    resolved: Vec<&'r Target>,
}

impl Pipeline {
    pub(super) fn take_back(&mut self, Decoded { chunk, changes, failures, unresolved, ahead }: Decoded) -> Result<()> {
        for (era, stamp, cause) in failures {
            self.timeline.halt(era, stamp, cause);
        }
        let mut routes: Vec<_> = chunk.routes.iter().map(|route| self.route_state(route)).collect();
        self.prepare_resolver(&chunk, &mut routes, &unresolved)?;
        for (index, step) in chunk.steps.into_iter().enumerate() {
            if index % WARMED_STEPS == 0 && index < ahead.len() {
                self.resolver.warm(&ahead[index..ahead.len().min(index + WARMED_STEPS)]);
            }
            let (commit, number) = (&chunk.commits[step.commit as usize], step.ordinal.statement());
            match step.action {
                Action::Rows { route, event, effect } => {
                    let state = &mut routes[route as usize];
                    for Target { era, .. } in &state.resolved {
                        self.timeline.draft[*era].unlocked.take_if(|unlocked| unlocked.is_over_at(commit.time_micros));
                    }
                    let (ahead, moment) = (ahead.get(index).and_then(Option::as_ref), (commit.stamp, step.ordinal));
                    event.map_or(Ok(()), |event| self.resolve(state, (&event, ahead), &effect, moment))?;
                    self.take_effect(commit, number, state, effect)?;
                }
                Action::Text(sql) => {
                    self.text = Some(Text { statement: (commit.stamp, number), sql, is_private: None })
                }
                Action::Nothing => {
                    let effect = Effect::without_rows(Kind::Nothing);
                    self.record(commit, Statement { number, table: None, effect, sql: None, context: None })?;
                }
            }
        }
        if !ahead.is_empty() {
            // The workers have time to spare for freeing it.
            rayon::spawn(move || drop(ahead));
        }
        for RouteState { route, is_wanted, last_change, .. } in routes {
            let is_taken = |era: EraId| !self.timeline.draft[era].is_halted_at(last_change);
            if is_wanted && !self.timeline.visible(&route.name, last_change.previous()).any(is_taken) {
                self.last_pending = self.last_pending.max(last_change);
            }
        }
        self.resolver.finish_chunk(&mut Surroundings { timeline: &mut self.timeline, output: &mut self.output })?;
        // A worker may have decoded an era's changes before it had a mirror.
        let mut changes = changes.into_iter().filter(|(era, _)| !self.resolver.mirrors(*era));
        changes.try_for_each(|(era, rows)| self.output.push_changes(&mut self.timeline.draft, era, rows))
    }

    fn route_state<'r>(&self, route: &'r Route) -> RouteState<'r> {
        let is_wanted = self.timeline.wanted.matches(&route.name)
            || self.timeline.receivers(&route.name).any(|era| !self.timeline.draft[era].is_left_out());
        RouteState {
            route,
            is_wanted,
            last_change: Stamp::ZERO,
            impacts: Vec::new(),
            reading: None,
            resolved: Vec::new(),
        }
    }

    /// Loads the mirrors that the chunk needs, while the output holds just the changes before it.
    fn prepare_resolver(
        &mut self,
        chunk: &Chunk,
        routes: &mut [RouteState<'_>],
        unresolved: &[Unresolved],
    ) -> Result<()> {
        let first = chunk.commits.first().map_or(Stamp::ZERO, |commit| commit.stamp);
        self.resolver.forget_stale(&mut self.timeline, first);
        let mut needs: Vec<_> = unresolved.iter().map(|target| (target.era, target.needs_mirror)).collect();
        if self.timeline.has_foreign_keys() {
            for step in &chunk.steps {
                if let Action::Rows { route, event, effect } = &step.action {
                    let stamp = chunk.commits[step.commit as usize].stamp;
                    let children = self.plan_cascades(&mut routes[*route as usize], event.as_ref(), effect, stamp);
                    needs.extend(children.into_iter().map(|child| (child, true)));
                }
            }
        }
        needs.retain(|(era, _)| self.timeline.is_receiver(*era) && !self.timeline.draft[*era].is_halted_at(first));
        let mut surroundings = Surroundings { timeline: &mut self.timeline, output: &mut self.output };
        self.resolver.prepare(&mut surroundings, needs, first)?;
        for state in routes.iter_mut() {
            state.resolved.extend(state.route.targets.iter().filter(|target| self.resolver.mirrors(target.era)));
        }
        for Unresolved { route, era, .. } in unresolved.iter().filter(|target| !self.resolver.mirrors(target.era)) {
            let state = &mut routes[*route];
            state.resolved.extend(state.route.targets.iter().filter(|target| target.era == *era));
            state.resolved.sort_by_key(|target| self.timeline.is_joining(target.era));
        }
        Ok(())
    }

    /// The eras that a kind of change which is new to the route can cascade to.
    fn plan_cascades(
        &mut self,
        state: &mut RouteState<'_>,
        event: Option<&RowsEvent>,
        effect: &Effect,
        stamp: Stamp,
    ) -> Vec<EraId> {
        let name = &state.route.name;
        let is_new = |impact: &Impact| {
            !is_system_schema(&name.database) && state.impacts.iter().all(|(known, _)| known != impact)
        };
        let Some(impact) = impact_of(effect).filter(is_new) else { return Vec::new() };
        if state.reading.is_none() {
            let read = |(event, def): (&RowsEvent, &Arc<TableDef>)| {
                Some((def.clone(), RowPlan::new(&event.table, def, &[]).ok()?))
            };
            state.reading = event.zip(self.timeline.definition(name, stamp)).and_then(read);
        }
        let rows = match (&state.reading, event) {
            (Some(_), _) => ParentRows::Known,
            (None, None) if self.timeline.definition(name, stamp).is_some() => ParentRows::NotKept,
            (None, _) => ParentRows::Unknown,
        };
        let children = self.timeline.plan_cascades(name, impact.clone(), stamp, rows);
        state.impacts.push((impact, !children.is_empty()));
        children
    }

    fn resolve(
        &mut self,
        state: &RouteState<'_>,
        (event, ahead): (&RowsEvent, Option<&Ahead>),
        effect: &Effect,
        moment: (Stamp, Ordinal),
    ) -> Result<()> {
        let may_replace = effect.kind == Kind::Update
            && !state.resolved.is_empty()
            && self.may_be_replace_on_mariadb(&state.route.name.table, moment);
        let mut followed = state.impacts.iter().filter(|(_, is_followed)| *is_followed).map(|(impact, _)| impact);
        let mut impact = followed.find(|impact| impact_of(effect).as_ref() == Some(impact));
        let (name, mut at) =
            (&state.route.name, Surroundings { timeline: &mut self.timeline, output: &mut self.output });
        for Target { era, def, plan, .. } in &state.resolved {
            if !at.timeline.draft[*era].is_halted_at(moment.0) {
                let rows = ahead.filter(|ahead| ahead.era == *era).map(|ahead| &ahead.rows[..]);
                self.resolver.take(
                    &mut at,
                    &Incoming { name, def, plan, event, rows, era: Some(*era), impact: impact.take(), may_replace },
                    moment,
                )?;
            }
        }
        match state.reading.as_ref().filter(|_| impact.is_some()) {
            Some((def, plan)) => self.resolver.take(
                &mut at,
                &Incoming { name, def, plan, event, rows: None, era: None, impact, may_replace },
                moment,
            ),
            None => Ok(()),
        }
    }

    /// A logged CREATE TABLE does not show `default_storage_engine`, but the way that its rows commit does. MariaDB
    /// commits InnoDB's rows in the other way too if the transaction has touched Aria, so the latest commit decides.
    fn judge_engine(&mut self, route: &Route, commit: &Commit) {
        for Target { era, .. } in route.targets.iter().filter(|target| !target.def.foreign_keys.is_empty()) {
            let era = &mut self.timeline.draft[*era];
            match commit.is_non_transactional && era.base != Base::Snapshot {
                true => era.loose_keys = era.loose_keys.or(Some(LooseKeys::Ignored)),
                false => era.mend_keys(&[LooseKeys::Ignored]),
            }
        }
    }

    fn take_effect(&mut self, commit: &Commit, number: u32, state: &mut RouteState<'_>, effect: Effect) -> Result<()> {
        let name = &state.route.name;
        let is_first_in_commit = std::mem::replace(&mut state.last_change, commit.stamp) != commit.stamp;
        if is_first_in_commit && number > 1 && self.timeline.draft.source.flavor == Flavor::MariaDb {
            self.doubt_ignoring_copy(state.route, (commit.stamp, number));
        }
        if is_first_in_commit {
            self.judge_engine(state.route, commit);
        }
        if commit.outcome == Outcome::RolledBack {
            let cause =
                Cause::Event("a transaction logged changes to it and then a rollback, which may have left some".into());
            self.timeline.halt_receivers(name, commit.stamp, &cause);
            impact_of(&effect).into_iter().for_each(|impact| self.timeline.halt_cascades(name, impact, commit.stamp));
        }
        if !self.is_recording {
            return Ok(());
        }
        self.changes += effect.rows.unwrap_or(0);
        self.text.take_if(|text| text.statement != (commit.stamp, number));
        if let Some(text) = &mut self.text {
            let shows_more = || self.timeline.names_what_is_kept_out(&text.sql, &name.database, commit.stamp);
            text.is_private =
                Some(text.is_private.unwrap_or_else(shows_more) || self.timeline.is_private(name, commit.stamp));
        }
        let text = self.text.as_ref().filter(|text| state.is_wanted && text.is_private == Some(false));
        let statement =
            Statement { number, table: Some(name), effect, sql: text.map(|text| &text.sql[..]), context: None };
        self.output.push_statement(&mut self.timeline.draft, commit, statement)
    }
}

/// What foreign keys would act on without a word in the log.
fn impact_of(effect: &Effect) -> Option<Impact> {
    effect.may_cascade.then(|| match (effect.kind, effect.rows) {
        (Kind::Delete, _) => Impact::Delete,
        (_, Some(_)) => Impact::Update(effect.changed.clone()),
        (_, None) => Impact::Any,
    })
}

//! Going backwards through the commit log, for the newest commit that each table cannot get past.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::ddl::{self, Altered, RowEffect, Statement as Parsed};
use rowback_formats::{Column, Flavor, ForeignKey, TableDef, TableName};

use super::Reach;
use super::kin::Kin;
use super::objects::Objects;
use crate::catalog::{Base, Cause, End, Ending, Era, EraId, Shape};
use crate::files::commit_log::{Commit, Effect, Kind, Outcome, Rows, Statement};
use crate::filter::is_servers_own;
use crate::ingest::ddl::excerpt;
use crate::ingest::draft::Draft;
use crate::ingest::walk::{Walk, tables_of};
use crate::{Ordinal, Result, Stamp};

const STATEMENT_FORMAT: &str = "DML was logged in statement format, as text and not as rows";

/// The tables of one base, and how far back each gets.
pub(super) struct Survey {
    pub reaches: Vec<Reach>,
    until: Stamp,
    objects: Objects,
    /// Tables that were there, and were dropped before any base could show them.
    vanished: Vec<Era>,
}

struct Surveyor<'a> {
    draft: &'a Draft,
    survey: Survey,
    floor: Stamp,
    /// By their names in lower case, since DDL may spell them otherwise.
    places: HashMap<TableName, Vec<usize>>,
    /// What every table looked like just after the statement in hand, as far as that is known.
    defs: HashMap<TableName, Arc<TableDef>>,
    /// By parent, the foreign keys that act, with their tables.
    children: HashMap<TableName, Vec<(TableName, ForeignKey)>>,
    /// The parents with no definition, which a change to any table may reach.
    blind_spots: Vec<TableName>,
    /// When each name was next dropped, if it was there at all. A database has an empty table, and zero
    /// stands for one that is noted.
    drops: HashMap<TableName, Stamp>,
    /// A CREATE TABLE IF NOT EXISTS of each that no earlier rows have shown to be idle yet.
    creations: HashMap<TableName, Stamp>,
}

impl Survey {
    pub(super) fn run(walk: &Walk<'_>, reaches: Vec<Reach>, until: Stamp) -> Result<Self> {
        let draft = &walk.pipeline.timeline.draft;
        let mut surveyor = Surveyor::new(draft, reaches, until);
        let (files, floor) = (walk.archive.index().commit_logs(draft.source.id)?, surveyor.floor);
        let mut last = (Stamp::OPEN, 0);
        for file in files.iter().rev().filter(|file| file.last > floor && file.first <= until) {
            walk.archive.stop().check()?;
            for rows in Rows::blocks(walk.archive.files().open(&file.file)?).collect_vec().into_iter().rev() {
                let (commits, statements) = (rows.commits()?, rows.statements()?);
                for (row, commit) in
                    commits.iter().enumerate().rev().filter(|(_, it)| floor < it.stamp && it.stamp <= until)
                {
                    let statement = statements.get(row);
                    // Text has a row for each of its tables.
                    let is_repeat = std::mem::replace(&mut last, (commit.stamp, statement.number)) == last;
                    if !(is_repeat && statement.context.is_some()) {
                        surveyor.take(commit, &statement);
                    }
                }
            }
        }
        for (name, stamp) in std::mem::take(&mut surveyor.creations) {
            surveyor.stop(&name, stamp, "a CREATE TABLE IF NOT EXISTS may have created it");
        }
        surveyor.survey.vanished.retain(|era| walk.delivery.tables.matches(&era.shapes[0].name));
        Ok(surveyor.survey)
    }

    pub(super) fn store(&self, draft: &mut Draft) {
        let kin = Kin::of(draft);
        self.reaches.iter().for_each(|reach| reach.store(draft, self.until, &kin));
        self.objects.store(draft);
        for era in &self.vanished {
            if !draft
                .all_eras()
                .any(|other| other.end_stamp() == era.end_stamp() && other.last_shape().name == era.shapes[0].name)
            {
                draft.add_era(|id| era.clone().into_first(id));
            }
        }
    }
}

impl<'a> Surveyor<'a> {
    fn new(draft: &'a Draft, reaches: Vec<Reach>, until: Stamp) -> Self {
        let present = draft.all_eras().filter(|era| era.spans(until)).map(|era| era.shape_at(until));
        let shapes = present.chain(reaches.iter().map(|reach| &reach.era.shapes[0]));
        let defs: HashMap<_, _> = shapes.filter_map(|it| Some((it.name.clone(), it.def.clone()?))).collect();
        let keys = defs.iter().flat_map(|(name, def)| def.foreign_keys.iter().map(move |key| (name, key)));
        let keys =
            keys.filter(|(_, key)| key.acts()).map(|(name, key)| (key.parent.clone(), (name.clone(), key.clone())));
        let children = keys.into_group_map();
        let floor = reaches.iter().map(|reach| reach.era.from).min().unwrap_or(until);
        let based_at = reaches.iter().find_map(|reach| reach.anchor).map(|era| draft[era].from);
        Self {
            blind_spots: children.keys().filter(|parent| !defs.contains_key(parent)).cloned().collect(),
            places: reaches.iter().enumerate().map(|(place, it)| (it.name().to_lowercase(), place)).into_group_map(),
            survey: Survey { reaches, until, objects: Objects::of(draft, based_at, floor), vanished: Vec::new() },
            draft,
            floor,
            drops: HashMap::new(),
            creations: HashMap::new(),
            defs,
            children,
        }
    }

    fn take(&mut self, commit: &Commit, statement: &Statement<'_>) {
        let (stamp, effect) = (commit.stamp, &statement.effect);
        match (effect.kind, statement.table, statement.context) {
            (Kind::Lost, ..) => self.stop_all(stamp, "the log has an incident or an unknown event"),
            (Kind::Nothing, ..) if matches!(commit.outcome, Outcome::XaCommitted(_)) => {
                self.stop_all(stamp, "an XA transaction was committed whose rows are in an earlier log");
            }
            (Kind::Nothing, ..) => {}
            (.., Some(context)) => self.take_text(stamp, statement.sql.unwrap_or_default(), context),
            (Kind::Statement | Kind::Ddl, ..) | (_, None, _) => self.stop_all(stamp, STATEMENT_FORMAT),
            (_, Some(table), _) => {
                self.note_written(table);
                if commit.outcome != Outcome::Committed {
                    self.stop(table, stamp, "it was changed by an XA transaction, or by one that was rolled back");
                }
                if let Some(reach) = self.place(table).map(|place| &mut self.survey.reaches[place]) {
                    reach.is_changed |= stamp > reach.era.from;
                    if stamp > reach.era.from && !self.creations.is_empty() {
                        self.creations.remove(table);
                    }
                }
                if effect.may_cascade {
                    self.take_cascades(table, effect, stamp);
                }
            }
        }
    }

    fn take_cascades(&mut self, parent: &TableName, effect: &Effect, stamp: Stamp) {
        let acts = |key: &ForeignKey| match self.defs.get(parent).filter(|def| !def.versioned) {
            Some(_) if effect.kind == Kind::Delete => key.on_delete.acts(),
            Some(def) => {
                let is_changed = |name: &String| {
                    def.column_named(name)
                        .and_then(|it| def.position(it.id))
                        .is_none_or(|at| effect.changed.contains(at))
                };
                key.on_update.acts() && (key.parent_columns.is_empty() || key.parent_columns.iter().any(is_changed))
            }
            None => true,
        };
        let direct = self.children.get(parent).into_iter().flatten().filter(|(_, key)| acts(key));
        let blind = self.blind_spots.iter().filter_map(|name| self.children.get(name)).flatten();
        let hit = direct.chain(blind).map(|(child, _)| child.clone()).collect_vec();
        if !hit.is_empty() {
            let why = format!("a change to {parent} that may have cascaded to it, which the server does not log");
            self.stop_with_descendants(hit, stamp, &why);
        }
    }

    fn take_text(&mut self, stamp: Stamp, sql: &[u8], logged: &ddl::Context) {
        let context = self.draft.source.complete(logged);
        let parsed = ddl::parse(sql, &context);
        self.survey.objects.take(&parsed, stamp);
        let mut named = tables_of(&parsed).into_iter().cloned().collect_vec();
        match &parsed {
            Parsed::AlterTable { name, alter, .. }
                if self.invert(name, stamp, |def| invert_alter(name, def, alter, &context)) =>
            {
                return;
            }
            Parsed::CreateTrigger { table, trigger, if_not_exists: false, .. } => {
                let without = |later: &TableDef| {
                    let mut earlier = later.clone();
                    earlier.triggers.retain(|other| other.name != trigger.name);
                    Some((earlier, later.clone()))
                };
                if self.invert(table, stamp, without) {
                    return;
                }
            }
            Parsed::AlterTable { rename_to, other_tables, .. } => {
                named.extend(rename_to.iter().chain(other_tables).cloned())
            }
            Parsed::RenameTables(pairs) => named.extend(pairs.iter().map(|(_, to)| to.clone())),
            Parsed::CreateTable { name, if_not_exists: true, .. } if self.may_be_idle(name, stamp, &context) => {
                self.creations.insert(name.clone(), stamp);
                return;
            }
            Parsed::CreateTable { name, if_not_exists: false, .. } => _ = self.drops.insert(name.clone(), Stamp::ZERO),
            Parsed::CreateTemporaryTable(name) => named.push(name.clone()),
            Parsed::DropDatabase { name } => {
                named.extend(self.defs.keys().filter(|it| it.database == *name).cloned());
                self.drops.insert(TableName::new(name, ""), stamp);
            }
            Parsed::DropTables(names) if !sql.to_ascii_uppercase().windows(9).any(|words| words == b"IF EXISTS") => {
                names.iter().for_each(|name| self.note_vanished(name, stamp));
            }
            Parsed::DropTables(names) => self.drops.extend(names.iter().map(|name| (name.clone(), stamp))),
            Parsed::DropTrigger { database, .. } => {
                let affected =
                    self.survey.reaches.iter_mut().filter(|it| it.name().database == *database && it.era.from < stamp);
                affected.for_each(|reach| (reach.era.hidden_triggers, reach.is_changed) = (true, true));
            }
            Parsed::Truncate(name) if self.defs.get(name).is_none_or(|def| def.engine == "MRG_MyISAM") => {
                named.extend(self.defs.iter().filter(|(_, def)| def.engine == "MyISAM").map(|(name, _)| name.clone()));
            }
            Parsed::Write { tables, may_call_routine, .. } => {
                let is_plain = |name: &TableName| self.defs.get(name).is_some_and(|def| def.triggers.is_empty());
                let may_hide =
                    self.survey.reaches.iter().any(|it| it.era.hidden_triggers && tables.contains(it.name()));
                let is_servers = !tables.is_empty() && tables.iter().all(is_servers_own);
                return match *may_call_routine || may_hide || !(is_servers || tables.iter().all(is_plain)) {
                    true => self.stop_all(stamp, STATEMENT_FORMAT),
                    false => self.stop_with_descendants(named, stamp, STATEMENT_FORMAT),
                };
            }
            Parsed::Unrecognized => {
                return self.stop_all(stamp, &format!("a statement is not understood ({})", excerpt(sql)));
            }
            _ => {}
        }
        named.iter().for_each(|name| drop(self.defs.remove(name)));
        let why = format!("what it was before this statement is not known ({})", excerpt(sql));
        self.stop_with_descendants(named, stamp, &why);
    }

    /// Gives a table the definition that it had before a statement. `invert` gives that, and what the statement makes
    /// of it, which has the fills of new columns.
    fn invert(
        &mut self,
        name: &TableName,
        stamp: Stamp,
        invert: impl FnOnce(&TableDef) -> Option<(TableDef, TableDef)>,
    ) -> bool {
        let Some((later, (earlier, remade))) = self.defs.get(name).and_then(|def| Some((def.clone(), invert(def)?)))
        else {
            return false;
        };
        let is_renamed = |column: &Column| later.column(column.id).is_some_and(|it| it.name != column.name);
        if self.children.contains_key(name) && earlier.columns.iter().any(is_renamed) {
            return false;
        }
        let (place, earlier) = (self.place(name), Arc::new(earlier));
        if let Some(reach) = place.map(|place| &mut self.survey.reaches[place]).filter(|it| it.era.from < stamp) {
            if !reach.fits(&earlier) {
                return false;
            }
            for def in reach.era.shapes.iter_mut().filter_map(|shape| shape.def.as_mut()) {
                for column in Arc::make_mut(def).columns.iter_mut().filter(|it| earlier.column(it.id).is_none()) {
                    let added = later.position(column.id).map(|position| remade.columns[position].fill.clone());
                    column.fill = added.unwrap_or(column.fill.take());
                }
            }
            reach.era.shapes[0].from = stamp;
            reach.era.shapes.insert(0, Shape { from: reach.era.from, name: name.clone(), def: Some(earlier.clone()) });
            reach.is_changed = true;
        }
        self.defs.insert(name.clone(), earlier);
        true
    }

    fn may_be_idle(&self, name: &TableName, stamp: Stamp, context: &ddl::Context) -> bool {
        let is_reaching = self.place(name).is_some_and(|place| self.survey.reaches[place].era.from < stamp);
        is_reaching && !context.took_effect && context.flavor == Flavor::MySql
    }

    /// Rows before a `DROP … IF EXISTS`, or a DROP DATABASE, show that the table was there.
    fn note_written(&mut self, name: &TableName) {
        if self.drops.is_empty() {
            return;
        }
        let stamps = [name, &TableName::new(&name.database, "")].map(|name| self.drops.get(name).copied());
        if let Some(stamp) = stamps.into_iter().flatten().min().filter(|stamp| *stamp > Stamp::ZERO) {
            self.note_vanished(name, stamp);
        }
    }

    fn note_vanished(&mut self, name: &TableName, stamp: Stamp) {
        self.drops.insert(name.clone(), Stamp::ZERO);
        let sees_all = self.draft.source.marks.iter().any(|mark| mark.lists_all_databases);
        if sees_all || self.survey.reaches.iter().any(|reach| reach.name().database == name.database) {
            let end = Some(End { stamp, ordinal: Ordinal::BASE, ending: Ending::Dropped });
            let mut era = Era { base: Base::Missing, end, ..Era::new(EraId(0), self.floor, name.clone(), None) };
            era.halt_at(self.floor, Cause::Base("it was dropped before any dump or snapshot was taken".into()));
            self.survey.vanished.push(era);
        }
    }

    fn place(&self, name: &TableName) -> Option<usize> {
        let is_plain = !name.database.chars().chain(name.table.chars()).any(char::is_uppercase);
        let places = if is_plain { self.places.get(name) } else { self.places.get(&name.to_lowercase()) };
        places?.iter().copied().find(|place| self.survey.reaches[*place].name() == name)
    }

    fn stop(&mut self, name: &TableName, stamp: Stamp, why: &str) {
        for place in self.places.get(&name.to_lowercase()).into_iter().flatten() {
            self.survey.reaches[*place].stop_at(stamp, || Cause::Base(why.into()));
        }
    }

    /// Their foreign keys are then of no more interest.
    fn stop_with_descendants(&mut self, mut waiting: Vec<TableName>, stamp: Stamp, why: &str) {
        let mut stopped = HashSet::new();
        while let Some(name) = waiting.pop() {
            if stopped.insert(name.clone()) {
                self.stop(&name, stamp, why);
                waiting.extend(self.children.remove(&name).into_iter().flatten().map(|(child, _)| child));
            }
        }
        self.children.values_mut().for_each(|keys| keys.retain(|(child, _)| !stopped.contains(child)));
    }

    fn stop_all(&mut self, stamp: Stamp, why: &str) {
        self.survey.objects.take(&Parsed::Unrecognized, stamp);
        self.survey.reaches.iter_mut().for_each(|reach| reach.stop_at(stamp, || Cause::Base(why.into())));
    }
}

fn invert_alter(
    name: &TableName,
    later: &TableDef,
    alter: &ddl::Alter,
    context: &ddl::Context,
) -> Option<(TableDef, TableDef)> {
    let earlier = alter.invert(later)?;
    let Altered { def, rows, unknown_columns } = alter.apply(name, &earlier, &later.collation, context).ok()?;
    let declared = |def: &TableDef| def.columns.iter().map(|it| (it.name.clone(), it.data_type.clone())).collect_vec();
    let is_simple = rows == RowEffect::Kept
        && unknown_columns.is_empty()
        && alter.fragile_dates(&earlier, &def, context).is_empty();
    (is_simple && declared(&def) == declared(later)).then_some((earlier, def))
}

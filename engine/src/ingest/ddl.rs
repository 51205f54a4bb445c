//! What a statement that was logged as text does to the eras.

use std::sync::Arc;

use rowback_formats::ddl::{Alter, Altered, Context, CreateBody, RowEffect, Statement};
use rowback_formats::{Collation, ColumnId, ForeignKey, TableDef, TableName};

use super::timeline::Timeline;
use crate::catalog::{Base, Cause, DatabaseFact, DatabaseState, Ending, Era, EraId, Shape};
use crate::key::Identity;
use crate::{Ordinal, Result, Stamp};

/// How much of a statement a refusal quotes.
const QUOTED_CHARS: usize = 120;

/// One statement being applied.
pub(super) struct Ddl<'t, 'a> {
    pub timeline: &'t mut Timeline<'a>,
    pub sql: &'t [u8],
    pub context: &'t Context,
    pub stamp: Stamp,
    pub ordinal: Ordinal,
}

/// A new era whose base is the last state of the one before it, still to be written.
pub(super) struct Rewrite {
    pub from: EraId,
    pub to: EraId,
}

impl Ddl<'_, '_> {
    pub(super) fn apply(&mut self, statement: &Statement) -> Result<Option<Rewrite>> {
        match statement {
            Statement::CreateDatabase { name, if_not_exists, collation } => {
                self.create_database(name, *if_not_exists, collation)
            }
            Statement::AlterDatabase { name, collation: Some(collation) } => {
                self.note_database(
                    name,
                    DatabaseState::Present { collation: Some(collation.clone()), complete: false },
                );
            }
            Statement::DropDatabase { name } => {
                for table in self.tables_in(name) {
                    self.drop_table(&table)?;
                }
                self.note_database(name, DatabaseState::Dropped);
            }
            Statement::CreateTable { name, if_not_exists, body, .. } => {
                self.create_table(name, *if_not_exists, body)?
            }
            Statement::AlterTable { name, rename_to, other_tables, alter } => {
                for other in other_tables {
                    let cause = self.cause("it moves rows between tables");
                    self.target(other)?.into_iter().for_each(|era| self.timeline.halt(era, self.stamp, cause.clone()));
                }
                let rewrite = self.alter_table(name, alter)?;
                rename_to.iter().filter(|to| *to != name).try_for_each(|to| self.rename(name, to))?;
                return Ok(rewrite);
            }
            Statement::DropTables(names) => names.iter().try_for_each(|name| self.drop_table(name))?,
            Statement::RenameTables(pairs) => pairs.iter().try_for_each(|(from, to)| self.rename(from, to))?,
            Statement::Truncate(name) => self.truncate(name)?,
            Statement::CreateTemporaryTable(name) => {
                let cause = self.cause("a temporary table takes its name, so later statements may mean either");
                self.target(name)?.into_iter().for_each(|era| self.timeline.lose(era, self.stamp, cause.clone()));
            }
            Statement::CreateTrigger { table, trigger } => {
                if let Some(era) = self.target(table)? {
                    self.edit(era, |def| {
                        if def.triggers.iter().all(|other| other.name != trigger.name) {
                            def.triggers.push(trigger.clone());
                        }
                    });
                }
            }
            Statement::DropTrigger { database, name } => self.drop_trigger(database, name),
            Statement::Write { tables, may_call_routine } => {
                self.timeline.halt_writes(tables, *may_call_routine, self.stamp)
            }
            Statement::Unrecognized => {
                let cause = self.cause("the statement is not understood");
                self.timeline
                    .all_receivers()
                    .into_iter()
                    .for_each(|era| self.timeline.lose(era, self.stamp, cause.clone()));
            }
            Statement::Account => self.timeline.halt_account_tables(self.stamp),
            Statement::AlterDatabase { .. } | Statement::StoredObject { .. } | Statement::Harmless => {}
        }
        Ok(None)
    }

    /// The live era that the statement changes under `name`.
    fn target(&mut self, name: &TableName) -> Result<Option<EraId>> {
        self.timeline.doubt_spellings_of(name, self.stamp);
        self.timeline.expect_ddl(name, self.stamp)?;
        Ok(self.timeline.live(name))
    }

    fn cause(&self, why: impl std::fmt::Display) -> Cause {
        let sql = String::from_utf8_lossy(self.sql);
        let quoted: String =
            itertools::join(sql.split_whitespace().take(QUOTED_CHARS), " ").chars().take(QUOTED_CHARS).collect();
        Cause::Ddl(format!("{why} ({quoted})"))
    }

    fn definition(&self, era: EraId) -> Option<Arc<TableDef>> {
        self.timeline.draft[era].last_shape().def.clone()
    }

    fn edit(&mut self, era: EraId, change: impl FnOnce(&mut TableDef)) {
        let mut shape = Shape { from: self.stamp, ..self.timeline.draft[era].last_shape().clone() };
        if let Some(def) = &mut shape.def {
            change(Arc::make_mut(def));
            self.timeline.reshape(era, shape);
        }
    }

    fn tables_in(&self, database: &str) -> Vec<TableName> {
        let names = self.timeline.all_receivers().into_iter().map(|era| &self.timeline.draft[era].last_shape().name);
        names.filter(|name| name.database == database).cloned().collect()
    }

    fn note_database(&mut self, name: &str, state: DatabaseState) {
        self.timeline.draft.source.note_database(DatabaseFact { stamp: self.stamp, name: name.into(), state });
    }

    fn create_database(&mut self, name: &str, if_not_exists: bool, collation: &Option<Collation>) {
        let before = self.timeline.draft.source.database(name, self.stamp.previous()).map(|fact| &fact.state);
        if if_not_exists && matches!(before, Some(DatabaseState::Present { .. })) {
            return;
        }
        let is_new = !if_not_exists || self.context.took_effect;
        let collation = collation.clone().unwrap_or_else(|| self.context.server_collation.clone());
        let complete = is_new && self.timeline.wanted.takes_all_of(name);
        self.note_database(name, DatabaseState::Present { collation: Some(collation), complete });
    }

    /// Where this is only a guess, the table maps of later rows show whether it was right.
    fn database_collation(&self, database: &str) -> Collation {
        match self.timeline.draft.source.database(database, self.stamp).map(|fact| &fact.state) {
            Some(DatabaseState::Present { collation: Some(collation), .. }) => collation.clone(),
            _ => self.context.server_collation.clone(),
        }
    }

    fn create_table(&mut self, name: &TableName, if_not_exists: bool, body: &CreateBody) -> Result<()> {
        self.timeline.expect_ddl(name, self.stamp)?;
        let may_be_idle = if_not_exists && !self.context.took_effect;
        if may_be_idle && self.timeline.visible(name, self.stamp.previous()).next().is_some() {
            return Ok(());
        }
        let def = match body {
            _ if may_be_idle && !self.timeline.is_surely_absent(name, self.stamp) => {
                Err(self.cause("the log does not say whether the table was there already"))
            }
            CreateBody::Like(model) => match self.timeline.definition(model, self.stamp) {
                Some(def) => Ok(def.like()),
                None => Err(self.cause(format!("the definition of {model} is not known"))),
            },
            CreateBody::Definition(definition) => definition
                .build(name, &self.database_collation(&name.database), self.context)
                .map_err(|error| self.cause(error)),
            CreateBody::Unsupported(error) => Err(self.cause(error)),
        };
        if let Some(replaced) = self.timeline.live(name) {
            self.timeline.end(replaced, self.stamp, self.ordinal, Ending::Dropped);
        }
        self.begin_table(name, def)
    }

    fn begin_table(&mut self, name: &TableName, def: Result<TableDef, Cause>) -> Result<()> {
        if !self.timeline.wanted.matches(name) {
            return Ok(());
        }
        let new = |def| Era::new(EraId(0), self.stamp, name.clone(), def);
        let era = match def {
            Ok(def) => new(Some(Arc::new(def))),
            Err(cause) => {
                let mut era = Era { base: Base::Missing, ..new(None) };
                era.halt_at(self.stamp, cause);
                era
            }
        };
        self.timeline.begin(era).map(drop)
    }

    fn drop_table(&mut self, name: &TableName) -> Result<()> {
        if let Some(era) = self.target(name)? {
            self.timeline.end(era, self.stamp, self.ordinal, Ending::Dropped);
        }
        self.timeline.vacate(name);
        Ok(())
    }

    fn truncate(&mut self, name: &TableName) -> Result<()> {
        let Some((era, def)) = self.target(name)?.and_then(|era| Some((era, self.definition(era)?))) else {
            return Ok(());
        };
        let next = Era::new(era, self.stamp, name.clone(), Some(def));
        self.succeed(era, next, self.ordinal, Ending::Truncated).map(drop)
    }

    /// Ends `era`, and carries its table on in `next`.
    fn succeed(&mut self, era: EraId, next: Era, ordinal: Ordinal, ending: Ending) -> Result<Option<EraId>> {
        self.timeline.end(era, self.stamp, ordinal, ending);
        let next = self.timeline.begin(Era { hidden_triggers: self.timeline.draft[era].hidden_triggers, ..next })?;
        next.into_iter().for_each(|next| self.timeline.draft.link(era, next));
        Ok(next.filter(|next| self.timeline.is_receiver(*next)))
    }

    fn rename(&mut self, from: &TableName, to: &TableName) -> Result<()> {
        self.timeline.keep_out_after_rename(from, to)?;
        let moved = self.target(from)?;
        self.timeline.expect_ddl(to, self.stamp)?;
        if let Some(displaced) = self.timeline.live(to) {
            self.timeline.end(displaced, self.stamp, self.ordinal, Ending::Dropped);
        }
        match moved {
            Some(era) => {
                // An earlier ingest may have seen only that some table came to bear this name.
                let is_stand_in = |other: &Era| other.base == Base::Missing && other.from == self.stamp;
                let stand_in =
                    self.timeline.settled(to, self.stamp).find(|other| is_stand_in(&self.timeline.draft[*other]));
                stand_in.map_or(Ok(()), |stand_in| self.timeline.discard(stand_in))?;
                let def = self.definition(era).map(|def| Arc::new(def.renamed(from, to)));
                self.timeline.reshape(era, Shape { from: self.stamp, name: to.clone(), def });
            }
            // Within one database, an unknown name may as well be a view's, and is no less unknown for being renamed.
            None if from.database == to.database && !self.timeline.was_known_before(to, self.stamp) => {}
            None => self.begin_table(to, Err(self.cause(format!("it was {from}, whose rows are not known"))))?,
        }
        self.timeline.vacate(from);
        self.edit_references_to(from, |foreign_key| foreign_key.parent = to.clone())
    }

    /// The server keeps other tables' foreign keys pointing at a parent that is renamed, or whose columns are.
    fn edit_references_to(&mut self, parent: &TableName, change: impl Fn(&mut ForeignKey)) -> Result<()> {
        let refers = |def: &TableDef| def.foreign_keys.iter().any(|foreign_key| foreign_key.parent == *parent);
        let children = self.timeline.referrers(self.stamp).filter(|(_, _, def)| refers(def));
        for child in children.map(|(_, name, _)| name.clone()).collect::<Vec<_>>() {
            if let Some(era) = self.target(&child)? {
                self.edit(era, |def| def.foreign_keys.iter_mut().filter(|key| key.parent == *parent).for_each(&change));
            }
        }
        Ok(())
    }

    fn drop_trigger(&mut self, database: &str, name: &str) {
        for table in self.tables_in(database) {
            let has_it = |era: &EraId| {
                self.definition(*era).is_some_and(|def| def.triggers.iter().any(|trigger| trigger.name == name))
            };
            if let Some(era) = self.timeline.live(&table).filter(has_it) {
                self.edit(era, |def| def.triggers.retain(|trigger| trigger.name != name));
            }
        }
    }

    fn alter_table(&mut self, name: &TableName, alter: &Alter) -> Result<Option<Rewrite>> {
        let Some((era, old)) = self.target(name)?.and_then(|era| Some((era, self.definition(era)?))) else {
            return Ok(None);
        };
        let Altered { def, rows } =
            match alter.apply(name, &old, &self.database_collation(&name.database), self.context) {
                Ok(altered) => altered,
                Err(error) => {
                    self.timeline.lose(era, self.stamp, self.cause(error));
                    return Ok(None);
                }
            };
        let def = Arc::new(def);
        let rewrite = self.change_definition(era, &old, &def, rows)?;
        let renamed = |old_name: &str| {
            def.column(old.column_named(old_name)?.id).map(|column| &column.name).filter(|name| *name != old_name)
        };
        if old.columns.iter().any(|column| renamed(&column.name).is_some()) {
            self.edit_references_to(name, |foreign_key| {
                for column in &mut foreign_key.parent_columns {
                    *column = renamed(column).unwrap_or(column).clone();
                }
            })?;
        }
        Ok(rewrite)
    }

    fn change_definition(
        &mut self,
        id: EraId,
        old: &TableDef,
        def: &Arc<TableDef>,
        rows: RowEffect,
    ) -> Result<Option<Rewrite>> {
        let era = &self.timeline.draft[id];
        let shape = Shape { from: self.stamp, name: era.last_shape().name.clone(), def: Some(def.clone()) };
        let files = self.timeline.draft.files(id)?;
        let never_had_rows = files.tiles.is_empty() && files.runs.is_empty() && !era.is_halted_at(self.stamp);
        let unfilled = def
            .columns
            .iter()
            .filter(|column| !never_had_rows && old.column(column.id).is_none() && column.fill.is_none());
        let unknown_columns: Vec<ColumnId> =
            era.unknown_columns.iter().copied().chain(unfilled.map(|column| column.id)).collect();
        let identity = Identity::of(def, &unknown_columns, &era.inexact_columns);
        let obstacle = match &rows {
            _ if never_had_rows && !matches!(rows, RowEffect::Unknown(_)) => None,
            RowEffect::Unknown(why) => Some(self.cause(why)),
            _ if identity.columns().iter().any(|column| unknown_columns.contains(column)) => {
                Some(self.cause("rows without a key get values that the log does not tell"))
            }
            RowEffect::Kept | RowEffect::Converted => None,
        };
        let keeps_era =
            obstacle.is_some() || era.is_halted_at(self.stamp) || (rows == RowEffect::Kept && identity == era.identity);
        if keeps_era {
            obstacle.into_iter().for_each(|cause| self.timeline.halt(id, self.stamp, cause));
            self.timeline.draft[id].unknown_columns = unknown_columns;
            self.timeline.reshape(id, shape);
            return Ok(None);
        }
        let (inexact_columns, doubts) = (era.inexact_columns.clone(), era.doubts_carried_past(self.stamp));
        let next = Era {
            base: Base::Derived,
            identity,
            unknown_columns,
            inexact_columns,
            doubts,
            ..Era::new(id, self.stamp, shape.name, shape.def)
        };
        Ok(self.succeed(id, next, Ordinal::BASE, Ending::Rewritten)?.map(|to| Rewrite { from: id, to }))
    }
}

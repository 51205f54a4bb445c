//! What a statement that was logged as text does to the eras.

mod alter;
mod loose_keys;
mod partitions;
mod rewrite;
mod tables;

use std::sync::Arc;

use rowback_formats::ddl::{self, Context, PartitionRows, Statement};
use rowback_formats::text::one_line;
use rowback_formats::{Collation, ObjectChange, ObjectKind, TableDef, TableName};

use super::timeline::Timeline;
use super::walk::Walk;
use crate::catalog::{Cause, DatabaseFact, DatabaseState, EraId, ObjectRecord, Shape};
use crate::{Ordinal, Result, Stamp};

/// How much of a statement a refusal quotes.
const QUOTED_CHARS: usize = 120;

/// One statement being applied.
struct Ddl<'t> {
    timeline: &'t mut Timeline,
    sql: &'t [u8],
    context: &'t Context,
    stamp: Stamp,
    ordinal: Ordinal,
    objects: Vec<ObjectChange>,
}

/// What is left to do with rows, once the timeline is up to date.
enum RowWork {
    /// The base of `to` is the last state of `from`.
    Rewrite {
        from: EraId,
        to: EraId,
    },
    Remove {
        era: EraId,
        rows: PartitionRows,
    },
    /// `giver` is the era of `from`, if its rows are known.
    Move {
        giver: Option<EraId>,
        from: TableName,
        to: TableName,
        rows: PartitionRows,
    },
    Exchange {
        partitioned: TableName,
        other: TableName,
        rows: PartitionRows,
    },
}

impl Walk<'_> {
    /// Applies a statement, with the pipeline drained, and says what it was.
    pub(super) fn apply_query(
        &mut self,
        (stamp, ordinal): (Stamp, Ordinal),
        sql: &[u8],
        logged: &Context,
    ) -> Result<Statement> {
        let timeline = &mut self.pipeline.timeline;
        let mut context = timeline.draft.source.complete(logged);
        let mut statement = ddl::parse(sql, &context);
        timeline.check_spellings(&statement, &context, stamp);
        if timeline.draft.source.folds_names() != context.folds_names {
            context = timeline.draft.source.complete(logged);
            statement = ddl::parse(sql, &context);
        }
        let mut altered = None;
        if let Statement::AlterTable { name, rename_to, alter, .. } = &statement
            && let Some(era) = timeline.live(name)
        {
            altered = timeline.draft[era]
                .last_shape()
                .def
                .clone()
                .map(|old| (alter, old, rename_to.as_ref().unwrap_or(name)));
            self.pipeline.flush_era(era)?;
        }
        if let Statement::Write { tables, deletes_all: true, .. } = &statement
            && let [table] = &tables[..]
        {
            self.pipeline.timeline.live(table).map_or(Ok(()), |era| self.pipeline.flush_era(era))?;
            if self.pipeline.timeline.is_empty_memory_table(table, stamp)? {
                return Ok(statement);
            }
        }
        let mut ddl =
            Ddl { timeline: &mut self.pipeline.timeline, sql, context: &context, stamp, ordinal, objects: Vec::new() };
        let work = ddl.apply(&statement)?;
        ddl.timeline.note_objects(ObjectRecord { stamp, is_base: false, changes: ddl.objects });
        let altered = altered.and_then(|(alter, old, name)| {
            let era = self.pipeline.timeline.live(name)?;
            let new = self.pipeline.timeline.draft[era].last_shape().def.as_ref()?;
            context.algorithm = alter.algorithm(&old, new, &context);
            Some((era, alter.fragile_dates(&old, new, &context)))
        });
        match work {
            Some(RowWork::Rewrite { from, to }) => self.rewrite([from, to], stamp, context.clone())?,
            Some(RowWork::Remove { era, rows }) => self.remove_rows(era, &rows, (stamp, ordinal))?,
            Some(RowWork::Move { giver, from, to, rows }) => {
                self.move_rows(giver, [&from, &to], &rows, (stamp, ordinal))?
            }
            Some(RowWork::Exchange { partitioned, other, rows }) => {
                self.exchange_rows([&partitioned, &other], &rows, (stamp, ordinal))?
            }
            None => {}
        }
        if let Some((era, columns)) = altered {
            self.check_dates(era, columns, stamp, context)?;
        }
        Ok(statement)
    }
}

impl Ddl<'_> {
    fn apply(&mut self, statement: &Statement) -> Result<Option<RowWork>> {
        match statement {
            Statement::CreateDatabase { name, if_not_exists, or_replace, collation } => {
                if *or_replace {
                    self.drop_database(name)?;
                }
                self.create_database(name, *if_not_exists, collation)
            }
            Statement::AlterDatabase { name, collation: Some(collation) } => {
                self.note_database(
                    name,
                    DatabaseState::Present { collation: Some(collation.clone()), complete: false },
                );
            }
            Statement::DropDatabase { name } => self.drop_database(name)?,
            Statement::CreateTable { name, if_not_exists, body, .. } => {
                self.create_table(name, *if_not_exists, body)?
            }
            Statement::AlterTable { name, rename_to, other_tables, alter } => {
                let work = match other_tables.first() {
                    Some(other) => self.alter_with(name, other, alter)?,
                    None => self.alter_table(name, alter)?,
                };
                rename_to.iter().filter(|to| *to != name).try_for_each(|to| self.rename(name, to))?;
                return Ok(work);
            }
            Statement::DropTables(names) if self.context.failed => {
                let cause = self.cause("it failed part of the way, and the log does not say which tables are gone");
                for name in names {
                    self.target(name)?.into_iter().for_each(|era| self.timeline.lose(era, self.stamp, cause.clone()));
                }
            }
            Statement::DropTables(names) => names.iter().try_for_each(|name| self.drop_table(name))?,
            Statement::RenameTables(pairs) => pairs.iter().try_for_each(|(from, to)| self.rename(from, to))?,
            Statement::Truncate(name) => self.truncate(name)?,
            Statement::CreateTemporaryTable(name) => {
                let cause = self.cause("a temporary table takes its name, so later statements may mean either");
                self.target(name)?.into_iter().for_each(|era| self.timeline.lose(era, self.stamp, cause.clone()));
            }
            Statement::CreateTrigger { table, trigger, order, if_not_exists } => {
                self.create_trigger(table, trigger, order.as_ref(), *if_not_exists)?
            }
            Statement::DropTrigger { database, name } => self.drop_trigger(database, name),
            Statement::Write { tables, may_call_routine, .. } => {
                self.timeline.halt_writes(tables, *may_call_routine, self.stamp)
            }
            Statement::Unrecognized => {
                let cause = self.cause("the statement is not understood");
                self.timeline.lose_all(self.stamp, &cause);
            }
            Statement::Objects(changes) => self.change_objects(changes),
            Statement::Account => self.timeline.halt_account_tables(self.stamp),
            Statement::AlterDatabase { .. } | Statement::Harmless => {}
        }
        Ok(None)
    }

    fn change_objects(&mut self, changes: &[ObjectChange]) {
        self.objects = changes.to_vec();
        let (timeline, source) = (&*self.timeline, &self.timeline.draft.source);
        for change in &mut self.objects {
            if let ObjectChange::Create { object, .. } = change {
                object.expand_stars(|name| {
                    timeline.definition(&source.stored_table_name(&name), self.stamp).map(Arc::as_ref)
                });
            }
        }
    }

    /// The live era that the statement changes under `name`.
    fn target(&mut self, name: &TableName) -> Result<Option<EraId>> {
        self.timeline.expect_ddl(name, self.stamp)?;
        Ok(self.timeline.live(name))
    }

    fn cause(&self, why: impl std::fmt::Display) -> Cause {
        Cause::Ddl(format!("{why} ({})", excerpt(self.sql)))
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

    fn drop_database(&mut self, name: &str) -> Result<()> {
        self.tables_in(name).iter().try_for_each(|table| self.drop_table(table))?;
        self.note_database(name, DatabaseState::Dropped);
        self.objects.extend(ObjectKind::ALL.map(|kind| ObjectChange::Clear { kind, database: name.into() }));
        Ok(())
    }

    fn create_database(&mut self, name: &str, if_not_exists: bool, collation: &Option<Collation>) {
        let before = self.timeline.draft.source.database(name, self.stamp.previous()).map(|fact| &fact.state);
        if if_not_exists && matches!(before, Some(DatabaseState::Present { .. })) {
            return;
        }
        let is_new = !if_not_exists
            || self.context.took_effect
            || before == Some(&DatabaseState::Dropped)
            || self.timeline.knows_all_databases(self.stamp);
        // One that may have been there already has a collation of its own.
        let collation = is_new.then(|| collation.clone().unwrap_or_else(|| self.context.server_collation.clone()));
        let complete = is_new && self.timeline.wanted.takes_all_of(name);
        self.note_database(name, DatabaseState::Present { collation, complete });
    }

    /// A database's collation, and the context for DDL on its tables. One that is not known is taken for the server's,
    /// until the table maps of later rows tell.
    fn defaults(&self, database: &str) -> (Collation, Context) {
        let known = match self.timeline.draft.source.database(database, self.stamp).map(|fact| &fact.state) {
            Some(DatabaseState::Present { collation, .. }) => collation.clone(),
            _ => None,
        };
        let context = Context { guesses_database_collation: known.is_none(), ..self.context.clone() };
        (known.unwrap_or_else(|| self.context.server_collation.clone()), context)
    }
}

/// The start of a statement, on one line.
pub(super) fn excerpt(sql: &[u8]) -> String {
    one_line(&String::from_utf8_lossy(sql), QUOTED_CHARS)
}

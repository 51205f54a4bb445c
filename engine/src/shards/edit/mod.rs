//! Bringing the unions into line with their shards' tables.
//!
//! What is written follows from how a shard's tables were before a statement and are after it, and hardly from its
//! text. So the shards may change in any order, by any tool, and in several steps or one.

mod alter;
mod departures;
mod objects;
mod parts;

use itertools::Itertools;
use rowback_formats::ddl::{self, Context, Statement};
use rowback_formats::{TableName, binlog::RowsKind};

use super::global_log::GlobalLog;
use super::moves::Move;
use super::unions::{PENDING, PartId, Unions};
use crate::catalog::{Cut, Departure, Ending, Era, SourceId, is_retired_name_of, is_shadow_of, stems_of_helper};
use crate::ingest::tables_of;
use crate::{Result, Source, Stamp, WORK_TABLE_PREFIX};

/// It writes each statement as a transaction of its own, and leaves the rows to the one after those.
pub(super) struct Edit<'a> {
    unions: &'a mut Unions,
    /// `None` before the global log begins.
    log: Option<&'a mut GlobalLog>,
    /// By the clock of the shard that it is for, if it is for one.
    time_micros: i64,
    after: Aftermath,
}

/// What is left for the transaction that has the origins.
#[derive(Default)]
pub(super) struct Aftermath {
    pub moves: Vec<Move>,
    /// How many statements come before the shards' own.
    pub statements: u32,
    /// What the global log cannot tell its consumers.
    pub losses: Vec<String>,
    /// Whether it is needed even with no rows.
    pub must_show: bool,
}

/// A statement as its shard logged it.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub sql: &'a [u8],
    pub context: &'a Context,
}

/// What a statement has made of a part's table.
enum Fate {
    Gone(Departure),
    Is { now: Box<Era>, keeps_ids: bool },
}

impl<'a> Edit<'a> {
    pub(super) fn new(unions: &'a mut Unions, log: Option<&'a mut GlobalLog>, time_micros: i64) -> Self {
        unions.forget_copiers();
        Self { unions, log, time_micros, after: Aftermath { must_show: true, ..Aftermath::default() } }
    }

    pub(super) fn finish(mut self) -> Aftermath {
        // The changes that DDL made belong to its own statement, which comes first among its shard's.
        let own = self.after.moves.iter_mut().filter(|next| next.changed_since.is_some());
        own.for_each(|next| next.number = self.after.statements + 1);
        self.after
    }

    /// For the commit at `stamp`, which the shard's cut has just passed.
    pub(super) fn apply(&mut self, shard: SourceId, stamp: Stamp, logged: Text<'_>) -> Result<()> {
        let context = self.unions.shards[&shard].record.complete(logged.context);
        let (text, statement) = (Text { context: &context, ..logged }, ddl::parse(logged.sql, &context));
        let mut names = tables_of(&statement).into_iter().cloned().collect_vec();
        let mut dropped_database = None;
        match &statement {
            Statement::CreateDatabase { name, or_replace: true, .. } | Statement::DropDatabase { name } => {
                names.extend(self.parts_on(shard).filter(|table| table.database == *name).cloned());
                dropped_database = Some(name.as_str());
            }
            Statement::AlterTable { rename_to, other_tables, .. } => {
                names.extend(rename_to.iter().chain(other_tables).cloned())
            }
            Statement::RenameTables(pairs) => names.extend(pairs.iter().map(|(_, to)| to.clone())),
            Statement::Write { may_call_routine: false, .. } => return self.check_known(shard, stamp, &names),
            Statement::Write { .. } | Statement::Unrecognized => return self.check_all_known(shard, stamp),
            Statement::CreateTemporaryTable(name) => return self.check_known(shard, stamp, std::slice::from_ref(name)),
            _ => {}
        }
        let names = names.into_iter().unique().collect_vec();
        let mut fates = Vec::new();
        for (id, before) in self.parts_among(shard, &names, stamp.previous())? {
            fates.push((id, self.fate(shard, before.as_ref(), stamp)?, before));
        }
        self.follow(shard, fates, Cut::at(stamp.previous()), Some((text, &statement)))?;
        self.depart_together(dropped_database.map(|name| (shard, name)))?;
        self.admit_new(shard, &names)?;
        self.apply_to_others(shard, stamp, text, &statement)
    }

    /// For a shard that joins, or whose tables a snapshot has shown anew.
    pub(super) fn review(&mut self, shard: &Source) -> Result<()> {
        let (id, cut) = (shard.record().id, self.unions.shards[&shard.record().id].cut.clone());
        let (names, mut fates) = (shard.table_names(cut.through)?, Vec::new());
        for (part, era) in self.parts_among(id, &self.parts_on(id).cloned().sorted().collect_vec(), cut.through)? {
            let era = era.filter(|era| names.binary_search(&era.shape_at(cut.through).name).is_ok());
            fates.push((
                part,
                era.map_or(Fate::Gone(Departure::Dropped), |era| Fate::Is { now: era.into(), keeps_ids: false }),
                None,
            ));
        }
        self.follow(id, fates, cut.clone(), None)?;
        self.depart_together(None)?;
        self.take_databases_and_objects(shard, cut.through)?;
        self.admit_new(id, &names)
    }

    /// Anything may be missing from the shard's log here.
    pub(super) fn check_all_known(&mut self, shard: SourceId, stamp: Stamp) -> Result<()> {
        self.check_known(shard, stamp, &self.parts_on(shard).cloned().sorted().collect_vec())
    }

    fn check_known(&mut self, shard: SourceId, stamp: Stamp, names: &[TableName]) -> Result<()> {
        let mut eras = self.parts_among(shard, names, stamp)?.into_iter().filter_map(|(_, era)| era);
        if let Some(era) = eras.find(|era| era.is_halted_at(stamp)) {
            self.lose_era(shard, &era, stamp);
        }
        Ok(())
    }

    fn lose_era(&mut self, shard: SourceId, era: &Era, stamp: Stamp) {
        let cause = era.halt.as_ref().map_or("its definition is not known".into(), |halt| halt.cause.to_string());
        self.lose(format!("at {}, {}: {cause}", self.unions.place(shard, stamp), era.shape_at(stamp).name));
    }

    fn lose(&mut self, why: String) {
        self.after.losses.extend(self.log.is_some().then_some(why));
    }

    fn parts_on(&self, shard: SourceId) -> impl Iterator<Item = &TableName> {
        self.unions.shards[&shard].parts.keys()
    }

    /// Each with its shard's own era.
    fn parts_among(&self, shard: SourceId, names: &[TableName], at: Stamp) -> Result<Vec<(PartId, Option<Era>)>> {
        let parts = names.iter().filter_map(|name| Some((name, *self.unions.shards[&shard].parts.get(name)?)));
        parts.map(|(name, id)| Ok((id, self.unions.own_era(shard, name, at)?))).collect()
    }

    fn fate(&self, shard: SourceId, before: Option<&Era>, stamp: Stamp) -> Result<Fate> {
        let Some(before) = before else { return Ok(Fate::Gone(Departure::Dropped)) };
        if before.end.is_some_and(|end| (end.stamp, end.ending) == (stamp, Ending::Truncated)) {
            return Ok(Fate::Gone(Departure::Truncated));
        }
        let name = &before.shape_at(stamp.previous()).name;
        let now = self.unions.archive.index().eras_of(shard, before.table)?.into_iter().rfind(|era| era.spans(stamp));
        Ok(match now {
            Some(now) if is_retired_name_of(&now.shape_at(stamp).name, name) => {
                let is_copy = |era: &Era| is_shadow_of(&era.shape_at(stamp.previous()).name, name);
                let copy = self.unions.own_era(shard, name, stamp)?.filter(is_copy);
                Fate::Is { keeps_ids: copy.is_none(), now: copy.unwrap_or(now).into() }
            }
            Some(now) => {
                let keeps_ids = before.end.is_none_or(|end| end.stamp != stamp || end.ending == Ending::Rewritten);
                Fate::Is { now: now.into(), keeps_ids }
            }
            None => Fate::Gone(Departure::Dropped),
        })
    }

    /// `earlier` is the shard's cut before these fates.
    fn follow(
        &mut self,
        shard: SourceId,
        fates: Vec<(PartId, Fate, Option<Era>)>,
        earlier: Cut,
        statement: Option<(Text<'_>, &Statement)>,
    ) -> Result<()> {
        // Tables can swap their names.
        fates.iter().for_each(|(id, ..)| self.unlist(*id));
        let stamp = self.unions.shards[&shard].cut.through;
        for (id, fate, before) in fates {
            let (now, keeps_ids) = match fate {
                Fate::Gone(how) => {
                    self.freeze(id, how, earlier.clone());
                    continue;
                }
                Fate::Is { now, keeps_ids } => (now, keeps_ids),
            };
            let old = before.as_ref().and_then(|era| era.shape_at(earlier.through).def.clone());
            if before.is_some_and(|era| !era.is_halted_at(earlier.through)) && now.is_halted_at(stamp) {
                self.lose_era(shard, &now, stamp);
            }
            let moves_rows = matches!(statement, Some((_, Statement::AlterTable { other_tables, .. }))
                if !other_tables.is_empty() || old.as_ref().is_some_and(|def| def.partitioning.is_some()));
            let change = alter::Change { old: old.as_deref(), keeps_ids, text: statement.map(|(text, _)| text) };
            let stays = self.refit(id, now.shape_at(stamp), change, &earlier)?;
            if stays && moves_rows && !now.is_halted_at(stamp) {
                for kind in [RowsKind::Delete, RowsKind::Insert] {
                    self.push_move(id, kind, Cut::at(stamp), Some(earlier.through));
                }
            }
        }
        Ok(())
    }

    /// What a restore or an online schema change makes beside a table is no part of any union.
    fn admit_new(&mut self, shard: SourceId, names: &[TableName]) -> Result<()> {
        for name in names.iter().sorted_by_key(|name| name.table.starts_with('_')) {
            let parts = &self.unions.shards[&shard].parts;
            let is_helper = name.table.starts_with(WORK_TABLE_PREFIX)
                || stems_of_helper(name).iter().any(|stem| parts.contains_key(stem))
                || (name.table.starts_with('_') && parts.keys().any(|table| is_retired_name_of(name, table)));
            let is_frozen =
                || self.unions.frozen_on(shard).any(|(_, how, own)| own == name && how == Departure::Truncated);
            if !parts.contains_key(name) && !is_helper && !is_frozen() {
                self.admit(shard, name)?;
            }
        }
        Ok(())
    }

    /// The session of a statement that we have made up.
    fn context(&self, database: &str) -> Context {
        let source = &self.unions.source;
        Context {
            database: Some(database.into()),
            sql_mode: 0,
            time_zone: Some("+00:00".into()),
            time_micros: self.time_micros,
            explicit_defaults_for_timestamp: true,
            folds_names: source.folds_names(),
            ..Context::new(source.flavor, source.server_version)
        }
    }

    /// Says where the statement ends.
    fn emit(&mut self, Text { sql, context }: Text<'_>, tables: &[TableName]) -> Result<Stamp> {
        let is_on_database = matches!(
            ddl::parse(sql, context),
            Statement::CreateDatabase { .. } | Statement::AlterDatabase { .. } | Statement::DropDatabase { .. }
        );
        // A consumer need not have the database that the shard's session was in.
        let has = |name: &String| is_on_database || self.has_database(name);
        let context = Context { database: context.database.clone().filter(has), ..context.clone() };
        self.log.as_mut().map_or(Ok(PENDING), |log| log.ddl(sql, &context, tables, is_on_database))
    }

    fn emit_own(&mut self, sql: &str, database: &str, tables: &[TableName]) -> Result<Stamp> {
        self.emit(Text { sql: sql.as_bytes(), context: &self.context(database) }, tables)
    }
}

//! Statements that define tables and programs, or change rows in ways that are not followed.

use std::sync::Arc;

use super::Script;
use crate::ddl::{self, Context, Statement};
use crate::dump::DumpProblem;
use crate::dump::cursor::Cursor;
use crate::dump::error::excerpt;
use crate::dump::provenance::Author;
use crate::dump::side_effects::Cause;
use crate::{Charset, Collation, ObjectChange, ObjectKind, TableName};

impl Script {
    pub(super) fn other_statement(&mut self, sql: &[u8]) -> Result<(), DumpProblem> {
        let mut cursor = Cursor::new(sql, self.dialect);
        if sql.ends_with(b" DISABLE KEYS */") && cursor.keyword("ALTER") && cursor.keyword("TABLE") {
            self.announce_data(&mut cursor);
        }
        let mut context = self.session.context(self.dialect, self.default_zone.unwrap_or_default())?;
        context.database = Some(self.current_database().to_owned()).filter(|name| !name.is_empty());
        if self.provenance.author() == Author::Mydumper {
            // It names no server. Any that gives utf8mb4 another default prints the collation, and all print UTF-8.
            context.default_utf8mb4_collation = Collation::named("utf8mb4_general_ci");
            if self.dialect.charset == Charset::Binary {
                context.client_collation = Charset::Utf8mb4.default_collation(context.flavor, context.server_version);
            }
        }
        match ddl::parse(sql, &context) {
            Statement::Harmless => self.drop_temporary(sql, &context),
            Statement::Account => self.transaction.commit(),
            Statement::Unrecognized => return Err(DumpProblem::UnknownStatement(excerpt(sql))),
            Statement::Write { tables, .. } => self.write(&tables, sql)?,
            Statement::CreateTemporaryTable(name) => drop(self.catalog.temporary.insert(name)),
            Statement::Objects(changes) => {
                changes.into_iter().try_for_each(|change| self.change_object(change, sql))?;
                self.transaction.commit();
            }
            definition => {
                self.define(definition, &context)?;
                self.transaction.commit();
            }
        }
        Ok(())
    }

    /// A log's reader has no need of the names in `DROP TEMPORARY TABLE`, so they are read as those of other tables.
    fn drop_temporary(&mut self, sql: &[u8], context: &Context) {
        let mut cursor = Cursor::new(sql, self.dialect);
        if cursor.keyword("DROP")
            && cursor.keyword("TEMPORARY")
            && let Statement::DropTables(names) = ddl::parse(&[b"DROP", cursor.rest].concat(), context)
        {
            names.iter().for_each(|name| _ = self.catalog.temporary.remove(name));
        }
    }

    fn change_object(&mut self, mut change: ObjectChange, sql: &[u8]) -> Result<(), DumpProblem> {
        if let ObjectChange::Create { object, .. } = &mut change {
            if object.kind != ObjectKind::Event {
                self.programs.define(&object.name, object.kind == ObjectKind::View, self.unicode(sql));
            }
            // The context has only the modes of the file's flavour, and never the loading server's zone.
            if let Some(modes) = self.session.text("sql_mode")? {
                object.sql_mode = modes.into();
            }
            object.time_zone = object.time_zone.take().and(self.session.text("time_zone")?.map(String::from));
        }
        self.objects.push(change);
        Ok(())
    }

    fn define(&mut self, statement: Statement, context: &Context) -> Result<(), DumpProblem> {
        let catalog = &mut self.catalog;
        match statement {
            Statement::CreateDatabase { name, or_replace, collation, .. } => {
                if or_replace {
                    catalog.drop_database(&name);
                }
                let database = catalog.database(&name);
                // `IF NOT EXISTS` leaves one that the script has made or used as it is.
                if !std::mem::replace(&mut database.whole, true) {
                    database.collation = database.collation.take().or(collation);
                }
            }
            Statement::AlterDatabase { name, collation: Some(collation) } => {
                catalog.database(&name).collation = Some(collation)
            }
            Statement::DropDatabase { name } => {
                catalog.drop_database(&name);
                self.objects.extend(ObjectKind::ALL.map(|kind| ObjectChange::Clear { kind, database: name.clone() }));
            }
            Statement::CreateTable { name, if_not_exists: true, .. }
                if catalog.find(&name).is_some_and(|index| !catalog.tables[index].is_borrowed) => {}
            Statement::CreateTable { name, or_replace, body, .. } => {
                if or_replace {
                    catalog.drop_table(&name);
                }
                catalog.create(name, &body, context, self.provenance.author())?.created_by =
                    Some(self.provenance.part_number());
            }
            Statement::Truncate(name) if catalog.temporary.contains(&name) => {}
            Statement::AlterTable { name, rename_to, .. } if catalog.temporary.contains(&name) => {
                catalog.temporary.remove(&name);
                catalog.temporary.insert(rename_to.unwrap_or(name));
            }
            Statement::AlterTable { name, rename_to, other_tables, alter } => {
                catalog.alter(&name, &alter, context, self.session.has_mode("NO_AUTO_VALUE_ON_ZERO")?)?;
                for moved in other_tables.iter().flat_map(|other| [other, &name]) {
                    let index = catalog.require(moved)?;
                    catalog.tables[index].mark_unknown("an ALTER TABLE moves rows between tables");
                }
                rename_to.map_or(Ok(()), |to| catalog.rename(&name, to))?;
            }
            Statement::DropTables(names) => {
                for name in names {
                    if !catalog.temporary.remove(&name) {
                        catalog.drop_table(&name);
                    }
                }
            }
            Statement::RenameTables(pairs) => pairs.into_iter().try_for_each(|(from, to)| self.rename(from, to))?,
            Statement::Truncate(name) => catalog.truncate(&name)?,
            Statement::CreateTrigger { table, mut trigger, order, if_not_exists } => {
                trigger.sql_mode = self.session.text("sql_mode")?.map_or(trigger.sql_mode, String::from);
                let index = catalog.require(&table)?;
                let def = &mut catalog.tables[index].dumped.def;
                if !(if_not_exists && def.triggers.iter().any(|old| old.name == trigger.name)) {
                    Arc::make_mut(def).add_trigger(trigger, order.as_ref());
                }
            }
            Statement::DropTrigger { database, name } => catalog.drop_trigger(&database, &name),
            _ => {}
        }
        Ok(())
    }

    fn rename(&mut self, from: TableName, to: TableName) -> Result<(), DumpProblem> {
        if self.catalog.find(&from).is_some() || !self.programs.is_view(&from) {
            return self.catalog.rename(&from, to);
        }
        self.programs.define(&to, true, ddl::quote_identifier(&from.table));
        self.objects.push(ObjectChange::Rename { kind: ObjectKind::View, from, to });
        Ok(())
    }

    /// A statement that may change rows, and is not followed: LOAD DATA, CALL, or one that joins tables.
    fn write(&mut self, tables: &[TableName], sql: &[u8]) -> Result<(), DumpProblem> {
        let adds_no_rows = Cursor::new(sql, self.dialect).any_keyword(&["UPDATE", "DELETE"]);
        tables.iter().for_each(|name| self.catalog.doubt_members_of(name));
        let mut written = Vec::new();
        for name in tables.iter().filter(|name| !self.catalog.temporary.contains(name)) {
            let is_view = self.catalog.find(name).is_none() && self.programs.is_view(name);
            if is_view || !(self.catalog.tables[self.catalog.require(name)?].is_known_empty() && adds_no_rows) {
                written.push(name);
            }
        }
        let reason = format!("the script runs {}", excerpt(sql));
        written.into_iter().for_each(|name| self.note_effects(&Cause::Write(name), &reason));
        self.session.forget("last_insert_id");
        // Its own targets are accounted for, so the search starts past its verb.
        let mut rest = Cursor::new(sql, self.dialect);
        rest.any_keyword(&["INSERT", "REPLACE", "UPDATE", "DELETE"]);
        self.note_calls(rest.rest);
        Ok(())
    }
}

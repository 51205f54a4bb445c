//! Views, routines and events.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::{Statement, sql_mode};
use crate::schema::EventClauses;
use crate::temporal::MICROS_PER_SECOND;
use crate::{ObjectChange, ObjectKind, StoredObject, TableName};

const KINDS: [(&str, ObjectKind); 8] = [
    ("VIEW", ObjectKind::View),
    ("JSON RELATIONAL DUALITY VIEW", ObjectKind::View),
    ("JSON DUALITY VIEW", ObjectKind::View),
    ("PROCEDURE", ObjectKind::Procedure),
    ("FUNCTION", ObjectKind::Function),
    ("PACKAGE BODY", ObjectKind::PackageBody),
    ("PACKAGE", ObjectKind::Package),
    ("EVENT", ObjectKind::Event),
];
const EVENT_CLAUSES: [&str; 6] = ["ON", "RENAME", "ENABLE", "DISABLE", "COMMENT", "DO"];

impl Cursor<'_> {
    /// What follows CREATE or ALTER, if it is a stored object.
    pub(super) fn object_definition(mut self, is_alter: bool) -> Result<Option<Statement>> {
        let start = self;
        self.object_preamble()?;
        let Some(kind) = self.choose(&KINDS) else { return Ok(None) };
        let heading = start.text_before(&self);
        let if_not_exists = self.eat("IF NOT EXISTS");
        let name = self.object_name(kind)?;
        let (event, new_name) = if kind == ObjectKind::Event { self.event_clauses()? } else { Default::default() };
        // Only a view takes its tables from the session's database.
        let session_database = self.context.database.as_ref().filter(|_| kind == ObjectKind::View);
        let object = Box::new(StoredObject {
            kind,
            default_database: session_database.map_or_else(|| name.database.clone(), |name| self.stored_name(name)),
            name: name.clone(),
            heading,
            body: self.rest_as_written(),
            event,
            amendments: Vec::new(),
            sql_mode: sql_mode::names(self.context.sql_mode, self.context.flavor),
            time_zone: self.context.time_zone.clone().filter(|_| kind == ObjectKind::Event),
            scheduled_seconds: Some(self.context.time_micros / MICROS_PER_SECOND)
                .filter(|seconds| kind == ObjectKind::Event && *seconds > 0),
        });
        let change = match is_alter && kind != ObjectKind::View {
            true => ObjectChange::Amend { clauses: object },
            false => ObjectChange::Create { object, if_not_exists },
        };
        let rename = new_name.map(|to| ObjectChange::Rename { kind, from: name, to });
        Ok(Some(Statement::Objects([change].into_iter().chain(rename).collect())))
    }

    /// What follows DROP, if it is stored objects.
    pub(super) fn dropped_objects(&mut self) -> Result<Option<Statement>> {
        let Some(kind) = self.choose(&KINDS) else { return Ok(None) };
        self.eat("IF EXISTS");
        let names = self.list(|cursor| cursor.object_name(kind))?;
        // A package takes its body with it.
        let kinds = [Some(kind), (kind == ObjectKind::Package).then_some(ObjectKind::PackageBody)];
        let drops = |name: TableName| {
            kinds.into_iter().flatten().map(move |kind| ObjectChange::Drop { kind, name: name.clone() })
        };
        Ok(Some(Statement::Objects(names.into_iter().flat_map(drops).collect())))
    }

    /// Passes what may stand between CREATE and the kind of a stored object or a trigger.
    pub(super) fn object_preamble(&mut self) -> Result<()> {
        loop {
            if self.eat_any(&["ALGORITHM =", "SQL SECURITY"]) {
                self.advance();
            } else if self.eat("DEFINER =") {
                self.account()?;
            } else if !self.eat("AGGREGATE") {
                return Ok(());
            }
        }
    }

    fn account(&mut self) -> Result<()> {
        self.name_or_text()?;
        self.eat("( )");
        if self.eat("@") {
            // A bare host, such as 10.0.0.1, is several tokens with no space between them.
            let quoted = matches!(self.advance().bytes, [b'`' | b'\'' | b'"', ..]);
            while !quoted && !self.token.spaced && !self.at_end() {
                self.advance();
            }
        }
        Ok(())
    }

    /// A view is named like a table. The others keep their case on every server.
    fn object_name(&mut self, kind: ObjectKind) -> Result<TableName> {
        if kind == ObjectKind::View { self.table_name() } else { self.name_in_database() }
    }

    /// An event's clauses up to its body, and its new name.
    fn event_clauses(&mut self) -> Result<(EventClauses, Option<TableName>)> {
        let (mut clauses, mut new_name) = (EventClauses::default(), None);
        while !self.at_end() && !self.eat("DO") {
            let start = *self;
            let clause = if self.eat("RENAME TO") {
                new_name = Some(self.name_in_database()?);
                continue;
            } else if self.eat("ON SCHEDULE") {
                &mut clauses.schedule
            } else if self.eat("ON COMPLETION") {
                &mut clauses.completion
            } else if self.eat_any(&["ENABLE", "DISABLE ON", "DISABLE"]) {
                &mut clauses.status
            } else {
                self.expect("COMMENT")?;
                &mut clauses.comment
            };
            self.seek(&EVENT_CLAUSES);
            *clause = start.text_before(self);
        }
        Ok((clauses, new_name))
    }
}

//! The parts of a view, a routine, an event or a trigger, as `information_schema` lists them.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::Attributes;
use crate::ddl::{Context, CreateBody, Statement, quote_identifier, sql_mode};
use crate::{Collation, Column, Flavor, ObjectKind, StoredObject, TableDef, TableName, Trigger};

const DATA_ACCESS: [&str; 4] = ["CONTAINS SQL", "NO SQL", "READS SQL DATA", "MODIFIES SQL DATA"];

/// What does not apply, or is not stated, is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProgramOutline {
    /// Such as `app@%`.
    pub definer: String,
    pub runs_as_invoker: bool,
    pub comment: String,
    /// A view's query, or the statement that is run.
    pub body: String,
    /// A view's `CASCADED` or `LOCAL`.
    pub check_option: Option<&'static str>,
    /// Each with `IN`, `OUT` or `INOUT`.
    pub parameters: Vec<(&'static str, Column)>,
    pub returns: Option<Column>,
    pub is_deterministic: bool,
    pub data_access: Option<&'static str>,
    /// A trigger's, such as `BEFORE` and `INSERT`.
    pub moment: Option<(&'static str, &'static str)>,
    pub schedule: Schedule,
}

/// An event's. Times are there only where they were written as strings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// The amount and the unit.
    pub every: Option<(String, String)>,
    pub at: Option<String>,
    pub starts: Option<String>,
    pub ends: Option<String>,
    pub is_disabled: bool,
    pub is_preserved: bool,
}

impl StoredObject {
    /// `collation` is its database's.
    pub fn outline(&self, flavor: Flavor, server_version: u32, collation: &Collation) -> Result<ProgramOutline> {
        let (context, mut outline) = (context_of(&self.sql_mode, flavor, server_version), ProgramOutline::default());
        let read = |text| Cursor::new(str::as_bytes(text), &context);
        read(&self.heading).preamble(&mut outline)?;
        let mut body = read(&self.body);
        match self.kind {
            ObjectKind::View => body.view(&mut outline),
            ObjectKind::Function | ObjectKind::Procedure => {
                body.signature(&mut outline, collation)?;
                body.characteristics(&mut outline)?;
                outline.body = body.rest_as_written();
                self.amendments.iter().try_for_each(|amendment| read(amendment).characteristics(&mut outline))?;
            }
            ObjectKind::Event => {
                outline.schedule = read(&self.event.schedule).schedule()?;
                outline.schedule.is_disabled = read(&self.event.status).at("DISABLE");
                outline.schedule.is_preserved = read(&self.event.completion).at("ON COMPLETION PRESERVE");
                read(&self.event.comment).characteristics(&mut outline)?;
                outline.body.clone_from(&self.body);
            }
            ObjectKind::Package | ObjectKind::PackageBody => outline.body.clone_from(&self.body),
        }
        Ok(outline)
    }
}

impl Trigger {
    pub fn outline(&self, flavor: Flavor, server_version: u32) -> Result<ProgramOutline> {
        let (context, mut outline) = (context_of(&self.sql_mode, flavor, server_version), ProgramOutline::default());
        let mut cursor = Cursor::new(self.sql.as_bytes(), &context);
        cursor.eat_any(&["CREATE OR REPLACE", "CREATE"]);
        cursor.preamble(&mut outline)?;
        cursor.eat_any(&["TRIGGER IF NOT EXISTS", "TRIGGER"]);
        cursor.qualified_name()?;
        outline.moment =
            cursor.eat_one_of(&["BEFORE", "AFTER"]).zip(cursor.eat_one_of(&["INSERT", "UPDATE", "DELETE"]));
        cursor.seek(&["FOR"]);
        cursor.expect("FOR EACH ROW")?;
        Ok(ProgramOutline { body: cursor.rest_as_written(), ..outline })
    }
}

impl TableDef {
    pub fn comment(&self) -> String {
        let context = Context::new(Flavor::MySql, 80400);
        let comment = self.options.get("COMMENT").map(|sql| Cursor::new(sql.as_bytes(), &context).text());
        comment.and_then(Result::ok).unwrap_or_default()
    }
}

fn context_of(modes: &str, flavor: Flavor, server_version: u32) -> Context {
    Context { sql_mode: sql_mode::bits(modes, flavor), ..Context::new(flavor, server_version) }
}

impl Cursor<'_> {
    fn preamble(&mut self, outline: &mut ProgramOutline) -> Result<()> {
        let start = *self;
        self.eat("OR REPLACE");
        self.object_preamble()?;
        let mut clause = start;
        while clause.offset() < self.offset() {
            outline.runs_as_invoker |= clause.at("SQL SECURITY INVOKER");
            if !clause.eat("DEFINER =") {
                clause.advance();
                continue;
            }
            outline.definer = clause.name_or_text()?;
            if clause.eat("@") {
                outline.definer += &format!("@{}", clause.name_or_text().unwrap_or_default());
            }
        }
        Ok(())
    }

    fn view(mut self, outline: &mut ProgramOutline) {
        self.seek(&["AS"]);
        self.advance();
        let start = self;
        let options = [
            ("WITH CASCADED CHECK OPTION", "CASCADED"),
            ("WITH CHECK OPTION", "CASCADED"),
            ("WITH LOCAL CHECK OPTION", "LOCAL"),
        ];
        while !self.at_end() {
            outline.check_option = { self }.choose(&options);
            if outline.check_option.is_some() {
                break;
            }
            self.skip();
        }
        outline.body = start.text_before(&self);
    }

    fn signature(&mut self, outline: &mut ProgramOutline, collation: &Collation) -> Result<()> {
        if !self.eat("( )") {
            outline.parameters = self.parenthesized_list(|cursor| {
                let mode = cursor.eat_one_of(&["INOUT", "IN", "OUT"]).unwrap_or("IN");
                let name = cursor.name()?;
                let declared = cursor.declaration(&name, collation)?;
                cursor.seek(&[",", ")"]);
                Ok((mode, declared))
            })?;
        }
        outline.returns = self.eat("RETURNS").then(|| self.declaration("returned", collation)).transpose()?;
        Ok(())
    }

    /// A type means what it would as that of a column.
    fn declaration(&mut self, name: &str, collation: &Collation) -> Result<Column> {
        let start = *self;
        self.data_type(name, &mut Attributes::default())?;
        if self.eat("COLLATE") {
            self.name_or_text()?;
        }
        let sql = format!("CREATE TABLE t ({} {})", quote_identifier(name), start.text_before(self));
        let Statement::CreateTable { body: CreateBody::Definition(definition), .. } =
            super::parse(sql.as_bytes(), self.context)
        else {
            return Err(start.expected("a type"));
        };
        definition
            .build(&TableName::new("", "t"), collation, self.context)?
            .columns
            .pop()
            .ok_or_else(|| start.expected("a type"))
    }

    fn characteristics(&mut self, outline: &mut ProgramOutline) -> Result<()> {
        loop {
            if self.eat("COMMENT") {
                outline.comment = self.text()?;
            } else if let Some(is_so) = self.choose(&[("DETERMINISTIC", true), ("NOT DETERMINISTIC", false)]) {
                outline.is_deterministic = is_so;
            } else if let Some(is_so) = self.choose(&[("SQL SECURITY INVOKER", true), ("SQL SECURITY DEFINER", false)])
            {
                outline.runs_as_invoker = is_so;
            } else if let Some(access) = self.eat_one_of(&DATA_ACCESS) {
                outline.data_access = Some(access);
            } else if !self.eat("LANGUAGE SQL") {
                return Ok(());
            }
        }
    }

    fn schedule(mut self) -> Result<Schedule> {
        let mut schedule = Schedule::default();
        if self.eat("ON SCHEDULE EVERY") {
            let start = self;
            self.skip();
            schedule.every = Some((start.text_before(&self), self.name()?.to_uppercase()));
        }
        for (word, time) in [("AT", &mut schedule.at), ("STARTS", &mut schedule.starts), ("ENDS", &mut schedule.ends)] {
            let mut clause = self;
            if clause.seek(&[word]) && clause.eat(word) {
                *time = clause.text().ok().filter(|_| clause.at_end() || clause.at("ENDS"));
            }
        }
        Ok(schedule)
    }
}

//! SHOW CREATE for databases, views, routines, events and triggers.

use rowback_formats::ddl::quote_identifier;
use rowback_formats::{Charset, Flavor, ObjectKind, TableName};

use crate::sql::bind::Binder;
use crate::sql::bind::scope::Relation;
use crate::sql::bind::settings::unknown_database;
use crate::sql::syntax::ast;
use crate::{Code, Result};

impl Binder {
    pub(super) fn create_database(&self, name: &str, if_not_exists: bool) -> Result<Relation> {
        let name = self.source.stored_name(name);
        self.source.require_database(&name)?;
        let database = self.source.databases(self.session_stamp()?)?.into_iter().find(|database| database.name == name);
        let defaults = database.ok_or_else(|| unknown_database(&name))?.collation.map(|collation| {
            let charset = collation.charset();
            let is_implied = charset != Charset::Utf8mb4 && collation == charset.default_collation(Flavor::MySql, None);
            let rules = if is_implied { String::new() } else { format!(" COLLATE {collation}") };
            format!(" /*!40100 DEFAULT CHARACTER SET {charset}{rules} */")
        });
        let condition = if if_not_exists { "/*!32312 IF NOT EXISTS*/ " } else { "" };
        let statement =
            format!("CREATE DATABASE {condition}{}{}", quote_identifier(&name), defaults.unwrap_or_default());
        self.row_of_text(&[("Database", Some(&name)), ("Create Database", Some(&statement))])
    }

    pub(super) fn create_object(&self, kind: ObjectKind, name: &ast::ObjectName) -> Result<Relation> {
        let (name, at) = (self.table_name(name)?, self.session_stamp()?);
        let mut object = self.source.object(kind, &name, at)?;
        // The statement is to be run in the object's own database.
        if object.default_database != name.database {
            let own = TableName::new(&name.database, "");
            object = object.moved(&|other| if other.table.is_empty() { &own } else { other }.clone()).0;
        }
        let title = format!("{}{}", &kind.keyword()[..1], &kind.to_string()[1..]);
        let (heading, statement) = (format!("Create {title}"), object.statements().join(";\n"));
        let collations = [self.server_collation(), self.collation_of(&name.database, at)?];
        let fields = [
            Some((title.as_str(), object.name.table.as_str())),
            (kind != ObjectKind::View).then_some(("sql_mode", &object.sql_mode)),
            (kind == ObjectKind::Event).then(|| ("time_zone", object.time_zone.as_deref().unwrap_or("SYSTEM"))),
            Some((&heading, &statement)),
            Some(("character_set_client", "utf8mb4")),
            Some(("collation_connection", collations[0].name())),
            (kind != ObjectKind::View).then_some(("Database Collation", collations[1].name())),
        ];
        self.row_of_text(&Vec::from_iter(fields.into_iter().flatten().map(|(heading, value)| (heading, Some(value)))))
    }

    pub(super) fn create_trigger(&self, name: &ast::ObjectName) -> Result<Relation> {
        let (TableName { database, table: name }, at) = (self.table_name(name)?, self.session_stamp()?);
        self.source.require_database(&database)?;
        let mut unknown = None;
        for table in self.source.table_names(at)?.iter().filter(|table| table.database == database) {
            let def = self.source.definition(table, at).map_err(|error| unknown = Some(error));
            let mut triggers = def.iter().flat_map(|def| &def.triggers);
            if let Some(trigger) = triggers.find(|trigger| self.source.stored_name(&trigger.name) == name) {
                return self.row_of_text(&[
                    ("Trigger", Some(&trigger.name)),
                    ("sql_mode", Some(&trigger.sql_mode)),
                    ("SQL Original Statement", Some(&trigger.sql)),
                    ("character_set_client", Some("utf8mb4")),
                    ("collation_connection", Some(self.server_collation().name())),
                    ("Database Collation", Some(self.collation_of(&database, at)?.name())),
                    ("Created", None),
                ]);
            }
        }
        let absent =
            || Code::NoSuchTrigger.error(format!("the archive has no trigger {database}.{name} at that point"));
        Err(unknown.unwrap_or_else(absent))
    }
}

//! SHOW CREATE for views, routines, events and triggers, with the leading columns that the server has.

use rowback_formats::{ObjectKind, TableName};

use super::Binder;
use super::scope::Relation;
use super::system::{Field, text};
use crate::Result;
use crate::sql::expr::text_type;
use crate::sql::refusal::invalid;
use crate::sql::syntax::ast;

impl Binder {
    pub(super) fn create_object(&self, kind: ObjectKind, name: &ast::ObjectName) -> Result<Relation> {
        let object = self.source.object(kind, &self.table_name(name)?, self.session_stamp()?)?;
        let title = format!("{}{}", &kind.keyword()[..1], &kind.to_string()[1..]);
        let (heading, statement) = (format!("Create {title}"), object.statements().join(";\n"));
        let fields = [
            Some((title.as_str(), object.name.table.as_str())),
            (kind != ObjectKind::View).then_some(("sql_mode", &object.sql_mode)),
            (kind == ObjectKind::Event).then(|| ("time_zone", object.time_zone.as_deref().unwrap_or("SYSTEM"))),
            Some((&heading, &statement)),
        ];
        self.one_row(&Vec::from_iter(fields.into_iter().flatten()))
    }

    pub(super) fn create_trigger(&self, name: &ast::ObjectName) -> Result<Relation> {
        let (TableName { database, table: name }, at) = (self.table_name(name)?, self.session_stamp()?);
        let mut unknown = None;
        for table in self.source.table_names(at)?.iter().filter(|table| table.database == database) {
            let def = self.source.definition(table, at).map_err(|error| unknown = Some(error));
            let mut triggers = def.iter().flat_map(|def| &def.triggers);
            if let Some(trigger) = triggers.find(|trigger| self.source.stored_name(&trigger.name) == name) {
                return self.one_row(&[
                    ("Trigger", &trigger.name),
                    ("sql_mode", &trigger.sql_mode),
                    ("SQL Original Statement", &trigger.sql),
                ]);
            }
        }
        Err(unknown.unwrap_or_else(|| invalid(format!("the archive has no trigger {database}.{name} at that point"))))
    }

    /// Each field is a heading and its text.
    pub(super) fn one_row(&self, fields: &[(&str, &str)]) -> Result<Relation> {
        let string = text_type(&self.settings.locale.collation);
        let readers: Vec<_> = fields.iter().map(|(_, value)| move |_: &()| text(value)).collect();
        let fields = fields.iter().zip(&readers).map(|((heading, _), read)| -> Field<()> { (heading, &string, read) });
        self.listing(&[()], &fields.collect::<Vec<_>>())
    }
}

//! SHOW and DESCRIBE, as of the session's point.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowback_formats::{Charset, Column, ColumnId, ColumnType, ObjectKind, TableDef, TableName, Value};

use super::Binder;
use super::scope::Relation;
use super::system::{Field, SYSTEM_DATABASE, SYSTEM_TABLES, optional_text, text};
use crate::Result;
use crate::sql::expr::{UNSIGNED, literal, pattern, text_type};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::{Show, ShowFilter, Travel, ast};

impl Binder {
    pub(super) fn show(&self, show: &Show, filter: Option<&ShowFilter>) -> Result<Relation> {
        let suffix = match filter {
            Some(ShowFilter::Like(pattern)) => format!(" ({pattern})"),
            _ => String::new(),
        };
        let listing = match show {
            Show::Databases => self.databases(&suffix)?,
            Show::Tables { database, full } => {
                self.tables(database.as_deref().map_or_else(|| self.current_database(), Ok)?, *full, &suffix)?
            }
            Show::Columns { table, full } => self.columns(table, *full)?,
            Show::CreateTable(table) => self.create_table(table)?,
            Show::CreateObject(kind, name) => self.create_object(*kind, name)?,
            Show::CreateTrigger(name) => self.create_trigger(name)?,
            Show::RecycleBin => self.recycle_bin()?,
            Show::BinaryLogStatus => self.binary_log_status()?,
        };
        let conditions = match filter {
            Some(ShowFilter::Where(condition)) => std::slice::from_ref(condition.as_ref()),
            _ => &[],
        };
        let mut select = self.select_all(listing, conditions)?;
        if let (Some(ShowFilter::Like(pattern)), Some(name)) = (filter, select.outputs.first()) {
            let locale = &self.settings.locale;
            let pattern = literal::text(pattern, &locale.collation);
            select.filter.push(pattern::like(name.value.clone(), pattern, Some('\\'), locale)?);
        }
        select.finish(self)
    }

    fn databases(&self, suffix: &str) -> Result<Relation> {
        let mut databases = self.source.databases(self.session_stamp()?)?;
        databases.sort_by(|left, right| left.name.cmp(&right.name));
        self.listing(&databases, &[(&format!("Database{suffix}"), &name_type(), &|database| text(&database.name))])
    }

    fn tables(&self, database: &str, full: bool, suffix: &str) -> Result<Relation> {
        let (at, database) = (self.session_stamp()?, &*self.source.stored_name(database));
        let views = self.source.objects(at)?.into_iter().filter(|(kind, ..)| *kind == ObjectKind::View);
        let tables = self.source.table_names(at)?.into_iter().map(|name| (name, "BASE TABLE"));
        let own = views.map(|(_, name, _)| (name, "VIEW")).chain(tables).filter(|(name, _)| name.database == database);
        let mut names = Vec::from_iter(own.map(|(name, kind)| (name.table, kind)).collect::<BTreeMap<_, _>>());
        if names.is_empty() && database == SYSTEM_DATABASE {
            names.extend(SYSTEM_TABLES.map(|name| (name.to_owned(), "BASE TABLE")));
        } else if !self.source.databases(at)?.iter().any(|known| known.name == database) {
            return Err(invalid(format!("unknown database '{database}'")));
        }
        let (heading, name_type) = (format!("Tables_in_{database}{suffix}"), name_type());
        let fields: [Field<(String, &str)>; 2] =
            [(&heading, &name_type, &|(name, _)| text(name)), ("Table_type", &name_type, &|(_, kind)| text(kind))];
        self.listing(&names, &fields[..if full { 2 } else { 1 }])
    }

    fn columns(&self, table: &ast::ObjectName, full: bool) -> Result<Relation> {
        let (def, flavor, version) = (self.definition(table)?.1, self.source.flavor(), self.source.server_version());
        let string = &text_type(&self.settings.locale.collation);
        let fields: [Field<Column>; 9] = [
            ("Field", string, &|column| text(&column.name)),
            ("Type", string, &|column| text(column.type_text())),
            ("Collation", string, &|column| optional_text(column.collation_text(flavor, version))),
            ("Null", string, &|column| text(if column.nullable { "YES" } else { "NO" })),
            ("Key", string, &|column| text(def.key_text(column, flavor, version))),
            ("Default", string, &|column| optional_text(column.default_text(flavor, version))),
            ("Extra", string, &|column| text(column.extra_text(flavor, version))),
            ("Privileges", string, &|_| text("select")),
            ("Comment", string, &|column| text(&column.comment)),
        ];
        let is_wanted = |(name, ..): &Field<Column>| full || !["Collation", "Privileges", "Comment"].contains(name);
        self.listing(&def.columns, &Vec::from_iter(fields.into_iter().filter(is_wanted)))
    }

    fn create_table(&self, table: &ast::ObjectName) -> Result<Relation> {
        if self.annotations.travel.of(table).is_none()
            && self.source.is_view(&self.table_name(table)?, self.session_stamp()?)?
        {
            return self.create_object(ObjectKind::View, table);
        }
        let (name, def) = self.definition(table)?;
        self.one_row(&[("Table", &name.table), ("Create Table", &def.create_statement(&name, self.source.flavor()))])
    }

    fn definition(&self, table: &ast::ObjectName) -> Result<(TableName, Arc<TableDef>)> {
        let name = self.table_name(table)?;
        if let Some(relation) = (name.database == SYSTEM_DATABASE).then(|| self.system_table(&name.table)).flatten() {
            let columns = relation?.columns.into_iter().zip(1..);
            let columns = columns.map(|(column, id)| Column::new(ColumnId(id), column.name, column.value.data_type));
            return Ok((name, Arc::new(TableDef::new(columns.collect(), self.settings.locale.collation.clone()))));
        }
        let at = match self.annotations.travel.of(table) {
            None => self.session_stamp()?,
            Some(Travel::AsOf(point)) => self.choose(&self.point_of(point)?)?,
            Some(_) => return Err(unsupported("showing a definition over an interval")),
        };
        let def = self.source.definition(&name, at)?;
        Ok((name, def))
    }

    /// How far the archive has the log, whatever the session's point.
    fn binary_log_status(&self) -> Result<Relation> {
        let (status, string) = (self.source.status()?, &text_type(&self.settings.locale.collation));
        self.listing(
            status.latest.position.as_slice(),
            &[
                ("File", string, &|position| text(&position.file)),
                ("Position", &UNSIGNED, &|position| Value::UInt(position.offset)),
                ("Binlog_Do_DB", string, &|_| text("")),
                ("Binlog_Ignore_DB", string, &|_| text("")),
                ("Executed_Gtid_Set", string, &|_| text(&status.gtids)),
            ],
        )
    }
}

/// Of the names of databases and tables, in which case matters.
fn name_type() -> ColumnType {
    text_type(&Charset::Utf8mb4.binary_collation())
}

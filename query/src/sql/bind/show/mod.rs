//! SHOW and DESCRIBE, as of the session's point.

mod objects;
mod status;
mod system;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowback_engine::Stamp;
use rowback_formats::{Charset, Column, ColumnId, ColumnType, ObjectKind, TableDef, TableName};

use self::system::{SYSTEM_DATABASE, SYSTEM_TABLES};
use super::Binder;
use super::from::When;
use super::information::{self, Subject, is_information_schema};
use super::listing::{Field, optional_text, text};
use super::scope::{Named, Relation, find};
use super::settings::unknown_database;
use crate::sql::Origin;
use crate::sql::expr::like::like;
use crate::sql::expr::{literal, text_type};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::{self, Extract, Quoting, Show, ShowFilter, Travel, ast};
use crate::{Code, Result};

impl Binder {
    pub(super) fn show(&self, show: &Show, filter: Option<&ShowFilter>) -> Result<Relation> {
        let (pattern, conditions) = match filter {
            Some(ShowFilter::Like(pattern)) => (Some(pattern), &[][..]),
            Some(ShowFilter::Where(condition)) => (None, std::slice::from_ref(condition.as_ref())),
            None => (None, &[][..]),
        };
        let mut select = self.select_all(self.shown_rows(show, pattern.map(String::as_str))?, conditions)?;
        let subject = match show {
            Show::Extract(extract, _) => extract.columns.split(',').position(|column| column.starts_with('*')),
            _ => None,
        };
        if let (Some(pattern), Some(name)) = (pattern, select.outputs.get(subject.unwrap_or(0))) {
            let locale = &self.settings.locale;
            let pattern = literal::text(pattern, &locale.collation);
            select.filter.push(like(name.value.clone(), pattern, Some('\\'), locale)?);
        }
        select.finish(self)
    }

    /// It may give rows that are not like the pattern.
    fn shown_rows(&self, show: &Show, pattern: Option<&str>) -> Result<Relation> {
        // Some headings repeat it.
        let suffix = &pattern.map(|pattern| format!(" ({pattern})")).unwrap_or_default();
        match show {
            Show::Databases => self.databases(suffix),
            Show::Tables { database, full } => self.tables(&self.named_or_current(database)?, *full, suffix),
            Show::Columns { table, full } => self.columns(table, *full),
            Show::Index(table) => {
                let name = self.definition(table)?.0;
                self.extract(&Extract::INDEX, Subject { database: Some(&name.database), table: Some(&name.table) })
            }
            Show::CreateDatabase { name, if_not_exists } => self.create_database(name, *if_not_exists),
            Show::CreateTable(table) => self.create_table(table),
            Show::CreateObject(kind, name) => self.create_object(*kind, name),
            Show::CreateTrigger(name) => self.create_trigger(name),
            Show::Extract(extract, database) => {
                let database = extract.is_of_one_database.then(|| self.named_or_current(database)).transpose()?;
                self.extract(extract, Subject { database: database.as_deref(), table: None })
            }
            Show::Nothing(headings) => {
                self.rows_of_text(&Vec::from_iter(headings.split(',').map(|it| (it, None))), false)
            }
            Show::Variables { is_global } => self.named_values(&self.system_variables(*is_global, pattern)?),
            Show::Status => self.named_values(&self.settings.client.clients.counters()),
            Show::Warnings { only_errors } => self.warnings(*only_errors),
            Show::Grants => self.grants(),
            Show::BinaryLogs => self.binary_logs(),
            Show::BinaryLogStatus => self.binary_log_status(),
            Show::ReplicaStatus => self.replica_status(),
            Show::RecycleBin => self.recycle_bin(),
        }
    }

    /// A database that is there at the session's point.
    fn named_or_current(&self, name: &Option<String>) -> Result<String> {
        let name = self.source.stored_name(name.as_deref().map_or_else(|| self.current_database(), Ok)?);
        self.source.require_database(&name)?;
        let exists = self.is_own_database(&name)
            || self.source.databases(self.session_stamp()?)?.iter().any(|it| it.name == name);
        if exists { Ok(name) } else { Err(unknown_database(&name)) }
    }

    fn extract(&self, extract: &Extract, subject: Subject) -> Result<Relation> {
        let condition = extract.condition.map(syntax::parse_expression).transpose()?;
        let rows = self.select_all(self.information(extract.table, subject)?, condition.as_slice())?.finish(self)?;
        let columns = extract.columns.split(',').map(|column| {
            let column = column.trim_start_matches('*');
            let (heading, name) = column.split_once('=').unwrap_or((column, column));
            let found =
                find(&rows.columns, &[name])?.ok_or_else(|| invalid(format!("{} has no {name}", extract.table)))?;
            Ok(Named::new(heading, found.value.clone()))
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(Relation::new(rows.plan, columns))
    }

    fn databases(&self, suffix: &str) -> Result<Relation> {
        let databases = self.source.databases(self.session_stamp()?)?;
        self.listing(&databases, &[(&format!("Database{suffix}"), &name_type(), &|database| text(&database.name))])
    }

    fn tables(&self, database: &str, full: bool, suffix: &str) -> Result<Relation> {
        let at = self.session_stamp()?;
        let views = self.source.objects(at)?.into_iter().filter(|(kind, ..)| *kind == ObjectKind::View);
        let tables = self.source.table_names(at)?.into_iter().map(|name| (name, "BASE TABLE"));
        let own = views.map(|(_, name, _)| (name, "VIEW")).chain(tables).filter(|(name, _)| name.database == database);
        let mut names = Vec::from_iter(own.map(|(name, kind)| (name.table, kind)).collect::<BTreeMap<_, _>>());
        if names.is_empty() && database == SYSTEM_DATABASE {
            names.extend(SYSTEM_TABLES.map(|name| (name.to_owned(), "BASE TABLE")));
        } else if is_information_schema(database) {
            names.extend(information::table_names().map(|name| (name.to_owned(), "SYSTEM VIEW")));
        }
        let (heading, name_type) = (format!("Tables_in_{database}{suffix}"), name_type());
        let fields: [Field<(String, &str)>; 2] =
            [(&heading, &name_type, &|(name, _)| text(name)), ("Table_type", &name_type, &|(_, kind)| text(kind))];
        self.listing(&names, &fields[..if full { 2 } else { 1 }])
    }

    fn columns(&self, table: &ast::ObjectName, full: bool) -> Result<Relation> {
        let (def, has_types) = match self.definition(table) {
            Ok((_, def)) => (def, true),
            // A dump needs no more of a view than the names.
            Err(error) if error.code() == Code::NotSupported => {
                (self.view_headings(table, &error).ok_or(error)?, false)
            }
            Err(error) => return Err(error),
        };
        let (flavor, version) = (self.source.flavor(), self.source.server_version());
        let string = &text_type(&self.settings.locale.collation);
        let fields: [Field<Column>; 9] = [
            ("Field", string, &|column| text(&column.name)),
            ("Type", string, &|column| optional_text(has_types.then(|| column.type_text()))),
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
        let statement = def.create_statement(&name, self.source.flavor());
        self.row_of_text(&[("Table", Some(&name.table)), ("Create Table", Some(&statement))])
    }

    fn definition(&self, table: &ast::ObjectName) -> Result<(TableName, Arc<TableDef>)> {
        let name = self.table_name(table)?;
        if let Some(relation) = self.own_table(&name) {
            return Ok((name, self.as_table(relation?)));
        }
        let at = match self.annotations.travel.of(table) {
            None => self.session_stamp()?,
            Some(Travel::AsOf(point)) => self.choose(&self.point_of(point)?)?,
            Some(_) => return Err(unsupported("showing a definition over an interval")),
        };
        let def = match self.source.definition(&name, at) {
            Err(_) if self.source.is_view(&name, at)? => self.view_definition(&name, at)?,
            def => def?,
        };
        Ok((name, def))
    }

    pub(super) fn view_definition(&self, name: &TableName, at: Stamp) -> Result<Arc<TableDef>> {
        Ok(self.as_table(self.view(name, When::At(at), at, None)?))
    }

    /// A column that is only passed on keeps what was declared of it.
    fn as_table(&self, relation: Relation) -> Arc<TableDef> {
        let columns = relation.columns.iter().zip(1..).map(|(column, id)| {
            let plain = Column::new(ColumnId(id), &column.name, column.value.data_type.clone());
            let Origin::Stored(origin) = self.origin(&relation.plan, column) else { return plain };
            let Column { nullable, default, on_update_now, comment, display_width, .. } = origin.column().clone();
            Column { nullable: nullable || origin.is_optional, default, on_update_now, comment, display_width, ..plain }
        });
        Arc::new(TableDef::new(columns.collect(), self.settings.locale.collation.clone()))
    }

    /// The names that the text of a view gives its columns, if it names them all.
    fn view_headings(&self, view: &ast::ObjectName, why: &crate::Error) -> Option<Arc<TableDef>> {
        let (name, at) = (self.table_name(view).ok()?, self.session_stamp().ok()?);
        let object = self.source.object(ObjectKind::View, &name, at).ok()?;
        let names = syntax::parse_view(&name.table, object.body(), Quoting::of(&object.sql_mode)).ok()?.headings()?;
        self.caveats.lock().insert(format!("the types are not known: {why}"));
        let columns = names.into_iter().zip(1..).map(|(name, id)| Column::new(ColumnId(id), name, ColumnType::Json));
        Some(Arc::new(TableDef::new(columns.collect(), self.settings.locale.collation.clone())))
    }
}

/// Of the names of databases and tables, in which case matters.
fn name_type() -> ColumnType {
    text_type(&Charset::Utf8mb4.binary_collation())
}

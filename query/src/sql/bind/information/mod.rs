//! `information_schema`, as of the session's point, with the columns of MySQL 8.4.
//!
//! What the log does not tell, such as a table's size or when it was made, is NULL.

mod columns;
mod keys;
mod programs;
mod server;
mod tables;

use std::sync::Arc;

use rowback_engine::Stamp;
use rowback_formats::{Charset, ColumnType, Flavor, TableDef, TableName, Value};

use super::Binder;
use super::listing::{Field, text};
use super::scope::Relation;
use crate::sql::expr::{BIGINT, Typed, UNSIGNED, text_type};
use crate::sql::refusal::unsupported;
use crate::{Code, Result};

const INFORMATION_SCHEMA: &str = "information_schema";

/// A line for each table: its name, then each column's, with a type unless it is text that ignores case.
const COLUMNS: &str = include_str!("columns.txt");

/// The cells that are not NULL, by their columns' names.
type Row = Vec<(&'static str, Value<'static>)>;

/// What a statement asks about, where it says so.
#[derive(Clone, Copy, Default)]
pub(super) struct Subject<'a> {
    pub database: Option<&'a str>,
    pub table: Option<&'a str>,
}

macro_rules! row {
    ($($column:ident: $value:expr),* $(,)?) => {
        vec![$((stringify!($column), $crate::sql::bind::information::Cell::cell($value))),*]
    };
}
use row;

trait Cell {
    fn cell(self) -> Value<'static>;
}

macro_rules! cells {
    ($($kind:ty => $convert:expr,)*) => {
        $(impl Cell for $kind {
            fn cell(self) -> Value<'static> {
                $convert(self)
            }
        })*
    };
}

cells! {
    &str => text,
    &String => text,
    String => text,
    bool => |truth| text(if truth { "YES" } else { "NO" }),
    u64 => Value::UInt,
    usize => |number| Value::UInt(number as u64),
    Value<'static> => std::convert::identity,
}

impl<T: Cell> Cell for Option<T> {
    fn cell(self) -> Value<'static> {
        self.map_or(Value::Null, T::cell)
    }
}

pub(super) fn is_information_schema(database: &str) -> bool {
    database.eq_ignore_ascii_case(INFORMATION_SCHEMA)
}

/// Whether a value is one of its columns, which MySQL heads in capitals however a query spells them.
pub(super) fn provides(value: &Typed) -> bool {
    let table = value.expr.try_as_col().and_then(|column| column.relation.as_ref());
    table.is_some_and(|table| table.table() == INFORMATION_SCHEMA)
}

pub(super) fn table_names() -> impl Iterator<Item = &'static str> {
    COLUMNS.lines().filter_map(|line| line.split(' ').next())
}

impl Subject<'_> {
    fn covers(self, name: &TableName) -> bool {
        self.database.is_none_or(|database| database == name.database)
            && self.table.is_none_or(|table| table == name.table)
    }
}

impl Binder {
    pub(super) fn information(&self, table: &str, subject: Subject) -> Result<Relation> {
        let table = table.to_ascii_uppercase();
        let columns = COLUMNS.lines().find_map(|line| line.strip_prefix(&table)?.strip_prefix(' '));
        let columns =
            columns.ok_or_else(|| Code::NoSuchTable.error(unsupported(format!("{INFORMATION_SCHEMA}.{table}"))))?;
        let columns = Vec::from_iter(columns.split(' ').map(|column| {
            let (name, kind) = column.split_once(':').unwrap_or((column, ""));
            let data_type = self.information_type(kind);
            let is_signed = data_type == BIGINT;
            let read = move |row: &Row| match row.iter().find(|(column, _)| *column == name) {
                Some((_, Value::UInt(number))) if is_signed => Value::Int(*number as i64),
                Some((_, value)) => value.clone(),
                None if name.ends_with("CATALOG") => text("def"),
                None => Value::Null,
            };
            (name, data_type, read)
        }));
        let fields =
            Vec::from_iter(columns.iter().map(|(name, data_type, read)| -> Field<Row> { (name, data_type, read) }));
        self.named_listing(INFORMATION_SCHEMA, &self.information_rows(&table, subject)?, &fields)
    }

    fn information_type(&self, kind: &str) -> ColumnType {
        match kind {
            "unsigned" => UNSIGNED,
            "integer" => BIGINT,
            "time" => ColumnType::DateTime { precision: 0 },
            "json" => ColumnType::Json,
            "exact" if !self.source.folds_names() => text_type(&Charset::Utf8mb3.binary_collation()),
            _ => text_type(&Charset::Utf8mb3.default_collation(Flavor::MySql, None)),
        }
    }

    fn information_rows(&self, table: &str, subject: Subject) -> Result<Vec<Row>> {
        let (at, flavor) = (self.session_stamp()?, self.source.flavor());
        let of_each = |rows_of: &dyn Fn(&TableName, &TableDef) -> Vec<Row>| -> Result<Vec<Row>> {
            Ok(self.definitions(subject, at)?.iter().flat_map(|(name, def)| rows_of(name, def)).collect())
        };
        Ok(match table {
            "CHARACTER_SETS" => server::character_sets(),
            "CHECK_CONSTRAINTS" => of_each(&|name, def| keys::checks(name, def, flavor))?,
            "COLLATIONS" | "COLLATION_CHARACTER_SET_APPLICABILITY" => server::collations(),
            "COLUMNS" => self.column_rows(subject, at)?,
            "ENGINES" => server::engines(),
            "EVENTS" => self.event_rows(subject, at)?,
            "KEY_COLUMN_USAGE" => of_each(&|name, def| self.key_column_rows(name, def, at))?,
            "PARAMETERS" => self.parameter_rows(subject, at)?,
            "PARTITIONS" => of_each(&tables::partitions)?,
            "PROCESSLIST" => server::processes(&self.settings.client),
            "REFERENTIAL_CONSTRAINTS" => of_each(&|name, def| self.reference_rows(name, def, at))?,
            "ROUTINES" => self.routine_rows(subject, at)?,
            "SCHEMATA" => self.schema_rows(at)?,
            "SCHEMA_PRIVILEGES" | "USER_PRIVILEGES" => {
                server::privileges(&self.settings.client, table == "USER_PRIVILEGES")
            }
            "STATISTICS" => of_each(&keys::statistics)?,
            "TABLES" => self.table_rows(subject, at)?,
            "TABLE_CONSTRAINTS" => of_each(&|name, def| keys::constraints(name, def, flavor))?,
            "TRIGGERS" => of_each(&|name, def| self.trigger_rows(name, def, at))?,
            "VIEWS" => self.view_rows(subject, at)?,
            _ => Vec::new(),
        })
    }

    /// Those that are known. The others get a note.
    fn definitions(&self, subject: Subject, at: Stamp) -> Result<Vec<(TableName, Arc<TableDef>)>> {
        let names = match subject {
            Subject { database: Some(database), table: Some(table) } => vec![TableName::new(database, table)],
            _ => Vec::from_iter(self.source.table_names(at)?.into_iter().filter(|name| subject.covers(name))),
        };
        let definition =
            |name: TableName| self.unless_unknown(&name, self.source.definition(&name, at)).map(|def| (name, def));
        Ok(names.into_iter().filter_map(definition).collect())
    }

    fn unless_unknown<T>(&self, name: &TableName, outcome: Result<T, impl ToString>) -> Option<T> {
        let note = |problem: String| {
            self.caveats
                .lock()
                .insert(format!("{name} is not described: {}", problem.lines().next().unwrap_or_default()));
        };
        outcome.map_err(|error| note(error.to_string())).ok()
    }
}

//! The pieces of SQL that exports, restores and patches have in common.

use itertools::Itertools;
use rowback_engine::Database;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::text::{LITERAL_SQL_MODE, write_string};
use rowback_formats::{StoredObject, TableName};

/// An INSERT ends with the row that takes it past this, well within any server's `max_allowed_packet`.
pub(crate) const STATEMENT_BYTES: usize = 1 << 20;

/// The session's variables that rows are written under. Without foreign key checks, nothing cascades, and tables can
/// come in any order.
pub(crate) const SETTINGS: [(&str, &str); 3] =
    [("time_zone", "+00:00"), ("sql_mode", LITERAL_SQL_MODE), ("foreign_key_checks", "OFF")];

/// Text as an SQL string.
pub(crate) fn quoted(text: &str) -> String {
    let mut literal = Vec::new();
    write_string(&mut literal, text.as_bytes());
    String::from_utf8_lossy(&literal).into_owned()
}

/// The condition for a table's rows in most of `information_schema`.
pub(crate) fn describing(table: &TableName) -> String {
    format!("table_schema = {} AND table_name = {}", quoted(&table.database), quoted(&table.table))
}

/// From `FROM` on.
pub(crate) fn triggers_of(table: &TableName) -> String {
    let (database, table) = (quoted(&table.database), quoted(&table.table));
    format!("FROM information_schema.triggers WHERE event_object_schema = {database} AND event_object_table = {table}")
}

/// What makes a script's session ready, and what puts it back.
pub(crate) fn script_settings() -> [String; 2] {
    let set = SETTINGS.map(|(name, value)| format!("SET @rowback_{name} = @@{name}, {name} = '{value}';\n"));
    let reset = SETTINGS.map(|(name, _)| format!("SET {name} = @rowback_{name};\n"));
    [format!("SET NAMES utf8mb4;\n{}", set.concat()), reset.concat()]
}

/// Text as one line of a script's comment.
pub(crate) fn comment(text: impl std::fmt::Display) -> String {
    format!("-- {}\n", text.to_string().replace(char::is_control, " "))
}

pub(crate) fn create_database(database: &Database) -> String {
    let collation =
        database.collation.iter().map(|it| format!(" CHARACTER SET {} COLLATE {}", it.charset().name(), it.name()));
    format!("CREATE DATABASE IF NOT EXISTS {}{}", quote_identifier(&database.name), collation.format(""))
}

/// As a literal, without the default of older servers that MySQL 8 refuses. It bears only on GRANT.
pub(crate) fn portable_mode(sql_mode: &str) -> String {
    quoted(&sql_mode.split(',').filter(|mode| *mode != "NO_AUTO_CREATE_USER").join(","))
}

/// The statements that come before an object's own, and after them. `@rowback_time_zone` is the session's first zone.
pub(crate) fn object_settings(object: &StoredObject) -> [Vec<String>; 2] {
    let zone = object.time_zone.as_deref().map_or("@rowback_time_zone".into(), quoted);
    let mut before = vec![
        format!("USE {}", quote_identifier(&object.default_database)),
        format!("SET sql_mode = {}, time_zone = {zone}", portable_mode(&object.sql_mode)),
    ];
    before.extend(object.scheduled_seconds.map(|seconds| format!("SET timestamp = {seconds}")));
    [before, object.scheduled_seconds.iter().map(|_| "SET timestamp = DEFAULT".into()).collect()]
}

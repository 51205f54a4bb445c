//! Asking a server what it holds.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Row;
use rowback_formats::ddl::quote_table;
use rowback_formats::ddl::{self, Context, CreateBody, Statement};
use rowback_formats::{Collation, TableDef, TableName, Trigger};

use super::objects::{statement_at, text_at};
use crate::ingest::CapturedDatabase;
use crate::server::{Server, Session, has_global_grant};
use crate::{Result, TableFilter};

/// No such database, column, table or trigger, or the table's definition has changed.
const OVERTAKEN_BY_DDL: [u16; 5] = [1049, 1054, 1146, 1360, 1412];
/// Access to a table or a column is denied, or its engine, its tablespace or its files are missing or corrupt.
const TABLE_IS_UNREADABLE: [u16; 13] = [144, 145, 1017, 1034, 1142, 1143, 1194, 1195, 1286, 1712, 1812, 1814, 1932];

#[derive(Clone)]
pub(crate) struct SurveyedTable {
    pub name: TableName,
    pub estimated_rows: u64,
    pub estimated_bytes: u64,
    triggers: Vec<String>,
}

impl SurveyedTable {
    /// For its columns and keys alone.
    pub(crate) fn named(name: &TableName) -> Self {
        Self { name: name.clone(), triggers: Vec::new(), estimated_rows: 0, estimated_bytes: 0 }
    }
}

/// These tables, with their triggers.
pub(crate) fn list_named(session: &mut Session, names: &[TableName]) -> Result<Vec<SurveyedTable>> {
    let mut triggers = triggers(session)?;
    let surveyed =
        |name| SurveyedTable { triggers: triggers.remove(name).unwrap_or_default(), ..SurveyedTable::named(name) };
    Ok(names.iter().map(surveyed).collect())
}

fn triggers(session: &mut Session) -> Result<HashMap<TableName, Vec<String>>> {
    let triggers: Vec<(String, String, String)> = session.query(
        "SELECT event_object_schema, event_object_table, trigger_name FROM information_schema.triggers ORDER BY action_order",
    )?;
    Ok(triggers.into_iter().map(|(database, table, name)| (TableName { database, table }, name)).into_group_map())
}

/// The databases and tables that `wanted` picks, the largest tables first.
pub(crate) fn list(session: &mut Session, wanted: &TableFilter) -> Result<(Vec<CapturedDatabase>, Vec<SurveyedTable>)> {
    let mut triggers = triggers(session)?;
    let tables: Vec<(String, String, Option<u64>, Option<u64>)> = session.query(
        "SELECT table_schema, table_name, table_rows, data_length FROM information_schema.tables \
         WHERE table_type NOT LIKE '%VIEW' AND table_schema NOT IN ('information_schema', 'performance_schema')",
    )?;
    let tables = tables.into_iter().map(|(database, table, rows, bytes)| {
        let name = TableName { database, table };
        SurveyedTable {
            triggers: triggers.remove(&name).unwrap_or_default(),
            name,
            estimated_rows: rows.unwrap_or(0),
            estimated_bytes: bytes.unwrap_or(0),
        }
    });
    let tables = tables
        .filter(|table| wanted.matches(&table.name))
        .sorted_by_key(|table| std::cmp::Reverse(table.estimated_bytes))
        .collect_vec();
    let sees_all = has_global_grant(session, "SELECT")?;
    let databases: Vec<(String, String)> =
        session.query("SELECT schema_name, default_collation_name FROM information_schema.schemata")?;
    let databases = databases.into_iter().filter_map(|(name, collation)| {
        let whole = wanted.takes_all_of(&name);
        let is_wanted = whole || tables.iter().any(|table| table.name.database == name);
        is_wanted.then(|| CapturedDatabase {
            name,
            collation: Collation::named(&collation),
            whole,
            complete: whole && sees_all,
        })
    });
    Ok((databases.collect(), tables))
}

/// A table's definition, or why its rows cannot be followed.
pub(crate) fn define(
    session: &mut Session,
    server: &Server,
    table: &SurveyedTable,
) -> Result<Result<Arc<TableDef>, String>> {
    let name = &table.name;
    let (_, sql): (Vec<u8>, Vec<u8>) = session.query_one(&format!("SHOW CREATE TABLE {}", quote_table(name)))?;
    let context = Context {
        database: Some(name.database.clone()),
        sql_mode: 0,
        time_zone: Some("+00:00".into()),
        ..Context::new(server.flavor, server.version)
    };
    let mut def = match ddl::parse(&sql, &context) {
        Statement::CreateTable { body: CreateBody::Definition(definition), .. } => {
            match definition.build(name, &context.server_collation, &context) {
                Ok(def) => def,
                Err(error) => return Ok(Err(error.to_string())),
            }
        }
        Statement::CreateTable { body: CreateBody::Unsupported(error), .. } => return Ok(Err(error.to_string())),
        _ => return Ok(Err("its SHOW CREATE TABLE is not understood".into())),
    };
    super::labels::learn(session, server, name, &mut def)?;
    for trigger in &table.triggers {
        let row: Row = session
            .query_one(&format!("SHOW CREATE TRIGGER {}", quote_table(&TableName::new(&name.database, trigger))))?;
        let [sql_mode, sql] = [text_at(&row, 1), statement_at(&row, 2)].map(Option::unwrap_or_default);
        def.triggers.push(Trigger { name: trigger.clone(), sql, sql_mode });
    }
    Ok(Ok(Arc::new(def)))
}

/// DDL that comes between listing a table and reading it fails only that table, as does a fault of its own.
pub(crate) fn unless_overtaken<T>(outcome: Result<Result<T, String>>) -> Result<Result<T, String>> {
    match outcome {
        Err(error) if error.server_code().is_some_and(|code| OVERTAKEN_BY_DDL.contains(&code)) => {
            Ok(Err("DDL changed the table while it was being read".into()))
        }
        Err(error) if error.server_code().is_some_and(|code| TABLE_IS_UNREADABLE.contains(&code)) => {
            Ok(Err(format!("the server could not give its rows: {error}")))
        }
        outcome => outcome,
    }
}

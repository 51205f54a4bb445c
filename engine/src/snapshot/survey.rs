//! Asking a server what it is and what it holds.

use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Row;
use rowback_formats::ddl::{self, Context, CreateBody, Statement, quote_identifier};
use rowback_formats::temporal::{DateTime, MICROS_PER_DAY};
use rowback_formats::{Collation, Flavor, TableDef, TableName, TimeZone, Trigger, parse_version};

use super::objects::{statement_at, text_at};
use super::session::Session;
use crate::catalog::NameCase;
use crate::ingest::CapturedDatabase;
use crate::{Error, Result, TableFilter};

pub(super) struct Server {
    pub flavor: Flavor,
    pub version: u32,
    pub id: u32,
    pub time_zone: Option<String>,
    pub system_zone: Option<String>,
    pub name_case: NameCase,
    /// Whether this user sees every trigger.
    pub shows_triggers: bool,
    /// Whether this user sees every database.
    pub shows_all: bool,
}

pub(super) struct SurveyedTable {
    pub name: TableName,
    pub estimated_rows: u64,
    pub estimated_bytes: u64,
    triggers: Vec<String>,
}

impl SurveyedTable {
    /// For its columns and keys alone.
    pub(super) fn named(name: &TableName) -> Self {
        Self { name: name.clone(), triggers: Vec::new(), estimated_rows: 0, estimated_bytes: 0 }
    }
}

impl Server {
    pub(super) fn survey(session: &mut Session) -> Result<Self> {
        let (version, id, logs, zone, folding): (String, u32, bool, String, u8) = session.query_one(
            "SELECT VERSION(), @@global.server_id, @@global.log_bin, @@global.time_zone, @@lower_case_table_names",
        )?;
        if !logs {
            return Err(Error::Input(format!(
                "{} writes no binary log, so a snapshot has no place in one; start it with --log-bin",
                session.label()
            )));
        }
        let system_zone = system_zone(session)?.map(|zone| zone.to_string());
        let server = Self {
            flavor: if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql },
            version: parse_version(&version).unwrap_or_default(),
            id,
            time_zone: if zone == "SYSTEM" { system_zone.clone() } else { Some(zone) },
            system_zone,
            name_case: if folding == 0 { NameCase::Kept } else { NameCase::Folded },
            shows_triggers: has_global_grant(session, "TRIGGER")?,
            shows_all: has_global_grant(session, "SELECT")?,
        };
        session.query::<Row>(match (server.flavor, server.version) {
            (Flavor::MySql, 80030..) => {
                "SET SESSION max_execution_time = 0, information_schema_stats_expiry = 0, \
                 show_gipk_in_create_table_and_information_schema = 1"
            }
            (Flavor::MySql, 80000..) => "SET SESSION information_schema_stats_expiry = 0",
            _ => "DO 0",
        })?;
        Ok(server)
    }
}

/// The server has only an ambiguous abbreviation for its system's zone, so the zone is recognised by its offsets.
fn system_zone(session: &mut Session) -> Result<Option<TimeZone>> {
    const STEP_DAYS: usize = 10;
    let days = 2..chrono::Utc::now().timestamp_micros() / MICROS_PER_DAY;
    let instants = days.step_by(STEP_DAYS).map(|day| day * MICROS_PER_DAY).collect_vec();
    let mut offsets = instants
        .iter()
        .map(|instant| DateTime::decode(*instant))
        .map(|time| format!("TIMESTAMPDIFF(SECOND, '{time}', CONVERT_TZ('{time}', '+00:00', 'SYSTEM'))"));
    let offsets: String = session.query_one(&format!("SELECT CONCAT_WS(',', {})", offsets.join(", ")))?;
    let offsets = offsets.split(',').filter_map(|seconds| seconds.parse().ok());
    Ok(TimeZone::with_offsets(&instants.into_iter().zip(offsets).collect_vec()))
}

pub(super) fn has_global_grant(session: &mut Session, privilege: &str) -> Result<bool> {
    let grants: Vec<String> = session.query("SHOW GRANTS")?;
    let mut global = grants.iter().filter_map(|grant| grant.strip_prefix("GRANT ")?.split_once(" ON *.* "));
    Ok(global
        .any(|(privileges, _)| privileges.split(',').any(|held| [privilege, "ALL PRIVILEGES"].contains(&held.trim()))))
}

/// The databases and tables that `wanted` picks, the largest tables first.
pub(super) fn list(session: &mut Session, wanted: &TableFilter) -> Result<(Vec<CapturedDatabase>, Vec<SurveyedTable>)> {
    let triggers: Vec<(String, String, String)> = session.query(
        "SELECT event_object_schema, event_object_table, trigger_name FROM information_schema.triggers ORDER BY action_order",
    )?;
    let mut triggers =
        triggers.into_iter().map(|(database, table, name)| (TableName { database, table }, name)).into_group_map();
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
pub(super) fn define(
    session: &mut Session,
    server: &Server,
    table: &SurveyedTable,
) -> Result<Result<Arc<TableDef>, String>> {
    let name = &table.name;
    let (_, sql): (Vec<u8>, Vec<u8>) = session.query_one(&format!("SHOW CREATE TABLE {}", quoted(name)))?;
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
        let row: Row =
            session.query_one(&format!("SHOW CREATE TRIGGER {}", quoted(&TableName::new(&name.database, trigger))))?;
        let [sql_mode, sql] = [text_at(&row, 1), statement_at(&row, 2)].map(Option::unwrap_or_default);
        def.triggers.push(Trigger { name: trigger.clone(), sql, sql_mode });
    }
    Ok(Ok(Arc::new(def)))
}

pub(super) fn quoted(name: &TableName) -> String {
    format!("{}.{}", quote_identifier(&name.database), quote_identifier(&name.table))
}

//! A connection to the server that a command writes to. Its calls block.

use std::collections::HashMap;

use futures::StreamExt;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Opts};
use rowback_formats::{Flavor, TableName, parse_version};
use tokio::runtime::Handle;

use crate::statements::{SETTINGS, triggers_of};
use crate::{Error, Result};

const PACKET_BYTES: usize = 256 << 10;
const QUOTED_BYTES: usize = 160;

pub(crate) struct Target {
    /// Taken only to say goodbye.
    connection: Option<Conn>,
    runtime: Handle,
    /// With no credentials.
    pub(crate) label: String,
    pub(crate) flavor: Flavor,
    pub(crate) version: u32,
    pub(crate) server_id: u32,
    folds_names: bool,
}

/// What a server has under a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occupant {
    Table,
    View,
}

impl Target {
    pub(crate) fn connect(options: &Opts, runtime: &Handle) -> Result<Self> {
        let address = || format!("{}:{}", options.ip_or_hostname(), options.tcp_port());
        let label = options.socket().map_or_else(address, String::from);
        let connection = runtime.block_on(Conn::new(options.clone()));
        let connection =
            Some(connection.map_err(|error| Error::Failed(format!("cannot connect to {label}: {error}")))?);
        let (runtime, flavor) = (runtime.clone(), Flavor::MySql);
        let mut target = Self { connection, runtime, label, flavor, version: 0, server_id: 0, folds_names: false };
        let (version, id, folding): (String, u32, u8) =
            target.one("SELECT VERSION(), @@global.server_id, @@lower_case_table_names")?;
        (target.flavor, target.version) = (Flavor::of(&version), parse_version(&version).unwrap_or_default());
        (target.server_id, target.folds_names) = (id, folding != 0);
        let limit = if target.flavor == Flavor::MySql { "max_execution_time" } else { "max_statement_time" };
        let settings = SETTINGS.map(|(name, value)| format!("{name} = '{value}'")).join(", ");
        target.run("SET NAMES utf8mb4")?;
        target.run(format!(
            "SET {settings}, {limit} = 0, autocommit = 1, sql_safe_updates = 0, sql_big_selects = 1, \
             sql_select_limit = 18446744073709551615, wait_timeout = 604800"
        ))?;
        Ok(target)
    }

    /// With what it writes in the server's binlog, or kept out.
    pub(crate) fn logging(mut self, is_logged: bool) -> Result<Self> {
        if !is_logged {
            self.run("SET sql_log_bin = 0")?;
        }
        Ok(self)
    }

    /// Gives the rows that it affected.
    pub(crate) fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<u64> {
        self.run_unless(sql, &[])
    }

    /// The same, where the server's errors with these codes are no fault.
    pub(crate) fn run_unless(&mut self, sql: impl AsRef<[u8]>, harmless: &[u16]) -> Result<u64> {
        let sql = sql.as_ref();
        self.work(sql, async |connection| match connection.query_drop(sql).await {
            Err(mysql_async::Error::Server(error)) if harmless.contains(&error.code) => Ok(0),
            outcome => outcome.map(|()| connection.affected_rows()),
        })
    }

    /// Runs a `LOAD DATA LOCAL`, which gets these bytes whatever file the server asks for.
    pub(crate) fn load(&mut self, sql: &str, data: Vec<u8>) -> Result<()> {
        let data = bytes::Bytes::from(data);
        let starts = (0..data.len()).step_by(PACKET_BYTES);
        let packets = starts.map(move |start| Ok(data.slice(start..data.len().min(start + PACKET_BYTES))));
        self.work(sql.as_bytes(), async |connection| {
            connection.set_infile_handler(async move { Ok(futures::stream::iter(packets).boxed()) });
            connection.query_drop(sql).await
        })
    }

    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let rows: Vec<mysql_async::Row> = self.work(sql.as_bytes(), async |connection| connection.query(sql).await)?;
        rows.into_iter().map(|row| T::from_row_opt(row).map_err(|error| self.fault(sql.as_bytes(), error))).collect()
    }

    pub(crate) fn one<T: FromRow>(&mut self, sql: &str) -> Result<T> {
        self.query(sql)?.pop().ok_or_else(|| self.fault(sql.as_bytes(), "it gave no answer"))
    }

    /// All of its tables and views, under names to be looked up by [`Self::stored`].
    pub(crate) fn occupants(&mut self) -> Result<HashMap<TableName, Occupant>> {
        let listed: Vec<(String, String, String)> =
            self.query("SELECT table_schema, table_name, table_type FROM information_schema.tables")?;
        let occupant = |kind: &str| if kind == "VIEW" { Occupant::View } else { Occupant::Table };
        Ok(listed
            .into_iter()
            .map(|(database, table, kind)| (self.stored(&TableName { database, table }), occupant(&kind)))
            .collect())
    }

    /// A name as this server compares it.
    pub(crate) fn stored(&self, name: &TableName) -> TableName {
        if self.folds_names { name.to_lowercase() } else { name.clone() }
    }

    /// The names and events of a table's triggers, as far as this user may see them.
    pub(crate) fn triggers(&mut self, table: &TableName) -> Result<Vec<(String, String)>> {
        self.query(&format!("SELECT trigger_name, event_manipulation {}", triggers_of(table)))
    }

    fn work<T>(&mut self, sql: &[u8], work: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>) -> Result<T> {
        let Some(connection) = &mut self.connection else { return Err(self.fault(sql, "the connection is closed")) };
        self.runtime.block_on(work(connection)).map_err(|error| match error {
            mysql_async::Error::Server(error) => {
                self.fault(sql, format_args!("{} (error {})", error.message, error.code))
            }
            error => self.fault(sql, error),
        })
    }

    fn fault(&self, sql: &[u8], cause: impl std::fmt::Display) -> Error {
        let start = String::from_utf8_lossy(&sql[..sql.len().min(QUOTED_BYTES)]).replace(char::is_control, " ");
        Error::Failed(format!("{}: {cause}\n  in:    {start}", self.label))
    }
}

impl Drop for Target {
    /// Without a goodbye, the server logs an aborted connection.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.runtime.spawn(connection.disconnect());
        }
    }
}

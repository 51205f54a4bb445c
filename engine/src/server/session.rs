//! Blocking connections to the source, set up to give values as they are stored.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::str::FromStr;

use mysql_async::prelude::FromRow;
use mysql_async::{Opts, Row, Value};
use rowback_formats::TableName;

use super::wire::{ANSWER_TIMEOUT, Wire, log_in};
use crate::error::Doing;
use crate::stop::Stop;
use crate::{Error, Result};

/// Each statement sees what is committed when it starts, and a slow reader is not hung up on.
const SETTINGS: &str = "SET NAMES utf8mb4; \
    SET SESSION character_set_results = NULL, time_zone = '+00:00', sql_mode = '', autocommit = 1, \
        sql_quote_show_create = 1, sql_select_limit = DEFAULT, net_write_timeout = 3600, wait_timeout = 604800; \
    SET SESSION sql_select_limit = 18446744073709551615, sql_big_selects = 1; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";

pub(crate) struct Session {
    /// `None` once it is in a state from which it cannot go on.
    wire: Option<Wire>,
    address: String,
    stop: Stop,
}

impl Session {
    pub(crate) fn connect(options: &Opts, stop: &Stop) -> Result<Self> {
        let address = address(options);
        let connected = log_in(options, stop).and_then(|(mut wire, _)| wire.query(SETTINGS).map(|_| wire));
        stop.check()?;
        let mut wire = connected.doing(|| format!("connecting to {address}"))?;
        wire.wait_at_most(None);
        Ok(Self { wire: Some(wire), address, stop: stop.clone() })
    }

    /// For a session that only asks what a server knows at once, and must notice when it is cut off.
    pub(crate) fn impatient(mut self) -> Self {
        self.wire.iter_mut().for_each(|wire| wire.wait_at_most(Some(ANSWER_TIMEOUT)));
        self
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// Names the server, with no credentials.
    pub(crate) fn label(&self) -> String {
        format!("the server {}", self.address)
    }

    /// Shows `visit` each row of a query on a table, over the binary protocol.
    pub(crate) fn select(
        &mut self,
        table: &TableName,
        sql: &str,
        mut visit: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let visit = |row: &[Value]| visit(row).map_or_else(ControlFlow::Break, ControlFlow::Continue);
        match self.run(&format!("reading {table}"), |wire| wire.select(sql, visit))? {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(error) => {
                self.wire = None;
                Err(error)
            }
        }
    }

    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>> {
        let doing = format!("running `{sql:.80}`");
        let rows = self.run(&doing, |wire| wire.query(sql))?;
        rows.into_iter().map(|row| T::from_row_opt(row).doing(|| doing.clone())).collect()
    }

    fn run<T>(&mut self, doing: &str, work: impl FnOnce(&mut Wire) -> mysql_async::Result<T>) -> Result<T> {
        let outcome = self.wire.as_mut().map_or(Err(mysql_async::DriverError::ConnectionClosed.into()), work);
        if outcome.as_ref().is_err_and(|error| !matches!(error, mysql_async::Error::Server(_))) {
            self.wire = None;
            self.stop.check()?;
        }
        outcome.doing(|| format!("{doing} on {}", self.address))
    }

    pub(crate) fn execute(&mut self, sql: &str) -> Result<()> {
        self.query::<Row>(sql).map(drop)
    }

    pub(crate) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T> {
        self.query(sql)?.pop().ok_or_else(|| Error::Input(format!("{} gave no answer to `{sql}`", self.label())))
    }

    /// Parses something that this server has said.
    pub(super) fn parse<T: FromStr<Err: Display>>(&self, text: &str) -> Result<T> {
        text.parse().map_err(|error| Error::Input(format!("{}: {error}", self.label())))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.wire.take().into_iter().for_each(Wire::quit);
    }
}

/// With no credentials.
pub(crate) fn address(options: &Opts) -> String {
    options.socket().map_or_else(|| format!("{}:{}", options.ip_or_hostname(), options.tcp_port()), String::from)
}

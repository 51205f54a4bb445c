//! What a session remembers, and the statements that change it.

mod assignment;
mod database;
#[cfg(feature = "cluster")]
mod meaning;
mod modes;
mod transaction;
mod variables;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::logical_expr::lit;
use rowback_engine::PointSpec;
use rowback_formats::{Charset, Collation, Flavor, TimeZone};

pub(super) use self::database::unknown_database;
#[cfg(feature = "cluster")]
pub(in crate::sql) use self::meaning::Meaning;
use self::modes::Modes;
use self::transaction::Transaction;
use crate::sql::clients::Client;
use crate::sql::expr::constant::evaluate;
use crate::sql::expr::{Locale, Typed, collation, string};
use crate::sql::refusal::unsupported;
use crate::sql::syntax::Quoting;
use crate::sql::{Parameter, SessionOptions};
use crate::{Code, Result};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub source: Option<String>,
    pub database: Option<String>,
    pub as_of: PointSpec,
    pub(in crate::sql) locale: Locale,
    pub modes: Modes,
    /// Of the statements that a client sends.
    pub client_charset: Charset,
    /// `None` for each column's own.
    pub results_charset: Option<Charset>,
    /// For a query without a LIMIT.
    pub select_limit: u64,
    /// At first the most that MySQL allows. Its own default would cut results that nobody asked to have cut.
    pub group_concat_max_len: u64,
    pub transaction: Transaction,
    /// Of the statement that is being bound. `None` where it is only prepared.
    pub parameters: Option<Arc<[Parameter]>>,
    /// Whether the statement's result is only to be printed.
    pub is_for_print: bool,
    /// Those of the last statement.
    pub warnings: Arc<[Warning]>,
    pub(in crate::sql) client: Arc<Client>,
    /// The system variables that have been set and have no field here, each as it is shown.
    variables: Arc<BTreeMap<&'static str, String>>,
    /// By name in lower case, each with the size of its value.
    pub(super) user_variables: Arc<BTreeMap<String, (Typed, usize)>>,
    /// What `DEFAULT` goes back to.
    first: Arc<SessionOptions>,
}

/// A row of `SHOW WARNINGS`.
#[derive(Clone, Debug)]
pub(crate) struct Warning {
    pub level: &'static str,
    pub code: Code,
    pub message: String,
}

impl Settings {
    pub(in crate::sql) fn new(options: SessionOptions, client: Arc<Client>) -> Self {
        let collation = Charset::Utf8mb4.default_collation(Flavor::MySql, None);
        Self {
            source: options.source.clone(),
            database: options.database.clone(),
            as_of: options.as_of.clone().unwrap_or(PointSpec::Latest),
            locale: Locale::new(options.time_zone.unwrap_or_default(), collation),
            modes: Modes::default(),
            client_charset: Charset::Utf8mb4,
            results_charset: Some(Charset::Utf8mb4),
            select_limit: u64::MAX,
            group_concat_max_len: u64::MAX,
            transaction: Transaction::default(),
            parameters: Some(Arc::default()),
            is_for_print: false,
            warnings: Arc::default(),
            client,
            variables: Arc::default(),
            user_variables: Arc::default(),
            first: Arc::new(options),
        }
    }

    /// As they were at first, but for the database.
    pub(in crate::sql) fn reset(&self) -> Self {
        let options = SessionOptions { database: self.database.clone(), ..SessionOptions::clone(&self.first) };
        Self::new(options, Arc::clone(&self.client))
    }

    /// As they were before a statement's hints, but for what its transaction has read.
    pub(super) fn return_to(&mut self, unhinted: Self) {
        *self = Self { transaction: std::mem::take(&mut self.transaction), ..unhinted };
    }

    /// `SET NAMES`
    pub(crate) fn use_names(&mut self, collation: Collation) -> Result<()> {
        let charset = collation.charset();
        self.use_collation(collation)?;
        (self.client_charset, self.results_charset) = (charset, Some(charset));
        Ok(())
    }

    fn use_collation(&mut self, collation: Collation) -> Result<()> {
        if spoken(collation.charset())? == Charset::Binary {
            return Err(unsupported("a connection in the character set binary"));
        }
        self.locale.collation = collation;
        Ok(())
    }

    pub(crate) fn collation(&self) -> &Collation {
        &self.locale.collation
    }

    pub(crate) fn quoting(&self) -> Quoting {
        Quoting {
            has_ansi_quotes: self.modes.has("ANSI_QUOTES"),
            lacks_escapes: self.modes.has("NO_BACKSLASH_ESCAPES"),
        }
    }

    pub(crate) fn query_time(&self, hinted_ms: Option<u64>) -> Duration {
        let asked =
            hinted_ms.or(self.number("max_execution_time")).filter(|millis| *millis > 0).map(Duration::from_millis);
        asked.unwrap_or(Duration::MAX).min(self.client.clients.limits.query_time)
    }

    pub(crate) fn idle_time(&self) -> Duration {
        let asked = self.number("wait_timeout").map(|seconds| Duration::from_secs(seconds.max(1)));
        asked.unwrap_or(Duration::MAX).min(self.client.clients.limits.idle_time)
    }

    /// The value of a user variable, unless it is NULL or binary. The name has its `@`, and is in lower case.
    pub(crate) fn user_text(&self, name: &str) -> Option<String> {
        self.text_of(self.user_variables.get(name)?.0.clone()).ok()?
    }

    /// `None` where the constant is not text.
    pub(super) fn text_of(&self, constant: Typed) -> Result<Option<String>> {
        let value = string::stringify(constant, &self.locale)?;
        Ok(string::constant_text(&value.with_expr(lit(evaluate(&value.expr)?))))
    }

    pub(crate) fn require_replication(&self) -> Result<()> {
        let identity = &self.client.identity;
        let denial =
            || format!("access denied: the user '{}' needs `replication = true` to read the log", identity.user);
        if identity.may_replicate { Ok(()) } else { Err(Code::PrivilegeDenied.error(denial())) }
    }

    pub(super) fn max_recursion_depth(&self) -> u64 {
        self.number("cte_max_recursion_depth").unwrap_or(1000)
    }

    fn number(&self, variable: &str) -> Option<u64> {
        self.variables.get(variable)?.parse().ok()
    }

    fn first_zone(&self) -> TimeZone {
        self.first.time_zone.unwrap_or_default()
    }
}

/// A character set that clients can use.
fn spoken(charset: Charset) -> Result<Charset> {
    match charset.is_stored_as_utf8() || charset == Charset::Binary {
        true => Ok(charset),
        false => {
            Err(unsupported(format!("a client in {charset}, or in any character set but UTF-8, latin1 and ascii,")))
        }
    }
}

fn spoken_charset(name: &str) -> Result<Charset> {
    spoken(collation::charset_named(name)?)
}

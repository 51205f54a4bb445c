//! What a session remembers, and the statements that change it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::logical_expr::lit;
use rowback_engine::PointSpec;
use rowback_formats::{Charset, Collation, ColumnType, Flavor, TimeZone};
use serde::{Deserialize, Serialize};

use super::Binder;
use super::expression::{Block, Clause};
use super::scope::{Outside, Scope};
use super::transaction::Transaction;
use super::variables::Modes;
use crate::sql::clients::Client;
use crate::sql::expr::constant::evaluate;
use crate::sql::expr::{Coercibility, Locale, Typed, collation, decimal, string};
use crate::sql::refusal::unsupported;
use crate::sql::syntax::{Assignment, Quoting, ast};
use crate::sql::{Parameter, SessionOptions};
use crate::{Code, Result};

/// User variables are outside the pool of memory.
const MAX_USER_VARIABLES: usize = 1024;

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
    pub(super) variables: Arc<BTreeMap<&'static str, String>>,
    /// By name in lower case, each with the size of its value.
    pub(super) user_variables: Arc<BTreeMap<String, (Typed, usize)>>,
    /// What `DEFAULT` goes back to.
    pub(super) first: Arc<SessionOptions>,
}

/// The settings that a statement's functions can hold on to without saying so in their names.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sql) struct Meaning {
    source: Option<String>,
    database: Option<String>,
    as_of: PointSpec,
    locale: Locale,
    modes: Modes,
    group_concat_max_len: u64,
    is_for_print: bool,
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
            group_concat_max_len: 1024,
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

    pub(in crate::sql) fn meaning(&self) -> Meaning {
        let Self { source, database, as_of, locale, modes, group_concat_max_len, is_for_print, .. } = self.clone();
        Meaning { source, database, as_of, locale, modes, group_concat_max_len, is_for_print }
    }

    pub(in crate::sql) fn meaning_as(&self, meaning: &Meaning) -> Self {
        let Meaning { source, database, as_of, locale, modes, group_concat_max_len, is_for_print } = meaning.clone();
        Self { source, database, as_of, locale, modes, group_concat_max_len, is_for_print, ..self.clone() }
    }

    /// `SET NAMES`
    pub(crate) fn use_names(&mut self, collation: Collation) -> Result<()> {
        let charset = collation.charset();
        self.use_collation(collation)?;
        (self.client_charset, self.results_charset) = (charset, Some(charset));
        Ok(())
    }

    pub(super) fn use_collation(&mut self, collation: Collation) -> Result<()> {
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

    pub(crate) fn query_time(&self) -> Duration {
        let asked = self.number("max_execution_time").filter(|millis| *millis > 0).map(Duration::from_millis);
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

    pub(super) fn first_zone(&self) -> TimeZone {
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

pub(super) fn spoken_charset(name: &str) -> Result<Charset> {
    spoken(collation::charset_named(name)?)
}

impl Binder {
    /// A database may be used if it exists at the session's point or had a table at any.
    pub(super) fn use_database(&mut self, name: &str) -> Result<()> {
        let name = self.source.stored_name(name);
        self.source.require_database(&name)?;
        let exists = self.is_own_database(&name)
            || self.source.databases(self.resolve(&self.settings.as_of)?)?.iter().any(|known| known.name == name)
            || self.source.ever_had(&name)?;
        if !exists {
            return Err(unknown_database(&name));
        }
        self.settings.database = Some(name);
        Ok(())
    }

    pub(super) fn set(&mut self, assignment: &Assignment) -> Result<()> {
        match assignment {
            Assignment::Names { charset, collation } => {
                let charset =
                    if charset.eq_ignore_ascii_case("DEFAULT") { Charset::Utf8mb4 } else { spoken_charset(charset)? };
                let usual = || Ok(charset.default_collation(Flavor::MySql, None));
                let collation = collation.as_deref().map_or_else(usual, collation::named)?;
                if collation.charset() != charset {
                    return Err(Code::CollationMismatch.error(format!("the collation {collation} is not of {charset}")));
                }
                self.settings.use_names(collation)
            }
            Assignment::Charset(name) => {
                self.settings.use_names(spoken_charset(name)?.default_collation(Flavor::MySql, None))?;
                self.settings.use_collation(self.database_collation()?)
            }
            Assignment::Variable { name, value } => {
                let text = self.setting_text(name, value)?;
                self.set_variable(name, text.as_deref())
            }
            Assignment::UserVariable { name, value } => self.set_user_variable(name, value),
            Assignment::NextTransaction { is_repeatable } => {
                self.settings.transaction.next_is_repeatable = *is_repeatable;
                Ok(())
            }
        }
    }

    fn set_user_variable(&mut self, name: &str, value: &ast::Expr) -> Result<()> {
        let value = self.constant(value)?;
        let becomes_text = value.is_temporal() || value.data_type == ColumnType::Json;
        let value = if becomes_text { string::stringify(value, &self.settings.locale)? } else { value };
        let scalar = evaluate(&value.expr)?;
        let size = name.len() + scalar.size();
        let coercibility =
            if value.is_string() && !value.is_null() { Coercibility::Column } else { value.coercibility };
        let kept = value.with_expr(lit(scalar)).passed_on().with_coercibility(coercibility);
        let value = decimal::in_variable(kept, value.printed.as_ref(), &self.settings.locale)?;
        let variables = Arc::make_mut(&mut self.settings.user_variables);
        variables.insert(name.to_lowercase(), (value, size));
        let size: usize = variables.values().map(|(_, size)| size).sum();
        if variables.len() > MAX_USER_VARIABLES || size > self.settings.client.clients.limits.packet_bytes {
            return Err(Code::OutOfMemory.error("the user variables are more, or larger, than a session may keep"));
        }
        Ok(())
    }

    /// An expression that reads no table.
    pub(super) fn constant(&self, expr: &ast::Expr) -> Result<Typed> {
        Block::new(self, &Scope { columns: &[], outside: Outside::default() }, Clause::Constant).value(expr)
    }

    /// `None` for DEFAULT. A bare word stands for itself, and NULL for nothing.
    fn setting_text(&self, name: &str, value: &ast::Expr) -> Result<Option<String>> {
        match value {
            ast::Expr::Identifier(word) if word.value.eq_ignore_ascii_case("DEFAULT") => Ok(None),
            ast::Expr::Identifier(word) if !word.value.starts_with('@') => Ok(Some(word.value.clone())),
            _ => match self.optional_text(value)? {
                None if ["character_set_results", "rowback_as_of"].contains(&name) => Ok(Some(String::new())),
                None => Err(Code::WrongVariableValue.error(format!("the variable {name} cannot be set to NULL"))),
                text => Ok(text),
            },
        }
    }
}

pub(super) fn unknown_database(name: &str) -> crate::Error {
    Code::UnknownDatabase.error(format!("unknown database '{name}'"))
}

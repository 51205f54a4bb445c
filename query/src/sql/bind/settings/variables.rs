//! System variables. One that would change a result is honoured or refused; the rest are only remembered.

use std::sync::Arc;

use itertools::Itertools;
use rowback_engine::PointSpec;
use rowback_formats::{Charset, Flavor, TimeZone};
use wildmatch::WildMatchPattern;

use super::modes::Modes;
use super::spoken_charset;
use crate::sql::bind::Binder;
use crate::sql::expr::{Typed, collation, literal, text_type};
use crate::sql::refusal::unsupported;
use crate::{Code, Error, Result, point};

/// Each line is a name, a rule, a kind and the first value. The kinds are `flag`, `number` and `text`.
///
/// A `free` variable takes any value of its kind. A `fixed` one can be set only to what it is. The values of the
/// `own` ones are kept or computed elsewhere.
const VARIABLES: &str = include_str!("variables.txt");
/// Of a variable that is only remembered.
const MAX_VALUE_BYTES: usize = 4096;
const ISOLATION_LEVELS: [&str; 4] = ["READ-UNCOMMITTED", "READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE"];

#[derive(Clone, Copy)]
struct Variable {
    name: &'static str,
    rule: &'static str,
    kind: &'static str,
    first: &'static str,
}

impl Variable {
    fn all() -> impl Iterator<Item = Self> {
        VARIABLES.lines().filter_map(|line| {
            let mut words = line.splitn(4, ' ');
            Some(Self {
                name: words.next()?,
                rule: words.next()?,
                kind: words.next()?,
                first: words.next().unwrap_or(""),
            })
        })
    }

    fn named(name: &str) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        // MariaDB's names, and MySQL 5.7's.
        let name = name.strip_prefix("tx_").map_or(name.clone(), |rest| format!("transaction_{rest}"));
        let unknown =
            || Code::UnknownVariable.error(format!("the system variable {name} is unknown, or not supported"));
        Self::all().find(|variable| variable.name == name).ok_or_else(unknown)
    }

    /// As `SHOW VARIABLES` spells it.
    fn normalized(self, text: &str) -> Result<String> {
        let value = match self.kind {
            "flag" => match text.to_ascii_uppercase().as_str() {
                "1" | "ON" | "TRUE" => Some("ON".to_owned()),
                "0" | "OFF" | "FALSE" => Some("OFF".to_owned()),
                _ => None,
            },
            "number" => text.parse::<u64>().ok().map(|number| number.to_string()),
            _ => (text.len() <= MAX_VALUE_BYTES || self.rule == "own").then(|| text.to_owned()),
        };
        value.ok_or_else(|| self.wrong_value(text))
    }

    fn wrong_value(self, text: &str) -> Error {
        Code::WrongVariableValue.error(format!("the variable {} cannot be set to '{text:.200}'", self.name))
    }
}

impl Binder {
    /// `@@name`. The global value is the one that the session began with.
    pub(in crate::sql::bind) fn system_variable(&self, name: &str, is_global: bool) -> Result<Typed> {
        let variable = Variable::named(name)?;
        let collation = &self.settings.locale.collation;
        match (variable.kind, self.shown(variable, is_global)?) {
            ("flag", value) => Ok(literal::integer((value == "ON").into())),
            ("number", value) => literal::number(&value),
            (_, value)
                if value.is_empty() && ["character_set_results", "secure_file_priv"].contains(&variable.name) =>
            {
                literal::null_of(&text_type(collation))
            }
            (_, value) => Ok(literal::text(&value, collation)),
        }
    }

    /// Names with their values. Some take reading the log, so those that cannot be `like` a pattern are left out.
    pub(in crate::sql::bind) fn system_variables(
        &self,
        is_global: bool,
        like: Option<&str>,
    ) -> Result<Vec<(&'static str, String)>> {
        let pattern = like.filter(|like| like.is_ascii()).unwrap_or("%").replace('\\', "");
        let pattern = WildMatchPattern::<'%', '_'>::new_case_insensitive(&pattern);
        let wanted = Variable::all().filter(|variable| pattern.matches(variable.name));
        // Where the log does not tell a GTID set, that is no reason to hide the rest.
        let known = wanted.map(|variable| (variable.name, self.shown(variable, is_global)));
        Ok(known.filter_map(|(name, value)| Some((name, value.ok()?))).collect())
    }

    fn shown(&self, variable: Variable, is_global: bool) -> Result<String> {
        let first = is_global.then(|| self.settings.reset());
        let settings = first.as_ref().unwrap_or(&self.settings);
        let limits = &settings.client.clients.limits;
        let remembered = || settings.variables.get(variable.name).map_or(variable.first, String::as_str).to_owned();
        Ok(match variable.name {
            "autocommit" => if settings.transaction.is_implied { "OFF" } else { "ON" }.to_owned(),
            "character_set_client" => settings.client_charset.to_string(),
            "character_set_connection" => settings.locale.collation.charset().to_string(),
            "character_set_database" => self.database_collation()?.charset().to_string(),
            "character_set_results" => settings.results_charset.map_or("", Charset::name).to_owned(),
            "collation_connection" => settings.locale.collation.to_string(),
            "collation_database" => self.database_collation()?.to_string(),
            "connect_timeout" => limits.login_time.as_secs().to_string(),
            "group_concat_max_len" => settings.group_concat_max_len.to_string(),
            "gtid_executed" => self.source.gtids_at(self.resolve(&self.settings.as_of)?)?.to_string(),
            "interactive_timeout" | "wait_timeout" => settings.idle_time().as_secs().to_string(),
            "lower_case_table_names" => u8::from(self.source.folds_names()).to_string(),
            "max_allowed_packet" => limits.packet_bytes.to_string(),
            "max_connections" => limits.connections.to_string(),
            "max_prepared_stmt_count" => limits.prepared_statements.to_string(),
            "pseudo_thread_id" => settings.client.identity.id.to_string(),
            "rowback_as_of"
                if !settings.variables.contains_key(variable.name) && settings.as_of != PointSpec::Latest =>
            {
                let point = self.source.describe(self.resolve(&settings.as_of)?)?;
                point.position.as_ref().map_or_else(|| point.to_string(), ToString::to_string)
            }
            "sql_mode" => settings.modes.names().join(","),
            "sql_select_limit" => settings.select_limit.to_string(),
            "system_time_zone" => settings.first_zone().to_string(),
            "time_zone" => settings.locale.zone.to_string(),
            "version" => settings.client.clients.version.clone(),
            name => self.log_variable(name)?.unwrap_or_else(remembered),
        })
    }

    /// `value` is `None` for DEFAULT.
    pub(super) fn set_variable(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let variable = Variable::named(name)?;
        let Some(value) = value else { return self.reset_variable(variable) };
        let mut value = variable.normalized(value)?;
        let settings = &mut self.settings;
        match variable.name {
            "autocommit" => settings.transaction.set_autocommit(value == "ON"),
            "character_set_client" => settings.client_charset = spoken_charset(&value)?,
            "character_set_connection" => {
                settings.use_collation(spoken_charset(&value)?.default_collation(Flavor::MySql, None))?
            }
            "character_set_results" if value.is_empty() => settings.results_charset = None,
            "character_set_results" => settings.results_charset = Some(spoken_charset(&value)?),
            "collation_connection" => settings.use_collation(collation::named(&value)?)?,
            "group_concat_max_len" => settings.group_concat_max_len = value.parse().unwrap_or(u64::MAX).max(4),
            "rowback_as_of" => {
                value = if value.is_empty() { variable.first.to_owned() } else { value };
                settings.as_of = point::parse(&value, &settings.locale.zone, self.now_micros)?;
                self.session_stamp()?;
            }
            "sql_mode" => {
                settings.modes = Modes::parse(&value)?;
                settings.locale.allows_zero_dates = !settings.modes.has("NO_ZERO_DATE");
                settings.locale.allows_partial_dates = !settings.modes.has("NO_ZERO_IN_DATE");
            }
            "sql_select_limit" => settings.select_limit = value.parse().unwrap_or(u64::MAX),
            "time_zone" if value.eq_ignore_ascii_case("SYSTEM") => settings.locale.zone = settings.first_zone(),
            "time_zone" => {
                settings.locale.zone = TimeZone::parse(&value).map_err(|error| Code::UnknownTimeZone.error(error))?
            }
            "transaction_isolation" => {
                value.make_ascii_uppercase();
                let level = ISOLATION_LEVELS.iter().position(|level| *level == value);
                settings.transaction.is_repeatable = level.ok_or_else(|| variable.wrong_value(&value))? >= 2;
            }
            _ if variable.rule == "fixed" && !self.shown(variable, false)?.eq_ignore_ascii_case(&value) => {
                return Err(unsupported(format!("setting {} to {value:.64}", variable.name)));
            }
            _ => {}
        }
        Arc::make_mut(&mut self.settings.variables).insert(variable.name, value);
        Ok(())
    }

    fn reset_variable(&mut self, variable: Variable) -> Result<()> {
        if variable.name == "rowback_as_of" {
            self.settings.as_of = self.settings.reset().as_of;
            self.session_stamp()?;
        } else {
            self.set_variable(variable.name, Some(&self.shown(variable, true)?))?;
        }
        Arc::make_mut(&mut self.settings.variables).remove(variable.name);
        Ok(())
    }
}

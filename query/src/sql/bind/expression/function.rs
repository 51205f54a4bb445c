//! Calls of functions. Those whose arguments are all values are listed in `expr`.

use rowback_formats::TimeZone;

use super::Block;
use crate::Result;
use crate::sql::expr::json::Json;
use crate::sql::expr::temporal::{self, Unit};
use crate::sql::expr::{self, Typed, choice};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, FunctionArguments};
use crate::sql::syntax::{excerpt, plain_arguments, without_negations};

impl Block<'_> {
    pub(super) fn call(&mut self, call: &ast::Function) -> Result<Typed> {
        let name = call.name.to_string().to_lowercase();
        if let ("json_value", FunctionArguments::List(list)) = (name.as_str(), &call.args)
            && let [ast::FunctionArgumentClause::JsonReturningClause(returning)] = &list.clauses[..]
            && let [document, path] = plain_arguments(&list.args)?[..]
        {
            return self.json()?.value(self.value(document)?, &self.value(path)?, Some(&returning.data_type));
        }
        let is_foreign = call.filter.is_some() || !call.within_group.is_empty();
        refuse_any(&[(is_foreign || call.parameters != FunctionArguments::None, "a clause that MySQL does not have")])?;
        if let Some(value) = self.aggregate_call(&name, call)? {
            return Ok(value);
        }
        let arguments = match &call.args {
            FunctionArguments::None => Vec::new(),
            FunctionArguments::List(list)
                if list.clauses.is_empty() && list.duplicate_treatment.is_none() && call.null_treatment.is_none() =>
            {
                plain_arguments(&list.args)?
            }
            _ => return Err(unsupported(excerpt(call))),
        };
        self.session_function(&name, &arguments)?.map_or_else(|| self.scalar(&name, &arguments), Ok)
    }

    pub(super) fn scalar(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Typed> {
        let locale = self.locale();
        match (name, arguments) {
            ("if", [condition, then, otherwise]) => {
                choice::case(vec![self.condition(condition)?], self.alike(&[then, otherwise])?, locale)
            }
            ("coalesce" | "ifnull" | "nullif" | "greatest" | "least" | "mod", _) => {
                let values = self.alike(arguments)?;
                self.applied(name, &values)
            }
            ("round" | "truncate" | "floor" | "ceil" | "ceiling", [number, ..]) => {
                let mut values = self.values(arguments.iter().copied())?;
                self.type_mark(number, &mut values[0], &super::mark::DECIMAL)?;
                self.applied(name, &values)
            }
            ("md5" | "sha" | "sha1" | "sha2", [text, ..]) if heeds_own_collation(text) => {
                Err(unsupported(format!("a digest of {}, whose collation the server then changes,", excerpt(text))))
            }
            ("now" | "current_timestamp" | "localtime" | "localtimestamp" | "sysdate", _) => {
                self.now(locale.zone, arguments)
            }
            ("utc_timestamp", _) => self.now(TimeZone::UTC, arguments),
            ("curdate" | "current_date", []) => self.applied("date", &[self.now(locale.zone, &[])?]),
            ("utc_date", []) => self.applied("date", &[self.now(TimeZone::UTC, &[])?]),
            ("curtime" | "current_time", _) => self.applied("time", &[self.now(locale.zone, arguments)?]),
            ("utc_time", _) => self.applied("time", &[self.now(TimeZone::UTC, arguments)?]),
            ("unix_timestamp", []) => Ok(expr::literal::integer(self.binder.now_micros / 1_000_000)),
            ("date_add" | "adddate", [date, ast::Expr::Interval(interval)]) => self.add_interval(date, interval, false),
            ("date_sub" | "subdate", [date, ast::Expr::Interval(interval)]) => self.add_interval(date, interval, true),
            ("timestampadd", [unit, amount, date])
                if !unit.to_string().to_uppercase().trim_start_matches("SQL_TSI_").contains('_') =>
            {
                temporal::add_interval(
                    self.value(date)?,
                    self.local_value(amount)?,
                    Unit::named(&unit.to_string())?,
                    false,
                    locale,
                )
            }
            ("get_format", [kind, standard]) => {
                temporal::standard_format(&kind.to_string(), &self.value(standard)?, locale)
            }
            ("json_array" | "json_object", _) => {
                let members = self.members(arguments, name == "json_object")?;
                self.applied(name, &members)
            }
            ("timestampdiff", [unit, earlier, later]) => {
                temporal::difference(Unit::named(&unit.to_string())?, self.value(earlier)?, self.value(later)?, locale)
            }
            _ => {
                let values = self.values(arguments.iter().copied())?;
                self.applied(name, &values)
            }
        }
    }

    pub(super) fn applied(&self, name: &str, values: &[Typed]) -> Result<Typed> {
        let result = match name.starts_with("json_") {
            true => self.json()?.call(name, values, self.locale())?,
            false => expr::call(name, values, self.locale())?,
        };
        result.ok_or_else(|| {
            unsupported(format!("the function {} with {} argument(s)", name.to_uppercase(), values.len()))
        })
    }

    pub(in crate::sql::bind) fn json(&self) -> Result<Json> {
        Json::of(self.binder.source.flavor(), self.binder.source.server_version())
    }

    /// The statement's own time, whatever point its tables are read at.
    fn now(&self, zone: TimeZone, arguments: &[&ast::Expr]) -> Result<Typed> {
        let precision = match arguments {
            [] => Some(0),
            [digits] => digits.to_string().parse().ok().filter(|precision| *precision <= 6),
            _ => None,
        };
        let precision = precision.ok_or_else(|| invalid("a time has from 0 to 6 digits after the point"))?;
        temporal::clock_reading(zone.to_local(self.binder.now_micros), precision)
    }

    pub(super) fn add_interval(
        &mut self,
        date: &ast::Expr,
        interval: &ast::Interval,
        subtracts: bool,
    ) -> Result<Typed> {
        let unit = Unit::named(&interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default())?;
        temporal::add_interval(self.value(date)?, self.local_value(&interval.value)?, unit, subtracts, self.locale())
    }
}

fn heeds_own_collation(text: &ast::Expr) -> bool {
    match without_negations(text) {
        (ast::Expr::RLike { .. }, _) | (ast::Expr::Position { .. }, false) => true,
        (ast::Expr::Function(call), false) => {
            let name = call.name.to_string().to_lowercase();
            name.starts_with("regexp_") || ["greatest", "least", "locate", "instr", "field"].contains(&name.as_str())
        }
        _ => false,
    }
}

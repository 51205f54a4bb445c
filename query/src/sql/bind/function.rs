//! Functions by name. One that is not listed here does not exist, whatever DataFusion has.

use chrono::Datelike;
use rowback_formats::TimeZone;
use rowback_formats::temporal::{DateTime, MICROS_PER_DAY, MICROS_PER_SECOND};

use super::expression::{Block, excerpt};
use crate::Result;
use crate::sql::expr::arithmetic::{self, Arithmetic};
use crate::sql::expr::calendar::{self, seconds_of_day};
use crate::sql::expr::json::Json;
use crate::sql::expr::reshape::{self, Case};
use crate::sql::expr::temporal::{self, Step};
use crate::sql::expr::{BIGINT, Typed, choice, literal, logic, number, string};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, DateTimeField, FunctionArg, FunctionArgExpr, FunctionArguments};

const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;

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
        self.of_session(&name, &arguments)?.map_or_else(|| self.scalar(&name, &arguments), Ok)
    }

    fn scalar(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Typed> {
        let locale = self.locale();
        match (name, arguments) {
            ("if", [condition, then, otherwise]) => {
                choice::case(vec![self.condition(condition)?], self.values([*then, *otherwise])?, locale)
            }
            ("ifnull", [_, _]) | ("coalesce", [_, ..]) => {
                choice::coalesce(self.values(arguments.iter().copied())?, locale)
            }
            ("nullif", [value, other]) => choice::null_if(self.value(value)?, self.value(other)?, locale),
            ("isnull", [value]) => Ok(logic::as_number(logic::is_null(self.value(value)?.expr))),

            ("abs", [number]) => arithmetic::absolute(self.value(number)?),
            ("ceiling", [number]) => arithmetic::to_whole(self.value(number)?, true),
            ("mod", [left, right]) => Arithmetic::Remainder.apply(self.value(left)?, self.value(right)?),
            ("round", [number]) => arithmetic::round(self.value(number)?, &literal::integer(0)),
            ("round", [number, places]) => arithmetic::round(self.value(number)?, &self.value(places)?),

            ("char_length" | "character_length", [text]) => string::char_length(self.value(text)?, locale),
            ("concat", [_, ..]) => string::concat(self.values(arguments.iter().copied())?, locale),
            ("concat_ws", [_, _, ..]) => {
                reshape::concat_with_separator(self.values(arguments.iter().copied())?, locale)
            }
            ("left", [text, length]) => {
                reshape::substring(self.value(text)?, literal::integer(1), Some(self.value(length)?), locale)
            }
            ("right", [text, length]) => reshape::right(self.value(text)?, self.value(length)?, locale),
            ("lower" | "lcase", [text]) => reshape::in_case(Case::Lower, self.value(text)?, locale),
            ("upper" | "ucase", [text]) => reshape::in_case(Case::Upper, self.value(text)?, locale),
            ("reverse", [text]) => reshape::reverse(self.value(text)?, locale),
            ("hex", [value]) => string::hex(self.value(value)?, locale),
            ("length" | "octet_length", [text]) => string::length(self.value(text)?, locale),

            ("json_extract", [document, path]) => self.json()?.extract(self.value(document)?, &self.value(path)?),
            ("json_unquote", [value]) => self.json()?.unquote(self.value(value)?),
            ("json_value", [document, path]) => self.json()?.value(self.value(document)?, &self.value(path)?, None),
            _ => self.of_time(name, arguments),
        }
    }

    pub(super) fn json(&self) -> Result<Json> {
        Json::of(self.binder.source.flavor(), self.binder.source.server_version())
    }

    pub(super) fn extract(&mut self, field: &DateTimeField, date: &ast::Expr) -> Result<Typed> {
        use DateTimeField::{Day, Hour, Minute, Month, Quarter, Second, Year};
        let is_plain = matches!(field, Year | Quarter | Month | Hour | Minute | Second)
            // Of text, DAY may mean the days of a time.
            || (*field == Day && matches!(date, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_)));
        if !is_plain {
            return Err(unsupported(format!("this EXTRACT of {field}")));
        }
        // Unlike YEAR, it is signed.
        Ok(number::widen(self.of_time(&field.to_string().to_lowercase(), &[date])?, BIGINT))
    }

    fn of_time(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Typed> {
        let locale = self.locale();
        let field = |block: &mut Self, date, read| temporal::field(name, block.value(date)?, read, locale);
        let of_day = |block: &mut Self, date, read| calendar::of_day(name, block.value(date)?, read, locale);
        // Text would be read as a time, and not as a date.
        let of_clock = |block: &mut Self, time, read| match block.value(time)? {
            time if time.is_temporal() => temporal::field(name, time, read, locale),
            other => Err(unsupported(format!("{} of {}", name.to_uppercase(), other.type_name()))),
        };
        match (name, arguments) {
            ("now" | "current_timestamp" | "localtime" | "localtimestamp", _) => self.now(locale.zone, arguments),
            ("utc_timestamp", _) => self.now(TimeZone::UTC, arguments),
            ("curdate" | "current_date", []) => temporal::date(self.now(locale.zone, &[])?, locale),
            ("date", [date]) => temporal::date(self.value(date)?, locale),
            ("date_add" | "adddate", [date, ast::Expr::Interval(interval)]) => self.add_interval(date, interval, 1),
            ("date_sub" | "subdate", [date, ast::Expr::Interval(interval)]) => self.add_interval(date, interval, -1),
            ("year", [date]) => field(self, date, |time: DateTime| time.date.year.into()),
            ("month", [date]) => field(self, date, |time| time.date.month.into()),
            ("day" | "dayofmonth", [date]) => field(self, date, |time| time.date.day.into()),
            ("quarter", [date]) => field(self, date, |time| time.date.month.div_ceil(3).into()),
            ("hour", [time]) => of_clock(self, time, |time: DateTime| seconds_of_day(time) / 3600),
            ("minute", [time]) => of_clock(self, time, |time| seconds_of_day(time) / 60 % 60),
            ("second", [time]) => of_clock(self, time, |time| seconds_of_day(time) % 60),
            ("dayofyear", [date]) => of_day(self, date, |day: chrono::NaiveDate| day.ordinal().into()),
            ("dayofweek", [date]) => of_day(self, date, |day| day.weekday().number_from_sunday().into()),
            ("weekday", [date]) => of_day(self, date, |day| day.weekday().num_days_from_monday().into()),
            ("to_days", [date]) => calendar::to_days(self.value(date)?, locale),
            ("datediff", [later, earlier]) => Arithmetic::Subtract.apply(
                calendar::to_days(self.value(later)?, locale)?,
                calendar::to_days(self.value(earlier)?, locale)?,
            ),
            ("date_format", [date, format]) => calendar::format(self.value(date)?, &self.value(format)?, locale),
            _ => Err(unsupported(format!("the function {} with {} argument(s)", name.to_uppercase(), arguments.len()))),
        }
    }

    /// The statement's own time, whatever point its tables are read at.
    fn now(&self, zone: TimeZone, arguments: &[&ast::Expr]) -> Result<Typed> {
        let precision = match arguments {
            [] => Some(0),
            [digits] => digits.to_string().parse().ok().filter(|precision| *precision <= 6),
            _ => None,
        };
        let precision = precision.ok_or_else(|| invalid("a time has from 0 to 6 digits after the point"))?;
        temporal::reading(zone.to_local(self.binder.now_micros), precision)
    }

    pub(super) fn add_interval(&mut self, date: &ast::Expr, interval: &ast::Interval, sign: i64) -> Result<Typed> {
        let is_plain = interval.last_field.is_none() && interval.leading_precision.is_none();
        let step = match interval.leading_field.as_ref().filter(|_| is_plain) {
            Some(DateTimeField::Year) => Step::Months(sign * 12),
            Some(DateTimeField::Quarter) => Step::Months(sign * 3),
            Some(DateTimeField::Month) => Step::Months(sign),
            Some(DateTimeField::Week(None)) => Step::Micros(sign * 7 * MICROS_PER_DAY),
            Some(DateTimeField::Day) => Step::Micros(sign * MICROS_PER_DAY),
            Some(DateTimeField::Hour) => Step::Micros(sign * MICROS_PER_HOUR),
            Some(DateTimeField::Minute) => Step::Micros(sign * MICROS_PER_MINUTE),
            Some(DateTimeField::Second) => Step::Micros(sign * MICROS_PER_SECOND),
            Some(DateTimeField::Microsecond) => Step::Micros(sign),
            _ => return Err(unsupported(excerpt(interval))),
        };
        temporal::add_interval(self.value(date)?, self.value(&interval.value)?, step, self.locale())
    }
}

pub(super) fn plain_arguments(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let plain = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) => Ok(expr),
        other => Err(unsupported(format!("the argument {}", excerpt(other)))),
    };
    arguments.iter().map(plain).collect()
}

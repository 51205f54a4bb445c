//! Values that become dates and times.

use super::Fitting;
use crate::ddl::convert::{assign, is_certain};
use crate::ddl::sql_mode;
use crate::temporal::{DateTime, MICROS_PER_SECOND, TIMESTAMPS, clock_micros};
use crate::{Charset, ColumnType, Value};

impl Fitting<'_> {
    pub(super) fn calendar(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let time = self.date_time(value)?;
        let shortened = DateTime::decode(time.encode() - time.micros_of_day + self.shorten(time.micros_of_day));
        (shortened.date.year <= 9999).then_some(())?;
        Some(Value::Int(match self.to {
            ColumnType::Date => time.certain_day()?,
            ColumnType::Timestamp { .. } => {
                let instant = self.context.zone()?.to_utc(shortened).ok()?;
                // Servers differ in the range's first and last second, and newer ones reach further.
                let is_surely_outside =
                    instant < 0 || (instant > TIMESTAMPS.end && !self.context.is_at_least(u32::MAX, 110500));
                match TIMESTAMPS.contains(&instant) {
                    true => instant,
                    false => self.if_lax(0).filter(|_| is_surely_outside && instant % MICROS_PER_SECOND == 0)?,
                }
            }
            _ => shortened.encode(),
        }))
    }

    pub(super) fn duration(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let micros = match (self.from, value) {
            (ColumnType::Time { .. }, Value::Int(micros)) => *micros,
            (ColumnType::Text { .. }, _) => self.read(value, &ColumnType::Time { precision: 6 })?,
            _ => self.date_time(value)?.micros_of_day,
        };
        let shortened = self.shorten(micros.abs());
        (shortened <= clock_micros(838, 59, 59, 0)).then(|| Value::Int(micros.signum() * shortened))
    }

    fn date_time(&self, value: &Value<'_>) -> Option<DateTime> {
        let time = match (self.from, value) {
            (ColumnType::Timestamp { .. }, Value::Int(0)) => return None,
            (ColumnType::Timestamp { .. }, Value::Int(instant)) => self.context.zone()?.to_local(*instant),
            (ColumnType::Date | ColumnType::DateTime { .. }, Value::Int(stored)) => self.from.date_time(*stored)?,
            (ColumnType::Text { .. }, _) => DateTime::decode(self.read(value, &ColumnType::DateTime { precision: 6 })?),
            (
                ColumnType::Integer { .. },
                Value::Int(10_000_101..=99_991_231) | Value::UInt(10_000_101..=99_991_231),
            ) if *self.to == ColumnType::Date => self.to.date_time(self.read(value, self.to)?)?,
            _ => return None,
        };
        is_certain(time).then_some(time)
    }

    fn read(&self, text: &Value<'_>, data_type: &ColumnType) -> Option<i64> {
        let stored = |value: &Value<'_>| if let Value::Int(stored) = value { Some(*stored) } else { None };
        assign(self.printed(text)?.as_bytes(), Charset::Utf8mb4, data_type, stored)?
    }

    /// MySQL rounds the digits that there is no room for and MariaDB cuts them, unless `sql_mode` says otherwise.
    fn shorten(&self, micros: i64) -> i64 {
        let rounds = match self.context.is_mariadb() {
            true => self.context.has_mode(sql_mode::TIME_ROUND_FRACTIONAL),
            false => !self.context.has_mode(sql_mode::TIME_TRUNCATE_FRACTIONAL),
        };
        let half = 10_i64.pow(6 - u32::from(self.to.precision())) / 2;
        self.to.truncate_micros(if rounds { micros + half } else { micros })
    }
}

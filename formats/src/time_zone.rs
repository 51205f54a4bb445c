//! Time zones, which turn a TIMESTAMP's instant into a date and a time of day.

use std::fmt;
use std::str::FromStr;

use chrono::{MappedLocalTime, Offset, TimeZone as _};
use chrono_tz::{TZ_VARIANTS, Tz};
use serde::{Deserialize, Serialize};

use crate::ValueError;
use crate::position::parse_digits;
use crate::temporal::{DateTime, FIRST_CALENDAR_DAY, MICROS_PER_DAY, MICROS_PER_SECOND};

/// A fixed offset such as `+08:00`, or an IANA zone such as `Europe/Paris`. The default is UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeZone(Rules);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rules {
    Fixed { seconds_east: i32 },
    Named(Tz),
}

impl TimeZone {
    pub const UTC: Self = Self::fixed(0);

    pub const fn fixed(seconds_east: i32) -> Self {
        Self(Rules::Fixed { seconds_east })
    }

    /// Reads what `SET time_zone` does, but for `SYSTEM`.
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        let named = || TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text));
        parse_offset(text)
            .map(Self::fixed)
            .or_else(|| named().map(|zone| Self(Rules::Named(*zone))))
            .ok_or_else(|| ValueError::UnknownTimeZone(text.to_owned()))
    }

    /// The zone that has all of these offsets: each an instant in microseconds, and the seconds east of UTC then.
    pub fn with_offsets(offsets: &[(i64, i32)]) -> Option<Self> {
        let named = TZ_VARIANTS.iter().map(|zone| Self(Rules::Named(*zone)));
        let mut zones = std::iter::once(Self::fixed(offsets.first()?.1)).chain(named);
        zones.find(|zone| offsets.iter().all(|(instant, seconds_east)| zone.offset_seconds(*instant) == *seconds_east))
    }

    /// Seconds east of UTC at an instant.
    #[inline]
    pub fn offset_seconds(&self, utc_micros: i64) -> i32 {
        match self.0 {
            Rules::Fixed { seconds_east } => seconds_east,
            Rules::Named(zone) => chrono::DateTime::from_timestamp_micros(utc_micros)
                .map_or(0, |utc| zone.offset_from_utc_datetime(&utc.naive_utc()).fix().local_minus_utc()),
        }
    }

    /// What clocks in this zone show at an instant.
    #[inline]
    pub fn to_local(&self, utc_micros: i64) -> DateTime {
        DateTime::decode(utc_micros.saturating_add(i64::from(self.offset_seconds(utc_micros)) * MICROS_PER_SECOND))
    }

    /// The instant at which clocks in this zone show `local`. Fails if they never do, or do twice.
    #[inline]
    pub fn to_utc(&self, local: DateTime) -> Result<i64, ValueError> {
        let refuse = |problem| ValueError::NoSingleInstant { time: local.to_string(), zone: self.to_string(), problem };
        let micros = local.encode();
        if micros < i64::from(FIRST_CALENDAR_DAY) * MICROS_PER_DAY {
            return Err(refuse("does not occur"));
        }
        let seconds_east = match self.0 {
            Rules::Fixed { seconds_east } => seconds_east,
            Rules::Named(zone) => {
                let clock = chrono::DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc());
                match clock.map(|clock| zone.offset_from_local_datetime(&clock)) {
                    Some(MappedLocalTime::Single(offset)) => offset.fix().local_minus_utc(),
                    Some(MappedLocalTime::Ambiguous(..)) => return Err(refuse("occurs twice")),
                    _ => return Err(refuse("does not occur")),
                }
            }
        };
        Ok(micros - i64::from(seconds_east) * MICROS_PER_SECOND)
    }
}

fn parse_offset(text: &str) -> Option<i32> {
    let (hours, minutes) = text.strip_prefix(['+', '-'])?.split_once(':')?;
    let number = |digits: &str| parse_digits::<u8>(digits).map(i32::from);
    let (hours, minutes) = (number(hours)?, number(minutes)?);
    let seconds = hours * 3600 + minutes * 60;
    (minutes < 60 && seconds <= 14 * 3600).then_some(if text.starts_with('-') { -seconds } else { seconds })
}

impl Default for TimeZone {
    fn default() -> Self {
        Self::UTC
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Rules::Fixed { seconds_east } => {
                let (sign, minutes) = (if seconds_east < 0 { '-' } else { '+' }, seconds_east.unsigned_abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
            Rules::Named(zone) => f.write_str(zone.name()),
        }
    }
}

impl FromStr for TimeZone {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        Self::parse(text)
    }
}

impl TryFrom<String> for TimeZone {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        Self::parse(&text)
    }
}

impl From<TimeZone> for String {
    fn from(zone: TimeZone) -> Self {
        zone.to_string()
    }
}

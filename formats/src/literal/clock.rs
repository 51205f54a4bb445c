//! Literals assigned to date and time columns.

use super::number::plain_unsigned;
use super::{Literal, OUT_OF_RANGE, Origin, Refusal, UNCERTAIN};
use crate::TimeZone;
use crate::temporal::{Date, DateTime, MICROS_PER_SECOND, TIMESTAMPS, clock_micros};

const NOT_A_DATE: Refusal = Refusal::Problem("is not a date in a known format");
const NOT_A_TIME: Refusal = Refusal::Problem("is not a time in a known format");

pub(super) fn date(literal: &Literal<'_>) -> Result<i64, Refusal> {
    written_date_time(literal)?.certain_day().ok_or(UNCERTAIN)
}

pub(super) fn date_time(literal: &Literal<'_>, precision: u8) -> Result<i64, Refusal> {
    shorten(written_date_time(literal)?.encode(), precision)
}

pub(super) fn timestamp(literal: &Literal<'_>, precision: u8, zone: &TimeZone, origin: Origin) -> Result<i64, Refusal> {
    let time = written_date_time(literal)?;
    if time == DateTime::default() {
        return Ok(0);
    }
    let micros = shorten(zone.to_utc(time)?, precision)?;
    // MariaDB has the epoch's first second too, and from 11.5 on the years up to 2106.
    let range = if origin == Origin::Printed { 1..MICROS_PER_SECOND << 32 } else { TIMESTAMPS };
    if range.contains(&micros) { Ok(micros) } else { Err(OUT_OF_RANGE) }
}

pub(super) fn time(literal: &Literal<'_>, precision: u8, origin: Origin) -> Result<i64, Refusal> {
    let text = literal.spelling()?.trim_ascii();
    let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    let micros = shorten(Fields(text).duration().ok_or(NOT_A_TIME)?, precision)?;
    // Only MariaDB has fractions of the last second.
    let max = clock_micros(838, 59, 59, if origin == Origin::Printed { 999_999 } else { 0 });
    if micros <= max { Ok(sign * micros) } else { Err(OUT_OF_RANGE) }
}

/// Drops the digits past `precision`. MySQL rounds them, MariaDB cuts them and `sql_mode` swaps either, so only
/// what comes out the same both ways is certain.
fn shorten(micros: i64, precision: u8) -> Result<i64, Refusal> {
    let unit = match precision {
        0 => MICROS_PER_SECOND,
        _ => 10i64.pow(6u32.saturating_sub(precision.into())),
    };
    let excess = micros.rem_euclid(unit);
    if excess * 2 < unit {
        Ok(micros - excess)
    } else {
        Err(Refusal::Problem("has more fractional digits than the column, which some servers round and some cut"))
    }
}

#[inline]
fn written_date_time(literal: &Literal<'_>) -> Result<DateTime, Refusal> {
    let text = literal.spelling()?;
    // A number loses its leading zeros, and with them its format.
    if text.starts_with(b"0") && !matches!(literal, Literal::String { .. }) {
        return if text == b"0" { Ok(DateTime::default()) } else { Err(UNCERTAIN) };
    }
    match parse_date_time(text).ok_or(NOT_A_DATE)? {
        (time, None) => Ok(time),
        // MySQL 8 applies an offset, and other servers ignore it.
        (_, Some(_)) => Err(UNCERTAIN),
    }
}

/// Reads a date with an optional time and offset, as the server does: `2027-01-02 14:25:26.5+08:00`, `27/1/2`,
/// `20270102142526`. The month and the day may be zero, and the day past its month's end.
pub(crate) fn parse_date_time(text: &[u8]) -> Option<(DateTime, Option<TimeZone>)> {
    let mut fields = Fields(text.trim_ascii());
    let Written { numbers: [year, month, day, hours, minutes, seconds], year_digits, has_seconds } =
        fields.printed().or_else(|| fields.relaxed())?;
    let micros = if has_seconds { fields.fraction()? } else { 0 };
    let offset = match fields.0 {
        [] => None,
        [b'+' | b'-', _, _, b':', _, _] if has_seconds => Some(std::str::from_utf8(fields.0).ok()?.parse().ok()?),
        _ => return None,
    };
    let century = match year {
        _ if year_digits == 4 || year | month | day | hours | minutes | seconds | micros == 0 => 0,
        0..70 => 2000,
        _ => 1900,
    };
    let date = Date { year: (century + year) as u16, month: month as u8, day: day as u8 };
    let is_in_range = month <= 12 && day <= 31 && hours < 24 && minutes < 60 && seconds < 60;
    is_in_range.then(|| (DateTime { date, micros_of_day: clock_micros(hours, minutes, seconds, micros) }, offset))
}

/// A date and a time as they are written, from the year to the seconds.
struct Written {
    numbers: [u32; 6],
    year_digits: usize,
    has_seconds: bool,
}

fn undelimited(digits: &[u8], year_digits: usize) -> Written {
    let (year, rest) = digits.split_at(year_digits);
    let mut parts = std::iter::once(year).chain(rest.chunks(2));
    let numbers = std::array::from_fn(|_| parts.next().map_or(0, value_of));
    Written { numbers, year_digits, has_seconds: rest.len() == 10 }
}

/// The value of at most nine digits.
#[inline]
fn value_of(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
}

/// The unread part of a date or a time.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_digit()).count());
        digits
    }

    /// One or two digits after one of `delimiters`. Reads nothing if they are not there.
    #[inline]
    fn field(&mut self, delimiters: &[u8]) -> Option<u32> {
        let (digits, rest) = match self.0 {
            [delimiter, ..] if !delimiters.iter().any(|allowed| allowed == delimiter) => return None,
            [_, b'0'..=b'9', b'0'..=b'9', rest @ ..] => (&self.0[1..3], rest),
            [_, b'0'..=b'9', rest @ ..] => (&self.0[1..2], rest),
            _ => return None,
        };
        self.0 = rest;
        Some(value_of(digits))
    }

    /// The form that servers print, which is checked without a branch for each byte.
    #[inline]
    fn printed(&mut self) -> Option<Written> {
        const LOWEST: &[u8; 19] = b"0000-00-00 00:00:00";
        const HIGHEST: &[u8; 19] = b"9999-99-99 99:99:99";
        let (text, rest) = self.0.split_first_chunk::<19>()?;
        (0..19).fold(true, |fits, at| fits & (LOWEST[at] <= text[at]) & (text[at] <= HIGHEST[at])).then_some(())?;
        self.0 = rest;
        let pair = |at: usize| value_of(&text[at..at + 2]);
        let numbers = [value_of(&text[..4]), pair(5), pair(8), pair(11), pair(14), pair(17)];
        Some(Written { numbers, year_digits: 4, has_seconds: true })
    }

    fn relaxed(&mut self) -> Option<Written> {
        let digits = self.digits();
        match digits.len() {
            2 | 4 => self.delimited(digits),
            6 | 12 => Some(undelimited(digits, 2)),
            8 | 14 => Some(undelimited(digits, 4)),
            _ => None,
        }
    }

    fn delimited(&mut self, year: &[u8]) -> Option<Written> {
        let (month, day) = (self.field(b"-/.")?, self.field(b"-/.")?);
        let hours = self.field(b" T");
        let minutes = hours.and_then(|_| self.field(b":"));
        let seconds = minutes.and_then(|_| self.field(b":"));
        let numbers = [value_of(year), month, day, hours.unwrap_or(0), minutes.unwrap_or(0), seconds.unwrap_or(0)];
        Some(Written { numbers, year_digits: year.len(), has_seconds: seconds.is_some() })
    }

    /// Microseconds. `None` if a seventh digit could round them up.
    #[inline]
    fn fraction(&mut self) -> Option<u32> {
        let Some(rest) = self.0.strip_prefix(b".") else { return Some(0) };
        self.0 = rest;
        let digits = self.digits();
        let (kept, dropped) = digits.split_at(digits.len().min(6));
        dropped.iter().all(|digit| *digit < b'5').then(|| value_of(kept) * 10u32.pow(6 - kept.len() as u32))
    }

    /// `[days ]hours:minutes[:seconds]`, or `hhmmss` with any leading digits left out.
    fn duration(&mut self) -> Option<i64> {
        let first = self.digits();
        let first = plain_unsigned(first).filter(|_| first.len() <= 7)? as u32;
        let (hours, minutes, seconds) = if self.0.starts_with(b":") {
            (first, self.field(b":")?, self.field(b":"))
        } else if let Some(hours) = self.field(b" ") {
            (first * 24 + hours, self.field(b":")?, self.field(b":"))
        } else {
            (first / 10_000, first / 100 % 100, Some(first % 100))
        };
        let (seconds, micros) = match seconds {
            Some(seconds) => (seconds, self.fraction()?),
            None => (0, 0),
        };
        (self.0.is_empty() && minutes < 60 && seconds < 60).then(|| clock_micros(hours, minutes, seconds, micros))
    }
}

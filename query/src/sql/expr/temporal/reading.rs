//! Dates and times in text and in numbers, read as leniently as MySQL 8.4's functions read them.

use rowback_formats::TimeZone;
use rowback_formats::temporal::{Date, DateTime, MICROS_PER_DAY, MICROS_PER_SECOND, clock_micros};

use super::{MAX_TIME_MICROS, is_possible};

/// A date as it was written. It may be zero or partial, but its day is not past its month's end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub time: DateTime,
    pub has_time: bool,
    pub fraction_digits: u8,
    pub offset: Option<TimeZone>,
    /// Whether nothing else follows it.
    pub is_whole: bool,
    /// Whether it has marks between its fields and no blank, so that it can also be a time.
    pub may_be_time: bool,
}

/// The unread part of a text.
pub(super) struct Unread<'a>(pub &'a [u8]);

impl Unread<'_> {
    /// Up to so many digits: their value, which saturates, and how many there were.
    pub(super) fn digits(&mut self, most: usize) -> (u64, usize) {
        let digits = self.skip(most, |byte| byte.is_ascii_digit());
        (
            digits.iter().fold(0, |sum: u64, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into())),
            digits.len(),
        )
    }

    pub(super) fn skip(&mut self, most: usize, is_skipped: impl Fn(u8) -> bool) -> &[u8] {
        let length = self.0.iter().take(most).take_while(|byte| is_skipped(**byte)).count();
        self.0.split_off(..length).unwrap_or_default()
    }

    pub(super) fn skip_blanks(&mut self) -> bool {
        !self.skip(usize::MAX, is_blank).is_empty()
    }

    pub(super) fn take(&mut self, wanted: u8) -> bool {
        !self.skip(1, |byte| byte == wanted).is_empty()
    }

    pub(super) fn is_at_digit(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_digit)
    }

    /// Microseconds, rounded by a seventh digit, and how many digits count.
    fn fraction(&mut self) -> (i64, u8) {
        let (value, count) = self.digits(6);
        let rounds_up = self.skip(usize::MAX, |byte| byte.is_ascii_digit()).first().is_some_and(|digit| *digit >= b'5');
        (value as i64 * 10i64.pow(6 - count as u32) + i64::from(rounds_up), count as u8)
    }

    /// A colon that a digit follows.
    fn take_colon(&mut self) -> bool {
        matches!(self.0, [b':', b'0'..=b'9', ..]) && self.take(b':')
    }
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(super) fn date_in_text(text: &[u8]) -> Option<Reading> {
    let mut rest = Unread(text);
    rest.skip_blanks();
    let run = rest.0.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'T').count();
    let is_packed = matches!(rest.0.get(run), None | Some(b'.'));
    let (mut fields, mut count, mut year_digits) = ([0; 6], 0, if matches!(run, 4 | 8 | 14..) { 4 } else { 2 });
    let (mut has_mark, mut has_blank) = (false, false);
    while count < fields.len() && rest.is_at_digit() {
        let (value, length) = rest.digits(if !is_packed {
            usize::MAX
        } else if count == 0 {
            year_digits
        } else {
            2
        });
        year_digits = if count == 0 && !is_packed { length } else { year_digits };
        (fields[count], count) = (u32::try_from(value).ok()?, count + 1);
        if count < fields.len() && !(count == 3 && rest.take(b'T')) {
            let marks = rest.skip(usize::MAX, |byte| byte.is_ascii_punctuation() || is_blank(byte));
            let is_spaced = marks.iter().copied().any(is_blank);
            (has_mark, has_blank) = (has_mark || !marks.is_empty(), has_blank || is_spaced);
            (!is_spaced || count == 3).then_some(())?;
        }
    }
    let (micros, fraction_digits) = if count == 6 && rest.take(b'.') { rest.fraction() } else { (0, 0) };
    let offset = match rest.0 {
        [b'+' | b'-', ..] if count == 6 => Some(offset(std::mem::take(&mut rest.0).trim_ascii_end())?),
        _ => None,
    };
    fields[0] += if year_digits == 2 && (fields != [0; 6] || micros > 0) { century(fields[0]) } else { 0 };
    let (time, is_whole) = (assemble(fields, micros).filter(|_| count >= 3)?, rest.0.iter().copied().all(is_blank));
    Some(Reading { time, has_time: count > 3, fraction_digits, offset, is_whole, may_be_time: has_mark && !has_blank })
}

fn offset(text: &[u8]) -> Option<TimeZone> {
    TimeZone::parse(str::from_utf8(text).ok().filter(|text| text.len() == 6 && !["-00:00", "-14:00"].contains(text))?)
        .ok()
}

pub(super) fn century(year: u32) -> u32 {
    if year < 70 { 2000 } else { 1900 }
}

/// From the year to the seconds. `None` if a field is out of its range.
pub(super) fn assemble([year, month, day, hours, minutes, seconds]: [u32; 6], micros: i64) -> Option<DateTime> {
    let is_in_range = year <= 9999 && month <= 12 && day <= 31 && hours < 24 && minutes < 60 && seconds < 60;
    let date = Some(Date { year: year as u16, month: month as u8, day: day as u8 })
        .filter(|it| is_in_range && is_possible(*it))?;
    super::carried(DateTime { date, micros_of_day: clock_micros(hours, minutes, seconds, 0) + micros })
}

/// `20270102`, `270102142526` and the like.
pub(super) fn date_in_number(whole: i128, micros: i64) -> Option<Reading> {
    const TIME: i128 = 1_000_000;
    let (digits, has_time) = match whole {
        0 => (0, true),
        101..=691_231 => ((whole + 20_000_000) * TIME, false),
        700_101..=991_231 => ((whole + 19_000_000) * TIME, false),
        991_232..=99_991_231 => (whole * TIME, false),
        101_000_000..=691_231_235_959 => (whole + 20_000_000 * TIME, true),
        700_101_000_000..=991_231_235_959 => (whole + 19_000_000 * TIME, true),
        991_231_235_960..=99_999_999_999_999 => (whole, true),
        _ => return None,
    };
    let fields =
        [5, 4, 3, 2, 1, 0].map(|place| (digits / 100i128.pow(place) % if place == 5 { 10_000 } else { 100 }) as u32);
    let time = assemble(fields, if has_time { micros } else { 0 }).filter(|_| micros >= 0)?;
    Some(Reading { time, has_time, is_whole: true, ..Reading::default() })
}

/// What a text is where a time is wanted.
pub(super) enum TimeReading {
    Duration { micros: i64, fraction_digits: u8 },
    Moment(Reading),
}

pub(super) fn time_in_text(text: &[u8]) -> Option<TimeReading> {
    let mut rest = Unread(text);
    rest.skip_blanks();
    let sign = if rest.take(b'-') { -1 } else { 1 };
    if rest.0.len() >= 12 {
        match date_in_text(rest.0) {
            Some(reading) if !reading.may_be_time => return Some(TimeReading::Moment(reading)),
            None if looks_like_moment(rest.0) => return None,
            _ => {}
        }
    }
    let (first, length) = rest.digits(usize::MAX);
    let has_days = rest.skip_blanks() && rest.is_at_digit() && rest.0.len() > 1;
    let [hours, minutes, seconds] = if has_days || rest.take_colon() {
        let hours = if has_days { first.saturating_mul(24).saturating_add(rest.digits(usize::MAX).0) } else { first };
        let minutes = (!has_days || rest.take_colon()).then(|| rest.digits(usize::MAX).0);
        [hours, minutes.unwrap_or(0), minutes.filter(|_| rest.take_colon()).map_or(0, |_| rest.digits(usize::MAX).0)]
    } else {
        (length > 0 || rest.0.starts_with(b".")).then_some([first / 10_000, first / 100 % 100, first % 100])?
    };
    let (fraction, fraction_digits) = if rest.take(b'.') { rest.fraction() } else { (0, 0) };
    let has_exponent = matches!(rest.0, [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    (minutes < 60 && seconds < 60 && first <= u32::MAX.into() && !has_exponent).then_some(())?;
    let micros = (hours.min(999) * 3600 + minutes * 60 + seconds) as i64 * MICROS_PER_SECOND + fraction;
    Some(TimeReading::Duration { micros: sign * micros.min(MAX_TIME_MICROS), fraction_digits })
}

/// Before a zero, where the server keeps it, or after a date and a time, where it makes the server start again.
pub(super) fn has_stray_sign(text: &[u8]) -> bool {
    match time_in_text(text) {
        Some(TimeReading::Duration { micros: 0, .. }) => text.trim_ascii_start().starts_with(b"-"),
        Some(_) => false,
        None => text.iter().skip_while(|byte| **byte != b':').any(|byte| b"+-".contains(byte)),
    }
}

/// Whether it has a blank after its third number, or starts with a number that no mark or blank follows.
fn looks_like_moment(text: &[u8]) -> bool {
    let before_blank = text.split(|byte| is_blank(*byte)).next().unwrap_or_default();
    let numbers = before_blank.split(u8::is_ascii_punctuation).filter(|part| !part.is_empty());
    let is_numeric = before_blank.iter().all(|byte| byte.is_ascii_digit() || byte.is_ascii_punctuation());
    let mut rest = Unread(text);
    let (first, length) = rest.digits(usize::MAX);
    let is_unmarked = length > 0
        && rest.0.first().is_none_or(|next| first <= 999_999 && !next.is_ascii_punctuation() && !is_blank(*next));
    is_unmarked || is_numeric && before_blank.len() < text.len() && numbers.count() == 3
}

/// `142526`, or a date and a time in digits.
pub(super) fn time_in_number(whole: i128, micros: i64) -> Option<TimeReading> {
    if whole >= 10_000_000_000 {
        return date_in_number(whole, micros).filter(|it| !super::is_partial(it.time.date)).map(TimeReading::Moment);
    }
    let size = u32::try_from(whole.abs())
        .ok()
        .filter(|size| *size <= 8_385_959 && size % 100 < 60 && size / 100 % 100 < 60)?;
    let micros = clock_micros(size / 10_000, size / 100 % 100, size % 100, 0) * whole.signum() as i64 + micros;
    Some(TimeReading::Duration { micros: micros.clamp(-MAX_TIME_MICROS, MAX_TIME_MICROS), fraction_digits: 0 })
}

impl TimeReading {
    pub(super) fn micros(&self) -> i64 {
        match self {
            Self::Duration { micros, .. } => *micros,
            Self::Moment(reading) => reading.time.micros_of_day % MICROS_PER_DAY,
        }
    }

    pub(super) fn fraction_digits(&self) -> u8 {
        let (Self::Duration { fraction_digits, .. } | Self::Moment(Reading { fraction_digits, .. })) = self;
        *fraction_digits
    }
}

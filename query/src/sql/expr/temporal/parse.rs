//! `STR_TO_DATE`.

use rowback_formats::{ColumnType, Value};

use super::calendar::{MONTHS, WEEKDAYS, new_year, numbered_day, start_of_first_week};
use super::is_partial;
use super::reading::{Unread, assemble, century};
use crate::Result;
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{Locale, Typed, string};
use crate::sql::refusal::{refuse_any, unsupported};

/// What a text has given so far.
#[derive(Default)]
struct Fields {
    /// From the year to the seconds.
    numbers: [u32; 6],
    micros: i64,
    is_on_dial: bool,
    is_afternoon: bool,
    day_of_year: u32,
    /// From 1 for Monday.
    weekday: Option<u32>,
    /// The specifier, and the number.
    week: Option<(u8, u32)>,
    year_of_week: Option<(u8, u32)>,
}

/// The result is a DATE, a TIME or a DATETIME, by what the format has.
pub(super) fn by_format(text: Typed, format: &Typed, locale: &Locale) -> Result<Typed> {
    let is_lax = locale.allows_zero_dates || locale.allows_partial_dates;
    let format =
        string::constant_text(format).ok_or_else(|| unsupported("STR_TO_DATE with other than a constant format"))?;
    let format = format.replace("%%", "\0").replace("%r", "%I:%i:%S %p").replace("%T", "%H:%i:%S").replace('\0', "%%");
    let has = |letters: &str| format.split('%').skip(1).any(|rest| rest.starts_with(|letter| letters.contains(letter)));
    refuse_any(&[(has("j") && !has("Yy"), "STR_TO_DATE of a day of the year, without the year,")])?;
    let precision = if has("f") { 6 } else { 0 };
    let result = match (has("MVUXYWabcjmvuxyw"), has("HISfhiklps")) {
        (false, true) if has("Dde") => return Err(unsupported("STR_TO_DATE of days and a time, without a month,")),
        (true, true) => ColumnType::DateTime { precision },
        (false, true) => ColumnType::Time { precision },
        (_, false) => ColumnType::Date,
    };
    Ok(map(&format!("str_to_date[{format}]"), [text], result.clone(), move |[text]| {
        let time =
            Fields::read(text.bytes(), format.as_bytes()).and_then(|fields| assemble(fields.settled()?, fields.micros));
        Ok(match (time, &result) {
            (Some(time), ColumnType::Time { .. }) => Value::Int(time.micros_of_day),
            (Some(time), _) if is_partial(time.date) || time.date.year == 0 => {
                refuse_any(&[(is_lax, "STR_TO_DATE of a partial date, under this sql_mode,")]).map(|()| Value::Null)?
            }
            (Some(time), ColumnType::Date) => Value::Int(time.date.encode().into()),
            (time, _) => time.map_or(Value::Null, |time| Value::Int(time.encode())),
        })
    }))
}

impl Fields {
    /// It stops where the text ends, and passes over what follows the format.
    fn read(text: &[u8], mut format: &[u8]) -> Option<Self> {
        let (mut fields, mut rest) = (Self::default(), Unread(text));
        while let Some(&byte) = format.split_off_first() {
            rest.skip_blanks();
            match format.first().filter(|_| byte == b'%') {
                _ if rest.0.is_empty() => break,
                Some(_) => fields.take(*format.split_off_first()?, &mut rest)?,
                None => (super::reading::is_blank(byte) || rest.take(byte)).then_some(())?,
            }
        }
        Some(fields)
    }

    fn take(&mut self, letter: u8, rest: &mut Unread) -> Option<()> {
        let [year, month, day, hours, minutes, seconds] = &mut self.numbers;
        let mut digits = |most: usize| {
            let sign = usize::from(rest.take(b'+'));
            Some(rest.digits(most - sign))
                .filter(|(_, count)| *count > 0)
                .map(|(value, count)| (value as u32, count + sign))
        };
        match letter {
            b'Y' | b'y' => {
                *year = digits(if letter == b'Y' { 4 } else { 2 })
                    .map(|(year, count)| year + if count <= 2 { century(year) } else { 0 })?;
            }
            b'm' | b'c' => *month = digits(2)?.0,
            b'd' | b'e' => *day = digits(2)?.0,
            b'D' => (*day, _) = (digits(2)?.0, rest.skip(2, |_| true)),
            b'H' | b'k' => *hours = digits(2)?.0,
            b'h' | b'I' | b'l' => (*hours, self.is_on_dial) = (digits(2)?.0, true),
            b'i' => *minutes = digits(2)?.0,
            b's' | b'S' => *seconds = digits(2)?.0,
            b'f' => self.micros = digits(6).map(|(value, count)| i64::from(value) * 10i64.pow(6 - count as u32))?,
            b'j' => self.day_of_year = digits(3)?.0,
            b'w' => self.weekday = Some(digits(1).filter(|(day, _)| *day < 7).map(|(day, _)| (day + 6) % 7 + 1)?),
            b'U' | b'u' | b'V' | b'v' => self.week = Some((letter, digits(2)?.0)),
            b'X' | b'x' => self.year_of_week = Some((letter, digits(4)?.0)),
            b'M' | b'b' => *month = named(rest, &MONTHS, letter == b'b')?,
            b'W' | b'a' => self.weekday = Some(named(rest, &WEEKDAYS, letter == b'a')?),
            b'p' => {
                let half = rest.skip(2, |_| self.is_on_dial).to_ascii_uppercase();
                self.is_afternoon = [b"AM", b"PM"].iter().position(|name| half == *name)? == 1;
            }
            b'.' => drop(rest.skip(usize::MAX, |byte| byte.is_ascii_punctuation())),
            b'@' => drop(rest.skip(usize::MAX, |byte| byte.is_ascii_alphabetic())),
            b'#' => drop(rest.digits(usize::MAX)),
            _ => return None,
        }
        Some(())
    }

    fn settled(&self) -> Option<[u32; 6]> {
        let [year, month, day, mut hours, minutes, seconds] = self.numbers;
        if self.is_on_dial {
            hours = (1..=12).contains(&hours).then_some(hours % 12 + if self.is_afternoon { 12 } else { 0 })?;
        }
        let number = match self.week.zip(self.weekday) {
            Some(((letter, week), weekday)) => {
                let (is_from_monday, spans_years) = (letter.is_ascii_lowercase(), letter.eq_ignore_ascii_case(&b'v'));
                let year = match self.year_of_week {
                    Some((own, year)) => (spans_years && own.is_ascii_lowercase() == is_from_monday).then_some(year)?,
                    None => (!spans_years).then_some(year)?,
                };
                (u32::from(spans_years)..=53).contains(&week).then_some(())?;
                let days_in = if is_from_monday { weekday - 1 } else { weekday % 7 };
                start_of_first_week(year as u16, is_from_monday, is_from_monday)
                    + (i64::from(week) - 1) * 7
                    + i64::from(days_in)
            }
            None if self.day_of_year > 0 => new_year(year as u16) + i64::from(self.day_of_year) - 1,
            None => return Some([year, month, day, hours, minutes, seconds]),
        };
        numbered_day(number).map(|date| [date.year.into(), date.month.into(), date.day.into(), hours, minutes, seconds])
    }
}

/// The number, from 1, of the only name that starts with the next word.
fn named(rest: &mut Unread, names: &[&str], is_short: bool) -> Option<u32> {
    let word = rest.skip(usize::MAX, |byte| byte.is_ascii_alphabetic());
    let starts = |name: &str| {
        name[..if is_short { 3 } else { name.len() }]
            .get(..word.len())
            .is_some_and(|start| start.as_bytes().eq_ignore_ascii_case(word))
    };
    let mut found = (1..).zip(names).filter(|(_, name)| starts(name));
    found.next().filter(|_| found.next().is_none()).map(|(number, _)| number)
}

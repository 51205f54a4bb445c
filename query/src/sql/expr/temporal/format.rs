//! Printing dates and times by a format.

use std::io::Write;

use rowback_formats::temporal::{Date, DateTime, MICROS_PER_SECOND};

use super::calendar::{MONTHS, WEEKDAYS, day_of_year, week, weekday};
use super::{duration, is_partial, local, on_any_day, parse, reader};
use crate::Result;
use crate::sql::expr::kernel::{Operand, map_to_optional_string};
use crate::sql::expr::{Coercibility, Locale, Typed, literal, string, text_type};
use crate::sql::refusal::{invalid, unsupported};

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let (result, text) = (text_type(&locale.collation), |value: &Typed| string::of_connection(value.clone(), locale));
    let printed = match (name, arguments) {
        ("date_format", [date, format]) => {
            let shows_only_clock = string::constant_text(format).is_some_and(|format| is_of_clock(&format));
            let date = if date.is_time() && shows_only_clock {
                on_any_day(date.clone())
            } else {
                local(date.clone(), locale)?
            };
            let read = reader(&date);
            map_to_optional_string(name, [date, text(format)?], result, move |[date, format], out| {
                let DateTime { date, micros_of_day } = read(date);
                write_formatted(out, format.bytes(), Some(date), micros_of_day)
            })
        }
        ("time_format", [time, format]) => map_to_optional_string(
            name,
            [duration(time.clone(), locale)?, text(format)?],
            result,
            |[time, format], out| {
                out.extend((time.integer() < 0).then_some(b'-'));
                write_formatted(out, format.bytes(), None, time.integer().abs() as i64)
            },
        ),
        ("str_to_date", [written, format]) => {
            return parse::by_format(text(written)?, &text(format)?, locale).map(Some);
        }
        _ => return Ok(None),
    };
    Ok(Some(printed.with_coercibility(arguments[1].coercibility.min(Coercibility::Literal))))
}

fn is_of_clock(format: &str) -> bool {
    format.replace("%%", "").split('%').skip(1).all(|rest| rest.starts_with(|letter| "HhIikflprSsT".contains(letter)))
}

/// `None` if the format is empty, or asks for what the value lacks.
fn write_formatted(out: &mut Vec<u8>, format: &[u8], date: Option<Date>, micros: i64) -> Result<Option<()>> {
    let mut rest = format.iter().copied();
    while let Some(byte) = rest.next() {
        let Some(letter) = (byte == b'%').then(|| rest.next()).flatten() else {
            out.push(byte);
            continue;
        };
        let piece = match letter {
            b'r' => write_formatted(out, b"%I:%i:%S %p", date, micros)?.map(|()| Piece::Word("")),
            b'T' => write_formatted(out, b"%H:%i:%S", date, micros)?.map(|()| Piece::Word("")),
            _ => of_clock(letter, micros).map_or_else(|| of_date(letter, date), |piece| Ok(Some(piece)))?,
        };
        match piece {
            None => return Ok(None),
            Some(Piece::Word(word)) => out.extend_from_slice(word.as_bytes()),
            Some(Piece::Number(number, width)) => write!(out, "{number:0width$}").map_err(invalid)?,
            Some(Piece::Ordinal(day)) => {
                let ending = ["th", "st", "nd", "rd"].get(usize::from(day % 10)).filter(|_| day / 10 != 1);
                write!(out, "{day}{}", ending.unwrap_or(&"th")).map_err(invalid)?;
            }
            Some(Piece::Itself) => out.push(letter),
        }
    }
    Ok((!format.is_empty()).then_some(()))
}

enum Piece {
    Word(&'static str),
    /// With the digits that it is padded to.
    Number(i64, usize),
    Ordinal(u8),
    Itself,
}

fn of_clock(letter: u8, micros: i64) -> Option<Piece> {
    let seconds = micros / MICROS_PER_SECOND;
    let on_dial = (seconds / 3600 + 11) % 12 + 1;
    Some(match letter {
        b'H' => Piece::Number(seconds / 3600, 2),
        b'k' => Piece::Number(seconds / 3600, 1),
        b'h' | b'I' => Piece::Number(on_dial, 2),
        b'l' => Piece::Number(on_dial, 1),
        b'p' => Piece::Word(if seconds / 3600 % 24 < 12 { "AM" } else { "PM" }),
        b'i' => Piece::Number(seconds / 60 % 60, 2),
        b's' | b'S' => Piece::Number(seconds % 60, 2),
        b'f' => Piece::Number(micros % MICROS_PER_SECOND, 6),
        _ => return None,
    })
}

fn of_date(letter: u8, date: Option<Date>) -> Result<Option<Piece>> {
    let Date { year, month, day } = date.unwrap_or_default();
    let month_name = month.checked_sub(1).map(|index| MONTHS[usize::from(index)]);
    let real_day = || match date {
        Some(date) if is_partial(date) && (date != Date::default() || !b"Waw".contains(&letter)) => {
            Err(unsupported("printing the week or the weekday of a zero or partial date"))
        }
        _ => Ok(date.filter(|date| !is_partial(*date))),
    };
    let of_week = |mode| real_day()?.map(|date| week(date, mode)).transpose();
    Ok(match letter {
        b'Y' => Some(Piece::Number(year.into(), 4)),
        b'y' => Some(Piece::Number((year % 100).into(), 2)),
        b'm' => Some(Piece::Number(month.into(), 2)),
        b'c' => Some(Piece::Number(month.into(), 1)),
        b'd' => Some(Piece::Number(day.into(), 2)),
        b'e' => Some(Piece::Number(day.into(), 1)),
        b'D' => date.map(|_| Piece::Ordinal(day)),
        b'M' => month_name.map(Piece::Word),
        b'b' => month_name.map(|name| Piece::Word(&name[..3])),
        b'W' => real_day()?.map(|date| Piece::Word(WEEKDAYS[weekday(date) as usize])),
        b'a' => real_day()?.map(|date| Piece::Word(&WEEKDAYS[weekday(date) as usize][..3])),
        b'w' => real_day()?.map(|date| Piece::Number((weekday(date) + 1) % 7, 1)),
        b'j' => real_day()?.map(|date| Piece::Number(day_of_year(date), 3)),
        b'U' | b'u' => of_week(u8::from(letter == b'u'))?.map(|(_, week)| Piece::Number(week, 2)),
        b'V' | b'v' => of_week(2 + u8::from(letter == b'v'))?.map(|(_, week)| Piece::Number(week, 2)),
        b'X' | b'x' => of_week(2 + u8::from(letter == b'x'))?.map(|(year, _)| Piece::Number(year, 4)),
        _ => Some(Piece::Itself),
    })
}

/// `GET_FORMAT`
pub(crate) fn standard_format(kind: &str, standard: &Typed, locale: &Locale) -> Result<Typed> {
    let formats = match kind.to_uppercase().as_str() {
        "DATE" => ["%m.%d.%Y", "%Y-%m-%d", "%Y-%m-%d", "%d.%m.%Y", "%Y%m%d"],
        "TIME" => ["%h:%i:%s %p", "%H:%i:%s", "%H:%i:%s", "%H.%i.%s", "%H%i%s"],
        "DATETIME" | "TIMESTAMP" => {
            ["%Y-%m-%d %H.%i.%s", "%Y-%m-%d %H:%i:%s", "%Y-%m-%d %H:%i:%s", "%Y-%m-%d %H.%i.%s", "%Y%m%d%H%i%s"]
        }
        _ => return Err(invalid("GET_FORMAT takes DATE, TIME or DATETIME")),
    };
    let standard = string::constant_text(standard).unwrap_or_default();
    let place = ["USA", "JIS", "ISO", "EUR", "INTERNAL"].iter().position(|name| name.eq_ignore_ascii_case(&standard));
    let place =
        place.ok_or_else(|| unsupported("GET_FORMAT of other than 'USA', 'JIS', 'ISO', 'EUR' or 'INTERNAL'"))?;
    Ok(literal::text(formats[place], &locale.collation))
}

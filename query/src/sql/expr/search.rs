//! The functions that measure a string, or find one in another under their collation.

use datafusion::logical_expr::Operator;
use rowback_formats::{Charset, Collator, ColumnType, Value};

use super::collation::{Claim, collator};
use super::compare::compare;
use super::kernel::{Operand, map};
use super::string::{self, Units, own_bytes};
use super::{BIGINT, Form, Locale, Typed, choice, literal, number};
use crate::Result;
use crate::sql::refusal::{invalid, refuse_any};

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let of_bytes = |value: &Typed, read: fn(&[u8]) -> usize| -> Result<Typed> {
        Ok(map(name, [own_bytes(value, locale)?], BIGINT, move |[bytes]| Ok(Value::Int(read(bytes.bytes()) as i64))))
    };
    Ok(Some(match (name, arguments) {
        ("length" | "octet_length", [text]) => length(text.clone(), locale)?,
        ("bit_length", [text]) => of_bytes(text, |bytes| bytes.len() * 8)?,
        ("ascii", [text]) => of_bytes(text, |bytes| bytes.first().copied().unwrap_or(0).into())?,
        ("ord", [text]) => of_bytes(&super::reshape::left(text, literal::integer(1), locale)?, |bytes| {
            bytes.iter().fold(0, |code, byte| code << 8 | usize::from(*byte))
        })?,
        ("char_length" | "character_length", [text]) => {
            let text = string::stringify(text.clone(), locale)?;
            let charset = string::charset(&text);
            map(name, [text], BIGINT, move |[text]| {
                let count = |charset: Charset| charset.decode_stored(text.bytes()).map(|text| text.chars().count());
                Ok(Value::Int(charset.map_or(Ok(text.bytes().len()), count)? as i64))
            })
        }
        ("charset" | "collation", [value]) if value.is_string() && value.data_type != ColumnType::Json => {
            let collation = Claim::of(value, locale).collation.filter(|_| !value.is_null());
            let own = collation.as_ref().map(|it| if name == "charset" { it.charset().name() } else { it.name() });
            let text = literal::text(
                own.unwrap_or("binary"),
                &Charset::Utf8mb3.default_collation(rowback_formats::Flavor::MySql, None),
            );
            if value.expr.as_literal().is_some() { text } else { Typed { form: Form::CharsetName, ..text } }
        }
        ("locate", [wanted, text]) | ("instr", [text, wanted]) => locate(wanted, text, literal::integer(1), locale)?,
        ("locate", [wanted, text, start]) => locate(wanted, text, number::integer(start.clone())?, locale)?,
        ("find_in_set", [wanted, list]) => find_in_set(wanted, list, locale)?,
        ("strcmp", [left, right]) if !left.is_temporal() && !right.is_temporal() => {
            refuse_any(&[(!left.is_string() || !right.is_string(), "STRCMP of a number, without a CAST,")])?;
            let strings = string::align([left.clone(), right.clone()], locale)?;
            let order = Order::of(&strings[0], true)?;
            let sign = map(name, strings, BIGINT, move |[left, right]| {
                Ok(Value::Int(order.compare(left.bytes(), right.bytes()).map_or(0, |it| it as i64)))
            });
            Typed { form: Form::Truth, ..sign }
        }
        ("field", [_, _, ..]) => field(arguments, locale)?,
        _ => return Ok(None),
    }))
}

pub(super) fn length(value: Typed, locale: &Locale) -> Result<Typed> {
    Ok(map("length", [own_bytes(&value, locale)?], BIGINT, |[bytes]| Ok(Value::Int(bytes.bytes().len() as i64))))
}

/// A collator, or none for binary strings.
#[derive(Clone, Copy)]
struct Order(Option<Collator>);

impl Order {
    fn of(string: &Typed, may_pad: bool) -> Result<Self> {
        let collator = string.data_type.collation().map(collator).transpose()?;
        Ok(Self(collator.map(|collator| if may_pad { collator } else { collator.unpadded() })))
    }

    /// `None` if text has been cut in the middle of a character.
    fn compare(self, left: &[u8], right: &[u8]) -> Option<std::cmp::Ordering> {
        self.0.map_or(Some(left.cmp(right)), |it| {
            Some(it.compare(str::from_utf8(left).ok()?, str::from_utf8(right).ok()?))
        })
    }

    fn are_equal(self, left: &[u8], right: &[u8]) -> bool {
        self.compare(left, right).is_some_and(std::cmp::Ordering::is_eq)
    }
}

/// The server tries, at each character, as many bytes as the wanted text has in its character set.
fn locate(wanted: &Typed, text: &Typed, start: Typed, locale: &Locale) -> Result<Typed> {
    let [text, wanted] = string::under_first([text, wanted], locale)?;
    let (units, order) = (Units::of(&text)?, Order::of(&text, false)?);
    let is_narrow = string::charset(&text).is_some_and(|charset| charset.max_bytes_per_char() == 1);
    let place = map("locate", [text.clone(), wanted, start], BIGINT, move |[text, wanted, start]| {
        let (text, wanted, skipped) = (text.bytes(), wanted.bytes(), start.integer() - 1);
        let (rest, size) = (units.split(text, skipped).1, units.count(wanted));
        let is_there = |at: usize| {
            let tried = if is_narrow { Some(units.split(&rest[at..], size).0) } else { rest[at..].get(..wanted.len()) };
            tried.is_some_and(|tried| order.are_equal(tried, wanted))
        };
        refuse_any(&[(
            wanted.is_empty() && skipped > 0 && !text.is_ascii(),
            "looking for nothing in text beyond ASCII",
        )])?;
        let found = units
            .starts(rest)
            .chain([rest.len()])
            .position(is_there)
            .filter(|_| (0..=units.count(text)).contains(&skipped));
        Ok(Value::Int(found.map_or(0, |found| skipped as i64 + found as i64 + 1)))
    });
    Ok(place.found_in(&text, locale))
}

/// Of a SET and a constant, it is the label's place in the definition.
fn find_in_set(wanted: &Typed, list: &Typed, locale: &Locale) -> Result<Typed> {
    let strings = string::align([wanted.clone(), list.clone()], locale)?;
    if let (ColumnType::Set { labels, .. }, Some(Value::Bytes(wanted))) = (&list.data_type, strings[0].constant()) {
        let order = Order::of(&string::stringify(list.clone(), locale)?, true)?;
        let place = labels.iter().position(|label| order.are_equal(label.as_bytes(), wanted.trim_ascii_end()));
        if let Some(place) = place {
            return Ok(map(&format!("has_label[{place}]"), [list.clone()], BIGINT, move |[bits]| {
                Ok(Value::Int((bits.integer() >> place & 1) as i64 * (place as i64 + 1)))
            }));
        }
    }
    let order = Order::of(&strings[0], false)?;
    Ok(map("find_in_set", strings, BIGINT, move |[wanted, list]| {
        let mut items = list.bytes().split(|byte| *byte == b',').filter(|_| !list.bytes().is_empty());
        Ok(Value::Int(items.position(|item| order.are_equal(item, wanted.bytes())).map_or(0, |place| place as i64 + 1)))
    }))
}

/// Strings are compared as strings only if all are, and else as numbers.
fn field(values: &[Typed], locale: &Locale) -> Result<Typed> {
    let is_text = |value: &Typed| value.is_string() || value.is_temporal();
    let values = match values {
        _ if values.iter().all(is_text) => string::align_all(values.to_vec(), locale)?,
        _ if values.iter().any(is_text) => values.iter().cloned().map(number::double).collect::<Result<_>>()?,
        // The server compares integers without their signs.
        _ if values.iter().all(Typed::is_integer) && !values.iter().all(number::is_unsigned) => {
            values.iter().cloned().map(number::signed).collect()
        }
        _ => values.to_vec(),
    };
    let (wanted, choices) = values.split_first().ok_or_else(|| invalid("FIELD needs a value"))?;
    let tests = choices.iter().map(|choice| compare(wanted.clone(), Operator::Eq, choice.clone(), locale));
    let places = (1..=choices.len() as i64).chain([0]).map(literal::integer);
    let place = choice::case(tests.collect::<Result<_>>()?, places.collect(), locale)?;
    Ok(if wanted.is_string() { place.found_in(wanted, locale) } else { place })
}

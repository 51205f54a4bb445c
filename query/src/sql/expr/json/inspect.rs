//! The functions that look into a document.

use rowback_formats::json::{self, Found, Path, Shape};
use rowback_formats::{Charset, ColumnType, Value};

use super::convert::{self, write_key};
use super::{Json, constant_path, readable, unquoted};
use crate::Result;
use crate::sql::expr::collation::collator;
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{BIGINT, Coercibility, Form, Locale, Typed, literal, string, text_type};
use crate::sql::refusal::{invalid, refuse_any, unsupported};

pub(super) fn call(server: Json, name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let Some((first, rest)) = arguments.split_first() else { return Ok(None) };
    let part =
        |path: Option<&Typed>| path.map_or_else(|| server.document(first), |path| server.extract(first.clone(), path));
    let test = |documents: [Typed; 2], test: fn(&[u8], &[u8]) -> Result<bool>| {
        truth(map(name, documents, BIGINT, move |[left, right]| {
            Ok(Value::Int(test(left.bytes(), right.bytes())?.into()))
        }))
    };
    Ok(Some(match (name, rest) {
        ("json_extract", [_, ..]) => extract_all(server.document(first)?, paths(rest)?),
        ("json_length", [] | [_]) => {
            map(name, [part(rest.first())?], BIGINT, |[value]| match Shape::of(value.bytes()) {
                Shape::Scalar(_) => Ok(Value::Int(1)),
                container => Ok(Value::Int(container.values().len() as i64)),
            })
        }
        ("json_keys", [] | [_]) => map(name, [unwrapped(part(None)?, rest.first())?], ColumnType::Json, |[value]| {
            match Shape::of(value.bytes()) {
                Shape::Object(members) => Ok(array(members.iter().map(|(key, _)| quoted(key.as_bytes())).collect())),
                _ => Ok(Value::Null),
            }
        }),
        ("json_depth", []) => map(name, [part(None)?], BIGINT, |[value]| Ok(Value::Int(depth(value.bytes())))),
        ("json_type", []) => {
            let result = text_type(&Charset::Utf8mb4.binary_collation());
            map(name, [part(None)?], result, |[value]| Ok(Value::Bytes(kind(value.bytes())?.as_bytes().into())))
                .with_coercibility(Coercibility::Literal)
        }
        ("json_valid", []) => truth(map(name, [readable(first.clone())?], BIGINT, |[text]| {
            match json::normalize(str::from_utf8(text.bytes()).map_err(invalid)?) {
                Err(error @ json::JsonError::TooDeep) => Err(invalid(error)),
                parsed => Ok(Value::Int(parsed.is_ok().into())),
            }
        })),
        ("json_contains", [wanted, path @ ..]) if path.len() < 2 => {
            test([part(path.first())?, server.document(wanted)?], contains)
        }
        ("json_overlaps", [other]) => test([part(None)?, server.document(other)?], overlaps),
        ("json_member_of", [list]) => {
            test([convert::compared(first.clone(), locale)?, server.document(list)?], |wanted, list| {
                is_among(wanted, &items(list))
            })
        }
        ("json_contains_path", [how, wanted @ ..]) if !wanted.is_empty() => {
            let (wants_all, paths) = (wants_all(how)?, paths(wanted)?);
            truth(map(&format!("{name}[{wants_all}]{paths:?}"), [part(None)?], BIGINT, move |[document]| {
                let found = paths.iter().filter(|path| !path.find_all(document.bytes()).is_empty()).count();
                Ok(Value::Int((found >= if wants_all { paths.len() } else { 1 }).into()))
            }))
        }
        ("json_search", [how, pattern]) => search(part(None)?, wants_all(how)?, pattern, locale)?,
        _ => return Ok(None),
    }))
}

fn truth(number: Typed) -> Typed {
    Typed { form: Form::Truth, ..number }
}

pub(super) fn path(written: &Typed) -> Result<Path> {
    constant_path(written).ok_or_else(|| unsupported("a JSON path that is no constant, or is spelled so,"))
}

fn paths(written: &[Typed]) -> Result<Vec<Path>> {
    written.iter().map(path).collect()
}

fn wants_all(how: &Typed) -> Result<bool> {
    match string::constant_text(how).map(|word| word.to_lowercase()).as_deref() {
        Some(word @ ("one" | "all")) => Ok(word == "all"),
        _ => Err(invalid("this JSON function takes 'one' or 'all'")),
    }
}

pub(super) fn quoted(text: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::new();
    json::write_string(&mut quoted, text);
    quoted
}

pub(super) fn array(items: Vec<impl AsRef<[u8]>>) -> Value<'static> {
    Value::Bytes(Shape::Array(items).to_text().into())
}

/// What is no array counts as an array of one.
pub(super) fn items(value: &[u8]) -> Vec<&[u8]> {
    if value.starts_with(b"[") { Shape::of(value).values() } else { vec![value] }
}

/// The value at a path, if there is one, in which an index finds nothing in what is no array.
fn unwrapped(document: Typed, written: Option<&Typed>) -> Result<Typed> {
    let Some(path) = written.map(path).transpose()? else { return Ok(document) };
    Ok(map(&format!("json_part[{path:?}]"), [document], ColumnType::Json, move |[document]| {
        match path.find(document.bytes()) {
            Some(Found::Value(value)) => Ok(Value::Bytes(value.to_vec().into())),
            Some(_) => Ok(Value::Null),
            None => Err(invalid("this JSON function takes no path with a wildcard")),
        }
    }))
}

fn extract_all(document: Typed, paths: Vec<Path>) -> Typed {
    map(&format!("json_extract{paths:?}"), [document], ColumnType::Json, move |[document]| {
        let found =
            Vec::from_iter(paths.iter().flat_map(|path| path.find_all(document.bytes())).map(|(_, value)| value));
        Ok(if found.is_empty() { Value::Null } else { array(found) })
    })
}

fn depth(value: &[u8]) -> i64 {
    1 + Shape::of(value).values().into_iter().map(depth).max().unwrap_or(0)
}

/// A document is kept as its text, in which a date or a binary string is a string too.
fn may_be_opaque(string: &[u8]) -> bool {
    matches!(string, [_, _, _, _, _, b'-', _, _, b'-', _, _, _] | [.., b':', _, _, b'.', _, _, _, _, _, _, _])
        || string.starts_with(b"\"base64:type")
}

/// A number with a fraction may be a decimal or a double.
fn kind(value: &[u8]) -> Result<&'static str> {
    Ok(match value {
        [b'{', ..] => "OBJECT",
        [b'[', ..] => "ARRAY",
        b"null" => "NULL",
        b"true" | b"false" => "BOOLEAN",
        [b'"', ..] if !may_be_opaque(value) => "STRING",
        _ if str::from_utf8(value).is_ok_and(|digits| digits.parse::<i32>().is_ok()) => "INTEGER",
        _ => {
            return Err(unsupported(
                "JSON_TYPE of a fraction, a large number or a date, which its text does not tell,",
            ));
        }
    })
}

fn are_equal(left: &[u8], right: &[u8]) -> Result<bool> {
    let mut keys = [Vec::new(), Vec::new()];
    write_key(left, &mut keys[0])?;
    write_key(right, &mut keys[1]).map(|()| keys[0] == keys[1])
}

fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().map(test).find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false))
}

fn is_among(wanted: &[u8], items: &[&[u8]]) -> Result<bool> {
    any(items, |item| are_equal(item, wanted))
}

fn contains(whole: &[u8], part: &[u8]) -> Result<bool> {
    let is_missing = match (Shape::of(whole), Shape::of(part)) {
        (Shape::Object(members), Shape::Object(wanted)) => any(wanted, |(key, wanted)| {
            any(&members, |(own, value)| Ok(*own == key && contains(value, wanted)?)).map(|found| !found)
        }),
        // Inside an array, only an array can contain an array.
        (Shape::Array(held), _) => any(items(part), |wanted| {
            any(&held, |item| Ok((item.starts_with(b"[") || !wanted.starts_with(b"[")) && contains(item, wanted)?))
                .map(|found| !found)
        }),
        _ => return are_equal(whole, part),
    };
    is_missing.map(|is_missing| !is_missing)
}

fn overlaps(left: &[u8], right: &[u8]) -> Result<bool> {
    match (Shape::of(left), Shape::of(right)) {
        (Shape::Object(left), Shape::Object(right)) => {
            any(left, |(key, value)| any(&right, |(other, its)| Ok(key == *other && are_equal(value, its)?)))
        }
        _ => {
            let held = items(right);
            any(items(left), |item| is_among(item, &held))
        }
    }
}

/// The paths of the strings that are LIKE a pattern.
fn search(document: Typed, wants_all: bool, pattern: &Typed, locale: &Locale) -> Result<Typed> {
    let [_, pattern] = string::align([document.clone(), pattern.clone()], locale)?;
    let (collator, everywhere) =
        (pattern.data_type.collation().map(collator).transpose()?, path(&literal::text("$**[0]", &locale.collation))?);
    let collator = collator.ok_or_else(|| unsupported("JSON_SEARCH for a binary string"))?;
    Ok(map(&format!("json_search[{wants_all}]"), [document, pattern], ColumnType::Json, move |[document, pattern]| {
        let (pattern, mut found) = (String::from_utf8_lossy(pattern.bytes()), Vec::new());
        let mut strings = everywhere.find_all(document.bytes());
        strings.retain(|(_, value)| value.starts_with(b"\""));
        strings.sort_by_key(|(_, value)| value.as_ptr());
        for (path, value) in strings {
            let is_like = collator.like(&String::from_utf8_lossy(unquoted(value)?.bytes()), &pattern, Some('\\'));
            refuse_any(&[(is_like && may_be_opaque(value), "JSON_SEARCH that finds what may be a date")])?;
            found.extend((is_like && (wants_all || found.is_empty())).then(|| quoted(path.as_bytes())));
        }
        Ok(if found.len() > 1 {
            array(found)
        } else {
            found.pop().map_or(Value::Null, |path| Value::Bytes(path.into()))
        })
    }))
}

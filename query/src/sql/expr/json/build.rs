//! The functions that make a document.

use std::borrow::Cow;

use itertools::Itertools;
use rowback_formats::json::{self, Action, Edit, Found, Path, Shape};
use rowback_formats::{Charset, ColumnType, Value};

use super::inspect::{array, items, path, quoted};
use super::{Json, from_sql};
use crate::Result;
use crate::sql::expr::kernel::{Operand, map, map_all};
use crate::sql::expr::{Coercibility, Locale, Typed, literal, string, text_type};
use crate::sql::refusal::{invalid, unsupported};

/// The server's limit.
const MAX_DEPTH: usize = 100;

pub(super) fn call(server: Json, name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let value = |value: &Typed| from_sql(value.clone(), locale);
    Ok(Some(match (name, arguments) {
        ("json_array", _) => map_all(name, arguments.iter().map(value).try_collect()?, ColumnType::Json, |values| {
            checked(array(values.iter().map(text).collect()))
        }),
        ("json_object", _) if arguments.len().is_multiple_of(2) => {
            let pairs = arguments.iter().tuples().flat_map(|(key, own)| [key_text(key, locale), value(own)]);
            map_all(name, pairs.try_collect()?, ColumnType::Json, object)
        }
        ("json_quote", [value]) if matches!(value.data_type, ColumnType::Text { .. }) => {
            let (value, result) =
                (string::of_connection(value.clone(), locale)?, text_type(&Charset::Utf8mb4.binary_collation()));
            map(name, [value], result, |[text]| Ok(Value::Bytes(quoted(text.bytes()).into())))
                .with_coercibility(Coercibility::Literal)
        }
        ("json_remove", [document, paths @ ..]) if !paths.is_empty() => {
            paths.iter().try_fold(server.document(document)?, |document, path| {
                change(name, document, path, value(&literal::null())?)
            })?
        }
        (
            "json_set" | "json_insert" | "json_replace" | "json_array_append" | "json_array_insert",
            [document, changes @ ..],
        ) if !changes.is_empty() && changes.len().is_multiple_of(2) => changes
            .iter()
            .tuples()
            .try_fold(server.document(document)?, |document, (path, new)| change(name, document, path, value(new)?))?,
        ("json_merge_patch", [document, patch]) => {
            map_all(name, vec![server.document(document)?, server.document(patch)?], ColumnType::Json, |values| {
                match values {
                    [Value::Null, patch] if patch.bytes().starts_with(b"{") => Ok(Value::Null),
                    [document, Value::Bytes(patch)] => Ok(Value::Bytes(patched(document.bytes(), patch).into())),
                    _ => Ok(Value::Null),
                }
            })
        }
        ("json_merge_preserve" | "json_merge", [first, others @ ..]) if !others.is_empty() => {
            others.iter().try_fold(server.document(first)?, |left, right| -> Result<Typed> {
                Ok(map("json_merge_preserve", [left, server.document(right)?], ColumnType::Json, |[left, right]| {
                    checked(Value::Bytes(merged(left.bytes(), right.bytes()).into()))
                }))
            })?
        }
        ("json_pretty", [document]) => {
            let result = text_type(&Charset::Utf8mb4.binary_collation());
            map(name, [server.document(document)?], result, |[document]| {
                Ok(Value::Bytes(pretty(document.bytes()).into()))
            })
            .with_coercibility(Coercibility::Literal)
        }
        _ => return Ok(None),
    }))
}

fn key_text(key: &Typed, locale: &Locale) -> Result<Typed> {
    match key.data_type {
        ColumnType::Binary { .. } | ColumnType::Bit { .. } => Err(invalid("a key in JSON cannot be binary or NULL")),
        _ => string::of_connection(key.clone(), locale),
    }
}

fn text<'a>(value: &'a Value) -> &'a [u8] {
    if *value == Value::Null { b"null" } else { value.bytes() }
}

fn checked(document: Value<'static>) -> Result<Value<'static>> {
    let depths = json::tokens(document.bytes()).scan(0, |depth, token| {
        *depth = *depth + usize::from(matches!(token, b"[" | b"{")) - usize::from(matches!(token, b"]" | b"}"));
        Some(*depth)
    });
    if depths.max().unwrap_or(0) < MAX_DEPTH {
        Ok(document)
    } else {
        Err(unsupported("a JSON document so deeply nested"))
    }
}

fn object(values: &[Value]) -> Result<Value<'static>> {
    let members = values.iter().tuples().map(|(key, value)| match key {
        Value::Bytes(key) => Ok((String::from_utf8_lossy(key), text(value))),
        _ => Err(invalid("a key in JSON cannot be NULL")),
    });
    checked(Value::Bytes(Shape::object(members.try_collect()?).to_text().into()))
}

fn change(name: &str, document: Typed, written: &Typed, new: Typed) -> Result<Typed> {
    let (path, spelled, function) =
        (path(written)?, string::constant_text(written).unwrap_or_default(), name.to_owned());
    let lacks_index = name == "json_array_insert" && path.parent().is_none_or(|(_, is_member)| is_member);
    if !path.is_single() || lacks_index || name == "json_remove" && path.parent().is_none() {
        return Err(invalid(format!("{} cannot take the path {spelled}", name.to_uppercase())));
    }
    Ok(map_all(&format!("{name}[{spelled}]"), vec![document, new], ColumnType::Json, move |values| {
        let [Value::Bytes(document), new] = values else { return Ok(Value::Null) };
        let edits = Vec::from_iter(
            action(&function, &path, document, text(new))?.map(|action| Edit { path: spelled.clone(), action }),
        );
        checked(Value::Bytes(json::apply(&edits, document).map_err(|_| unsupported("this change to JSON"))?.into()))
    }))
}

/// `None` if the document stays as it is.
fn action(function: &str, path: &Path, document: &[u8], new: &[u8]) -> Result<Option<Action>> {
    let has_room = || {
        let holds = |(parent, is_member): (Path, bool)| {
            let opening = if is_member { b'{' } else { b'[' };
            matches!(parent.find(document), Some(Found::Value([first, ..])) if *first == opening)
        };
        path.parent().is_some_and(holds)
    };
    let has_wrapped_parent = || {
        !matches!(path.parent().and_then(|(parent, _)| parent.find(document)), Some(Found::Value(_) | Found::Nothing))
    };
    Ok(match (function, path.find(document)) {
        ("json_remove", Some(Found::Value(_))) => Some(Action::Remove),
        ("json_set" | "json_replace", Some(Found::Value(_))) => Some(Action::Replace(new.into())),
        ("json_array_append", Some(Found::Value(old))) => {
            Some(Action::Replace(Shape::Array([items(old), vec![new]].concat()).to_text()))
        }
        ("json_set" | "json_insert", Some(Found::Nothing)) if has_room() => Some(Action::Insert(new.into())),
        ("json_array_insert", Some(Found::Value(_) | Found::Nothing)) if has_room() => Some(Action::Insert(new.into())),
        ("json_array_insert", _) if !has_wrapped_parent() => None,
        (_, Some(Found::Value(_) | Found::Nothing)) => None,
        _ => return Err(unsupported("changing JSON by an index into what is no array")),
    })
}

/// RFC 7396.
fn patched(document: &[u8], patch: &[u8]) -> Vec<u8> {
    let Shape::Object(changes) = Shape::of(patch) else { return patch.into() };
    let mut members = match Shape::of(document) {
        Shape::Object(members) => members.into_iter().map(|(key, value)| (key, Cow::from(value))).collect(),
        _ => std::collections::HashMap::new(),
    };
    for (key, change) in changes {
        let old = members.remove(&key).unwrap_or_default();
        members.extend((change != b"null").then(|| (key, patched(&old, change).into())));
    }
    Shape::object(members.into_iter().collect()).to_text()
}

/// Objects are merged member by member, and anything else as arrays.
fn merged(left: &[u8], right: &[u8]) -> Vec<u8> {
    let (Shape::Object(lefts), Shape::Object(rights)) = (Shape::of(left), Shape::of(right)) else {
        return Shape::Array([items(left), items(right)].concat()).to_text();
    };
    let members = lefts.into_iter().chain(rights).map(|(key, value)| (key, value.to_vec()));
    let members = members.into_grouping_map().reduce(|left, _, right| merged(&left, &right));
    Shape::object(members.into_iter().collect()).to_text()
}

fn pretty(document: &[u8]) -> Vec<u8> {
    let (mut out, mut depth, mut last) = (Vec::new(), 0usize, &b""[..]);
    for token in json::tokens(document) {
        let (follows_opening, closes) = (matches!(last, b"[" | b"{"), matches!(token, b"]" | b"}"));
        depth = (depth + usize::from(follows_opening)).saturating_sub(closes.into());
        if follows_opening != closes || last == b"," {
            out.push(b'\n');
            out.resize(out.len() + 2 * depth, b' ');
        }
        out.extend((last == b":").then_some(&b' ').into_iter().chain(token));
        last = token;
    }
    out
}

//! The aggregates that list a group's values: GROUP_CONCAT, JSON_ARRAYAGG and JSON_OBJECTAGG.
//!
//! Each row becomes an entry of bytes: its place in the order, what makes it distinct, and its text. A group's entries
//! are appended to each other, and only the finished group is sorted.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::BinaryViewArray;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::{AggregateUDF, Expr};
use itertools::Itertools;
use rowback_formats::{Charset, ColumnType, Value};

use super::gather::Gather;
use super::{Register, call};
use crate::Result;
use crate::sql::expr::kernel::{Operand, check_length, map_arrays, map_to_string};
use crate::sql::expr::{BINARY, Coercibility, Locale, Typed, decimal, keys, literal, logic, search, string};
use crate::sql::refusal::{refuse_any, unsupported};

pub(crate) struct Concatenation {
    pub parts: Vec<Typed>,
    pub is_distinct: bool,
    /// With whether each is ascending.
    pub order: Vec<(Typed, bool)>,
    pub separator: String,
    pub max_bytes: usize,
}

impl Concatenation {
    pub(crate) fn apply(self, register: Register, locale: &Locale) -> Result<Typed> {
        let Self { parts, is_distinct, mut order, separator, max_bytes } = self;
        let text = string::concat(parts.clone(), locale)?;
        let charset =
            if let ColumnType::Text { collation, .. } = &text.data_type { Some(collation.charset()) } else { None };
        refuse_any(&[(charset.is_some_and(|it| !it.is_stored_as_utf8()), "GROUP_CONCAT in this character set")])?;
        charset.map(|charset| charset.encode(&separator)).transpose()?;
        let identity = parts.iter().filter(|_| is_distinct).cloned().map(keys::grouping_key).try_collect()?;
        if is_distinct && order.is_empty() {
            order = parts.into_iter().map(|part| (part, true)).collect();
        }
        let result = text.data_type.clone();
        let entries = gathered(text, order, identity, register)?;
        let name = format!("group_concat[{separator:?}, {:?}]", charset.map(Charset::name));
        let joined = map_to_string(&name, [entries], result, move |[entries], out| {
            join(entries.bytes(), Repeats::KeepFirst, &separator, out)?;
            out.truncate(fitting_bytes(out, max_bytes, charset));
            Ok(())
        });
        Ok(joined.with_coercibility(Coercibility::Column))
    }
}

/// Merges documents that each have one element or, with its `key`, one member.
pub(crate) fn merge_json(single: Typed, key: Option<Typed>, register: Register, locale: &Locale) -> Result<Typed> {
    let brackets = if key.is_some() { b"{}" } else { b"[]" };
    let inside = map_to_string("json_inside", [single], BINARY, |[document], out| {
        out.extend(document.bytes().get(1..document.bytes().len().saturating_sub(1)).unwrap_or_default());
        Ok(())
    });
    // An object's keys are in the order of their lengths, and then of their bytes.
    let key = key.map(|key| string::binary(key, locale)).transpose()?;
    let lengths = key.clone().map(|key| search::length(key, locale)).transpose()?;
    let order = lengths.into_iter().chain(key.clone()).map(|key| (key, true)).collect();
    let entries = gathered(inside, order, Vec::from_iter(key.map(|key| key.expr)), register)?;
    Ok(map_to_string("json_list", [entries], ColumnType::Json, move |[entries], out| {
        out.push(brackets[0]);
        join(entries.bytes(), Repeats::KeepLast, ", ", out)?;
        out.push(brackets[1]);
        Ok(())
    }))
}

/// One key for several, which is NULL where any of them is.
pub(crate) fn combined_key(values: Vec<Typed>) -> Result<Expr> {
    let has_null = logic::any(values.iter().map(|value| logic::is_null(value.expr.clone())));
    let keys = values.into_iter().map(|value| Ok((keys::grouping_key(value)?, true))).collect::<Result<_>>()?;
    Ok(logic::case([(has_null, literal::null().expr)], comparable(keys)?.expr))
}

/// The least or the greatest of strings that are ordered by keys of their own.
pub(super) fn extreme_by_key(value: Typed, function: Arc<AggregateUDF>, register: Register) -> Result<Typed> {
    let key = comparable(vec![(keys::sorting_key(value.clone())?, true)])?;
    let keyed = map_to_string("keyed", [key, value.clone()], BINARY, |[key, value], out| {
        [key.bytes(), value.bytes(), &key.bytes().len().to_le_bytes()]
            .iter()
            .for_each(|part| out.extend_from_slice(part));
        Ok(())
    });
    let extreme = Typed::new(register(call(function, keyed.expr, false)), BINARY);
    Ok(map_to_string("unkeyed", [extreme], value.data_type, |[keyed], out| {
        let parts = keyed.bytes().split_last_chunk();
        out.extend_from_slice(parts.map_or(&[], |(keyed, key_length)| &keyed[usize::from_le_bytes(*key_length)..]));
        Ok(())
    }))
}

fn gathered(text: Typed, order: Vec<(Typed, bool)>, identity: Vec<Expr>, register: Register) -> Result<Typed> {
    let order = order.into_iter().map(|(key, is_ascending)| Ok((keys::sorting_key(key)?, is_ascending)));
    let identity = identity.into_iter().map(|key| (key, true)).collect();
    let fields = [comparable(order.collect::<Result<_>>()?)?, comparable(identity)?, decimal::shown(text)?];
    let entry = map_to_string("entry", fields, BINARY, |fields, out| {
        for field in fields.iter().map(Value::bytes) {
            out.extend(u32::try_from(field.len()).map_err(|_| unsupported("a value so long"))?.to_le_bytes());
            out.extend_from_slice(field);
        }
        Ok(())
    });
    Ok(Typed::new(register(call(Gather::function(), entry.expr, false)), BINARY))
}

/// Bytes that compare as the keys do, each ascending or not. Never NULL.
fn comparable(keys: Vec<(Expr, bool)>) -> Result<Typed> {
    let encode = |(key, is_ascending): (Expr, bool)| {
        let options = SortOptions { descending: !is_ascending, nulls_first: is_ascending };
        map_arrays(&format!("comparable[{is_ascending}]"), [Typed::new(key, BINARY)], BINARY, move |keys, _| {
            let converter = RowConverter::new(vec![SortField::new_with_options(keys[0].data_type().clone(), options)])?;
            Ok(Arc::new(BinaryViewArray::from_iter_values(&converter.convert_columns(keys)?)))
        })
    };
    let joined = keys.into_iter().map(encode).tree_reduce(|left, right| {
        map_to_string("comparable", [left, right], BINARY, |parts, out| {
            parts.iter().for_each(|part| out.extend_from_slice(part.bytes()));
            Ok(())
        })
    });
    joined.map_or_else(|| literal::stored(&Value::Bytes(Vec::new().into()), BINARY), Ok)
}

#[derive(PartialEq)]
enum Repeats {
    KeepFirst,
    KeepLast,
}

fn join(mut entries: &[u8], repeats: Repeats, separator: &str, out: &mut Vec<u8>) -> Result<()> {
    let fields = std::iter::from_fn(|| {
        let length = u32::from_le_bytes(entries.split_off(..4)?.try_into().ok()?);
        entries.split_off(..length as usize)
    });
    let (mut entries, mut seen) = (fields.tuples().collect_vec(), HashSet::new());
    if repeats == Repeats::KeepLast
        && entries.first().is_some_and(|(_, identity, _): &(_, &[u8], _)| !identity.is_empty())
    {
        entries.reverse();
    }
    entries.retain(|(_, identity, _)| identity.is_empty() || seen.insert(*identity));
    // No memory pool has counted the separators.
    check_length(entries.len() * separator.len())?;
    entries.sort_by_key(|(place, ..)| *place);
    Itertools::intersperse(entries.into_iter().map(|(.., text)| text), separator.as_bytes())
        .for_each(|text| out.extend_from_slice(text));
    Ok(())
}

/// How much of a stored string has at most so many bytes in its own character set.
fn fitting_bytes(stored: &[u8], max_bytes: usize, charset: Option<Charset>) -> usize {
    let mut starts = stored.iter().positions(|byte| !(0x80..0xc0).contains(byte));
    match charset {
        _ if stored.len() <= max_bytes => stored.len(),
        None => max_bytes,
        Some(Charset::Latin1) => starts.nth(max_bytes).unwrap_or(stored.len()),
        Some(_) => starts.take_while(|start| *start <= max_bytes).last().unwrap_or_default(),
    }
}

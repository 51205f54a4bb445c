//! Keys: values whose Arrow equality or order is MySQL's, for DataFusion's comparisons, joins, groups and sorts.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BinaryViewBuilder};
use datafusion::logical_expr::{Expr, Operator, lit};
use rowback_formats::{Collation, ColumnType, Value};

use super::collation::collator;
use super::kernel::{Operand, map_arrays, map_to_string};
use super::{BINARY, Typed, decimal, json, logic, number, temporal};
use crate::Result;
use crate::sql::refusal::unsupported;

/// The function that strips trailing spaces. A scan can look through it for a range of stored bytes.
pub(crate) const TRIM_PADDING: &str = "trim_padding";

/// Equal exactly where the values are.
pub(super) fn equality_key(value: Typed) -> Result<Expr> {
    match &value.data_type {
        ColumnType::Text { collation, .. } => match collator(collation)? {
            collator if !collator.is_binary() => sort_key(value.clone(), collation),
            collator if collator.pads() => Ok(trim_padding(value)),
            _ => Ok(value.expr),
        },
        // Arrow tells -0 from 0, and their sum is 0.
        ColumnType::Float { .. } | ColumnType::Double { .. } => {
            Ok(logic::binary(number::double(value)?.expr, Operator::Plus, lit(0.0)))
        }
        ColumnType::Json => Ok(json::key(value, false)),
        ColumnType::Geometry { .. } | ColumnType::Vector { .. } => {
            Err(unsupported(format!("comparing, grouping or sorting {}", value.type_name())))
        }
        _ => Ok(value.expr),
    }
}

/// Ordered as the values are. An ENUM or a SET sorts by its number.
pub(super) fn order_key(value: Typed) -> Result<Expr> {
    match &value.data_type {
        ColumnType::Text { collation, .. } if !collator(collation)?.is_byte_order() => {
            sort_key(value.clone(), collation)
        }
        ColumnType::Date | ColumnType::DateTime { .. } => Ok(temporal::pack(value).expr),
        ColumnType::Json => Ok(json::key(value, true)),
        &ColumnType::Identifier(kind) => {
            let write_key = move |[text]: &[Value; 1], out: &mut Vec<u8>| {
                out.extend(kind.sort_key(text.bytes()).ok_or_else(|| unsupported("sorting by a UUID"))?);
                Ok(())
            };
            Ok(map_to_string("address_key", [value], BINARY, write_key).expr)
        }
        _ => equality_key(value),
    }
}

/// For ORDER BY.
pub(crate) fn sorting_key(value: Typed) -> Result<Expr> {
    order_key(decimal::shown(value)?)
}

/// For GROUP BY, DISTINCT and UNION.
pub(crate) fn grouping_key(value: Typed) -> Result<Expr> {
    equality_key(decimal::shown(value)?)
}

/// The text that a key was made of. Any other expression is given back.
pub(crate) fn text_of(key: &Expr) -> &Expr {
    match key {
        Expr::ScalarFunction(call) if ["sort_key", TRIM_PADDING].contains(&call.name()) => &call.args[0],
        _ => key,
    }
}

fn sort_key(text: Typed, collation: &Collation) -> Result<Expr> {
    let collator = collator(collation)?;
    let keys = map_arrays("sort_key", [text], BINARY, move |[texts], rows| {
        let (mut keys, mut key) = (BinaryViewBuilder::with_capacity(rows), Vec::new());
        for text in texts.as_string_view() {
            keys.append_option(text.map(|text| {
                key.clear();
                collator.write_sort_key(text, &mut key);
                &key
            }));
        }
        Ok(Arc::new(keys.finish()))
    });
    Ok(keys.expr)
}

fn trim_padding(text: Typed) -> Expr {
    let trim = |[text]: &[Value; 1], out: &mut Vec<u8>| {
        let padding = text.bytes().iter().rev().take_while(|byte| **byte == b' ').count();
        out.extend_from_slice(&text.bytes()[..text.bytes().len() - padding]);
        Ok(())
    };
    map_to_string(TRIM_PADDING, [text], BINARY, trim).expr
}

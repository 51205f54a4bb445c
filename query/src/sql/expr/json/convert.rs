//! Between JSON and the other types, and the order of JSON values.

use std::io::Write;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use rowback_formats::json::{self, Shape};
use rowback_formats::text::{write_date_time, write_decimal};
use rowback_formats::{Charset, ColumnType, Flavor, Value};

use super::{Json, unquoted};
use crate::Result;
use crate::sql::expr::kernel::{Operand, map, map_to_string};
use crate::sql::expr::{
    BINARY, DOUBLE, Form, Locale, Typed, decimal, literal, logic, number, string, temporal, text_type,
};
use crate::sql::refusal::{invalid, refuse_any, unsupported};

/// `CAST(value AS JSON)`, in which text is a document.
pub(crate) fn cast(value: Typed, locale: &Locale) -> Result<Typed> {
    match value.data_type {
        ColumnType::Text { .. } => Json { flavor: Flavor::MySql, server_version: 0 }.document(&value),
        _ => from_sql(value, locale),
    }
}

/// The JSON scalar for a value, in which text is a string. NULL stays NULL.
pub(crate) fn from_sql(value: Typed, locale: &Locale) -> Result<Typed> {
    use ColumnType as Type;
    let write = |name, value, write: fn(&Value, &mut Vec<u8>)| {
        map_to_string(name, [value], Type::Json, move |[value], out| {
            write(value, out);
            Ok(())
        })
    };
    let value = temporal::allowed_selected(value, locale);
    let of_text = |value| Ok(write("json_string", value, |text, out| json::write_string(out, text.bytes())));
    match value.data_type {
        _ if value.is_null() => literal::null_of(&Type::Json),
        _ if value.form == Form::Truth => Ok(write("json_truth", value, |truth, out| {
            out.extend(if truth.integer() == 0 { "false" } else { "true" }.bytes())
        })),
        _ if value.is_temporal() && value.form.is_converted() => {
            Err(unsupported("making JSON of a choice between a DATE and a DATETIME"))
        }
        Type::Decimal { .. }
            if value.form == Form::Seconds || value.expr.exists(|part| Ok(is_number_of_time(part)))? =>
        {
            Err(unsupported("making JSON of a decimal that was computed from a time"))
        }
        _ if value.form == Form::ConvertedDouble => {
            Err(unsupported("making JSON of a choice between text and a double"))
        }
        Type::Json => Ok(value),
        Type::Decimal { scale: scale @ 1.., .. }
            if value.form != Form::Column && value.shown_scale.is_none_or(|shown| shown > scale) =>
        {
            // Inside the server, a computed zero has no digits after the point, and a choice has its own.
            let is_chosen = value.expr.exists(|part| Ok(matches!(part, Expr::Case(_))))? || value.printed.is_some();
            Ok(map_to_string(&format!("json_decimal[{is_chosen}]"), [value], Type::Json, move |[number], out| {
                write_decimal(out, number.decimal(), scale);
                let is_uncertain = number.decimal().to_i128() == Some(0) || is_chosen && out.ends_with(b"0");
                refuse_any(&[(is_uncertain, "making JSON of a computed decimal whose last zeros the server may drop")])
            }))
        }
        Type::Integer { .. } | Type::Year | Type::Decimal { .. } if value.shown_scale.is_none() => {
            let plain = Typed { data_type: number::without_zerofill(value.data_type.clone()), ..value };
            Ok(Typed::new(string::stringify(number::numeric(plain)?, locale)?.expr, Type::Json))
        }
        Type::Float { .. } | Type::Double { .. } => {
            Ok(write("json_double", number::double(value)?, |real, out| json::write_real(out, real.double())))
        }
        Type::DateTime { .. } | Type::Timestamp { .. } => {
            Ok(write("json_moment", temporal::local(value, locale)?, |time, out| {
                out.push(b'"');
                write_date_time(out, rowback_formats::temporal::DateTime::decode(time.integer() as i64), 6);
                out.push(b'"');
            }))
        }
        Type::Time { .. } => {
            let within_day =
                map("within_day", [value], Type::Time { precision: 6 }, |[time]| match time.integer().abs() {
                    ..=86_400_000_000 => Ok(time.clone().into_owned()),
                    _ => Err(unsupported("making JSON of a TIME longer than a day")),
                });
            of_text(string::stringify(within_day, locale)?)
        }
        Type::Date | Type::Text { .. } | Type::Enum { .. } | Type::Set { .. } => {
            of_text(string::of_connection(value, locale)?)
        }
        _ => Err(unsupported(format!("making JSON of {} of this kind, without a CAST,", value.type_name()))),
    }
}

pub(crate) fn has_fraction(value: &Typed) -> bool {
    matches!(value.data_type, ColumnType::Decimal { scale: 1.., .. })
}

/// An `AVG` with all its digits, where those do not go by the row: one word of them. A zero has none.
pub(crate) fn from_average(value: Typed) -> Typed {
    let ColumnType::Decimal { scale: scale @ 9, .. } = value.data_type else { return value };
    map_to_string("json_average", [value], ColumnType::Json, move |[number], out| {
        write_decimal(out, number.decimal(), if number.decimal().to_i128() == Some(0) { 0 } else { scale });
        Ok(())
    })
}

/// A product that is zero has no digits after the point.
pub(crate) fn from_product(value: Typed, locale: &Locale) -> Result<Typed> {
    let (is_zero, zero) = (logic::not(logic::truth(value.clone())?), from_sql(literal::integer(0), locale)?);
    Ok(zero.with_expr(logic::case([(is_zero, zero.expr.clone())], from_sql(value, locale)?.expr)))
}

/// One of the numbers of a choice, which keeps its own digits.
pub(crate) fn from_chosen(value: Typed, locale: &Locale) -> Result<Typed> {
    from_sql(if value.form == Form::Truth { value.passed_on() } else { value }, locale)
}

/// Inside the server, the scale of such a number goes by its value.
fn is_number_of_time(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if ["date_to_number", "time_to_number", "unix_timestamp"].contains(&call.name()))
}

/// A value that is compared with JSON. A date inside a document is kept as a string, and would not compare as a date.
pub(crate) fn compared(value: Typed, locale: &Locale) -> Result<Typed> {
    match value.data_type {
        _ if value.is_temporal() => Err(unsupported("comparing JSON with a date or a time, without a CAST,")),
        _ => from_sql(value, locale),
    }
}

/// The number in a scalar, as text. Other values are 0.
pub(crate) fn as_spelling(value: Typed) -> Typed {
    map("json_number", [value], text_type(&Charset::Utf8mb4.binary_collation()), |[value]| match value.bytes() {
        b"true" => Ok(Value::Bytes(b"1".into())),
        other => unquoted(other),
    })
}

pub(crate) fn as_double(value: Typed) -> Typed {
    map("json_double_value", [as_spelling(value)], DOUBLE, |[text]| {
        Ok(Value::Double(number::leading_number(text.bytes())))
    })
}

/// Text that starts with the whole number that a value stands for.
pub(crate) fn as_whole(value: Typed) -> Typed {
    as_spelling(map_to_string("json_round", [value], ColumnType::Json, |[value], out| match value.bytes() {
        real @ [b'-' | b'0'..=b'9', ..] if real.contains(&b'.') || real.contains(&b'e') => {
            write!(out, "{:.0}", number::leading_number(real).round_ties_even()).map_err(invalid)
        }
        other => out.write_all(other).map_err(invalid),
    }))
}

/// Bytes that compare as the values do. The server does not sort arrays and objects by that order.
pub(crate) fn key(value: Typed, is_for_sorting: bool) -> Expr {
    let key = map_to_string(&format!("json_key[{is_for_sorting}]"), [value], BINARY, move |[value], out| {
        match value.bytes() {
            [b'[' | b'{', ..] if is_for_sorting => Err(unsupported("sorting JSON arrays and objects")),
            value => write_key(value, out),
        }
    });
    key.expr
}

/// A rank of the kind, and the value. No key is the start of another.
pub(super) fn write_key(value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match Shape::of(value) {
        Shape::Scalar(b"null") => out.push(1),
        Shape::Scalar([b'-' | b'0'..=b'9', ..]) => write_number_key(number::leading_spelling(value), out),
        Shape::Scalar([b'"', ..]) => write_text_key(unquoted(value)?.bytes(), out),
        Shape::Object(members) => {
            out.push(6);
            out.extend((members.len() as u64).to_be_bytes());
            for (name, value) in members {
                out.extend((name.len() as u64).to_be_bytes());
                write_text_key(name.as_bytes(), out);
                write_key(value, out)?;
            }
        }
        Shape::Array(items) => {
            out.push(7);
            items.into_iter().try_for_each(|item| write_key(item, out))?;
            out.push(0);
        }
        Shape::Scalar(truth) => out.extend([8, u8::from(truth == b"true")]),
    }
    Ok(())
}

/// UTF-8 has no byte 255, so each can move up to make room for the end.
fn write_text_key(text: &[u8], out: &mut Vec<u8>) {
    out.extend([5].into_iter().chain(text.iter().map(|byte| byte.saturating_add(1))).chain([0]));
}

fn write_number_key(spelling: &str, out: &mut Vec<u8>) {
    let (digits, whole_digits) = decimal::significant(spelling);
    let (mut digits, is_negative) = (Vec::from_iter(digits.map(|digit| digit + 1)), spelling.starts_with('-'));
    digits.truncate(digits.iter().rposition(|digit| *digit > 1).map_or(0, |last| last + 1));
    if digits.is_empty() {
        return out.push(3);
    }
    let size = (whole_digits as u64 ^ 1 << 63).to_be_bytes().into_iter().chain(digits).chain([0]);
    out.push(if is_negative { 2 } else { 4 });
    out.extend(size.map(|byte| if is_negative { !byte } else { byte }));
}

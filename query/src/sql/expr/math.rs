//! The functions of numbers that are no operators.

use std::f64::consts::PI;

use rowback_formats::Value;

use super::arithmetic::{self, Arithmetic};
use super::kernel::{Operand, map, map_all};
use super::number::{checked_double, double, double_type};
use super::{BIGINT, DOUBLE, Locale, Typed, literal};
use crate::Result;
use crate::sql::refusal::unsupported;

pub(super) fn call(name: &str, arguments: &[Typed], _: &Locale) -> Result<Option<Typed>> {
    Ok(Some(match (name, arguments) {
        ("abs", [value]) => arithmetic::absolute(value.clone())?,
        ("mod", [left, right]) => Arithmetic::Remainder.apply(left.clone(), right.clone())?,
        ("interval", [_, _, ..]) => interval(arguments)?,
        ("pi", []) => literal::stored(&Value::Double(PI), double_type(Some(6)))?,
        ("sign", [value]) => map(name, [double(value.clone())?], BIGINT, |[value]| {
            Ok(Value::Int(i64::from(value.double() > 0.0) - i64::from(value.double() < 0.0)))
        }),
        (_, [value]) => match of_one(name) {
            Some(function) => {
                map(name, [double(value.clone())?], DOUBLE, move |[value]| result(function(value.double())))
            }
            None => return Ok(None),
        },
        (_, [left, right]) => match of_two(name) {
            Some(function) => {
                map(name, [double(left.clone())?, double(right.clone())?], DOUBLE, move |[left, right]| {
                    result(function(left.double(), right.double()))
                })
            }
            None => return Ok(None),
        },
        _ => return Ok(None),
    }))
}

/// How many of the bounds, which must be in order, the first value has reached. -1 for NULL.
fn interval(values: &[Typed]) -> Result<Typed> {
    Ok(map_all("interval", values.iter().cloned().map(double).collect::<Result<_>>()?, BIGINT, |values| {
        let is_exact = |value: &Value| matches!(value, Value::Double(size) if size.abs() < 1e15);
        let bounds = values[1..].iter().map(Operand::double);
        match values[0] {
            Value::Null => Ok(Value::Int(-1)),
            _ if !values.iter().all(is_exact) || !bounds.clone().is_sorted() => {
                Err(unsupported("INTERVAL with bounds that are NULL, huge or out of order"))
            }
            _ => Ok(Value::Int(bounds.filter(|bound| *bound <= values[0].double()).count() as i64)),
        }
    }))
}

/// NULL outside a function's domain, and an error past the doubles' range.
fn result(value: Option<f64>) -> Result<Value<'static>> {
    value.map_or(Ok(Value::Null), checked_double)
}

fn of_one(name: &str) -> Option<fn(f64) -> Option<f64>> {
    Some(match name {
        "sqrt" => |x| (x >= 0.0).then(|| x.sqrt()),
        "exp" => |x| Some(x.exp()),
        "ln" | "log" => |x| (x > 0.0).then(|| x.ln()),
        "log2" => |x| (x > 0.0).then(|| x.log2()),
        "log10" => |x| (x > 0.0).then(|| x.log10()),
        "sin" => |x| Some(x.sin()),
        "cos" => |x| Some(x.cos()),
        "tan" => |x| Some(x.tan()),
        "cot" => |x| Some(1.0 / x.tan()),
        "asin" => |x| (x.abs() <= 1.0).then(|| x.asin()),
        "acos" => |x| (x.abs() <= 1.0).then(|| x.acos()),
        "atan" | "atan2" => |x| Some(x.atan()),
        "degrees" => |x| Some(x * (180.0 / PI) + 0.0),
        "radians" => |x| Some(x * (PI / 180.0) + 0.0),
        _ => return None,
    })
}

fn of_two(name: &str) -> Option<fn(f64, f64) -> Option<f64>> {
    Some(match name {
        "pow" | "power" => |x, y| Some(x.powf(y)),
        "log" => |base, x| (base > 0.0 && base != 1.0 && x > 0.0).then(|| x.ln() / base.ln()),
        "atan" | "atan2" => |y, x| Some(y.atan2(x)),
        _ => return None,
    })
}

//! Conversions between the numeric types.

use arrow::datatypes::i256;

use crate::{ColumnType, Value};

/// Every integer up to this size is a double.
const EXACT_IN_DOUBLE: i64 = 1 << f64::MANTISSA_DIGITS;

/// `None` unless both types are numeric and the value passes unchanged.
pub(super) fn convert(value: &Value<'_>, from: &ColumnType, to: &ColumnType) -> Option<Value<'static>> {
    match (from, value) {
        (ColumnType::Integer { .. }, Value::Int(number)) => from_exact(i256::from(*number), 0, to),
        (ColumnType::Integer { .. }, Value::UInt(number)) => from_exact(i256::from_i128((*number).into()), 0, to),
        // The server reads a BIT as a signed number.
        (ColumnType::Bit { .. }, Value::UInt(number)) => from_exact(i256::from(i64::try_from(*number).ok()?), 0, to),
        (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => from_exact(*unscaled, *scale, to),
        (_, Value::Float(real)) => from_real((*real).into(), to),
        (_, Value::Double(real)) => from_real(*real, to),
        _ => None,
    }
}

pub(super) fn is_zero(value: &Value<'_>) -> bool {
    match value {
        Value::Float(real) => real.abs() < 1.0,
        Value::Double(real) => real.abs() < 1.0,
        other => matches!(other, Value::Int(0) | Value::UInt(0)),
    }
}

fn from_exact(unscaled: i256, scale: u8, to: &ColumnType) -> Option<Value<'static>> {
    let whole = || rescale(unscaled, scale, 0)?.to_i128();
    match *to {
        ColumnType::Integer { width, unsigned, .. } => width.store(whole()?, unsigned),
        ColumnType::Bit { bits } if scale == 0 => {
            u64::try_from(whole()?).ok().filter(|number| u128::from(*number) >> bits.min(63) == 0).map(Value::UInt)
        }
        ColumnType::Decimal { precision, scale: new_scale, unsigned, .. } => {
            let unscaled = rescale(unscaled, scale, new_scale)?;
            let fits = unscaled.wrapping_abs() < power_of_ten(precision)? && !(unsigned && unscaled.is_negative());
            fits.then_some(Value::Decimal(unscaled))
        }
        ColumnType::Double { .. } if scale > 0 => from_real(format!("{unscaled}e-{scale}").parse().ok()?, to),
        ColumnType::Float { .. } | ColumnType::Double { .. } => {
            let whole = whole().filter(|number| number.abs() <= EXACT_IN_DOUBLE.into())?;
            from_real(whole as f64, to)
        }
        _ => None,
    }
}

fn from_real(real: f64, to: &ColumnType) -> Option<Value<'static>> {
    match *to {
        ColumnType::Float { unsigned: true, .. } | ColumnType::Double { unsigned: true, .. } if real < 0.0 => None,
        ColumnType::Float { digits: None, .. } => (f64::from(real as f32) == real).then_some(Value::Float(real as f32)),
        ColumnType::Double { digits: None, .. } => Some(Value::Double(real)),
        ColumnType::Integer { .. } | ColumnType::Decimal { .. } if real.fract() == 0.0 && real.abs() < 1e15 => {
            from_exact(i256::from(real as i64), 0, to)
        }
        _ => None,
    }
}

/// `None` if digits would be lost.
fn rescale(unscaled: i256, from: u8, to: u8) -> Option<i256> {
    if from == to {
        return Some(unscaled);
    }
    let factor = power_of_ten(from.abs_diff(to))?;
    if to > from { unscaled.checked_mul(factor) } else { (unscaled % factor == i256::ZERO).then(|| unscaled / factor) }
}

fn power_of_ten(exponent: u8) -> Option<i256> {
    let small = 10_i128.checked_pow(exponent.into());
    small.map(i256::from_i128).or_else(|| i256::from(10).checked_pow(exponent.into()))
}

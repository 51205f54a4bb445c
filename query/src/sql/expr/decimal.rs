//! Exact numbers: their digits, rounding and range.

use datafusion::arrow::datatypes::i256;
use rowback_formats::{ColumnType, IntWidth, Value};

use super::kernel::{Operand, map};
use super::{Typed, literal};
use crate::sql::refusal::{invalid, unsupported};
use crate::{Error, Result};

pub(super) const MAX_PRECISION: u8 = 65;
pub(super) const MAX_SCALE: u8 = 30;

/// The digits of an integer or a decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digits {
    /// At most this many before the point.
    pub whole: u8,
    pub scale: u8,
    pub shown_scale: u8,
}

impl Digits {
    pub(super) fn new(whole: u8, scale: u8) -> Self {
        Self { whole, scale, shown_scale: scale }
    }

    pub(super) fn of(value: &Typed) -> Option<Self> {
        match value.data_type {
            ColumnType::Integer { width, .. } => Some(Self::new(integer_digits(width), 0)),
            ColumnType::Decimal { precision, scale, .. } => Some(Self {
                whole: precision.saturating_sub(scale),
                scale,
                shown_scale: value.shown_scale.unwrap_or(scale),
            }),
            _ => None,
        }
    }

    /// Room for the values of both.
    pub(super) fn widest(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            shown_scale: self.shown_scale.max(other.shown_scale),
        }
    }

    pub(super) fn precision(self) -> u8 {
        self.whole.saturating_add(self.scale).clamp(1, MAX_PRECISION)
    }

    pub(super) fn column_type(self) -> ColumnType {
        ColumnType::Decimal { precision: self.precision(), scale: self.scale, unsigned: false, zerofill: false }
    }

    pub(super) fn hidden(self) -> Option<u8> {
        (self.shown_scale < self.scale).then_some(self.shown_scale)
    }
}

fn integer_digits(width: IntWidth) -> u8 {
    match width {
        IntWidth::Tiny => 3,
        IntWidth::Small => 5,
        IntWidth::Medium => 8,
        IntWidth::Int => 10,
        IntWidth::Big => 20,
    }
}

/// Saturates past 76 digits, where any product with it is out of range.
pub(super) fn power_of_ten(exponent: u8) -> i256 {
    i256::from_i128(10).checked_pow(exponent.into()).unwrap_or(i256::MAX)
}

/// Halves go away from zero.
#[inline]
pub(super) fn divide_rounding(value: i256, divisor: i256) -> i256 {
    let half = divisor >> 1;
    if value.is_negative() { value.wrapping_sub(half) / divisor } else { value.wrapping_add(half) / divisor }
}

/// A function that yields an unscaled decimal with these digits, or NULL.
pub(super) fn map_to_decimal<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    digits: Digits,
    body: impl Fn(&[Value; N]) -> Result<Option<i256>> + Send + Sync + 'static,
) -> Result<Typed> {
    if digits.scale > MAX_PRECISION {
        return Err(unsupported(format!("a DECIMAL with {} digits after the point", digits.scale)));
    }
    let limit = power_of_ten(digits.precision());
    let result = map(name, arguments, digits.column_type(), move |values| match body(values)? {
        Some(value) if -limit < value && value < limit => Ok(Value::Decimal(value)),
        Some(_) => Err(out_of_range()),
        None => Ok(Value::Null),
    });
    Ok(Typed { shown_scale: digits.hidden(), ..result })
}

pub(super) fn out_of_range() -> Error {
    invalid(format!("DECIMAL value is out of range: more than {MAX_PRECISION} digits are not supported"))
}

/// An exact number with other digits, rounded if they are fewer.
pub(super) fn rescale(value: Typed, digits: Digits) -> Result<Typed> {
    if value.data_type.arrow_type() == digits.column_type().arrow_type() {
        return Ok(Typed { shown_scale: digits.hidden(), ..Typed::new(value.expr, digits.column_type()) });
    }
    let scale = Digits::of(&value).map_or(0, |digits| digits.scale);
    let factor = power_of_ten(scale.abs_diff(digits.scale));
    map_to_decimal("rescale", [value], digits, move |[value]| match digits.scale < scale {
        true => Ok(Some(divide_rounding(value.decimal(), factor))),
        false => value.decimal().checked_mul(factor).map(Some).ok_or_else(out_of_range),
    })
}

/// Any value without its hidden digits, as it is printed, sorted, grouped or kept in a temporary table.
pub(crate) fn shown(value: Typed) -> Result<Typed> {
    match Digits::of(&value).filter(|digits| digits.hidden().is_some()) {
        Some(digits) => rescale(value, Digits::new(digits.whole + 1, digits.shown_scale)),
        None => Ok(value),
    }
}

/// Digits with an optional minus sign and point. `None` for other text, and beyond DECIMAL's range.
pub(super) fn parse(text: &str) -> Option<Typed> {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let written = [whole, fraction].concat();
    let digits = Digits::new(whole.trim_start_matches('0').len().try_into().ok()?, fraction.len().try_into().ok()?);
    let fits = digits.scale <= MAX_SCALE && digits.whole <= MAX_PRECISION - digits.scale;
    if !fits || written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    literal::stored(&Value::Decimal(i256::from_string(&[sign, &written].concat())?), digits.column_type()).ok()
}

//! Exact numbers: their digits, rounding and range.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::i256;
use datafusion::logical_expr::Expr;
use rowback_formats::text::write_double;
use rowback_formats::{ColumnType, IntWidth, Value};

use super::constant::evaluate;
use super::kernel::{Operand, map_arrays, map_rows, refusing};
use super::{Form, Locale, Typed, json, literal, number, string, unscaled};
use crate::sql::refusal::unsupported;
use crate::{Code, Error, Result};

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
            ColumnType::Integer { width, .. } => {
                let written =
                    value.constant().map(|it| it.integer().unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1);
                Some(Self::new(written.unwrap_or(integer_digits(width)), 0))
            }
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

    /// The scale that is shown, if it hides digits or adds zeros.
    pub(super) fn hidden(self) -> Option<u8> {
        (self.shown_scale != self.scale).then_some(self.shown_scale)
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
    map_to_decimal_or(name, arguments, digits, |_| None, body)
}

/// The same, where `fast` does not give a whole batch at once.
pub(super) fn map_to_decimal_or<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    digits: Digits,
    fast: impl Fn(&[ArrayRef; N]) -> Option<ArrayRef> + Send + Sync + 'static,
    body: impl Fn(&[Value; N]) -> Result<Option<i256>> + Send + Sync + 'static,
) -> Result<Typed> {
    if digits.scale > MAX_PRECISION {
        return Err(unsupported(format!("a DECIMAL with {} digits after the point", digits.scale)));
    }
    let (limit, data_type) = (power_of_ten(digits.precision()), digits.column_type());
    let checked = move |values: &[Value; N]| match body(values)? {
        Some(value) if -limit < value && value < limit => Ok(Value::Decimal(value)),
        Some(_) => Err(out_of_range()),
        None => Ok(Value::Null),
    };
    let result = map_arrays(name, arguments, data_type.clone(), move |arrays, rows| {
        fast(arrays).map_or_else(|| map_rows(arrays, rows, &data_type, &checked), Ok)
    });
    Ok(Typed { shown_scale: digits.hidden(), ..result })
}

pub(super) fn out_of_range() -> Error {
    Code::OutOfRange.error(format!("DECIMAL value is out of range: more than {MAX_PRECISION} digits are not supported"))
}

/// An exact number with other digits, rounded if they are fewer.
pub(super) fn rescale(value: Typed, digits: Digits) -> Result<Typed> {
    if value.data_type.arrow_type() == digits.column_type().arrow_type() {
        return Ok(Typed { shown_scale: digits.hidden(), ..Typed::new(value.expr, digits.column_type()) });
    }
    let scale = Digits::of(&value).map_or(0, |digits| digits.scale);
    let factor = power_of_ten(scale.abs_diff(digits.scale));
    let fast = move |[values]: &[ArrayRef; 1]| {
        unscaled::scaled(values, factor, &digits.column_type()).filter(|_| digits.scale >= scale)
    };
    // DataFusion tells the keys of a join apart by name.
    let name = format!("rescale[{},{}]", digits.whole, digits.scale);
    map_to_decimal_or(&name, [value], digits, fast, move |[value]| match digits.scale < scale {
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

/// The value of a function that hands on its operand, but forgets that a decimal was unsigned.
pub(crate) fn signed(mut value: Typed) -> Typed {
    if let ColumnType::Decimal { unsigned, .. } = &mut value.data_type {
        *unsigned = false;
    }
    value
}

/// A constant as a user variable keeps it. A decimal prints all its digits, and what is computed from it shows 30.
pub(crate) fn in_variable(value: Typed, printed: Option<&Expr>, locale: &Locale) -> Result<Typed> {
    let ColumnType::Decimal { scale, .. } = value.data_type else { return Ok(value) };
    let printed = printed.filter(|_| value.shown_scale.is_none()).map(evaluate).transpose()?;
    let is_quotient = value.shown_scale.is_some_and(|shown| shown < scale);
    let is_bare_zero = is_quotient && value.constant() == Some(Value::Decimal(i256::ZERO));
    let own = if is_bare_zero { parse("0") } else { printed.and_then(|text| parse(text.try_as_str()??)) };
    let value = Typed { shown_scale: None, ..own.unwrap_or(signed(value)) };
    let printed = Some(string::of_connection(value.clone(), locale)?.expr);
    Ok(Typed { shown_scale: Some(MAX_SCALE), printed, ..value })
}

/// Whether it is printed as a user variable is, which no temporary table changes.
pub(crate) fn is_variable(value: &Typed) -> bool {
    value.shown_scale == Some(MAX_SCALE) && value.printed.as_ref().is_some_and(|text| text.as_literal().is_some())
}

/// Digits with an optional minus sign and point. `None` for other text, and beyond DECIMAL's range.
pub(crate) fn parse(text: &str) -> Option<Typed> {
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

/// The value as an integer or a decimal. Text and doubles must have few enough digits on either side of the point.
pub(super) fn exact(value: Typed) -> Result<Typed> {
    let digits = Digits::new(MAX_PRECISION - MAX_SCALE, MAX_SCALE);
    read_as(value, digits, |_| Err(unsupported("using as a decimal a number with so many digits")))
}

/// An exact number stays as it is. Text and doubles get these digits, and `if_rough` sees those that lose some by it.
pub(super) fn read_as(value: Typed, digits: Digits, if_rough: fn(i256) -> Result<i256>) -> Result<Typed> {
    let value = match value.data_type {
        ColumnType::Json => json::as_spelling(value),
        _ if value.form == Form::Matched => {
            let has_fraction = |text: &Value| number::leading_spelling(text.bytes()).contains(['.', 'e', 'E']);
            refusing(
                value,
                "using as a decimal a fraction from a regular expression, without CONCAT around it,",
                has_fraction,
            )
        }
        _ if number::is_spelled(&value) => string::decoded(value)?,
        _ => number::numeric(value)?,
    };
    if Digits::of(&value).is_some() {
        return Ok(value);
    }
    let largest = power_of_ten(digits.precision()) - i256::ONE;
    map_to_decimal(&format!("read_decimal[{}]", if_rough(i256::ZERO).is_ok()), [value], digits, move |[value]| {
        let mut printed = Vec::new();
        matches!(value, Value::Double(_)).then(|| write_double(&mut printed, value.double()));
        let (read, is_exact) =
            read(number::leading_spelling(if printed.is_empty() { value.bytes() } else { &printed }), digits.scale);
        let fitted = read.clamp(-largest, largest);
        if is_exact && fitted == read { Ok(read) } else { if_rough(fitted) }.map(Some)
    })
}

/// The digits of a number such as `-1.5e3` from the first that is not 0, and how many places of those are before the point.
pub(super) fn significant(spelling: &str) -> (impl Iterator<Item = u8>, i64) {
    let (mantissa, exponent) = spelling.split_once(['e', 'E']).unwrap_or((spelling, "0"));
    let exponent = exponent.parse::<f64>().unwrap_or_default().clamp(-1e9, 1e9) as i64;
    let digits = || mantissa.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0');
    let whole = mantissa.bytes().take_while(|byte| *byte != b'.').filter(u8::is_ascii_digit).count();
    let zeros = digits().take_while(|digit| *digit == 0).count();
    (digits().skip(zeros), whole as i64 - zeros as i64 + exponent)
}

/// That number rounded to a scale, and whether that lost nothing. It saturates.
fn read(spelling: &str, scale: u8) -> (i256, bool) {
    let (digits, whole) = significant(spelling);
    let (mut digits, kept) = (digits.peekable(), whole + i64::from(scale));
    let push = |sum: i256, digit: u8| sum * i256::from(10) + i256::from(i32::from(digit));
    let size =
        (0..kept.min(i64::from(MAX_PRECISION) + 1)).fold(i256::ZERO, |sum, _| push(sum, digits.next().unwrap_or(0)));
    let size = size + i256::from(i32::from(kept >= 0 && digits.peek().is_some_and(|digit| *digit >= 5)));
    (if spelling.starts_with('-') { -size } else { size }, digits.all(|digit| digit == 0))
}

/// An exact number's whole part, and its millionths, rounded. Both have its sign.
pub(super) fn seconds(value: &Value, scale: u8) -> Option<(i128, i64)> {
    let (unit, shift) = (power_of_ten(scale), power_of_ten(scale.abs_diff(6)));
    let (whole, fraction) = (value.decimal() / unit, value.decimal() % unit);
    Some((
        whole.to_i128()?,
        if scale > 6 { divide_rounding(fraction, shift) } else { fraction * shift }.as_i128() as i64,
    ))
}

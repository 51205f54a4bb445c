//! Operators and functions on numbers, with MySQL's result types, scales and overflow errors.

use datafusion::arrow::datatypes::i256;
use datafusion::logical_expr::Operator;
use rowback_formats::{ColumnType, Value};

use super::decimal::{self, Digits, MAX_SCALE, map_to_decimal, map_to_decimal_or, out_of_range, power_of_ten};
use super::kernel::{Operand, map, map_arrays, map_rows};
use super::number::{
    checked_double, checked_integer, double, double_type, fixed_decimals, integer, integer_type, is_unsigned, numeric,
    widen,
};
use super::{BIGINT, Form, Typed, logic, quotient, unscaled};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::{Code, Result};

/// The server's default `div_precision_increment`.
const DIVISION_DIGITS: u8 = 4;
/// A quotient with more digits after the point would have too few before it.
const MAX_QUOTIENT_SCALE: u8 = 54;
/// The server computes decimals in words of nine digits.
const WORD_DIGITS: u8 = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Remainder,
}

impl Arithmetic {
    /// Division by zero is NULL.
    pub(crate) fn apply(self, left: Typed, right: Typed) -> Result<Typed> {
        if self == Self::Divide && left.form == Form::Seconds {
            return divide_seconds(left, right);
        }
        let convert = if self == Self::IntegerDivide { decimal::exact } else { numeric };
        let are_temporal = [&left, &right].map(|it| it.is_temporal() || it.form == Form::Seconds);
        let operands = [convert(left)?, convert(right)?];
        // The quotient's hidden digits would go by whether each row's fraction is zero.
        let is_fine = |side: usize| are_temporal[side] && Digits::of(&operands[side]).is_some_and(|it| it.scale > 0);
        refuse_any(&[(self == Self::Divide && (0..2).any(is_fine), "dividing with a time that has fractions")])?;
        let are_integers = operands.iter().all(Typed::is_integer);
        match operands.each_ref().map(Digits::of) {
            _ if are_integers && self != Self::Divide => Ok(self.of_integers(operands)),
            [Some(left), Some(right)] => {
                let [first, second] = operands.each_ref().map(lacks_sign);
                let result = self.of_decimals(operands, left, right)?;
                Ok(if first && (second || self == Self::Remainder) { self.without_sign(result) } else { result })
            }
            _ => self.of_doubles(operands),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Subtract => "subtract",
            Self::Multiply => "multiply",
            Self::Divide => "divide",
            Self::IntegerDivide => "integer_divide",
            Self::Remainder => "remainder",
        }
    }

    fn of_integers(self, operands: [Typed; 2]) -> Typed {
        let unsigned = is_unsigned(&operands[0]) || self != Self::Remainder && is_unsigned(&operands[1]);
        let compute = move |[left, right]: &[Value; 2]| {
            let (left, right) = (left.integer(), right.integer());
            let result = match self {
                Self::Add => Some(left + right),
                Self::Subtract => Some(left - right),
                Self::Multiply => left.checked_mul(right),
                _ if right == 0 => return Ok(Value::Null),
                Self::Remainder => Some(left % right),
                // The server takes the least BIGINT for an overflow here.
                Self::Divide | Self::IntegerDivide => Some(left / right).filter(|it| *it != i64::MIN.into()),
            };
            checked_integer(result, unsigned)
        };
        let result = integer_type(unsigned);
        map_arrays(self.name(), operands, result.clone(), move |arrays, rows| {
            unscaled::combined(self, arrays, [i256::ONE; 2], &result)
                .map_or_else(|| map_rows(arrays, rows, &result, compute), Ok)
        })
    }

    fn of_decimals(self, operands: [Typed; 2], left: Digits, right: Digits) -> Result<Typed> {
        let widest = left.widest(right);
        let (digits, shifts) = match self {
            Self::Multiply => {
                let shown_scale = (left.shown_scale + right.shown_scale).min(MAX_SCALE);
                if quotient::is_cut(left) {
                    return quotient::multiply(operands, right.scale, shown_scale);
                } else if quotient::is_cut(right) {
                    let [factor, quotient] = operands;
                    return quotient::multiply([quotient, factor], left.scale, shown_scale);
                }
                (Digits { whole: left.whole + right.whole, scale: left.scale + right.scale, shown_scale }, [0, 0])
            }
            Self::Divide => {
                let scale = quotient_scale(left.scale, right.scale);
                let shown_scale = (left.shown_scale + DIVISION_DIGITS).min(MAX_SCALE);
                if scale > MAX_QUOTIENT_SCALE || quotient::is_cut(left) || quotient::is_cut(right) {
                    return quotient::divide(operands, left, right, shown_scale);
                }
                (Digits { whole: left.whole + right.scale, scale, shown_scale }, [scale + right.scale - left.scale, 0])
            }
            Self::Remainder | Self::IntegerDivide if quotient::is_cut(right) => {
                return Err(unsupported("dividing by so many digits after the point, without ROUND,"));
            }
            _ => (Digits { whole: widest.whole + 1, ..widest }, [left, right].map(|own| widest.scale - own.scale)),
        };
        let [left_factor, right_factor] = shifts.map(power_of_ten);
        let compute = move |[left, right]: &[Value; 2]| {
            let right = right.decimal().checked_mul(right_factor).ok_or_else(out_of_range)?;
            let left = match left.decimal().checked_mul(left_factor) {
                None if self == Self::Divide => {
                    return Ok(quotient::long_division(left.decimal(), right, shifts[0])?.map(|(quotient, _)| quotient));
                }
                left => left.ok_or_else(out_of_range)?,
            };
            let result = match self {
                Self::Add => left.checked_add(right),
                Self::Subtract => left.checked_sub(right),
                Self::Multiply => left.checked_mul(right),
                _ if right == i256::ZERO => return Ok(None),
                Self::Remainder => left.checked_rem(right),
                Self::Divide | Self::IntegerDivide => left.checked_div(right),
            };
            result.map(Some).ok_or_else(out_of_range)
        };
        if self != Self::IntegerDivide {
            let fast =
                move |arrays: &_| unscaled::combined(self, arrays, [left_factor, right_factor], &digits.column_type());
            return map_to_decimal_or(self.name(), operands, digits, fast, compute);
        }
        let unsigned = operands.iter().any(lacks_sign);
        Ok(map(self.name(), operands, integer_type(unsigned), move |values| {
            compute(values)?.map_or(Ok(Value::Null), |quotient| checked_integer(quotient.to_i128(), unsigned))
        }))
    }

    /// A decimal that comes of unsigned numbers is unsigned itself, so a difference below zero is an error.
    fn without_sign(self, mut result: Typed) -> Typed {
        let ColumnType::Decimal { unsigned, .. } = &mut result.data_type else { return result };
        *unsigned = true;
        if self != Self::Subtract {
            return result;
        }
        let checked = map("unsigned", [result.clone()], result.data_type.clone(), |[value]| match value.decimal() {
            below if below.is_negative() => Err(Code::OutOfRange.error("DECIMAL UNSIGNED value is out of range")),
            difference => Ok(Value::Decimal(difference)),
        });
        result.with_expr(checked.expr)
    }

    fn of_doubles(self, [left, right]: [Typed; 2]) -> Result<Typed> {
        let added = if self == Self::Divide { DIVISION_DIGITS } else { 0 };
        let decimals = fixed_decimals(&left).zip(fixed_decimals(&right)).map(|(left, right)| left.max(right) + added);
        Ok(map(self.name(), [double(left)?, double(right)?], double_type(decimals), move |[left, right]| {
            let (left, right) = (left.double(), right.double());
            checked_double(match self {
                Self::Add => left + right,
                Self::Subtract => left - right,
                Self::Multiply => left * right,
                _ if right == 0.0 => return Ok(Value::Null),
                Self::Remainder => left % right,
                Self::Divide | Self::IntegerDivide => left / right,
            })
        }))
    }
}

fn lacks_sign(value: &Typed) -> bool {
    is_unsigned(value) || matches!(value.data_type, ColumnType::Decimal { unsigned: true, .. })
}

/// The digits to which the server carries a quotient before it cuts it off: whole words, for each operand and in all.
fn quotient_scale(left: u8, right: u8) -> u8 {
    let in_words = |scale: u8| scale.next_multiple_of(WORD_DIGITS);
    in_words((in_words(left) + in_words(right)).max(left + right + DIVISION_DIGITS))
}

/// In the server, `UNIX_TIMESTAMP` has a word of digits after the point, or none where they would be zeros.
fn divide_seconds(seconds: Typed, divisor: Typed) -> Result<Typed> {
    let whole = integer(seconds.clone())?;
    let digits = Digits::of(&seconds).ok_or_else(out_of_range)?;
    let seconds = decimal::rescale(seconds, Digits { scale: WORD_DIGITS, ..digits })?;
    let fine = Arithmetic::Divide.apply(seconds.clone(), divisor.clone())?;
    let Some(result) = Digits::of(&fine) else { return Ok(fine) };
    let padded = decimal::rescale(whole.clone(), Digits { scale: WORD_DIGITS, ..digits })?;
    let is_whole = logic::binary(padded.expr, Operator::Eq, seconds.expr);
    let coarse = decimal::rescale(Arithmetic::Divide.apply(whole, divisor)?, result)?;
    Ok(fine.with_expr(logic::case([(is_whole, coarse.expr)], fine.expr.clone())))
}

/// Of a function of one number, to which a date, a time or a hexadecimal literal is a double.
fn sole_operand(value: Typed) -> Result<Typed> {
    let (is_double, value) = (value.is_temporal() || value.form == Form::HexLiteral, numeric(value)?);
    Ok(if is_double { widen(double(value.clone())?, double_type(fixed_decimals(&value))) } else { value })
}

pub(crate) fn negate(value: Typed) -> Result<Typed> {
    refuse_any(&[(value.is_temporal(), "the opposite of a date or a time")])?;
    let value = sole_operand(value)?;
    // A constant whose opposite may be no BIGINT becomes a decimal.
    let stays_integer = value.constant().is_none_or(|constant| (0..=1 << 63).contains(&constant.integer()));
    match Digits::of(&value) {
        Some(_) if value.is_integer() && stays_integer => {
            Ok(map("negate", [value], BIGINT, |[value]| checked_integer(Some(-value.integer()), false)))
        }
        Some(digits) => map_to_decimal("negate", [value], digits, |[value]| Ok(Some(-value.decimal()))),
        None => {
            let result = double_type(fixed_decimals(&value));
            Ok(map("negate", [value], result, |[value]| Ok(Value::Double(-value.double()))))
        }
    }
}

pub(super) fn absolute(value: Typed) -> Result<Typed> {
    let value = sole_operand(value)?;
    match Digits::of(&value) {
        Some(_) if value.is_integer() => {
            let unsigned = is_unsigned(&value);
            let result = integer_type(unsigned);
            Ok(map("abs", [value], result, move |[value]| checked_integer(Some(value.integer().abs()), unsigned)))
        }
        Some(_) if lacks_sign(&value) => Ok(Typed { form: Form::Computed, ..value.passed_on() }),
        Some(digits) => map_to_decimal("abs", [value], digits, |[value]| Ok(Some(value.decimal().wrapping_abs()))),
        None => {
            let result = double_type(fixed_decimals(&value));
            Ok(map("abs", [value], result, |[value]| Ok(Value::Double(value.double().abs()))))
        }
    }
}

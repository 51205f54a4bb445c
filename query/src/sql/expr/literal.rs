//! Constants.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::lit;
use rowback_formats::{Collation, ColumnBuilder, ColumnType, Value};

use super::{BIGINT, BINARY, Coercibility, DOUBLE, Form, Typed, UNSIGNED, decimal, text_type};
use crate::Result;
use crate::sql::refusal::invalid;

pub(crate) fn stored(value: &Value, data_type: ColumnType) -> Result<Typed> {
    let mut column = ColumnBuilder::new(&data_type);
    column.push(value);
    Ok(Typed::new(lit(ScalarValue::try_from_array(&column.finish()?, 0)?), data_type))
}

pub(crate) fn null() -> Typed {
    Typed::new(lit(ScalarValue::BinaryView(None)), BINARY).with_coercibility(Coercibility::Null)
}

pub(crate) fn null_of(data_type: &ColumnType) -> Result<Typed> {
    stored(&Value::Null, data_type.clone())
}

pub(crate) fn integer(value: i64) -> Typed {
    Typed::new(lit(value), BIGINT)
}

/// `collation` is of a character set that is stored as UTF-8.
pub(crate) fn text(value: &str, collation: &Collation) -> Typed {
    let expr = lit(ScalarValue::Utf8View(Some(value.to_owned())));
    Typed::new(expr, text_type(collation)).with_coercibility(Coercibility::Literal)
}

/// An unsigned number as it is written: an integer if it fits one, and approximate only with an exponent.
pub(crate) fn number(written: &str) -> Result<Typed> {
    if let Ok(value) = written.parse::<i64>() {
        Ok(integer(value))
    } else if let Ok(value) = written.parse::<u64>() {
        Ok(Typed::new(lit(value), UNSIGNED))
    } else if written.contains(['e', 'E']) {
        let value = written.parse::<f64>().ok().filter(|value| value.is_finite());
        Ok(Typed::new(lit(value.ok_or_else(|| invalid(format!("{written} is out of the range of DOUBLE")))?), DOUBLE))
    } else {
        decimal::parse(written).ok_or_else(|| invalid(format!("{written} is out of the range of DECIMAL")))
    }
}

/// The digits of `0x…` or `X'…'`, at four bits each, or of `b'…'`, at one.
pub(crate) fn digits(written: &str, bits_per_digit: u32) -> Result<Typed> {
    let radix = 1 << bits_per_digit;
    let bytes = written.as_bytes().rchunks(8 / bits_per_digit as usize).rev().map(|digits| {
        digits.iter().try_fold(0, |byte, digit| Some(byte * radix + char::from(*digit).to_digit(radix)?))
    });
    let bytes: Option<Vec<_>> = bytes.map(|byte| byte.map(|byte| byte as u8)).collect();
    let bytes = bytes.ok_or_else(|| invalid(format!("'{written}' is not a number in base {radix}")))?;
    let value = Typed::new(lit(ScalarValue::BinaryView(Some(bytes))), BINARY);
    Ok(Typed { form: Form::HexLiteral, coercibility: Coercibility::Literal, ..value })
}

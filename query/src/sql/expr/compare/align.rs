//! Which type two values are compared as.

use datafusion::arrow::datatypes::i256;
use rowback_formats::literal::coerce;
use rowback_formats::{Charset, ColumnType, IntWidth, Literal, TimeZone, Value};

use crate::Result;
use crate::sql::expr::collation::Claim;
use crate::sql::expr::decimal::{self, Digits};
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{DOUBLE, Form, Locale, Typed, json, literal, number, string, temporal};
use crate::sql::refusal::unsupported;

/// Converts both to the type that they are compared as.
pub(super) fn align(left: Typed, right: Typed, locale: &Locale) -> Result<[Typed; 2]> {
    let operands = [left, right];
    for operand in &operands {
        if let ColumnType::Geometry { .. } | ColumnType::Vector { .. } = operand.data_type {
            return Err(unsupported(format!("comparing {}", operand.type_name())));
        }
    }
    if operands.iter().any(|operand| operand.data_type == ColumnType::Json) {
        if operands.iter().any(|operand| operand.form.is_converted() && operand.data_type != ColumnType::Json) {
            return Err(unsupported("comparing JSON with a value made from another type"));
        }
        Claim::settled(operands.iter().filter(|operand| operand.is_string()), locale)?;
        if has_stored_constant(&operands) {
            return Err(unsupported("comparing constant JSON with a BIGINT or YEAR column"));
        }
        let [left, right] = operands.map(|operand| json::compared(operand, locale));
        Ok([left?, right?])
    } else if let Some(own) = operands.iter().find(|operand| matches!(operand.data_type, ColumnType::Identifier(_))) {
        let [left, right] = operands.each_ref().map(|operand| as_identifier(operand, &own.data_type));
        Ok([left?, right?])
    } else if operands.iter().any(Typed::is_temporal) {
        temporal::align(operands, locale)
    } else if operands.iter().all(Typed::is_string) {
        string::align(operands, locale)
    } else {
        let [left, right] = operands;
        align_numbers(left, right)
    }
}

/// Whether the server stores one in the other's type before it compares them, whatever that loses.
fn has_stored_constant(operands: &[Typed; 2]) -> bool {
    let is_wide =
        |value: &Typed| matches!(value.data_type, ColumnType::Integer { width: IntWidth::Big, .. } | ColumnType::Year);
    operands.iter().any(|it| it.form == Form::Column && is_wide(it))
        && operands.iter().any(|it| it.constant().is_some())
}

/// MariaDB reads a string that is compared with a UUID or an address as one.
fn as_identifier(value: &Typed, data_type: &ColumnType) -> Result<Typed> {
    if value.data_type == *data_type {
        return Ok(value.clone());
    }
    let refusal = format!("comparing a UUID or an address with {} that does not spell one", value.type_name());
    let (ColumnType::Text { .. }, result) = (&value.data_type, data_type.clone()) else {
        return Err(unsupported(refusal));
    };
    Ok(map(&format!("to_identifier[{data_type:?}]"), [value.clone()], data_type.clone(), move |[text]| {
        let literal = Literal::String { bytes: text.bytes().into(), charset: Charset::Utf8mb4 };
        coerce(&literal, &result, &TimeZone::UTC).map(Value::into_owned).map_err(|_| unsupported(&refusal))
    }))
}

fn align_numbers(left: Typed, right: Typed) -> Result<[Typed; 2]> {
    if let Some(constant) = constant_in_type_of(&left, &right)? {
        return Ok([left, constant]);
    }
    let operands = [number::numeric(left)?, number::numeric(right)?];
    let [left, right] = match (operands.each_ref().map(Digits::of), number::common_integer(&operands)) {
        (_, Some(common)) => operands.map(|operand| Ok(number::widen(operand, common.clone()))),
        ([Some(left), Some(right)], _) => operands.map(|operand| decimal::rescale(operand, left.widest(right))),
        _ => operands.map(number::double),
    };
    Ok([left?, right?])
}

/// A constant in the type of the exact number that it is compared with, if it fits without loss. The other side is
/// then left as it is stored, for a scan to look up.
fn constant_in_type_of(value: &Typed, constant: &Typed) -> Result<Option<Typed>> {
    if value.data_type == ColumnType::Year && constant.constant().is_some() {
        // The server reads some small constants as years of two digits.
        let year = number::double(constant.clone())?.constant();
        if matches!(year, Some(Value::Double(year)) if year < 100.0 && (year != 0.0 || constant.is_string())) {
            return Err(unsupported("comparing a YEAR with a constant below 100"));
        }
    }
    let Some(digits) = Digits::of(value) else { return Ok(None) };
    // Only for a column does the server read text or a double as an exact number.
    let exact = match (&constant.data_type, constant.constant()) {
        (ColumnType::Text { .. }, _) if value.form == Form::Column => {
            string::constant_text(constant).and_then(|text| decimal::parse(&text))
        }
        (&DOUBLE, Some(Value::Double(double))) if value.form == Form::Column && double.fract() == 0.0 => {
            decimal::parse(&format!("{double:.0}"))
        }
        _ => Some(constant.clone()),
    };
    let fitted = exact.and_then(|exact| {
        let unscaled = exact.constant().filter(|constant| *constant != Value::Null)?.decimal();
        let factor = decimal::power_of_ten(digits.scale.checked_sub(Digits::of(&exact)?.scale)?);
        fit(unscaled.checked_mul(factor)?, &value.data_type)
    });
    fitted.map(|fitted| literal::stored(&fitted, value.data_type.clone())).transpose()
}

fn fit(unscaled: i256, data_type: &ColumnType) -> Option<Value<'static>> {
    match *data_type {
        ColumnType::Decimal { precision, .. } => {
            (unscaled.wrapping_abs() < decimal::power_of_ten(precision)).then_some(Value::Decimal(unscaled))
        }
        ColumnType::Integer { unsigned, .. } => {
            let count = 1i128 << (8 * data_type.arrow_type().primitive_width()?);
            let range = if unsigned { 0..count } else { -count / 2..count / 2 };
            number::checked_integer(unscaled.to_i128().filter(|value| range.contains(value)), unsigned).ok()
        }
        _ => None,
    }
}

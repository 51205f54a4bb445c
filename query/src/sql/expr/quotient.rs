//! Quotients that the server carries to more digits than a DECIMAL holds, such as that of two `DECIMAL(65,30)`.
//!
//! They are cut off at [`SCALE`], which changes neither how they are rounded nor how they compare with a stored number.

use datafusion::arrow::datatypes::i256;
use rowback_formats::Value;

use super::Typed;
use super::decimal::{Digits, MAX_PRECISION, MAX_SCALE, divide_rounding, map_to_decimal, out_of_range, power_of_ten};
use super::kernel::Operand;
use crate::Result;
use crate::sql::refusal::{refuse_any, unsupported};

/// No other quotient has it, as theirs are whole words. A product that has it is held to the same, stricter rules.
const SCALE: u8 = 46;
/// The digits that the server keeps of a product.
const PRODUCT_SCALE: u8 = 36;
/// A larger factor would bring up the digits that were cut off.
const FACTOR_DIGITS: u8 = 6;

pub(super) fn is_cut(digits: Digits) -> bool {
    digits.scale == SCALE
}

pub(super) fn divide(operands: [Typed; 2], left: Digits, right: Digits, shown_scale: u8) -> Result<Typed> {
    let shift =
        (SCALE + right.scale).checked_sub(left.scale).filter(|_| !is_cut(right) && (!is_cut(left) || right.scale == 0));
    let shift = shift.ok_or_else(|| unsupported("dividing with so many digits after the point, without ROUND,"))?;
    let digits = Digits { whole: MAX_PRECISION - SCALE, scale: SCALE, shown_scale };
    let hidden_unit = power_of_ten(SCALE - MAX_SCALE);
    map_to_decimal("cut_quotient", operands, digits, move |[left, right]| {
        let Some((quotient, rest)) = long_division(left.decimal(), right.decimal(), shift)? else { return Ok(None) };
        let seems_exact = shift > 0 && rest != i256::ZERO && quotient % hidden_unit == i256::ZERO;
        refuse_any(&[(seems_exact, "a quotient whose last digits lie so far after the point")])?;
        Ok(Some(quotient))
    })
}

/// To `shift` more places, with the remainder. `None` for a division by zero.
pub(super) fn long_division(dividend: i256, divisor: i256, shift: u8) -> Result<Option<(i256, i256)>> {
    let Some(whole) = dividend.checked_div(divisor) else { return Ok(None) };
    // Ten digits at a time fit beside a DECIMAL's 65.
    let divided = (0..shift).step_by(10).try_fold((whole, dividend % divisor), |(quotient, rest), done| {
        let factor = power_of_ten((shift - done).min(10));
        let rest = rest.checked_mul(factor)?;
        Some((quotient.checked_mul(factor)?.checked_add(rest / divisor)?, rest % divisor))
    });
    divided.map(Some).ok_or_else(out_of_range)
}

/// The first is a cut quotient.
pub(super) fn multiply(operands: [Typed; 2], factor_scale: u8, shown_scale: u8) -> Result<Typed> {
    let digits = Digits { whole: MAX_PRECISION - PRODUCT_SCALE, scale: PRODUCT_SCALE, shown_scale };
    map_to_decimal("cut_product", operands, digits, move |[quotient, factor]: &[Value; 2]| {
        let product = product(quotient.decimal(), factor.decimal(), factor_scale);
        product.map(Some).ok_or_else(|| unsupported("multiplying so long a quotient by so many digits, without ROUND,"))
    })
}

/// `None` where the digits that were cut off could show.
fn product(quotient: i256, mut factor: i256, mut scale: u8) -> Option<i256> {
    let ten = i256::from(10);
    while scale > 0 && factor % ten == i256::ZERO {
        (factor, scale) = (factor / ten, scale - 1);
    }
    let unit = power_of_ten(SCALE - PRODUCT_SCALE + scale);
    let [least, most] = [quotient, quotient + quotient.signum()].map(|bound| Some(bound.checked_mul(factor)? / unit));
    let shown = |product| divide_rounding(product, power_of_ten(PRODUCT_SCALE - MAX_SCALE));
    least.filter(|least| {
        factor.wrapping_abs() <= power_of_ten(FACTOR_DIGITS + scale) && Some(shown(*least)) == most.map(shown)
    })
}

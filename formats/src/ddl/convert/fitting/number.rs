//! Values that become numbers.

use super::Fitting;
use crate::literal::coerce;
use crate::text::write_decimal;
use crate::{ColumnType, Literal, TimeZone, Value};

impl Fitting<'_> {
    pub(super) fn number(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let numeral = self.numeral(value)?;
        let is_negative = numeral.starts_with('-');
        match (self.from, self.to) {
            (ColumnType::Integer { .. }, ColumnType::Year) => self.store(&numeral).or(self.if_lax(Value::UInt(0))),
            (_, ColumnType::Year) => self.store(&numeral).filter(|year| {
                matches!(year, Value::UInt(1901..)) && numeral.len() == 4 && !numeral.contains(['.', 'e'])
            }),
            // MySQL may keep the bits, whatever the new digits.
            (ColumnType::Float { .. }, ColumnType::Float { .. })
            | (ColumnType::Double { .. }, ColumnType::Double { .. })
                if !self.context.is_mariadb() =>
            {
                self.store(&numeral).filter(|stored| stored == value)
            }
            // Such a number overflows on its way to an integer.
            (from, ColumnType::Integer { .. })
                if !matches!(from, ColumnType::Integer { .. })
                    && numeral.parse::<f64>().ok()?.abs() >= i64::MAX as f64 =>
            {
                None
            }
            // MariaDB cuts such a fraction where it would round any other.
            (ColumnType::Text { .. }, ColumnType::Integer { .. })
                if self.context.is_mariadb() && numeral.contains('.') =>
            {
                None
            }
            _ => self.store(&numeral).or_else(|| self.store(&self.if_lax(self.limit(is_negative))??)),
        }
    }

    fn store(&self, numeral: &str) -> Option<Value<'static>> {
        coerce(&Literal::Number(numeral.into()), self.to, &TimeZone::UTC).ok().map(Value::into_owned)
    }

    /// A literal that is stored as the value is.
    fn numeral(&self, value: &Value<'_>) -> Option<String> {
        match (self.from, value) {
            (ColumnType::Integer { .. }, Value::Int(number)) => Some(number.to_string()),
            (ColumnType::Integer { .. } | ColumnType::Year, Value::UInt(number)) => Some(number.to_string()),
            (ColumnType::Date | ColumnType::DateTime { precision: 0 } | ColumnType::Timestamp { precision: 0 }, _) => {
                Some(self.printed(value)?.replace(['-', ' ', ':'], ""))
            }
            (ColumnType::Enum { .. } | ColumnType::Set { .. } | ColumnType::Bit { .. }, Value::UInt(number)) => {
                Some(i64::try_from(*number).ok()?.to_string())
            }
            (ColumnType::Decimal { scale, .. }, Value::Decimal(unscaled)) => {
                let mut text = Vec::new();
                write_decimal(&mut text, *unscaled, *scale);
                String::from_utf8(text).ok()
            }
            (_, Value::Float(real)) => Some(format!("{:e}", f64::from(*real))),
            (_, Value::Double(real)) => Some(format!("{real:e}")),
            (ColumnType::Text { .. }, _) => self.leading_numeral(&self.printed(value)?),
            _ => None,
        }
    }

    /// Text counts as the number that it starts with, or as 0.
    fn leading_numeral(&self, text: &str) -> Option<String> {
        let text = text.trim_matches(' ');
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let after_digits = |text| str::trim_start_matches(text, |character: char| character.is_ascii_digit());
        let rest = after_digits(unsigned);
        let rest = rest.strip_prefix('.').map_or(rest, after_digits);
        let numeral = &text[..text.len() - rest.len()];
        match numeral.bytes().any(|byte| byte.is_ascii_digit()) {
            true if rest.is_empty() => Some(numeral.into()),
            // Each type has its own way with exponents and with other blanks.
            true if rest.starts_with(['e', 'E']) => None,
            true => self.if_lax(numeral.into()),
            false
                if numeral.is_empty()
                    && !rest.starts_with(|first: char| first.is_control() || first.is_whitespace()) =>
            {
                self.if_lax("0".into())
            }
            false => None,
        }
    }

    /// The end of the type's range.
    fn limit(&self, is_lower: bool) -> Option<String> {
        let (precision, scale, unsigned) = match *self.to {
            ColumnType::Integer { width, unsigned, .. } => {
                let range = width.range(unsigned);
                return Some(if is_lower { range.start } else { range.end - 1 }.to_string());
            }
            ColumnType::Decimal { precision, scale, unsigned, .. }
            | ColumnType::Float { digits: Some((precision, scale)), unsigned, .. }
            | ColumnType::Double { digits: Some((precision, scale)), unsigned, .. } => (precision, scale, unsigned),
            _ => return None,
        };
        let nines = |count: u8| "9".repeat(count.into());
        let greatest = format!("0{}.{}", nines(precision.checked_sub(scale)?), nines(scale));
        Some(match (is_lower, unsigned) {
            (false, _) => greatest,
            (true, false) => format!("-{greatest}"),
            (true, true) => "0".into(),
        })
    }
}

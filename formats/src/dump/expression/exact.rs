//! Integer and decimal arithmetic.

use std::cmp::Ordering;
use std::fmt;

use crate::Literal;

/// The most digits after the point that a server keeps.
const MAX_SCALE: u32 = 30;
/// A server takes a string for a double, which is exact up to this many digits.
const MAX_STRING_DIGITS: usize = 7;

#[derive(Clone, Copy)]
pub(super) struct Exact {
    unscaled: i128,
    scale: u32,
}

impl Exact {
    /// `None` for a floating-point number, and for any string but that of a small integer.
    pub(super) fn of(literal: &Literal<'_>) -> Option<Self> {
        let text = match literal {
            Literal::Boolean(truth) => return Some(Self { unscaled: (*truth).into(), scale: 0 }),
            Literal::Number(text) => text,
            Literal::String { bytes, .. } if bytes.len() <= MAX_STRING_DIGITS && !bytes.contains(&b'.') => {
                str::from_utf8(bytes).ok()?
            }
            _ => return None,
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let unscaled = if fraction.is_empty() { whole.parse() } else { [whole, fraction].concat().parse() };
        Self::new(unscaled.ok()?, fraction.len().try_into().ok()?)
    }

    pub(super) fn is_zero(self) -> bool {
        self.unscaled == 0
    }

    pub(super) fn is_integer(self) -> bool {
        self.scale == 0
    }

    pub(super) fn add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        let scaled = |number: Self| number.unscaled.checked_mul(10i128.pow(scale - number.scale));
        Self::new(scaled(self)?.checked_add(scaled(other)?)?, scale)
    }

    pub(super) fn subtract(self, other: Self) -> Option<Self> {
        self.add(Self { unscaled: other.unscaled.checked_neg()?, ..other })
    }

    pub(super) fn multiply(self, other: Self) -> Option<Self> {
        Self::new(self.unscaled.checked_mul(other.unscaled)?, self.scale + other.scale)
    }

    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        Some(self.subtract(other)?.unscaled.cmp(&0))
    }

    fn new(unscaled: i128, scale: u32) -> Option<Self> {
        (scale <= MAX_SCALE).then_some(Self { unscaled, scale })
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (magnitude, unit) = (self.unscaled.unsigned_abs(), 10u128.pow(self.scale));
        write!(f, "{}{}", if self.unscaled < 0 { "-" } else { "" }, magnitude / unit)?;
        if self.is_integer() { Ok(()) } else { write!(f, ".{:01$}", magnitude % unit, self.scale as usize) }
    }
}

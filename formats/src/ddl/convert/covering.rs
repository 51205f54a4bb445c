//! A type that has room for the values of two others.

use super::widens;
use crate::{Charset, Collation, ColumnType, IntWidth, Sizing};

const WIDTHS: [IntWidth; 5] = [IntWidth::Tiny, IntWidth::Small, IntWidth::Medium, IntWidth::Int, IntWidth::Big];
const MAX_DECIMAL_DIGITS: u8 = 65;
const MAX_SET_LABELS: usize = 64;

impl ColumnType {
    /// Whether every value of this type is, as it is, one of `other`, however that stores it.
    pub fn fits_in(&self, other: &Self) -> bool {
        use ColumnType::{DateTime, Decimal, Integer};
        match (self, other) {
            (Integer { width, unsigned, .. }, Integer { width: new_width, unsigned: new_unsigned, .. }) => {
                if unsigned == new_unsigned { width <= new_width } else { *unsigned && width < new_width }
            }
            (Integer { unsigned, .. } | Decimal { unsigned, .. }, Decimal { unsigned: new_unsigned, .. }) => {
                let digits = self.exact_digits().zip(other.exact_digits());
                digits.is_some_and(|(old, new)| old.0 <= new.0 && old.1 <= new.1) && unsigned >= new_unsigned
            }
            (DateTime { precision }, DateTime { precision: new_precision }) => precision <= new_precision,
            _ => widens(self, other),
        }
    }

    /// One into which the values of both convert without loss: `other` if that will do, or else this one.
    pub fn covering(&self, other: &Self) -> Option<Self> {
        match () {
            () if self.fits_in(other) => Some(other.clone()),
            () if other.fits_in(self) => Some(self.clone()),
            () => other.grown_for(self).or_else(|| self.grown_for(other)),
        }
    }

    /// A type of this kind that has room for `other` as well.
    fn grown_for(&self, other: &Self) -> Option<Self> {
        use ColumnType::{Date, DateTime, Decimal, Double, Enum, Float, Integer, Json, Set, Text};
        let joined = |own: &[String], more: &[String]| {
            own.iter().chain(more.iter().filter(|it| !own.contains(it))).cloned().collect()
        };
        Some(match (self, other) {
            (Integer { .. } | Decimal { .. }, Integer { .. } | Decimal { .. }) => {
                let mut integers = WIDTHS.map(|width| Integer { width, unsigned: false, zerofill: None }).into_iter();
                let ((whole, scale), (other_whole, other_scale)) = self.exact_digits().zip(other.exact_digits())?;
                let (precision, scale) = (whole.max(other_whole) + scale.max(other_scale), scale.max(other_scale));
                let decimal = Decimal { precision, scale, unsigned: false, zerofill: false };
                integers
                    .find(|it| self.fits_in(it) && other.fits_in(it))
                    .or((precision <= MAX_DECIMAL_DIGITS).then_some(decimal))?
            }
            (Double { .. }, Float { .. } | Integer { .. }) | (DateTime { .. }, Date) => self.clone(),
            (Enum { labels, collation }, Enum { labels: more, .. }) => {
                Enum { labels: joined(labels, more), collation: collation.clone() }
            }
            (Set { labels, collation }, Set { labels: more, .. }) => {
                let labels: Vec<_> = joined(labels, more);
                (labels.len() <= MAX_SET_LABELS).then(|| Set { labels, collation: collation.clone() })?
            }
            (Text { collation, .. }, Json) => Text { sizing: Sizing::Large(4), collation: collation.clone() },
            (Text { sizing, collation }, _) => {
                let is_richer =
                    |it: &&Collation| it.charset() == Charset::Utf8mb4 && collation.charset() != Charset::Utf8mb4;
                let (collation, length) =
                    (other.collation().filter(is_richer).unwrap_or(collation).clone(), other.printed_length()?);
                let sizing = match (*sizing, other.sizing()) {
                    (own, _) if own.max_length() >= length && !matches!(own, Sizing::Fixed(_)) => own,
                    (_, Some(large @ Sizing::Large(_))) => large,
                    (own, _) => Sizing::Varying(own.max_length().max(length).try_into().ok()?),
                };
                Text { sizing, collation }
            }
            _ => return None,
        })
    }

    /// Before the point, and after it.
    fn exact_digits(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Integer { width, unsigned, .. } => Some((width.digits(unsigned), 0)),
            Self::Decimal { precision, scale, .. } => Some((precision - scale, scale)),
            _ => None,
        }
    }

    /// The most characters that a value has as text, for the types that convert to that.
    fn printed_length(&self) -> Option<u64> {
        match self {
            Self::Text { .. } | Self::Enum { .. } => self.max_characters(),
            Self::Integer { .. } => self.exact_digits().map(|(whole, _)| u64::from(whole) + 1).map(|it| it.min(20)),
            Self::Decimal { precision, .. } => Some(u64::from(*precision) + 3),
            Self::Date => Some(10),
            Self::Time { precision } | Self::DateTime { precision } => Some(20 + u64::from(*precision)),
            Self::Set { .. } => Some(self.max_characters()? + 1),
            _ => None,
        }
    }
}

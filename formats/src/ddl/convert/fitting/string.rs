//! Values that become text, bytes or labels.

use super::Fitting;
use crate::ddl::convert::assign;
use crate::literal::{Origin, find_label};
use crate::{Charset, ColumnType, Sizing, Value};

impl Fitting<'_> {
    pub(super) fn string(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let charset = self.to.charset();
        let sizing = self.to.sizing()?;
        let bytes = self.bytes_in(charset, value)?;
        let store = |bytes| assign(bytes, Charset::Binary, self.to, |value| value.clone().into_owned());
        // The server prints a real number with fewer digits, and MySQL cuts a large value at no sound place.
        let is_cut_otherwise = matches!(self.from, ColumnType::Float { .. } | ColumnType::Double { .. })
            || (self.from.is_large() && self.to.is_large());
        store(&bytes)
            .or_else(|| store(self.if_lax(start_that_fits(&bytes, sizing, charset)).filter(|_| !is_cut_otherwise)?))
    }

    fn bytes_in(&self, charset: Charset, value: &Value<'_>) -> Option<Vec<u8>> {
        match (self.from, value) {
            (ColumnType::Binary { .. }, Value::Bytes(bytes)) => {
                // The server pads or replaces bytes that are not text in the wide and the Asian sets.
                let is_taken_as_it_is = charset.max_bytes_per_char() == 1 || charset.is_stored_as_utf8();
                (is_taken_as_it_is && charset.is_well_formed(bytes)).then(|| bytes.to_vec())
            }
            (ColumnType::Text { collation, .. }, Value::Bytes(bytes))
                if charset == Charset::Binary || charset == collation.charset() =>
            {
                Some(collation.charset().own_bytes(bytes).ok()?.into())
            }
            (ColumnType::Enum { collation, .. } | ColumnType::Set { collation, .. }, _)
                if charset == Charset::Binary =>
            {
                self.encode(&self.printed(value)?, collation.charset())
            }
            (
                ColumnType::Bit { .. }
                | ColumnType::Geometry { .. }
                | ColumnType::Vector { .. }
                | ColumnType::Identifier(_),
                _,
            ) => None,
            _ => self.encode(&self.printed(value)?, charset),
        }
    }

    /// A character that the set lacks becomes a question mark.
    fn encode(&self, text: &str, charset: Charset) -> Option<Vec<u8>> {
        if let Ok(bytes) = charset.encode(text) {
            return Some(bytes.into());
        }
        // Of the Asian sets, a server may know characters that the tables here leave out.
        let is_fully_known = charset.max_bytes_per_char() == 1 || matches!(charset, Charset::Utf8mb3 | Charset::Ucs2);
        let replaced = self.if_lax(charset.replace_lacking(text)).filter(|_| is_fully_known)?;
        Some(charset.encode(&replaced).ok()?.into())
    }

    /// Text and labels go by the first label that is equal under the new collation, and integers by number.
    pub(super) fn labels(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let (ColumnType::Enum { labels, collation } | ColumnType::Set { labels, collation }) = self.to else {
            return None;
        };
        let is_set = matches!(self.to, ColumnType::Set { .. });
        let text = match self.from {
            ColumnType::Text { .. } | ColumnType::Enum { .. } | ColumnType::Set { .. } => self.printed(value)?,
            ColumnType::Integer { .. } => {
                let number: u64 = self.printed(value)?.parse().ok()?;
                let fits =
                    if is_set { number.unbounded_shr(labels.len() as u32) == 0 } else { number <= labels.len() as u64 };
                return fits.then_some(Value::UInt(number));
            }
            _ => return None,
        };
        // Text that is no label may be taken for a number.
        let may_be_number = text.trim_start().starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first));
        let missing = || self.if_lax(0).filter(|_| !may_be_number);
        let place = |label: &str| find_label(label, labels, collation, Origin::Typed);
        let text = collation.charset().trim_label(&text);
        collation.charset().encode(text).ok()?;
        Some(Value::UInt(match is_set {
            true if text.is_empty() => 0,
            true => text
                .split(',')
                .try_fold(0, |bits, label| Some(bits | place(label)?.map(|at| 1 << at).or_else(missing)?))?,
            false => place(text)?.map(|at| at as u64 + 1).or_else(missing)?,
        }))
    }
}

/// As many whole characters as there is room for.
fn start_that_fits(bytes: &[u8], sizing: Sizing, charset: Charset) -> &[u8] {
    let ends = charset.characters(bytes).scan(0, |end, character| {
        *end += character.len();
        Some(*end)
    });
    let end = match sizing {
        Sizing::Large(_) => ends.take_while(|end| *end <= sizing.capacity()).last(),
        _ => ends.take(sizing.capacity()).last(),
    };
    &bytes[..end.unwrap_or(0)]
}

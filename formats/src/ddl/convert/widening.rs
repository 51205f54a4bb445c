//! The changes of definition that leave every stored value as it is.

use crate::{Charset, Column, ColumnType, Sizing};

pub(in crate::ddl) fn keeps_values(from: &Column, to: &Column) -> bool {
    widens(&from.data_type, &to.data_type)
        && (to.nullable || !from.nullable)
        && (from.auto_increment || !to.auto_increment)
}

/// Whether every value of one type is a value of the other, with the same stored form.
pub(in crate::ddl) fn widens(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType::{
        Binary, Bit, Decimal, Double, Enum, Float, Geometry, Integer, Set, Text, Time, Timestamp, Vector,
    };
    if from.arrow_type() != to.arrow_type() {
        return false;
    }
    match (from, to) {
        (Integer { width, .. }, Integer { width: new_width, .. }) => width <= new_width,
        (Decimal { unsigned, .. }, Decimal { unsigned: new_unsigned, .. }) => unsigned >= new_unsigned,
        (Float { digits, unsigned, .. }, Float { digits: new_digits, unsigned: new_unsigned, .. })
        | (Double { digits, unsigned, .. }, Double { digits: new_digits, unsigned: new_unsigned, .. }) => {
            unsigned >= new_unsigned && (new_digits.is_none() || digits == new_digits)
        }
        (Bit { bits }, Bit { bits: new_bits }) => bits <= new_bits,
        (Time { .. }, Time { .. }) | (Timestamp { .. }, Timestamp { .. }) => from.precision() <= to.precision(),
        (Text { sizing, collation }, Text { sizing: new_sizing, collation: new_collation }) => {
            text_widens((*sizing, collation.charset()), (*new_sizing, new_collation.charset()))
        }
        (Binary { sizing }, Binary { sizing: Sizing::Fixed(length) }) => *sizing == Sizing::Fixed(*length),
        (Binary { sizing }, Binary { sizing: new_sizing }) => sizing.max_length() <= new_sizing.max_length(),
        (Enum { labels, .. }, Enum { labels: new_labels, .. })
        | (Set { labels, .. }, Set { labels: new_labels, .. }) => new_labels.starts_with(labels),
        (Geometry { .. }, Geometry { .. }) => true,
        (Vector { dimensions }, Vector { dimensions: new_dimensions }) => dimensions <= new_dimensions,
        _ => from == to,
    }
}

fn text_widens((from, charset): (Sizing, Charset), (to, new_charset): (Sizing, Charset)) -> bool {
    let has_same_bytes = charset == new_charset
        || matches!((charset, new_charset), (Charset::Ascii, _) | (Charset::Utf8mb3, Charset::Utf8mb4));
    let has_same_characters = matches!((charset, new_charset), (Charset::Latin1, Charset::Utf8mb3 | Charset::Utf8mb4));
    let fits = match to {
        // CHAR drops trailing spaces, which only another CHAR is sure to lack.
        Sizing::Fixed(length) => matches!(from, Sizing::Fixed(old_length) if old_length <= length),
        Sizing::Varying(length) => from.max_length() <= length.into(),
        Sizing::Large(_) if has_same_bytes => from.max_bytes(charset.max_bytes_per_char()) <= to.max_length(),
        Sizing::Large(_) => from.max_length() * u64::from(new_charset.max_bytes_per_char()) <= to.max_length(),
    };
    fits && (has_same_bytes || has_same_characters)
}

//! Reading a live server's values from the binary protocol.
//!
//! The session must have `character_set_results = NULL`, so that text comes in its column's own character set,
//! `time_zone = '+00:00'`, and `sql_mode = ''`, so that CHAR comes without its padding.

use mysql_common::Value as Wire;

use crate::ddl::quote_identifier;
use crate::literal::coerce;
use crate::temporal::{Date, DateTime, MICROS_PER_DAY, clock_micros};
use crate::{Charset, Column, ColumnBuilder, ColumnType, Literal, TimeZone, ValueError};

/// What to select so that the column's values arrive without loss.
pub fn select_expression(column: &Column) -> String {
    let name = quote_identifier(&column.name);
    match column.data_type {
        // A row that has taken an unsure label, since the server was asked for those, gives no number.
        _ if !column.unsure_labels.is_empty() => {
            let test = if matches!(column.data_type, ColumnType::Set { .. }) { "&" } else { "=" };
            let has_label =
                |place: &usize| format!("CAST({name} AS UNSIGNED) {test} {}", column.value_of_label(*place));
            let unsure: Vec<_> = column.unsure_labels.iter().map(has_label).collect();
            format!("IF({}, '', CAST({name} AS UNSIGNED))", unsure.join(" OR "))
        }
        // Labels hide the error value, and `name + 0` is a double, too short for a SET's 64 bits.
        ColumnType::Enum { .. } | ColumnType::Set { .. } => format!("CAST({name} AS UNSIGNED)"),
        // It would come in the connection's character set.
        ColumnType::Identifier(_) => format!("CAST({name} AS CHAR CHARACTER SET ascii)"),
        _ => name,
    }
}

/// Pushes one value of a column's [`select_expression`].
#[inline]
pub fn push(builder: &mut ColumnBuilder, value: &Wire, column_type: &ColumnType) -> Result<(), ValueError> {
    use ColumnType as Type;
    match (column_type, value) {
        (_, Wire::NULL) => builder.push_nulls(1),
        (Type::Integer { .. } | Type::Year | Type::Enum { .. } | Type::Set { .. }, Wire::Int(number)) => {
            builder.push_bits(*number as u64);
        }
        (Type::Integer { .. } | Type::Year | Type::Enum { .. } | Type::Set { .. }, Wire::UInt(number)) => {
            builder.push_bits(*number);
        }
        (Type::Enum { .. } | Type::Set { .. }, Wire::Bytes(digits)) => {
            let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
            builder.push_bits(number.ok_or(ValueError::HiddenLabel)?);
        }
        (Type::Float { .. }, Wire::Float(real)) => builder.push_bits(real.to_bits().into()),
        (Type::Double { .. }, Wire::Double(real)) => builder.push_bits(real.to_bits()),
        (Type::Text { collation, .. }, Wire::Bytes(bytes)) => builder.push_bytes(&collation.charset().to_stored(bytes)),
        (Type::Binary { .. } | Type::Json | Type::Geometry { .. } | Type::Vector { .. }, Wire::Bytes(bytes)) => {
            builder.push_bytes(bytes);
        }
        (Type::Identifier(_), Wire::Bytes(bytes)) => builder.push_bytes(bytes),
        (Type::Decimal { .. } | Type::Bit { .. }, Wire::Bytes(bytes)) => {
            let literal = Literal::String { bytes: bytes.into(), charset: Charset::Binary };
            builder.push(&coerce(&literal, column_type, &TimeZone::UTC)?);
        }
        (Type::Date, &Wire::Date(year, month, day, ..)) => builder.push_bits(Date { year, month, day }.encode() as u64),
        (Type::Timestamp { .. }, Wire::Date(0, 0, 0, ..)) => builder.push_bits(0),
        (
            Type::DateTime { .. } | Type::Timestamp { .. },
            &Wire::Date(year, month, day, hours, minutes, seconds, micros),
        ) => {
            let micros_of_day = clock_micros(hours.into(), minutes.into(), seconds.into(), micros);
            builder.push_bits(DateTime { date: Date { year, month, day }, micros_of_day }.encode() as u64);
        }
        (Type::Time { .. }, &Wire::Time(negative, days @ 0..35, hours, minutes, seconds, micros)) => {
            let length =
                i64::from(days) * MICROS_PER_DAY + clock_micros(hours.into(), minutes.into(), seconds.into(), micros);
            builder.push_bits(if negative { -length } else { length } as u64);
        }
        _ => return Err(ValueError::WrongKind),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cells;
    use crate::testing::{column_type, stored};

    #[test]
    fn a_value_from_the_wire_equals_the_same_value_from_a_dump() {
        let cases = [
            ("mediumint", Wire::Int(-5), "-5"),
            ("decimal(6,2) zerofill", Wire::Bytes(b"0001.50".into()), "1.5"),
            ("bit(9)", Wire::Bytes(vec![1, 1]), "257"),
            ("text charset latin1", Wire::Bytes(vec![0x80]), "'€'"),
            ("enum('a','b')", Wire::Int(2), "'b'"),
            ("date", Wire::Date(2021, 0, 9, 0, 0, 0, 0), "'2021-00-09'"),
            ("datetime", Wire::Date(0, 0, 0, 0, 0, 0, 0), "0"),
            ("timestamp null", Wire::Date(0, 0, 0, 0, 0, 0, 0), "0"),
            ("time(1)", Wire::Time(true, 34, 22, 59, 58, 500_000), "'-838:59:58.5'"),
        ];
        for (declaration, wire, literal) in cases {
            let column_type = column_type(declaration);
            let mut builder = ColumnBuilder::new(&column_type);
            push(&mut builder, &wire, &column_type).unwrap();
            let array = builder.finish().unwrap();
            assert_eq!(Some(Cells::new(&array).unwrap().get(0)), stored(declaration, literal), "{declaration}");
        }
    }
}

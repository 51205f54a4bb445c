//! Converting values. The expected ones are what MySQL 8.4 and MariaDB 10.11 made of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};

use super::*;
use crate::ddl::convert;
use crate::text::write_text;
use crate::{Cells, Column, ColumnBuilder, TimeZone};

/// A column whose `fill` is the literal's value.
fn column(definition: &str, literal: &str) -> Column {
    let added = alter(&table("(id INT)", &mysql()), &format!("ADD c {definition} DEFAULT ({literal})"), &mysql());
    added.def.columns[1].clone()
}

fn converted(from: &str, literal: &str, to: &str) -> Result<String, DdlError> {
    let (from, to) = (column(from, literal), column(to, "NULL"));
    let mut builder = ColumnBuilder::new(&from.data_type);
    builder.push(from.fill.as_ref().unwrap());
    let values = convert(&builder.finish().unwrap(), &from, &to)?;
    assert_eq!(*values.data_type(), to.data_type.arrow_type());
    let mut text = Vec::new();
    write_text(&mut text, &Cells::new(&values).unwrap().get(0), &to.data_type, &TimeZone::UTC).unwrap();
    Ok(String::from_utf8_lossy(&text).into())
}

#[test]
fn values_that_fit_become_what_the_server_makes_of_them() {
    for (from, literal, to, expected) in [
        ("TINYINT UNSIGNED", "255", "INT", "255"),
        ("BIGINT", "-8388608", "MEDIUMINT", "-8388608"),
        ("DECIMAL(5,2)", "-1.25", "DECIMAL(65,30)", "-1.250000000000000000000000000000"),
        ("DECIMAL(5,2)", "3", "TINYINT", "3"),
        ("FLOAT", "0.1", "DOUBLE", "0.10000000149011612"),
        ("INT(5) ZEROFILL", "7", "CHAR(5)", "00007"),
        ("VARCHAR(5)", "'12'", "INT", "12"),
        ("VARCHAR(5)", "'a '", "CHAR(5)", "a"),
        ("VARCHAR(5)", "'é'", "TEXT CHARSET ucs2", "é"),
        ("CHAR(2) CHARSET latin1", "'é'", "BINARY(2)", "\u{fffd}\0"),
        ("TEXT", "'{\"b\":1,\"a\":2}'", "JSON", "{\"a\": 2, \"b\": 1}"),
        ("DATE", "'0000-00-00'", "DATETIME(1)", "0000-00-00 00:00:00.0"),
        ("DATETIME(6)", "'2020-01-02'", "DATE", "2020-01-02"),
        ("ENUM('low', 'high')", "'high'", "ENUM('high', 'middle', 'low')", "high"),
        ("SET('r', 'w', 'x')", "'r,x'", "SET('x', 'new', 'r')", "x,r"),
        ("POINT", "NULL", "INT", "NULL"),
    ] {
        assert_eq!(converted(from, literal, to).as_deref(), Ok(expected), "{literal} from {from} to {to}");
    }
}

#[test]
fn values_that_would_be_rounded_clipped_or_replaced_are_refused() {
    for (from, literal, to) in [
        ("INT", "128", "TINYINT"),
        ("INT", "-1", "BIGINT UNSIGNED"),
        ("INT", "16777217", "FLOAT"),
        ("INT", "NULL", "INT NOT NULL"),
        ("INT", "0", "INT AUTO_INCREMENT"),
        ("DECIMAL(6,3)", "2.349", "DECIMAL(4,1)"),
        ("DECIMAL(6,3)", "100", "DECIMAL(5,3)"),
        ("DOUBLE", "0.1", "FLOAT"),
        ("VARCHAR(9)", "'abcd'", "VARCHAR(3)"),
        ("VARCHAR(9)", "'żółw'", "VARCHAR(9) CHARSET latin1"),
        ("VARCHAR(9)", "'1.5'", "INT"),
        ("VARBINARY(9)", "0xff", "TEXT"),
        ("DATETIME(6)", "'2020-01-02 03:04:05.5'", "DATETIME"),
        ("DATETIME", "'2020-01-02 03:04:05'", "TIMESTAMP"),
        ("DATE", "'2020-00-00'", "DATETIME"),
        ("TIME(3)", "'-00:00:00.5'", "TIME"),
        ("ENUM('a', 'b')", "'b'", "ENUM('a', 'c')"),
    ] {
        let result = converted(from, literal, to);
        assert!(matches!(result, Err(DdlError::Conversion { .. })), "{literal} from {from} to {to}: {result:?}");
    }
}

#[test]
fn a_widened_column_shares_its_array() {
    let values: ArrayRef = Arc::new(StringViewArray::from(vec!["é"]));
    let result = convert(&values, &column("CHAR(1) CHARSET latin1", "NULL"), &column("TEXT", "NULL"));
    assert!(Arc::ptr_eq(&result.unwrap(), &values));
}

#[test]
fn no_set_covers_more_labels_than_it_has_bits() {
    let set = |prefix: &str, count: u32| {
        let labels: Vec<_> = (0..count).map(|number| format!("'{prefix}{number}'")).collect();
        column(&format!("SET({})", labels.join(",")), "NULL").data_type
    };
    assert!(set("a", 32).covering(&set("b", 32)).is_some());
    assert_eq!(set("a", 32).covering(&set("b", 33)), None);
}

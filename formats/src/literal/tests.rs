//! The expected values are those that both MySQL 8.4 and MariaDB 10.11 store.

use super::*;
use crate::testing::{column_type, stored};
use crate::text::write_text;

#[track_caller]
fn assert_stores(declaration: &str, cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let value = stored(declaration, sql).unwrap_or_else(|| panic!("{declaration} refuses {sql}"));
        let mut text = Vec::new();
        write_text(&mut text, &value, &column_type(declaration), &TimeZone::UTC).unwrap();
        assert_eq!(String::from_utf8_lossy(&text), *expected, "{sql} as {declaration}");
    }
}

#[track_caller]
fn assert_refuses(declaration: &str, cases: &[&str]) {
    for sql in cases {
        assert_eq!(stored(declaration, sql), None, "{sql} as {declaration}");
    }
}

#[test]
fn integers_round_by_the_kind_of_literal() {
    assert_stores(
        "tinyint",
        &[("2.5", "3"), ("-2.5", "-3"), ("2.5e0", "2"), ("'2.5e0'", "3"), ("-128", "-128"), ("TRUE", "1")],
    );
    assert_stores(
        "bigint unsigned",
        &[("18446744073709551615", "18446744073709551615"), ("b'101'", "5"), ("0xff", "255")],
    );
    assert_refuses("tinyint", &["128", "127.5", "'1x'", "''", "x'31'"]);
    assert_refuses("bigint unsigned", &["-1", "18446744073709551616", "1e400"]);
}

#[test]
fn decimals_round_half_away_from_zero_within_their_precision() {
    assert_stores("decimal(6,2)", &[("1.005", "1.01"), ("-1.005e0", "-1.01"), ("-0.001", "0.00"), ("'1e2'", "100.00")]);
    let widest = format!("-{}.{}", "9".repeat(35), "9".repeat(30));
    assert_stores("decimal(65,30)", &[(&widest, &widest)]);
    assert_refuses("decimal(65,30)", &[&format!("{widest}5"), "'1e9999'"]);
    assert_refuses("decimal(6,2)", &["9999.995"]);
    assert_refuses("decimal(6,2) unsigned", &["-1"]);
}

#[test]
fn reals_keep_their_declared_digits() {
    assert_stores("float(7,2)", &[("1.005", "1.00"), ("99999.994", "99999.99")]);
    assert_stores("double", &[("-0", "0"), (".5", "0.5")]);
    assert_refuses("float", &["3.5e38", "'inf'", "'nan'"]);
    assert_refuses("float(7,2)", &["100000"]);
}

#[test]
fn year_zero_is_told_from_2000_by_its_spelling() {
    assert_stores("year", &[("0", "0000"), ("'0000'", "0000"), ("'0'", "2000"), ("69", "2069"), ("70", "1970")]);
    assert_refuses("year", &["1900", "2156"]);
}

#[test]
fn dates_are_read_in_each_format_and_may_be_partial() {
    assert_stores(
        "date",
        &[("'27/1/2'", "2027-01-02"), ("991231", "1999-12-31"), ("0", "0000-00-00"), ("'2027-02-30'", "2027-02-30")],
    );
    assert_stores(
        "datetime(2)",
        &[("'2027-00-02T3:4:5.254'", "2027-00-02 03:04:05.25"), ("20270102142526", "2027-01-02 14:25:26.00")],
    );
    assert_refuses("date", &["'2027-13-01'", "'2027-01-021'", "'2027-01-02 23:59:59.9'"]);
}

#[test]
fn what_the_two_families_store_differently_is_refused() {
    assert_refuses(
        "datetime",
        &["'2027-01-02 03:04:05.5'", "'2027-01-02 03:04:05.4999995'", "'2027-01-02 03:04:05+08:00'"],
    );
    assert_refuses("timestamp null", &["'2038-01-19 03:14:08'", "'1970-01-01 00:00:00'", "'2027-02-30'"]);
    assert_refuses("time(3)", &["'838:59:59.4'"]);
}

#[test]
fn times_may_be_negative_and_longer_than_a_day() {
    assert_stores(
        "time(2)",
        &[("'-838:59:59'", "-838:59:59.00"), ("'1 2:3'", "26:03:00.00"), ("-1234.25", "-00:12:34.25")],
    );
    assert_refuses("time", &["'839:00:00'", "'10:60'"]);
}

#[test]
fn a_timestamp_that_a_zone_skips_or_repeats_is_refused() {
    let paris = TimeZone::parse("europe/paris").unwrap();
    let instant = |text: &str| {
        let literal = Literal::String { bytes: text.as_bytes().into(), charset: Charset::Ascii };
        coerce(&literal, &ColumnType::Timestamp { precision: 0 }, &paris)
            .map(Value::into_owned)
            .map_err(|error| error.to_string())
    };
    assert_eq!(instant("2022-07-01 02:00:00"), Ok(Value::Int(1_656_633_600_000_000)));
    assert_eq!(
        instant("2022-10-30 02:30:00"),
        Err("2022-10-30 02:30:00 occurs twice in the time zone Europe/Paris".into())
    );
    assert!(instant("2022-03-27 02:30:00").is_err());
}

#[test]
fn strings_are_padded_trimmed_and_converted_as_their_column_requires() {
    assert_stores("char(4)", &[("'ab  '", "ab"), ("'éééé   '", "éééé"), ("1.50", "1.50"), ("007", "7")]);
    assert_stores("varchar(4)", &[("'ab    '", "ab  "), ("_latin1 x'e9'", "é")]);
    assert_stores("binary(4)", &[("'ab'", "ab\0\0")]);
    assert_stores("varchar(2) charset latin1", &[("'€é'", "€é"), ("x'c3a9'", "Ã©")]);
    assert_eq!(stored("char(2) charset ucs2", "'† '"), Some(Value::Bytes(b"\x20\x20".into())));
    assert_refuses("varchar(4)", &["'abcde'", "x'ff'", "1e2"]);
    assert_refuses("text charset utf8mb3", &["'🙂'"]);
    assert_refuses("text charset latin1", &["'数'"]);
}

#[test]
fn a_string_is_a_label_before_it_is_a_number() {
    let number = |sql| stored("enum('2','','1','B')", sql);
    assert_eq!(["'1'", "1", "''", "0", "'4'", "'b '"].map(number), [3, 1, 2, 0, 4, 4].map(|n| Some(Value::UInt(n))));
    assert_eq!(stored("enum('a')", "''"), Some(Value::UInt(0)));
    assert_stores("set('a','B','1')", &[("'b,a'", "a,B"), ("'1'", "1"), ("'3'", "a,B"), ("1", "a"), ("''", "")]);
    assert_refuses("enum('a') collate utf8mb4_bin", &["'A'", "2"]);
    assert_refuses("set('a')", &["'a,x'", "2"]);
}

#[test]
fn bits_come_from_numbers_or_bytes() {
    assert_eq!(
        ["257", "b'100000001'", "x'0101'"].map(|sql| stored("bit(9)", sql)),
        [const { Some(Value::UInt(257)) }; 3]
    );
    assert_eq!(stored("bit(9)", "'1'"), Some(Value::UInt(49)));
    assert_refuses("bit(9)", &["512"]);
}

#[test]
fn a_label_with_an_earlier_twin_is_refused() {
    assert_stores("enum('A','a')", &[("'A'", "A"), ("2", "a")]);
    assert_stores("enum('A','a') collate utf8mb4_bin", &[("'a'", "a")]);
    assert_refuses("enum('A','a')", &["'a'"]);
    assert_refuses("set('A','a')", &["'a'"]);
}

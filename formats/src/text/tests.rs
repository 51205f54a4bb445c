//! The expected text is what MySQL 8.4 sends.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::testing::{column_type, stored};

fn text(declaration: &str, value: &Value<'_>, zone: &str) -> String {
    let mut out = Vec::new();
    write_text(&mut out, value, &column_type(declaration), &zone.parse().unwrap()).unwrap();
    String::from_utf8(out).unwrap()
}

fn literal(declaration: &str, value: &Value<'_>) -> String {
    let mut out = Vec::new();
    write_literal(&mut out, value, &column_type(declaration), &TimeZone::UTC).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn numbers_have_the_servers_digits_exponents_and_zeros() {
    let cases = [
        ("float", "7.654321", "7.65432"),
        ("float", "16777213", "16777200"),
        ("float", "-1.1754944e-38", "-1.17549e-38"),
        ("double", "1e14", "100000000000000"),
        ("double", "1e15", "1e15"),
        ("double", "1234567890123456.7", "1234567890123456.8"),
        ("double", "1e-15", "0.000000000000001"),
        ("double", "1.5e-16", "1.5e-16"),
        ("double", "5e-324", "5e-324"),
        ("double(40,25)", "0.1", "0.1000000000000000000000000"),
        ("float(20,10)", "0.1", "0.1000000015"),
        ("float zerofill", "1.5", "0000000001.5"),
        ("int(5) zerofill", "42", "00042"),
        ("decimal(6,2) zerofill", "1.5", "0001.50"),
        ("decimal(3,3)", "-0.005", "-0.005"),
    ];
    for (declaration, sql, expected) in cases {
        assert_eq!(text(declaration, &stored(declaration, sql).unwrap(), "+00:00"), expected, "{declaration}");
    }
}

#[test]
fn a_timestamp_is_shown_in_the_zone_unless_it_is_zero() {
    assert_eq!(text("timestamp(1)", &Value::Int(1_500_000), "-08:00"), "1969-12-31 16:00:01.5");
    assert_eq!(text("timestamp", &Value::Int(0), "-08:00"), "0000-00-00 00:00:00");
}

#[test]
fn labels_that_could_be_misread_are_written_as_numbers() {
    assert_eq!(literal("enum('a','b')", &Value::UInt(2)), "'b'");
    assert_eq!(literal("enum('a','b')", &Value::UInt(0)), "0");
    assert_eq!(literal("enum('a','')", &Value::UInt(2)), "2");
    assert_eq!(literal("set('','a')", &Value::UInt(3)), "3");
}

#[test]
fn text_that_conversion_could_change_is_written_as_its_bytes() {
    assert_eq!(literal("text charset cp932", &Value::Bytes(b"\xed\x40".into())), "_cp932 X'ED40'");
    assert_eq!(literal("text charset sjis", &Value::Bytes(b"\\".into())), "_sjis X'5C'");
    assert_eq!(literal("text", &Value::Bytes("é'\\\n".as_bytes().into())), r"'é''\\\n'");
}

#[test]
fn json_whose_numbers_the_server_would_misread_is_built_by_functions() {
    let json = |text: &str| literal("json", &Value::Bytes(text.as_bytes().into()));
    assert_eq!(json(r#"{"2.50": 2.5}"#), r#"'{"2.50": 2.5}'"#);
    assert_eq!(json("2.50"), "JSON_EXTRACT(JSON_ARRAY(2.50),'$[0]')");
    assert_eq!(
        json(r#"{"a": [-8e-28, 1.0, null], "b": "\""}"#),
        r#"JSON_OBJECT('a',JSON_ARRAY(-8e-28,1.0e0,null),'b',JSON_UNQUOTE('"\\""'))"#
    );
}

fn typed_value() -> impl Strategy<Value = (&'static str, Value<'static>)> {
    use proptest::num::{f32, f64};
    let date = (0..=9999u16, 0..=12u8, 0..=31u8).prop_map(|(year, month, day)| Date { year, month, day });
    let time =
        (date, 0..crate::temporal::MICROS_PER_DAY).prop_map(|(date, micros_of_day)| DateTime { date, micros_of_day });
    prop_oneof![
        (f32::NORMAL | f32::SUBNORMAL | f32::ZERO).prop_map(|real| ("float", Value::Float(real))),
        (f64::NORMAL | f64::SUBNORMAL | f64::ZERO).prop_map(|real| ("double", Value::Double(real))),
        any::<i128>()
            .prop_map(|unscaled| ("decimal(65,30)", Value::Decimal(arrow::datatypes::i256::from_i128(unscaled)))),
        any::<u64>().prop_map(|bits| ("bit(64)", Value::UInt(bits))),
        time.prop_map(|time| ("datetime(6)", Value::Int(time.encode()))),
        (-3_020_399_000_000..=3_020_399_000_000i64).prop_map(|micros| ("time(6)", Value::Int(micros))),
        any::<Vec<u8>>().prop_map(|bytes| ("blob", Value::Bytes(bytes.into()))),
        any::<Vec<u8>>().prop_map(|bytes| ("text charset koi8r", Value::Bytes(bytes.into()))),
        "[\\x00-\\x7fé🙂]*".prop_map(|text| ("text", Value::Bytes(text.into_bytes().into()))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn a_literal_reads_back_as_its_value((declaration, value) in typed_value()) {
        prop_assert_eq!(stored(declaration, &literal(declaration, &value)), Some(value));
    }
}

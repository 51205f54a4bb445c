//! The binary form's values are checked against servers with the binlogs that hold them.

use super::*;

fn to_text(binary: &[u8]) -> Result<String, JsonError> {
    super::to_text(binary, 80402)
}

/// A small array whose entries all point to the one value that follows them.
fn array_of(kind: u8, value: &[u8], count: u16) -> Vec<u8> {
    let offset = 4 + 3 * count;
    let entry = [&[kind][..], &offset.to_le_bytes()].concat();
    [&count.to_le_bytes(), &(offset + value.len() as u16).to_le_bytes(), &entry.repeat(count.into())[..], value]
        .concat()
}

fn nested_arrays(depth: usize, count: u16) -> Vec<u8> {
    let innermost = array_of(0, &[], 0);
    [vec![2], (1..depth).fold(innermost, |inner, _| array_of(2, &inner, count))].concat()
}

#[test]
fn nesting_is_limited() {
    let text = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(to_text(&nested_arrays(MAX_DEPTH, 1)), Ok(text(MAX_DEPTH)));
    assert_eq!(normalize(&text(MAX_DEPTH)), Ok(text(MAX_DEPTH)));
    assert_eq!(to_text(&nested_arrays(MAX_DEPTH + 1, 1)), Err(JsonError::TooDeep));
    assert_eq!(normalize(&text(MAX_DEPTH + 1)), Err(JsonError::TooDeep));
}

#[test]
fn values_that_share_bytes_are_refused_and_not_expanded() {
    assert_eq!(to_text(&nested_arrays(90, 2)), Err(JsonError::Corrupt));
}

#[test]
fn cut_off_document_is_corrupt() {
    let document = [vec![2], array_of(12, b"\x03abc", 1)].concat();
    assert_eq!(to_text(&document).unwrap(), r#"["abc"]"#);
    assert!((1..document.len()).all(|cut| to_text(&document[..cut]) == Err(JsonError::Corrupt)));
}

#[test]
fn mysql_5_7_drops_a_whole_doubles_point_and_breaks_base64_with_real_newlines() {
    let whole = [&[11][..], &100f64.to_le_bytes()].concat();
    assert_eq!([super::to_text(&whole, 50720).unwrap(), to_text(&whole).unwrap()], ["100", "100.0"]);
    let blob = [&[15, 15, 58][..], &[0; 58]].concat();
    assert!(super::to_text(&blob, 50720).unwrap().ends_with("AAAA\nAA==\""));
    assert!(to_text(&blob).unwrap().ends_with("AAAA\\nAA==\""));
}

#[test]
fn typed_text_becomes_what_the_server_prints() {
    for (typed, printed) in [
        (r#" { "bb":1,"c" :[ ],"a":{},"bb":[true,null] } "#, r#"{"a": {}, "c": [], "bb": [true, null]}"#),
        (r#""\u00e9\/\ud83d\ude00\u0001\b""#, r#""é/😀\u0001\b""#),
        ("[2.50, 1E2, 1e15, -0, -0.0, 1e-400]", "[2.5, 100.0, 1e15, 0, -0.0, 0.0]"),
        ("[18446744073709551615, 18446744073709551616]", "[18446744073709551615, 1.8446744073709552e19]"),
        ("[-9223372036854775808, -9223372036854775809]", "[-9223372036854775808, -9.223372036854776e18]"),
    ] {
        assert_eq!(normalize(typed).unwrap(), printed);
    }
}

#[test]
fn text_that_the_server_rejects_is_refused() {
    for text in ["", "[1,]", "[,1]", "{1: 2}", "01", "1.", "-", "1e999", "nul", "1 2", "\"\t\"", r#""\ud800""#, "'a'"] {
        assert!(matches!(normalize(text), Err(JsonError::Syntax { .. })), "{text}");
    }
}

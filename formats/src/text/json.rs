//! JSON documents as SQL.
//!
//! MySQL does not read back all that it prints: its parser misses some doubles by a unit in the last place, and turns
//! decimals into doubles. A document with such a number is built by functions instead, from SQL's own numbers.

use super::write_string;
use crate::json;

/// Whether the server makes the same document of the text that it has printed.
pub fn is_read_back(document: &[u8]) -> bool {
    json::tokens(document).all(reads_back)
}

/// Takes the text that the server prints.
pub(super) fn write_document(out: &mut Vec<u8>, document: &[u8]) {
    if is_read_back(document) {
        return write_string(out, document);
    }
    let is_scalar = !matches!(document, [b'{' | b'[', ..]);
    if is_scalar {
        out.extend_from_slice(b"JSON_EXTRACT(JSON_ARRAY(");
    }
    json::tokens(document).for_each(|token| write_token(out, token));
    if is_scalar {
        out.extend_from_slice(b"),'$[0]')");
    }
}

fn write_token(out: &mut Vec<u8>, token: &[u8]) {
    match token {
        b"{" => out.extend_from_slice(b"JSON_OBJECT("),
        b"[" => out.extend_from_slice(b"JSON_ARRAY("),
        b"}" | b"]" => out.push(b')'),
        b":" | b"," => out.push(b','),
        b"true" | b"false" | b"null" => out.extend_from_slice(token),
        [b'"', content @ .., b'"'] if !content.contains(&b'\\') => write_string(out, content),
        [b'"', ..] => {
            out.extend_from_slice(b"JSON_UNQUOTE(");
            write_string(out, token);
            out.push(b')');
        }
        _ => write_number(out, token),
    }
}

/// In SQL, a number with an exponent is a double, and one without is an integer or a decimal.
fn write_number(out: &mut Vec<u8>, token: &[u8]) {
    let Some(real) =
        std::str::from_utf8(token).ok().and_then(|text| text.parse::<f64>().ok()).filter(|real| real.is_finite())
    else {
        return write_string(out, token);
    };
    out.extend_from_slice(token);
    if json::is_printed_double(token, real) && !token.contains(&b'e') {
        out.extend_from_slice(b"e0");
    }
}

fn reads_back(token: &[u8]) -> bool {
    let is_number = matches!(token, [b'-' | b'0'..=b'9', ..]);
    let is_short_integer = || token.len() < 19 && token[1..].iter().all(u8::is_ascii_digit);
    let is_unchanged = |text: &str| json::normalize(text).is_ok_and(|printed| printed == text);
    !is_number || is_short_integer() || std::str::from_utf8(token).is_ok_and(is_unchanged)
}

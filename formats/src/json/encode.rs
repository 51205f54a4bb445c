//! The binary form of a document, from the text that the server prints.

use super::binary::{DECIMAL, DOUBLE, INT64, LARGE_ARRAY, LARGE_OBJECT, LITERAL, OPAQUE, STRING, UINT64};
use super::{MAX_DEPTH, is_printed_double, tokens};
use crate::packed::DecimalLayout;

/// A value's type, and its bytes.
type Encoded = (u8, Vec<u8>);

/// `None` if the text is no document. Its keys must be in the server's order.
pub(crate) fn to_binary(text: &[u8]) -> Option<Vec<u8>> {
    let mut tokens = tokens(text).filter(|token| !matches!(*token, b"," | b":"));
    let (kind, bytes) = value(tokens.next()?, &mut tokens, 0)?;
    Some([vec![kind], bytes].concat())
}

fn value<'a>(token: &[u8], rest: &mut impl Iterator<Item = &'a [u8]>, depth: usize) -> Option<Encoded> {
    Some(match token {
        b"{" | b"[" if depth < MAX_DEPTH => {
            let (mut keys, mut values) = (Vec::new(), Vec::new());
            while let Some(mut item) = Some(rest.next()?).filter(|item| !matches!(*item, b"}" | b"]")) {
                if token == b"{" {
                    keys.push(serde_json::from_slice::<String>(item).ok()?);
                    item = rest.next()?;
                }
                values.push(value(item, rest, depth + 1)?);
            }
            (if token == b"{" { LARGE_OBJECT } else { LARGE_ARRAY }, container(&keys, &values))
        }
        b"null" => (LITERAL, vec![0]),
        b"true" => (LITERAL, vec![1]),
        b"false" => (LITERAL, vec![2]),
        [b'"', ..] => (STRING, counted(serde_json::from_slice::<String>(token).ok()?.as_bytes())),
        _ => number(str::from_utf8(token).ok()?)?,
    })
}

fn number(text: &str) -> Option<Encoded> {
    if let Ok(signed) = text.parse::<i64>() {
        return Some((INT64, signed.to_le_bytes().into()));
    } else if let Ok(unsigned) = text.parse::<u64>() {
        return Some((UINT64, unsigned.to_le_bytes().into()));
    }
    let real = text.parse::<f64>().ok()?;
    if text.contains('e') || is_printed_double(text.as_bytes(), real) {
        return Some((DOUBLE, real.to_le_bytes().into()));
    }
    let (unscaled, scale) = (text.replace('.', ""), text.split_once('.').map_or(0, |(_, fraction)| fraction.len()));
    let mut bytes = vec![u8::try_from(unscaled.trim_start_matches('-').len()).ok()?, u8::try_from(scale).ok()?];
    DecimalLayout::new(bytes[0], bytes[1])?.write(&mut bytes, &unscaled);
    Some((OPAQUE, [vec![DECIMAL], counted(&bytes)].concat()))
}

fn container(keys: &[String], values: &[Encoded]) -> Vec<u8> {
    let (head_bytes, mut entries, mut data) = (8 + 6 * keys.len() + 5 * values.len(), Vec::new(), Vec::new());
    let mut place = |bytes: &[u8]| {
        data.extend_from_slice(bytes);
        (head_bytes + data.len() - bytes.len()) as u32
    };
    for key in keys {
        entries.extend(place(key.as_bytes()).to_le_bytes());
        entries.extend((key.len() as u16).to_le_bytes());
    }
    for (kind, bytes) in values {
        entries.push(*kind);
        entries.extend(if *kind == LITERAL { bytes[0].into() } else { place(bytes) }.to_le_bytes());
    }
    let head = [values.len(), head_bytes + data.len()].map(|number| (number as u32).to_le_bytes());
    [head.as_flattened(), &entries, &data].concat()
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut length) = (Vec::new(), bytes.len());
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&out[..], &[length as u8], bytes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_prints_as_it_did_before() {
        let long = format!("\"{}\"", "é\\n".repeat(200));
        let nested = r#"{"a": [1, -2, 18446744073709551615, 1.5, 1e100, 1.50, -0.10, null, {}], "bb": {"": true}}"#;
        for text in [nested, "[]", "false", "3.0", &long] {
            assert_eq!(crate::json::to_text(&to_binary(text.as_bytes()).unwrap(), 80402).unwrap(), text);
        }
    }
}

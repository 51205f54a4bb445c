//! Cutting a document's text into pieces, without parsing its values.

use std::borrow::Cow;

/// Strings, punctuation marks, and the words and numbers between them.
pub fn tokens(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.first()? {
            b'"' => string_length(rest).unwrap_or(rest.len()),
            _ => rest.iter().position(|byte| b"{}[]:,".contains(byte)).unwrap_or(rest.len()).max(1),
        };
        rest.split_off(..length)
    })
}

/// Cuts at the commas that no bracket or string encloses.
pub(super) fn split_list<'a, T>(list: &'a [u8], read_item: impl Fn(&'a [u8]) -> Option<T>) -> Option<Vec<T>> {
    let (mut items, mut start, mut offset, mut depth) = (Vec::new(), 0, 0, 0usize);
    while let Some(byte) = list.get(offset) {
        match byte {
            b'"' => offset += string_length(&list[offset..])? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => {
                items.push(read_item(list[start..offset].trim_ascii_start())?);
                start = offset + 1;
            }
            _ => {}
        }
        offset += 1;
    }
    if !list.is_empty() {
        items.push(read_item(list[start..].trim_ascii_start())?);
    }
    Some(items)
}

/// Of the string that `text` starts with, its quotes included.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut offset = 1;
    loop {
        offset += memchr::memchr2(b'"', b'\\', text.get(offset..)?)?;
        if text[offset] == b'"' {
            return Some(offset + 1);
        }
        offset += 2;
    }
}

/// What the string at the start of `text` stands for, and what follows it.
pub(super) fn split_string(text: &[u8]) -> Option<(Cow<'_, str>, &[u8])> {
    let (quoted, rest) = text.split_at(string_length(text)?);
    let inner = str::from_utf8(quoted.strip_prefix(b"\"")?.strip_suffix(b"\"")?).ok()?;
    Some((if inner.contains('\\') { Cow::Owned(serde_json::from_slice(quoted).ok()?) } else { inner.into() }, rest))
}

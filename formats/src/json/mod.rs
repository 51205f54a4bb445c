//! MySQL's JSON documents, as the text that the server prints.

mod binary;
mod edits;
mod encode;
mod number;
mod parse;
mod path;
mod scan;
mod shape;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use binary::{to_text, write_text};
pub use edits::{Action, Edit, apply};
pub(crate) use encode::to_binary;
pub use parse::normalize;
pub use path::{Found, Path, unquote};
pub use scan::tokens;
pub use shape::Shape;

use crate::text::write_double;

/// How deep arrays and objects may nest. The server allows 100.
pub(crate) const MAX_DEPTH: usize = 128;

/// Why bytes or text are no JSON document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("the bytes are not a binary JSON document")]
    Corrupt,
    #[error("the text is not JSON, from byte {offset} on")]
    Syntax { offset: usize },
    #[error("the JSON document is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// A JSON string, with its quotes.
pub fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte => {
                out.extend_from_slice(b"\\u00");
                out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
            }
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// A double always shows that it is no integer.
pub fn write_real(out: &mut Vec<u8>, real: f64) {
    let start = out.len();
    write_double(out, real);
    if !out[start..].iter().any(|byte| matches!(byte, b'.' | b'e')) {
        out.extend_from_slice(b".0");
    }
}

/// Whether a number in printed text is how the server prints this double. If not, it is a decimal or an integer.
pub(crate) fn is_printed_double(token: &[u8], real: f64) -> bool {
    let mut printed = Vec::new();
    write_double(&mut printed, real);
    token.contains(&b'.') && printed == token.strip_suffix(b".0").unwrap_or(token)
}

//! The limit on how deep a JSON document nests, for text that is otherwise not parsed.

use crate::json::{JsonError, MAX_DEPTH};
use crate::{ColumnType, Literal};

/// Fails if `literal` is a document that is too deep for a column of this type.
#[inline]
pub(super) fn check_depth(literal: &Literal<'_>, data_type: &ColumnType) -> Result<(), JsonError> {
    let (ColumnType::Json, Literal::String { bytes, .. }) = (data_type, literal) else { return Ok(()) };
    if memchr::memchr2_iter(b'[', b'{', bytes).nth(MAX_DEPTH).is_none() {
        return Ok(());
    }
    let (mut depth, mut is_quoted, mut rest) = (0usize, false, bytes.iter());
    while let Some(byte) = rest.next() {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => _ = rest.next(),
            (b'[' | b'{', false) if depth == MAX_DEPTH => return Err(JsonError::TooDeep),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

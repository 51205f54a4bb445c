//! `LIKE`.

use std::sync::OnceLock;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::logical_expr::Expr;
use regex::bytes;
use rowback_formats::{Charset, Collation, Collator, ColumnType};

use super::collation::collator;
use super::kernel::{Operand, map_to_string, test_arrays, test_each, test_texts};
use super::{Locale, Typed, string, text_type};
use crate::Result;

/// With fewer rows in a batch, compiling a pattern costs more than it saves.
const ROWS_TO_COMPILE: usize = 2048;

pub(crate) fn like(text: Typed, pattern: Typed, escape: Option<char>, locale: &Locale) -> Result<Expr> {
    let by_byte = Charset::Utf8mb4.binary_collation();
    let operands = string::align([text, pattern], locale)?;
    let (collator, [text, pattern]) = match &operands[0].data_type {
        ColumnType::Text { collation, .. } => (collator(collation)?, operands),
        _ => (collator(&by_byte)?, operands.map(|bytes| bytes_as_characters(bytes, &by_byte))),
    };
    let name = format!("like[{}]", escape.map(String::from).unwrap_or_default());
    let Some(written) = string::constant_text(&pattern).filter(|written| written.trim_end_matches('%').contains('%'))
    else {
        return Ok(test_texts(&name, [text, pattern], move |text, pattern| collator.like(text, pattern, escape)));
    };
    let compiled = OnceLock::new();
    Ok(test_arrays(&name, [text, pattern], move |[texts, _], _| {
        let fast = (texts.len() >= ROWS_TO_COMPILE)
            .then(|| compiled.get_or_init(|| for_ascii(&written, escape, collator)).clone());
        Ok(test_each(texts.as_string_view(), |text| {
            match fast.as_ref().and_then(Option::as_ref).filter(|_| text.is_ascii()) {
                Some(fast) => fast.is_match(text.as_bytes()),
                None => collator.like(text, &written, escape),
            }
        }))
    }))
}

/// What matches ASCII text as a LIKE pattern does, and searches it many bytes at a time.
fn for_ascii(pattern: &str, escape: Option<char>, collator: Collator) -> Option<bytes::Regex> {
    let (mut pieces, mut characters) = (Vec::new(), pattern.chars());
    while let Some(character) = characters.next().filter(|_| pattern.len() < 256) {
        pieces.push(match character {
            '%' => ".*".into(),
            '_' if escape != Some('_') => ".".into(),
            _ => {
                let wanted = if escape == Some(character) { characters.next().unwrap_or(character) } else { character };
                let is_alike = |ascii: &char| collator.like(&ascii.to_string(), &format!("\\{wanted}"), Some('\\'));
                format!(
                    "[{}\\xff]",
                    String::from_iter(('\0'..='\x7f').filter(is_alike).map(|it| format!("\\x{:02x}", it as u8)))
                )
            }
        });
    }
    let anchored = format!("^{}$", pieces.concat());
    let open = anchored.strip_prefix("^.*").unwrap_or(&anchored);
    bytes::Regex::new(&format!("(?s-u){}", open.strip_suffix(".*$").unwrap_or(open)))
        .ok()
        .filter(|_| !pieces.is_empty())
}

fn bytes_as_characters(bytes: Typed, collation: &Collation) -> Typed {
    map_to_string("bytes_as_characters", [bytes], text_type(collation), |[bytes], out| {
        bytes.bytes().iter().for_each(|byte| out.extend(char::from(*byte).encode_utf8(&mut [0; 2]).bytes()));
        Ok(())
    })
}

//! Literals assigned to columns of text, bytes and labels.

use std::borrow::Cow;

use super::number::{plain_unsigned, printed};
use super::{Literal, OUT_OF_RANGE, Origin, Refusal, UNCERTAIN};
use crate::{Charset, Collation, Collator, Sizing, ValueError, json};

const TOO_LONG: Refusal = Refusal::Problem("is too long for the column");
const NO_SUCH_LABEL: Refusal = Refusal::Problem("is not among the column's labels");

pub(super) fn text<'a>(literal: &'a Literal<'_>, sizing: Sizing, charset: Charset) -> Result<Cow<'a, [u8]>, Refusal> {
    if let Some(stored) = already_stored(literal, sizing, charset) {
        return Ok(stored.into());
    }
    let bytes = in_charset(literal, charset)?;
    let unpadded = charset.trim_padding(&bytes).len();
    // Spaces past the column's length are dropped in every mode.
    let kept = match sizing {
        Sizing::Fixed(characters) => prefix_len(&bytes[..unpadded], characters, charset),
        Sizing::Varying(characters) => prefix_len(&bytes, characters, charset),
        Sizing::Large(_) if bytes.len() <= sizing.capacity() => bytes.len(),
        Sizing::Large(_) => return Err(TOO_LONG),
    };
    match bytes {
        _ if kept < unpadded => Err(TOO_LONG),
        Cow::Borrowed(bytes) => Ok(charset.to_stored(&bytes[..kept])),
        Cow::Owned(bytes) => Ok(charset.to_stored(&bytes[..kept]).into_owned().into()),
    }
}

/// The usual literal is UTF-8 that plainly fits a column stored as UTF-8, and needs no conversion.
fn already_stored<'a>(literal: &'a Literal<'_>, sizing: Sizing, charset: Charset) -> Option<&'a [u8]> {
    let Literal::String { bytes, charset: Charset::Utf8mb4 | Charset::Utf8mb3 } = literal else { return None };
    let text = simdutf8::basic::from_utf8(bytes).ok()?;
    let is_in_repertoire = match charset {
        Charset::Utf8mb4 | Charset::Utf8mb3 => charset.encode(text).is_ok(),
        Charset::Latin1 => text.chars().all(|character| matches!(character, '\0'..='\x7f' | '\u{a0}'..='\u{ff}')),
        _ => false,
    };
    let fits = text.len() <= sizing.capacity()
        || !matches!(sizing, Sizing::Large(_)) && text.chars().count() <= sizing.capacity();
    (is_in_repertoire && fits)
        .then(|| if matches!(sizing, Sizing::Fixed(_)) { charset.trim_padding(bytes) } else { bytes })
}

pub(super) fn binary<'a>(literal: &'a Literal<'_>, sizing: Sizing) -> Result<Cow<'a, [u8]>, Refusal> {
    let mut bytes = in_charset(literal, Charset::Binary)?;
    if bytes.len() > sizing.capacity() {
        return Err(TOO_LONG);
    }
    if matches!(sizing, Sizing::Fixed(_)) && bytes.len() < sizing.capacity() {
        bytes.to_mut().resize(sizing.capacity(), 0);
    }
    Ok(bytes)
}

/// The bytes taken by the first `characters` characters.
fn prefix_len(bytes: &[u8], characters: u32, charset: Charset) -> usize {
    if bytes.len() <= characters as usize {
        return bytes.len();
    }
    charset.characters(bytes).take(characters as usize).map(<[u8]>::len).sum()
}

/// The literal as text in `target`. Binary strings are not converted: they are taken to be in it already.
fn in_charset<'a>(literal: &'a Literal<'_>, target: Charset) -> Result<Cow<'a, [u8]>, Refusal> {
    match literal {
        Literal::String { bytes, charset }
            if ![target, Charset::Binary].contains(charset) && target != Charset::Binary =>
        {
            Ok(match charset.decode(bytes)? {
                Cow::Borrowed(text) => target.encode(text)?,
                Cow::Owned(text) => target.encode(&text)?.into_owned().into(),
            })
        }
        Literal::String { bytes, .. } | Literal::Hex(bytes) | Literal::Bit(bytes) => {
            if target.is_well_formed(bytes) {
                Ok(Cow::Borrowed(bytes))
            } else {
                Err(ValueError::InvalidText(target).into())
            }
        }
        _ => Ok(target.encode(&String::from_utf8_lossy(&printed(literal)?))?.into_owned().into()),
    }
}

/// A string literal in Unicode, with binary strings taken to be in `assumed`.
fn unicode<'a>(literal: &'a Literal<'_>, assumed: Charset) -> Result<Cow<'a, str>, Refusal> {
    match literal {
        Literal::String { bytes, charset: Charset::Binary } | Literal::Hex(bytes) => Ok(assumed.decode(bytes)?),
        Literal::String { bytes, charset } => Ok(charset.decode(bytes)?),
        _ => Err(UNCERTAIN),
    }
}

pub(super) fn enum_number(
    literal: &Literal<'_>,
    labels: &[String],
    collation: &Collation,
    origin: Origin,
) -> Result<u64, Refusal> {
    let number = if matches!(literal, Literal::Number(_) | Literal::Boolean(_)) {
        plain_unsigned(literal.spelling()?).ok_or(UNCERTAIN)?
    } else {
        let text = unicode(literal, collation.charset())?;
        let text = collation.charset().trim_label(&text);
        match find_label(text, labels, collation, origin).flatten() {
            Some(index) => index as u64 + 1,
            None if text.is_empty() => 0,
            None => literal
                .spelling()
                .ok()
                .filter(|digits| digits.len() < 6)
                .and_then(plain_unsigned)
                .ok_or(NO_SUCH_LABEL)?,
        }
    };
    if number <= labels.len() as u64 { Ok(number) } else { Err(OUT_OF_RANGE) }
}

pub(super) fn set_bits(
    literal: &Literal<'_>,
    labels: &[String],
    collation: &Collation,
    origin: Origin,
) -> Result<u64, Refusal> {
    let bits = if matches!(literal, Literal::Number(_) | Literal::Boolean(_)) {
        plain_unsigned(literal.spelling()?).ok_or(UNCERTAIN)?
    } else {
        let text = unicode(literal, collation.charset())?;
        let text = collation.charset().trim_label(&text);
        let add = |bits, label| Some(bits | 1u64.checked_shl(find_label(label, labels, collation, origin)?? as u32)?);
        let named = if text.is_empty() { Some(0) } else { text.split(',').try_fold(0, add) };
        named.or_else(|| plain_unsigned(literal.spelling().ok()?)).ok_or(NO_SUCH_LABEL)?
    };
    if (u64::BITS - bits.leading_zeros()) as usize <= labels.len() { Ok(bits) } else { Err(OUT_OF_RANGE) }
}

/// The place of the label that the server takes `text` for, if any. `None` if that cannot be told.
pub(crate) fn find_label(
    text: &str,
    labels: &[String],
    collation: &Collation,
    origin: Origin,
) -> Option<Option<usize>> {
    let Some(place) = labels.iter().position(|label| label == text) else {
        return first_equal(text, labels, collation);
    };
    // The server takes an earlier label that is equal. But such twins are rare, unless the collation is a wrong guess.
    let has_twin = origin == Origin::Typed && first_equal(text, &labels[..place], collation).flatten().is_some();
    (!has_twin).then_some(Some(place))
}

/// The first label that is equal under the collation, if any. `None` if that cannot be told.
fn first_equal(text: &str, labels: &[String], collation: &Collation) -> Option<Option<usize>> {
    if let Some(collator) = Collator::new(collation) {
        return Some(labels.iter().position(|label| collator.compare(label, text).is_eq()));
    }
    let plain_rules = ["_general_ci", "_unicode_ci", "_520_ci", "_swedish_ci", "_uca1400_ai_ci"];
    let ignores_case = plain_rules.iter().any(|rules| collation.name().ends_with(rules));
    labels.iter().position(|label| ignores_case && label.eq_ignore_ascii_case(text)).map(Some)
}

pub(super) fn json<'a>(literal: &'a Literal<'_>, origin: Origin) -> Result<Cow<'a, [u8]>, Refusal> {
    let text = match literal {
        Literal::String { bytes, charset } => charset.decode(bytes)?,
        _ => return Err(UNCERTAIN),
    };
    // Parsing what the server printed could change its numbers.
    if origin == Origin::Printed {
        return Ok(match text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        });
    }
    let normalized =
        json::normalize(&text).map_err(|_| Refusal::Problem("is not a JSON document that the server takes"))?;
    Ok(normalized.into_bytes().into())
}

pub(super) fn geometry<'a>(literal: &'a Literal<'_>) -> Result<Cow<'a, [u8]>, Refusal> {
    match in_charset(literal, Charset::Binary)? {
        // An SRID, then little-endian WKB. MariaDB also stores the empty string.
        bytes if matches!(*bytes, [] | [_, _, _, _, 1, 1..=7, 0, 0, 0, ..]) => Ok(bytes),
        _ => Err(Refusal::Problem("is not a geometry in the server's own format")),
    }
}

pub(super) fn vector<'a>(literal: &'a Literal<'_>, dimensions: u32) -> Result<Cow<'a, [u8]>, Refusal> {
    match literal {
        Literal::String { bytes, .. } | Literal::Hex(bytes) if bytes.len() % 4 == 0 => {
            if bytes.len() / 4 <= dimensions as usize { Ok(Cow::Borrowed(bytes)) } else { Err(TOO_LONG) }
        }
        _ => Err(Refusal::Problem("is not a vector of 32-bit floats")),
    }
}

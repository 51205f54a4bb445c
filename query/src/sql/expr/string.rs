//! Values where a string is wanted, and the functions on strings.

use std::io::Write;

use datafusion::logical_expr::Expr;
use itertools::Itertools;
use rowback_formats::text::write_text;
use rowback_formats::{Charset, Collation, ColumnType, Value};

use super::collation::{Claim, collator};
use super::kernel::{Operand, map, map_to_string, test_texts};
use super::{BIGINT, BINARY, Coercibility, Form, Locale, Typed, decimal, literal, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

/// The value as text or a binary string, in its own collation.
pub(crate) fn stringify(value: Typed, locale: &Locale) -> Result<Typed> {
    let Claim { collation, coercibility } = Claim::of(&value, locale);
    let result = collation.as_ref().map_or(BINARY, text_type);
    let is_utf8 = collation.is_some_and(|collation| collation.charset().is_stored_as_utf8());
    let string = match value.data_type {
        ColumnType::Text { .. } | ColumnType::Binary { .. } => return Ok(value),
        ColumnType::Json | ColumnType::Geometry { .. } | ColumnType::Vector { .. } => Typed::new(value.expr, result),
        _ if value.form == Form::MixedScales => {
            return Err(unsupported("using as text a choice among numbers of different scales"));
        }
        _ if !is_utf8 => return Err(unsupported(format!("using {} of this kind as a string", value.type_name()))),
        _ => {
            let value = decimal::shown(value)?;
            let (data_type, zone) = (value.data_type.clone(), locale.zone);
            map_to_string("to_text", [value], result, move |[value], out| {
                Ok(write_text(out, value, &data_type, &zone)?)
            })
        }
    };
    Ok(string.with_coercibility(coercibility))
}

/// The value as a string under the prevailing collation. A character that the new character set lacks is an error.
pub(super) fn convert(value: Typed, claim: &Claim, locale: &Locale) -> Result<Typed> {
    let result = claim.collation.as_ref().map_or(BINARY, text_type);
    if value.is_null() {
        return Ok(literal::null_of(&result)?.with_coercibility(claim.coercibility));
    }
    // MariaDB would give the value's own bytes, and not those of its text.
    if claim.collation.is_none() && matches!(value.data_type, ColumnType::Identifier(_)) {
        return Err(unsupported(format!("using {} as a binary string", value.type_name())));
    }
    let value = stringify(value, locale)?;
    let converted = match (charset(&value), claim.collation.as_ref().map(Collation::charset)) {
        (from, to) if from == to => Typed::new(value.expr, result),
        (Some(from), Some(Charset::Utf8mb4)) if from.is_stored_as_utf8() => Typed::new(value.expr, result),
        (Some(from), None) => map_to_string("to_binary", [value], result, move |[text], out| {
            match from.is_stored_as_utf8() {
                true => out.extend_from_slice(&from.encode(&from.decode_stored(text.bytes())?)?),
                false => out.extend_from_slice(text.bytes()),
            }
            Ok(())
        }),
        (from, to) => {
            let to = to.unwrap_or(Charset::Utf8mb4);
            map_to_string(&format!("convert[{}]", to.name()), [value], result, move |[string], out| {
                let text = from.map_or_else(|| to.decode(string.bytes()), |from| from.decode_stored(string.bytes()))?;
                out.extend_from_slice(&to.to_stored(&to.encode(&text)?));
                Ok(())
            })
        }
    };
    Ok(converted.with_coercibility(claim.coercibility))
}

/// Values that are used together, as strings under one collation.
pub(super) fn unify(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    let claim = Claim::among(&values, locale)?;
    values.into_iter().map(|value| convert(value, &claim, locale)).collect()
}

/// Like [`unify`], for two.
pub(super) fn align(values: [Typed; 2], locale: &Locale) -> Result<[Typed; 2]> {
    let claim = Claim::among(&values, locale)?;
    let [left, right] = values;
    Ok([convert(left, &claim, locale)?, convert(right, &claim, locale)?])
}

/// Text whose ASCII characters can be read byte by byte.
pub(super) fn decoded(string: Typed) -> Result<Typed> {
    match charset(&string) {
        Some(charset) if !charset.is_stored_as_utf8() && !charset.is_ascii_compatible() => {
            Err(unsupported(format!("reading a number or a date from text in {}", charset.name())))
        }
        _ => Ok(string),
    }
}

fn charset(string: &Typed) -> Option<Charset> {
    match &string.data_type {
        ColumnType::Text { collation, .. } => Some(collation.charset()),
        _ => None,
    }
}

/// The characters of a constant string.
pub(crate) fn constant_text(value: &Typed) -> Option<String> {
    match (value.constant()?, charset(value)) {
        (Value::Bytes(bytes), Some(charset)) => Some(charset.decode_stored(&bytes).ok()?.into_owned()),
        _ => None,
    }
}

/// The bytes that the server holds for a value.
pub(super) fn binary(value: Typed, locale: &Locale) -> Result<Typed> {
    convert(value, &Claim { collation: None, coercibility: Coercibility::Column }, locale)
}

pub(crate) fn like(text: Typed, pattern: Typed, escape: Option<char>, locale: &Locale) -> Result<Expr> {
    let by_byte = Charset::Utf8mb4.binary_collation();
    let operands = align([text, pattern], locale)?;
    let (collator, operands) = match &operands[0].data_type {
        ColumnType::Text { collation, .. } => (collator(collation)?, operands),
        _ => (collator(&by_byte)?, operands.map(|bytes| bytes_as_characters(bytes, &by_byte))),
    };
    let name = format!("like[{}]", escape.map(String::from).unwrap_or_default());
    Ok(test_texts(&name, operands, move |text, pattern| collator.like(text, pattern, escape)))
}

fn bytes_as_characters(bytes: Typed, collation: &Collation) -> Typed {
    map_to_string("bytes_as_characters", [bytes], text_type(collation), |[bytes], out| {
        bytes.bytes().iter().for_each(|byte| out.extend(char::from(*byte).encode_utf8(&mut [0; 2]).bytes()));
        Ok(())
    })
}

pub(crate) fn concat(parts: Vec<Typed>, locale: &Locale) -> Result<Typed> {
    let joined = unify(parts, locale)?.into_iter().tree_reduce(|left, right| {
        let (result, coercibility) = (left.data_type.clone(), left.coercibility.min(Coercibility::Literal));
        let joined = map_to_string("concat", [left, right], result, |parts, out| {
            parts.iter().for_each(|part| out.extend_from_slice(part.bytes()));
            Ok(())
        });
        joined.with_coercibility(coercibility)
    });
    joined.ok_or_else(|| invalid("CONCAT needs an argument"))
}

pub(crate) fn length(value: Typed, locale: &Locale) -> Result<Typed> {
    let string = stringify(value, locale)?;
    let is_own_bytes = matches!(charset(&string), None | Some(Charset::Utf8mb4 | Charset::Utf8mb3));
    let bytes = if is_own_bytes { string } else { binary(string, locale)? };
    Ok(map("length", [bytes], BIGINT, |[bytes]| Ok(Value::Int(bytes.bytes().len() as i64))))
}

pub(crate) fn char_length(value: Typed, locale: &Locale) -> Result<Typed> {
    let string = stringify(value, locale)?;
    let Some(charset) = charset(&string) else { return length(string, locale) };
    Ok(map("char_length", [string], BIGINT, move |[text]| {
        Ok(Value::Int(charset.decode_stored(text.bytes())?.chars().count() as i64))
    }))
}

pub(crate) fn hex(value: Typed, locale: &Locale) -> Result<Typed> {
    let result = text_type(&locale.collation);
    let digits = match value.data_type {
        ColumnType::Integer { .. } | ColumnType::Bit { .. } | ColumnType::Year => {
            map_to_string("hex", [value], result, |[number], out| {
                write!(out, "{:X}", number.integer() as u64).map_err(invalid)
            })
        }
        _ if value.is_string() || value.is_temporal() => {
            map_to_string("hex", [binary(value, locale)?], result, |[bytes], out| {
                let nibbles = bytes.bytes().iter().flat_map(|byte| [byte >> 4, byte & 15]);
                out.extend(nibbles.map(|nibble| b"0123456789ABCDEF"[usize::from(nibble)]));
                Ok(())
            })
        }
        _ => return Err(unsupported(format!("HEX of {}", value.type_name()))),
    };
    Ok(digits.with_coercibility(Coercibility::Literal))
}

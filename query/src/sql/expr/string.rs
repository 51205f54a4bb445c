//! Values where a string is wanted.

use itertools::Itertools;
use rowback_formats::text::{write_double, write_text};
use rowback_formats::{Charset, Collation, ColumnType, TimeZone, Value};

use super::collation::Claim;
use super::constant::evaluate;
use super::kernel::{Operand, map_to_string};
use super::{BINARY, Coercibility, Form, Locale, Typed, decimal, literal, number, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, refuse_any, unsupported};

/// A double that is used as text has no more room than this.
const MAX_DOUBLE_CHARS: usize = 22;
const MAX_FLOAT_CHARS: usize = 12;

/// The value as text or a binary string, in its own collation.
pub(crate) fn stringify(value: Typed, locale: &Locale) -> Result<Typed> {
    let Claim { collation, coercibility } = Claim::of(&value, locale);
    let result = collation.as_ref().map_or(BINARY, text_type);
    let is_utf8 = collation.is_some_and(|collation| collation.charset().is_stored_as_utf8());
    if let Some(text) = value.printed {
        return Ok(Typed::new(text, result).with_coercibility(coercibility));
    }
    let string = match value.data_type {
        ColumnType::Text { .. } | ColumnType::Binary { .. } => return Ok(value),
        ColumnType::Json | ColumnType::Geometry { .. } | ColumnType::Vector { .. } => Typed::new(value.expr, result),
        ColumnType::Bit { .. } => {
            let data_type = value.data_type.clone();
            map_to_string("to_bytes", [value], result, move |[bits], out| {
                Ok(write_text(out, bits, &data_type, &TimeZone::UTC)?)
            })
        }
        ColumnType::Double { digits: None, zerofill: false, .. } if is_utf8 => {
            map_to_string("double_to_text", [value], result, |[real], out| {
                write_double(out, real.double());
                if out.len() > MAX_DOUBLE_CHARS {
                    *out = format!("{:e}", real.double()).into();
                }
                refuse_any(&[(out.len() > MAX_DOUBLE_CHARS, "using as text a double with so many digits")])
            })
        }
        ColumnType::Float { digits: None, zerofill: false, .. } if is_utf8 => {
            let (data_type, is_column) = (value.data_type.clone(), value.form == Form::Column);
            map_to_string(&format!("float_to_text[{is_column}]"), [value], result, move |[real], out| {
                write_text(out, real, &data_type, &TimeZone::UTC)?;
                if is_column && out.len() > MAX_FLOAT_CHARS {
                    *out = format!("{:e}", number::leading_number(out)).into();
                }
                refuse_any(&[(out.len() > MAX_FLOAT_CHARS, "using as text a computed FLOAT with so many digits")])
            })
        }
        _ if !is_utf8 && result != BINARY => {
            return Err(unsupported(format!("using {} of this kind as a string", value.type_name())));
        }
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

/// An ENUM or a SET as the text that a subquery or a function makes of it, and any other value as it is.
pub(crate) fn without_labels(value: Typed, locale: &Locale) -> Result<Typed> {
    match value.data_type {
        ColumnType::Enum { .. } | ColumnType::Set { .. } => {
            Ok(Typed { form: Form::Converted, ..stringify(value, locale)? })
        }
        _ => Ok(value),
    }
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
    values.into_iter().map(|value| convert_now(value, &claim, locale)).collect()
}

/// Like [`unify`], for values that are compared.
pub(super) fn align_all(values: Vec<Typed>, locale: &Locale) -> Result<Vec<Typed>> {
    let claim = Claim::settled(&values, locale)?;
    values.into_iter().map(|value| convert_now(value, &claim, locale)).collect()
}

/// The same, for two.
pub(super) fn align(values: [Typed; 2], locale: &Locale) -> Result<[Typed; 2]> {
    let claim = Claim::settled(&values, locale)?;
    let [left, right] = values.map(|value| convert_now(value, &claim, locale));
    Ok([left?, right?])
}

/// A constant that does not fit is an error even where no row reaches it.
fn convert_now(value: Typed, claim: &Claim, locale: &Locale) -> Result<Typed> {
    let (is_constant, converted) = (value.expr.as_literal().is_some(), convert(value, claim, locale)?);
    is_constant.then(|| evaluate(&converted.expr)).transpose().map(|_| converted)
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

pub(super) fn charset(string: &Typed) -> Option<Charset> {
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

/// The bytes that the server holds, without a copy where they are stored so.
pub(super) fn own_bytes(value: &Typed, locale: &Locale) -> Result<Typed> {
    let text = stringify(value.clone(), locale)?;
    let is_stored_so = matches!(charset(&text), None | Some(Charset::Utf8mb4 | Charset::Utf8mb3));
    if is_stored_so { Ok(text) } else { binary(text, locale) }
}

pub(super) fn concat(parts: Vec<Typed>, locale: &Locale) -> Result<Typed> {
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

/// The value as text in the session's collation.
pub(super) fn of_connection(value: Typed, locale: &Locale) -> Result<Typed> {
    convert(value, &Claim { collation: Some(locale.collation.clone()), coercibility: Coercibility::Column }, locale)
}

/// The values as strings under the first one's collation.
pub(super) fn under_first<const N: usize>(values: [&Typed; N], locale: &Locale) -> Result<[Typed; N]> {
    let own = values.first().filter(|value| !value.is_null()).map(|value| Claim::of(value, locale));
    let claim = own.unwrap_or(Claim { collation: None, coercibility: Coercibility::Literal });
    let claim = Claim { coercibility: claim.coercibility.min(Coercibility::Literal), ..claim };
    let converted = values.into_iter().map(|value| convert(value.clone(), &claim, locale));
    converted.process_results(|all| all.collect_array())?.ok_or_else(|| unsupported("this call"))
}

/// What a string's positions count: the characters of UTF-8, or bytes.
#[derive(Clone, Copy)]
pub(super) struct Units {
    are_bytes: bool,
}

impl Units {
    pub(super) fn of(string: &Typed) -> Result<Self> {
        match charset(string) {
            Some(charset) if !charset.is_stored_as_utf8() => {
                Err(unsupported(format!("this function of text in {charset}")))
            }
            charset => Ok(Self { are_bytes: charset.is_none() }),
        }
    }

    /// Where each one starts.
    pub(super) fn starts(self, string: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
        (0..string.len()).filter(move |at| self.are_bytes || string[*at] & 0xc0 != 0x80)
    }

    pub(super) fn count(self, string: &[u8]) -> i128 {
        (if self.are_bytes || string.is_ascii() { string.len() } else { self.starts(string).count() }) as i128
    }

    /// The first so many, and the rest.
    pub(super) fn split(self, string: &[u8], count: i128) -> (&[u8], &[u8]) {
        let count = count.clamp(0, string.len() as i128) as usize;
        let is_plain = self.are_bytes || string[..count].is_ascii();
        string.split_at(if is_plain { count } else { self.starts(string).nth(count).unwrap_or(string.len()) })
    }
}

//! The functions that spell bytes and numbers in another way: digits, digests, addresses and quoted text.

use std::net::Ipv4Addr;

use base64::prelude::*;
use md5::Md5;
use rowback_formats::{ColumnType, Value};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::kernel::{Operand, map, map_all, map_to_optional_string};
use super::string::{self, own_bytes};
use super::{BINARY, Coercibility, Locale, Typed, UNSIGNED, address, literal, number, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

type Writer = fn(&[u8], &mut Vec<u8>) -> Result<Option<()>>;

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let text = || text_type(&locale.collation);
    let of_bytes = |value, result, write: Writer| -> Result<Typed> {
        Ok(map_to_optional_string(name, [own_bytes(value, locale)?], result, move |[bytes], out| {
            write(bytes.bytes(), out)
        }))
    };
    let spelled = match (name, arguments) {
        ("hex", [value]) if value.is_string() || value.is_temporal() => {
            of_bytes(value, text(), |bytes, out| append(out, hex::encode_upper(bytes)))?
        }
        ("hex", [value]) => map_to_optional_string(name, [number::integer(value.clone())?], text(), |[number], out| {
            append(out, format!("{:X}", number.integer() as u64))
        }),
        ("unhex", [value]) => of_bytes(value, BINARY, |digits, out| {
            let padded = [&b"0"[..digits.len() % 2], digits].concat();
            hex::decode(padded).map_or(Ok(None), |bytes| append(out, bytes))
        })?,
        ("to_base64", [value]) => of_bytes(value, text(), |bytes, out| {
            append(out, Vec::from_iter(BASE64_STANDARD.encode(bytes).as_bytes().chunks(76)).join(&b'\n'))
        })?,
        ("from_base64", [value]) => of_bytes(value, BINARY, |text, out| {
            match BASE64_STANDARD
                .decode(Vec::from_iter(text.iter().copied().filter(|byte| !byte.is_ascii_whitespace())))
            {
                Err(base64::DecodeError::InvalidLastSymbol(..)) => Err(unsupported("Base64 with bits left over")),
                decoded => decoded.map_or(Ok(None), |bytes| append(out, bytes)),
            }
        })?,
        ("md5", [value]) => of_bytes(value, text(), digest::<Md5>)?,
        ("sha" | "sha1", [value]) => of_bytes(value, text(), digest::<Sha1>)?,
        ("sha2", [value, bits]) => map_to_optional_string(
            name,
            [own_bytes(value, locale)?, number::integer(bits.clone())?],
            text(),
            |[bytes, bits], out| match bits.integer() {
                224 => digest::<Sha224>(bytes.bytes(), out),
                0 | 256 => digest::<Sha256>(bytes.bytes(), out),
                384 => digest::<Sha384>(bytes.bytes(), out),
                512 => digest::<Sha512>(bytes.bytes(), out),
                _ => Ok(None),
            },
        ),
        ("crc32", [value]) => {
            return Ok(Some(map(name, [own_bytes(value, locale)?], UNSIGNED, |[bytes]| {
                Ok(Value::UInt(crc32fast::hash(bytes.bytes()).into()))
            })));
        }
        ("char", [_, ..]) => characters(arguments)?,
        ("char_using", [text]) => match string::charset(text) {
            Some(wide) if wide.space().len() > 1 => return Err(unsupported(format!("CHAR USING {wide}"))),
            _ => text.clone(),
        },
        ("quote", [value]) => return quote(value, locale).map(Some),
        ("inet_aton", [value]) => {
            return Ok(Some(map(name, [own_bytes(value, locale)?], UNSIGNED, |[text]| address_number(text.bytes()))));
        }
        ("inet_ntoa", [value]) => {
            map_to_optional_string(name, [number::integer(value.clone())?], text(), |[number], out| {
                u32::try_from(number.integer())
                    .map_or(Ok(None), |number| append(out, Ipv4Addr::from(number).to_string()))
            })
        }
        ("inet6_aton", [value]) => {
            of_bytes(value, BINARY, |text, out| address::parse(text).map_or(Ok(None), |bytes| append(out, bytes)))?
        }
        ("inet6_ntoa", [value]) if value.is_null() || matches!(value.data_type, ColumnType::Binary { .. }) => {
            of_bytes(value, text(), |bytes, out| address::print(bytes).map_or(Ok(None), |text| append(out, text)))?
        }
        ("inet6_ntoa", [value]) => return Err(unsupported(format!("INET6_NTOA of {}", value.type_name()))),
        ("bin_to_uuid" | "uuid_to_bin", [value]) => uuid(name, value, &literal::integer(0), locale)?,
        ("bin_to_uuid" | "uuid_to_bin", [value, swaps]) => uuid(name, value, swaps, locale)?,
        _ => return Ok(None),
    };
    Ok(Some(spelled.with_coercibility(Coercibility::Literal)))
}

fn append(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) -> Result<Option<()>> {
    out.extend_from_slice(bytes.as_ref());
    Ok(Some(()))
}

fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) -> Result<Option<()>> {
    append(out, hex::encode(D::digest(bytes)))
}

/// `CHAR`: each number's bytes, without leading zeros.
fn characters(numbers: &[Typed]) -> Result<Typed> {
    let numbers = numbers.iter().cloned().map(number::integer).collect::<Result<_>>()?;
    Ok(map_all("char", numbers, BINARY, |numbers| {
        let codes = numbers.iter().filter(|number| **number != Value::Null).map(|number| number.integer() as u32);
        Ok(Value::Bytes(
            codes
                .flat_map(|code| code.to_be_bytes().into_iter().skip((code | 1).leading_zeros() as usize / 8))
                .collect(),
        ))
    }))
}

fn quote(value: &Typed, locale: &Locale) -> Result<Typed> {
    let [text] = string::under_first([value], locale)?;
    let text = if string::charset(&text).is_some() { text } else { string::of_connection(text, locale)? };
    // It is escaped byte by byte, which only these character sets allow.
    string::Units::of(&text)?;
    let (result, coercibility) = (text.data_type.collation().map_or(BINARY, text_type), text.coercibility);
    let quoted = map_all("quote", vec![text], result, |values| {
        let [Value::Bytes(text)] = values else { return Ok(Value::Bytes(b"NULL".into())) };
        let escaped = text.iter().flat_map(|byte| match byte {
            b'\\' | b'\'' => [Some(b'\\'), Some(*byte)],
            0 => [Some(b'\\'), Some(b'0')],
            0x1a => [Some(b'\\'), Some(b'Z')],
            _ => [None, Some(*byte)],
        });
        Ok(Value::Bytes([b'\''].into_iter().chain(escaped.flatten()).chain([b'\'']).collect()))
    });
    Ok(quoted.with_coercibility(coercibility))
}

/// In a short form such as `127.1`, the last number is the last byte.
fn address_number(text: &[u8]) -> Result<Value<'static>> {
    let byte = |digits: &[u8]| {
        digits
            .iter()
            .try_fold(0u8, |sum, digit| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as u8))
    };
    let bytes: Option<Vec<_>> = text.split(|byte| *byte == b'.').map(byte).collect();
    let Some([first @ .., last]) =
        bytes.as_deref().filter(|it| it.len() <= 4 && text.last().is_some_and(u8::is_ascii_digit))
    else {
        return Ok(Value::Null);
    };
    Ok(Value::UInt(
        first.iter().zip([24, 16, 8]).map(|(byte, shift)| u64::from(*byte) << shift).sum::<u64>() + u64::from(*last),
    ))
}

/// With `swaps`, the bytes have the time's high part first.
fn uuid(name: &str, value: &Typed, swaps: &Typed, locale: &Locale) -> Result<Typed> {
    let is_to_text = name == "bin_to_uuid";
    let swaps = super::choice::coalesce(vec![number::integer(swaps.clone())?, literal::integer(0)], locale)?;
    let result = if is_to_text { text_type(&locale.collation) } else { BINARY };
    let spelled =
        map_to_optional_string(name, [own_bytes(value, locale)?, swaps], result, move |[value, swaps], out| {
            let read = if is_to_text {
                uuid::Uuid::from_slice(value.bytes())
            } else {
                uuid::Uuid::try_parse_ascii(value.bytes())
            };
            let read =
                read.ok().filter(|_| value.bytes().len() <= 38).ok_or_else(|| invalid("that is no UUID"))?.into_bytes();
            let order = match (swaps.integer(), is_to_text) {
                (0, _) => [0, 1, 2, 3],
                (_, true) => [2, 3, 1, 0],
                (_, false) => [3, 2, 0, 1],
            };
            let bytes = std::array::from_fn(|at| read[order.get(at / 2).map_or(at, |pair| pair * 2 + at % 2)]);
            if is_to_text { append(out, uuid::Uuid::from_bytes(bytes).to_string()) } else { append(out, bytes) }
        });
    Ok(Typed { form: super::Form::Converted, ..spelled })
}

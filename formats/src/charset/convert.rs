//! Converting between a character set's own bytes, Unicode, and the stored form.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use super::Charset;
use super::tables::Table;
use crate::ValueError;

impl Charset {
    /// Text in this set, as the server would convert it to utf8mb4. `binary` is read as UTF-8.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, ValueError> {
        let invalid = ValueError::InvalidText(self);
        match self {
            Self::Utf8mb4 | Self::Utf8mb3 | Self::Binary => utf8(bytes).map(Cow::Borrowed).ok_or(invalid),
            _ if self.is_ascii_compatible() && bytes.is_ascii() => utf8(bytes).map(Cow::Borrowed).ok_or(invalid),
            Self::Latin1 => Ok(WINDOWS_1252.decode_without_bom_handling(bytes).0),
            _ => {
                let text: Option<String> = self.characters(bytes).map(|bytes| self.decode_char(bytes)).collect();
                text.map(Cow::Owned).ok_or(ValueError::Undecodable(self))
            }
        }
    }

    /// The bytes that the server would convert utf8mb4 text to. Where it would write `?`, this fails.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, ValueError> {
        let is_unchanged = match self {
            Self::Utf8mb4 | Self::Binary => true,
            Self::Utf8mb3 => text.bytes().fold(0, u8::max) < 0xf0,
            // The server writes a backslash as this set's wide one.
            Self::Sjis => text.is_ascii() && !text.contains('\\'),
            _ => self.is_ascii_compatible() && text.is_ascii(),
        };
        if is_unchanged {
            return Ok(text.as_bytes().into());
        }
        if self == Self::Latin1
            && let (bytes, _, false) = WINDOWS_1252.encode(text)
        {
            return Ok(bytes);
        }
        let mut bytes = Vec::with_capacity(text.len());
        for character in text.chars() {
            self.encode_char(character, &mut bytes).ok_or(ValueError::Unencodable { character, charset: self })?;
        }
        Ok(bytes.into())
    }

    /// With a question mark for each character that this set lacks, as the server puts one.
    pub(crate) fn replace_lacking(self, text: &str) -> String {
        text.replace(|character: char| self.encode(character.encode_utf8(&mut [0; 4])).is_err(), "?")
    }

    /// The stored form of text in this set, as a binlog or an unconverted result has it.
    ///
    /// UTF-8 passes unchecked: [`ColumnBuilder::finish`](crate::ColumnBuilder::finish) checks a column at a time.
    #[inline]
    pub fn to_stored(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Latin1 if !bytes.is_ascii() => {
                WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned().into_bytes().into()
            }
            _ => bytes.into(),
        }
    }

    /// The reverse of [`to_stored`](Self::to_stored).
    #[inline]
    pub(crate) fn own_bytes(self, stored: &[u8]) -> Result<Cow<'_, [u8]>, ValueError> {
        match self {
            Self::Latin1 if !stored.is_ascii() => self.encode(utf8(stored).ok_or(ValueError::InvalidText(self))?),
            _ => Ok(stored.into()),
        }
    }

    /// A stored value of this set, as Unicode.
    pub fn decode_stored(self, stored: &[u8]) -> Result<Cow<'_, str>, ValueError> {
        if self.is_stored_as_utf8() { Self::Utf8mb4 } else { self }.decode(stored)
    }

    /// Whether the server would take `bytes` as text in this set. Of the Asian sets, only the lengths are checked.
    pub(crate) fn is_well_formed(self, bytes: &[u8]) -> bool {
        match self {
            Self::Ascii => bytes.is_ascii(),
            Self::Utf8mb4 | Self::Utf8mb3 => utf8(bytes).is_some_and(|text| self.encode(text).is_ok()),
            Self::Utf16 | Self::Utf16le | Self::Utf32 => self.decode(bytes).is_ok(),
            Self::Ucs2 => bytes.len().is_multiple_of(2),
            _ if self.max_bytes_per_char() == 1 => true,
            _ => self.characters(bytes).all(|character| match (self, character) {
                (Self::Sjis | Self::Cp932, [0xa1..=0xdf]) => true,
                (_, [0x80..=0xff]) => false,
                _ => character.len() == self.char_len(character),
            }),
        }
    }

    fn decode_char(self, bytes: &[u8]) -> Option<char> {
        let from_utf16 = |unit: fn([u8; 2]) -> u16| {
            let (units, []) = bytes.as_chunks() else { return None };
            char::decode_utf16(units.iter().copied().map(unit)).next()?.ok()
        };
        match self {
            Self::Ucs2 | Self::Utf16 => from_utf16(u16::from_be_bytes),
            Self::Utf16le => from_utf16(u16::from_le_bytes),
            Self::Utf32 => char::from_u32(u32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Ascii => None,
            _ => Table::of(self).decode(bytes),
        }
    }

    fn encode_char(self, character: char, out: &mut Vec<u8>) -> Option<()> {
        let mut units = [0; 2];
        let units = character.encode_utf16(&mut units).iter().copied();
        match self {
            Self::Ucs2 | Self::Utf8mb3 if character.len_utf16() > 1 => return None,
            Self::Utf8mb3 => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Ucs2 | Self::Utf16 => out.extend(units.flat_map(u16::to_be_bytes)),
            Self::Utf16le => out.extend(units.flat_map(u16::to_le_bytes)),
            Self::Utf32 => out.extend(u32::from(character).to_be_bytes()),
            Self::Latin1 => match WINDOWS_1252.encode(character.encode_utf8(&mut [0; 4])) {
                (bytes, _, false) => out.extend_from_slice(&bytes),
                _ => return None,
            },
            Self::Ascii => out.push(u8::try_from(character).ok().filter(u8::is_ascii)?),
            _ => Table::of(self).encode(character, out)?,
        }
        Some(())
    }
}

fn utf8(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}

//! Character sets and the names of their collations.

mod collation;
mod convert;
mod tables;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use collation::Collation;

use crate::Flavor;

macro_rules! charsets {
    ($($variant:ident $name:literal $max_bytes:literal $collation:literal,)*) => {
        /// A MySQL character set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Charset {
            $($variant,)*
        }

        impl Charset {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn max_bytes_per_char(self) -> u32 {
                match self {
                    $(Self::$variant => $max_bytes,)*
                }
            }

            fn original_default_collation(self) -> &'static str {
                match self {
                    $(Self::$variant => $collation,)*
                }
            }
        }
    };
}

charsets! {
    Armscii8 "armscii8" 1 "armscii8_general_ci",
    Ascii "ascii" 1 "ascii_general_ci",
    Big5 "big5" 2 "big5_chinese_ci",
    Binary "binary" 1 "binary",
    Cp1250 "cp1250" 1 "cp1250_general_ci",
    Cp1251 "cp1251" 1 "cp1251_general_ci",
    Cp1256 "cp1256" 1 "cp1256_general_ci",
    Cp1257 "cp1257" 1 "cp1257_general_ci",
    Cp850 "cp850" 1 "cp850_general_ci",
    Cp852 "cp852" 1 "cp852_general_ci",
    Cp866 "cp866" 1 "cp866_general_ci",
    Cp932 "cp932" 2 "cp932_japanese_ci",
    Dec8 "dec8" 1 "dec8_swedish_ci",
    Eucjpms "eucjpms" 3 "eucjpms_japanese_ci",
    Euckr "euckr" 2 "euckr_korean_ci",
    Gb18030 "gb18030" 4 "gb18030_chinese_ci",
    Gb2312 "gb2312" 2 "gb2312_chinese_ci",
    Gbk "gbk" 2 "gbk_chinese_ci",
    Geostd8 "geostd8" 1 "geostd8_general_ci",
    Greek "greek" 1 "greek_general_ci",
    Hebrew "hebrew" 1 "hebrew_general_ci",
    Hp8 "hp8" 1 "hp8_english_ci",
    Keybcs2 "keybcs2" 1 "keybcs2_general_ci",
    Koi8r "koi8r" 1 "koi8r_general_ci",
    Koi8u "koi8u" 1 "koi8u_general_ci",
    Latin1 "latin1" 1 "latin1_swedish_ci",
    Latin2 "latin2" 1 "latin2_general_ci",
    Latin5 "latin5" 1 "latin5_turkish_ci",
    Latin7 "latin7" 1 "latin7_general_ci",
    Macce "macce" 1 "macce_general_ci",
    Macroman "macroman" 1 "macroman_general_ci",
    Sjis "sjis" 2 "sjis_japanese_ci",
    Swe7 "swe7" 1 "swe7_swedish_ci",
    Tis620 "tis620" 1 "tis620_thai_ci",
    Ucs2 "ucs2" 2 "ucs2_general_ci",
    Ujis "ujis" 3 "ujis_japanese_ci",
    Utf16 "utf16" 4 "utf16_general_ci",
    Utf16le "utf16le" 4 "utf16le_general_ci",
    Utf32 "utf32" 4 "utf32_general_ci",
    Utf8mb3 "utf8mb3" 3 "utf8mb3_general_ci",
    Utf8mb4 "utf8mb4" 4 "utf8mb4_general_ci",
}

impl Charset {
    /// Names ignore case, and `utf8` is `utf8mb3`.
    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("utf8") { "utf8mb3" } else { name };
        Self::ALL.iter().rev().copied().find(|charset| charset.name().eq_ignore_ascii_case(name))
    }

    /// The collation that `CHARACTER SET` alone implies. Versions are written like 80402; an unknown one is taken
    /// for MySQL 8 or MariaDB 10.
    pub fn default_collation(self, flavor: Flavor, server_version: impl Into<Option<u32>>) -> Collation {
        match (self, flavor, server_version.into()) {
            (Self::Utf8mb4, Flavor::MySql, None | Some(80000..)) => Collation::new(self, "utf8mb4_0900_ai_ci"),
            (
                Self::Utf8mb4 | Self::Utf8mb3 | Self::Ucs2 | Self::Utf16 | Self::Utf32,
                Flavor::MariaDb,
                Some(110500..),
            ) => Collation::new(self, &format!("{self}_uca1400_ai_ci")),
            _ => Collation::new(self, self.original_default_collation()),
        }
    }

    /// The collation that the `BINARY` attribute of a text column implies.
    pub fn binary_collation(self) -> Collation {
        match self {
            Self::Binary => Collation::new(self, "binary"),
            _ => Collation::new(self, &format!("{self}_bin")),
        }
    }

    /// Whether values are stored as UTF-8, which holds where the conversion loses nothing. Text in any other
    /// character set is stored as its own bytes.
    #[inline]
    pub fn is_stored_as_utf8(self) -> bool {
        matches!(self, Self::Utf8mb4 | Self::Utf8mb3 | Self::Ascii | Self::Latin1)
    }

    /// Whether bytes that are all ASCII mean what they do in ASCII.
    #[inline]
    pub fn is_ascii_compatible(self) -> bool {
        self != Self::Swe7 && self.space().len() == 1
    }

    /// Text in this set without the spaces that pad a CHAR.
    #[inline]
    pub fn trim_padding(self, mut bytes: &[u8]) -> &[u8] {
        while let Some(shorter) = bytes.strip_suffix(self.space()) {
            bytes = shorter;
        }
        bytes
    }

    /// The label of an ENUM or a SET without the trailing spaces that the server drops.
    pub(crate) fn trim_label(self, label: &str) -> &str {
        if self == Self::Binary { label } else { label.trim_end_matches(' ') }
    }

    /// The bytes of a space.
    #[inline]
    pub fn space(self) -> &'static [u8] {
        match self {
            Self::Ucs2 | Self::Utf16 => b"\0 ",
            Self::Utf16le => b" \0",
            Self::Utf32 => b"\0\0\0 ",
            _ => b" ",
        }
    }

    /// The length of the character that starts `bytes`, going by its first bytes alone.
    #[inline]
    pub(crate) fn char_len(self, bytes: &[u8]) -> usize {
        match (self, bytes) {
            (Self::Utf8mb4 | Self::Utf8mb3, [lead @ 0xc0..=0xf7, ..]) => lead.leading_ones() as usize,
            (Self::Utf32, _) | (Self::Utf16, [0xd8..=0xdb, ..]) | (Self::Utf16le, [_, 0xd8..=0xdb, ..]) => 4,
            (Self::Gb18030, [0x81..=0xfe, b'0'..=b'9', ..]) => 4,
            (Self::Ujis | Self::Eucjpms, [0x8f, ..]) => 3,
            (Self::Ucs2 | Self::Utf16 | Self::Utf16le, _)
            | (Self::Ujis | Self::Eucjpms, [0x8e | 0xa1..=0xfe, ..])
            | (Self::Sjis | Self::Cp932, [0x81..=0x9f | 0xe0..=0xfc, 0x40..=0x7e | 0x80..=0xfc, ..])
            | (Self::Big5, [0xa1..=0xf9, 0x40..=0x7e | 0xa1..=0xfe, ..])
            | (Self::Gb2312, [0xa1..=0xf7, 0xa1..=0xfe, ..])
            | (Self::Euckr, [0x81..=0xfe, 0x41..=0x5a | 0x61..=0x7a | 0x81..=0xfe, ..])
            | (Self::Gbk | Self::Gb18030, [0x81..=0xfe, 0x40..=0x7e | 0x80..=0xfe, ..]) => 2,
            _ => 1,
        }
    }

    /// The bytes of each character of text in this set.
    pub(crate) fn characters(self, mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
        std::iter::from_fn(move || {
            let length = self.char_len(bytes).min(bytes.len());
            bytes.split_off(..length).filter(|character| !character.is_empty())
        })
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

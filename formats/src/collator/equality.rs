//! Which texts a collation holds equal. That is known of many more collations than their order is.

use super::differences::{self, Level};
use crate::packed::big_endian;
use crate::{Charset, Collation, Flavor};

/// Ends a level in a key. No weight or code is as high.
const END_OF_LEVEL: [u8; 4] = [0xff; 4];

/// Tells equal texts from unequal ones exactly as the server does under one collation.
#[derive(Clone, Debug)]
pub struct Equality {
    charset: Charset,
    /// Empty where the bytes are compared.
    levels: Vec<&'static Level>,
    pads: bool,
    /// MariaDB pads the levels of accents and case even under NO PAD.
    pads_further_levels: bool,
}

impl Equality {
    /// `None` for a collation that cannot be matched exactly. The two families give a few names different rules.
    pub fn new(collation: &Collation, flavor: Flavor) -> Option<Self> {
        let charset = collation.charset();
        let pads = !["nopad_", "0900_", "binary"].iter().any(|part| collation.name().contains(part));
        let name = collation.name().replace("nopad_", "");
        let levels = match name.split_once('_') {
            None | Some((_, "bin" | "0900_bin")) => Vec::new(),
            Some((_, rules)) if is_unicode(charset) => unicode_levels(rules, flavor)?,
            Some(_) => differences::levels(flavor, &name)?.iter().collect(),
        };
        Some(Self { charset, levels, pads, pads_further_levels: flavor == Flavor::MariaDb })
    }

    /// Whether trailing spaces make no difference (PAD SPACE).
    pub fn pads(&self) -> bool {
        self.pads
    }

    /// The same rules under PAD SPACE. What was equal stays so.
    pub fn padded(self) -> Self {
        Self { pads: true, ..self }
    }

    /// Appends a key for a [stored](Charset::to_stored) value. Keys are equal exactly when the texts are.
    pub fn write_key(&self, stored: &[u8], key: &mut Vec<u8>) {
        if self.levels.is_empty() {
            key.extend_from_slice(if self.pads { self.charset.trim_padding(stored) } else { stored });
        } else if self.charset.is_stored_as_utf8() {
            self.write_weights(&String::from_utf8_lossy(stored).chars().map(u32::from), key);
        } else {
            self.write_weights(&self.charset.characters(stored).map(|bytes| code(self.charset, bytes)), key);
        }
    }

    fn write_weights(&self, codes: &(impl Iterator<Item = u32> + Clone), key: &mut Vec<u8>) {
        for (place, level) in self.levels.iter().enumerate() {
            let pads = self.pads || (place > 0 && self.pads_further_levels);
            let mut end = key.len();
            level.weigh(codes.clone(), |weight| {
                key.extend_from_slice(&weight.to_be_bytes());
                if !pads || weight != level.space() {
                    end = key.len();
                }
            });
            key.truncate(end);
            key.extend_from_slice(&END_OF_LEVEL);
        }
    }
}

fn is_unicode(charset: Charset) -> bool {
    use Charset::{Ucs2, Utf8mb3, Utf8mb4, Utf16, Utf16le, Utf32};
    matches!(charset, Ucs2 | Utf8mb3 | Utf8mb4 | Utf16 | Utf16le | Utf32)
}

/// The rules are the same in every encoding of Unicode. Some are a choice of the levels of their `as_cs` form, which
/// are letters, accents and case.
fn unicode_levels(rules: &str, flavor: Flavor) -> Option<Vec<&'static Level>> {
    if let Some(levels) = differences::levels(flavor, rules) {
        return Some(levels.iter().collect());
    }
    let (language, sensitivity) = rules.split_at_checked(rules.len().checked_sub("as_cs".len())?)?;
    let [letters, accents, case] = differences::levels(flavor, &format!("{language}as_cs"))? else { return None };
    match sensitivity {
        "ai_ci" => Some(vec![letters]),
        "ai_cs" => Some(vec![letters, case]),
        "as_ci" => Some(vec![letters, accents]),
        _ => None,
    }
}

/// A character's code point in the encodings of Unicode, and in any other set its bytes as a number.
fn code(charset: Charset, bytes: &[u8]) -> u32 {
    let number = |bytes: &[u8]| big_endian(bytes) as u32;
    let pair = |high: [u8; 2], low: [u8; 2]| 0x1_0000 + ((number(&high) & 0x3ff) << 10 | number(&low) & 0x3ff);
    match (charset, bytes) {
        (Charset::Utf16, &[first, second, third, fourth]) => pair([first, second], [third, fourth]),
        (Charset::Utf16le, &[first, second, third, fourth]) => pair([second, first], [fourth, third]),
        (Charset::Utf16le, &[low, high]) => number(&[high, low]),
        _ => number(bytes),
    }
}

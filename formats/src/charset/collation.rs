//! Collations, by name and by the ids of both server families.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use mysql_common::collations::CollationId;
use serde::{Deserialize, Serialize};

use super::Charset;

const UNKNOWN_PREFIX: &str = "ascii_unknown_";
const UNNAMED_SUFFIX: &str = "_unknown";

/// A collation, by the name that the server gives it. It implies a character set.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Collation {
    name: Arc<str>,
    charset: Charset,
}

impl Collation {
    pub(super) fn new(charset: Charset, name: &str) -> Self {
        Self { name: name.into(), charset }
    }

    /// Any name that starts with a character set's, since every release adds collations. Names ignore case, and
    /// `utf8` is `utf8mb3`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        if name == "binary" {
            return Some(Charset::Binary.binary_collation());
        }
        let (charset, rules) = name.split_once('_')?;
        let charset = Charset::named(charset).filter(|charset| *charset != Charset::Binary)?;
        let is_word = !rules.is_empty() && rules.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_word.then(|| Self::new(charset, &format!("{charset}_{rules}")))
    }

    /// The two families' ids do not clash. The few that they name differently get MySQL's name.
    pub fn from_id(id: u16) -> Option<Self> {
        match id {
            576..768 => mariadb_addition(id - 576),
            1024..1280 => mariadb_no_pad(id - 1024),
            2048.. => mariadb_uca1400(id - 2048),
            _ => match CollationId::from(id) {
                CollationId::UNKNOWN_COLLATION_ID => None,
                id => Self::named(mysql_common::collations::Collation::from(id).collation()),
            },
        }
    }

    /// For one that has none, that of its character set's binary collation.
    pub(crate) fn id(&self) -> u16 {
        static IDS: LazyLock<HashMap<Collation, u16>> =
            LazyLock::new(|| (1..4096).rev().filter_map(|id| Some((Collation::from_id(id)?, id))).collect());
        IDS.get(self).or_else(|| IDS.get(&self.charset.binary_collation())).copied().unwrap_or_default()
    }

    /// Stands in for an id that [`from_id`](Self::from_id) does not know. Only ASCII can be read in it, and no table
    /// can be defined with it.
    pub(crate) fn unknown(id: u16) -> Self {
        Self::new(Charset::Ascii, &format!("{UNKNOWN_PREFIX}{id}"))
    }

    /// The id that it stands in for.
    pub(crate) fn unknown_id(&self) -> Option<&str> {
        self.name.strip_prefix(UNKNOWN_PREFIX)
    }

    /// Stands in for some collation of this character set. Nothing can be compared under it.
    pub(crate) fn unnamed(charset: Charset) -> Self {
        Self::new(charset, &format!("{charset}{UNNAMED_SUFFIX}"))
    }

    pub fn is_unnamed(&self) -> bool {
        self.name.ends_with(UNNAMED_SUFFIX)
    }

    pub(crate) fn is_binary(&self) -> bool {
        *self == self.charset.binary_collation()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    pub fn charset(&self) -> Charset {
        self.charset
    }
}

fn mariadb_addition(number: u16) -> Option<Collation> {
    let charset = ["utf8mb3", "utf8mb4", "ucs2", "utf16", "", "utf32"].get(usize::from(number / 32))?;
    let rules = ["croatian_ci", "myanmar_ci", "thai_520_w2", "general1400_as_ci"].get(usize::from(number % 32))?;
    Collation::named(&format!("{charset}_{rules}"))
}

fn mariadb_no_pad(padded_id: u16) -> Option<Collation> {
    let padded = Collation::from_id(padded_id)?;
    let (stem, suffix) = padded.name().rsplit_once('_')?;
    Collation::named(&format!("{stem}_nopad_{suffix}"))
}

/// The number's bits are, from the top: character set, language (5), padding, accents, case.
fn mariadb_uca1400(number: u16) -> Option<Collation> {
    const LANGUAGES: &str = ",icelandic_,latvian_,romanian_,slovenian_,polish_,estonian_,spanish_,swedish_,turkish_,\
        czech_,danish_,lithuanian_,slovak_,spanish2_,roman_,persian_,esperanto_,hungarian_,sinhala_,german2_,?,?,\
        vietnamese_,croatian_";
    let charset = ["utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"].get(usize::from(number >> 8))?;
    let language = LANGUAGES.split(',').nth(usize::from(number >> 3 & 31))?;
    let padding = if number & 4 == 0 { "" } else { "nopad_" };
    let sensitivity = ["ai_ci", "ai_cs", "as_ci", "as_cs"][usize::from(number & 3)];
    Collation::named(&format!("{charset}_uca1400_{language}{padding}{sensitivity}"))
}

impl fmt::Display for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl TryFrom<String> for Collation {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::named(&name).ok_or_else(|| format!("unknown collation {name:?}"))
    }
}

impl From<Collation> for String {
    fn from(collation: Collation) -> Self {
        collation.name().to_owned()
    }
}

//! Each collation's weights, told as differences from a [table](super::weights) that many share.
//!
//! `tables/differences.bin` is a zstd frame of text, with a line for each level of each collation of each family:
//! `mysql czech_ci 400 63.68:ee2 …` is the family, the collation, the table, and then sequences of codes with their
//! weights, in order and in hexadecimal. A Unicode collation goes without its character set. Under the table `codes`,
//! a character weighs its own code.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use super::weights::{self, Table};
use crate::Flavor;

#[expect(clippy::expect_used, reason = "the file is part of the program, and a test reads all of it")]
static TEXT: LazyLock<String> = LazyLock::new(|| {
    let bytes = zstd::decode_all(&include_bytes!("tables/differences.bin")[..]).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).expect("the differences are a zstd frame of text")
});

static COLLATIONS: LazyLock<HashMap<&str, Lines>> = LazyLock::new(|| {
    let mut collations = HashMap::<_, Lines>::new();
    for line in TEXT.lines() {
        if let Some((end, _)) = line.match_indices(' ').nth(1) {
            collations.entry(&line[..end]).or_default().text.push(&line[end + 1..]);
        }
    }
    collations
});

#[derive(Default)]
struct Lines {
    text: Vec<&'static str>,
    parsed: OnceLock<Option<Vec<Level>>>,
}

pub(super) fn levels(flavor: Flavor, name: &str) -> Option<&'static [Level]> {
    let family = match flavor {
        Flavor::MySql => "mysql",
        Flavor::MariaDb => "mariadb",
    };
    let lines = COLLATIONS.get(format!("{family} {name}").as_str())?;
    lines.parsed.get_or_init(|| lines.text.iter().copied().map(Level::parse).collect()).as_deref()
}

/// One pass of a comparison, such as that of the letters or that of the accents.
#[derive(Debug)]
pub(super) struct Level {
    table: Option<&'static Table>,
    differences: Vec<Difference>,
    space: u32,
}

/// A character, or a contraction of several, that is not weighed by the table.
#[derive(Debug)]
struct Difference {
    first: u32,
    rest: Vec<u32>,
    weights: Vec<u32>,
}

impl Level {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let table = match words.next()? {
            "codes" => None,
            "general" => Some(&weights::GENERAL),
            "400" => Some(&weights::UNICODE_400),
            "520" => Some(&weights::UNICODE_520),
            "900_letters" => Some(&weights::UNICODE_900),
            "900_accents" => Some(&weights::UNICODE_900_ACCENTS),
            "900_case" => Some(&weights::UNICODE_900_CASE),
            "1400_letters" => Some(&weights::UNICODE_1400),
            "1400_accents" => Some(&weights::UNICODE_1400_ACCENTS),
            "1400_case" => Some(&weights::UNICODE_1400_CASE),
            _ => return None,
        };
        let mut level = Self { table, differences: words.map(Difference::parse).collect::<Option<_>>()?, space: 0 };
        let mut space = None;
        level.weigh([u32::from(b' ')].into_iter(), |weight| space = Some(weight));
        level.space = space?;
        Some(level)
    }

    pub(super) fn space(&self) -> u32 {
        self.space
    }

    /// Like the server, it takes the longest contraction at each step.
    pub(super) fn weigh(&self, mut codes: impl Iterator<Item = u32> + Clone, mut take: impl FnMut(u32)) {
        while let Some(code) = codes.next() {
            let from_code = &self.differences[self.differences.partition_point(|other| other.first < code)..];
            // In their order, a sequence comes before those that continue it.
            let longest = (from_code.iter().take_while(|other| other.first == code))
                .filter(|other| codes.clone().take(other.rest.len()).eq(other.rest.iter().copied()))
                .last();
            match (longest, self.table, char::from_u32(code)) {
                (Some(difference), ..) => {
                    codes.by_ref().take(difference.rest.len()).for_each(drop);
                    difference.weights.iter().copied().for_each(&mut take);
                }
                (None, Some(table), Some(character)) => {
                    table.weigh(character.encode_utf8(&mut [0; 4])).for_each(|weight| take(weight.into()));
                }
                // ucs2 and utf32 take lone surrogates, which equal nothing else. A table's weights have 16 bits.
                (None, Some(_), None) => take(code | 1 << 16),
                (None, None, _) => take(code),
            }
        }
    }
}

impl Difference {
    fn parse(word: &str) -> Option<Self> {
        let numbers = |list: &str| -> Option<Vec<u32>> {
            list.split_terminator('.').map(|number| u32::from_str_radix(number, 16).ok()).collect()
        };
        let (codes, weights) = word.split_once(':')?;
        let codes = numbers(codes)?;
        let (&first, rest) = codes.split_first()?;
        Some(Self { first, rest: rest.to_vec(), weights: numbers(weights)? })
    }
}

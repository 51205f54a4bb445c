//! The conversion tables of the character sets that are neither Unicode nor latin1, each built on first use.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use encoding_rs::{BIG5, EUC_JP, EUC_KR, Encoding, GB18030, SHIFT_JIS};

use super::Charset;
use crate::packed::big_endian;

const DIFFERENCES: &str = include_str!("differences.txt");
/// From this code on, gb18030 has the million characters past U+FFFF in order. They need no table.
const FIRST_SUPPLEMENTARY_CODE: u32 = 0x9030_8130;

/// A code is a character's bytes, read as one big-endian number.
pub(super) struct Table {
    charset: Charset,
    characters: HashMap<u32, char>,
    codes: HashMap<char, u32>,
}

impl Table {
    pub(super) fn of(charset: Charset) -> &'static Self {
        static TABLES: [OnceLock<Table>; Charset::ALL.len()] = [const { OnceLock::new() }; _];
        TABLES[charset as usize].get_or_init(|| Self::build(charset))
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<char> {
        match big_endian(bytes) as u32 {
            FIRST_SUPPLEMENTARY_CODE.. => decode_one(GB18030, bytes),
            code => self.characters.get(&code).copied(),
        }
    }

    pub(super) fn encode(&self, character: char, out: &mut Vec<u8>) -> Option<()> {
        if self.charset == Charset::Gb18030 && character > '\u{ffff}' {
            out.extend_from_slice(&GB18030.encode(character.encode_utf8(&mut [0; 4])).0);
        } else {
            out.extend_from_slice(significant(&self.codes.get(&character)?.to_be_bytes()));
        }
        Some(())
    }

    fn build(charset: Charset) -> Self {
        let section =
            DIFFERENCES.split("\n[").find_map(|section| section.strip_prefix(charset.name())?.strip_prefix(']'));
        let differences = || section.unwrap_or_default().split_whitespace();
        let number = |digits: &str| u32::from_str_radix(digits, 16).ok();

        let mut characters = base(charset);
        for (range, first_character) in differences().filter_map(|entry| entry.split_once('=')) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (Some(first), Some(last)) = (number(first), number(last)) else { continue };
            characters.extract_if(first..=last, |_, _| true).for_each(drop);
            if let Some(start) = number(first_character) {
                characters.extend((first..=last).zip((start..).filter_map(char::from_u32)));
            }
        }
        let mut codes: HashMap<char, u32> =
            characters.iter().rev().map(|(code, character)| (*character, *code)).collect();
        for (character, code) in differences().filter_map(|entry| entry.split_once('>')) {
            let Some(character) = number(character).and_then(char::from_u32) else { continue };
            codes.remove(&character);
            codes.extend(number(code).map(|code| (character, code)));
        }
        Self { charset, characters: characters.into_iter().collect(), codes }
    }
}

/// The table from which [`DIFFERENCES`] starts.
fn base(charset: Charset) -> BTreeMap<u32, char> {
    let encoding = match charset {
        Charset::Sjis | Charset::Cp932 => SHIFT_JIS,
        Charset::Ujis | Charset::Eucjpms => EUC_JP,
        Charset::Gb2312 | Charset::Gbk | Charset::Gb18030 => GB18030,
        Charset::Euckr => EUC_KR,
        Charset::Big5 => BIG5,
        _ => return (0..=u8::MAX).map(|byte| (byte.into(), byte.into())).collect(),
    };
    let entry = |code: u32| {
        let bytes = code.to_be_bytes();
        let bytes = Some(significant(&bytes)).filter(|bytes| charset.char_len(bytes) == bytes.len())?;
        Some((code, decode_one(encoding, bytes)?))
    };
    candidate_codes().filter_map(entry).collect()
}

/// Every code of every set, but for gb18030's supplementary ones.
pub(super) fn candidate_codes() -> impl Iterator<Item = u32> {
    let pairs = |last_lead: u32| (0x81..=last_lead).flat_map(|lead| (0x30..=0x39).map(move |digit| lead << 8 | digit));
    let four_bytes = pairs(0x84).flat_map(move |high| pairs(0xfe).map(move |low| high << 16 | low));
    (0..=0xff).chain(0x8100..=0xffff).chain(0x8f_a1a1..=0x8f_fefe).chain(four_bytes)
}

/// Drops a code's leading zero bytes.
pub(super) fn significant(bytes: &[u8; 4]) -> &[u8] {
    &bytes[bytes[..3].iter().take_while(|byte| **byte == 0).count()..]
}

fn decode_one(encoding: &'static Encoding, bytes: &[u8]) -> Option<char> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes)?.parse().ok()
}

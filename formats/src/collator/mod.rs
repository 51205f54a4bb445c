//! Comparing text as the server does under a collation.

mod differences;
mod equality;
mod like;
#[cfg(test)]
mod tests;
mod weights;

use std::cmp::Ordering;

use crate::Collation;
pub use equality::Equality;
use weights::Table;

/// Orders and matches text exactly as the server does under one collation.
///
/// Text is given as UTF-8, whatever the collation's character set. Two collators are equal if they behave alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Collator {
    /// `None` where the order is that of the code points.
    table: Option<&'static Table>,
    pads: bool,
}

impl Collator {
    /// `None` for a collation that cannot be matched exactly.
    pub fn new(collation: &Collation) -> Option<Self> {
        Self::named(collation.name())
    }

    fn named(name: &str) -> Option<Self> {
        let (charset, rules) = name.split_once('_')?;
        let pads = !rules.contains("nopad_") && !rules.starts_with("0900_");
        let table = match (charset, rules.replace("nopad_", "").as_str()) {
            ("utf8mb4" | "utf8mb3" | "utf8" | "ascii", "bin") | ("utf8mb4", "0900_bin") => None,
            ("utf8mb4" | "utf8mb3" | "utf8" | "ascii", "general_ci") => Some(&weights::GENERAL),
            ("utf8mb4" | "utf8mb3" | "utf8", "unicode_ci") => Some(&weights::UNICODE_400),
            ("utf8mb4" | "utf8mb3" | "utf8", "unicode_520_ci") => Some(&weights::UNICODE_520),
            ("utf8mb4", "0900_ai_ci") => Some(&weights::UNICODE_900),
            ("latin1", "bin") => Some(&weights::LATIN1_BIN),
            ("latin1", "general_ci") => Some(&weights::LATIN1_GENERAL),
            ("latin1", "swedish_ci") => Some(&weights::LATIN1_SWEDISH),
            _ => return None,
        };
        Some(Self { table, pads })
    }

    /// Whether equality and order are those of the UTF-8 bytes, with nothing to add.
    pub fn is_byte_order(self) -> bool {
        self.table.is_none() && !self.pads
    }

    /// Whether strings are equal only if their bytes are, but for trailing spaces where it [pads](Self::pads).
    pub fn is_binary(self) -> bool {
        self.table.is_none_or(|table| *table == weights::LATIN1_BIN)
    }

    /// Whether the shorter of two strings is compared as if filled up with spaces (PAD SPACE).
    pub fn pads(self) -> bool {
        self.pads
    }

    /// The same, but that trailing spaces count, as they do in a search.
    #[must_use]
    pub fn unpadded(self) -> Self {
        Self { pads: false, ..self }
    }

    #[inline]
    pub fn compare(self, left: &str, right: &str) -> Ordering {
        let Some(table) = self.table else { return self.compare_bytes(left.as_bytes(), right.as_bytes()) };
        let mut settled = 0;
        for (left_byte, right_byte) in left.bytes().zip(right.bytes()) {
            if left_byte != right_byte {
                match (table.ascii_weight(left_byte), table.ascii_weight(right_byte)) {
                    (Some(left), Some(right)) if left == right => {}
                    (Some(left), Some(right)) => return left.cmp(&right),
                    _ => break,
                }
            }
            settled += 1;
        }
        let settled = left.floor_char_boundary(settled);
        self.compare_weights(table.weigh(&left[settled..]), table.weigh(&right[settled..]), table.space())
    }

    /// Appends a key whose bytes compare as the text does. Keys are equal exactly when the texts are.
    pub fn write_sort_key(self, text: &str, key: &mut Vec<u8>) {
        let wide = |weight: u16, key: &mut Vec<u8>| key.extend_from_slice(&weight.to_be_bytes());
        match (self.table, self.pads) {
            (None, false) => key.extend_from_slice(text.as_bytes()),
            (None, true) => write_padded_key(text.bytes(), b' ', key, |byte, key| key.push(byte)),
            (Some(table), false) => table.weigh(text).for_each(|weight| wide(weight, key)),
            (Some(table), true) => write_padded_key(table.weigh(text), table.space(), key, wide),
        }
    }

    /// `text LIKE pattern ESCAPE escape`. It goes character by character, so `ß` is not like `ss`, and never pads.
    pub fn like(self, text: &str, pattern: &str, escape: Option<char>) -> bool {
        match self.table {
            Some(table) => like::matches(text, pattern, escape, |left, right| table.alike(left, right)),
            None => like::matches(text, pattern, escape, |left, right| left == right),
        }
    }

    fn compare_bytes(self, left: &[u8], right: &[u8]) -> Ordering {
        let shared = left.len().min(right.len());
        let ((left, left_rest), (right, right_rest)) = (left.split_at(shared), right.split_at(shared));
        left.cmp(right).then_with(|| self.compare_weights(left_rest.iter(), right_rest.iter(), &b' '))
    }

    fn compare_weights<W: Copy + Ord, I: Iterator<Item = W>>(self, mut left: I, mut right: I, space: W) -> Ordering {
        let padding = self.pads.then_some(space);
        loop {
            let order = match (left.next(), right.next()) {
                (None, None) => return Ordering::Equal,
                (left, right) => left.or(padding).cmp(&right.or(padding)),
            };
            if order.is_ne() {
                return order;
            }
        }
    }
}

/// Under PAD SPACE a string goes on in spaces for ever, and some characters sort below a space. So each space is
/// followed by how the rest compares with spaces alone, and the endless ones are written once.
fn write_padded_key<W: Copy + Ord>(
    weights: impl Iterator<Item = W>,
    space: W,
    key: &mut Vec<u8>,
    write: impl Fn(W, &mut Vec<u8>),
) {
    let write_space = |rest: Ordering, key: &mut Vec<u8>| {
        write(space, key);
        key.push((rest as i8 + 1) as u8);
    };
    let mut spaces = 0;
    for weight in weights {
        if weight == space {
            spaces += 1;
        } else {
            (0..std::mem::take(&mut spaces)).for_each(|_| write_space(weight.cmp(&space), key));
            write(weight, key);
        }
    }
    write_space(Ordering::Equal, key);
}

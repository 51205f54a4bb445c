//! What padding does to a cascade: whether it reaches a row whose key is its parent's but for trailing spaces, under a
//! NO PAD collation, and whether the row then gets the parent's new key as it is.
//!
//! InnoDB keeps a CHAR padded, and searches the child's index by the rules of the parent's type.

use std::borrow::Cow;

use rowback_formats::{Charset, ColumnType, Equality, Flavor, Sizing, TableDef, Value};

use super::mirror::Row;

pub(in crate::ingest) struct Spacing {
    /// The columns of the foreign key in which trailing spaces count.
    pairs: Vec<Pair>,
    /// By the position of each of the parent's columns.
    copies: Vec<(usize, Copying)>,
}

/// Which of a parent's values its child gets unchanged. InnoDB copies padding too.
#[derive(Clone, Copy)]
enum Copying {
    All,
    WithoutTrailingSpace,
    /// Those of so many bytes, and for text of as many characters.
    Filling {
        bytes: usize,
        is_text: bool,
    },
    /// It takes an ENUM's number for any integer, for one.
    None,
}

struct Pair {
    /// The positions of the parent's column and of the child's.
    positions: (usize, usize),
    charset: Charset,
    equality: Equality,
    search: Search,
}

enum Search {
    /// By a VARCHAR, among values that are padded to so many bytes.
    AsKept { child_bytes: usize },
    /// By MySQL's CHAR.
    Trimmed,
    /// By MariaDB's CHAR, where characters have any number of weights, so that equal texts get unequal padding.
    Refilled,
}

impl Copying {
    fn of(parent: &TableDef, from: &ColumnType, to: &ColumnType) -> Self {
        use ColumnType::{Binary, Text};
        match (from, to) {
            (Text { sizing: from, .. }, Text { sizing: to, .. }) if from == to => Self::All,
            (Text { .. }, Text { sizing: Sizing::Fixed(_), .. }) => Self::WithoutTrailingSpace,
            (Text { sizing: sizing @ Sizing::Fixed(_), collation }, Text { .. }) => {
                Self::Filling { bytes: padded_bytes(parent, *sizing, collation.charset()), is_text: true }
            }
            (Binary { .. }, Binary { sizing: Sizing::Fixed(bytes) }) => {
                Self::Filling { bytes: *bytes as usize, is_text: false }
            }
            _ if from.arrow_type() == to.arrow_type() => Self::All,
            _ => Self::None,
        }
    }
}

impl Spacing {
    /// Each table comes with the positions of the key's columns.
    pub(in crate::ingest) fn new(
        (parent, referenced): (&TableDef, &[usize]),
        (child, columns): (&TableDef, &[usize]),
        flavor: Flavor,
    ) -> Self {
        let pair = |(&from, &to): (&usize, &usize)| {
            let (ColumnType::Text { sizing: parent_sizing, .. }, ColumnType::Text { sizing, collation }) =
                (&parent.columns[from].data_type, &child.columns[to].data_type)
            else {
                return None;
            };
            let equality = Equality::new(collation, flavor).filter(|equality| !equality.pads())?;
            let charset = collation.charset();
            let search = match (parent_sizing, flavor) {
                (Sizing::Fixed(_), Flavor::MySql) => Search::Trimmed,
                (Sizing::Fixed(_), Flavor::MariaDb) => {
                    let expands = ["_unicode_", "_uca1400_"].iter().any(|rules| collation.name().contains(rules));
                    expands.then_some(Search::Refilled)?
                }
                _ => Search::AsKept { child_bytes: padded_bytes(child, *sizing, charset) },
            };
            Some(Pair { positions: (from, to), charset, equality, search })
        };
        let copying = |(&from, &to): (&usize, &usize)| {
            (from, Copying::of(parent, &parent.columns[from].data_type, &child.columns[to].data_type))
        };
        let columns = || referenced.iter().zip(columns);
        Self { pairs: columns().filter_map(pair).collect(), copies: columns().map(copying).collect() }
    }

    pub(super) fn copies_as_is(&self, parent: &Row<'_>) -> bool {
        self.copies.iter().all(|(position, copying)| match (*copying, &parent[*position]) {
            (Copying::All, _) | (_, Value::Null) => true,
            (Copying::WithoutTrailingSpace, Value::Bytes(text)) => !text.ends_with(b" "),
            (Copying::Filling { bytes, is_text }, Value::Bytes(value)) => {
                value.len() == bytes && (!is_text || value.is_ascii())
            }
            _ => false,
        })
    }

    /// For rows whose keys are equal where trailing spaces do not count. `None` if it cannot be told.
    pub(super) fn reaches(&self, parent: &Row<'_>, child: &Row<'_>, scratch: &mut Vec<u8>) -> Option<bool> {
        self.pairs.iter().try_fold(true, |so_far, pair| match (&parent[pair.positions.0], &child[pair.positions.1]) {
            (Value::Bytes(parent), Value::Bytes(child)) if so_far => pair.reaches(parent, child, scratch),
            _ => Some(false),
        })
    }
}

impl Pair {
    fn reaches(&self, parent: &[u8], child: &[u8], scratch: &mut Vec<u8>) -> Option<bool> {
        let child = match self.search {
            Search::AsKept { child_bytes } => self.pad(child, child_bytes),
            Search::Trimmed => self.charset.trim_padding(child).into(),
            Search::Refilled => {
                let is_respelled = self.charset.is_ascii_compatible() && parent.eq_ignore_ascii_case(child);
                return (is_respelled || parent == self.charset.trim_padding(child)).then_some(true);
            }
        };
        if *parent == *child {
            return Some(true);
        }
        scratch.clear();
        self.equality.write_key(parent, scratch);
        let middle = scratch.len();
        self.equality.write_key(&child, scratch);
        Some(scratch[..middle] == scratch[middle..])
    }

    fn pad<'a>(&self, stored: &'a [u8], bytes: usize) -> Cow<'a, [u8]> {
        let is_widened = self.charset == Charset::Latin1;
        let length = if is_widened { String::from_utf8_lossy(stored).chars().count() } else { stored.len() };
        let space = self.charset.space();
        match bytes.saturating_sub(length) / space.len() {
            0 => stored.into(),
            spaces => [stored, &space.repeat(spaces)].concat().into(),
        }
    }
}

/// The fewest bytes that InnoDB keeps of a value.
fn padded_bytes(def: &TableDef, sizing: Sizing, charset: Charset) -> usize {
    let Sizing::Fixed(characters) = sizing else { return 0 };
    let is_redundant = def.options.get("ROW_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("REDUNDANT"));
    let is_kept_whole = is_redundant || charset.space().len() > 1;
    characters as usize * if is_kept_whole { charset.max_bytes_per_char() as usize } else { 1 }
}

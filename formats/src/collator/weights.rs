//! The weight that a collation gives each character, as a real server reports them to `tables/generate.py`.
//!
//! A table file is made of big-endian 16-bit words. The first 128 are ASCII's weights plus one, or 0 for a character
//! that is ignored. A zstd frame follows, with runs that cover all code points in order. A run is its length in code
//! points, its flags with the number of weights in the low byte, and the weights of its first code point.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::Chars;
use std::sync::OnceLock;

const ASCII_BYTES: usize = 256;
/// The last weight rises by one with each code point of the run.
const ASCENDING: u16 = 0x100;
/// `LIKE` matches these characters with no other, even where the weights are equal.
const LIKE_ITSELF_ONLY: u16 = 0x200;

macro_rules! tables {
    ($($name:ident = $file:literal;)*) => {
        $(pub(super) static $name: Table = Table::new($file, include_bytes!(concat!("tables/", $file, ".bin")));)*
    };
}

tables! {
    LATIN1_BIN = "latin1_bin";
    LATIN1_GENERAL = "latin1_general_ci";
    LATIN1_SWEDISH = "latin1_swedish_ci";
    GENERAL = "utf8mb4_general_ci";
    UNICODE_400 = "utf8mb4_unicode_ci";
    UNICODE_520 = "utf8mb4_unicode_520_ci";
    UNICODE_900 = "utf8mb4_0900_ai_ci";
    UNICODE_900_ACCENTS = "900_accents";
    UNICODE_900_CASE = "900_case";
    UNICODE_1400 = "1400_letters";
    UNICODE_1400_ACCENTS = "1400_accents";
    UNICODE_1400_CASE = "1400_case";
}

/// One collation's weights. Only text beyond ASCII makes it unpack them.
pub(super) struct Table {
    name: &'static str,
    ascii: [Option<u16>; 128],
    file: &'static [u8],
    unpacked: OnceLock<Unpacked>,
}

struct Unpacked {
    runs: Vec<Run>,
    /// The run of each code point of the basic plane. The rarer ones are searched for.
    basic_plane: Vec<u16>,
    words: Vec<u16>,
}

struct Run {
    first: u32,
    /// Where its weights start in `words`.
    start: u32,
    flags: u16,
}

impl Table {
    const fn new(name: &'static str, file: &'static [u8]) -> Self {
        let mut ascii = [None; 128];
        let mut code = 0;
        while code < ascii.len() {
            ascii[code] = u16::from_be_bytes([file[2 * code], file[2 * code + 1]]).checked_sub(1);
            code += 1;
        }
        Self { name, ascii, file, unpacked: OnceLock::new() }
    }

    /// `None` for a byte that is not ASCII, or is ignored.
    #[inline]
    pub(super) fn ascii_weight(&self, byte: u8) -> Option<u16> {
        *self.ascii.get(usize::from(byte))?
    }

    pub(super) fn space(&self) -> u16 {
        self.ascii_weight(b' ').unwrap_or_default()
    }

    pub(super) fn weigh<'a>(&'a self, text: &'a str) -> Weights<'a> {
        Weights { table: self, characters: text.chars(), pending: Expansion::default() }
    }

    /// Whether `LIKE` takes two characters for the same.
    #[inline]
    pub(super) fn alike(&self, left: char, right: char) -> bool {
        if left.is_ascii() && right.is_ascii() {
            return self.ascii[left as usize] == self.ascii[right as usize];
        }
        let unpacked = self.unpacked();
        let shares = |character| unpacked.run(character).flags & LIKE_ITSELF_ONLY == 0;
        left == right || unpacked.expand(left).eq(unpacked.expand(right)) && shares(left) && shares(right)
    }

    fn unpacked(&self) -> &Unpacked {
        self.unpacked.get_or_init(|| Unpacked::new(&self.file[ASCII_BYTES..]))
    }
}

/// Tables are statics, so each is known by its address.
impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Unpacked {
    #[expect(clippy::expect_used, reason = "the tables are part of the program, and a test unpacks each")]
    fn new(frame: &[u8]) -> Self {
        let bytes = zstd::decode_all(frame).expect("a collation table is a zstd frame");
        let words: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
        let (mut runs, mut basic_plane) = (Vec::new(), Vec::new());
        let (mut first, mut start) = (0, 0);
        while let Some(&[length, flags]) = words.get(start..start + 2) {
            let end = first + u32::from(length);
            basic_plane.resize(end.min(0x1_0000) as usize, runs.len() as u16);
            runs.push(Run { first, start: start as u32 + 2, flags });
            (first, start) = (end, start + 2 + usize::from(flags as u8));
        }
        Self { runs, basic_plane, words }
    }

    #[inline]
    fn run(&self, character: char) -> &Run {
        match self.basic_plane.get(character as usize) {
            Some(&run) => &self.runs[usize::from(run)],
            None => &self.runs[self.runs.partition_point(|run| run.first <= character.into()) - 1],
        }
    }

    #[inline]
    fn expand(&self, character: char) -> Expansion<'_> {
        let run = self.run(character);
        Expansion {
            weights: &self.words[run.start as usize..][..usize::from(run.flags as u8)],
            added_to_last: if run.flags & ASCENDING == 0 { 0 } else { (u32::from(character) - run.first) as u16 },
        }
    }
}

/// The weights of one character.
#[derive(Clone, Default)]
struct Expansion<'a> {
    weights: &'a [u16],
    added_to_last: u16,
}

impl Iterator for Expansion<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        let &weight = self.weights.split_off_first()?;
        Some(if self.weights.is_empty() { weight + self.added_to_last } else { weight })
    }
}

/// The weights of a string.
#[derive(Clone)]
pub(super) struct Weights<'a> {
    table: &'a Table,
    characters: Chars<'a>,
    pending: Expansion<'a>,
}

impl Iterator for Weights<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        loop {
            if let Some(weight) = self.pending.next() {
                return Some(weight);
            }
            let character = self.characters.next()?;
            match self.table.ascii.get(character as usize) {
                Some(&Some(weight)) => return Some(weight),
                Some(None) => {}
                None => self.pending = self.table.unpacked().expand(character),
            }
        }
    }
}

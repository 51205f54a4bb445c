//! The rules for quotes, comments and words that every reader of SQL here shares.

use memchr::{memchr, memmem};

use crate::{Charset, Flavor};

/// The settings that decide how a statement's bytes are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) flavor: Flavor,
    pub(crate) server_version: u32,
    pub(crate) charset: Charset,
    pub(crate) backslash_escapes: bool,
    pub(crate) ansi_quotes: bool,
}

/// What a reader passes over between tokens, with its length.
pub(crate) enum Blank {
    Idle(usize),
    /// The `/*!50705` of a comment whose content the server runs.
    VersionMark(usize),
    /// A comment that never ends.
    Unclosed,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            flavor: Flavor::MySql,
            server_version: 80400,
            charset: Charset::Utf8mb4,
            backslash_escapes: true,
            ansi_quotes: false,
        }
    }
}

impl Dialect {
    #[inline]
    pub(crate) fn has_escapes(self, quote: u8) -> bool {
        self.backslash_escapes && (quote == b'\'' || quote == b'"' && !self.ansi_quotes)
    }

    /// Whether some characters have a second byte that can look like a backslash or a backtick.
    #[inline]
    pub(crate) fn has_hidden_bytes(self) -> bool {
        matches!(self.charset, Charset::Big5 | Charset::Gbk | Charset::Gb18030 | Charset::Sjis | Charset::Cp932)
    }

    /// Whether `byte` starts such a character.
    #[inline]
    pub(crate) fn hides_next_byte(self, byte: u8) -> bool {
        self.has_hidden_bytes() && self.charset.char_len(&[byte, b'\\']) == 2
    }

    /// What the start of `text` stands for inside quotes, and its length. `None` at the closing quote or the end.
    #[inline]
    pub(crate) fn quoted_piece(self, text: &[u8], quote: u8) -> Option<(&[u8], usize)> {
        Some(match *text {
            [first, second, ..] if first == quote && second == quote => (&text[..1], 2),
            [first, ..] if first == quote => return None,
            [b'\\', _, ..] if self.has_escapes(quote) => (unescape(&text[..2]), 2),
            [first, 0x40..=0xfe, ..] if self.hides_next_byte(first) => (&text[..2], 2),
            _ => (text.get(..1)?, 1),
        })
    }

    /// The space or the comment at the start of `sql`.
    #[inline]
    pub(crate) fn blank(self, sql: &[u8]) -> Option<Blank> {
        Some(match sql {
            [b' ' | b'\t'..=b'\r', ..] => Blank::Idle(1),
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => {
                Blank::Idle(memchr(b'\n', sql).unwrap_or(sql.len()))
            }
            [b'/', b'*', b'!', ..] => self.versioned_comment(sql, false),
            [b'/', b'*', b'M', b'!', ..] if self.flavor == Flavor::MariaDb => self.versioned_comment(sql, true),
            [b'/', b'*', body @ ..] => memmem::find(body, b"*/").map_or(Blank::Unclosed, |end| Blank::Idle(end + 4)),
            _ => return None,
        })
    }

    fn versioned_comment(self, sql: &[u8], for_mariadb: bool) -> Blank {
        let (opening, body) = sql.split_at(3 + usize::from(for_mariadb));
        let is_mariadb = self.flavor == Flavor::MariaDb;
        let digits = match body.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count() {
            0..=4 => 0,
            6 if is_mariadb || body.get(6).is_some_and(u8::is_ascii_whitespace) => 6,
            _ => 5,
        };
        let version = body.iter().take(digits).fold(0, |version, digit| version * 10 + u32::from(digit - b'0'));
        let only_for_mysql = !for_mariadb && (50700..100_000).contains(&version);
        if version <= self.server_version && !(only_for_mysql && is_mariadb) {
            return Blank::VersionMark(opening.len() + digits);
        }
        skipped_comment_length(body).map_or(Blank::Unclosed, |length| Blank::Idle(opening.len() + length))
    }
}

#[inline]
pub(crate) fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// A versioned comment that is not run may hold plain comments, one level deep.
fn skipped_comment_length(body: &[u8]) -> Option<usize> {
    let mut rest = body;
    loop {
        rest = match rest {
            [b'*', b'/', tail @ ..] => return Some(body.len() - tail.len()),
            [b'/', b'*', tail @ ..] => tail.get(memmem::find(tail, b"*/")? + 2..)?,
            [_, tail @ ..] => tail,
            [] => return None,
        };
    }
}

/// Takes a backslash and the byte after it.
#[inline]
fn unescape(escape: &[u8]) -> &[u8] {
    match escape[1] {
        b'0' => b"\0",
        b'b' => b"\x08",
        b'n' => b"\n",
        b'r' => b"\r",
        b't' => b"\t",
        b'Z' => b"\x1a",
        b'%' | b'_' => escape,
        _ => &escape[1..],
    }
}

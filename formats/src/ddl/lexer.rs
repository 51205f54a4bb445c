//! Splitting a statement into tokens as the server does.

use super::{Context, sql_mode};
use crate::dialect::{Blank, Dialect, is_word_byte};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A bare name after a dot, which is never a keyword.
    Member,
    QuotedName,
    Text,
    Number,
    /// `0x1f` or `x'1f'`.
    Hex,
    /// `0b10` or `b'10'`.
    Bits,
    Symbol,
    /// A quote or a comment that is never closed.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written, quotes included.
    pub(super) bytes: &'a [u8],
    /// Whether space or a comment comes before it.
    pub(super) spaced: bool,
}

impl Token<'_> {
    /// Whether this is the given keyword or symbol.
    pub(super) fn is(&self, word: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.bytes.eq_ignore_ascii_case(word.as_bytes())
    }

    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Member | Kind::QuotedName)
    }
}

/// Reads tokens on demand, so a huge statement costs no memory. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    rest: &'a [u8],
    dialect: Dialect,
    in_versioned_comment: bool,
    after_name: bool,
    after_dot: bool,
}

const LONG_SYMBOLS: [&str; 12] = ["<=>", "->>", "->", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":="];

impl<'a> Lexer<'a> {
    pub(super) fn new(sql: &'a [u8], context: &Context) -> Self {
        let dialect = Dialect {
            flavor: context.flavor,
            server_version: context.server_version,
            charset: context.client_collation.charset(),
            backslash_escapes: !context.has_mode(sql_mode::NO_BACKSLASH_ESCAPES),
            ansi_quotes: context.has_mode(sql_mode::ANSI_QUOTES),
        };
        Self { rest: sql, dialect, in_versioned_comment: false, after_name: false, after_dot: false }
    }

    pub(super) fn next_token(&mut self) -> Token<'a> {
        let before = self.rest.len();
        let closed = self.skip_blanks().is_some();
        let spaced = self.rest.len() < before;
        let (kind, length) = if closed { self.measure(spaced) } else { (Kind::Unclosed, self.rest.len()) };
        let token = Token { kind, bytes: self.take(length), spaced };
        self.after_name = token.is_name();
        self.after_dot = token.is(".");
        token
    }

    /// The content of a quoted token, in the client's character set.
    pub(super) fn unquote(&self, token: Token<'_>) -> Vec<u8> {
        let [quote, quoted @ ..] = token.bytes else { return Vec::new() };
        let (mut rest, mut content) = (quoted, Vec::with_capacity(quoted.len()));
        while let Some((piece, length)) = self.dialect.quoted_piece(rest, *quote) {
            content.extend_from_slice(piece);
            rest = &rest[length..];
        }
        content
    }

    /// Whether the last token read lies in a comment that this server runs.
    pub(super) fn is_in_versioned_comment(&self) -> bool {
        self.in_versioned_comment
    }

    /// How many bytes come after the last token read.
    pub(super) fn remaining(&self) -> usize {
        self.rest.len()
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// `None` at a comment that is never closed.
    fn skip_blanks(&mut self) -> Option<()> {
        loop {
            let length = match self.dialect.blank(self.rest) {
                Some(Blank::Idle(length)) => length,
                Some(Blank::VersionMark(length)) => {
                    self.in_versioned_comment = true;
                    length
                }
                Some(Blank::Unclosed) => return None,
                None if self.in_versioned_comment && self.rest.starts_with(b"*/") => {
                    self.in_versioned_comment = false;
                    2
                }
                None => return Some(()),
            };
            self.take(length);
        }
    }

    fn measure(&self, spaced: bool) -> (Kind, usize) {
        match self.rest {
            [] => (Kind::End, 0),
            [b'`', ..] => self.quoted(Kind::QuotedName, 0),
            [b'"', ..] if self.dialect.ansi_quotes => self.quoted(Kind::QuotedName, 0),
            [b'"' | b'\'', ..] => self.quoted(Kind::Text, 0),
            [first, ..] if self.after_dot && !spaced && is_word_byte(first) => (Kind::Member, self.word_length()),
            [b'x' | b'X', b'\'', ..] => self.quoted(Kind::Hex, 1),
            [b'b' | b'B', b'\'', ..] => self.quoted(Kind::Bits, 1),
            [b'.', b'0'..=b'9', ..] if spaced || !self.after_name => (Kind::Number, number_length(self.rest)),
            [b'0'..=b'9', ..] => self.number_or_word(),
            [first, ..] if is_word_byte(first) => (Kind::Word, self.word_length()),
            rest => {
                let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(symbol.as_bytes()));
                (Kind::Symbol, long.map_or(1, |symbol| symbol.len()))
            }
        }
    }

    /// A name may start with digits, as long as it is not a number.
    fn number_or_word(&self) -> (Kind, usize) {
        let word = self.rest.get(..self.word_length()).unwrap_or(self.rest);
        let number = number_length(self.rest);
        match word {
            [b'0', b'x', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit) => {
                (Kind::Hex, word.len())
            }
            [b'0', b'b', digits @ ..] if !digits.is_empty() && digits.iter().all(|digit| b"01".contains(digit)) => {
                (Kind::Bits, word.len())
            }
            _ if number < word.len() && number == run_length(word, u8::is_ascii_digit) => (Kind::Word, word.len()),
            _ => (Kind::Number, number),
        }
    }

    fn word_length(&self) -> usize {
        let mut length = 0;
        while let Some(&byte) = self.rest.get(length).filter(|byte| is_word_byte(byte)) {
            length += if self.dialect.hides_next_byte(byte) { 2 } else { 1 };
        }
        length
    }

    /// Measures a token whose opening quote comes after `prefix` bytes.
    fn quoted(&self, kind: Kind, prefix: usize) -> (Kind, usize) {
        let (quote, mut end) = (self.rest[prefix], prefix + 1);
        while let Some((_, length)) = self.dialect.quoted_piece(&self.rest[end..], quote) {
            end += length;
        }
        if end < self.rest.len() { (kind, end + 1) } else { (Kind::Unclosed, end) }
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let digits_from = |start: usize| run_length(bytes.get(start..).unwrap_or_default(), u8::is_ascii_digit);
    let mut length = digits_from(0);
    if bytes.get(length) == Some(&b'.') {
        length += 1 + digits_from(length + 1);
    }
    match bytes.get(length..) {
        Some([b'e' | b'E', b'0'..=b'9', ..]) => length + 1 + digits_from(length + 1),
        Some([b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]) => length + 2 + digits_from(length + 2),
        _ => length,
    }
}

fn run_length(bytes: &[u8], belongs: fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| belongs(byte)).count()
}

//! Splitting a statement into tokens as the server does.

use memchr::{memchr, memmem};

use super::{Context, sql_mode};
use crate::Charset;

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
    context: &'a Context,
    /// In some Asian character sets, the second byte of a character can look like a backslash or a backtick.
    starts_pair: fn(u8) -> bool,
    in_versioned_comment: bool,
    after_name: bool,
    after_dot: bool,
}

const LONG_SYMBOLS: [&str; 12] = ["<=>", "->>", "->", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":="];

impl<'a> Lexer<'a> {
    pub(super) fn new(sql: &'a [u8], context: &'a Context) -> Self {
        let starts_pair: fn(u8) -> bool = match context.client_collation.charset() {
            Charset::Big5 => |byte| matches!(byte, 0xa1..=0xf9),
            Charset::Gbk | Charset::Gb18030 => |byte| matches!(byte, 0x81..=0xfe),
            Charset::Sjis | Charset::Cp932 => |byte| matches!(byte, 0x81..=0x9f | 0xe0..=0xfc),
            _ => |_| false,
        };
        Self { rest: sql, context, starts_pair, in_versioned_comment: false, after_name: false, after_dot: false }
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
        let [quote, quoted @ .., _] = token.bytes else { return Vec::new() };
        let escapes = self.has_escapes(token.kind);
        let mut rest = quoted;
        let mut content = Vec::with_capacity(rest.len());
        while !rest.is_empty() {
            let (piece, tail) = rest.split_at(self.piece_length(rest, *quote, escapes));
            match *piece {
                [b'\\', b'%' | b'_'] => content.extend_from_slice(piece),
                [b'\\', escaped] => content.push(unescape(escaped)),
                [first, _] if first == *quote => content.push(first),
                _ => content.extend_from_slice(piece),
            }
            rest = tail;
        }
        content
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
            let length = match self.rest {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => {
                    memchr(b'\n', self.rest).unwrap_or(self.rest.len())
                }
                [b'*', b'/', ..] if self.in_versioned_comment => {
                    self.in_versioned_comment = false;
                    2
                }
                [b'/', b'*', b'!', body @ ..] => 3 + self.enter_versioned_comment(body, false)?,
                [b'/', b'*', b'M', b'!', body @ ..] if self.context.is_mariadb() => {
                    4 + self.enter_versioned_comment(body, true)?
                }
                [b'/', b'*', body @ ..] => 4 + memmem::find(body, b"*/")?,
                _ => return Some(()),
            };
            self.take(length);
        }
    }

    /// How much of `body` to skip: the version if this server runs the comment, else all of it.
    fn enter_versioned_comment(&mut self, body: &[u8], for_mariadb: bool) -> Option<usize> {
        let digits = match run_length(body, u8::is_ascii_digit) {
            0..5 => 0,
            5 => 5,
            _ if self.context.is_mariadb() || body.get(6).is_some_and(u8::is_ascii_whitespace) => 6,
            _ => 5,
        };
        let version = body.iter().take(digits).fold(0, |version, digit| version * 10 + u32::from(digit - b'0'));
        let only_for_mysql = !for_mariadb && (50700..100_000).contains(&version);
        if version > self.context.server_version || (only_for_mysql && self.context.is_mariadb()) {
            return skipped_comment_length(body);
        }
        self.in_versioned_comment = true;
        Some(digits)
    }

    fn measure(&self, spaced: bool) -> (Kind, usize) {
        match self.rest {
            [] => (Kind::End, 0),
            [b'`', ..] => self.quoted(Kind::QuotedName, 0),
            [b'"', ..] if self.context.has_mode(sql_mode::ANSI_QUOTES) => self.quoted(Kind::QuotedName, 0),
            [b'"' | b'\'', ..] => self.quoted(Kind::Text, 0),
            [first, ..] if self.after_dot && !spaced && is_word_byte(*first) => (Kind::Member, self.word_length()),
            [b'x' | b'X', b'\'', ..] => self.quoted(Kind::Hex, 1),
            [b'b' | b'B', b'\'', ..] => self.quoted(Kind::Bits, 1),
            [b'.', b'0'..=b'9', ..] if spaced || !self.after_name => (Kind::Number, number_length(self.rest)),
            [b'0'..=b'9', ..] => self.number_or_word(),
            [first, ..] if is_word_byte(*first) => (Kind::Word, self.word_length()),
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
        while let Some(&byte) = self.rest.get(length).filter(|byte| is_word_byte(**byte)) {
            length += if (self.starts_pair)(byte) { 2 } else { 1 };
        }
        length
    }

    /// Measures a token whose opening quote comes after `prefix` bytes.
    fn quoted(&self, kind: Kind, prefix: usize) -> (Kind, usize) {
        let escapes = self.has_escapes(kind);
        if let Some([quote, body @ ..]) = self.rest.get(prefix..) {
            let mut rest = body;
            while !rest.is_empty() {
                let (piece, tail) = rest.split_at(self.piece_length(rest, *quote, escapes));
                if piece == [*quote] {
                    return (kind, self.rest.len() - tail.len());
                }
                rest = tail;
            }
        }
        (Kind::Unclosed, self.rest.len())
    }

    /// Two for an escape, a doubled quote or a two-byte character at the start of `quoted`; else one.
    fn piece_length(&self, quoted: &[u8], quote: u8, escapes: bool) -> usize {
        match *quoted {
            [b'\\', _, ..] if escapes => 2,
            [first, second, ..] if first == quote && second == quote => 2,
            [first, 0x40..=0xff, ..] if (self.starts_pair)(first) => 2,
            _ => 1,
        }
    }

    fn has_escapes(&self, kind: Kind) -> bool {
        kind == Kind::Text && !self.context.has_mode(sql_mode::NO_BACKSLASH_ESCAPES)
    }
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

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'0' => 0,
        b'b' => 8,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'Z' => 0x1a,
        other => other,
    }
}

//! Reading keywords, names and literals from a statement, with no allocation for a literal.

use memchr::memchr3;

use super::DumpProblem;
use super::error::excerpt;
use crate::dialect::{Blank, Dialect, is_word_byte};
use crate::{Charset, Flavor, Literal};

/// The unread part of a statement. A method that does not find what it looks for reads only blanks, or where it
/// returns `None` leaves the place undefined: copy the cursor to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a [u8],
    dialect: Dialect,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(sql: &'a [u8], dialect: Dialect) -> Self {
        Self { rest: sql, dialect }
    }

    /// The next byte that is neither blank nor in a comment.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        if let [..=b' ' | b'#' | b'*' | b'/', ..] | [b'-', b'-', ..] = self.rest {
            self.skip_blanks();
        }
        self.rest.first().copied()
    }

    #[inline]
    pub(super) fn symbol(&mut self, symbol: u8) -> bool {
        let found = self.peek() == Some(symbol);
        self.take(found.into());
        found
    }

    #[inline]
    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.peek();
        let found = match self.rest.split_at_checked(keyword.len()) {
            Some((word, rest)) => {
                word.eq_ignore_ascii_case(keyword.as_bytes()) && !rest.first().is_some_and(is_word_byte)
            }
            None => false,
        };
        self.take(if found { keyword.len() } else { 0 });
        found
    }

    pub(super) fn any_keyword(&mut self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.keyword(keyword))
    }

    /// A bare or quoted name.
    pub(super) fn name(&mut self) -> Option<String> {
        match self.peek()? {
            b'`' => self.quoted_name(),
            b'"' if self.dialect.ansi_quotes => self.quoted_name(),
            _ => {
                let word = Some(self.take_while(is_word_byte)).filter(|word| !word.is_empty())?;
                self.decode(word)
            }
        }
    }

    /// The name in the quotes that come next, of whatever kind they are.
    pub(super) fn quoted_name(&mut self) -> Option<String> {
        let mut name = Vec::new();
        self.append_quoted(&mut name)?;
        self.decode(&name)
    }

    /// A name, without the table and the database that may qualify it.
    pub(super) fn column_name(&mut self) -> Option<String> {
        let mut name = self.name()?;
        while self.symbol(b'.') {
            name = self.name()?;
        }
        Some(name)
    }

    /// Passes over one word, quoted text or symbol. False at the end.
    pub(super) fn skip_token(&mut self) -> bool {
        let Some(first) = self.peek() else { return false };
        let is_read = match first {
            b'\'' | b'"' | b'`' => self.append_quoted(&mut Vec::new()).is_some(),
            _ => !self.take_while(is_word_byte).is_empty(),
        };
        self.take((!is_read).into());
        true
    }

    /// A literal, which borrows from the statement, or from `scratch` if it has to be unescaped.
    #[inline]
    pub(super) fn literal<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Option<Literal<'s>>
    where
        'a: 's,
    {
        self.peek();
        match self.rest {
            [b'"', ..] if self.dialect.ansi_quotes => None,
            [b'\'' | b'"', ..] => {
                Some(Literal::String { bytes: self.string(scratch)?.into(), charset: self.dialect.charset })
            }
            [b'0', b'x' | b'b', ..] | [b'x' | b'X' | b'b' | b'B', b'\'', ..] => self.binary_digits(scratch),
            [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => self.number(),
            _ => self.keyword("NULL").then_some(Literal::Null).or_else(|| self.worded_literal(scratch)),
        }
    }

    pub(super) fn expected(&mut self, expected: &'static str) -> DumpProblem {
        self.peek();
        DumpProblem::Syntax { expected, found: excerpt(self.rest) }
    }

    fn worded_literal<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Option<Literal<'s>>
    where
        'a: 's,
    {
        let charset = match self.take_while(is_word_byte) {
            word if word.eq_ignore_ascii_case(b"TRUE") => return Some(Literal::Boolean(true)),
            word if word.eq_ignore_ascii_case(b"FALSE") => return Some(Literal::Boolean(false)),
            word if word.eq_ignore_ascii_case(b"CONVERT") => return self.converted(scratch),
            b"N" | b"n" => Charset::Utf8mb3,
            b"_binary" => Charset::Binary,
            [b'_', name @ ..] => Charset::named(std::str::from_utf8(name).ok()?)?,
            _ => return None,
        };
        let bytes = match self.peek()? {
            b'\'' | b'"' => self.string(scratch)?.into(),
            _ => match self.binary_digits(scratch)? {
                Literal::Hex(bytes) | Literal::Bit(bytes) | Literal::String { bytes, .. } => bytes,
                _ => return None,
            },
        };
        Some(Literal::String { bytes, charset })
    }

    /// `("…" USING utf8mb4)`, as mydumper writes JSON, where that only names the bytes' character set.
    fn converted<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Option<Literal<'s>>
    where
        'a: 's,
    {
        (self.symbol(b'(') && !self.keyword("CONVERT")).then_some(())?;
        let inner = self.literal(scratch)?;
        self.keyword("USING").then_some(())?;
        let target = Charset::named(&self.name()?.to_lowercase()).filter(|_| self.symbol(b')'))?;
        let bytes = match inner {
            Literal::Hex(bytes) => bytes,
            Literal::String { bytes, charset } if [target, Charset::Binary].contains(&charset) => bytes,
            _ => return None,
        };
        Some(Literal::String { bytes, charset: target })
    }

    #[inline]
    fn number(&mut self) -> Option<Literal<'a>> {
        let mut previous = b'e';
        let text = self.take_while(|byte| {
            let follows_exponent = std::mem::replace(&mut previous, *byte) | 0x20 == b'e';
            matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E') || follows_exponent && matches!(byte, b'-' | b'+')
        });
        Some(Literal::Number(std::str::from_utf8(text).ok()?.into()))
    }

    /// `0x1f`, `x'1f'`, `0b10` or `b'10'`.
    fn binary_digits<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Option<Literal<'s>> {
        let (letter, is_quoted) = match self.take(2) {
            [b'0', letter] => (*letter, false),
            [letter, b'\''] => (letter.to_ascii_lowercase(), true),
            _ => return None,
        };
        let digits = self.take_while(u8::is_ascii_hexdigit);
        let is_whole = if is_quoted { self.take(1) == b"'" } else { !digits.is_empty() };
        // Digits that do not fill a byte are the leading ones.
        let value = |digit: &u8| (digit & 15) + 9 * (digit >> 6);
        scratch.clear();
        match letter {
            b'x' if is_whole => {
                let (odd, pairs) = digits.as_rchunks();
                scratch.extend(odd.iter().map(value));
                scratch.extend(pairs.iter().map(|[high, low]| value(high) << 4 | value(low)));
                let bytes = scratch.as_slice().into();
                let is_never_a_number = is_quoted && self.dialect.flavor == Flavor::MariaDb;
                Some(if is_never_a_number {
                    Literal::String { bytes, charset: Charset::Binary }
                } else {
                    Literal::Hex(bytes)
                })
            }
            b'b' if is_whole && digits.iter().all(|digit| b"01".contains(digit)) => {
                scratch.extend(
                    digits.rchunks(8).rev().map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | value(bit))),
                );
                Some(Literal::Bit(scratch.as_slice().into()))
            }
            _ => None,
        }
    }

    /// Quoted text, joined with any that follows it.
    #[inline]
    fn string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Option<&'s [u8]>
    where
        'a: 's,
    {
        if let Some(plain) = self.plain_string() {
            return Some(plain);
        }
        scratch.clear();
        while self.peek() == Some(b'\'') || self.peek() == Some(b'"') && !self.dialect.ansi_quotes {
            self.append_quoted(scratch)?;
        }
        Some(scratch)
    }

    /// A row's value in single quotes that is its own content, as most are.
    #[inline]
    fn plain_string(&mut self) -> Option<&'a [u8]> {
        let body = self.rest.strip_prefix(b"'")?;
        let (content, [b'\'', rest @ ..]) = body.split_at(memchr3(b'\'', b'\\', b'\r', body)?) else { return None };
        matches!(rest, [b',' | b')', ..]).then(|| {
            self.rest = rest;
            content
        })
    }

    fn decode(&self, name: &[u8]) -> Option<String> {
        Some(self.dialect.charset.decode(name).ok()?.into_owned())
    }

    fn append_quoted(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let (&quote, mut rest) = self.rest.split_first()?;
        let dialect = self.dialect;
        loop {
            let plain_length = if dialect.has_hidden_bytes() { 0 } else { memchr3(quote, b'\\', b'\r', rest)? };
            out.extend_from_slice(&rest[..plain_length]);
            rest = &rest[plain_length..];
            let (content, length) = match *rest {
                // The client takes this for a line's end, even in a string.
                [b'\r', b'\n', ..] => (&rest[1..2], 2),
                _ => match dialect.quoted_piece(rest, quote) {
                    Some(piece) => piece,
                    None => break,
                },
            };
            out.extend_from_slice(content);
            rest = &rest[length..];
        }
        self.rest = rest.get(1..)?;
        Some(())
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = match self.dialect.blank(self.rest) {
                Some(Blank::Idle(length) | Blank::VersionMark(length)) => length,
                Some(Blank::Unclosed) => self.rest.len(),
                None if self.rest.starts_with(b"*/") => 2,
                None => return,
            };
            self.take(length);
        }
    }

    #[inline]
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length.min(self.rest.len()));
        taken
    }

    #[inline]
    fn take_while(&mut self, mut belongs: impl FnMut(&u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().position(|byte| !belongs(byte)).unwrap_or(self.rest.len()))
    }
}

//! Cutting a stream into statements and comment lines, as the `mysql` client does.

use std::io::Read;

use bytes::{Buf, Bytes};
use memchr::{memchr, memmem};
use xxhash_rust::xxh3::Xxh3Default;

use super::client::{ClientCommand, LOOKAHEAD_BYTES, has_body, starts_warning};
use super::cursor::Cursor;
use super::quotes::{QuoteSkipper, QuoteState};
use super::{DumpError, DumpProblem};
use crate::dialect::Dialect;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Tests read in tiny blocks, so that every kind of token meets a block's end.
const BLOCK_BYTES: usize = if cfg!(test) { 7 } else { 4 << 20 };
/// Twice the largest `max_allowed_packet`.
const MAX_STATEMENT_BYTES: usize = 2 << 30;

/// A statement without its delimiter, or a comment between statements.
pub(super) struct Piece {
    pub(super) is_comment: bool,
    /// Whether the input ended where its delimiter should have been.
    pub(super) lacks_delimiter: bool,
    pub(super) text: Bytes,
    pub(super) offset: u64,
}

pub(super) struct Splitter<R> {
    input: R,
    at_end: bool,
    hasher: Xxh3Default,
    unread: Bytes,
    offset: u64,
    delimiter: Vec<u8>,
    dialect: Dialect,
    skipper: QuoteSkipper,
}

impl<R: Read> Splitter<R> {
    pub(super) fn new(input: R) -> Self {
        let dialect = Dialect::default();
        Self {
            input,
            at_end: false,
            hasher: Xxh3Default::new(),
            unread: Bytes::new(),
            offset: 0,
            delimiter: b";".to_vec(),
            dialect,
            skipper: QuoteSkipper::new(dialect, b';'),
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.hasher.digest()
    }

    /// It must not be empty.
    pub(super) fn set_delimiter(&mut self, delimiter: Vec<u8>) {
        self.skipper = QuoteSkipper::new(self.dialect, delimiter[0]);
        self.delimiter = delimiter;
    }

    pub(super) fn next_piece(&mut self, dialect: Dialect) -> Result<Option<Piece>, DumpError> {
        if dialect != self.dialect {
            (self.dialect, self.skipper) = (dialect, QuoteSkipper::new(dialect, self.delimiter[0]));
        }
        loop {
            self.read_at_least(LOOKAHEAD_BYTES)?;
            let is_bare_command = ClientCommand::of(&self.unread[..self.unread.len().min(LOOKAHEAD_BYTES)]).is_some()
                && !self.line_has_delimiter()?;
            let is_warning = starts_warning(&self.unread);
            let (is_comment, length, ending) = match &self.unread[..] {
                [] => return Ok(None),
                [b' ' | b'\t'..=b'\r', ..] => {
                    self.skip(1);
                    continue;
                }
                // Each of several joined files may have one.
                start if start.starts_with(BYTE_ORDER_MARK) => (true, 0, BYTE_ORDER_MARK.len()),
                [b'#', ..] | [b'-', b'-', ..] => (true, self.line_end(0)?, 0),
                _ if is_warning => (true, self.line_end(0)?, 0),
                start if starts_idle_comment(start) => (true, self.comment_end(0)?, 0),
                start if starts_command(start, b"delimiter") => {
                    self.change_delimiter()?;
                    continue;
                }
                _ if is_bare_command => (false, self.line_end(0)?, 0),
                _ => self.statement_end().map(|(length, ending)| (false, length, ending))?,
            };
            let lacks_delimiter = length + ending > self.unread.len();
            let piece = Piece { is_comment, lacks_delimiter, text: self.unread.slice(..length), offset: self.offset };
            self.skip(if lacks_delimiter { length } else { length + ending });
            return Ok(Some(piece));
        }
    }

    /// The lengths of a statement and of its delimiter.
    fn statement_end(&mut self) -> Result<(usize, usize), DumpError> {
        let (mut scanned, mut state, mut is_compound) = (0, QuoteState::default(), false);
        loop {
            let Some(found) = self.skipper.find(&self.unread[scanned..], &mut state) else {
                scanned = self.unread.len();
                if self.read_more()? {
                    continue;
                }
                return if state.is_quoted() {
                    Err(DumpProblem::CutOffInStatement.at(self.offset))
                } else {
                    Ok((scanned, self.delimiter.len()))
                };
            };
            let at = scanned + found;
            self.read_at_least(at + LOOKAHEAD_BYTES.max(self.delimiter.len()))?;
            scanned = match &self.unread[at..] {
                rest if rest.starts_with(&self.delimiter) => return Ok((at, self.delimiter.len())),
                [b'\\', b'g' | b'G', ..] => return Ok((at, 2)),
                // Under another delimiter the client sends several statements at once, and the server runs them all.
                [b';', ..] if !is_compound => {
                    is_compound = has_body(Cursor::new(&self.unread[..at], self.dialect));
                    if !is_compound {
                        return Ok((at, 1));
                    }
                    at + 1
                }
                [b'#', ..] | [b'-', ..=b' ', ..] => self.line_end(at)?,
                [b'-', b'-', ..] if self.delimiter[0] != b'-' => at,
                rest if starts_idle_comment(rest) => self.comment_end(at)?,
                _ => at + 1,
            };
        }
    }

    fn change_delimiter(&mut self) -> Result<(), DumpError> {
        let length = self.line_end(0)?;
        let mut words = self.unread[..length].split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let delimiter = match words.nth(1) {
            Some([b'\'', quoted @ .., b'\''] | [b'"', quoted @ .., b'"']) if !quoted.is_empty() => quoted.to_vec(),
            Some(word) if word.len() <= 16 => word.to_vec(),
            _ => return Err(DumpProblem::UnknownSetting("DELIMITER").at(self.offset)),
        };
        self.set_delimiter(delimiter);
        self.skip(length);
        Ok(())
    }

    /// Looks no further than the line's first delimiter, since a whole script may be on one line.
    fn line_has_delimiter(&mut self) -> Result<bool, DumpError> {
        let first = self.delimiter[0];
        let found = self.search(0, |bytes| memchr::memchr2(b'\n', first, bytes))?;
        Ok(found.is_some_and(|at| self.unread[at] == first))
    }

    fn line_end(&mut self, from: usize) -> Result<usize, DumpError> {
        Ok(self.search(from, |bytes| memchr(b'\n', bytes))?.unwrap_or(self.unread.len()))
    }

    fn comment_end(&mut self, start: usize) -> Result<usize, DumpError> {
        let found = self.search(start + 2, |bytes| memmem::find(bytes, b"*/"))?;
        found.map(|at| at + 2).ok_or_else(|| DumpProblem::CutOffInStatement.at(self.offset))
    }

    fn search(&mut self, from: usize, find: impl Fn(&[u8]) -> Option<usize>) -> Result<Option<usize>, DumpError> {
        loop {
            let found = find(&self.unread[from..]);
            if found.is_some() || !self.read_more()? {
                return Ok(found.map(|at| from + at));
            }
        }
    }

    fn skip(&mut self, length: usize) {
        self.unread.advance(length);
        self.offset += length as u64;
    }

    #[inline]
    fn read_at_least(&mut self, length: usize) -> Result<(), DumpError> {
        while self.unread.len() < length && self.read_more()? {}
        Ok(())
    }

    /// Moves what is unread to a new block, as pieces still share the old one. False at the end of the input.
    #[cold]
    fn read_more(&mut self) -> Result<bool, DumpError> {
        let kept = self.unread.len();
        if self.at_end {
            return Ok(false);
        } else if kept >= MAX_STATEMENT_BYTES {
            return Err(DumpProblem::StatementTooLong { limit_bytes: MAX_STATEMENT_BYTES }.at(self.offset));
        }
        let wanted = BLOCK_BYTES.max(kept / 2);
        let mut block = Vec::with_capacity(kept + wanted);
        block.extend_from_slice(&self.unread);
        let outcome = self.input.by_ref().take(wanted as u64).read_to_end(&mut block);
        let count = outcome.map_err(|error| DumpProblem::Io(error).at(self.offset + block.len() as u64))?;
        self.hasher.update(&block[kept..]);
        (self.unread, self.at_end) = (block.into(), count < wanted);
        Ok(count > 0)
    }
}

fn starts_command(bytes: &[u8], name: &[u8]) -> bool {
    matches!(bytes.split_at_checked(name.len()), Some((word, [b' ' | b'\t', ..])) if word.eq_ignore_ascii_case(name))
}

/// A `/* … */` that no server runs. mariadb-dump's first line, a command to the client, is one.
fn starts_idle_comment(bytes: &[u8]) -> bool {
    match bytes {
        [b'/', b'*', b'!', version @ ..] | [b'/', b'*', b'M', b'!', version @ ..] => version.starts_with(b"999999"),
        _ => bytes.starts_with(b"/*"),
    }
}

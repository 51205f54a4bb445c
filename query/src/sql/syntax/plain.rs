//! What a client's text needs before it is cut into tokens: its character set, its `sql_mode` and `/*! … */`.

use std::borrow::Cow;

use rowback_formats::Charset;

use crate::{Code, Result};

/// A versioned comment counts up to this one, which is that of `SERVER_VERSION`.
const VERSION: u32 = 80402;

/// How a session's `sql_mode` has quotes read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quoting {
    pub has_ansi_quotes: bool,
    pub lacks_escapes: bool,
}

impl Quoting {
    /// `modes` are names with commas between them.
    pub(crate) fn of(modes: &str) -> Self {
        let has = |mode| modes.split(',').any(|own| own == mode);
        Self { has_ansi_quotes: has("ANSI_QUOTES"), lacks_escapes: has("NO_BACKSLASH_ESCAPES") }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    /// One byte.
    Code,
    Comment,
    /// With its quotes.
    Quoted(u8),
    /// The start or the end of a versioned comment whose text counts.
    Marker,
}

/// Each piece with its bytes. An unclosed quote or comment is code, for the tokenizer to refuse.
fn pieces(mut rest: &[u8], quoting: Quoting) -> impl Iterator<Item = (Piece, &[u8])> {
    let mut is_in_versioned = false;
    std::iter::from_fn(move || {
        let (piece, length) = match rest {
            [] => return None,
            [b'#', ..] | [b'-', b'-', 0..=b' ', ..] | b"--" => {
                (Piece::Comment, Some(rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len())))
            }
            [b'*', b'/', ..] if std::mem::take(&mut is_in_versioned) => (Piece::Marker, Some(2)),
            [b'/', b'*', after @ ..] => match version_length(after) {
                Some(length) if !std::mem::replace(&mut is_in_versioned, true) => (Piece::Marker, Some(2 + length)),
                _ => (Piece::Comment, after.windows(2).position(|pair| pair == b"*/").map(|end| end + 4)),
            },
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                let is_name = *quote == b'`' || *quote == b'"' && quoting.has_ansi_quotes;
                (Piece::Quoted(*quote), quoted_length(rest, !is_name && !quoting.lacks_escapes))
            }
            _ => (Piece::Code, Some(1)),
        };
        let (piece, length) = length.map_or((Piece::Code, rest.len()), |length| (piece, length));
        Some((piece, rest.split_off(..length)?))
    })
}

/// Of the `!` and the version that start a comment whose text counts.
fn version_length(comment: &[u8]) -> Option<usize> {
    let digits = comment.strip_prefix(b"!")?.iter().take(6).take_while(|byte| byte.is_ascii_digit());
    let (count, version) =
        digits.fold((0, 0), |(count, version), digit| (count + 1, version * 10 + u32::from(digit - b'0')));
    if count < 5 { Some(1) } else { (version <= VERSION).then_some(1 + count) }
}

fn quoted_length(text: &[u8], has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (*text.first()?, 1);
    loop {
        at += match text.get(at..)? {
            [] => return None,
            [b'\\', ..] if has_escapes => 2,
            [first, second, ..] if *first == quote && *second == quote => 2,
            [first, ..] if *first == quote => return Some(at + 1),
            _ => 1,
        };
    }
}

/// The same statement under the usual `sql_mode`, with no versioned comment.
pub(super) fn rewrite(sql: &str, quoting: Quoting) -> Cow<'_, str> {
    if quoting == Quoting::default() && !sql.contains("/*") {
        return sql.into();
    }
    let mut plain = Vec::with_capacity(sql.len());
    for (piece, bytes) in pieces(sql.as_bytes(), quoting) {
        match piece {
            Piece::Marker => plain.push(b' '),
            Piece::Comment if bytes.starts_with(b"/*!") => plain.push(b' '),
            Piece::Quoted(b'"') if quoting.has_ansi_quotes => {
                let name = String::from_utf8_lossy(&bytes[1..bytes.len() - 1]).replace("\"\"", "\"");
                plain.extend(rowback_formats::ddl::quote_identifier(&name).bytes());
            }
            Piece::Quoted(b'\'' | b'"') if quoting.lacks_escapes => {
                plain.extend(bytes.iter().flat_map(|byte| std::iter::repeat_n(byte, 1 + usize::from(*byte == b'\\'))));
            }
            _ => plain.extend(bytes),
        }
    }
    String::from_utf8_lossy(&plain).into_owned().into()
}

/// The statements of a request that may have several. Blanks and comments at its end are none.
pub(crate) fn split_statements(sql: &str, quoting: Quoting) -> impl Iterator<Item = (&str, bool)> {
    let (mut ends, mut at, mut content_end) = (Vec::new(), 0, 0);
    for (piece, bytes) in pieces(if sql.contains(';') { sql.as_bytes() } else { b"" }, quoting) {
        at += bytes.len();
        match (piece, bytes) {
            (Piece::Code, b";") => ends.push(at as u32),
            (Piece::Comment, _) | (Piece::Code, [0..=b' ']) => {}
            _ => content_end = at,
        }
    }
    let ends = ends.into_iter().map(|end| end as usize).take_while(move |end| *end < content_end).chain([sql.len()]);
    ends.scan(0, move |start, end| Some((&sql[std::mem::replace(start, end)..end], end < sql.len())))
}

/// A request as UTF-8. Drivers put binary strings into it as they are, and those become hexadecimal.
pub(crate) fn decode_statement(bytes: &[u8], charset: Charset, quoting: Quoting) -> Result<Cow<'_, str>> {
    let has_introducer = || bytes.windows(7).any(|word| word.eq_ignore_ascii_case(b"_binary"));
    if let Some(text) = charset.decode(bytes).ok().filter(|_| charset != Charset::Latin1 || !has_introducer()) {
        return Ok(text);
    }
    let mut plain = Vec::with_capacity(bytes.len());
    for (piece, bytes) in pieces(bytes, quoting) {
        let before = plain.trim_ascii_end();
        let is_introduced = || before.last_chunk::<7>().is_some_and(|word| word.eq_ignore_ascii_case(b"_binary"));
        match piece {
            Piece::Quoted(quote @ b'\'')
                if !bytes.is_ascii() && (is_introduced() || charset.decode(bytes).is_err()) =>
            {
                let value = unescaped(&bytes[1..bytes.len() - 1], quote, !quoting.lacks_escapes);
                plain.extend(format!(" X'{}'", hex::encode(value)).bytes());
            }
            _ => plain.extend(bytes),
        }
    }
    let text = charset
        .decode(&plain)
        .map_err(|_| Code::InvalidCharacters.error(format!("the statement is not in {charset}")))?;
    Ok(text.into_owned().into())
}

/// The value of what stands between a string's quotes.
pub(super) fn unescaped(written: &[u8], quote: u8, has_escapes: bool) -> Vec<u8> {
    let (mut value, mut bytes) = (Vec::with_capacity(written.len()), written.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if has_escapes => match bytes.next() {
                Some(b'0') => value.push(0),
                Some(b'b') => value.push(8),
                Some(b'n') => value.push(b'\n'),
                Some(b'r') => value.push(b'\r'),
                Some(b't') => value.push(b'\t'),
                Some(b'Z') => value.push(0x1a),
                Some(wildcard @ (b'%' | b'_')) => value.extend([b'\\', wildcard]),
                other => value.extend(other),
            },
            _ if byte == quote => value.extend(bytes.next()),
            _ => value.push(byte),
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versioned_comments_count_up_to_our_version_and_not_inside_quotes() {
        let sql = "SELECT /*!40001 1, '*/' */ /*!90000 2 */ /*M!100100 3 */ '/*!4 */' /*! , 5*/";
        assert_eq!(rewrite(sql, Quoting::default()), "SELECT   1, '*/'     /*M!100100 3 */ '/*!4 */'   , 5 ");
    }

    #[test]
    fn other_modes_are_spelt_in_the_usual_one() {
        let quoting = Quoting { has_ansi_quotes: true, lacks_escapes: true };
        assert_eq!(rewrite(r#"SELECT "a""`\", 'b\', 'c'"#, quoting), r#"SELECT `a"``\`, 'b\\', 'c'"#);
    }

    #[test]
    fn a_request_is_split_outside_quotes_and_comments() {
        let parts = Vec::from_iter(split_statements("SELECT ';' /* ; */; SELECT 2;; -- ;", Quoting::default()));
        assert_eq!(parts, [("SELECT ';' /* ; */;", true), (" SELECT 2;; -- ;", false)]);
    }

    #[test]
    fn binary_strings_become_hexadecimal() {
        let decode = |bytes| decode_statement(bytes, Charset::Utf8mb4, Quoting::default());
        assert_eq!(decode(b"SELECT '\xc3\xa9', _binary'\xff\\0''' ").unwrap(), "SELECT 'é', _binary X'ff0027' ");
        assert_eq!(decode(b"SELECT \xff").unwrap_err().code(), Code::InvalidCharacters);
    }
}

//! A statement's tokens, without blanks and comments, and with strings read as MySQL reads them.

use datafusion::sql::sqlparser::dialect::MySqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Each one deepens the syntax tree, which is walked and dropped recursively.
const MAX_SET_OPERATIONS: usize = 500;

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>, ParserError> {
    // sqlparser's own unescaping knows `\a` and `\f`, which to MySQL are plain letters.
    let mut tokens = Tokenizer::new(&MySqlDialect {}, sql).with_unescape(false).tokenize_with_location()?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut set_operations = 0;
    for token in &mut tokens {
        match &mut token.token {
            Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => *text = unescape(text, '\''),
            Token::DoubleQuotedString(text) => token.token = Token::SingleQuotedString(unescape(text, '"')),
            Token::Word(word) if word.quote_style.is_some() => word.value = word.value.replace("``", "`"),
            Token::Word(word) => {
                use Keyword::{EXCEPT, INTERSECT, MINUS, UNION};
                set_operations += usize::from(matches!(word.keyword, UNION | EXCEPT | INTERSECT | MINUS));
            }
            _ => {}
        }
    }
    if set_operations > MAX_SET_OPERATIONS { Err(ParserError::RecursionLimitExceeded) } else { Ok(tokens) }
}

fn unescape(written: &str, quote: char) -> String {
    let mut text = String::with_capacity(written.len());
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            },
            _ if character == quote => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text
}

/// Whether a token is this unquoted word, which sqlparser need not know as a keyword.
pub(super) fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

/// Consumes these words if they all come next.
pub(super) fn take_words(parser: &mut super::Parser, words: &str) -> bool {
    let is_next = words.split(' ').enumerate().all(|(n, word)| is_word(&parser.peek_nth_token_ref(n).token, word));
    if is_next {
        words.split(' ').for_each(|_| parser.advance_token());
    }
    is_next
}

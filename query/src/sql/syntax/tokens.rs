//! A statement's tokens, without blanks and comments, and with strings read as MySQL reads them.

use datafusion::sql::sqlparser::dialect::MySqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::sql::Parameter;

/// Each one deepens the syntax tree, which is walked and dropped recursively.
const MAX_SET_OPERATIONS: usize = 500;

/// They start clauses of other dialects, and to MySQL's queries are names like any other.
const PLAIN_WORDS: &str = "ANTI ASOF CLUSTER CONNECT DISTRIBUTE EXCLUDE FORMAT GLOBAL MATCH_CONDITION MATCH_RECOGNIZE MINUS \
                           OPEN OUTPUT PIVOT PREWHERE SAMPLE SEMI SETTINGS SORT START TOP UNPIVOT VIEW";

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>, ParserError> {
    tidy(with_comments(sql)?)
}

/// As sqlparser cuts them.
pub(super) fn with_comments(sql: &str) -> Result<Vec<TokenWithSpan>, ParserError> {
    // sqlparser's own unescaping knows `\a` and `\f`, which to MySQL are plain letters.
    Ok(Tokenizer::new(&MySqlDialect {}, sql).with_unescape(false).tokenize_with_location()?)
}

pub(super) fn tidy(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>, ParserError> {
    let mut tokens = recut(tokens);
    let mut set_operations = 0;
    for token in &mut tokens {
        match &mut token.token {
            Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => *text = unescape(text, '\''),
            Token::DoubleQuotedString(text) => token.token = Token::SingleQuotedString(unescape(text, '"')),
            Token::Word(word) if word.quote_style.is_some() => word.value = word.value.replace("``", "`"),
            Token::Word(word) => {
                use Keyword::{EXCEPT, INTERSECT, NoKeyword, UNION};
                if word.keyword != NoKeyword && PLAIN_WORDS.split(' ').any(|it| word.value.eq_ignore_ascii_case(it)) {
                    word.keyword = NoKeyword;
                }
                set_operations += usize::from(matches!(word.keyword, UNION | EXCEPT | INTERSECT));
            }
            _ => {}
        }
    }
    if set_operations > MAX_SET_OPERATIONS { Err(ParserError::RecursionLimitExceeded) } else { Ok(tokens) }
}

/// Takes apart `DIV@x` and the operators of other dialects, finds `0b…`, and drops blanks and comments.
fn recut(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    use Token::{ExclamationMark, Tilde};
    let (mut cut, mut rest) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), tokens.into_iter().peekable());
    while let Some(TokenWithSpan { token, span }) = rest.next() {
        let placed = |token| TokenWithSpan::new(token, span);
        match token {
            Token::Whitespace(_) => {}
            Token::DoubleEq => cut.extend([Token::Eq, Token::Eq].map(placed)),
            Token::DoubleTilde => cut.extend([Tilde, Tilde].map(placed)),
            Token::ExclamationMarkTilde => cut.extend([ExclamationMark, Tilde].map(placed)),
            Token::ExclamationMarkDoubleTilde => cut.extend([ExclamationMark, Tilde, Tilde].map(placed)),
            Token::ArrowAt | Token::CaretAt if rest.peek().is_some_and(|next| is_bare(&next.token)) => {
                cut.push(placed(if token == Token::ArrowAt { Token::Lt } else { Token::Caret }));
                let variable = |name: &Token| Token::make_word(&format!("@{name}"), None);
                cut.extend(rest.next().map(|name| TokenWithSpan::new(variable(&name.token), name.span)));
            }
            Token::Word(ref word)
                if is_bare(&token)
                    && is_bits(&word.value)
                    && cut.last().is_none_or(|last| last.token != Token::Period) =>
            {
                cut.push(placed(Token::SingleQuotedByteStringLiteral(word.value[2..].into())));
            }
            // Only in `SHOW` can it be an account.
            Token::Word(ref word)
                if is_bare(&token) && cut.first().is_none_or(|first| !is_word(&first.token, "SHOW")) =>
            {
                match word.value.find('@').filter(|at| *at > 0).map(|at| word.value.split_at(at)) {
                    Some(parts) => cut.extend(<[_; 2]>::from(parts).map(|part| placed(Token::make_word(part, None)))),
                    None => cut.push(placed(token)),
                }
            }
            _ => cut.push(placed(token)),
        }
    }
    cut
}

fn is_bits(word: &str) -> bool {
    word.strip_prefix("0b").is_some_and(|bits| !bits.is_empty() && bits.bytes().all(|bit| matches!(bit, b'0' | b'1')))
}

fn is_bare(token: &Token) -> bool {
    matches!(token, Token::Number(..)) || matches!(token, Token::Word(word) if word.quote_style.is_none())
}

fn unescape(written: &str, quote: char) -> String {
    String::from_utf8_lossy(&super::plain::unescaped(written.as_bytes(), quote as u8, true)).into_owned()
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

pub(super) fn take_any(parser: &mut super::Parser, choices: &[&str]) -> bool {
    choices.iter().any(|words| take_words(parser, words))
}

/// Numbers the question marks from 0, and returns how many there are. Those of a LIMIT become their values.
pub(super) fn number_parameters(tokens: &mut [TokenWithSpan], values: Option<&[Parameter]>) -> crate::Result<usize> {
    let (mut count, mut is_in_limit) = (0, false);
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::Placeholder(mark) if mark == "?" => {
                let value = values.and_then(|values| values.get(count));
                *token = match value {
                    Some(value) if is_in_limit => Token::Number(value.count()?.to_string(), false),
                    None if is_in_limit && values.is_none() => Token::Number("1".into(), false),
                    _ => Token::Placeholder(format!("?{count}")),
                };
                count += 1;
            }
            Token::Placeholder(mark) => return Err(ParserError::ParserError(format!("unexpected {mark:.80}")).into()),
            Token::Number(..) | Token::Comma => {}
            _ => is_in_limit = is_word(token, "LIMIT") || is_in_limit && is_word(token, "OFFSET"),
        }
    }
    Ok(count)
}

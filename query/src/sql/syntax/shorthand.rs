//! Forms of a query that sqlparser lacks, and that other words say as well.

use datafusion::sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens::is_word;

/// These change nothing: no row is ever locked, and `FROM FIRST` is the default.
const IDLE_PHRASES: [&[&str]; 2] = [&["LOCK", "IN", "SHARE", "MODE"], &["FROM", "FIRST", "OVER"]];
const BEFORE_QUERY: [&str; 7] = ["UNION", "INTERSECT", "EXCEPT", "ALL", "DISTINCT", "AS", "EXPLAIN"];

/// Writes `TABLE t` as `SELECT * FROM t`, leaves out the idle phrases, and spells out nesting.
pub(super) fn spell_out(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut spelled, mut rest) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), tokens.into_iter());
    loop {
        let is_next = |phrase: &&[&str]| {
            let next = rest.as_slice().get(..phrase.len());
            next.is_some_and(|next| next.iter().zip(*phrase).all(|(token, word)| is_word(&token.token, word)))
        };
        if let Some(phrase) = IDLE_PHRASES.into_iter().find(is_next) {
            rest.nth(phrase.iter().filter(|word| **word != "OVER").count() - 1);
        }
        let Some(token) = rest.next() else { return super::nesting::spell_out(spelled) };
        let starts_query = || {
            spelled.last().is_none_or(|TokenWithSpan { token, .. }| {
                matches!(token, Token::LParen | Token::RParen) || BEFORE_QUERY.iter().any(|word| is_word(token, word))
            })
        };
        if is_word(&token.token, "TABLE") && starts_query() {
            let words = [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
            spelled.extend(words.map(|word| TokenWithSpan::new(word, Span::empty())));
        } else {
            spelled.push(token);
        }
    }
}

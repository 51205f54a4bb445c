//! Forms of nesting that sqlparser lacks, written with the parentheses and words that it knows.

use std::collections::HashSet;

use datafusion::sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens::is_word;

pub(super) fn spell_out(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    parenthesize_joins(rewrite_brackets(tokens))
}

/// Writes `{oj …}` as `(…)`, and `GROUP BY ROLLUP(…)` as `GROUP BY … WITH ROLLUP`.
fn rewrite_brackets(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut spelled, mut rest) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), tokens.into_iter().peekable());
    // For each open bracket, what takes the place of its end.
    let mut ends = Vec::new();
    while let Some(next) = rest.next() {
        match (&next.token, &spelled[..]) {
            (Token::LBrace, _) if rest.next_if(|word| is_word(&word.token, "OJ")).is_some() => {
                ends.push(Some(vec![Token::RParen]));
                spelled.push(added(Token::LParen));
            }
            (Token::LParen, [.., group, _, rollup])
                if is_word(&rollup.token, "ROLLUP") && is_word(&group.token, "GROUP") =>
            {
                ends.push(Some(["WITH", "ROLLUP"].map(Token::make_keyword).into()));
                spelled.pop();
            }
            (Token::LParen | Token::LBrace, _) => {
                ends.push(None);
                spelled.push(next);
            }
            (Token::RParen | Token::RBrace, _) => match ends.pop().flatten() {
                Some(end) => spelled.extend(end.into_iter().map(added)),
                None => spelled.push(next),
            },
            _ => spelled.push(next),
        }
    }
    spelled
}

/// The joins between two parentheses, by their places.
#[derive(Default)]
struct Joins {
    without_condition: Vec<usize>,
    last: usize,
}

/// A condition belongs to the nearest join that has none, so `a JOIN b JOIN c ON p ON q` is `a JOIN (b JOIN c ON p) ON q`.
fn parenthesize_joins(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut joins, mut outer) = (Joins::default(), Vec::new());
    let (mut starts, mut ends, mut is_natural) = (HashSet::new(), HashSet::new(), false);
    for (place, (before, TokenWithSpan { token, .. })) in (1..).zip(tokens.iter().zip(tokens.iter().skip(1))) {
        match token {
            Token::LParen => outer.push(std::mem::take(&mut joins)),
            Token::RParen => joins = outer.pop().unwrap_or_default(),
            Token::Comma => joins = Joins::default(),
            _ if before.token == Token::Period || is_word(&before.token, "FOR") => {}
            _ if is_word(token, "FROM") => joins = Joins::default(),
            _ if is_word(token, "NATURAL") => is_natural = true,
            _ if is_word(token, "JOIN") || is_word(token, "STRAIGHT_JOIN") => {
                joins.without_condition.extend((!std::mem::take(&mut is_natural)).then_some(place));
                joins.last = place;
            }
            _ if is_word(token, "ON") || is_word(token, "USING") => {
                if let Some(join) = joins.without_condition.pop().filter(|join| *join != joins.last) {
                    starts.insert(join + 1);
                    ends.insert(place);
                }
            }
            _ => {}
        }
    }
    let with_marks = |(place, token)| {
        let marks = [(&starts, Token::LParen), (&ends, Token::RParen)].into_iter();
        marks.filter(move |(places, _)| places.contains(&place)).map(|(_, mark)| added(mark)).chain([token])
    };
    if starts.is_empty() { tokens } else { tokens.into_iter().enumerate().flat_map(with_marks).collect() }
}

fn added(token: Token) -> TokenWithSpan {
    TokenWithSpan::new(token, Span::empty())
}

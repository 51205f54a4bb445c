//! `CHARACTER SET` and `COLLATE` in the columns of JSON_TABLE, which are lifted out of the tokens as sqlparser lacks them.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::JsonTableNamedColumn;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::tokens::is_word;

/// By the place of each column's path.
#[derive(Debug, Default)]
pub(crate) struct ColumnCharsets(HashMap<Location, [Option<String>; 2]>);

impl ColumnCharsets {
    /// Returns the other tokens, and the clauses.
    pub(super) fn extract(tokens: Vec<TokenWithSpan>) -> (Vec<TokenWithSpan>, Self) {
        let (mut kept, mut clauses) = (Vec::<TokenWithSpan>::with_capacity(tokens.len()), HashMap::new());
        for next in tokens {
            if matches!(next.token, Token::SingleQuotedString(_))
                && let Some(path) = kept.pop_if(|it| is_word(&it.token, "PATH"))
            {
                let exists = kept.pop_if(|it| is_word(&it.token, "EXISTS"));
                let collation = take_last(&mut kept, &["COLLATE"]);
                let charset =
                    take_last(&mut kept, &["CHARACTER", "SET"]).or_else(|| take_last(&mut kept, &["CHARSET"]));
                clauses.insert(next.span.start, [charset, collation]);
                kept.extend(exists.into_iter().chain([path]));
            }
            kept.push(next);
        }
        (kept, Self(clauses))
    }

    /// The names of its character set and its collation.
    pub(crate) fn of(&self, column: &JsonTableNamedColumn) -> [Option<String>; 2] {
        self.0.get(&column.path.span.start).cloned().unwrap_or_default()
    }
}

/// Removes these words and a name from the end, unless they start a column and so are its name and type.
fn take_last(tokens: &mut Vec<TokenWithSpan>, words: &[&str]) -> Option<String> {
    let start = tokens.len().checked_sub(words.len() + 2)?;
    let [before, own @ .., name] = &tokens[start..] else { return None };
    let is_clause = !matches!(before.token, Token::LParen | Token::Comma)
        && own.iter().zip(words).all(|(own, word)| is_word(&own.token, word));
    let name = match &name.token {
        Token::Word(word) if is_clause => word.value.clone(),
        Token::SingleQuotedString(name) if is_clause => name.clone(),
        _ => return None,
    };
    tokens.truncate(start + 1);
    Some(name)
}

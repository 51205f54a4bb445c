//! The text of each select item as it was typed, which MySQL uses to name a result column.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::Select;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::tokens::is_word;

const MAX_NAME_BYTES: usize = 255;
const BEFORE_ITEMS: &[&str] = &[
    "ALL",
    "DISTINCT",
    "DISTINCTROW",
    "HIGH_PRIORITY",
    "STRAIGHT_JOIN",
    "SQL_SMALL_RESULT",
    "SQL_BIG_RESULT",
    "SQL_BUFFER_RESULT",
    "SQL_NO_CACHE",
    "SQL_CALC_FOUND_ROWS",
];
const AFTER_ITEMS: &[&str] =
    &["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT", "WINDOW", "FOR"];

/// By the place of the word `SELECT`.
#[derive(Debug, Default)]
pub(crate) struct ItemTexts(HashMap<Location, Vec<String>>);

/// A select list that is being read.
struct List {
    select: Location,
    depth: usize,
    item: Option<(Location, Location)>,
}

impl ItemTexts {
    pub(super) fn new(sql: &str, tokens: &[TokenWithSpan]) -> Self {
        let text = Text::new(sql);
        let mut texts: HashMap<_, Vec<_>> = HashMap::new();
        let (mut lists, mut depth, mut follows_period) = (Vec::<List>::new(), 0usize, false);
        for TokenWithSpan { token, span } in tokens.iter().chain([&TokenWithSpan::new_eof()]) {
            let is_any = |words: &[&str]| !follows_period && words.iter().any(|word| is_word(token, word));
            if let Some(list) = lists.last_mut().filter(|list| list.depth == depth) {
                let is_end = matches!(token, Token::RParen | Token::SemiColon | Token::EOF) || is_any(AFTER_ITEMS);
                if is_end || *token == Token::Comma {
                    texts.entry(list.select).or_default().extend(list.item.take().map(|item| text.between(item)));
                } else if list.item.is_none() && !is_any(BEFORE_ITEMS) {
                    list.item = Some((span.start, span.end));
                }
                if is_end {
                    lists.pop();
                }
            }
            match token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.saturating_sub(1),
                _ if is_any(&["SELECT"]) => lists.push(List { select: span.start, depth, item: None }),
                _ => {}
            }
            if let Some(List { item: Some((_, end)), .. }) = lists.last_mut() {
                *end = span.end;
            }
            follows_period = *token == Token::Period;
        }
        Self(texts)
    }

    pub(crate) fn get(&self, select: &Select, item: usize) -> Option<&str> {
        Some(self.0.get(&select.select_token.0.span.start)?.get(item)?)
    }
}

/// Text that is addressed by line and character, as tokens are.
struct Text<'a> {
    sql: &'a str,
    character_offsets: Vec<usize>,
    /// In characters.
    line_starts: Vec<usize>,
}

impl<'a> Text<'a> {
    fn new(sql: &'a str) -> Self {
        let after_breaks = sql.chars().enumerate().filter(|(_, character)| *character == '\n').map(|(n, _)| n + 1);
        Self {
            sql,
            character_offsets: sql.char_indices().map(|(offset, _)| offset).collect(),
            line_starts: std::iter::once(0).chain(after_breaks).collect(),
        }
    }

    fn between(&self, (start, end): (Location, Location)) -> String {
        let text = self.sql.get(self.offset(start)..self.offset(end)).unwrap_or_default();
        text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
    }

    fn offset(&self, location: Location) -> usize {
        let line_start = self.line_starts.get(location.line.saturating_sub(1) as usize);
        let character = line_start.map(|start| start + location.column.saturating_sub(1) as usize);
        character.and_then(|character| self.character_offsets.get(character)).copied().unwrap_or(self.sql.len())
    }
}

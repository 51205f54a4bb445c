//! Stepping through tokens, and the smallest pieces of the grammar.

use std::str::FromStr;

use crate::TableName;
use crate::ddl::error::Result;
use crate::ddl::lexer::{Kind, Lexer, Token};
use crate::ddl::{Context, DdlError};

/// A place in a statement. Copy it to look ahead or to come back.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) context: &'a Context,
    pub(super) token: Token<'a>,
    /// The whole statement.
    pub(super) sql: &'a [u8],
    lexer: Lexer<'a>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(sql: &'a [u8], context: &'a Context) -> Self {
        let mut lexer = Lexer::new(sql, context);
        Self { context, token: lexer.next_token(), lexer, sql }
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next_token())
    }

    /// The token after the current one.
    pub(super) fn peek(&self) -> Token<'a> {
        { self.lexer }.next_token()
    }

    pub(super) fn at_end(&self) -> bool {
        self.token.kind == Kind::End || (self.token.is(";") && self.peek().kind == Kind::End)
    }

    /// Whether the keywords and symbols of `phrase`, separated by spaces, come next.
    pub(super) fn at(&self, phrase: &str) -> bool {
        { *self }.eat(phrase)
    }

    /// Passes `phrase` if all of it comes next.
    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|word| ahead.token.is(word) && ahead.advance().kind != Kind::End);
        if found {
            *self = ahead;
        }
        found
    }

    /// Passes the first of `phrases` that comes next.
    pub(super) fn eat_one_of(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub(super) fn eat_any(&mut self, phrases: &[&'static str]) -> bool {
        self.eat_one_of(phrases).is_some()
    }

    /// Passes the first phrase that comes next, and gives what it stands for.
    pub(super) fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, meaning)| *meaning)
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub(super) fn expect_end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    pub(super) fn expected(&self, what: &str) -> DdlError {
        let place = match self.token.kind {
            Kind::End => "at its end".into(),
            // A string can be a password.
            Kind::Text => "at a string".into(),
            Kind::Unclosed => "at a quote or comment that is never closed".into(),
            _ => format!("at `{}`", String::from_utf8_lossy(self.token.bytes.get(..64).unwrap_or(self.token.bytes))),
        };
        DdlError::Syntax { expected: what.into(), place }
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let name = match self.token.kind {
            Kind::Word | Kind::Member => self.decode(self.token.bytes)?,
            Kind::QuotedName => self.decode(&self.lexer.unquote(self.token))?,
            _ => return Err(self.expected("a name")),
        };
        self.advance();
        Ok(name)
    }

    /// `[database.]name`.
    pub(super) fn qualified_name(&mut self) -> Result<(Option<String>, String)> {
        self.eat(".");
        let first = self.name()?;
        if self.token.is(".") && self.peek().is_name() {
            self.advance();
            return Ok((Some(first), self.name()?));
        }
        Ok((None, first))
    }

    pub(super) fn table_name(&mut self) -> Result<TableName> {
        let name = self.name_in_database()?;
        Ok(TableName { table: self.stored_name(&name.table), ..name })
    }

    /// The name of something that keeps its case on every server, such as a trigger.
    pub(super) fn name_in_database(&mut self) -> Result<TableName> {
        let (database, name) = self.qualified_name()?;
        Ok(TableName::new(
            self.stored_name(database.as_ref().or(self.context.database.as_ref()).map_or("", String::as_str)),
            name,
        ))
    }

    pub(super) fn database_name(&mut self) -> Result<String> {
        self.name().map(|name| self.stored_name(&name))
    }

    /// A table's or a database's name as the server keeps it.
    pub(super) fn stored_name(&self, name: &str) -> String {
        if self.context.folds_names { name.to_lowercase() } else { name.into() }
    }

    /// A column's name, which older servers let be qualified.
    pub(super) fn column_name(&mut self) -> Result<String> {
        let mut name = self.name()?;
        while self.eat(".") {
            name = self.name()?;
        }
        Ok(name)
    }

    /// One string's content, not yet decoded.
    pub(super) fn text_bytes(&mut self) -> Result<Vec<u8>> {
        if self.token.kind != Kind::Text {
            return Err(self.expected("a string"));
        }
        let token = self.advance();
        Ok(self.lexer.unquote(token))
    }

    /// A string that only describes, such as a comment, so that a stray byte in it does no harm.
    pub(super) fn text(&mut self) -> Result<String> {
        let bytes = self.text_bytes()?;
        Ok(self.decode_lossily(&bytes))
    }

    pub(super) fn name_or_text(&mut self) -> Result<String> {
        if self.token.kind == Kind::Text { self.text() } else { self.name() }
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Result<T> {
        let digits = str::from_utf8(self.token.bytes).ok().filter(|_| self.token.kind == Kind::Number);
        let number = digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| self.expected("a number in range"))?;
        self.advance();
        Ok(number)
    }

    /// `(number)`, if it comes next.
    pub(super) fn length<T: FromStr>(&mut self) -> Result<Option<T>> {
        self.token.is("(").then(|| self.parenthesized(Self::number)).transpose()
    }

    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(&mut self, content: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let content = content(self)?;
        self.expect(")")?;
        Ok(content)
    }

    pub(super) fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|cursor| cursor.list(item))
    }

    /// Passes one token, or everything up to the parenthesis that closes it.
    pub(super) fn skip(&mut self) {
        let mut depth = 0_usize;
        loop {
            let token = self.advance();
            depth = (depth + usize::from(token.is("("))).saturating_sub(usize::from(token.is(")")));
            if depth == 0 || token.kind == Kind::End {
                return;
            }
        }
    }

    /// Moves to the first of `words` outside parentheses, if there is one.
    pub(super) fn seek(&mut self, words: &[&str]) -> bool {
        while !self.at_end() && !self.token.is_any(words) {
            self.skip();
        }
        !self.at_end()
    }

    /// The tokens from here to a later place, without comments.
    pub(super) fn text_before(mut self, end: &Self) -> String {
        let mut text = Vec::new();
        while self.lexer.remaining() > end.lexer.remaining() || (end.token.kind == Kind::End && !self.at_end()) {
            text.extend((self.token.spaced && !text.is_empty()).then_some(b' '));
            text.extend(self.advance().bytes);
        }
        self.decode_lossily(&text)
    }

    /// Where the next token starts in the statement.
    pub(super) fn offset(&self) -> usize {
        self.sql.len() - self.lexer.remaining() - self.token.bytes.len()
    }

    /// The rest of the statement with its layout and comments, less the end of a dump's comment around it.
    pub(super) fn rest_as_written(mut self) -> String {
        let start = self.offset();
        let is_wrapped = self.lexer.is_in_versioned_comment();
        let (mut text, mut end, mut closing) = (Vec::new(), start, "");
        while !self.at_end() {
            let token_end = self.sql.len() - self.lexer.remaining();
            let gap = &self.sql[end..token_end - self.token.bytes.len()];
            // A dump may go on in a second comment, as for a view's CHECK OPTION.
            text.extend(if is_wrapped && gap.trim_ascii_start().starts_with(b"*/") { b" " } else { gap });
            text.extend(self.token.bytes);
            end = token_end;
            closing = if self.lexer.is_in_versioned_comment() && !is_wrapped { " */" } else { "" };
            self.advance();
        }
        self.decode_lossily(&text) + closing
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Result<String> {
        self.context.decode(bytes).ok_or_else(|| self.expected("text that is valid in the client's character set"))
    }

    pub(super) fn decode_lossily(&self, bytes: &[u8]) -> String {
        self.context.decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
    }
}

//! Expressions, which are kept as text: in UTF-8, without comments, and as the default `sql_mode` reads them.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::expression::pipes_as_concat;
use crate::ddl::lexer::Kind;
use crate::ddl::quote::quote_in_expression;
use crate::ddl::{DdlError, quote_identifier, sql_mode};

impl Cursor<'_> {
    /// The text between a pair of parentheses.
    pub(super) fn parenthesized_expression(&mut self) -> Result<String> {
        self.parenthesized(|cursor| cursor.expression_until(&[")"]))
    }

    /// The text up to the first of `ends` outside parentheses.
    pub(super) fn expression_until(&mut self, ends: &[&str]) -> Result<String> {
        let mut sql = String::new();
        let mut depth = 0_usize;
        while depth > 0 || !self.token.is_any(ends) {
            depth = (depth + usize::from(self.token.is("("))).saturating_sub(usize::from(self.token.is(")")));
            self.copy_token(&mut sql)?;
        }
        if !self.context.has_mode(sql_mode::PIPES_AS_CONCAT) {
            return Ok(sql);
        }
        // Oracle's `||` binds otherwise, and passes over NULL.
        let plain =
            pipes_as_concat(&sql).filter(|plain| *plain == sql || !self.context.has_mariadb_mode(sql_mode::ORACLE));
        plain.ok_or_else(|| DdlError::Unsupported("this use of `||` as concatenation in a table's definition".into()))
    }

    /// A function call, a column or a variable: what MariaDB takes as a default without parentheses.
    pub(super) fn bare_expression(&mut self) -> Result<String> {
        let mut sql = String::new();
        if self.eat("NEXT VALUE FOR") {
            sql.push_str("NEXT VALUE FOR");
        }
        while self.token.is("@") || self.token.is(".") || self.peek().is(".") {
            self.copy_token(&mut sql)?;
        }
        if !self.token.is_name() {
            return Err(self.expected("a default value"));
        }
        self.copy_token(&mut sql)?;
        if self.token.is("(") {
            sql = format!("{sql}({})", self.parenthesized_expression()?);
        }
        Ok(sql)
    }

    fn copy_token(&mut self, sql: &mut String) -> Result<()> {
        if self.token.spaced && !sql.is_empty() {
            sql.push(' ');
        }
        let text = match self.token.kind {
            Kind::End | Kind::Unclosed => return Err(self.expected("the rest of an expression")),
            Kind::QuotedName => quote_identifier(&self.name()?),
            Kind::Text => {
                let bytes = self.text_bytes()?;
                quote_in_expression(&self.decode(&bytes)?)
            }
            _ => {
                let token = self.advance();
                self.decode(token.bytes)?
            }
        };
        sql.push_str(&text);
        Ok(())
    }
}

//! The variables and the functions that tell of the session.

use super::expression::Block;
use crate::Result;
use crate::sql::expr::{Typed, literal, text_type};
use crate::sql::refusal::unsupported;
use crate::sql::syntax::ast;

impl Block<'_> {
    /// `None` if it is a function of another kind. The name is in lower case.
    pub(super) fn of_session(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Option<Typed>> {
        let collation = &self.locale().collation;
        Ok(Some(match (name, arguments) {
            ("database" | "schema", []) => match &self.binder.settings.database {
                Some(database) => literal::text(database, collation),
                None => literal::null_of(&text_type(collation))?,
            },
            _ => return Ok(None),
        }))
    }

    /// The first part starts with `@`.
    pub(super) fn variable(&self, parts: &[&str]) -> Result<Typed> {
        match parts {
            [name] if name.starts_with("@@") => self.binder.variable(&name[2..]),
            [scope, name] if scope.eq_ignore_ascii_case("@@session") => self.binder.variable(name),
            _ => Err(unsupported(format!("the variable {}", parts.join(".")))),
        }
    }
}

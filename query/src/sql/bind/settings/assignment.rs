//! `SET`.

use std::sync::Arc;

use datafusion::logical_expr::lit;
use rowback_formats::{Charset, ColumnType, Flavor};

use super::{Settings, spoken_charset};
use crate::sql::bind::Binder;
use crate::sql::expr::constant::evaluate;
use crate::sql::expr::{Coercibility, collation, decimal, string};
use crate::sql::syntax::{Assignment, ast};
use crate::{Code, Result};

/// User variables are outside the pool of memory.
const MAX_USER_VARIABLES: usize = 1024;

impl Binder {
    pub(in crate::sql::bind) fn set(&mut self, assignment: &Assignment) -> Result<()> {
        match assignment {
            Assignment::Names { charset, collation } => {
                let charset =
                    if charset.eq_ignore_ascii_case("DEFAULT") { Charset::Utf8mb4 } else { spoken_charset(charset)? };
                let usual = || Ok(charset.default_collation(Flavor::MySql, None));
                let collation = collation.as_deref().map_or_else(usual, collation::named)?;
                if collation.charset() != charset {
                    return Err(Code::CollationMismatch.error(format!("the collation {collation} is not of {charset}")));
                }
                self.settings.use_names(collation)
            }
            Assignment::Charset(name) => {
                self.settings.use_names(spoken_charset(name)?.default_collation(Flavor::MySql, None))?;
                self.settings.use_collation(self.database_collation()?)
            }
            Assignment::Variable { name, value } => {
                let text = self.setting_text(name, value)?;
                self.set_variable(name, text.as_deref())
            }
            Assignment::UserVariable { name, value } => self.set_user_variable(name, value),
            Assignment::NextTransaction { is_repeatable } => {
                self.settings.transaction.next_is_repeatable = *is_repeatable;
                Ok(())
            }
        }
    }

    /// Sets the variables of `SET_VAR` hints. If there are any, it returns the settings as they were.
    pub(in crate::sql::bind) fn follow_hints(&mut self) -> Result<Option<Settings>> {
        let hints = std::mem::take(&mut self.annotations.hints);
        let unhinted = (!hints.is_empty()).then(|| self.settings.clone());
        hints.iter().try_for_each(|(name, value)| self.set_variable(name, Some(value)))?;
        Ok(unhinted)
    }

    fn set_user_variable(&mut self, name: &str, value: &ast::Expr) -> Result<()> {
        let value = self.constant(value)?;
        let becomes_text = value.is_temporal() || value.data_type == ColumnType::Json;
        let value = if becomes_text { string::stringify(value, &self.settings.locale)? } else { value };
        let scalar = evaluate(&value.expr)?;
        let size = name.len() + scalar.size();
        let coercibility =
            if value.is_string() && !value.is_null() { Coercibility::Column } else { value.coercibility };
        let kept = value.with_expr(lit(scalar)).passed_on().with_coercibility(coercibility);
        let value = decimal::in_variable(kept, value.printed.as_ref(), &self.settings.locale)?;
        let variables = Arc::make_mut(&mut self.settings.user_variables);
        variables.insert(name.to_lowercase(), (value, size));
        let size: usize = variables.values().map(|(_, size)| size).sum();
        if variables.len() > MAX_USER_VARIABLES || size > self.settings.client.clients.limits.packet_bytes {
            return Err(Code::OutOfMemory.error("the user variables are more, or larger, than a session may keep"));
        }
        Ok(())
    }

    /// `None` for DEFAULT. A bare word stands for itself, and NULL for nothing.
    fn setting_text(&self, name: &str, value: &ast::Expr) -> Result<Option<String>> {
        match value {
            ast::Expr::Identifier(word) if word.value.eq_ignore_ascii_case("DEFAULT") => Ok(None),
            ast::Expr::Identifier(word) if !word.value.starts_with('@') => Ok(Some(word.value.clone())),
            _ => match self.optional_constant_text(value)? {
                None if ["character_set_results", "rowback_as_of"].contains(&name) => Ok(Some(String::new())),
                None => Err(Code::WrongVariableValue.error(format!("the variable {name} cannot be set to NULL"))),
                text => Ok(text),
            },
        }
    }
}

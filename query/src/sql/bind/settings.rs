//! What a session remembers, and the statements that change it.

use rowback_engine::PointSpec;
use rowback_formats::{Charset, Flavor, TimeZone};

use super::Binder;
use super::system::SYSTEM_DATABASE;
use crate::sql::SessionOptions;
use crate::sql::expr::{Locale, Typed, collation, literal};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::{Assignment, ast};
use crate::{Result, point};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub source: Option<String>,
    pub database: Option<String>,
    pub as_of: PointSpec,
    pub locale: Locale,
    /// What `SET time_zone = DEFAULT` goes back to.
    first_zone: TimeZone,
}

impl Settings {
    pub(crate) fn new(options: SessionOptions) -> Self {
        let zone = options.time_zone.unwrap_or_default();
        Self {
            source: options.source,
            database: options.database,
            as_of: options.as_of.unwrap_or(PointSpec::Latest),
            locale: Locale { zone, collation: Charset::Utf8mb4.default_collation(Flavor::MySql, None) },
            first_zone: zone,
        }
    }
}

impl Binder {
    /// A database may be used if it exists at the session's point or had a table at any.
    pub(super) fn use_database(&mut self, name: &str) -> Result<()> {
        let name = &self.source.stored_name(name);
        let exists = name == SYSTEM_DATABASE
            || self
                .source
                .databases(self.resolve(&self.settings.as_of)?)?
                .iter()
                .any(|database| database.name == *name)
            || self.source.status()?.tables.iter().any(|table| table.name.database == *name);
        self.settings.database = Some(name.to_owned());
        if exists { Ok(()) } else { Err(invalid(format!("unknown database '{name}'"))) }
    }

    pub(super) fn set(&mut self, assignment: &Assignment) -> Result<()> {
        match assignment {
            Assignment::Names { charset, collation } => self.set_names(charset, collation.as_deref())?,
            Assignment::Variable { name, value } => match name.as_str() {
                "rowback_as_of" => {
                    let text = self.setting_text(value)?.filter(|text| !text.is_empty());
                    let point = text.map(|text| point::parse(&text, &self.settings.locale.zone, self.now_micros));
                    self.settings.as_of = point.transpose()?.unwrap_or(PointSpec::Latest);
                    self.session_stamp()?;
                }
                "time_zone" => {
                    let text = self.setting_text(value)?.filter(|text| !text.eq_ignore_ascii_case("SYSTEM"));
                    let zone = text.as_deref().map(TimeZone::parse).transpose()?;
                    self.settings.locale.zone = zone.unwrap_or(self.settings.first_zone);
                }
                // Nothing is ever written, so there is nothing to commit.
                "autocommit" => {}
                _ => return Err(unsupported(format!("SET {name}"))),
            },
        }
        Ok(())
    }

    fn set_names(&mut self, charset: &str, collation: Option<&str>) -> Result<()> {
        let Some(charset @ (Charset::Utf8mb4 | Charset::Utf8mb3)) = Charset::named(charset) else {
            return Err(unsupported(format!("results in {charset}, or in any character set but UTF-8,")));
        };
        let collation =
            collation.map_or_else(|| Ok(charset.default_collation(Flavor::MySql, None)), collation::named)?;
        if collation.charset() != charset {
            return Err(invalid(format!("the collation {} is not of {}", collation.name(), charset.name())));
        }
        self.settings.locale.collation = collation;
        Ok(())
    }

    /// `None` for DEFAULT and NULL. A bare word stands for itself.
    fn setting_text(&self, value: &ast::Expr) -> Result<Option<String>> {
        match value {
            ast::Expr::Identifier(word) if word.value.eq_ignore_ascii_case("DEFAULT") => Ok(None),
            ast::Expr::Identifier(word) if !word.value.starts_with('@') => Ok(Some(word.value.clone())),
            ast::Expr::Value(constant) if constant.value == ast::Value::Null => Ok(None),
            _ => self.constant_text(value).map(Some),
        }
    }

    /// `@@name`
    pub(super) fn variable(&self, name: &str) -> Result<Typed> {
        let Locale { zone, collation } = &self.settings.locale;
        match name.to_lowercase().as_str() {
            "time_zone" => Ok(literal::text(&zone.to_string(), collation)),
            "collation_connection" => Ok(literal::text(collation.name(), collation)),
            _ => Err(unsupported(format!("the variable @@{name}"))),
        }
    }
}

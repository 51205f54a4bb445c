//! A column's definition.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Attributes, ColumnSpec, Constraint, DefaultSpec, IndexSpec};
use crate::temporal::DateTime;
use crate::text::{write_date, write_date_time};
use crate::{ColumnType, Generated, IndexKind, Literal, Value};

const NOW_SPELLINGS: [&str; 4] = ["CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"];

impl Cursor<'_> {
    pub(super) fn column(&mut self) -> Result<Box<ColumnSpec>> {
        let name = self.column_name()?;
        let mut attributes = Attributes::default();
        let is_serial = self.token.is("SERIAL");
        let data_type = self.data_type(&name, &mut attributes)?;
        if is_serial {
            make_serial(&name, &mut attributes);
        }
        while self.value_attribute(&mut attributes)?
            || self.text_attribute(&mut attributes.collation)?
            || self.storage_attribute(&mut attributes)?
            || self.column_constraint(&name, &mut attributes)?
        {}
        Ok(Box::new(ColumnSpec { name, data_type, attributes }))
    }

    /// An attribute that bears on which values the column gets.
    fn value_attribute(&mut self, attributes: &mut Attributes) -> Result<bool> {
        if let Some(nullable) = self.choose(&[("NULL", true), ("NOT NULL", false)]) {
            attributes.nullable = Some(nullable);
        } else if self.eat("DEFAULT") {
            attributes.default = Some(self.default_value()?);
        } else if self.eat("ON UPDATE") {
            attributes.on_update_now = self.now()?.is_some();
        } else if self.eat("AUTO_INCREMENT") {
            attributes.auto_increment = true;
            attributes.nullable = Some(false);
        } else if self.eat_any(&["GENERATED ALWAYS AS", "AS"]) {
            if let Some(bound) = self.eat_one_of(&[Generated::ROW_START, Generated::ROW_END]) {
                attributes.generated = Some(Generated { expression: bound.into(), stored: true });
                attributes.nullable = Some(false);
                return Ok(true);
            }
            let expression = self.parenthesized_expression()?;
            let stored = self.choose(&[("STORED", true), ("PERSISTENT", true), ("VIRTUAL", false)]);
            attributes.generated = Some(Generated { expression, stored: stored.unwrap_or(false) });
        } else if let Some(versioned) =
            self.choose(&[("WITH SYSTEM VERSIONING", true), ("WITHOUT SYSTEM VERSIONING", false)])
        {
            attributes.versioned = Some(versioned);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn storage_attribute(&mut self, attributes: &mut Attributes) -> Result<bool> {
        if self.eat("COMMENT") {
            attributes.comment = self.text()?;
        } else if let Some(invisible) = self.choose(&[("INVISIBLE", true), ("VISIBLE", false)]) {
            attributes.invisible = invisible;
        } else if self.eat_any(&["SRID", "REF_SYSTEM_ID ="]) {
            attributes.srid = Some(self.number()?);
        } else if self.eat("COMPRESSED") {
            attributes.compressed = true;
            self.eat("= ZLIB");
        } else if self.eat_any(&["COLUMN_FORMAT", "STORAGE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"]) {
            self.eat("=");
            self.advance();
        } else {
            return Ok(self.eat("NOT SECONDARY"));
        }
        Ok(true)
    }

    fn column_constraint(&mut self, column: &str, attributes: &mut Attributes) -> Result<bool> {
        let columns = [column.to_owned()];
        let name = self.constraint_name()?;
        let constraint = if self.eat_any(&["PRIMARY KEY", "KEY"]) {
            Constraint::Index(IndexSpec::on_columns(IndexKind::Primary, &columns))
        } else if self.eat_any(&["UNIQUE KEY", "UNIQUE"]) {
            Constraint::Index(IndexSpec::on_columns(IndexKind::Unique, &columns))
        } else if self.eat("SERIAL DEFAULT VALUE") {
            make_serial(column, attributes);
            return Ok(true);
        } else if self.context.is_mariadb() && self.eat("CHECK") {
            attributes.check = Some(self.parenthesized_expression()?);
            return Ok(true);
        } else if self.eat("CHECK") {
            self.check(name)?
        } else if self.token.is("REFERENCES") {
            let foreign_key = self.references(name, None, columns.into())?;
            if !self.context.is_at_least(90000, 100500) {
                return Ok(true);
            }
            Constraint::ForeignKey(foreign_key)
        } else {
            return Ok(false);
        };
        attributes.constraints.push(constraint);
        Ok(true)
    }

    pub(super) fn default_value(&mut self) -> Result<DefaultSpec> {
        if let Some(now) = self.now()? {
            return Ok(now);
        }
        if let Some(constant) = self.constant()? {
            return Ok(DefaultSpec::Constant(constant));
        }
        let (literal, computed) = (self.alone(Self::constant), self.alone(Self::computed_constant));
        let sql = if self.token.is("(") { self.parenthesized_expression()? } else { self.bare_expression()? };
        Ok(match literal {
            Some(literal) if self.context.is_mariadb() => DefaultSpec::Constant(literal),
            _ => DefaultSpec::Expression { sql, constant: literal.or(computed) },
        })
    }

    /// Looks ahead for what `read` finds, with nothing else in the parentheses around it.
    fn alone<T>(mut self, read: impl FnOnce(&mut Self) -> Result<Option<T>>) -> Option<T> {
        let depth = std::iter::from_fn(|| self.eat("(").then_some(())).count();
        read(&mut self).ok()?.filter(|_| (0..depth).all(|_| self.eat(")")))
    }

    /// The value of the expressions that migrations give as defaults.
    fn computed_constant(&mut self) -> Result<Option<Literal<'static>>> {
        let context = self.context;
        let local = |precision| match context.now(&ColumnType::DateTime { precision }) {
            Some(Value::Int(stored)) => Some(DateTime::decode(stored)),
            _ => None,
        };
        let mut text = Vec::new();
        if let Some(empty) = self.choose(&[("JSON_ARRAY ( )", b"[]"), ("JSON_OBJECT ( )", b"{}")]) {
            text.extend(empty);
        } else if let Some(DefaultSpec::Now(precision)) = self.now()? {
            let precision = precision.unwrap_or(0).min(6);
            local(precision).into_iter().for_each(|now| write_date_time(&mut text, now, precision));
        } else if self.eat_any(&["CURRENT_DATE ( )", "CURRENT_DATE", "CURDATE ( )"]) {
            local(0).into_iter().for_each(|now| write_date(&mut text, now.date));
        } else {
            return Ok(self.integer_expression().map(|number| Literal::Number(number.to_string().into())));
        }
        let charset = self.context.client_collation.charset();
        Ok((!text.is_empty()).then(|| Literal::String { bytes: text.into(), charset }))
    }

    fn now(&mut self) -> Result<Option<DefaultSpec>> {
        let is_column = self.token.is("NOW") && !self.peek().is("(");
        if is_column || !self.eat_any(&NOW_SPELLINGS) {
            return Ok(None);
        }
        self.eat("( )");
        Ok(Some(DefaultSpec::Now(self.length()?)))
    }
}

fn make_serial(column: &str, attributes: &mut Attributes) {
    attributes.auto_increment = true;
    attributes.nullable = Some(false);
    attributes.constraints.push(Constraint::Index(IndexSpec::on_columns(IndexKind::Unique, &[column.to_owned()])));
}

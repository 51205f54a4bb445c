//! The value that a script's statement leaves in a column. One that is not known costs only that column.

use std::sync::Arc;

use super::Script;
use crate::dialect::Dialect;
use crate::dump::DumpProblem;
use crate::dump::cursor::Cursor;
use crate::dump::expression::{Expression, NamedRow, Scope, Term};
use crate::dump::insert::default_value;
use crate::dump::side_effects::{Cause, Event, assigned_columns};
use crate::dump::typing::{Doubt, Typing};
use crate::{Charset, Column, ColumnDefault, ColumnType, ForeignKey, Literal, TableDef, Value};

/// The table that a statement writes.
pub(super) struct Target {
    pub(super) index: usize,
    pub(super) def: Arc<TableDef>,
    pub(super) typing: Typing,
}

impl Script {
    pub(super) fn target(&mut self, index: usize) -> Result<Target, DumpProblem> {
        self.provenance.note_row_change();
        let def = self.catalog.tables[index].dumped.def.clone();
        if !["MyISAM", "MEMORY", "Aria"].iter().any(|engine| def.engine.eq_ignore_ascii_case(engine)) {
            self.transaction.note_write(index, &self.session);
        }
        Ok(Target { index, def, typing: self.typing()? })
    }

    pub(super) fn scope<'a>(&'a self, typing: &'a Typing, rows: &'a [NamedRow<'a>]) -> Scope<'a> {
        Scope { catalog: &self.catalog, session: &self.session, typing, rows }
    }

    /// Reads an expression, and accounts for the stored functions and assignments in one that cannot be evaluated.
    pub(super) fn expression(&mut self, cursor: &mut Cursor<'_>) -> Result<Expression, DumpProblem> {
        let expression = Expression::read(cursor, self.current_database()).ok_or_else(|| cursor.expected("a value"))?;
        if let Expression::Other(sql) = &expression {
            self.note_calls(sql);
        }
        Ok(expression)
    }

    pub(super) fn value_of(
        &mut self,
        target: &Target,
        column: &Column,
        expression: &Expression,
        rows: &[NamedRow<'_>],
    ) -> Value<'static> {
        match expression {
            // The keyword stands for 0 there, which in this mode draws no value.
            Expression::Default if column.auto_increment && !target.typing.zero_is_next_id => {
                self.value_of_literal(target, column, Some(&Literal::Number("0".into())))
            }
            Expression::Default => self.default_of(target, column),
            _ => self.value_of_term(target, column, self.scope(&target.typing, rows).evaluate(expression)),
        }
    }

    pub(super) fn value_of_term(&mut self, target: &Target, column: &Column, term: Option<Term>) -> Value<'static> {
        let literal = term.and_then(|term| term.into_literal_for(&column.data_type));
        self.value_of_literal(target, column, literal.as_ref())
    }

    #[inline]
    pub(super) fn value_of_literal(
        &mut self,
        target: &Target,
        column: &Column,
        literal: Option<&Literal<'_>>,
    ) -> Value<'static> {
        let table = &mut self.catalog.tables[target.index];
        match literal.ok_or(Doubt::Untold).and_then(|literal| target.typing.store(literal, column)) {
            _ if !table.knows(column) => {}
            Ok(value) => return value,
            Err(Doubt::Untold) => table.forget(column),
            Err(Doubt::Rejected(cause)) => table.mark_unknown(format!("column {}: {cause}", column.name)),
        }
        Value::Null
    }

    /// NULL for an AUTO_INCREMENT column.
    pub(super) fn default_of(&mut self, target: &Target, column: &Column) -> Value<'static> {
        let blank = |text: &'static str| Literal::String { bytes: text.as_bytes().into(), charset: Charset::Ascii };
        let literal = match (default_value(column), &column.default, &column.data_type) {
            _ if column.auto_increment || !self.catalog.tables[target.index].knows(column) => return Value::Null,
            (Some(value), ..) => return value.clone(),
            (_, Some(ColumnDefault::Expression(sql)), _) => {
                let expression = Expression::read(&mut Cursor::new(sql.as_bytes(), Dialect::default()), "");
                let term = expression.and_then(|expression| self.scope(&target.typing, &[]).evaluate(&expression));
                return self.value_of_term(target, column, term);
            }
            (_, Some(_), _) => None,
            _ if target.typing.is_strict => None,
            (_, None, ColumnType::Integer { .. } | ColumnType::Decimal { .. }) => Some(blank("0")),
            (_, None, ColumnType::Text { .. } | ColumnType::Binary { .. }) => Some(blank("")),
            _ => None,
        };
        self.value_of_literal(target, column, literal.as_ref())
    }

    /// Accounts for the triggers that a change to rows fires, and for those of the foreign keys that it `cascades` by.
    pub(super) fn fire(&mut self, target: &Target, event: Event, cascades: &dyn Fn(&ForeignKey) -> bool) {
        let mut reason = "a foreign key carries one of the script's changes to them".to_owned();
        for trigger in target.def.triggers.iter().filter(|trigger| event.fires(trigger)) {
            reason = format!("the script's trigger {} would change them", trigger.name);
            for column in assigned_columns(trigger).iter().filter_map(|name| target.def.column_named(name)) {
                self.catalog.tables[target.index].forget(column);
            }
        }
        let checks_keys = self.checks_foreign_keys();
        self.note_effects(&Cause::Change(target.index, event, &|key| checks_keys && cascades(key)), &reason);
    }

    pub(super) fn checks_foreign_keys(&self) -> bool {
        !matches!(self.session.switch("foreign_key_checks"), Ok(Some(false)))
    }
}

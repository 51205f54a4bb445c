//! A prepared statement's question marks. Each takes its type from the values beside it, in which text is then read.

use itertools::Itertools;
use rowback_formats::ColumnType;

use super::Block;
use crate::sql::Parameter;
use crate::sql::expr::{BIGINT, DOUBLE, Typed, literal};
use crate::sql::syntax::{ast, unwrapped};
use crate::{Code, Result};

pub(super) const DECIMAL: ColumnType =
    ColumnType::Decimal { precision: 65, scale: 30, unsigned: false, zerofill: false };

impl Block<'_> {
    /// While a statement is only prepared, each is NULL.
    pub(super) fn placeholder(&self, written: &ast::Expr) -> Result<Typed> {
        self.parameter(written)?.map_or_else(|| Ok(literal::null()), |parameter| parameter.typed(self.locale()))
    }

    /// The value of a question mark that stands for a count, such as that of `NTILE`. `None` for any other expression.
    pub(super) fn marked_count(&self, written: &ast::Expr) -> Result<Option<Typed>> {
        let Some(number) = mark_number(written) else { return Ok(None) };
        self.binder.mark_types.borrow_mut().insert(number, BIGINT);
        let count = self.parameter(written)?.map_or(Ok(1), Parameter::count)?;
        Ok(Some(literal::integer(count.try_into().unwrap_or(i64::MAX))))
    }

    /// Values that are chosen among, or compared with each other.
    pub(super) fn alike(&mut self, written: &[&ast::Expr]) -> Result<Vec<Typed>> {
        let mut values = self.values(written.iter().copied())?;
        self.type_marks(written, &mut values).map(|()| values)
    }

    /// Gives the question marks among `written` the type of the other values, if those are all numbers, dates or times.
    pub(super) fn type_marks<'v>(
        &self,
        written: &[&ast::Expr],
        values: impl IntoIterator<Item = &'v mut Typed>,
    ) -> Result<()> {
        if written.iter().all(|written| mark_number(written).is_none()) {
            return Ok(());
        }
        let (marks, others): (Vec<_>, Vec<_>) =
            written.iter().zip(values).partition(|(written, _)| mark_number(written).is_some());
        let others = others.into_iter().map(|(_, value)| &*value).filter(|value| !value.is_null());
        let Some(data_type) = others.map(mark_type).reduce(wider).flatten() else { return Ok(()) };
        marks.into_iter().try_for_each(|(written, value)| self.type_mark(written, value, &data_type))
    }

    /// It leaves alone what is no question mark.
    pub(super) fn type_mark(&self, written: &ast::Expr, value: &mut Typed, data_type: &ColumnType) -> Result<()> {
        let Some(number) = mark_number(written) else { return Ok(()) };
        self.binder.mark_types.borrow_mut().insert(number, data_type.clone());
        if let Some(read) = self.parameter(written)?.and_then(|parameter| parameter.read_as(data_type, self.locale())) {
            *value = read;
        }
        Ok(())
    }

    fn parameter(&self, written: &ast::Expr) -> Result<Option<&Parameter>> {
        let Some(parameters) = &self.binder.settings.parameters else { return Ok(None) };
        let misplaced = || Code::Syntax.error("syntax error: a parameter needs a prepared statement");
        mark_number(written).and_then(|number| parameters.get(number)).ok_or_else(misplaced).map(Some)
    }
}

/// Each was numbered, from 0, before the statement was parsed.
fn mark_number(written: &ast::Expr) -> Option<usize> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(mark), .. }) = unwrapped(written) else {
        return None;
    };
    mark.strip_prefix('?')?.parse().ok()
}

/// That of a question mark beside a value.
fn mark_type(value: &Typed) -> Option<ColumnType> {
    Some(match value.data_type {
        ColumnType::Integer { .. } | ColumnType::Year => BIGINT,
        ColumnType::Decimal { .. } => DECIMAL,
        ColumnType::Float { .. } | ColumnType::Double { .. } => DOUBLE,
        ColumnType::Date => ColumnType::Date,
        ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => ColumnType::DateTime { precision: 6 },
        ColumnType::Time { .. } => ColumnType::Time { precision: 6 },
        _ => return None,
    })
}

fn wider(left: Option<ColumnType>, right: Option<ColumnType>) -> Option<ColumnType> {
    let both = [left?, right?];
    let ladders: [&[ColumnType]; 3] = [
        &[BIGINT, DECIMAL, DOUBLE],
        &[ColumnType::Date, ColumnType::DateTime { precision: 6 }],
        &[ColumnType::Time { precision: 6 }],
    ];
    let ladder = ladders.into_iter().find(|ladder| both.iter().all(|own| ladder.contains(own)))?;
    ladder.iter().rfind(|step| both.iter().contains(step)).cloned()
}

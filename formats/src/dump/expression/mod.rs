//! The expressions that scripts use for values and conditions, as far as their results follow from the file.

mod evaluate;
mod exact;
mod functions;
mod geometry;
mod parse;

use std::cmp::Ordering;

pub(super) use self::evaluate::{NamedRow, Scope, Term};
use self::functions::Function;
use crate::{Literal, TableName};

pub(super) enum Expression {
    Constant(Literal<'static>),
    Column {
        table: Option<String>,
        name: String,
    },
    /// By the name that the session has for it.
    Variable(String),
    Call(Function, Vec<Expression>),
    Subquery(Box<Select>),
    Exists(Box<Select>),
    /// The keyword, in a value's place.
    Default,
    /// The text of any other expression.
    Other(Vec<u8>),
}

impl Expression {
    /// The two sides of `column = 7`.
    pub(super) fn as_equality(&self) -> Option<(&str, &Literal<'static>)> {
        let Self::Call(Function::Compare([Ordering::Equal]), operands) = self else { return None };
        let [Self::Column { name, .. }, Self::Constant(literal)] = operands.as_slice() else { return None };
        Some((name, literal))
    }
}

/// A query of one table or none, with no grouping and no order.
pub(super) struct Select {
    /// None for `*`.
    outputs: Vec<Expression>,
    from: Option<Source>,
    condition: Option<Expression>,
    limit: Option<usize>,
}

pub(super) struct Source {
    pub(super) table: TableName,
    /// What qualifies its columns.
    pub(super) alias: String,
}

/// The name under which `VALUES(column)` finds the row that was to be inserted.
pub(super) const INSERTED_ROW: &str = "";

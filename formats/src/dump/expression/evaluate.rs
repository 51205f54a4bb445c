//! The values of expressions. Throughout, `None` stands for one that the file does not settle.

use std::borrow::Cow;

use super::exact::Exact;
use super::functions::Function;
use super::{Expression, Select};
use crate::dump::catalog::Catalog;
use crate::dump::session::{Session, Setting};
use crate::dump::table::Table;
use crate::dump::typing::Typing;
use crate::text::write_text;
use crate::{Charset, Collator, ColumnType, Literal, Sizing, Value};

/// Making so many bytes counts as a step of effort, which bounds what a short statement can make of memory.
const BYTES_PER_STEP: usize = 8;

/// What an expression can read.
#[derive(Clone, Copy)]
pub(in crate::dump) struct Scope<'a> {
    pub(in crate::dump) catalog: &'a Catalog,
    pub(in crate::dump) session: &'a Session,
    pub(in crate::dump) typing: &'a Typing,
    /// A bare name is a column of the first.
    pub(in crate::dump) rows: &'a [NamedRow<'a>],
}

#[derive(Clone, Copy)]
pub(in crate::dump) struct NamedRow<'a> {
    pub(in crate::dump) name: &'a str,
    pub(in crate::dump) table: usize,
    pub(in crate::dump) values: &'a [Value<'static>],
}

/// A value, as the literal that would give it.
#[derive(Clone)]
pub(in crate::dump) struct Term {
    pub(super) literal: Literal<'static>,
    pub(super) kind: Kind,
}

/// What the literal alone does not say of how a value is compared and assigned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Constant,
    /// A number, or a string whose collation is not known.
    Derived,
    /// A number whose type is not known, and so neither are the zeros after its point.
    Quantity,
    Text(Collator),
    /// An ENUM's, which as a number is its position.
    Label(Collator),
    Dated,
    Json,
}

impl Scope<'_> {
    pub(in crate::dump) fn evaluate(&self, expression: &Expression) -> Option<Term> {
        let term = self.compute(expression)?;
        let length =
            if let Literal::String { bytes, .. } | Literal::Hex(bytes) = &term.literal { bytes.len() } else { 0 };
        self.catalog.spend_effort(1 + length / BYTES_PER_STEP).map(|()| term)
    }

    fn compute(&self, expression: &Expression) -> Option<Term> {
        match expression {
            Expression::Constant(literal) => {
                let literal = self.typing.received(literal)?.into_owned();
                Some(Term { literal, kind: Kind::Constant })
            }
            Expression::Variable(name) => self.variable(name),
            Expression::Column { table, name } => {
                let row = self.rows.iter().find(|row| table.as_ref().is_none_or(|table| table == row.name))?;
                let table = &self.catalog.tables[row.table];
                self.cell(table, table.dumped.def.position_named(name)?, row.values)
            }
            Expression::Call(Function::Not, _) if self.typing.binds_not_tightly => None,
            Expression::Call(function, arguments) => {
                function.apply(&arguments.iter().map(|argument| self.evaluate(argument)).collect::<Option<Vec<_>>>()?)
            }
            Expression::Exists(select) => Some(Term::derived(Literal::Boolean(!self.select(select)?.is_empty()))),
            Expression::Subquery(select) => match self.select(select)?.as_mut_slice() {
                [] => Some(self.type_selected_by(select).map_or(Term::NULL, Term::null_of)),
                [row] => row.pop()?,
                _ => None,
            },
            Expression::Default | Expression::Other(_) => None,
        }
    }

    /// `None` unless its output is a bare column of its own table.
    fn type_selected_by(&self, select: &Select) -> Option<&ColumnType> {
        let [Expression::Column { table: None, name }] = &select.outputs[..] else { return None };
        let table = &self.catalog.tables[self.catalog.find_stored(&select.from.as_ref()?.table)?];
        Some(&table.dumped.def.column_named(name)?.data_type)
    }

    /// The rows, in no certain order.
    pub(in crate::dump) fn select(&self, select: &Select) -> Option<Vec<Vec<Option<Term>>>> {
        let outputs = |scope: &Scope<'_>| select.outputs.iter().map(|output| scope.evaluate(output)).collect();
        let Some(source) = &select.from else {
            let is_met = select.limit != Some(0) && self.meets(select.condition.as_ref())?;
            return Some(is_met.then(|| outputs(self)).into_iter().collect());
        };
        let index = self.catalog.find_stored(&source.table)?;
        let (table, mut found) = (&self.catalog.tables[index], Vec::new());
        for (_, values) in table.all_rows()? {
            let scope = Scope { rows: &[NamedRow { name: &source.alias, table: index, values }], ..*self };
            if !scope.meets(select.condition.as_ref())? {
                continue;
            }
            let visible = table.dumped.def.columns.iter().enumerate().filter(|(_, column)| !column.invisible);
            let all = visible.map(|(position, _)| self.cell(table, position, values));
            found.push(if select.outputs.is_empty() { all.collect() } else { outputs(&scope) });
        }
        select.limit.is_none_or(|limit| found.len() <= limit).then_some(found)
    }

    pub(in crate::dump) fn meets(&self, condition: Option<&Expression>) -> Option<bool> {
        self.catalog.spend_effort(1)?;
        condition.map_or(Some(true), |condition| self.evaluate(condition)?.is_true())
    }

    fn variable(&self, name: &str) -> Option<Term> {
        match self.session.get(name) {
            Setting::Value(literal) => Some(Term::derived(literal.clone())),
            Setting::Text(modes) if name == "sql_mode" => Some(Term::of_text(modes.to_uppercase())),
            // Of the modes that servers start with, the only one that bears on rows.
            Setting::Initial if name == "sql_mode" => Some(Term::of_text("STRICT_TRANS_TABLES".into())),
            _ => None,
        }
    }

    fn cell(&self, table: &Table, position: usize, values: &[Value<'static>]) -> Option<Term> {
        let column = Some(&table.dumped.def.columns[position]).filter(|column| table.knows(column))?;
        let mut text = Vec::new();
        write_text(&mut text, &values[position], &column.data_type, &self.typing.zone).ok()?;
        self.catalog.spend_effort(1 + text.len() / BYTES_PER_STEP)?;
        let (kind, charset) = match &column.data_type {
            data_type if values[position] == Value::Null => return Some(Term::null_of(data_type)),
            ColumnType::Integer { zerofill: None, .. } | ColumnType::Decimal { zerofill: false, .. } => {
                return Some(Term::derived(Literal::Number(String::from_utf8(text).ok()?.into())));
            }
            ColumnType::Text { sizing: Sizing::Fixed(_), .. } if self.typing.pads_chars => return None,
            ColumnType::Text { collation, .. } => (Kind::Text(Collator::new(collation)?), Charset::Utf8mb4),
            ColumnType::Enum { collation, .. } => (Kind::Label(Collator::new(collation)?), Charset::Utf8mb4),
            ColumnType::Binary { .. } => (Kind::Derived, Charset::Binary),
            ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => {
                (Kind::Dated, Charset::Utf8mb4)
            }
            _ => return None,
        };
        Some(Term { literal: Literal::String { bytes: text.into(), charset }, kind })
    }
}

impl Term {
    pub(super) const NULL: Self = Self::derived(Literal::Null);

    pub(super) const fn derived(literal: Literal<'static>) -> Self {
        Self { literal, kind: Kind::Derived }
    }

    /// Its kind decides the type of a COALESCE, which an integer's NULL, like the constant, leaves as it is.
    fn null_of(data_type: &ColumnType) -> Self {
        let kind = match data_type {
            ColumnType::Integer { .. } => Kind::Constant,
            ColumnType::Text { collation, .. } => Collator::new(collation).map_or(Kind::Derived, Kind::Text),
            _ => Kind::Derived,
        };
        Self { kind, ..Self::NULL }
    }

    pub(super) fn of_text(text: String) -> Self {
        Self::derived(Literal::String { bytes: text.into_bytes().into(), charset: Charset::Utf8mb4 })
    }

    /// The literal whose assignment to a column of this type has the same effect.
    pub(in crate::dump) fn into_literal_for(self, data_type: &ColumnType) -> Option<Literal<'static>> {
        let is_alike = match (self.kind, data_type) {
            (Kind::Constant, _) => true,
            (Kind::Quantity, _) => matches!(
                data_type,
                ColumnType::Integer { .. }
                    | ColumnType::Decimal { .. }
                    | ColumnType::Float { .. }
                    | ColumnType::Double { .. }
            ),
            // These take a string's bytes, which depend on the character set that it has on the server.
            (_, ColumnType::Binary { .. } | ColumnType::Bit { .. }) => {
                self.text().is_none_or(|text| text.is_ascii()) && self.is_plain()
            }
            (Kind::Derived | Kind::Text(_), _) => true,
            (Kind::Label(_), ColumnType::Enum { .. } | ColumnType::Text { .. }) | (Kind::Json, ColumnType::Json) => {
                true
            }
            (Kind::Dated, ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Timestamp { .. }) => true,
            _ => false,
        };
        is_alike.then_some(self.literal)
    }

    /// What a user variable holds once it is assigned this.
    pub(in crate::dump) fn into_variable(self) -> Option<Literal<'static>> {
        Some(match self.literal {
            _ if matches!(self.kind, Kind::Json | Kind::Quantity) => return None,
            Literal::Hex(bytes) | Literal::Bit(bytes) => Literal::String { bytes, charset: Charset::Binary },
            Literal::Boolean(truth) => Literal::Number(u8::from(truth).to_string().into()),
            literal => literal,
        })
    }

    pub(super) fn is_null(&self) -> bool {
        self.literal == Literal::Null
    }

    pub(super) fn is_string(&self) -> bool {
        matches!(self.literal, Literal::String { .. })
    }

    /// Whether it is no more than its literal says.
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.kind, Kind::Constant | Kind::Derived | Kind::Text(_))
    }

    pub(super) fn is_true(&self) -> Option<bool> {
        Some(!self.is_null() && !self.number()?.is_zero())
    }

    pub(super) fn number(&self) -> Option<Exact> {
        Exact::of(&self.literal).filter(|_| self.is_plain() || self.kind == Kind::Quantity)
    }

    /// `None` for a binary string.
    pub(super) fn text(&self) -> Option<Cow<'_, str>> {
        match &self.literal {
            Literal::String { charset: Charset::Binary, .. } => None,
            Literal::String { bytes, charset } => charset.decode(bytes).ok(),
            _ if self.kind == Kind::Quantity => None,
            _ => Some(self.number()?.to_string().into()),
        }
    }
}

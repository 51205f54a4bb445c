//! Decoding the rows of INSERT statements.

use std::sync::Arc;

use bytes::Bytes;

use super::cursor::Cursor;
use super::depth::check_depth;
use super::error::excerpt;
use super::held::Row;
use super::insert::{Plan, Shortcut, Slot, default_value};
use super::{DumpError, DumpProblem, DumpedTable};
use crate::literal::{Origin, convert};
use crate::{Charset, Column, ColumnBuilder, ColumnId, Literal, TableDef, TableName, Value, ValueError};

/// About how much more a script's rows weigh in memory than as text.
const HELD_BYTES_PER_BYTE: usize = 4;

/// Some of one table's rows.
pub struct Rows {
    /// An index into [`Dump::tables`](super::Dump::tables). A table that is dropped and created again gets a new one.
    pub table: usize,
    /// As it stood at the statement.
    pub name: Arc<TableName>,
    /// As it stood at the statement.
    pub def: Arc<TableDef>,
    /// The columns whose values are not known so far.
    pub omitted_columns: Vec<ColumnId>,
    content: Content,
    size_bytes: usize,
}

enum Content {
    /// One of a dump's INSERT statements, or several small ones that start alike, not parsed yet.
    Printed(Arc<Plan>, Vec<Values>),
    /// What a script's statements left.
    Stored(Vec<Row>),
}

/// What follows VALUES in one statement.
pub(super) struct Values {
    pub(super) text: Bytes,
    pub(super) offset: u64,
}

impl Rows {
    /// The length of the rows' text.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Appends the rows to `columns`, one for each of `def.columns`, and returns how many they were. After an
    /// error, the columns may differ in length.
    pub fn decode(&self, columns: &mut [ColumnBuilder]) -> Result<usize, DumpError> {
        match &self.content {
            Content::Printed(plan, statements) => {
                let mut decoder =
                    Decoder { plan, push: |column: usize, value: &Value<'_>| columns[column].push(value) };
                statements.iter().map(|values| decoder.statement(values)).sum()
            }
            Content::Stored(rows) => {
                rows.iter().for_each(|row| columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value)));
                Ok(rows.len())
            }
        }
    }

    pub(super) fn printed(plan: Arc<Plan>) -> Self {
        let (name, def, omitted_columns) = (plan.name.clone(), plan.def.clone(), plan.omitted_columns.clone());
        Self {
            table: plan.table,
            name,
            def,
            omitted_columns,
            content: Content::Printed(plan, Vec::new()),
            size_bytes: 0,
        }
    }

    pub(super) fn stored(index: usize, table: &DumpedTable, rows: Vec<Row>, held_bytes: usize) -> Self {
        Self {
            table: index,
            name: Arc::new(table.name.clone()),
            def: table.def.clone(),
            omitted_columns: table.omitted_columns.clone(),
            content: Content::Stored(rows),
            size_bytes: held_bytes / HELD_BYTES_PER_BYTE,
        }
    }

    pub(super) fn follows(&self, plan: &Arc<Plan>) -> bool {
        matches!(&self.content, Content::Printed(own, _) if Arc::ptr_eq(own, plan))
    }

    pub(super) fn add(&mut self, values: Values) {
        if let Content::Printed(_, statements) = &mut self.content {
            self.size_bytes += values.text.len() + 1;
            statements.push(values);
        }
    }
}

/// Whether the first row has nothing that only a person would write, such as an expression or NULL for an id.
pub(super) fn starts_as_printed(plan: &Plan, mut values: Cursor<'_>) -> bool {
    let mut decoder = Decoder { plan, push: |_, _: &Value<'_>| {} };
    values.symbol(b'(') && !matches!(decoder.row(&mut values, &mut Vec::new()), Err(DumpProblem::UncertainValue { .. }))
}

struct Decoder<'p, Push> {
    plan: &'p Plan,
    push: Push,
}

impl<Push: FnMut(usize, &Value<'_>)> Decoder<'_, Push> {
    fn statement(&mut self, values: &Values) -> Result<usize, DumpError> {
        let mut cursor = Cursor::new(&values.text, self.plan.reading.dialect);
        let outcome = self.rows(&mut cursor);
        outcome.map_err(|problem| problem.at(values.offset + (values.text.len() - cursor.rest.len()) as u64))
    }

    fn rows(&mut self, cursor: &mut Cursor<'_>) -> Result<usize, DumpProblem> {
        let mut scratch = Vec::new();
        let mut count = 0;
        while count == 0 || cursor.symbol(b',') {
            if !(cursor.symbol(b'(') || cursor.keyword("ROW") && cursor.symbol(b'(')) {
                return Err(cursor.expected("a row"));
            }
            self.row(cursor, &mut scratch)?;
            count += 1;
        }
        match cursor.peek() {
            None => Ok(count),
            Some(_) if { *cursor }.any_keyword(&["ON", "AS", "RETURNING"]) => {
                Err(DumpProblem::UnknownStatement(excerpt(cursor.rest)))
            }
            Some(_) => Err(cursor.expected("a comma")),
        }
    }

    #[inline]
    fn row(&mut self, cursor: &mut Cursor<'_>, scratch: &mut Vec<u8>) -> Result<(), DumpProblem> {
        let plan = self.plan;
        if cursor.symbol(b')') {
            return (0..plan.def.columns.len()).try_for_each(|column| self.default(column));
        }
        let wrong_count = || DumpProblem::ValueCount { table: (*plan.name).clone().into(), expected: plan.slots.len() };
        let mut separator = b',';
        for slot in &plan.slots {
            if separator != b',' {
                return Err(wrong_count());
            }
            separator = self.value(slot, cursor, scratch)?;
        }
        if separator != b')' {
            return Err(wrong_count());
        }
        plan.unlisted.iter().try_for_each(|column| self.default(*column))
    }

    /// Reads a value and the comma or parenthesis after it, which it returns.
    #[inline]
    fn value(&mut self, slot: &Slot, cursor: &mut Cursor<'_>, scratch: &mut Vec<u8>) -> Result<u8, DumpProblem> {
        if let Shortcut::Integer(range) = &slot.shortcut
            && let Some((number, [separator @ (b',' | b')'), rest @ ..])) = short_integer(cursor.rest)
            && range.contains(&number.into())
        {
            // A builder takes the same bits for an unsigned column.
            (self.push)(slot.column, &Value::Int(number));
            cursor.rest = rest;
            return Ok(*separator);
        }
        let mut ahead = *cursor;
        let literal = ahead.literal(scratch);
        if literal.is_none() {
            ahead = *cursor;
        }
        let is_value = literal.is_some() || ahead.keyword("DEFAULT");
        let Some(separator @ (b',' | b')')) = ahead.peek().filter(|_| is_value) else {
            return Err(self.not_a_literal(slot, cursor));
        };
        match &literal {
            Some(literal) => self.literal(slot, literal)?,
            None => self.default(slot.column)?,
        }
        cursor.rest = &ahead.rest[1..];
        Ok(separator)
    }

    #[inline]
    fn literal(&mut self, slot: &Slot, literal: &Literal<'_>) -> Result<(), DumpProblem> {
        if let (&Shortcut::Text { max_bytes, is_padded }, Literal::String { bytes, charset }) =
            (&slot.shortcut, literal)
            && bytes.len() <= max_bytes
            && charset.is_ascii_compatible()
            && bytes.is_ascii()
        {
            let text = if is_padded { Charset::Ascii.trim_padding(bytes) } else { bytes };
            (self.push)(slot.column, &Value::Bytes(text.into()));
            return Ok(());
        }
        let (column, reading) = (&self.plan.def.columns[slot.column], &self.plan.reading);
        if matches!(literal, Literal::Null) && !column.nullable {
            return Err(self.uncertain(column, "is given NULL, which it cannot hold"));
        }
        check_depth(literal, &column.data_type)
            .map_err(|error| self.uncertain(column, &format!("is refused: {error}")))?;
        let value = convert(literal, &column.data_type, &reading.zone, Origin::Printed);
        let value = value.map_err(|error| self.unstorable(column, error))?;
        (self.push)(slot.column, &value);
        Ok(())
    }

    fn default(&mut self, index: usize) -> Result<(), DumpProblem> {
        let column = &self.plan.def.columns[index];
        let value =
            default_value(column).ok_or_else(|| self.uncertain(column, "takes a default that is not a constant"))?;
        (self.push)(index, value);
        Ok(())
    }

    #[cold]
    fn not_a_literal(&self, slot: &Slot, cursor: &mut Cursor<'_>) -> DumpProblem {
        if matches!(cursor.peek(), None | Some(b',' | b')')) {
            return cursor.expected("a value");
        }
        self.uncertain(
            &self.plan.def.columns[slot.column],
            &format!("is given something other than a literal: {}", excerpt(cursor.rest)),
        )
    }

    #[cold]
    fn uncertain(&self, column: &Column, cause: &str) -> DumpProblem {
        DumpProblem::UncertainValue { column: format!("{}.{}", self.plan.name, column.name), cause: cause.into() }
    }

    #[cold]
    fn unstorable(&self, column: &Column, error: ValueError) -> DumpProblem {
        if !column.unsure_labels.is_empty() {
            return self.uncertain(column, "has a label with a character that its definition shows as ?");
        }
        DumpProblem::Value { column: format!("{}.{}", self.plan.name, column.name), error: error.into() }
    }
}

/// An integer of up to 18 digits, which cannot overflow, and what follows it.
#[inline]
fn short_integer(text: &[u8]) -> Option<(i64, &[u8])> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let (mut number, mut length) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = digits.get(length).filter(|_| length < 18) {
        number = number * 10 + i64::from(digit - b'0');
        length += 1;
    }
    (length > 0).then(|| (sign * number, &digits[length..]))
}

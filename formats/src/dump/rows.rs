//! Decoding the rows of INSERT statements.

use std::sync::Arc;

use bytes::Bytes;

use super::cursor::Cursor;
use super::error::excerpt;
use super::insert::{Plan, Shortcut, Slot, default_value};
use super::{DumpError, DumpProblem};
use crate::literal::{Origin, coerce, convert};
use crate::{Charset, Column, ColumnBuilder, Literal, TableDef, TableName, Value, ValueError};

/// One INSERT statement, or several small ones that start alike, not parsed yet.
pub struct Rows {
    /// An index into [`Dump::tables`](super::Dump::tables). A table that is dropped and created again gets a new one.
    pub table: usize,
    /// As it stood at the statement.
    pub name: Arc<TableName>,
    /// As it stood at the statement.
    pub def: Arc<TableDef>,
    plan: Arc<Plan>,
    statements: Vec<Values>,
    size_bytes: usize,
}

/// What follows VALUES in one statement.
pub(super) struct Values {
    pub(super) text: Bytes,
    pub(super) offset: u64,
    /// The next AUTO_INCREMENT value before the statement, where it is certain.
    pub(super) next_id: Option<u64>,
}

impl Rows {
    /// The length of the rows' text.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Appends the rows to `columns`, one for each of `def.columns`, and returns how many they were. After an
    /// error, the columns may differ in length.
    pub fn decode(&self, columns: &mut [ColumnBuilder]) -> Result<usize, DumpError> {
        let mut decoder = Decoder::new(&self.plan, |column, value: &Value<'_>| columns[column].push(value));
        self.statements.iter().map(|values| decoder.statement(values)).sum()
    }

    pub(super) fn new(plan: &Arc<Plan>) -> Self {
        let (name, def) = (plan.name.clone(), plan.def.clone());
        Self { table: plan.table, name, def, plan: plan.clone(), statements: Vec::new(), size_bytes: 0 }
    }

    pub(super) fn follows(&self, plan: &Arc<Plan>) -> bool {
        Arc::ptr_eq(&self.plan, plan)
    }

    pub(super) fn add(&mut self, values: Values) {
        self.size_bytes += values.text.len() + 1;
        self.statements.push(values);
    }
}

impl Values {
    /// Checks that every value is certain, and returns the next AUTO_INCREMENT value after the statement.
    pub(super) fn rehearse(&self, plan: &Plan) -> Result<Option<u64>, DumpError> {
        let mut decoder = Decoder::new(plan, |_, _: &Value<'_>| {});
        decoder.statement(self)?;
        // For a statement that mixes both kinds of row, InnoDB may reserve more values than it uses.
        Ok(decoder.next_id.filter(|_| !(decoder.has_given_id && decoder.has_drawn_id)))
    }
}

struct Decoder<'p, Push> {
    plan: &'p Plan,
    push: Push,
    next_id: Option<u64>,
    has_given_id: bool,
    has_drawn_id: bool,
}

impl<'p, Push: FnMut(usize, &Value<'_>)> Decoder<'p, Push> {
    fn new(plan: &'p Plan, push: Push) -> Self {
        Self { plan, push, next_id: None, has_given_id: false, has_drawn_id: false }
    }

    fn statement(&mut self, values: &Values) -> Result<usize, DumpError> {
        self.next_id = values.next_id;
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
        let value = match literal {
            _ if column.is_generated() && !reading.is_dumped => return self.default(slot.column),
            Literal::Null if column.auto_increment => return self.default(slot.column),
            Literal::Null if !column.nullable => {
                return Err(self.uncertain(column, "is given NULL, which it cannot hold"));
            }
            _ => convert(
                literal,
                &column.data_type,
                &reading.zone,
                if reading.is_dumped { Origin::Printed } else { Origin::Typed },
            ),
        };
        let value = value.map_err(|error| self.unstorable(column, error))?;
        if column.auto_increment && !reading.is_dumped {
            return self.given_id(slot.column, &value);
        }
        (self.push)(slot.column, &value);
        Ok(())
    }

    fn given_id(&mut self, column: usize, value: &Value<'_>) -> Result<(), DumpProblem> {
        let id = match *value {
            Value::Int(0) | Value::UInt(0) if self.plan.reading.zero_is_next_id => return self.default(column),
            Value::Int(id) => id.max(0) as u64,
            Value::UInt(id) => id,
            _ => return Err(self.uncertain(&self.plan.def.columns[column], "counts, but is no integer")),
        };
        self.next_id = self.next_id.and_then(|next| Some(next.max(id.checked_add(1)?)));
        self.has_given_id = true;
        (self.push)(column, value);
        Ok(())
    }

    fn default(&mut self, index: usize) -> Result<(), DumpProblem> {
        let column = &self.plan.def.columns[index];
        if !column.auto_increment {
            let value = default_value(column).map_err(|cause| self.uncertain(column, cause))?;
            (self.push)(index, value);
            return Ok(());
        }
        let id = self
            .next_id
            .ok_or_else(|| self.uncertain(column, "takes an AUTO_INCREMENT value that the file does not settle"))?;
        let mut digits = itoa::Buffer::new();
        let literal = Literal::Number(digits.format(id).into());
        let value = coerce(&literal, &column.data_type, &self.plan.reading.zone)
            .map_err(|error| self.unstorable(column, error))?;
        (self.push)(index, &value);
        (self.next_id, self.has_drawn_id) = (id.checked_add(1), true);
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

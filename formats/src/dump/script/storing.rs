//! Reading the rows of a script's INSERT or REPLACE.

use std::sync::Arc;

use super::Script;
use super::adding::{Batch, OnDuplicate};
use super::values::Target;
use crate::dump::catalog::MAX_HELD_BYTES;
use crate::dump::cursor::Cursor;
use crate::dump::expression::{INSERTED_ROW, Select};
use crate::dump::held::{Row, row_bytes};
use crate::dump::insert::{Duplicates, Form, Header, unlisted};
use crate::dump::rows::Values;
use crate::dump::session::Setting;
use crate::dump::side_effects::Event;
use crate::dump::{DumpError, DumpProblem};
use crate::{TableDef, Value};

/// What the start of a statement says of the rows after it.
pub(super) struct Storing {
    pub(super) target: Target,
    pub(super) duplicates: Duplicates,
    /// The column that each of a row's values goes to, and the others.
    listed: Vec<usize>,
    unlisted: Vec<usize>,
}

/// The rest of a statement with more rows than are held at a time.
pub(super) struct Unread {
    storing: Arc<Storing>,
    values: Values,
    batch: Batch,
}

impl Script {
    pub(super) fn begin_storing(
        &mut self,
        index: usize,
        header: &Header,
        listed: Vec<usize>,
    ) -> Result<Storing, DumpProblem> {
        let mut target = self.target(index)?;
        target.typing.is_strict &= header.duplicates != Duplicates::Ignored;
        self.assumed_utc |= self.lacks_zone_for(&target.def, &listed)?;
        let counts_plainly = self.counts_plainly(&target.def);
        let table = &mut self.catalog.tables[index];
        target.def.columns.iter().filter(|column| column.is_generated()).for_each(|column| table.forget(column));
        table.next_id = table.next_id.filter(|_| counts_plainly);
        // A cascade from a trigger's table may reach this one now.
        if !std::mem::replace(&mut table.has_rows, true) {
            self.fired.clear();
        }
        self.has_own_rows = true;
        if !target.def.triggers.is_empty() && self.fired.insert(index) {
            self.fire(&target, Event::Insert, &|_| false);
        }
        let unlisted = unlisted(&target.def, &listed);
        Ok(Storing { target, duplicates: header.duplicates, listed, unlisted })
    }

    /// Takes what follows VALUES. [`Self::read_on`] goes on with a long statement.
    pub(super) fn insert_values(&mut self, storing: Arc<Storing>, values: Values) -> Result<(), DumpError> {
        self.unread = Some(Unread { storing, values, batch: Batch::default() });
        self.read_on().map(drop)
    }

    /// False if no statement was left unfinished.
    pub(in crate::dump) fn read_on(&mut self) -> Result<bool, DumpError> {
        let Some(Unread { storing, values, mut batch }) = self.unread.take() else { return Ok(false) };
        let mut cursor = Cursor::new(&values.text, storing.target.typing.dialect);
        let outcome = self.read_rows(&storing, &mut cursor, &mut batch);
        let length = values.text.len() - cursor.rest.len();
        let offset = values.offset + length as u64;
        if !outcome.map_err(|problem| problem.at(offset))? {
            self.unread = Some(Unread { storing, values: Values { text: values.text.slice(length..), offset }, batch });
        }
        Ok(true)
    }

    /// `INSERT … SET` and `INSERT … SELECT`. False if the rows cannot be worked out.
    pub(super) fn insert_computed(
        &mut self,
        index: usize,
        header: &Header,
        mut cursor: Cursor<'_>,
    ) -> Result<bool, DumpProblem> {
        let (def, mut batch) = (self.catalog.tables[index].dumped.def.clone(), Batch::default());
        let storing = if header.form == Form::Assignments {
            let Some(assignments) = self.assignments(&def, &mut cursor)? else { return Ok(false) };
            let storing = self.begin_storing(index, header, assignments.iter().map(|(at, _)| *at).collect())?;
            let values = assignments.iter().map(|(at, it)| self.value_of(&storing.target, &def.columns[*at], it, &[]));
            let values = values.collect();
            batch.rows.push(self.complete(&storing, values));
            storing
        } else {
            let (select, typing) = (Select::read(&mut cursor, self.current_database()), self.typing()?);
            let select = select.filter(|_| cursor.peek().is_none() && !def.columns.is_empty());
            let rows = select.and_then(|select| self.scope(&typing, &[]).select(&select));
            // Which of two duplicates stays depends on their order.
            let Some(rows) = rows.filter(|rows| rows.len() < 2 || header.duplicates == Duplicates::Rejected) else {
                return Ok(false);
            };
            let storing = self.begin_storing(index, header, header.targets(&def)?)?;
            batch.is_unordered = rows.len() > 1;
            for terms in rows {
                (terms.len() == storing.listed.len()).then_some(()).ok_or_else(|| self.wrong_count(&storing))?;
                let terms = storing.listed.iter().zip(terms);
                let values = terms.map(|(at, term)| self.value_of_term(&storing.target, &def.columns[*at], term));
                let values = values.collect();
                batch.rows.push(self.complete(&storing, values));
            }
            storing
        };
        self.end_rows(&storing, &mut cursor, &mut batch).map(|()| true)
    }

    /// Whether it came to the statement's end.
    fn read_rows(
        &mut self,
        storing: &Storing,
        cursor: &mut Cursor<'_>,
        batch: &mut Batch,
    ) -> Result<bool, DumpProblem> {
        let (mut scratch, mut size_bytes) = (Vec::new(), 0);
        while size_bytes < MAX_HELD_BYTES / 4 {
            let row = self.read_row(storing, cursor, &mut scratch)?;
            size_bytes += row_bytes(&row);
            batch.rows.push(row);
            if !cursor.symbol(b',') {
                return self.end_rows(storing, cursor, batch).map(|()| true);
            }
        }
        self.add_rows(storing, batch, &OnDuplicate::of(storing.duplicates));
        batch.is_continued = true;
        Ok(false)
    }

    fn read_row(
        &mut self,
        storing: &Storing,
        cursor: &mut Cursor<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<Row, DumpProblem> {
        let Storing { target, listed, .. } = storing;
        cursor.keyword("ROW");
        if !cursor.symbol(b'(') {
            return Err(cursor.expected("a row"));
        } else if cursor.symbol(b')') {
            return Ok(target.def.columns.iter().map(|column| self.default_of(target, column)).collect());
        }
        let mut values = Vec::with_capacity(target.def.columns.len());
        for column in listed.iter().map(|at| &target.def.columns[*at]) {
            if !values.is_empty() && !cursor.symbol(b',') {
                return Err(self.wrong_count(storing));
            }
            let mut ahead = *cursor;
            values.push(match ahead.literal(scratch).filter(|_| matches!(ahead.peek(), Some(b',' | b')'))) {
                Some(literal) => {
                    *cursor = ahead;
                    self.value_of_literal(target, column, target.typing.received(&literal).as_ref())
                }
                None => {
                    let expression = self.expression(cursor)?;
                    self.value_of(target, column, &expression, &[])
                }
            });
        }
        if cursor.symbol(b')') { Ok(self.complete(storing, values)) } else { Err(self.wrong_count(storing)) }
    }

    /// The row that has these values in the listed columns.
    fn complete(&mut self, storing: &Storing, values: Vec<Value<'static>>) -> Row {
        let Storing { target, listed, unlisted, .. } = storing;
        if unlisted.is_empty() && listed.is_sorted() {
            return values;
        }
        let mut row = vec![Value::Null; target.def.columns.len()];
        listed.iter().zip(values).for_each(|(at, value)| row[*at] = value);
        unlisted.iter().for_each(|at| row[*at] = self.default_of(target, &target.def.columns[*at]));
        row
    }

    /// Reads what follows the rows, and adds them to their table.
    fn end_rows(&mut self, storing: &Storing, cursor: &mut Cursor<'_>, batch: &mut Batch) -> Result<(), DumpProblem> {
        let alias = if cursor.keyword("AS") { cursor.name() } else { None }.unwrap_or(INSERTED_ROW.into());
        let mut on_duplicate = OnDuplicate::of(storing.duplicates);
        if ["ON", "DUPLICATE", "KEY", "UPDATE"].iter().all(|word| cursor.keyword(word)) {
            let assignments = self.assignments(&storing.target.def, cursor)?;
            let is_followed = !batch.is_continued && storing.duplicates == Duplicates::Rejected;
            on_duplicate = match assignments.filter(|_| is_followed) {
                Some(assignments) => OnDuplicate::Update { alias, assignments },
                None => OnDuplicate::Untold,
            };
        } else if cursor.peek() == Some(b'(') && alias != INSERTED_ROW {
            on_duplicate = OnDuplicate::Untold;
        } else if cursor.peek().is_some() && !cursor.keyword("RETURNING") {
            return Err(cursor.expected("a comma"));
        }
        self.add_rows(storing, batch, &on_duplicate);
        self.end_numbering(storing, batch);
        Ok(())
    }

    fn wrong_count(&self, storing: &Storing) -> DumpProblem {
        let table = self.catalog.tables[storing.target.index].dumped.name.clone().into();
        DumpProblem::ValueCount { table, expected: storing.listed.len() }
    }

    /// Whether AUTO_INCREMENT goes up by one for the whole table. MyISAM counts by group if the column leads no key.
    fn counts_plainly(&self, def: &TableDef) -> bool {
        let counter = def.auto_increment_column();
        let is_one = |name: &&'static str| matches!(self.session.text(name), Ok(None | Some("1")));
        counter.is_none()
            || def.indexes.iter().any(|key| key.parts.first().and_then(|part| part.column()) == counter)
                && ["auto_increment_increment", "auto_increment_offset"].iter().all(is_one)
                && *self.session.get("insert_id") == Setting::Initial
    }
}

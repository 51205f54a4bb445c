//! A script's UPDATE and DELETE statements of one table.

use super::Script;
use super::values::Target;
use crate::dump::DumpProblem;
use crate::dump::cursor::Cursor;
use crate::dump::error::excerpt;
use crate::dump::expression::{Expression, NamedRow, Source};
use crate::dump::side_effects::Event;
use crate::literal::coerce;
use crate::schema::same_name;
use crate::{Column, ColumnType, TableDef, Value};

/// Columns by position, each with what it is given.
pub(super) type Assignments = Vec<(usize, Expression)>;

impl Script {
    /// False if the statement is of another kind, or of a form that is not followed.
    pub(super) fn edit(&mut self, sql: &[u8]) -> Result<bool, DumpProblem> {
        let mut cursor = Cursor::new(sql, self.dialect);
        let updates = cursor.keyword("UPDATE");
        if !(updates || cursor.keyword("DELETE") && cursor.keyword("FROM")) {
            return Ok(false);
        }
        let Some(source) = Source::read(&mut cursor, self.current_database()) else { return Ok(false) };
        let Some(index) = self.catalog.find_stored(&source.table) else { return Ok(false) };
        let def = self.catalog.tables[index].dumped.def.clone();
        let assignments = if updates && cursor.keyword("SET") { self.assignments(&def, &mut cursor)? } else { None };
        let condition = if cursor.keyword("WHERE") { Some(self.expression(&mut cursor)?) } else { None };
        let is_limited = cursor.any_keyword(&["ORDER", "LIMIT"]);
        if updates != assignments.is_some() || cursor.peek().is_some() && !is_limited || def.columns.is_empty() {
            return Ok(false);
        } else if self.catalog.tables[index].is_known_empty() {
            return Ok(true);
        }
        let target = self.target(index)?;
        let numbers = self.rows_that_meet(&target, &source.alias, condition.as_ref()).filter(|_| !is_limited);
        match (assignments, numbers) {
            (_, Some(numbers)) if numbers.is_empty() => {}
            (Some(assignments), numbers) => self.update(&target, &source.alias, numbers, &assignments)?,
            (None, _) if condition.is_none() && !is_limited => {
                let emptied = Target { index: self.catalog.empty(index), ..target };
                self.target(emptied.index)?;
                self.fire(&emptied, Event::Delete, &|_| true);
            }
            (None, numbers) => {
                let table = &mut self.catalog.tables[index];
                table.is_edited = true;
                let keys = table.unique_keys();
                match numbers {
                    Some(numbers) => {
                        numbers.into_iter().for_each(|number| drop(table.held.take(number, keys.as_ref())))
                    }
                    None => table.mark_unknown(format!("the script runs {}", excerpt(sql))),
                }
                self.fire(&target, Event::Delete, &|_| true);
            }
        }
        Ok(true)
    }

    /// `None` if one is not to a column of the table.
    pub(super) fn assignments(
        &mut self,
        def: &TableDef,
        cursor: &mut Cursor<'_>,
    ) -> Result<Option<Assignments>, DumpProblem> {
        let mut assignments = Vec::new();
        while assignments.is_empty() || cursor.symbol(b',') {
            let name = cursor.column_name().filter(|_| cursor.symbol(b'='));
            let Some(position) = name.and_then(|name| def.position_named(&name)) else { return Ok(None) };
            assignments.push((position, self.expression(cursor)?));
        }
        Ok(Some(assignments))
    }

    /// Accounts for what an update of some rows does besides its assignments.
    pub(super) fn begin_update(&mut self, target: &Target, assignments: &Assignments) {
        let assigned = || assignments.iter().map(|(position, _)| &target.def.columns[*position]);
        let table = &mut self.catalog.tables[target.index];
        table.is_edited = true;
        table.next_id = table.next_id.filter(|_| assigned().all(|column| !column.auto_increment));
        let computed = target.def.columns.iter().filter(|column| column.on_update_now || column.is_generated());
        computed
            .filter(|column| column.is_generated() || assigned().all(|other| other.id != column.id))
            .for_each(|column| table.forget(column));
        let unknown: Vec<_> = target.def.columns.iter().filter(|column| !table.knows(column)).collect();
        let may_change = |name: &String| assigned().chain(unknown.iter().copied()).any(|it| same_name(&it.name, name));
        let has_triggers = !target.def.triggers.is_empty();
        self.fire(target, Event::Update, &|key| {
            has_triggers || key.parent_columns.is_empty() || key.parent_columns.iter().any(may_change)
        });
    }

    /// Each assignment sees those before it. `None` if the row is no longer at hand.
    pub(super) fn update_row(
        &mut self,
        target: &Target,
        name: &str,
        number: usize,
        assignments: &Assignments,
        inserted: Option<NamedRow<'_>>,
    ) -> Option<()> {
        let table = &mut self.catalog.tables[target.index];
        let keys = table.held.has_keys().then(|| table.unique_keys()).flatten();
        let mut row = table.held.take(number, keys.as_ref())?;
        for (position, expression) in assignments {
            let own = NamedRow { name, table: target.index, values: &row };
            let rows: Vec<_> = [Some(own), inserted].into_iter().flatten().collect();
            let column = &target.def.columns[*position];
            row[*position] = self.value_of(target, column, expression, &rows);
            if row[*position] == Value::Null && !column.nullable {
                self.catalog.tables[target.index].forget(column);
            }
        }
        self.catalog.hold_again(target.index, number, row, keys.as_ref())
    }

    fn update(
        &mut self,
        target: &Target,
        name: &str,
        numbers: Option<Vec<usize>>,
        assignments: &Assignments,
    ) -> Result<(), DumpProblem> {
        let positions: Vec<_> = assignments.iter().map(|(position, _)| *position).collect();
        self.assumed_utc |= self.lacks_zone_for(&target.def, &positions)?;
        self.begin_update(target, assignments);
        let is_simultaneous = assignments.len() > 1
            && (self.session.has_mode("SIMULTANEOUS_ASSIGNMENT")? || self.session.has_mode("ORACLE")?);
        let update = |number| self.update_row(target, name, number, assignments, None);
        if numbers.filter(|_| !is_simultaneous).and_then(|numbers| numbers.into_iter().try_for_each(update)).is_none() {
            let table = &mut self.catalog.tables[target.index];
            positions.iter().for_each(|position| table.forget(&target.def.columns[*position]));
            table.held.forget_keys();
        }
        Ok(())
    }

    fn rows_that_meet(&mut self, target: &Target, name: &str, condition: Option<&Expression>) -> Option<Vec<usize>> {
        let by_key = condition.and_then(|condition| self.rows_with_key(target, condition));
        let (table, mut numbers) = (&self.catalog.tables[target.index], Vec::new());
        let all = table.all_rows()?;
        let candidates: Box<dyn Iterator<Item = _>> = match by_key {
            Some(found) => Box::new(found.into_iter().filter_map(|number| Some((number, table.held.row(number)?)))),
            None => self.catalog.spend_effort(table.held.len() / 16).map(|()| Box::new(all))?,
        };
        for (number, values) in candidates {
            if self.scope(&target.typing, &[NamedRow { name, table: target.index, values }]).meets(condition)? {
                numbers.push(number);
            }
        }
        Some(numbers)
    }

    /// The only rows that can meet a condition that gives an integer key, as most do.
    fn rows_with_key(&mut self, target: &Target, condition: &Expression) -> Option<Vec<usize>> {
        let ((name, literal), columns) = (condition.as_equality()?, &target.def.columns);
        let is_it =
            |column: &Column| same_name(&column.name, name) && matches!(column.data_type, ColumnType::Integer { .. });
        let position = columns.iter().position(is_it)?;
        let keys = self.catalog.tables[target.index].unique_keys().filter(|keys| keys.has_key_of_only(position))?;
        let mut sought = vec![Value::Null; columns.len()];
        sought[position] = coerce(literal, &columns[position].data_type, &target.typing.zone).ok()?.into_owned();
        self.catalog.duplicates(target.index, &sought, &keys)
    }
}

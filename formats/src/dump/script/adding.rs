//! Adding a script's rows to their table: numbering them, and settling those whose keys are taken.

use super::Script;
use super::edits::Assignments;
use super::storing::Storing;
use super::values::Target;
use crate::dump::expression::NamedRow;
use crate::dump::held::{Row, UniqueKeys};
use crate::dump::insert::Duplicates;
use crate::dump::session::Setting;
use crate::dump::side_effects::Event;
use crate::dump::table::id_after;
use crate::{Literal, Value};

/// One statement's rows that are not added yet, and what became of those that are.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) rows: Vec<Row>,
    pub(super) is_unordered: bool,
    pub(super) is_continued: bool,
    has_given_id: bool,
    /// The first AUTO_INCREMENT value that it drew, once it has drawn one.
    first_drawn: Option<Setting>,
    has_met_duplicate: bool,
}

pub(super) enum OnDuplicate {
    /// The script loads, so there is none.
    Fail,
    Ignore,
    Replace,
    Update {
        alias: String,
        assignments: Assignments,
    },
    Untold,
}

impl OnDuplicate {
    pub(super) fn of(duplicates: Duplicates) -> Self {
        match duplicates {
            Duplicates::Rejected => Self::Fail,
            Duplicates::Ignored => Self::Ignore,
            Duplicates::Replaced => Self::Replace,
        }
    }
}

impl Script {
    pub(super) fn add_rows(&mut self, storing: &Storing, batch: &mut Batch, on_duplicate: &OnDuplicate) {
        let target = &storing.target;
        let counter = target.def.columns.iter().position(|column| column.auto_increment);
        let (mut keys, mut unknown_columns) = (None, usize::MAX);
        for mut row in std::mem::take(&mut batch.rows) {
            counter.into_iter().for_each(|position| self.number(target, position, &mut row, batch));
            let table = &mut self.catalog.tables[target.index];
            let needs_keys = table.held.has_keys() || !matches!(on_duplicate, OnDuplicate::Fail);
            let now_unknown = table.dumped.omitted_columns.len();
            if needs_keys && std::mem::replace(&mut unknown_columns, now_unknown) != now_unknown {
                keys = table.unique_keys();
            }
            if table.is_unknown() {
                break;
            } else if matches!(on_duplicate, OnDuplicate::Fail) {
                self.catalog.hold(target.index, row, keys.as_ref());
            } else if keys.as_ref().and_then(|keys| self.merge(target, row, keys, on_duplicate, batch)).is_none() {
                self.catalog.tables[target.index]
                    .mark_unknown("the script adds rows that the server may have merged, replaced or left out");
            }
        }
        let may_change_others = !matches!(on_duplicate, OnDuplicate::Fail | OnDuplicate::Ignore);
        if may_change_others && self.catalog.tables[target.index].is_unknown() {
            self.fire(target, Event::Update, &|_| true);
            self.fire(target, Event::Delete, &|_| true);
        }
    }

    /// Leaves the counter and `LAST_INSERT_ID()` as the statement does.
    pub(super) fn end_numbering(&mut self, storing: &Storing, batch: &mut Batch) {
        let table = &mut self.catalog.tables[storing.target.index];
        if table.is_unknown() {
            // Its rows were not looked at.
            self.session.forget("last_insert_id");
        } else if let Some(first) = batch.first_drawn.take() {
            // For a statement that mixes both kinds of row, InnoDB may reserve more values than it uses.
            table.next_id = table.next_id.filter(|_| !batch.has_given_id);
            self.session
                .assign("last_insert_id".into(), if batch.has_met_duplicate { Setting::Unknown } else { first });
        }
    }

    fn number(&mut self, target: &Target, position: usize, row: &mut Row, batch: &mut Batch) {
        let (table, column) = (&mut self.catalog.tables[target.index], &target.def.columns[position]);
        let is_zero = matches!(row[position], Value::Int(0) | Value::UInt(0)) && target.typing.zero_is_next_id;
        if row[position] != Value::Null && !is_zero {
            match id_after(&row[position]) {
                // After an id below 1, InnoDB may move its counter on to 3.
                Some(1) => table.next_id = table.next_id.filter(|next| *next >= 3),
                Some(after) => table.next_id = table.next_id.map(|next| next.max(after)),
                None if matches!(row[position], Value::UInt(_)) => table.next_id = None,
                None => table.forget(column),
            }
            batch.has_given_id = true;
            return;
        }
        let id = table.next_id.filter(|_| !batch.is_unordered);
        table.next_id = id.and_then(|id| id.checked_add(1));
        let literal = id.map(|id| Literal::Number(id.to_string().into()));
        row[position] = self.value_of_literal(target, column, literal.as_ref());
        batch.first_drawn.get_or_insert_with(|| literal.map_or(Setting::Unknown, Setting::Value));
    }

    /// Adds a row that may have duplicates. `None` if the outcome is not certain.
    fn merge(
        &mut self,
        target: &Target,
        row: Row,
        keys: &UniqueKeys,
        on_duplicate: &OnDuplicate,
        batch: &mut Batch,
    ) -> Option<()> {
        let def = &target.def;
        // IGNORE also leaves out a row that a constraint rejects, or that no partition takes.
        let has_other_hurdles = !def.foreign_keys.is_empty() && self.checks_foreign_keys()
            || !def.checks.is_empty()
            || def.columns.iter().any(|column| column.check.is_some())
            || def.partitioning.is_some();
        (!matches!(on_duplicate, OnDuplicate::Ignore) || !has_other_hurdles).then_some(())?;
        (!matches!(on_duplicate, OnDuplicate::Untold)).then_some(())?;
        let duplicates = self.catalog.duplicates(target.index, &row, keys)?;
        if duplicates.is_empty() {
            self.catalog.hold(target.index, row, Some(keys));
            return Some(());
        }
        batch.has_met_duplicate = true;
        let table = &mut self.catalog.tables[target.index];
        // Servers differ in whether a value that was drawn in vain is used again.
        let keeps_count =
            matches!(on_duplicate, OnDuplicate::Replace) || !def.columns.iter().any(|it| it.auto_increment);
        table.next_id = table.next_id.filter(|_| keeps_count);
        match (on_duplicate, duplicates.as_slice()) {
            (OnDuplicate::Ignore, _) => Some(()),
            (OnDuplicate::Replace, _) => {
                table.is_edited = true;
                duplicates.iter().try_for_each(|number| table.held.take(*number, Some(keys)).map(drop))?;
                self.catalog.hold(target.index, row, Some(keys));
                self.fire(target, Event::Delete, &|_| true);
                Some(())
            }
            (OnDuplicate::Update { alias, assignments }, [number]) => {
                self.begin_update(target, assignments);
                let name = self.catalog.tables[target.index].dumped.name.table.clone();
                let inserted = NamedRow { name: alias, table: target.index, values: &row };
                self.update_row(target, &name, *number, assignments, Some(inserted))
            }
            _ => None,
        }
    }
}

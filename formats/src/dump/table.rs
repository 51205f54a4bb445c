//! One of a file's tables: what is known of its rows, and what an ALTER TABLE does to them.

use std::sync::Arc;

use super::DumpedTable;
use super::held::{Held, Row, UniqueKeys};
use super::provenance::Author;
use crate::ddl::{self, Altered, RowEffect};
use crate::{Cells, Column, ColumnBuilder, TableDef, TableName, Value};

pub(super) struct Table {
    pub(super) dumped: DumpedTable,
    pub(super) author: Author,
    /// Whether its definition came from elsewhere.
    pub(super) is_borrowed: bool,
    /// Whether the file has come to the table's data, be that no rows.
    pub(super) has_data_section: bool,
    pub(super) has_rows: bool,
    /// Whether a statement has changed or removed any of them.
    pub(super) is_edited: bool,
    /// The number of the dump that created it, and of the one that gave its rows.
    pub(super) created_by: Option<usize>,
    pub(super) filled_by: Option<usize>,
    /// The next AUTO_INCREMENT value, where it is certain.
    pub(super) next_id: Option<u64>,
    pub(super) held: Held,
}

impl Table {
    pub(super) fn new(name: TableName, def: Arc<TableDef>, author: Author) -> Self {
        let dumped = DumpedTable {
            name,
            def,
            former: Vec::new(),
            dropped: false,
            rows_unknown: None,
            omitted_columns: Vec::new(),
            inexact_columns: Vec::new(),
        };
        Self {
            dumped,
            author,
            is_borrowed: false,
            has_data_section: false,
            has_rows: false,
            is_edited: false,
            created_by: None,
            filled_by: None,
            next_id: Some(1),
            held: Held::default(),
        }
    }

    /// The first cause is the one reported.
    pub(super) fn mark_unknown(&mut self, cause: impl Into<String>) {
        self.dumped.rows_unknown.get_or_insert_with(|| cause.into());
        (self.held, self.next_id) = (Held::default(), None);
    }

    pub(super) fn is_unknown(&self) -> bool {
        self.dumped.rows_unknown.is_some()
    }

    pub(super) fn is_known_empty(&self) -> bool {
        !self.has_rows && !self.is_unknown()
    }

    /// Gives up on one column's values, in all rows.
    pub(super) fn forget(&mut self, column: &Column) {
        if let Err(at) = self.dumped.omitted_columns.binary_search(&column.id) {
            self.dumped.omitted_columns.insert(at, column.id);
        }
        if column.auto_increment {
            self.next_id = None;
        }
    }

    pub(super) fn knows(&self, column: &Column) -> bool {
        self.dumped.omitted_columns.binary_search(&column.id).is_err()
    }

    pub(super) fn unique_keys(&self) -> Option<UniqueKeys> {
        UniqueKeys::of(&self.dumped.def, |column| self.knows(column))
    }

    /// With their numbers. `None` unless every row is at hand.
    pub(super) fn all_rows(&self) -> Option<impl Iterator<Item = (usize, &Row)>> {
        (!self.is_unknown() && !self.held.is_partial()).then(|| self.held.rows())
    }

    pub(super) fn rename(&mut self, to: TableName) {
        let table = &mut self.dumped;
        table.former.push((table.name.clone(), table.def.clone()));
        table.def = Arc::new(table.def.renamed(&table.name, &to));
        table.name = to;
    }

    /// `keeps_zero_ids` is whether `sql_mode` has NO_AUTO_VALUE_ON_ZERO.
    pub(super) fn alter(&mut self, altered: Altered, keeps_zero_ids: bool) {
        let Altered { def, rows, unknown_columns } = altered;
        let old = std::mem::replace(&mut self.dumped.def, Arc::new(def));
        let new = self.dumped.def.clone();
        if new.renames_columns_of(&old) {
            self.dumped.former.push((self.dumped.name.clone(), old.clone()));
        }
        self.dumped.omitted_columns.retain(|id| new.column(*id).is_some());
        match rows {
            _ if !self.has_rows => {}
            RowEffect::Removed(_) | RowEffect::Exchanged(_) => {
                self.mark_unknown("an ALTER TABLE changes them: it empties or exchanges a partition")
            }
            RowEffect::Unknown(cause) => self.mark_unknown(format!("an ALTER TABLE changes them: {cause}")),
            RowEffect::Kept | RowEffect::Converted | RowEffect::Unidentified(_) => {
                let untold = new.columns.iter().filter(|is| unknown_columns.contains(&is.id));
                untold.for_each(|column| self.forget(column));
                self.convert_rows(&old, rows == RowEffect::Kept, keeps_zero_ids);
            }
        }
        self.recount(&old);
    }

    fn convert_rows(&mut self, old: &TableDef, keeps_values: bool, keeps_zero_ids: bool) {
        let new = self.dumped.def.clone();
        // phpMyAdmin adds AUTO_INCREMENT after the rows, in the mode in which that renumbers none.
        let is_alike = |was: &Column, is: &Column| {
            was.data_type == is.data_type
                && (is.nullable || !was.nullable)
                && (was.auto_increment || !is.auto_increment || keeps_zero_ids && !was.nullable)
        };
        let mut converted = Vec::new();
        for is in &new.columns {
            let changed = old.position(is.id).filter(|at| !keeps_values && !is_alike(&old.columns[*at], is));
            let values = changed.and_then(|at| self.converted_column(at, &old.columns[at], is));
            if changed.is_some() && values.is_none() {
                // Rows that were handed out are stored in the old type.
                if self.held.is_partial() {
                    return self.mark_unknown("an ALTER TABLE changes them: it converts their values");
                }
                self.forget(is);
            }
            converted.push(values.map(Vec::into_iter));
        }
        let has_same_columns = old.columns.iter().map(|was| was.id).eq(new.columns.iter().map(|is| is.id));
        if has_same_columns && old.columns.iter().zip(&new.columns).all(|(was, is)| is_alike(was, is)) {
            return self.held.forget_keys();
        }
        let sources: Vec<_> = new.columns.iter().map(|is| (old.position(is.id), self.knows(is), is)).collect();
        self.held.reshape(|mut row| {
            let values = sources.iter().zip(&mut converted).map(|(source, converted)| match (source, converted) {
                ((_, false, _), _) => None,
                (_, Some(values)) => values.next(),
                ((Some(at), ..), None) => Some(std::mem::replace(&mut row[*at], Value::Null)),
                ((None, _, added), None) => added.fill.clone(),
            });
            values.map(|value| value.unwrap_or(Value::Null)).collect()
        });
    }

    fn converted_column(&self, position: usize, was: &Column, is: &Column) -> Option<Vec<Value<'static>>> {
        let mut builder = ColumnBuilder::new(&was.data_type);
        self.all_rows().filter(|_| self.knows(is))?.for_each(|(_, row)| builder.push(&row[position]));
        let array = ddl::convert(&builder.finish().ok()?, was, is).ok()?;
        let cells = Cells::new(&array)?;
        Some((0..array.len()).map(|row| cells.get(row).into_owned()).collect())
    }

    /// Settles the next AUTO_INCREMENT value after an ALTER TABLE.
    fn recount(&mut self, old: &TableDef) {
        let def = &self.dumped.def;
        let counter = def.auto_increment_column();
        let start = def.options.get("AUTO_INCREMENT");
        let is_restarted = start != old.options.get("AUTO_INCREMENT");
        if !is_restarted && !self.is_edited && (counter == old.auto_increment_column() || !self.has_rows) {
            return;
        }
        // After a deletion, whether the counter goes back depends on the server and on how it runs the statement.
        let position = counter.and_then(|id| def.position(id)).filter(|at| self.knows(&def.columns[*at]));
        self.next_id = position.filter(|_| !self.is_edited).and_then(|position| {
            let first = start.map_or(Some(1), |start| start.parse().ok())?.max(1);
            self.all_rows()?.try_fold(first, |next, (_, row)| id_after(&row[position]).map(|id| id.max(next)))
        });
    }
}

/// The least that the counter stands at once a row has this value.
pub(super) fn id_after(value: &Value<'_>) -> Option<u64> {
    match *value {
        Value::Int(id) => Some(id.max(0) as u64 + 1),
        Value::UInt(id) => id.checked_add(1),
        _ => None,
    }
}

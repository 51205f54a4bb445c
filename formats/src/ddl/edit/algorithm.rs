//! Whether a server copies a table to alter it, and the values that depend on that.

use arrow::array::Array;

use super::Alter;
use crate::ddl::syntax::{Change, Constraint, IndexSpec, ItemKind, PartitionChange};
use crate::ddl::{Context, sql_mode};
use crate::temporal::{Date, DateTime, FIRST_CALENDAR_DAY};
use crate::{Cells, Column, ColumnDefault, ColumnType, IndexKind, TableDef, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// The engine moves the values, if anything does.
    InPlace,
    /// Each value is stored anew, under the session's `sql_mode`.
    Copy,
}

impl Alter {
    /// How `old` was turned into `new`. `None` where that is the server's choice, and not a plain one.
    pub fn algorithm(&self, old: &TableDef, new: &TableDef, context: &Context) -> Option<Algorithm> {
        let changes = self.changes.as_ref().ok()?;
        let mut kept = new.columns.iter().filter_map(|to| Some((old.column(to.id)?, to)));
        let is_other_integer = |(from, to): (&Column, &Column)| match (&from.data_type, &to.data_type) {
            (ColumnType::Integer { width, .. }, ColumnType::Integer { width: other, .. }) => width != other,
            _ => false,
        };
        if changes.contains(&Change::Copy) || old.engine != new.engine || kept.clone().any(is_other_integer) {
            return Some(Algorithm::Copy);
        }
        let is_plain_table = |def: &TableDef| {
            def.engine == "InnoDB"
                && !def.versioned
                && def.columns.iter().all(|column| !column.is_generated())
                && def.indexes.iter().all(|index| index.kind != IndexKind::Fulltext && !def.is_long_unique(index))
        };
        let is_stored_alike = |(from, to): (&Column, &Column)| {
            // Outside strict mode MySQL copies in order to replace NULLs, and MariaDB does so for a TIMESTAMP.
            let may_require = context.is_mariadb() && !matches!(to.data_type, ColumnType::Timestamp { .. });
            (&from.data_type, from.auto_increment, from.compressed, &from.check)
                == (&to.data_type, to.auto_increment, to.compressed, &to.check)
                && (to.nullable || !from.nullable || may_require)
        };
        let is_plain_addition = |column: &Column| {
            !column.auto_increment
                && column.check.is_none()
                && !matches!(column.default, Some(ColumnDefault::Expression(_)))
                && !matches!(column.data_type, ColumnType::Geometry { .. })
        };
        let is_in_place = changes.iter().all(may_be_in_place)
            && [old, new].into_iter().all(is_plain_table)
            && kept.all(is_stored_alike)
            && new.columns.iter().filter(|column| old.column(column.id).is_none()).all(is_plain_addition)
            && new.checks.len() <= old.checks.len()
            && new.foreign_keys.len() <= old.foreign_keys.len()
            && old.key_columns() == new.key_columns();
        is_in_place.then_some(Algorithm::InPlace)
    }

    /// The columns of `new` in which the statement may have made zero dates of others: see [`survive_copy`].
    pub fn fragile_dates(&self, old: &TableDef, new: &TableDef, context: &Context) -> Vec<Column> {
        let is_lax = !context.is_strict() || self.changes.iter().flatten().any(|change| *change == Change::Ignore);
        if !is_lax || self.algorithm(old, new, context) == Some(Algorithm::InPlace) || self.only_renames() {
            return Vec::new();
        }
        let is_date = |column: &&Column| matches!(column.data_type, ColumnType::Date | ColumnType::DateTime { .. });
        new.columns.iter().filter(is_date).filter(|column| old.column(column.id).is_some()).cloned().collect()
    }

    fn only_renames(&self) -> bool {
        self.rename_to.is_some() && self.changes.as_ref().is_ok_and(Vec::is_empty)
    }
}

fn may_be_in_place(change: &Change) -> bool {
    if let Change::Option { name, .. } = change {
        return ["COMMENT", "AUTO_INCREMENT"].contains(&name.as_str());
    }
    matches!(
        change,
        Change::AddColumn { .. }
            | Change::ReplaceColumn { .. }
            | Change::AdjustColumn { .. }
            | Change::RenameIndex { .. }
            | Change::SetIndexInvisible { .. }
            | Change::Drop { kind: ItemKind::Column | ItemKind::Index | ItemKind::ForeignKey, .. }
            | Change::AddConstraint {
                constraint: Constraint::Index(IndexSpec { kind: IndexKind::Plain | IndexKind::Unique, .. }),
                ..
            }
            | Change::Partitions(PartitionChange::Add(_) | PartitionChange::Drop(_) | PartitionChange::Truncate(_))
            | Change::Engine(_)
            | Change::Rebuild
    )
}

/// Whether `sql_mode` allows all of a column's dates. Outside strict mode, a copy makes zero dates of the others.
pub fn survive_copy(dates: &dyn Array, column: &Column, context: &Context) -> bool {
    let Some(cells) = Cells::new(dates) else { return false };
    (0..dates.len()).all(|row| {
        let Value::Int(stored) = cells.get(row) else { return true };
        let Some(time) = column.data_type.date_time(stored) else { return true };
        match time.date {
            date if date.encode() >= FIRST_CALENDAR_DAY || time == DateTime::default() => true,
            date if date == Date::default() => !context.has_mode(sql_mode::NO_ZERO_IN_DATE | sql_mode::NO_ZERO_DATE),
            Date { month: 0, .. } | Date { day: 0, .. } => !context.has_mode(sql_mode::NO_ZERO_IN_DATE),
            _ => context.has_mode(sql_mode::ALLOW_INVALID_DATES),
        }
    })
}

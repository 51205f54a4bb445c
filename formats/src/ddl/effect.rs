//! What an `ALTER TABLE` does to the rows, none of which it logs.

use super::convert::{keeps_values, widens};
use super::expression::{column_names, rename_columns, same_expression};
use super::syntax::{Change, PartitionChange};
use super::{Context, sql_mode};
use crate::{Column, ColumnType, Sizing, TableDef, TimeZone};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowEffect {
    /// Every surviving column keeps its id and its stored values. Added ones have their `fill`.
    Kept,
    /// As `Kept`, but some columns' values must go through [`convert`](super::convert()).
    Converted,
    /// The definition is right, but the log does not tell the rows, for this reason.
    Unknown(String),
}

pub(super) fn row_effect(old: &TableDef, new: &TableDef, changes: &[Change], context: &Context) -> RowEffect {
    let survivors = || new.columns.iter().filter_map(|to| Some((old.column(to.id)?, to)));
    let unknown = (changes.iter().find_map(|change| unlogged_clause(change, old)))
        .or_else(|| unknown_added_column(old, new))
        .or_else(|| survivors().find_map(|(from, to)| depends_on_session(from, to, context)))
        .or_else(|| survivors().find_map(|(from, to)| recomputed(from, to, old, new)));
    match unknown {
        Some(cause) => RowEffect::Unknown(cause),
        None if survivors().all(|(from, to)| keeps_values(from, to)) => RowEffect::Kept,
        None => RowEffect::Converted,
    }
}

fn unlogged_clause(change: &Change, old: &TableDef) -> Option<String> {
    let is_by_list = old.partitioning.as_ref().is_some_and(|partitioning| partitioning.scheme.starts_with("LIST"));
    let clause = match change {
        Change::UnloggedRows(clause) => clause,
        Change::Partitions(PartitionChange::Drop(_)) => "DROP PARTITION",
        // It deletes the rows whose values the new lists leave out.
        Change::Partitions(PartitionChange::Reorganize { .. }) if is_by_list => "REORGANIZE PARTITION",
        _ => return None,
    };
    Some(format!("{clause} can add or remove rows without logging them"))
}

/// One column that is not known leaves the others readable, unless it is what tells the rows apart.
fn unknown_added_column(old: &TableDef, new: &TableDef) -> Option<String> {
    let key = new.key_columns().unwrap_or_default();
    let mut unknown = new.columns.iter().filter(|column| column.id >= old.next_column_id && column.fill.is_none());
    unknown.find_map(|column| {
        if column.auto_increment {
            return Some(format!(
                "the log does not tell how the new AUTO_INCREMENT column {} numbered the rows",
                column.name
            ));
        }
        key.contains(&column.id)
            .then(|| format!("the log does not tell the values of the new key column {}", column.name))
    })
}

fn depends_on_session(from: &Column, to: &Column, context: &Context) -> Option<String> {
    let setting = match (&from.data_type, &to.data_type) {
        (from, to) if from == to => return None,
        (ColumnType::Text { sizing: Sizing::Fixed(_), .. }, _)
            if context.has_mode(sql_mode::PAD_CHAR_TO_FULL_LENGTH) =>
        {
            "sql_mode PAD_CHAR_TO_FULL_LENGTH"
        }
        // MySQL converts by way of local time, which moves the instants of a repeated hour.
        (ColumnType::Timestamp { .. }, ColumnType::Timestamp { .. }) if may_repeat_an_hour(context) => {
            "a time zone that may have daylight saving"
        }
        _ => return None,
    };
    Some(format!("column {} was converted under {setting}", to.name))
}

/// The log names the zone only if the statement used it.
fn may_repeat_an_hour(context: &Context) -> bool {
    let is_fixed = |name: &str| name.starts_with(['+', '-']) || name == "UTC" || context.zone() == Some(TimeZone::UTC);
    !context.is_mariadb() && context.time_zone.as_deref().is_some_and(|name| !is_fixed(name))
}

/// A generated column keeps its values only if its expression, its type and its inputs stay as they were.
fn recomputed(from: &Column, to: &Column, old: &TableDef, new: &TableDef) -> Option<String> {
    let is_same = match (&from.generated, &to.generated) {
        (None, None) => true,
        (Some(was), None) => was.stored,
        (None, Some(_)) => false,
        (Some(was), Some(is)) => {
            let inputs = column_names(&was.expression).into_iter().filter_map(|(name, _)| old.column_named(&name));
            let inputs: Option<Vec<_>> = inputs.map(|input| Some((input, new.column(input.id)?))).collect();
            inputs.is_some_and(|inputs| {
                let renames: Vec<_> = inputs.iter().map(|(was, is)| (was.name.as_str(), is.name.as_str())).collect();
                from.data_type == to.data_type
                    && inputs.iter().all(|(was, is)| reads_alike(&was.data_type, &is.data_type))
                    && same_expression(&rename_columns(&was.expression, &renames), &is.expression)
            })
        }
    };
    (!is_same).then(|| format!("the generated column {} was computed anew", to.name))
}

/// Whether every expression gives the same for a value of either type.
fn reads_alike(from: &ColumnType, to: &ColumnType) -> bool {
    match (from, to) {
        (
            ColumnType::Integer { unsigned, zerofill: None, .. },
            ColumnType::Integer { unsigned: to_unsigned, zerofill: None, .. },
        ) => unsigned == to_unsigned,
        (ColumnType::Text { .. }, ColumnType::Text { .. }) => from.collation() == to.collation() && widens(from, to),
        _ => from == to,
    }
}

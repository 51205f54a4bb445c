//! What an `ALTER TABLE` does to the rows, none of which it logs.

use super::convert::{keeps_values, needs_zone, widens};
use super::expression::{column_names, rename_columns, same_expression};
use super::parse::read_bounds;
use super::syntax::{Change, PartitionChange};
use super::{Context, PartitionRows, sql_mode};
use crate::{Column, ColumnId, ColumnType, Partition, Partitioning, Sizing, TableDef, TimeZone};

#[derive(Clone, Debug, PartialEq)]
pub enum RowEffect {
    /// Every surviving column keeps its id and its stored values. Added ones have their `fill`.
    Kept,
    /// As `Kept`, but some columns' values must go through [`convert`](super::convert()).
    Converted,
    /// These rows go, and the others are kept.
    Removed(PartitionRows),
    /// These rows change places with all of the other table's.
    Exchanged(PartitionRows),
    /// As `Unknown`, but only because the values that tell the rows apart are not known. No rows, no harm.
    Unidentified(String),
    /// The definition is right, but the log does not tell the rows, for this reason.
    Unknown(String),
}

pub(super) fn row_effect(old: &TableDef, new: &TableDef, unknown: &[ColumnId], changes: &[Change]) -> RowEffect {
    if let Some(effect) = changes.iter().find_map(|change| clause_effect(change, old, new)) {
        return effect;
    }
    // One column that is not known leaves the others readable, unless it is what tells the rows apart.
    let key = new.key_columns().unwrap_or_default();
    for column in new.columns.iter().filter(|column| unknown.contains(&column.id)) {
        let name = &column.name;
        if column.auto_increment {
            return RowEffect::Unidentified(format!(
                "the log does not tell how the AUTO_INCREMENT column {name} numbered the rows"
            ));
        } else if key.contains(&column.id) {
            return RowEffect::Unidentified(format!("the log does not tell the values of the key column {name}"));
        }
    }
    let is_kept =
        |to: &Column| old.column(to.id).is_none_or(|from| keeps_values(from, to) && !unknown.contains(&to.id));
    if new.columns.iter().all(is_kept) { RowEffect::Kept } else { RowEffect::Converted }
}

pub(super) fn unknown_columns(old: &TableDef, new: &TableDef, context: &Context) -> Vec<ColumnId> {
    let is_unknown = |to: &Column| match old.column(to.id) {
        Some(from) => depends_on_session(from, to, context) || is_recomputed(from, to, old, new, context),
        None => to.fill.is_none(),
    };
    new.with_derived(is_unknown).iter().map(|column| column.id).collect()
}

/// The effect of a clause that adds or removes rows. The servers take no other clause beside one on partitions.
fn clause_effect(change: &Change, old: &TableDef, new: &TableDef) -> Option<RowEffect> {
    let unknown = |clause: &str| RowEffect::Unknown(format!("{clause} can add or remove rows without logging them"));
    let (change, before, after) = match change {
        Change::UnloggedRows(clause) => return Some(unknown(clause)),
        Change::Ignore if !has_place_for_all(old, new) => return Some(unknown("ALTER IGNORE")),
        // InnoDB has no repair that gives up rows.
        Change::Repair if old.engine != "InnoDB" => return Some(unknown("REPAIR")),
        Change::Partitions(change) => (change, old.partitioning.as_ref()?, new.partitioning.as_ref()?),
        _ => return None,
    };
    let effect = match change {
        PartitionChange::Drop(_) if before.scheme.starts_with("SYSTEM_TIME") => return None,
        PartitionChange::Truncate(Some(names))
            if names
                .iter()
                .all(|name| before.partition(name).is_some_and(|it| it.values.as_deref() == Some("HISTORY"))) =>
        {
            return None;
        }
        PartitionChange::Drop(names) => {
            let present: Vec<_> = names.iter().filter(|name| before.partition(name).is_some()).cloned().collect();
            PartitionRows::of(old, &present).map(RowEffect::Removed)
        }
        PartitionChange::Truncate(None) => Some(RowEffect::Removed(PartitionRows::all())),
        PartitionChange::Truncate(Some(names)) => PartitionRows::of(old, names).map(RowEffect::Removed),
        PartitionChange::Exchange(name) => PartitionRows::of(old, std::slice::from_ref(name)).map(RowEffect::Exchanged),
        PartitionChange::Reorganize { .. } if before.scheme.starts_with("LIST") && may_lose_values(before, after) => {
            PartitionRows::unlisted(new).map(RowEffect::Removed)
        }
        // MariaDB leaves the new list's rows in the DEFAULT partition, where only some queries find them.
        PartitionChange::Add(_) if before.partitions.iter().any(Partition::is_default) => {
            return Some(unknown("ADD PARTITION beside a DEFAULT one"));
        }
        _ => return None,
    };
    let cause = || format!("the log does not tell which rows lie in a partition by {}", before.schemes());
    Some(effect.unwrap_or_else(|| RowEffect::Unknown(cause())))
}

/// Whether every row that the old definition allows is allowed by the new one, as it is.
fn has_place_for_all(old: &TableDef, new: &TableDef) -> bool {
    let is_unchanged = |to: &Column| match old.column(to.id) {
        Some(from) => from == to,
        None => to.check.is_none(),
    };
    new.indexes.iter().filter(|index| index.kind.is_unique()).all(|index| old.indexes.contains(index))
        && new.columns.iter().all(is_unchanged)
        && new.checks.is_empty()
        && new.foreign_keys.is_empty()
        && new.partitioning == old.partitioning
}

/// Whether some value that the old lists had room for may be in none of the new ones.
fn may_lose_values(before: &Partitioning, after: &Partitioning) -> bool {
    let values = |partitioning: &Partitioning| {
        let lists = partitioning.partitions.iter().map(|partition| read_bounds(partition.values.as_deref()?, 1));
        Some(lists.collect::<Option<Vec<_>>>()?.concat())
    };
    let has_default = |partitioning: &Partitioning| partitioning.partitions.iter().any(Partition::is_default);
    let keeps_all = values(before).zip(values(after)).is_some_and(|(old, new)| old.iter().all(|it| new.contains(it)));
    !has_default(after) && (has_default(before) || !keeps_all)
}

fn depends_on_session(from: &Column, to: &Column, context: &Context) -> bool {
    match (&from.data_type, &to.data_type) {
        (from, to) if from == to => false,
        (ColumnType::Text { sizing: Sizing::Fixed(_), .. }, ColumnType::Text { sizing: Sizing::Fixed(_), .. }) => false,
        (ColumnType::Text { sizing: Sizing::Fixed(_), .. }, _)
            if context.has_mode(sql_mode::PAD_CHAR_TO_FULL_LENGTH) =>
        {
            true
        }
        // MySQL converts by way of local time, which moves the instants of a repeated hour.
        (ColumnType::Timestamp { .. }, ColumnType::Timestamp { .. }) => may_repeat_an_hour(context),
        // With no zone in the log, the column held only values that need none.
        (from, to) => needs_zone(from, to) && context.time_zone.is_some() && context.zone().is_none(),
    }
}

/// The log names the zone only if the statement used it.
fn may_repeat_an_hour(context: &Context) -> bool {
    let is_fixed = |name: &str| name.starts_with(['+', '-']) || name == "UTC" || context.zone() == Some(TimeZone::UTC);
    !context.is_mariadb() && context.time_zone.as_deref().is_some_and(|name| !is_fixed(name))
}

/// A generated column keeps its values only if its expression, its type and its inputs stay as they were.
fn is_recomputed(from: &Column, to: &Column, old: &TableDef, new: &TableDef, context: &Context) -> bool {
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
                    && inputs
                        .iter()
                        .all(|(was, is)| reads_alike(&was.data_type, &is.data_type) && !may_lose(was, is, context))
                    && same_expression(&rename_columns(&was.expression, &renames), &is.expression)
            })
        }
    };
    !is_same
}

/// Whether the server may have clipped a value or replaced a NULL. In strict mode it does so only for a TIMESTAMP.
fn may_lose(from: &Column, to: &Column, context: &Context) -> bool {
    let loses_null = from.nullable && !to.nullable;
    match context.is_strict() {
        true => loses_null && matches!(to.data_type, ColumnType::Timestamp { .. }),
        false => loses_null || !from.data_type.fits_in(&to.data_type),
    }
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

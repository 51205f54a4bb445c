//! The columns on which a table's constraints depend.

use itertools::Itertools;
use rowback_formats::ddl::{mentions, quote_identifier};
use rowback_formats::{ForeignKey, Index, IndexKind, IndexPart, TableDef, TableName};

use super::{Relatives, positions};

/// The positions of each constraint that has several columns, all of them `written`.
pub(super) fn groups(
    (name, def): (&TableName, &TableDef),
    written: &[usize],
    relatives: &Relatives,
) -> Vec<Vec<usize>> {
    let unique = def.indexes.iter().filter(|index| index.kind == IndexKind::Unique);
    let mut groups = unique.map(|index| sources_of_index(def, index)).collect_vec();
    groups.extend(checks(def).map(|(_, expression)| sources(def, expression)));
    groups.extend(def.foreign_keys.iter().map(|key| positions(def, &key.columns)));
    groups.extend(relatives.keys_to(name).map(|(_, key)| referenced(def, key)));
    groups.retain(|group| group.len() > 1 && group.iter().all(|position| written.contains(position)));
    groups
}

/// The positions in a parent of the columns that a key refers to.
pub(super) fn referenced(parent: &TableDef, key: &ForeignKey) -> Vec<usize> {
    key.referenced(parent).into_iter().filter_map(|id| parent.position(id)).collect()
}

/// The positions of the columns that are not generated and that decide an expression's value, in order.
pub(super) fn sources(def: &TableDef, sql: &str) -> Vec<usize> {
    used(def, sql).into_iter().filter(|position| !def.columns[*position].is_generated()).collect()
}

/// The names and the conditions of those that are enforced. MariaDB names a column's own after it.
pub(super) fn checks(def: &TableDef) -> impl Iterator<Item = (&str, &str)> {
    let own = def.columns.iter().filter_map(|column| Some((column.name.as_str(), column.check.as_deref()?)));
    def.checks.iter().filter(|check| check.enforced).map(|check| (&*check.name, &*check.expression)).chain(own)
}

pub(super) fn sources_of_index(def: &TableDef, index: &Index) -> Vec<usize> {
    sources(def, &index.parts.iter().map(|part| part_text(def, part)).join(", "))
}

/// The positions of the columns that an expression names, and of those from which these are generated, in order.
pub(super) fn used(def: &TableDef, sql: &str) -> Vec<usize> {
    let mut used = def.columns.iter().positions(|column| mentions(sql, &column.name)).collect_vec();
    let mut next = 0;
    while let Some(generated) = used.get(next).map(|position| &def.columns[*position]) {
        let more = def.columns.iter().positions(|it| generated.is_computed_from(it)).filter(|it| !used.contains(it));
        used.extend(more.collect_vec());
        next += 1;
    }
    used.into_iter().sorted().collect()
}

pub(super) fn part_text(def: &TableDef, part: &IndexPart) -> String {
    match part {
        IndexPart::Expression { sql, .. } => format!("({sql})"),
        IndexPart::Column { column, prefix, .. } => {
            let name = def.column(*column).map(|column| quote_identifier(&column.name)).unwrap_or_default();
            prefix.map_or(name.clone(), |length| format!("LEFT({name}, {length})"))
        }
    }
}

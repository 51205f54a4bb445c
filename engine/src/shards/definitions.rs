//! A part's definition beside its union's.

use std::collections::HashSet;

use rowback_formats::{
    Check, Column, ColumnId, ColumnType, Flavor, ForeignKey, Index, IndexKind, IndexPart, TableDef, TableName,
};

use super::routes::Routes;
use crate::source::absent_value;

/// Above the id of any real column.
const NEW_IDS: u32 = 1 << 28;

/// For each of a part's columns, which of the union's it is.
pub(super) type Mapping = Vec<Option<ColumnId>>;

/// What a union takes of a part's definition. How a shard stores and numbers its rows is its own affair.
pub(super) fn for_union(def: &TableDef, own_name: &TableName, name: &TableName, routes: &Routes) -> TableDef {
    let mut def = def.clone();
    let others = def.foreign_keys.iter_mut().filter(|key| key.parent != *own_name);
    others.for_each(|key| key.parent = routes.apply(&key.parent));
    def.options.retain(|option, _| {
        !["AUTO_INCREMENT", "TABLESPACE"].contains(&option.as_str()) && !option.ends_with(" DIRECTORY")
    });
    def.triggers.retain(|_| routes.leaves_alone(&own_name.database));
    def.partitioning = None;
    def.renamed(own_name, name)
}

/// The same for two definitions that differ only in what a server names or orders by itself.
pub(super) fn signature(def: &TableDef, flavor: Flavor) -> u64 {
    let mut def = def.clone();
    def.columns.iter_mut().for_each(|column| (column.explicit_collation, column.display_width) = (false, None));
    def.indexes.sort_by(|one, other| one.name.cmp(&other.name));
    def.foreign_keys.iter_mut().for_each(|key| key.name.clear());
    def.checks.iter_mut().for_each(|check| check.name.clear());
    xxhash_rust::xxh3::xxh3_64(def.create_statement(&TableName::new("", ""), flavor).as_bytes())
}

/// Gives each column that has no place in the union the one of its name, unless another has that.
pub(super) fn match_names(mapping: &mut Mapping, own: &TableDef, union: &TableDef) {
    for (position, column) in own.columns.iter().enumerate() {
        let namesake = union.column_named(&column.name).map(|it| it.id).filter(|id| !mapping.contains(&Some(*id)));
        mapping[position] =
            mapping[position].filter(|id| namesake.is_none() || union.column(*id).is_some()).or(namesake);
    }
}

/// A part's definition with the union's ids, and with the union's columns that `keeps` says yes to.
pub(super) fn in_union_ids(
    own: &TableDef,
    mapping: &Mapping,
    union: &TableDef,
    keeps: impl Fn(ColumnId) -> bool,
) -> TableDef {
    let id = |own_id: ColumnId| own.position(own_id).and_then(|at| mapping[at]).unwrap_or(ColumnId(NEW_IDS + own_id.0));
    let mut def = own.clone();
    def.columns.iter_mut().for_each(|column| column.id = id(column.id));
    def.foreign_keys.iter_mut().flat_map(|key| &mut key.columns).for_each(|column| *column = id(*column));
    for part in def.indexes.iter_mut().flat_map(|index| &mut index.parts) {
        if let IndexPart::Column { column, .. } = part {
            *column = id(*column);
        }
    }
    // The constraints of other shards' tables can have other names.
    for key in &mut def.foreign_keys {
        if let Some(same) = key_like(union, key) {
            key.name.clone_from(&same.name);
        }
    }
    for check in &mut def.checks {
        if let Some(same) = union.checks.iter().find(|it| it.expression == check.expression) {
            check.name.clone_from(&same.name);
        }
    }
    def.columns.extend(union.columns.iter().filter(|it| !mapping.contains(&Some(it.id)) && keeps(it.id)).cloned());
    def
}

/// Whether rows that fit `old` may not fit `new`, which has its ids.
pub(super) fn is_stricter(old: &TableDef, new: &TableDef) -> bool {
    let narrows = |new: &Column| {
        old.column(new.id).is_some_and(|old| {
            (old.nullable && !new.nullable)
                || old.data_type.covering(&new.data_type).is_some_and(|it| it != new.data_type)
        })
    };
    new.columns.iter().any(narrows)
        || !new.indexes.iter().all(|index| keeps_to_index(old, index, new))
        || !new.checks.iter().all(|check| keeps_to_check(old, check))
        || new.foreign_keys.iter().any(|key| key_like(old, key).is_none())
}

/// The union, with room for a part's rows as well. `own` is the part's definition in the union's ids.
pub(super) fn widened(union: &TableDef, own: &TableDef) -> TableDef {
    let mut def = union.clone();
    for column in &mut def.columns {
        let Some(own) = own.column(column.id) else {
            column.nullable |= !column.is_generated() && absent_value(column).is_none();
            continue;
        };
        match own.data_type.covering(&column.data_type).filter(|it| *it != column.data_type) {
            Some(data_type) if data_type == own.data_type => {
                *column = Column { name: column.name.clone(), nullable: column.nullable, ..own.clone() };
            }
            Some(data_type) => (column.data_type, column.default, column.display_width) = (data_type, None, None),
            None => {}
        }
        column.nullable |= own.nullable;
    }
    let is_new = |column: &&Column| column.id.0 >= NEW_IDS && union.column_named(&column.name).is_none();
    def.columns.extend(own.columns.iter().filter(is_new).map(|it| Column { auto_increment: false, ..it.clone() }));
    // It still serves to find rows.
    for index in def.indexes.iter_mut().filter(|index| !keeps_to_index(own, index, union)) {
        if index.kind == IndexKind::Primary {
            index.name = "was_primary".into();
        }
        index.kind = IndexKind::Plain;
    }
    def.checks.retain(|check| keeps_to_check(own, check));
    def.foreign_keys.retain(|key| key_like(own, key).is_some());
    def
}

/// Whether all rows that fit `def` keep to an index of `other`'s.
fn keeps_to_index(def: &TableDef, index: &Index, other: &TableDef) -> bool {
    let is_unique = |index: &Index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique);
    let ignores_case = |def: &TableDef, part: &IndexPart| {
        let collation = part.column().and_then(|id| def.column(id)?.data_type.collation());
        collation.is_some_and(|collation| collation.name().ends_with("_ci"))
    };
    let is_within =
        |part: &IndexPart| index.parts.contains(part) && ignores_case(def, part) >= ignores_case(other, part);
    !is_unique(index) || def.indexes.iter().any(|own| is_unique(own) && own.parts.iter().all(is_within))
}

fn keeps_to_check(def: &TableDef, check: &Check) -> bool {
    !check.enforced || def.checks.iter().any(|own| own.enforced && own.expression == check.expression)
}

/// The foreign key of `def` that has the same columns and parent.
fn key_like<'a>(def: &'a TableDef, key: &ForeignKey) -> Option<&'a ForeignKey> {
    def.foreign_keys.iter().find(|own| (&own.columns, &own.parent) == (&key.columns, &key.parent))
}

/// A constraint's name is unique in its database, and `others` are the definitions of the other tables there.
pub(super) fn name_apart<'a>(def: &mut TableDef, table: &str, others: impl Iterator<Item = &'a TableDef>) {
    let mut names = def
        .foreign_keys
        .iter_mut()
        .map(|key| &mut key.name)
        .chain(def.checks.iter_mut().map(|it| &mut it.name))
        .peekable();
    if names.peek().is_none() {
        return;
    }
    let of_other =
        |def: &'a TableDef| def.foreign_keys.iter().map(|key| &key.name).chain(def.checks.iter().map(|it| &it.name));
    let taken: HashSet<_> = others.flat_map(of_other).collect();
    for name in names.filter(|name| taken.contains(&**name)) {
        let mark = xxhash_rust::xxh3::xxh3_64(table.as_bytes()) as u32;
        *name = format!("{}_{mark:08x}", name.chars().take(50).collect::<String>());
    }
}

/// Whether a column's values stay as they were under another type, in a session that refuses those that do not fit.
pub(super) fn keeps_values(old: &ColumnType, new: &ColumnType) -> bool {
    use ColumnType::{Decimal, Integer, Text};
    old.fits_in(new)
        || matches!((old, new), (Integer { .. }, Integer { .. }))
        || (matches!(old, Text { .. }) && new.fits_in(old))
        || matches!((old, new), (Decimal { scale, .. }, Decimal { scale: new_scale, .. }) if scale <= new_scale)
}

//! A part's definition beside its union's.

use itertools::Itertools;
use rowback_formats::{Column, ColumnId, ColumnType, Flavor, Index, IndexKind, IndexPart, TableDef, TableName};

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
    def.columns.iter_mut().for_each(|column| column.explicit_collation = false);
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
        let same = union.foreign_keys.iter().find(|it| (&it.columns, &it.parent) == (&key.columns, &key.parent));
        same.into_iter().for_each(|same| key.name.clone_from(&same.name));
    }
    def.columns.extend(union.columns.iter().filter(|it| !mapping.contains(&Some(it.id)) && keeps(it.id)).cloned());
    def
}

/// Whether rows that fit `old` may not fit `new`, which has its ids.
pub(super) fn is_stricter(old: &TableDef, new: &TableDef) -> bool {
    let narrows = |new: &Column| {
        old.column(new.id).is_some_and(|old| {
            (old.nullable && !new.nullable)
                || (new.data_type.fits_in(&old.data_type) && !old.data_type.fits_in(&new.data_type))
        })
    };
    let is_unique = |index: &&Index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique);
    let is_implied =
        |new: &Index| old.indexes.iter().filter(is_unique).any(|old| old.parts.iter().all(|it| new.parts.contains(it)));
    new.columns.iter().any(narrows)
        || !new.indexes.iter().filter(is_unique).all(is_implied)
        || new.checks.iter().any(|new| !old.checks.iter().any(|old| old.expression == new.expression))
        || new.foreign_keys.iter().any(|new| !old.foreign_keys.iter().any(|old| old.columns == new.columns))
}

/// The union, with room for a part's rows as well.
pub(super) fn widened(union: &TableDef, own: &TableDef, mapping: &Mapping) -> TableDef {
    let mut def = union.clone();
    for column in &mut def.columns {
        match mapping.iter().position(|id| *id == Some(column.id)).map(|position| &own.columns[position]) {
            Some(own) if !own.data_type.fits_in(&column.data_type) && column.data_type.fits_in(&own.data_type) => {
                *column = Column {
                    id: column.id,
                    name: column.name.clone(),
                    nullable: column.nullable || own.nullable,
                    ..own.clone()
                };
            }
            Some(own) => column.nullable |= own.nullable,
            None => column.nullable |= !column.is_generated() && absent_value(column).is_none(),
        }
    }
    let added = own
        .columns
        .iter()
        .zip(mapping)
        .filter(|(column, id)| id.is_none() && union.column_named(&column.name).is_none());
    let added = added.map(|(column, _)| Column {
        id: ColumnId(NEW_IDS + column.id.0),
        auto_increment: false,
        ..column.clone()
    });
    def.columns.extend(added.collect_vec());
    def
}

/// Whether a column's values stay as they were under another type, in a session that refuses those that do not fit.
pub(super) fn keeps_values(old: &ColumnType, new: &ColumnType) -> bool {
    use ColumnType::{Decimal, Integer, Text};
    old.fits_in(new)
        || matches!((old, new), (Integer { .. }, Integer { .. }))
        || (matches!(old, Text { .. }) && new.fits_in(old))
        || matches!((old, new), (Decimal { scale, .. }, Decimal { scale: new_scale, .. }) if scale <= new_scale)
}

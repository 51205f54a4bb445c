//! What MariaDB's system versioning implies for columns and keys.

use crate::ddl::syntax::Change;
use crate::{Generated, Index, IndexPart, TableDef};

/// A column that asks for versioning gives it to a table that has none, and the other columns go without.
pub(super) fn edit(def: &mut TableDef, changes: &[&Change]) {
    let specs = changes.iter().filter_map(|change| change.column());
    let asking: Vec<_> = specs.filter(|spec| spec.attributes.versioned == Some(true)).map(|spec| &spec.name).collect();
    if !def.versioned && !asking.is_empty() {
        def.versioned = true;
        for column in def.columns.iter_mut().filter(|column| !column.is_period_bound()) {
            column.unversioned = !asking.contains(&&column.name);
        }
    }
    def.columns.iter_mut().for_each(|column| column.unversioned &= def.versioned);
}

/// History repeats a row's values, so the server ends each unique key with the end of the period.
pub(super) fn end_with_period(def: &TableDef, index: &mut Index) {
    let Some(end) = def.period_column(Generated::ROW_END).map(|position| def.columns[position].id) else { return };
    let has_bound = index.parts.iter().filter_map(|part| def.column(part.column()?)).any(|it| it.is_period_bound());
    if index.kind.is_unique() && !index.parts.is_empty() && !has_bound {
        index.parts.push(IndexPart::Column { column: end, prefix: None, descending: false });
    }
}

//! The definition that a table had before an `ALTER`, where the statement and the later definition tell it.

use super::Alter;
use super::syntax::{Adjustment, Change, Constraint, IndexSpec, ItemKind, PartSpec};
use crate::{Column, ColumnDefault, ColumnId, Index, IndexKind, IndexPart, TableDef, same_name};

impl Alter {
    /// Whether all that it does to the definition is to drop columns, and indexes along with them.
    pub fn only_drops_columns(&self) -> bool {
        let is_such = |change: &Change| {
            matches!(
                change,
                Change::Drop { kind: ItemKind::Column | ItemKind::Index, .. } | Change::Rebuild | Change::Copy
            )
        };
        self.changes.as_ref().is_ok_and(|changes| changes.iter().all(is_such))
    }

    /// `None` unless it only adds columns and indexes, renames columns or rebuilds. Columns keep their ids.
    pub fn invert(&self, later: &TableDef) -> Option<TableDef> {
        let mut def = later.clone();
        let changes = self.changes.as_ref().ok().filter(|_| self.rename_to.is_none() && self.conversion.is_none())?;
        for change in changes {
            if let Change::AddConstraint { constraint: Constraint::Index(spec), if_not_exists: false } = change {
                let added = def.indexes.iter().rposition(|index| is_made_by(later, index, spec))?;
                def.indexes.remove(added);
            }
        }
        for change in changes {
            match change {
                Change::AddColumn { column, if_not_exists: false, .. } if column.attributes.constraints.is_empty() => {
                    def.columns.remove(def.position(later.column_named(&column.name)?.id)?);
                }
                Change::AdjustColumn { name, adjustment: Adjustment::Rename(to), if_exists: false }
                    if !has_expressions(later) =>
                {
                    let position = def.position(later.column_named(to)?.id)?;
                    def.columns[position].name.clone_from(name);
                }
                Change::AddConstraint { constraint: Constraint::Index(_), if_not_exists: false }
                | Change::Rebuild
                | Change::Copy => {}
                _ => return None,
            }
        }
        // A new index may have taken the place of one that the server had made for a foreign key.
        let is_indexed = |columns: &[ColumnId]| {
            let leads = |index: &Index| {
                index.parts.iter().map_while(IndexPart::column).take(columns.len()).eq(columns.iter().copied())
            };
            def.indexes.iter().any(leads)
        };
        def.foreign_keys.iter().all(|key| is_indexed(&key.columns)).then_some(def)
    }
}

fn is_made_by(def: &TableDef, index: &Index, spec: &IndexSpec) -> bool {
    let is_same_part = |(part, spec): (&IndexPart, &PartSpec)| match spec {
        PartSpec::Column { name, .. } => part.column() == def.column_named(name).map(|column| column.id),
        PartSpec::Expression { .. } => part.column().is_none(),
    };
    index.kind != IndexKind::Primary
        && index.kind == spec.kind
        && spec.name.as_ref().is_none_or(|name| same_name(name, &index.name))
        && index.parts.len() == spec.parts.len()
        && index.parts.iter().zip(&spec.parts).all(is_same_part)
}

/// Whether any of its text can name a column.
fn has_expressions(def: &TableDef) -> bool {
    let computes = |column: &Column| {
        column.is_generated() || column.check.is_some() || matches!(column.default, Some(ColumnDefault::Expression(_)))
    };
    def.columns.iter().any(computes)
        || !def.checks.is_empty()
        || def.partitioning.is_some()
        || def.indexes.iter().flat_map(|index| &index.parts).any(|part| part.column().is_none())
}

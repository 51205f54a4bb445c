//! Which columns a table has after a statement, and in what order.

use std::collections::HashSet;

use super::column::convert_text;
use super::{Editor, missing};
use crate::ddl::DdlError;
use crate::ddl::convert::{convert_value, needs_zone};
use crate::ddl::error::Result;
use crate::ddl::expression::{rename_columns, respell};
use crate::ddl::syntax::{Change, ItemKind, Position};
use crate::schema::same_name;
use crate::{Check, Collation, Column, ColumnDefault, ColumnId, ColumnType, Index, IndexPart, Sizing, TableDef};

impl Editor<'_> {
    pub(super) fn edit_columns(
        &self,
        def: &mut TableDef,
        changes: &[&Change],
        convert_to: Option<&Collation>,
    ) -> Result<()> {
        if let Some(to) = convert_to {
            let is_redefined = |column: &Column| {
                changes
                    .iter()
                    .any(|change| matches!(change, Change::ReplaceColumn { name, .. } if same_name(name, &column.name)))
            };
            def.columns
                .iter_mut()
                .filter(|column| !is_redefined(column))
                .try_for_each(|column| convert_text(column, to))?;
        }
        for change in changes {
            self.edit_in_place(def, change, convert_to)?;
        }
        // Only now have the columns the names that `AFTER` means.
        for change in changes {
            match change {
                Change::AddColumn { column, position, .. } => {
                    let column = self.build_column(def.next_column_id, column, def, convert_to)?;
                    def.next_column_id.0 += 1;
                    place(&mut def.columns, column, position.as_ref())?;
                }
                Change::ReplaceColumn { name, position: Some(position), .. } => {
                    let (_, index) = self.locate(def, name)?;
                    let column = def.columns.remove(index);
                    place(&mut def.columns, column, Some(position))?;
                }
                _ => {}
            }
        }
        self.give_timestamps_defaults(&mut def.columns);
        check_names(&def.columns)
    }

    fn edit_in_place(&self, def: &mut TableDef, change: &Change, convert_to: Option<&Collation>) -> Result<()> {
        match change {
            Change::Drop { kind: ItemKind::Column, name, if_exists } => match self.locate(def, name) {
                Ok((_, index)) => drop(def.columns.remove(index)),
                Err(_) if *if_exists => {}
                Err(error) => return Err(error),
            },
            Change::ReplaceColumn { name, column, .. } => {
                let (old, index) = self.locate(def, name)?;
                let column = self.build_column(old.id, column, def, convert_to)?;
                if convert_to.is_some()
                    && matches!(column.data_type, ColumnType::Text { sizing: Sizing::Large(..4), .. })
                {
                    // The server then sizes it by the old definition.
                    return Err(DdlError::Unsupported(format!(
                        "making {name} a TEXT in the statement that converts its table"
                    )));
                }
                let is_zoned = needs_zone(&old.data_type, &column.data_type);
                let conversion_zone = if is_zoned { self.context.zone() } else { old.conversion_zone };
                let fill = old
                    .fill
                    .as_ref()
                    .and_then(|fill| convert_value(fill, &old.data_type, &column.data_type, conversion_zone));
                def.columns[index] = Column { fill, conversion_zone, excluded: old.excluded, ..column };
            }
            Change::AdjustColumn { name, adjustment, .. } => {
                let (_, index) = self.locate(def, name)?;
                self.adjust_column(&mut def.columns[index], adjustment);
            }
            _ => {}
        }
        Ok(())
    }

    /// The column that had this name before the statement, and where it is now.
    fn locate(&self, def: &TableDef, name: &str) -> Result<(&Column, usize)> {
        let old = self.old.column_named(name);
        let found = old.and_then(|old| Some((old, def.position(old.id)?)));
        found.ok_or_else(|| missing("column", name))
    }

    /// Brings up to date what refers to columns by name.
    pub(super) fn follow_renamed_columns(&self, def: &mut TableDef, changes: &[&Change]) {
        let rename = |old: &Column| Some((old.name.clone(), def.column(old.id)?.name.clone()));
        let renames: Vec<_> = self.old.columns.iter().filter_map(rename).filter(|(old, new)| old != new).collect();
        let renames: Vec<_> = renames.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();
        if renames.is_empty() {
            return;
        }
        let mut keys = std::mem::take(&mut def.foreign_keys);
        keys.iter_mut()
            .filter(|key| key.parent == *self.name)
            .for_each(|key| key.follow_renamed_columns(self.old, def));
        def.foreign_keys = keys;
        // An expression that this statement wrote already has the new names.
        let is_redefined =
            |column: &Column| changes.iter().any(|it| it.column().is_some_and(|it| it.name == column.name));
        let in_columns = def.columns.iter_mut().filter(|column| !is_redefined(column)).flat_map(column_expressions);
        for sql in in_columns.chain(table_expressions(&mut def.checks, &mut def.indexes)) {
            *sql = rename_columns(sql, &renames);
        }
    }

    pub(super) fn respell_expressions(&self, def: &mut TableDef) {
        let columns = def.columns.clone();
        let in_columns = def.columns.iter_mut().flat_map(column_expressions);
        for sql in in_columns.chain(table_expressions(&mut def.checks, &mut def.indexes)) {
            if let Some(respelled) = respell(sql, &columns, self.context) {
                *sql = respelled;
            }
        }
    }
}

fn column_expressions(column: &mut Column) -> impl Iterator<Item = &mut String> {
    let default = match &mut column.default {
        Some(ColumnDefault::Expression(sql)) => Some(sql),
        _ => None,
    };
    let generated = column
        .generated
        .as_mut()
        .filter(|generated| !generated.is_period_bound())
        .map(|generated| &mut generated.expression);
    [default, generated, column.check.as_mut()].into_iter().flatten()
}

fn table_expressions<'a>(checks: &'a mut [Check], indexes: &'a mut [Index]) -> impl Iterator<Item = &'a mut String> {
    let in_indexes = indexes.iter_mut().flat_map(|index| &mut index.parts).filter_map(|part| match part {
        IndexPart::Expression { sql, .. } => Some(sql),
        IndexPart::Column { .. } => None,
    });
    checks.iter_mut().map(|check| &mut check.expression).chain(in_indexes)
}

fn place(columns: &mut Vec<Column>, column: Column, position: Option<&Position>) -> Result<()> {
    let index = match position {
        None => columns.len(),
        Some(Position::First) => 0,
        Some(Position::After(name)) => {
            1 + columns.iter().position(|other| same_name(&other.name, name)).ok_or_else(|| missing("column", name))?
        }
    };
    columns.insert(index, column);
    Ok(())
}

fn check_names(columns: &[Column]) -> Result<()> {
    let mut names = HashSet::new();
    match columns.iter().find(|column| !names.insert(column.name.to_lowercase())) {
        Some(repeated) => Err(DdlError::Mismatch(format!("it would have two columns named {}", repeated.name))),
        None if columns.is_empty() => Err(DdlError::Mismatch("it would have no columns".into())),
        None => Ok(()),
    }
}

pub(super) fn column_id(def: &TableDef, name: &str) -> Result<ColumnId> {
    def.column_named(name).map(|column| column.id).ok_or_else(|| missing("column", name))
}

//! Dropping constraints of every kind, and adding foreign keys and checks.

use super::columns::column_id;
use super::{Editor, missing};
use crate::ddl::error::Result;
use crate::ddl::expression::mentions;
use crate::ddl::rename::{CHECK_INFIX, FOREIGN_KEY_INFIX};
use crate::ddl::syntax::{Change, Constraint, ForeignKeySpec, ItemKind, PartSpec};
use crate::schema::same_name;
use crate::{Check, ForeignKey, IndexKind, TableDef, TableName};

impl Editor<'_> {
    pub(super) fn drop_constraints(&self, def: &mut TableDef, changes: &[&Change]) -> Result<()> {
        let mut dropped_columns = Vec::new();
        for change in changes {
            match change {
                Change::Drop { kind: ItemKind::Column, name, .. } => dropped_columns.push(name),
                Change::Drop { kind, name, if_exists } => {
                    let is_ignored = *kind == ItemKind::ForeignKey && !def.takes_foreign_keys();
                    if !drop_constraint(def, *kind, name) && !if_exists && !is_ignored {
                        return Err(missing("index or constraint", name));
                    }
                }
                Change::SetCheckEnforced { name, enforced } => {
                    let check = def.checks.iter_mut().find(|check| same_name(&check.name, name));
                    check.ok_or_else(|| missing("check", name))?.enforced = *enforced;
                }
                _ => {}
            }
        }
        // This comes last, as a clause may name a check that also goes with its column.
        def.checks.retain(|check| !dropped_columns.iter().any(|name| mentions(&check.expression, name)));
        Ok(())
    }

    pub(super) fn add_constraints(&self, def: &mut TableDef, added: &[&Constraint]) -> Result<()> {
        let key_stem = format!("{}{FOREIGN_KEY_INFIX}", self.name.table);
        let mut key_names = Numbering::after(key_stem, self.old.foreign_keys.iter().map(|key| &key.name));
        let check_stem = match self.context.is_mariadb() {
            true => "CONSTRAINT_".into(),
            false => format!("{}{CHECK_INFIX}", self.name.table),
        };
        let mut check_names = Numbering::after(check_stem, def.checks.iter().map(|check| &check.name));
        for constraint in added {
            match constraint {
                Constraint::ForeignKey(spec) if def.takes_foreign_keys() => {
                    let name = self.given_name(spec).cloned().unwrap_or_else(|| key_names.next_name());
                    def.foreign_keys.push(self.foreign_key(def, name, spec)?);
                }
                // Older servers read a check and forget it.
                Constraint::Check { name, expression, enforced } if self.context.is_at_least(80016, 100201) => {
                    let name = name.clone().unwrap_or_else(|| check_names.next_name());
                    def.checks.push(Check { name, expression: expression.clone(), enforced: *enforced });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// MariaDB also takes the index's name for the constraint, and in an ALTER prefers it.
    fn given_name<'s>(&self, spec: &'s ForeignKeySpec) -> Option<&'s String> {
        let (name, index_name) = (spec.name.as_ref(), spec.index_name.as_ref().filter(|_| self.context.is_mariadb()));
        if self.old.columns.is_empty() { name.or(index_name) } else { index_name.or(name) }
    }

    fn foreign_key(&self, def: &TableDef, name: String, spec: &ForeignKeySpec) -> Result<ForeignKey> {
        let repeats_columns = spec.parent_columns.is_empty() && self.context.is_mariadb();
        Ok(ForeignKey {
            name,
            columns: spec.columns.iter().map(|name| column_id(def, name)).collect::<Result<_>>()?,
            parent: TableName::new(spec.parent_database.as_deref().unwrap_or(self.database), &spec.parent_table),
            parent_columns: if repeats_columns { &spec.columns } else { &spec.parent_columns }.clone(),
            on_delete: spec.on_delete,
            on_update: spec.on_update,
        })
    }
}

/// Whether `IF NOT EXISTS` finds the constraint.
pub(super) fn exists(def: &TableDef, constraint: &Constraint) -> bool {
    match constraint {
        Constraint::Index(spec) => {
            let name = match (spec.kind, &spec.name, spec.parts.first()) {
                (IndexKind::Primary, ..) => "PRIMARY",
                (_, Some(name), _) | (_, _, Some(PartSpec::Column { name, .. })) => name,
                _ => return false,
            };
            def.indexes.iter().any(|index| same_name(&index.name, name))
        }
        Constraint::ForeignKey(spec) => {
            let name = spec.name.as_ref().or(spec.index_name.as_ref());
            name.is_some_and(|name| def.foreign_keys.iter().any(|key| same_name(&key.name, name)))
        }
        Constraint::Check { name, .. } => {
            name.as_ref().is_some_and(|name| def.checks.iter().any(|check| same_name(&check.name, name)))
        }
    }
}

/// Whether there was one to drop.
fn drop_constraint(def: &mut TableDef, kind: ItemKind, name: &str) -> bool {
    fn remove<T>(items: &mut Vec<T>, is_named: impl Fn(&T) -> bool) -> bool {
        items.iter().position(is_named).map(|position| items.remove(position)).is_some()
    }
    let may_be = |other| kind == other || kind == ItemKind::Constraint;
    (may_be(ItemKind::Check) && remove(&mut def.checks, |check| same_name(&check.name, name)))
        || (may_be(ItemKind::ForeignKey) && remove(&mut def.foreign_keys, |key| same_name(&key.name, name)))
        || (may_be(ItemKind::Index) && remove(&mut def.indexes, |index| same_name(&index.name, name)))
}

/// Generated names: a stem and a number that goes on from the highest in use.
struct Numbering {
    stem: String,
    last: u64,
}

impl Numbering {
    fn after<'a>(stem: String, taken: impl Iterator<Item = &'a String>) -> Self {
        let highest = taken.filter_map(|name| name.strip_prefix(&stem)?.parse::<u32>().ok()).max();
        Self { stem, last: highest.unwrap_or(0).into() }
    }

    fn next_name(&mut self) -> String {
        self.last += 1;
        format!("{}{}", self.stem, self.last)
    }
}

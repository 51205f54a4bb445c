//! A definition under another table's name.

use super::trigger::retarget;
use crate::{Check, Flavor, TableDef, TableName};

pub(super) const FOREIGN_KEY_INFIX: &str = "_ibfk_";
pub(super) const CHECK_INFIX: &str = "_chk_";

impl TableDef {
    /// What `CREATE TABLE … LIKE` makes of this table.
    pub fn like(&self) -> TableDef {
        let mut copy = self.clone();
        copy.foreign_keys.clear();
        copy.triggers.clear();
        copy.checks_are_copies = !copy.checks.is_empty();
        copy.options.retain(|name, _| name != "AUTO_INCREMENT" && !name.ends_with(" DIRECTORY"));
        copy.columns.iter_mut().for_each(|column| column.fill = None);
        copy
    }

    /// This table after it is renamed. Generated constraint names, references to itself and triggers follow it.
    pub fn renamed(&self, from: &TableName, to: &TableName) -> TableDef {
        let follow = |name: &mut String, infix: &str| {
            if let Some(suffix) = name.strip_prefix(&from.table).filter(|suffix| suffix.starts_with(infix)) {
                *name = format!("{}{suffix}", to.table);
            }
        };
        let mut renamed = self.clone();
        for foreign_key in &mut renamed.foreign_keys {
            follow(&mut foreign_key.name, FOREIGN_KEY_INFIX);
            if foreign_key.parent == *from {
                foreign_key.parent = to.clone();
            }
        }
        renamed.checks.iter_mut().for_each(|check| follow(&mut check.name, CHECK_INFIX));
        renamed.triggers.iter_mut().for_each(|trigger| retarget(&mut trigger.sql, &to.table));
        renamed
    }

    /// The checks in the order and under the names that the server has for them.
    pub fn named_checks(&self, table: &TableName, flavor: Flavor) -> Vec<Check> {
        let mut checks = self.checks.clone();
        if flavor == Flavor::MySql {
            checks.sort_by_key(|check| check.name.to_lowercase());
            for (check, number) in checks.iter_mut().zip(1..).filter(|_| self.checks_are_copies) {
                check.name = format!("{}{CHECK_INFIX}{number}", table.table);
            }
        }
        checks
    }
}

//! Foreign keys that a server stops acting on, with no sign in the log, after some of the `ALTER TABLE`
//! statements that rename a table or a referenced column.

use rowback_formats::ddl::Alter;
use rowback_formats::{ForeignKey, TableDef, TableName};

use super::Ddl;
use crate::catalog::{EraId, LooseKeys};

impl Ddl<'_> {
    /// Call it while other tables' foreign keys still have the names from before the statement.
    pub(super) fn note_loose_keys(&mut self, name: &TableName, alter: &Alter, [old, new]: [&TableDef; 2]) {
        let own = self.timeline.live(name);
        if alter.forces_rebuild() {
            own.into_iter()
                .for_each(|era| self.timeline.draft[era].mend_keys(&[LooseKeys::Overlooked, LooseKeys::Damaged]));
        }
        let is_light = alter.is_light(old, new);
        let renames_table = !is_light && alter.rename_to().is_some_and(|to| to != name);
        let is_renamed = |name: &String| {
            old.column_named(name).is_some_and(|old| new.column(old.id).is_some_and(|new| new.name != old.name))
        };
        let (how, loose) = if self.context.is_mysql_8() {
            // The server means to rename no referenced column instantly, but sees only a key's first for certain.
            let is_loosened = |key: &ForeignKey| key.parent_columns.iter().skip(usize::from(is_light)).any(is_renamed);
            let children = self.children_of(name, |key| renames_table || is_loosened(key));
            (LooseKeys::Overlooked, children.into_iter().filter(|child| Some(*child) != own).collect())
        } else if renames_table {
            let own = own.filter(|_| !new.foreign_keys.is_empty());
            (LooseKeys::Lost, [self.children_of(name, |_| true), own.into_iter().collect()].concat())
        } else {
            return;
        };
        loose.into_iter().for_each(|era: EraId| self.timeline.draft[era].loosen_keys(how));
    }

    fn children_of(&self, parent: &TableName, is_meant: impl Fn(&ForeignKey) -> bool) -> Vec<EraId> {
        let refers = |def: &TableDef| def.foreign_keys.iter().any(|key| key.parent == *parent && is_meant(key));
        let children = self.timeline.referrers(parent, self.stamp).filter(|(_, _, def)| refers(def));
        children.map(|(era, ..)| era).filter(|era| self.timeline.is_receiver(*era)).collect()
    }
}

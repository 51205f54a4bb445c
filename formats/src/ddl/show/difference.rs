//! The `ALTER TABLE` that makes one definition of another.

use crate::ddl::{quote_identifier, quote_table};
use crate::{Column, Flavor, Index, IndexKind, TableDef, TableName};

impl TableDef {
    /// A column of `new` is one of this table's if it has its id. Partitions and triggers are left alone, and so are
    /// the options that `new` lacks. `None` if there is nothing to change.
    pub fn alter_statement(&self, new: &Self, table: &TableName, flavor: Flavor) -> Option<String> {
        let (old_parts, new_parts) = (self.parts(new, table, flavor), new.parts(new, table, flavor));
        let is_among = |parts: &[Part], part: &Part| parts.iter().any(|other| other.clause == part.clause);
        let drops =
            old_parts.iter().filter(|part| !is_among(&new_parts, part)).map(|part| format!("DROP {}", part.name));
        let adds =
            new_parts.iter().filter(|part| !is_among(&old_parts, part)).map(|part| format!("ADD {}", part.clause));
        let clauses: Vec<_> =
            drops.chain(self.column_changes(new, flavor)).chain(adds).chain(self.option_changes(new)).collect();
        (!clauses.is_empty()).then(|| format!("ALTER TABLE {} {}", quote_table(table), clauses.join(", ")))
    }

    /// Its constraints and indexes, with the names that their columns have in `new`.
    fn parts(&self, new: &Self, table: &TableName, flavor: Flavor) -> Vec<Part> {
        let keys = self.foreign_keys.iter().map(|key| Part {
            name: format!("FOREIGN KEY {}", quote_identifier(&key.name)),
            clause: new.foreign_key_clause(key, &table.database, flavor),
        });
        let word = if flavor == Flavor::MySql { "CHECK" } else { "CONSTRAINT" };
        let check = |check: crate::Check| Part {
            name: format!("{word} {}", quote_identifier(&check.name)),
            clause: check.clause(),
        };
        let index = |index: &Index| Part {
            name: match index.kind {
                IndexKind::Primary => "PRIMARY KEY".into(),
                _ => format!("KEY {}", quote_identifier(&index.name)),
            },
            clause: new.index_clause(index, flavor),
        };
        self.indexes
            .iter()
            .map(index)
            .chain(keys)
            .chain(self.named_checks(table, flavor).into_iter().map(check))
            .collect()
    }

    fn column_changes(&self, new: &Self, flavor: Flavor) -> Vec<String> {
        let (mut kept, dropped): (Vec<_>, Vec<_>) = self.columns.iter().partition(|old| new.column(old.id).is_some());
        let mut changes: Vec<_> =
            dropped.iter().map(|old| format!("DROP COLUMN {}", quote_identifier(&old.name))).collect();
        let mut place = "FIRST".to_owned();
        for column in &new.columns {
            // A changed default must not pass to the columns that had the old one.
            let told = |column: &Column| {
                new.column_clause(
                    &Column {
                        explicit_collation: self.collation != new.collation,
                        display_width: None,
                        ..column.clone()
                    },
                    flavor,
                )
            };
            let found = kept.iter().position(|old| old.id == column.id).map(|index| (index, kept.remove(index)));
            changes.extend(match found {
                Some((0, old)) if told(old) == told(column) => None,
                Some((_, old)) => {
                    Some(format!("CHANGE COLUMN {} {} {place}", quote_identifier(&old.name), told(column)))
                }
                None => Some(format!("ADD COLUMN {} {place}", told(column))),
            });
            place = format!("AFTER {}", quote_identifier(&column.name));
        }
        changes
    }

    fn option_changes(&self, new: &Self) -> impl Iterator<Item = String> {
        let engine = (self.engine != new.engine).then(|| format!("ENGINE={}", new.engine));
        let collation = (self.collation != new.collation)
            .then(|| format!("DEFAULT CHARSET={} COLLATE={}", new.collation.charset(), new.collation));
        let options = new.options.iter().filter(|(name, value)| self.options.get(*name) != Some(value));
        engine.into_iter().chain(collation).chain(options.map(|(name, value)| format!("{name}={value}")))
    }
}

struct Part {
    /// What follows `DROP`.
    name: String,
    clause: String,
}

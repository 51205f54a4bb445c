//! A definition as `SHOW CREATE TABLE` prints it.

mod column;
mod constraint;
mod difference;
mod partition;

use super::quote_identifier;
use crate::{Charset, Check, Collation, Flavor, Generated, Guess, TableDef, TableName};

/// In the order in which the servers print them.
pub(super) const TABLE_OPTIONS: [&str; 25] = [
    "TABLESPACE",
    "AUTOEXTEND_SIZE",
    "AUTO_INCREMENT",
    "MIN_ROWS",
    "MAX_ROWS",
    "AVG_ROW_LENGTH",
    "PACK_KEYS",
    "STATS_PERSISTENT",
    "STATS_AUTO_RECALC",
    "STATS_SAMPLE_PAGES",
    "CHECKSUM",
    "PAGE_CHECKSUM",
    "DELAY_KEY_WRITE",
    "ROW_FORMAT",
    "TRANSACTIONAL",
    "KEY_BLOCK_SIZE",
    "COMPRESSION",
    "ENCRYPTION",
    "COMMENT",
    "CONNECTION",
    "SECONDARY_ENGINE",
    "ENGINE_ATTRIBUTE",
    "SECONDARY_ENGINE_ATTRIBUTE",
    "DATA DIRECTORY",
    "INDEX DIRECTORY",
];

impl TableDef {
    /// The statement that creates this table, without its database or its triggers.
    ///
    /// It is meant for a utf8mb4 session in UTC with no special quoting in its `sql_mode`. Expressions appear as they
    /// were written, where the server would rewrite them.
    pub fn create_statement(&self, table: &TableName, flavor: Flavor) -> String {
        let mut foreign_keys: Vec<_> = self.foreign_keys.iter().collect();
        foreign_keys.sort_by_key(|foreign_key| &foreign_key.name);
        let elements: Vec<String> = (self.columns.iter().map(|it| self.column_clause(it, flavor)))
            .chain(self.indexes.iter().map(|index| self.index_clause(index, flavor)))
            .chain(self.system_period())
            .chain(foreign_keys.iter().map(|key| self.foreign_key_clause(key, &table.database, flavor)))
            .chain(self.named_checks(table, flavor).iter().map(Check::clause))
            .collect();
        let partitioning = self.partitioning.as_ref().map(|it| partition::clause(it, &self.engine, flavor));
        format!(
            "CREATE TABLE {} (\n  {}\n) {}{}",
            quote_identifier(&table.table),
            elements.join(",\n  "),
            self.options_text(flavor),
            partitioning.unwrap_or_default()
        )
    }

    fn system_period(&self) -> Option<String> {
        let name = |bound| Some(quote_identifier(&self.columns[self.period_column(bound)?].name));
        Some(format!("PERIOD FOR SYSTEM_TIME ({}, {})", name(Generated::ROW_START)?, name(Generated::ROW_END)?))
    }

    fn options_text(&self, flavor: Flavor) -> String {
        let [tablespace, autoextend_size, auto_increment, others @ ..] = TABLE_OPTIONS.map(|name| {
            let value = self.options.get(name)?;
            Some(match name {
                "TABLESPACE" => format!("/*!50100 {name} {value} */"),
                "AUTOEXTEND_SIZE" => format!("/*!80023 {name}={value} */"),
                "ENGINE_ATTRIBUTE" | "SECONDARY_ENGINE_ATTRIBUTE" => format!("/*!80021 {name}={value} */"),
                _ => format!("{name}={value}"),
            })
        });
        let is_implied =
            self.collation.charset() == Charset::Binary || (flavor == Flavor::MySql && is_implied(&self.collation));
        let first = [
            tablespace,
            autoextend_size,
            Some(format!("ENGINE={}", self.engine)),
            auto_increment.filter(|_| self.columns.iter().any(|column| column.auto_increment)),
            Some(format!("DEFAULT CHARSET={}", self.collation.charset())),
            (!is_implied).then(|| format!("COLLATE={}", self.collation)),
        ];
        let engines_own = self.options.iter().filter(|(name, _)| !TABLE_OPTIONS.contains(&name.as_str()));
        let engines_own = engines_own.map(|(name, value)| Some(format!("{}={value}", quote_identifier(name))));
        let versioning = self.versioned.then(|| "WITH SYSTEM VERSIONING".into());
        let is_guess = self.guess != Guess::Nothing || self.columns.iter().any(|it| it.guess != Guess::Nothing);
        let caveat = is_guess.then(|| "/* the collation that it took from its database is a guess */".into());
        join_words(first.into_iter().chain(others).chain(engines_own).chain([versioning, caveat]))
    }
}

/// Whether every version of MySQL takes the character set alone to mean this collation.
fn is_implied(collation: &Collation) -> bool {
    let charset = collation.charset();
    charset != Charset::Utf8mb4 && *collation == charset.default_collation(Flavor::MySql, None)
}

fn join_words(words: impl IntoIterator<Item = Option<String>>) -> String {
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

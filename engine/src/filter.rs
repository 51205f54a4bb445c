//! Choosing tables by name.

use rowback_formats::TableName;
use wildmatch::WildMatch;

use crate::{Error, Result};

const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

/// The tables that `db.name` patterns with `*` pick. The server's own schemas are left out unless named.
#[derive(Clone, Debug, Default)]
pub struct TableFilter {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

#[derive(Clone, Debug)]
struct Pattern {
    database: WildMatch,
    table: WildMatch,
}

impl TableFilter {
    /// With nothing to `include`, every table is.
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let parse = |patterns: &[String]| patterns.iter().map(|text| Pattern::parse(text)).collect::<Result<_>>();
        Ok(Self { include: parse(include)?, exclude: parse(exclude)? })
    }

    pub fn matches(&self, name: &TableName) -> bool {
        let included = if is_system_schema(&name.database) {
            self.include.iter().any(|pattern| pattern.matches(name) && pattern.database.pattern() == name.database)
        } else {
            self.include.is_empty() || self.include.iter().any(|pattern| pattern.matches(name))
        };
        included && !self.exclude.iter().any(|pattern| pattern.matches(name))
    }

    /// Whether it picks every table that `database` could hold.
    pub(crate) fn takes_all_of(&self, database: &str) -> bool {
        let takes_all = |pattern: &Pattern| pattern.database.matches(database) && pattern.table.pattern() == "*";
        !is_system_schema(database)
            && (self.include.is_empty() || self.include.iter().any(takes_all))
            && !self.exclude.iter().any(|pattern| pattern.database.matches(database))
    }

    /// Whether the user asked to keep some tables out.
    pub(crate) fn excludes_any(&self) -> bool {
        !self.exclude.is_empty()
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        match text.split_once('.') {
            Some((database, table)) if !database.is_empty() && !table.is_empty() => {
                Ok(Self { database: WildMatch::new(database), table: WildMatch::new(table) })
            }
            _ => Err(Error::Usage(format!("`{text}` is not of the form db.name; `*` stands for any part of a name"))),
        }
    }

    fn matches(&self, name: &TableName) -> bool {
        self.database.matches(&name.database) && self.table.matches(&name.table)
    }
}

pub(crate) fn is_system_schema(database: &str) -> bool {
    SYSTEM_SCHEMAS.contains(&database)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(include: &[&str], exclude: &[&str]) -> TableFilter {
        let owned = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect::<Vec<_>>();
        TableFilter::new(&owned(include), &owned(exclude)).unwrap()
    }

    #[test]
    fn system_schemas_are_picked_only_by_name() {
        let users = TableName::new("mysql", "user");
        assert!(!filter(&[], &[]).matches(&users));
        assert!(!filter(&["*.*"], &[]).matches(&users));
        assert!(filter(&["mysql.*"], &[]).matches(&users));
    }

    #[test]
    fn an_exclusion_wins_and_leaves_its_database_incomplete() {
        let filter = filter(&["shop.*", "crm.*"], &["shop.log_*"]);
        assert!(filter.matches(&TableName::new("shop", "orders")));
        assert!(!filter.matches(&TableName::new("shop", "log_2027")));
        assert!(!filter.takes_all_of("shop"));
        assert!(filter.takes_all_of("crm"));
    }
}

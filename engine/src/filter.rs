//! Choosing tables by name.

use rowback_formats::{ObjectKind, TableName};
use wildmatch::WildMatch;

use crate::exclusions::Exclusions;
use crate::{Error, Result};

const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

/// The tables that `db.name` patterns with `*` pick. The server's own schemas are left out unless named.
#[derive(Clone, Debug, Default)]
pub struct TableFilter {
    include: Vec<Pattern>,
    pub(crate) exclusions: Exclusions,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern {
    pub database: WildMatch,
    pub table: WildMatch,
}

impl TableFilter {
    /// With nothing to `include`, every table is.
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let include = include.iter().map(|text| Pattern::parse(text)).collect::<Result<_>>()?;
        Ok(Self { include, exclusions: Exclusions::new(exclude, &[])? })
    }

    /// Also keeps the values of the `db.table.column` patterns out of what an ingest or a snapshot stores.
    pub fn without_columns(self, columns: &[String]) -> Result<Self> {
        self.excluding(&Exclusions::new(&[], columns)?)
    }

    pub(crate) fn excluding(self, more: &Exclusions) -> Result<Self> {
        Ok(Self { exclusions: self.exclusions.union(more)?, ..self })
    }

    /// The patterns to include, as [`Self::new`] takes them.
    pub(crate) fn included(&self) -> Vec<String> {
        self.include.iter().map(Pattern::text).collect()
    }

    /// With `patterns` to include, unless it has some of its own.
    pub(crate) fn naming(&self, patterns: &[String]) -> Result<Self> {
        let include = if self.include.is_empty() { Self::new(patterns, &[])?.include } else { self.include.clone() };
        Ok(Self { include, exclusions: self.exclusions.clone() })
    }

    /// What a follower takes after one that took `earlier`. `*.*` is the same as having had no pattern.
    pub(crate) fn or_including(&self, earlier: &[String]) -> Result<Self> {
        match self.included() == ["*.*"] {
            true => Ok(Self { include: Vec::new(), exclusions: self.exclusions.clone() }),
            false => self.naming(earlier),
        }
    }

    pub fn matches(&self, name: &TableName) -> bool {
        let included = if is_system_schema(&name.database) {
            self.include.iter().any(|pattern| pattern.matches(name) && pattern.database.pattern() == name.database)
        } else {
            self.include.is_empty() || self.include.iter().any(|pattern| pattern.matches(name))
        };
        included && !self.exclusions.has_table(name)
    }

    /// A pattern to include that picks none of `names`. An empty table's name stands for a database as a whole.
    pub(crate) fn idle_pattern(&self, names: &[TableName]) -> Option<String> {
        self.include.iter().find(|pattern| !names.iter().any(|name| pattern.matches(name))).map(Pattern::text)
    }

    /// Whether it picks every table that `database` could hold.
    pub(crate) fn takes_all_of(&self, database: &str) -> bool {
        let takes_all = |pattern: &Pattern| pattern.database.matches(database) && pattern.table.pattern() == "*";
        !is_system_schema(database)
            && (self.include.is_empty() || self.include.iter().any(takes_all))
            && !self.exclusions.may_have_table_in(database)
    }

    pub(crate) fn takes_everything(&self) -> bool {
        self.include.is_empty() && self.exclusions.is_empty()
    }

    /// A view is picked like a table, and a routine or an event with its database.
    pub fn takes_object(&self, kind: ObjectKind, name: &TableName) -> bool {
        self.matches(&TableName::new(&name.database, if kind == ObjectKind::View { &name.table } else { "" }))
    }
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match text.split_once('.') {
            Some((_, table)) if table.split_once(',').is_some_and(|(_, rest)| rest.contains('.')) => {
                Err(Error::Usage(format!(
                    "`{text}` is a list; give the flag once for each name, and `?` for a comma that is part of one"
                )))
            }
            Some((database, table)) if !database.is_empty() && !table.is_empty() => {
                Ok(Self { database: WildMatch::new(database), table: WildMatch::new(table) })
            }
            _ => Err(Error::Usage(format!("`{text}` is not of the form db.name; `*` stands for any part of a name"))),
        }
    }

    fn text(&self) -> String {
        format!("{}.{}", self.database.pattern(), self.table.pattern())
    }

    pub(crate) fn matches(&self, name: &TableName) -> bool {
        self.database.matches(&name.database) && self.table.matches(&name.table)
    }
}

pub(crate) fn is_system_schema(database: &str) -> bool {
    SYSTEM_SCHEMAS.contains(&database)
}

/// Whether the server or its host made the table. People also put tables of their own in the `mysql` schema.
pub(crate) fn is_servers_own(name: &TableName) -> bool {
    const OWN_TABLES: &str = "component db engine_cost event func global_grants default_roles password_history plugin \
        proc role_edges roles_mapping server_cost servers transaction_registry user *_log *_priv *_stats \
        *_health_check gtid_* heartbeat help_* ndb_* rds_* replication_* slave_* time_zone*";
    let is_listed = || OWN_TABLES.split(' ').any(|pattern| WildMatch::new(pattern).matches(&name.table));
    is_system_schema(&name.database) && (name.database != "mysql" || is_listed())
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

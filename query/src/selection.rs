//! Which tables, columns and rows a command's patterns and conditions pick.

use std::collections::HashSet;

use rowback_engine::{Source, TableFilter};
use rowback_formats::TableName;
use wildmatch::WildMatch;

use crate::{Error, Result};

pub(crate) struct Selection {
    pub(crate) tables: TableFilter,
    takes_all: bool,
    /// Picks what is left out by name.
    excluded: Option<TableFilter>,
    excluded_columns: Vec<Scoped>,
    conditions: Vec<Scoped>,
}

/// A column's pattern or a condition, and the tables that it is meant for.
struct Scoped {
    /// `None` for all.
    tables: Option<TableFilter>,
    subject: String,
    as_written: String,
}

impl Selection {
    pub(crate) fn new(
        tables: &[String],
        exclude_tables: &[String],
        exclude_columns: &[String],
        conditions: &[String],
    ) -> Result<Self> {
        let column = |text: &String| match text.rsplit_once('.').filter(|(table, _)| table.contains('.')) {
            Some((table, column)) => Scoped::new(text, Some(table), &column.to_lowercase()),
            None => Err(Error::Usage(format!("'{text}' is not database.table.column"))),
        };
        let condition = |text: &String| {
            let (table, expression) = split_condition(text);
            Scoped::new(text, table, expression)
        };
        Ok(Self {
            tables: TableFilter::new(tables, exclude_tables)?,
            takes_all: tables.is_empty() && exclude_tables.is_empty(),
            excluded: TableFilter::new(exclude_tables, &[]).ok().filter(|_| !exclude_tables.is_empty()),
            excluded_columns: exclude_columns.iter().map(column).collect::<Result<_>>()?,
            conditions: conditions.iter().map(condition).collect::<Result<_>>()?,
        })
    }

    /// Also one of the server's own, if no pattern is given.
    pub(crate) fn takes(&self, table: &TableName) -> bool {
        self.takes_all || self.tables.matches(table)
    }

    pub(crate) fn leaves_out(&self, table: &TableName) -> bool {
        self.excluded.as_ref().is_some_and(|excluded| excluded.matches(table))
    }

    pub(crate) fn conditions(&self, table: &TableName) -> Vec<String> {
        self.conditions.iter().filter(|scoped| scoped.covers(table)).map(|scoped| scoped.subject.clone()).collect()
    }

    pub(crate) fn excludes(&self, table: &TableName, column: &str) -> bool {
        self.excluded_columns.iter().any(|scoped| scoped.names(table, column))
    }

    /// A mistyped name must not let out the rows or the column that it was meant to keep in.
    pub(crate) fn check_all_used<'a>(
        &self,
        columns: impl Iterator<Item = (&'a TableName, &'a str)> + Clone,
    ) -> Result<()> {
        let idle_condition =
            self.conditions.iter().find(|scoped| !columns.clone().any(|(table, _)| scoped.covers(table)));
        let is_idle = |scoped: &&Scoped| !columns.clone().any(|(table, column)| scoped.names(table, column));
        match idle_condition.or_else(|| self.excluded_columns.iter().find(is_idle)) {
            Some(idle) => Err(Error::Failed(format!("'{}' names nothing that is picked", idle.as_written))),
            None => Ok(()),
        }
    }
}

/// A mistyped name must not let a command write, replace or give out the table that it was meant to spare. A pattern may
/// well match nothing.
pub(crate) fn check_spared(exclude_tables: &[String], source: &Source) -> Result<()> {
    let plain = exclude_tables.iter().filter(|text| !text.contains(['*', '?'])).filter_map(|text| text.split_once('.'));
    let mut doubted = Vec::from_iter(plain.map(|(database, table)| TableName::new(database, table)));
    doubted.retain(|name| TableFilter::default().matches(name) && !source.excludes(name));
    if doubted.is_empty() {
        return Ok(());
    }
    let objects = source.objects(source.latest())?.into_iter().map(|(_, name, _)| name);
    let known: HashSet<_> = source.past_definitions()?.into_iter().map(|(name, _)| name).chain(objects).collect();
    match doubted.iter().find(|name| !known.contains(&source.stored_table_name(name))) {
        Some(name) => Err(Error::Usage(format!(
            "--exclude-table {name} names no table that the archive has ever had\n  try:   rowback status, for their names"
        ))),
        None => Ok(()),
    }
}

impl Scoped {
    fn new(as_written: &str, tables: Option<&str>, subject: &str) -> Result<Self> {
        let tables = tables.map(|pattern| TableFilter::new(&[pattern.to_owned()], &[])).transpose()?;
        Ok(Self { tables, subject: subject.to_owned(), as_written: as_written.to_owned() })
    }

    fn covers(&self, table: &TableName) -> bool {
        self.tables.as_ref().is_none_or(|tables| tables.matches(table))
    }

    fn names(&self, table: &TableName, column: &str) -> bool {
        self.covers(table) && WildMatch::new(&self.subject).matches(&column.to_lowercase())
    }
}

/// In an expression, a colon can only stand inside quotes.
fn split_condition(text: &str) -> (Option<&str>, &str) {
    match text.split_once(':') {
        Some((table, expression)) if !table.contains(['\'', '"', '`']) => (Some(table.trim()), expression),
        _ => (None, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_a_literal_names_no_table() {
        assert_eq!(split_condition("shop.o*: at > '10:00'"), (Some("shop.o*"), " at > '10:00'"));
        assert_eq!(split_condition("o.at > '10:00'"), (None, "o.at > '10:00'"));
    }

    #[test]
    fn a_mistyped_column_is_an_error() {
        let table = TableName::new("shop", "users");
        let check = |pattern: &str| {
            Selection::new(&[], &[], &[pattern.into()], &[])?.check_all_used([(&table, "Password")].into_iter())
        };
        assert!(check("shop.*.pass*").is_ok());
        assert!(check("shop.users.pasword").is_err());
    }
}

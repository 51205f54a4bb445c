//! Which tables, columns and rows an export's patterns and conditions pick.

use rowback_engine::TableFilter;
use rowback_formats::TableName;
use wildmatch::WildMatch;

use super::{ExportFormat, ExportOptions};
use crate::{Error, Result};

pub(super) struct Selection {
    pub(super) tables: TableFilter,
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
    pub(super) fn new(options: &ExportOptions) -> Result<Self> {
        if options.format == ExportFormat::Sql && !options.exclude_columns.is_empty() {
            return Err(Error::Usage("--exclude-column is for Parquet and CSV: SQL restores whole rows".into()));
        }
        let column = |text: &String| match text.rsplit_once('.').filter(|(table, _)| table.contains('.')) {
            Some((table, column)) => Scoped::new(text, Some(table), &column.to_lowercase()),
            None => Err(Error::Usage(format!("'{text}' is not database.table.column"))),
        };
        let condition = |text: &String| {
            let (table, expression) = split_condition(text);
            Scoped::new(text, table, expression)
        };
        Ok(Self {
            tables: TableFilter::new(&options.tables, &options.exclude_tables)?,
            excluded_columns: options.exclude_columns.iter().map(column).collect::<Result<_>>()?,
            conditions: options.conditions.iter().map(condition).collect::<Result<_>>()?,
        })
    }

    pub(super) fn conditions(&self, table: &TableName) -> Vec<String> {
        self.conditions.iter().filter(|scoped| scoped.covers(table)).map(|scoped| scoped.subject.clone()).collect()
    }

    pub(super) fn excludes(&self, table: &TableName, column: &str) -> bool {
        self.excluded_columns.iter().any(|scoped| scoped.names(table, column))
    }

    /// A mistyped name must not let out the rows or the column that it was meant to keep in.
    pub(super) fn check_all_used<'a>(
        &self,
        columns: impl Iterator<Item = (&'a TableName, &'a str)> + Clone,
    ) -> Result<()> {
        let idle_condition =
            self.conditions.iter().find(|scoped| !columns.clone().any(|(table, _)| scoped.covers(table)));
        let is_idle = |scoped: &&Scoped| !columns.clone().any(|(table, column)| scoped.names(table, column));
        match idle_condition.or_else(|| self.excluded_columns.iter().find(is_idle)) {
            Some(idle) => Err(Error::Failed(format!("'{}' names nothing that is being exported", idle.as_written))),
            None => Ok(()),
        }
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
            let options =
                ExportOptions { exclude_columns: vec![pattern.into()], ..ExportOptions::new(ExportFormat::Csv) };
            Selection::new(&options)?.check_all_used([(&table, "Password")].into_iter())
        };
        assert!(check("shop.*.pass*").is_ok());
        assert!(check("shop.users.pasword").is_err());
    }
}

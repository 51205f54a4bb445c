//! What a source keeps out of the archive. It is part of the source's record, so no later command can forget it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowback_formats::{Column, TableDef, TableName};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::catalog::{may_be_cut, stem_of_work, stems_of_helper};
use crate::filter::Pattern;
use crate::{Error, Result};

/// Patterns of tables, `db.name`, and of columns, `db.table.column`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Written", try_from = "Written")]
pub(crate) struct Exclusions {
    written: Written,
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Written {
    tables: BTreeSet<String>,
    columns: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    pub text: String,
    tables: Pattern,
    /// The same in lower case, which is how a server that folds names has what the user typed.
    folded: Pattern,
    /// In lower case. `None` for all of the table.
    column: Option<WildMatch>,
}

impl Exclusions {
    pub(crate) fn new(tables: &[String], columns: &[String]) -> Result<Self> {
        Written { tables: tables.iter().cloned().collect(), columns: columns.iter().cloned().collect() }.try_into()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub(crate) fn union(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (&self.written, &other.written);
        Written { tables: &ours.tables | &theirs.tables, columns: &ours.columns | &theirs.columns }.try_into()
    }

    /// Also keeps out one table, or one column of it.
    pub(crate) fn extend(&mut self, table: &TableName, column: Option<&str>) -> Result<()> {
        // In a pattern, only the table's part can have a dot of its own, and not after a comma. A star would be any name.
        let name = format!("{}.{}", table.database.replace(['.', '*'], "?"), table.table.replace([',', '*'], "?"));
        let more = match column {
            Some(column) => Self::new(&[], &[format!("{name}.{}", column.replace(['.', '*'], "?"))])?,
            None => Self::new(&[name], &[])?,
        };
        *self = self.union(&more)?;
        Ok(())
    }

    /// The rules that `other` lacks.
    pub(crate) fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Rule> {
        self.rules.iter().filter(|rule| !other.rules.contains(rule))
    }

    pub(crate) fn has_table(&self, name: &TableName) -> bool {
        self.rules.iter().any(|rule| rule.is_of_tables() && rule.covers(name))
    }

    pub(crate) fn has_column(&self, table: &TableName, column: &Column) -> bool {
        self.rules.iter().any(|rule| rule.names(table, column))
    }

    pub(crate) fn may_have_table_in(&self, database: &str) -> bool {
        self.rules.iter().any(|rule| {
            rule.is_of_tables() && [&rule.tables, &rule.folded].iter().any(|tables| tables.database.matches(database))
        })
    }

    /// Whether a table of this name is kept out, or may have a column that is.
    pub(crate) fn may_concern(&self, name: &TableName) -> bool {
        self.rules.iter().any(|rule| rule.covers(name))
    }

    /// Whether a word of a statement is the most telling part of some rule's name.
    pub(crate) fn are_hinted_at_by(&self, word: &str) -> bool {
        self.rules.iter().any(|rule| {
            let parts = [Some(&rule.tables.table), rule.column.as_ref(), Some(&rule.tables.database)];
            parts.into_iter().flatten().find(|part| part.pattern() != "*").is_none_or(|part| part.matches(word))
        })
    }

    /// Marks the columns that are kept out, and those that the server computes from them.
    pub(crate) fn mark(&self, name: &TableName, def: &mut Arc<TableDef>) {
        let kept_out = def.with_derived(|column| column.excluded || self.has_column(name, column));
        let unmarked: Vec<_> = kept_out.iter().filter(|it| !it.excluded).filter_map(|it| def.position(it.id)).collect();
        for position in unmarked {
            Arc::make_mut(def).columns[position].excluded = true;
        }
    }

    /// A cause that may quote a dump, without the quotation if that could show what is kept out.
    pub(crate) fn unquote(&self, cause: String) -> String {
        let quotation = [" `", ": the value "].iter().filter_map(|opening| cause.find(opening)).min();
        quotation.filter(|_| !self.is_empty()).map(|start| format!("{} …", &cause[..start])).unwrap_or(cause)
    }
}

impl Rule {
    pub(crate) fn is_of_tables(&self) -> bool {
        self.column.is_none()
    }

    /// The note on a rule that covers no table.
    pub(crate) fn idle_table(&self) -> String {
        format!("the exclusion {} names no table so far, and keeps nothing out", self.text)
    }

    /// The note on a rule that names no column. For a table that is known and named in full, that is a typing slip and
    /// an error, as what the rule was meant to keep out would be stored for good.
    pub(crate) fn judge_idle_column(&self, is_table_known: bool) -> Result<String> {
        let has_wildcard = [&self.tables.database, &self.tables.table].iter().any(|part| part.pattern().contains('*'));
        match is_table_known && !has_wildcard {
            true => Err(Error::Usage(format!("--exclude-column {} names none of that table's columns", self.text))),
            false => Ok(format!("--exclude-column {} names no column so far", self.text)),
        }
    }

    /// Also the copies that an online schema change or a restore makes of its tables.
    pub(crate) fn covers(&self, name: &TableName) -> bool {
        let stems = stems_of_helper(name).into_iter().map(|stem| (stem, may_be_cut(name)));
        let stems = Vec::from_iter(stems.chain(stem_of_work(name)));
        [&self.tables, &self.folded].into_iter().any(|tables| {
            let starts_with = |stem: &TableName| {
                tables.database.matches(&stem.database) && tables.table.pattern().starts_with(&stem.table)
            };
            tables.matches(name)
                || stems.iter().any(|(stem, may_be_cut)| tables.matches(stem) || *may_be_cut && starts_with(stem))
        })
    }

    /// Whether it keeps out the table, or any of its columns.
    pub(crate) fn applies_to(&self, table: &TableName, def: Option<&TableDef>) -> bool {
        let mut columns = def.iter().flat_map(|def| &def.columns);
        self.is_of_tables() && self.covers(table) || columns.any(|column| self.names(table, column))
    }

    fn names(&self, table: &TableName, column: &Column) -> bool {
        self.column.as_ref().is_some_and(|pattern| self.covers(table) && pattern.matches(&column.name.to_lowercase()))
    }
}

impl From<Exclusions> for Written {
    fn from(exclusions: Exclusions) -> Self {
        exclusions.written
    }
}

impl TryFrom<Written> for Exclusions {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        let table = |text: &String| {
            Ok(Rule {
                text: text.clone(),
                tables: Pattern::parse(text)?,
                folded: Pattern::parse(&text.to_lowercase())?,
                column: None,
            })
        };
        let column = |text: &String| {
            let parts = text.rsplit_once('.').filter(|(_, column)| !column.is_empty());
            let parts = parts.and_then(|(tables, column)| {
                Some((Pattern::parse(tables).ok()?, Pattern::parse(&tables.to_lowercase()).ok()?, column))
            });
            let (tables, folded, column) = parts.ok_or_else(|| {
                Error::Usage(format!("`{text}` is not of the form db.table.column; `*` stands for any part of a name"))
            })?;
            Ok(Rule { text: text.clone(), tables, folded, column: Some(WildMatch::new(&column.to_lowercase())) })
        };
        let rules =
            written.tables.iter().map(table).chain(written.columns.iter().map(column)).collect::<Result<_>>()?;
        Ok(Self { written, rules })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_also_keeps_out_every_copy_that_an_online_schema_change_makes() {
        let exclusions = Exclusions::new(&["d.users".into(), format!("d.{}", "x".repeat(64))], &[]).unwrap();
        let has = |table: &str| exclusions.has_table(&TableName::new("d", table));
        let cut = format!("_{}_gho", "x".repeat(59));
        assert!(["_users_new", "__users_new", "___users_old", "_users_20270102142526_del", &cut].into_iter().all(has));
        assert!(!["users_new", "_user_new", "_users_2027_del", "_xx_gho"].into_iter().any(has));
    }

    #[test]
    fn a_name_with_a_star_is_not_taken_for_every_name() {
        let mut exclusions = Exclusions::default();
        exclusions.extend(&TableName::new("d", "*"), None).unwrap();
        assert_eq!(["*", "other"].map(|table| exclusions.has_table(&TableName::new("d", table))), [true, false]);
    }

    #[test]
    fn a_rule_also_keeps_out_the_name_that_a_folding_server_gives_its_table() {
        let exclusions = Exclusions::new(&["Shop.Users".into()], &[]).unwrap();
        let covered = [("Shop", "Users"), ("shop", "users"), ("shop", "USERS")];
        assert_eq!(
            covered.map(|(database, table)| exclusions.has_table(&TableName::new(database, table))),
            [true, true, false]
        );
    }
}

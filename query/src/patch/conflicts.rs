//! The rows that have been changed again, counted, and listed as CSV.

use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};

use super::Layout;
use crate::{Error, Result, abridged};

/// How many a message quotes.
const QUOTED: usize = 5;
const QUOTED_CHARS: usize = 60;
const HEADER: [&str; 8] = ["table", "key", "column", "before", "after", "now", "later_statement", "cause"];

/// Names are quoted and values are SQL literals, so no field is taken for a formula.
#[derive(Clone, Debug)]
pub(crate) struct Conflict {
    pub(crate) table: String,
    pub(crate) key: String,
    /// `None` where it is about the whole row.
    pub(crate) column: Option<String>,
    /// Before the statement, after it, and now. Empty where there is no row.
    pub(crate) values: [String; 3],
    pub(crate) later: Option<String>,
    pub(crate) cause: String,
}

#[derive(Default)]
pub(crate) struct Conflicts {
    pub(crate) count: u64,
    first: Vec<Conflict>,
    file: Option<(PathBuf, csv::Writer<File>)>,
}

impl Conflict {
    /// `key` has a literal for each column by which the table's rows are found.
    pub(crate) fn of_row(layout: &Layout, key: impl Iterator<Item = String>, cause: String) -> Self {
        let names = layout.identifying().iter().map(|position| quote_identifier(&layout.def.columns[*position].name));
        let key = names.zip(key).map(|(name, value)| format!("{name} = {value}")).join(" AND ");
        Self { table: quote_table(&layout.name), key, column: None, values: Default::default(), later: None, cause }
    }

    fn describe(&self) -> String {
        let short = |text: &String| if text.is_empty() { "nothing".into() } else { abridged(text, QUOTED_CHARS) };
        let ([before, after, now], later) =
            (self.values.each_ref().map(short), self.later.iter().map(|id| format!(", by {id}")));
        let between = if self.values[1].is_empty() { String::new() } else { format!(" became {after},") };
        let values =
            self.column.iter().map(|name| format!(": {} was {before},{between} and is {now}", quote_identifier(name)));
        format!("{} where {}{} ({}{})", self.table, short(&self.key), values.format(""), self.cause, later.format(""))
    }
}

impl Conflicts {
    pub(crate) fn listed_in(path: Option<&Path>) -> Result<Self> {
        let mut conflicts = Self::default();
        if let Some(path) = path {
            let file = crate::private::create(path).map_err(|error| Error::unwritable(path, error))?;
            conflicts.file = Some((path.into(), csv::Writer::from_writer(file)));
        }
        conflicts.write(HEADER).map(|()| conflicts)
    }

    pub(crate) fn add(&mut self, conflict: &Conflict) -> Result<()> {
        self.count += 1;
        self.first.extend((self.first.len() < QUOTED).then(|| conflict.clone()));
        let Conflict { table, key, column, values: [before, after, now], later, cause } = conflict;
        let column = column.as_deref().map(quote_identifier).unwrap_or_default();
        self.write([table, key, &column, before, after, now, later.as_deref().unwrap_or_default(), cause])
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.file
            .iter_mut()
            .try_for_each(|(path, writer)| writer.flush().map_err(|error| Error::unwritable(path, error)))
    }

    /// A count, what `became` of them, and the first few.
    pub(crate) fn describe(&self, became: &str) -> String {
        let first =
            self.first.iter().map(|conflict| format!("\n  {}", conflict.describe().replace(char::is_control, " ")));
        let listing = self.file.iter().map(|(path, _)| format!("; {} lists all", path.display())).join("");
        format!(
            "{} conflict{} {became}{listing}:{}",
            self.count,
            if self.count == 1 { "" } else { "s" },
            first.format("")
        )
    }

    fn write(&mut self, fields: [&str; 8]) -> Result<()> {
        self.file
            .iter_mut()
            .try_for_each(|(path, writer)| writer.write_record(fields).map_err(|error| Error::unwritable(path, error)))
    }
}

//! The databases and tables that a file has defined so far.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::provenance::Author;
use super::{DumpProblem, DumpedDatabase, DumpedTable};
use crate::ddl::{Alter, Altered, Context, CreateBody, RowEffect};
use crate::{Collation, Column, ColumnDefault, TableDef, TableName};

#[derive(Default)]
pub(super) struct Catalog {
    databases: BTreeMap<String, DumpedDatabase>,
    pub(super) tables: Vec<Table>,
    live: HashMap<TableName, usize>,
    /// How many of the tables came before this file.
    earlier_tables: usize,
}

pub(super) struct Table {
    pub(super) dumped: DumpedTable,
    author: Author,
    /// Whether its definition came from elsewhere.
    pub(super) is_borrowed: bool,
    /// Whether the file has come to the table's data, be that no rows.
    pub(super) has_data_section: bool,
    pub(super) has_rows: bool,
    /// The number of the dump that gave its rows.
    pub(super) filled_by: Option<usize>,
    /// The next AUTO_INCREMENT value, where it is certain.
    pub(super) next_id: Option<u64>,
}

impl Table {
    /// The first cause is the one reported.
    pub(super) fn mark_unknown(&mut self, cause: impl Into<String>) {
        self.dumped.rows_unknown.get_or_insert_with(|| cause.into());
    }

    pub(super) fn is_known_empty(&self) -> bool {
        !self.has_rows && self.dumped.rows_unknown.is_none()
    }
}

impl Catalog {
    pub(super) fn database(&mut self, name: &str) -> &mut DumpedDatabase {
        let new = || DumpedDatabase { name: name.to_owned(), collation: None, whole: false };
        self.databases.entry(name.to_owned()).or_insert_with(new)
    }

    pub(super) fn drop_database(&mut self, name: &str) {
        self.databases.remove(name);
        for (_, index) in self.live.extract_if(|table, _| table.database == name) {
            self.tables[index].dumped.dropped = true;
        }
    }

    pub(super) fn find(&self, name: &TableName) -> Option<usize> {
        self.live.get(name).copied()
    }

    pub(super) fn require(&self, name: &TableName) -> Result<usize, DumpProblem> {
        self.find(name).ok_or_else(|| match name.database.as_str() {
            "" => DumpProblem::NoDatabase,
            _ => DumpProblem::UndefinedTable(name.clone().into()),
        })
    }

    pub(super) fn create(
        &mut self,
        name: TableName,
        body: &CreateBody,
        context: &Context,
        author: Author,
    ) -> Result<(), DumpProblem> {
        let collation = self.collation_of(&name, context);
        let built = match body {
            CreateBody::Definition(definition) => {
                definition.build(&name, &collation, context).map_err(|error| error.to_string())
            }
            CreateBody::Unsupported(error) => Err(error.to_string()),
            CreateBody::Like(model) => Some(self.tables[self.require(model)?].dumped.def.like())
                .filter(|def| !def.columns.is_empty())
                .ok_or_else(|| format!("it is copied from {model}")),
        };
        if self.find(&name).is_some_and(|index| self.tables[index].is_borrowed) {
            self.drop_table(&name);
        }
        let (def, failure) = match built {
            Ok(def) => (def, None),
            Err(cause) => (TableDef::new(Vec::new(), collation), Some(format!("its definition is not known: {cause}"))),
        };
        let first_id = def.options.get("AUTO_INCREMENT").map_or(Some(1), |number| number.parse().ok());
        let table = self.add(name, Arc::new(def), author)?;
        (table.dumped.rows_unknown, table.next_id) = (failure, first_id.map(|id: u64| id.max(1)));
        Ok(())
    }

    pub(super) fn borrow(&mut self, name: TableName, def: Arc<TableDef>) {
        if let Ok(table) = self.add(name, def, Author::Dump) {
            (table.is_borrowed, table.next_id) = (true, None);
        }
        self.earlier_tables = self.tables.len();
    }

    /// `keeps_zero_ids` is whether `sql_mode` has NO_AUTO_VALUE_ON_ZERO.
    pub(super) fn alter(
        &mut self,
        name: &TableName,
        alter: &Alter,
        context: &Context,
        keeps_zero_ids: bool,
    ) -> Result<(), DumpProblem> {
        let (index, collation) = (self.require(name)?, self.collation_of(name, context));
        let table = &mut self.tables[index];
        let altered = match alter.apply(name, &table.dumped.def, &collation, context) {
            Ok(altered) => altered,
            Err(error) => {
                table.mark_unknown(format!("its definition after an ALTER TABLE is not known: {error}"));
                table.dumped.def = Arc::new(TableDef::new(Vec::new(), collation));
                return Ok(());
            }
        };
        if let Some(cause) = row_change(&table.dumped.def, &altered, keeps_zero_ids).filter(|_| table.has_rows) {
            table.mark_unknown(format!("an ALTER TABLE changes them: {cause}"));
        }
        let counter = |def: &TableDef| {
            let column = def.columns.iter().find(|column| column.auto_increment).map(|column| column.id);
            (column.filter(|_| table.has_rows), def.options.get("AUTO_INCREMENT").cloned())
        };
        if counter(&altered.def) != counter(&table.dumped.def) {
            table.next_id = None;
        }
        table.dumped.def = Arc::new(altered.def);
        Ok(())
    }

    pub(super) fn rename(&mut self, from: &TableName, to: TableName) -> Result<(), DumpProblem> {
        let index = self.require(from)?;
        self.live.remove(from);
        self.claim(&to, index)?;
        let table = &mut self.tables[index].dumped;
        table.def = Arc::new(table.def.renamed(from, &to));
        table.name = to;
        Ok(())
    }

    pub(super) fn drop_table(&mut self, name: &TableName) {
        if let Some(index) = self.live.remove(name) {
            self.tables[index].dumped.dropped = true;
        }
    }

    /// The rows already handed out stay with the old entry.
    pub(super) fn truncate(&mut self, name: TableName) -> Result<(), DumpProblem> {
        let old = self.tables[self.require(&name)?].dumped.def.clone();
        if !old.columns.is_empty() {
            self.drop_table(&name);
            self.add(name, old, Author::Unknown)?;
        }
        Ok(())
    }

    pub(super) fn drop_trigger(&mut self, database: &str, name: &str) {
        for table in
            self.tables.iter_mut().map(|table| &mut table.dumped).filter(|table| table.name.database == database)
        {
            if let Some(at) = table.def.triggers.iter().position(|trigger| trigger.name == name) {
                Arc::make_mut(&mut table.def).triggers.remove(at);
            }
        }
    }

    /// A compact dump marks no data, so there an empty table shows only by the others' rows.
    pub(super) fn end_file(&mut self) {
        let created = &mut self.tables[self.earlier_tables..];
        if created.iter().all(|table| !table.has_data_section) && created.iter().any(|table| table.has_rows) {
            created.iter_mut().for_each(|table| table.has_data_section = true);
        }
        self.earlier_tables = self.tables.len();
    }

    /// `is_of_a_server` is whether the rows are meant to be what some server held at a place in its log.
    pub(super) fn finish(mut self, is_of_a_server: bool) -> (Vec<DumpedDatabase>, Vec<DumpedTable>) {
        const REMOTE_ENGINES: [&str; 5] = ["MRG_MyISAM", "MERGE", "FEDERATED", "SPIDER", "CONNECT"];
        let has_any_rows = self.tables.iter().any(|table| table.has_rows);
        for table in &mut self.tables {
            // mydumper writes no file for an empty table.
            let has_data = table.has_rows || table.has_data_section || table.author == Author::Mydumper && has_any_rows;
            let engine = table.dumped.def.engine.clone();
            if REMOTE_ENGINES.iter().any(|remote| engine.eq_ignore_ascii_case(remote))
                || table.has_rows && engine.eq_ignore_ascii_case("BLACKHOLE")
            {
                table.mark_unknown(format!("a {engine} table holds no rows of its own"));
            } else if !has_data && (table.author != Author::Unknown || is_of_a_server) {
                table.mark_unknown("the dump has only its definition, as with --no-data");
            }
            let is_whole = self.databases.get(&table.dumped.name.database).is_some_and(|database| database.whole);
            table.dumped.dropped |= table.is_borrowed && !has_data && !is_whole;
        }
        let kept = self.tables.iter().filter(|table| !(table.is_borrowed && table.dumped.dropped));
        let used: HashSet<_> = kept.map(|table| &table.dumped.name.database).collect();
        self.databases.retain(|name, database| database.whole || used.contains(name));
        (self.databases.into_values().collect(), self.tables.into_iter().map(|table| table.dumped).collect())
    }

    fn collation_of(&self, name: &TableName, context: &Context) -> Collation {
        let declared = self.databases.get(&name.database).and_then(|database| database.collation.as_ref());
        declared.unwrap_or(&context.server_collation).clone()
    }

    fn add(&mut self, name: TableName, def: Arc<TableDef>, author: Author) -> Result<&mut Table, DumpProblem> {
        let index = self.tables.len();
        self.claim(&name, index)?;
        let dumped = DumpedTable {
            name,
            def,
            dropped: false,
            rows_unknown: None,
            omitted_columns: Vec::new(),
            inexact_columns: Vec::new(),
        };
        self.tables.push(Table {
            dumped,
            author,
            is_borrowed: false,
            has_data_section: false,
            has_rows: false,
            filled_by: None,
            next_id: Some(1),
        });
        Ok(&mut self.tables[index])
    }

    fn claim(&mut self, name: &TableName, index: usize) -> Result<(), DumpProblem> {
        if name.database.is_empty() {
            return Err(DumpProblem::NoDatabase);
        }
        self.database(&name.database);
        match self.live.insert(name.clone(), index) {
            Some(_) => Err(DumpProblem::DuplicateTable(name.clone().into())),
            None => Ok(()),
        }
    }
}

/// How an ALTER TABLE changes the rows that a table already has.
fn row_change<'a>(old: &TableDef, altered: &'a Altered, keeps_zero_ids: bool) -> Option<&'a str> {
    let mut columns = altered.def.columns.iter().map(|column| (old.column(column.id), column));
    if columns.clone().any(|(was, is)| was.is_none() && is.default == Some(ColumnDefault::Now)) {
        return Some("it adds a column that holds the time of loading");
    }
    let forgets_values = altered.unknown_columns.iter().any(|id| old.column(*id).is_some());
    // phpMyAdmin adds AUTO_INCREMENT after the rows, in the mode in which that renumbers none.
    let is_alike = |was: &Column, is: &Column| was.data_type == is.data_type && was.nullable == is.nullable;
    match &altered.rows {
        RowEffect::Kept => None,
        RowEffect::Removed(_) | RowEffect::Exchanged(_) => Some("it empties or exchanges a partition"),
        RowEffect::Converted
            if keeps_zero_ids
                && !forgets_values
                && columns.all(|(was, is)| was.is_none_or(|was| is_alike(was, is))) =>
        {
            None
        }
        RowEffect::Converted => Some("it converts their values"),
        RowEffect::Unknown(cause) | RowEffect::Unidentified(cause) => Some(cause),
    }
}

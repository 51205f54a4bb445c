//! The databases and tables that a file has defined so far.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::held::{Held, Row, UniqueKeys, row_bytes};
use super::provenance::{Author, Moment};
use super::table::Table;
use super::{DumpProblem, DumpedDatabase, DumpedTable, Rows};
use crate::ddl::{Alter, Context, CreateBody};
use crate::schema::same_name;
use crate::{Collation, ForeignKey, TableDef, TableName, ValueError};

/// What a script's rows may weigh in memory before the largest tables' are handed out, and can no longer be changed.
pub(super) const MAX_HELD_BYTES: usize = 64 << 20;
/// The steps that may go into searching and computing rows at once, and how many more each byte of the file earns.
/// That keeps the time linear in the file's length.
const FIRST_EFFORT: usize = 1 << 25;
const EFFORT_PER_BYTE: usize = 2;

#[derive(Default)]
pub(super) struct Catalog {
    databases: BTreeMap<String, DumpedDatabase>,
    pub(super) tables: Vec<Table>,
    live: HashMap<TableName, usize>,
    /// They hide others of the same name, and end with the file.
    pub(super) temporary: HashSet<TableName>,
    /// How many of the tables came before this file.
    earlier_tables: usize,
    /// No less than what the tables hold.
    held_bytes: usize,
    earned_effort: usize,
    spent_effort: Cell<usize>,
}

impl Catalog {
    pub(super) fn database(&mut self, name: &str) -> &mut DumpedDatabase {
        let new = || DumpedDatabase { name: name.to_owned(), collation: None, whole: false };
        self.databases.entry(name.to_owned()).or_insert_with(new)
    }

    /// The name of the database that `name` stands for, which on some servers may be written in another case.
    pub(super) fn spelling_of_database(&self, name: String) -> String {
        let other = || self.databases.keys().find(|other| same_name(other, &name)).cloned();
        (!self.databases.contains_key(&name)).then(other).flatten().unwrap_or(name)
    }

    pub(super) fn declared_collation(&self, database: &str) -> Option<&Collation> {
        self.databases.get(database)?.collation.as_ref()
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

    /// For a statement that fails without the table. If only its case is amiss, the script is for a server that
    /// ignores case, as those on Windows and macOS do.
    pub(super) fn require(&self, name: &TableName) -> Result<usize, DumpProblem> {
        let alike = || self.live().find(|index| self.tables[*index].dumped.name.is_alike(name));
        self.find(name).or_else(alike).ok_or_else(|| match name.database.as_str() {
            "" => DumpProblem::NoDatabase,
            _ => DumpProblem::UndefinedTable(name.clone().into()),
        })
    }

    /// The table that a statement reads or writes by this name, unless that is a temporary one.
    pub(super) fn find_stored(&self, name: &TableName) -> Option<usize> {
        self.require(name).ok().filter(|_| !self.temporary.contains(name))
    }

    pub(super) fn live(&self) -> impl Iterator<Item = usize> {
        (0..self.tables.len()).filter(|index| !self.tables[*index].dumped.dropped)
    }

    pub(super) fn earn_effort(&mut self, input_bytes: usize) {
        self.earned_effort += input_bytes * EFFORT_PER_BYTE;
    }

    /// `None` if that is more than is left.
    pub(super) fn spend_effort(&self, steps: usize) -> Option<()> {
        let spent = self.spent_effort.get() + steps;
        (spent <= FIRST_EFFORT + self.earned_effort).then(|| self.spent_effort.set(spent))
    }

    pub(super) fn hold(&mut self, index: usize, row: Row, keys: Option<&UniqueKeys>) {
        self.held_bytes += row_bytes(&row);
        self.tables[index].held.add(row, keys);
    }

    /// Puts back a row that was taken to be changed. `None` if the table was given up meanwhile.
    pub(super) fn hold_again(
        &mut self,
        index: usize,
        number: usize,
        row: Row,
        keys: Option<&UniqueKeys>,
    ) -> Option<()> {
        self.held_bytes += row_bytes(&row);
        (!self.tables[index].is_unknown()).then(|| self.tables[index].held.put(number, row, keys))
    }

    /// The numbers of the rows that have one of `row`'s keys. `None` if that cannot be told.
    pub(super) fn duplicates(&mut self, index: usize, row: &Row, keys: &UniqueKeys) -> Option<Vec<usize>> {
        if keys.is_empty() {
            return Some(Vec::new());
        }
        let held = &self.tables[index].held;
        self.spend_effort(if held.has_keys() { 0 } else { held.len() })?;
        self.tables[index].held.duplicates(row, keys)
    }

    /// Hands out the rows of all tables, or of the largest if there are too many.
    pub(super) fn release(&mut self, all: bool) -> Vec<Rows> {
        if self.held_bytes <= if all { 0 } else { MAX_HELD_BYTES } {
            return Vec::new();
        }
        self.tables.iter_mut().filter(|table| table.dumped.dropped).for_each(|table| table.held = Held::default());
        let mut holding: Vec<_> = self.tables.iter().map(|table| table.held.size_bytes()).zip(0..).collect();
        holding.sort_unstable();
        self.held_bytes = holding.iter().map(|(size_bytes, _)| size_bytes).sum();
        let mut released = Vec::new();
        while let Some((size_bytes, index)) =
            holding.pop().filter(|_| self.held_bytes > if all { 0 } else { MAX_HELD_BYTES / 2 })
        {
            let table: &mut Table = &mut self.tables[index];
            released.push(Rows::stored(index, &table.dumped, table.held.release(), size_bytes));
            self.held_bytes -= size_bytes;
        }
        released
    }

    pub(super) fn create(
        &mut self,
        name: TableName,
        body: &CreateBody,
        context: &Context,
        author: Author,
    ) -> Result<&mut Table, DumpProblem> {
        let collation = self.collation_of(&name, context);
        let built = match body {
            CreateBody::Definition(definition) => {
                let context = Context { is_servers_text: author.prints_values(), ..context.clone() };
                definition.build(&name, &collation, &context).map_err(|error| error.to_string())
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
        Ok(table)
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
        match alter.apply(&table.dumped.name, &table.dumped.def, &collation, context) {
            Ok(altered) => {
                let old = table.dumped.def.clone();
                table.alter(altered, keeps_zero_ids);
                let new = table.dumped.def.clone();
                if new.renames_columns_of(&old) {
                    self.edit_references_to(index, |key| key.follow_renamed_columns(&old, &new));
                }
            }
            Err(error) => {
                table.mark_unknown(format!("its definition after an ALTER TABLE is not known: {error}"));
                table.dumped.def = Arc::new(TableDef::new(Vec::new(), collation));
            }
        }
        Ok(())
    }

    pub(super) fn rename(&mut self, from: &TableName, to: TableName) -> Result<(), DumpProblem> {
        let index = self.require(from)?;
        self.edit_references_to(index, |key| key.parent = to.clone());
        self.live.remove(&self.tables[index].dumped.name);
        self.claim(&to, index)?;
        self.tables[index].rename(to);
        Ok(())
    }

    /// Edits the foreign keys by which other tables refer to this one, be that in another case.
    fn edit_references_to(&mut self, index: usize, edit: impl Fn(&mut ForeignKey)) {
        let (parent, live) = (self.tables[index].dumped.name.clone(), &self.live);
        let refers =
            |key: &ForeignKey| key.parent.is_alike(&parent) && live.get(&key.parent).is_none_or(|it| *it == index);
        for table in self.tables.iter_mut().map(|table| &mut table.dumped) {
            if table.name != parent && table.def.foreign_keys.iter().any(refers) {
                Arc::make_mut(&mut table.def).foreign_keys.iter_mut().filter(|key| refers(key)).for_each(&edit);
            }
        }
    }

    pub(super) fn drop_table(&mut self, name: &TableName) {
        if let Some(index) = self.live.remove(name) {
            self.tables[index].dumped.dropped = true;
        }
    }

    /// Takes in a write to a table. With no definition it may be a MERGE table, whose rows are any MyISAM table's.
    pub(super) fn doubt_members_of(&mut self, name: &TableName) {
        if self.find(name).is_some_and(|index| self.tables[index].dumped.def.columns.is_empty()) {
            for table in self.tables.iter_mut().filter(|table| table.dumped.def.engine == "MyISAM") {
                table.mark_unknown(format!("the script writes to {name}, which may be a MERGE table over it"));
            }
        }
    }

    pub(super) fn truncate(&mut self, name: &TableName) -> Result<(), DumpProblem> {
        self.doubt_members_of(name);
        let index = self.require(name)?;
        if !self.tables[index].dumped.def.columns.is_empty() {
            let index = self.empty(index);
            let table = &mut self.tables[index];
            (table.next_id, table.is_edited) = (Some(1), false);
            Arc::make_mut(&mut table.dumped.def).options.remove("AUTO_INCREMENT");
        }
        Ok(())
    }

    /// Gives a table a new entry, and returns that. The rows already handed out stay with the old one.
    pub(super) fn empty(&mut self, index: usize) -> usize {
        let old = &mut self.tables[index];
        let mut new = Table::new(old.dumped.name.clone(), old.dumped.def.clone(), Author::Unknown);
        let keeps_count = ["InnoDB", "MyISAM"].iter().any(|engine| old.dumped.def.engine.eq_ignore_ascii_case(engine));
        (new.dumped.former, new.next_id, new.is_edited) =
            (old.dumped.former.clone(), old.next_id.filter(|_| keeps_count), true);
        (old.dumped.dropped, old.held) = (true, Held::default());
        self.live.insert(new.dumped.name.clone(), self.tables.len());
        self.tables.push(new);
        self.tables.len() - 1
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
        self.temporary.clear();
    }

    /// With a `moment`, the rows are meant to be what some server held at a place in its log.
    /// `has_own_rows` is whether a script gave any, for which a dump of definitions is only where it starts.
    pub(super) fn finish(mut self, moment: &Moment, has_own_rows: bool) -> (Vec<DumpedDatabase>, Vec<DumpedTable>) {
        let has_any_rows = self.tables.iter().any(|table| table.has_rows);
        for table in &mut self.tables {
            // mydumper writes no file for an empty table.
            let has_data = table.has_rows || table.has_data_section || table.author == Author::Mydumper && has_any_rows;
            let def = table.dumped.def.clone();
            let lacks_values = def.columns.iter().any(|column| !column.is_generated() && !table.knows(column));
            let mislabelled =
                def.columns.iter().find(|it| !it.is_generated() && !it.unsure_labels.is_empty() && !table.knows(it));
            if let Some(column) = mislabelled {
                table.mark_unknown(format!("column {}: {}", column.name, ValueError::HiddenLabel));
            } else if *moment != Moment::default() && (table.is_edited || lacks_values) {
                table.mark_unknown("the dump was edited, so they are not those of its position");
            } else if !has_data && (table.author.prints_values() && !has_own_rows || moment.position.is_some()) {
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
        self.declared_collation(&name.database).unwrap_or(&context.server_collation).clone()
    }

    fn add(&mut self, name: TableName, def: Arc<TableDef>, author: Author) -> Result<&mut Table, DumpProblem> {
        let index = self.tables.len();
        self.claim(&name, index)?;
        self.tables.push(Table::new(name, def, author));
        Ok(&mut self.tables[index])
    }

    fn claim(&mut self, name: &TableName, index: usize) -> Result<(), DumpProblem> {
        if name.database.is_empty() {
            return Err(DumpProblem::NoDatabase);
        }
        self.database(&name.database);
        if *self.live.entry(name.clone()).or_insert(index) != index {
            return Err(DumpProblem::DuplicateTable(name.clone().into()));
        }
        Ok(())
    }
}

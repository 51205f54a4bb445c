//! Makes up a server's past: its moments, its log and some dumps.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use itertools::Itertools;
use rand::prelude::*;

use rowback_tests::Binlog;

use crate::binlog::write_statement;
use crate::dump::Dump;
use crate::model::{Cell, Change, Column, DATABASE, Moment, Row, TABLE_NAMES, Table, log_name};

const START_MICROS: i64 = 1_800_000_000_500_000;
const MICROS_PER_MOMENT: i64 = 3_000_000;
/// The last name is kept free, for swaps.
const USED_NAMES: usize = TABLE_NAMES.len() - 1;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    moments: usize,
    /// The most rows that one statement changes.
    bulk_rows: usize,
    text_repeats: usize,
}

impl Size {
    pub(crate) const SMALL: Self = Self { moments: 45, bulk_rows: 25, text_repeats: 1 };
    /// One statement can outgrow the smallest files and buffers that the engine allows.
    pub(crate) const LARGE: Self = Self { moments: 22, bulk_rows: 3000, text_repeats: 120 };

    pub(crate) fn tile_rows(self, random: &mut StdRng) -> Option<usize> {
        random.random_bool(0.85).then(|| random.random_range(self.bulk_rows / 8..self.bulk_rows))
    }
}

pub(crate) struct Story {
    pub size: Size,
    pub moments: Vec<Moment>,
    /// All but the last are closed.
    pub logs: Vec<Vec<u8>>,
    pub dumps: Vec<Dump>,
}

impl Story {
    pub(crate) fn new(random: &mut StdRng, size: Size) -> Self {
        let (tables, changes, moments, logs) = Default::default();
        let log = Binlog::new(0, START_MICROS);
        let mut server = Server { random, size, tables, changes, moments, logs, log, commits: 0, last_id: 0 };
        server.note(false);
        server.ddl(format!("CREATE DATABASE {DATABASE}"));
        while server.moments.len() < size.moments {
            server.step();
        }
        let Server { moments, mut logs, log, .. } = server;
        logs.push(log.bytes);
        let dumps = (0..random.random_range(0..4)).map(|_| {
            let moment = random.random_range(1..moments.len());
            let only = moments[moment].tables.keys().copied().choose(random).filter(|_| random.random_bool(0.25));
            Dump { moment, only }
        });
        let dumps: Vec<_> = dumps.collect();
        println!("{dumps:?}");
        Self { size, moments, logs, dumps }
    }
}

struct Server<'a> {
    random: &'a mut StdRng,
    size: Size,
    tables: BTreeMap<&'static str, Table>,
    changes: Vec<Change>,
    moments: Vec<Moment>,
    logs: Vec<Vec<u8>>,
    log: Binlog,
    commits: u64,
    last_id: u32,
}

impl Server<'_> {
    fn step(&mut self) {
        let free = TABLE_NAMES[..USED_NAMES].iter().filter(|name| !self.tables.contains_key(*name)).choose(self.random);
        let (name, other) = (self.any_table(), self.any_table());
        match (self.random.random_range(0..100), name, free) {
            (_, None, Some(free)) | (0..8, _, Some(free)) => self.create(free),
            (8..11, Some(name), _) => self.remove_rows(name, "DROP"),
            (11..14, Some(name), _) => self.remove_rows(name, "TRUNCATE"),
            (14..18, Some(name), Some(free)) => self.rename(&[(name, free)]),
            (18..22, Some(name), _) if let Some(other) = other.filter(|other| *other != name) => {
                let spare = TABLE_NAMES[USED_NAMES];
                self.rename(&[(name, spare), (other, name), (spare, other)]);
            }
            (22..34, Some(name), _) => self.alter(name),
            (34..42, ..) => self.rotate(),
            _ => self.transaction(),
        }
    }

    fn note(&mut self, is_commit: bool) {
        let moment = Moment {
            file: self.logs.len(),
            offset: self.log.bytes.len(),
            is_commit,
            commits: self.commits,
            time_micros: self.log.time_micros,
            tables: self.tables.clone(),
            changes: mem::take(&mut self.changes),
        };
        println!("  = moment {} at {}", self.moments.len(), moment.position());
        self.moments.push(moment);
        self.log.time_micros += MICROS_PER_MOMENT;
    }

    fn rotate(&mut self) {
        self.log.rotate(&log_name(self.logs.len() + 1));
        let next = Binlog::new(self.commits, self.log.time_micros);
        self.logs.push(mem::replace(&mut self.log, next).bytes);
        self.note(false);
    }

    fn begin(&mut self, sql: &str) {
        self.commits += 1;
        self.log.gtid(self.commits);
        self.log.query(crate::model::DATABASE, sql);
    }

    fn ddl(&mut self, sql: String) {
        print!("{sql}");
        self.begin(&sql);
        self.note(true);
    }

    fn create(&mut self, name: &'static str) {
        let (keys, others) = (self.random.random_range(0..3), self.random.random_range(1..3));
        let columns = (0..keys + others).map(|index| self.new_column(index < keys, &[])).collect();
        let table = Table { id: self.new_id(), columns, rows: Vec::new() };
        let sql = table.create_statement(name);
        self.tables.insert(name, table);
        self.ddl(sql);
    }

    fn remove_rows(&mut self, name: &'static str, verb: &str) {
        let table = self.tables.get_mut(name).unwrap();
        self.changes.extend(table.rows.drain(..).map(|row| Change { table: table.id, old: Some(row), new: None }));
        self.tables.retain(|other, _| verb != "DROP" || *other != name);
        self.ddl(format!("{verb} TABLE {name}"));
    }

    fn rename(&mut self, pairs: &[(&'static str, &'static str)]) {
        for (from, to) in pairs {
            let table = self.tables.remove(from).unwrap();
            self.tables.insert(to, table);
        }
        self.ddl(format!("RENAME TABLE {}", pairs.iter().map(|(from, to)| format!("{from} TO {to}")).join(", ")));
    }

    fn alter(&mut self, name: &'static str) {
        let mut table = self.tables[name].clone();
        let (new, index) = (self.new_column(false, &table.columns), self.random.random_range(0..table.columns.len()));
        let clause = match self.random.random_range(0..3) {
            0 if table.columns.len() > 1 && !table.columns[index].is_key => {
                format!("DROP COLUMN {}", table.columns.remove(index).name)
            }
            1 => format!(
                "RENAME COLUMN {} TO {}",
                mem::replace(&mut table.columns[index].name, new.name.clone()),
                new.name
            ),
            _ => {
                table.rows.iter_mut().for_each(|row| drop(Arc::make_mut(row).insert(new.id, new.default.clone())));
                let is_first = self.random.random_bool(0.3);
                let place = if is_first { "FIRST".into() } else { format!("AFTER {}", table.columns[index].name) };
                let clause = format!("ADD COLUMN {} {place}", new.definition());
                table.columns.insert(if is_first { 0 } else { index + 1 }, new);
                clause
            }
        };
        self.tables.insert(name, table);
        self.ddl(format!("ALTER TABLE {name} {clause}"));
    }

    fn transaction(&mut self) {
        self.begin("BEGIN");
        for _ in 0..self.random.random_range(1..5) {
            let name = self.any_table().unwrap();
            let mut table = self.tables.remove(name).unwrap();
            let changes = self.statement(&mut table);
            if !changes.is_empty() {
                print!("{} changes to {name}; ", changes.len());
                write_statement(&mut self.log, name, &table, &changes);
            }
            self.changes.extend(changes);
            self.tables.insert(name, table);
        }
        self.log.commit();
        self.note(true);
    }

    /// One kind of change or a mixture, on one hot row or on any.
    fn statement(&mut self, table: &mut Table) -> Vec<Change> {
        let most = if self.random.random_bool(0.3) { self.size.bulk_rows } else { 3 };
        let only_kind = self.random.random_bool(0.8).then(|| self.random.random_range(0..10));
        let is_hot = self.random.random_bool(0.25);
        let mut keys: BTreeSet<_> = table.rows.iter().map(|row| table.key_of(row)).collect();
        let mut changes = Vec::new();
        for _ in 0..self.random.random_range(1..=most) {
            let index = if is_hot { 0 } else { self.random.random_range(0..table.rows.len().max(1)) };
            let old = table.rows.get(index).cloned();
            let (old, new) = match (only_kind.unwrap_or_else(|| self.random.random_range(0..10)), old) {
                (0..4, _) | (_, None) => (None, Some(self.new_row(table, None, true))),
                (4..7, Some(old)) => (Some(old.clone()), Some(self.new_row(table, Some(&old), false))),
                (7, Some(old)) => (Some(old.clone()), Some(self.new_row(table, Some(&old), true))),
                (_, old) => (old, None),
            };
            let [old_key, new_key] = [&old, &new].map(|row| row.as_ref().map(|row| table.key_of(row)));
            let is_taken = |key: &Vec<Cell>| !key.is_empty() && keys.contains(key);
            if old == new || (old_key != new_key && new_key.as_ref().is_some_and(is_taken)) {
                continue;
            }
            old_key.inspect(|key| drop(keys.take(key)));
            keys.extend(new_key);
            match (&old, new.clone()) {
                (None, new) => table.rows.extend(new),
                (Some(_), Some(new)) => table.rows[index] = new,
                (Some(_), None) => drop(table.rows.swap_remove(index)),
            }
            changes.push(Change { table: table.id, old, new });
        }
        changes
    }

    fn new_row(&mut self, table: &Table, old: Option<&Row>, with_new_key: bool) -> Row {
        let mut row = old.map(|old| (**old).clone()).unwrap_or_default();
        for column in &table.columns {
            if old.is_none() || ((with_new_key || !column.is_key) && self.random.random_bool(0.6)) {
                row.insert(column.id, self.new_cell(column.is_text, column.is_key));
            }
        }
        Arc::new(row)
    }

    /// Values are few, so that keys come back and rows without a key have twins.
    fn new_cell(&mut self, is_text: bool, is_key: bool) -> Cell {
        let reach = if is_key { self.size.bulk_rows as i32 } else { 2 };
        match self.random.random_range(-reach..=reach) {
            -2 if !is_key => Cell::Null,
            0 if is_text => Cell::Text(String::new()),
            number if is_text => Cell::Text(number.to_string().repeat(self.size.text_repeats)),
            number => Cell::Int(number),
        }
    }

    /// An added column often takes a name that an earlier one gave up.
    fn new_column(&mut self, is_key: bool, beside: &[Column]) -> Column {
        let (id, is_text) = (self.new_id(), self.random.random_bool(0.5));
        let reused = ["x", "y"].into_iter().find(|name| !beside.is_empty() && beside.iter().all(|c| c.name != *name));
        let name = reused.map_or_else(|| format!("c{id}"), String::from);
        Column { id, name, is_text, is_key, default: self.new_cell(is_text, false) }
    }

    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn any_table(&mut self) -> Option<&'static str> {
        self.tables.keys().copied().choose(self.random)
    }
}

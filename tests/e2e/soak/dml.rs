//! Random DML, transactions and session settings.

use rowback_tests::Flavor;

use super::dice::Dice;
use super::schema::{Column, Table};
use super::types::Family;

impl Dice {
    /// One statement, or those of one transaction. `None` if the choice does not suit these tables.
    pub(super) fn work(&mut self, tables: &[Table]) -> Option<Vec<String>> {
        Some(match self.between(0..=99) {
            0..=1 => vec![self.setting()],
            2..=11 => {
                let end = self.one_of(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]);
                [vec!["BEGIN".into()], self.transaction_body(tables)?, vec![end.into()]].concat()
            }
            12..=13 => {
                let (mut statements, id) = self.xa_until_end(tables)?;
                match self.chance(30) {
                    true => statements.push(format!("XA COMMIT {id} ONE PHASE")),
                    false => statements.extend([format!("XA PREPARE {id}"), self.xa_decision(&id)]),
                }
                statements
            }
            _ => vec![self.dml(tables)?],
        })
    }

    /// The statements that prepare an XA transaction, and the one that decides it.
    pub(super) fn prepared_transaction(&mut self, tables: &[Table]) -> Option<(Vec<String>, String)> {
        let (mut statements, id) = self.xa_until_end(tables)?;
        statements.push(format!("XA PREPARE {id}"));
        Some((statements, self.xa_decision(&id)))
    }

    pub(super) fn setting(&mut self) -> String {
        let is_modern = self.flavor.is_modern_mysql();
        let assignment = match self.between(0..=11) {
            0..=3 => format!("binlog_row_image = {}", self.one_of(["FULL", "MINIMAL", "NOBLOB"])),
            4 => format!("foreign_key_checks = {}", self.one_of([0, 1, 1])),
            5 | 6 if is_modern => format!("binlog_row_value_options = '{}'", self.maybe(75, "PARTIAL_JSON")),
            7 if is_modern => format!("binlog_transaction_compression = {}", self.one_of([0, 1])),
            5 | 6 if self.is_mariadb() => format!("GLOBAL log_bin_compress = {}", self.one_of([0, 1])),
            8 if self.flavor != Flavor::Mysql57 => {
                format!("GLOBAL binlog_row_metadata = {}", self.one_of(["FULL", "DEFAULT"]))
            }
            9 if !self.is_mariadb() => format!("binlog_rows_query_log_events = {}", self.one_of([0, 1])),
            10 => format!("time_zone = '{}'", self.one_of(["+00:00", "+05:30", "-11:00"])),
            _ => format!("sql_mode = '{}'", self.one_of(["", "", "NO_AUTO_VALUE_ON_ZERO", "STRICT_TRANS_TABLES"])),
        };
        format!("SET {assignment}")
    }

    /// What a trigger on `table` does to `other`.
    pub(super) fn trigger_body(&mut self, table: &Table, other: &Table) -> Option<String> {
        let assignment = self.assignment("", other)?;
        let condition = self.condition("", other)?;
        (table.name != other.name).then(|| format!("UPDATE {} SET {assignment} WHERE {condition}", other.name))
    }

    fn xa_until_end(&mut self, tables: &[Table]) -> Option<(Vec<String>, String)> {
        let id = format!("'{}'", self.new_name("x"));
        Some((
            [vec![format!("XA START {id}")], self.transaction_body(tables)?, vec![format!("XA END {id}")]].concat(),
            id,
        ))
    }

    fn xa_decision(&mut self, id: &str) -> String {
        format!("XA {} {id}", self.one_of(["COMMIT", "COMMIT", "ROLLBACK"]))
    }

    fn transaction_body(&mut self, tables: &[Table]) -> Option<Vec<String>> {
        let mut statements = (0..self.between(2..=6)).map(|_| self.dml(tables)).collect::<Option<Vec<_>>>()?;
        if self.chance(40) {
            let start = self.between(0..=statements.len() - 1);
            statements.insert(self.between(start + 1..=statements.len()), "ROLLBACK TO s".into());
            statements.insert(start, "SAVEPOINT s".into());
        }
        Some(statements)
    }

    fn dml(&mut self, tables: &[Table]) -> Option<String> {
        let (table, other) = (self.any(tables)?, self.any(tables)?);
        let (name, condition) = (&table.name, self.condition("", table)?);
        let join = format!(
            "{name} a JOIN {} b ON {} AND {}",
            other.name,
            self.condition("a.", table)?,
            self.condition("b.", other)?
        );
        Some(match self.between(0..=39) {
            0..=11 => format!("INSERT IGNORE INTO {}", self.rows(table, 4)),
            12 | 13 => format!("INSERT INTO {}", self.rows(table, 1)),
            14..=16 => format!("REPLACE INTO {}", self.rows(table, 1)),
            17..=19 => {
                format!("INSERT INTO {} ON DUPLICATE KEY UPDATE {}", self.rows(table, 2), self.assignment("", table)?)
            }
            20..=30 => {
                let assignments =
                    (0..self.between(1..=3)).map(|_| self.assignment("", table)).collect::<Option<Vec<_>>>()?;
                format!("UPDATE{} {name} SET {} WHERE {condition}", self.maybe(20, " IGNORE"), assignments.join(", "))
            }
            31 => format!(
                "UPDATE {name} SET {} ORDER BY {} DESC",
                self.assignment("", table)?,
                self.any(table.keys())?.name
            ),
            32..=35 => format!(
                "DELETE{} FROM {name} WHERE {condition}{}",
                self.maybe(20, " IGNORE"),
                self.maybe(30, " LIMIT 1")
            ),
            36 if other.name != *name => {
                format!("UPDATE {join} SET {}, {}", self.assignment("a.", table)?, self.assignment("b.", other)?)
            }
            37 if other.name != *name => format!("DELETE a{} FROM {join}", self.maybe(50, ", b")),
            _ => {
                let columns: Vec<_> = table.writable().map(|column| column.name.as_str()).collect();
                let (columns, verb) = (columns.join(", "), self.one_of(["INSERT IGNORE", "REPLACE"]));
                format!("{verb} INTO {name} ({columns}) SELECT {columns} FROM {name} WHERE {condition} LIMIT 2")
            }
        })
    }

    /// What follows INTO. Some columns are left to their defaults.
    fn rows(&mut self, table: &Table, most: usize) -> String {
        let columns: Vec<&Column> =
            table.writable().filter(|column| self.chance(if column.is_key() { 92 } else { 75 })).collect();
        let rows = self.list(1..=most, |dice| {
            format!("({})", columns.iter().map(|column| dice.value(column)).collect::<Vec<_>>().join(", "))
        });
        let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
        format!("{} ({}) VALUES {rows}", table.name, names.join(", "))
    }

    fn assignment(&mut self, alias: &str, table: &Table) -> Option<String> {
        let column = self.any(table.writable())?;
        let (name, family) = (format!("{alias}{}", column.name), Family::of(&column.data_type));
        let edit = self.edit(&name, family).filter(|_| self.chance(if family == Family::Json { 80 } else { 20 }));
        Some(format!("{name} = {}", edit.unwrap_or_else(|| self.value(column))))
    }

    fn condition(&mut self, alias: &str, table: &Table) -> Option<String> {
        let column = self.any(table.keys())?;
        let operator = if self.chance(4) { self.one_of(["<", ">"]) } else { "=" };
        Some(format!("{alias}{} {operator} {}", column.name, self.key(Family::of(&column.data_type))))
    }
}

//! Random queries on the tables of `queries.sql`, each of which has only one right set of rows.
//!
//! They keep clear of what MySQL 8.4.2 gets wrong or refuses: frames of ROWS over groups, a window beside a ROLLUP or a
//! subquery, an outer column in HAVING, a row or an outer column's match looked for in a derived table, and a frame or a
//! ROLLUP over a derived table, which it may take for a constant.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use self::Kind::{Date, Decimal, Double, General, Integer, Label, Latin, Text, Time};

/// Ends a statement whose rows have only one right order.
pub(super) const ORDERED: &str = " /* ordered */";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Decimal,
    Double,
    Text,
    /// Text under `general_ci`, and in latin1.
    General,
    Latin,
    Label,
    Date,
    Time,
}

const TABLES: [(&str, &[(&str, Kind)]); 6] = [
    (
        "a",
        &[
            ("id", Integer),
            ("n", Integer),
            ("m", Integer),
            ("price", Decimal),
            ("name", Text),
            ("day", Date),
            ("size", Label),
            ("weight", Double),
        ],
    ),
    (
        "b",
        &[
            ("id", Integer),
            ("a_id", Integer),
            ("qty", Integer),
            ("cost", Decimal),
            ("label", Text),
            ("code", Latin),
            ("made", Time),
        ],
    ),
    ("c", &[("x", Integer), ("y", General), ("z", Decimal)]),
    ("named", &[("id", Integer), ("name", Text), ("total", Decimal)]),
    ("staff", &[("id", Integer), ("boss", Integer), ("name", Text)]),
    ("nothing", &[("id", Integer), ("word", Text)]),
];
const COMPARISONS: [&str; 8] = ["=", "=", "=", "<>", "<", "<=", ">", ">="];

#[derive(Clone)]
struct Value {
    sql: String,
    kind: Kind,
}

impl Value {
    fn is_number(&self) -> bool {
        matches!(self.kind, Integer | Decimal | Double)
    }
}

/// A query or a table, with its columns.
#[derive(Clone)]
struct Rows {
    sql: String,
    columns: Vec<Value>,
}

pub(super) struct Generator {
    random: StdRng,
    aliases: usize,
    /// How many more subqueries and derived tables it may have.
    budget: usize,
    common_tables: Vec<Rows>,
}

fn list(values: &[Value]) -> String {
    Vec::from_iter(values.iter().map(|value| value.sql.as_str())).join(", ")
}

fn numbered(kinds: impl IntoIterator<Item = Kind>) -> Vec<Value> {
    kinds.into_iter().enumerate().map(|(number, kind)| Value { sql: format!("c{number}"), kind }).collect()
}

impl Generator {
    pub(super) fn statement(seed: u64) -> String {
        let mut this = Self { random: StdRng::seed_from_u64(seed), aliases: 0, budget: 3, common_tables: Vec::new() };
        let with = if this.chance(15) { this.with() } else { String::new() };
        let rows = this.query(&[], None);
        match this.chance(30) {
            true => format!("{with}SELECT * FROM ({}) whole {}{ORDERED}", rows.sql, this.order(&rows.columns)),
            false => with + &rows.sql,
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())].clone()
    }

    fn may_nest(&mut self, percent: u32) -> bool {
        let nests = self.budget > 0 && self.chance(percent);
        self.budget -= usize::from(nests);
        nests
    }

    fn with(&mut self) -> String {
        let (words, rows) = if self.chance(30) {
            let (all, step) = (self.pick(&["", "ALL"]), self.pick(&["c0 + 1", "c0 * 2 % 5 + c0 + 1"]));
            let sql = format!("SELECT x + 0 c0, y c1 FROM c UNION {all} SELECT {step}, c1 FROM w WHERE c0 < 4");
            ("WITH RECURSIVE", Rows { sql, columns: numbered([Integer, General]) })
        } else {
            ("WITH", self.query(&[], None))
        };
        self.common_tables.push(Rows { sql: "w".into(), columns: rows.columns });
        format!("{words} w AS ({}) ", rows.sql)
    }

    /// `outer` has the columns of the queries around it. `kinds` are those that it must give.
    fn query(&mut self, outer: &[Value], kinds: Option<&[Kind]>) -> Rows {
        let mut rows = self.select(outer, kinds);
        if self.may_nest(12) {
            let other = self.select(outer, Some(&Vec::from_iter(rows.columns.iter().map(|column| column.kind))));
            let (operator, all) = (self.pick(&["UNION", "UNION", "INTERSECT", "EXCEPT"]), self.pick(&["", "ALL"]));
            rows.sql = format!("{} {operator} {all} {}", rows.sql, other.sql);
        }
        if self.chance(15) {
            let (skip, fetch) = (self.pick(&[0, 0, 1, 2]), self.pick(&[1, 2, 5]));
            rows.sql = format!("{} {} LIMIT {skip}, {fetch}", rows.sql, self.order(&rows.columns));
        }
        rows
    }

    /// By all of the columns.
    fn order(&mut self, columns: &[Value]) -> String {
        let mut keys = Vec::from_iter(columns.iter().map(|key| format!("{}{}", key.sql, self.pick(&["", " DESC"]))));
        keys.rotate_left(self.random.random_range(0..columns.len()));
        format!("ORDER BY {}", keys.join(", "))
    }

    fn select(&mut self, outer: &[Value], kinds: Option<&[Kind]>) -> Rows {
        let from = self.from(outer);
        let mut clauses = format!("FROM {}", from.sql);
        if self.chance(if outer.is_empty() { 50 } else { 90 }) {
            clauses += &format!(" WHERE {}", self.condition(&from.columns, outer));
        }
        let (mut values, is_derived) = (from.columns, from.sql.contains('(') || from.sql.contains("w t"));
        if self.chance(35) {
            let (grouping, grouped) = self.grouping(&values, is_derived);
            (clauses, values) = (clauses + &grouping, grouped);
        }
        let count = kinds.map_or_else(|| self.random.random_range(1..=3), <[_]>::len);
        let mut is_taken = clauses.contains("ROLLUP");
        let outputs = Vec::from_iter((0..count).map(|position| match kinds {
            Some(kinds) => self.of_kind(&values, kinds[position]),
            None if !is_taken && self.chance(18) => {
                is_taken = true;
                self.window(&values, is_derived)
            }
            None if !is_taken && self.may_nest(12) => {
                is_taken = true;
                let plain = Vec::from_iter(values.iter().filter(|value| !value.sql.contains('(')).cloned());
                self.subquery_value(&plain, outer)
            }
            None => self.pick(&values),
        }));
        // A query that groups all rows as one must select an aggregate.
        let is_total = values.iter().all(|value| value.sql.contains('(')) && !clauses.contains("HAVING");
        let having = if is_total { " HAVING COUNT(*) >= 0" } else { "" };
        let items = Vec::from_iter(outputs.iter().enumerate().map(|(number, it)| format!("{} c{number}", it.sql)));
        let sql = format!("SELECT {}{} {clauses}{having}", self.pick(&["", "", "", "", "DISTINCT "]), items.join(", "));
        Rows { sql, columns: numbered(outputs.iter().map(|output| output.kind)) }
    }

    fn from(&mut self, outer: &[Value]) -> Rows {
        let mut from = self.table(outer);
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]) {
            let (kind, right) = match self.may_nest(10) {
                true => {
                    let rows = self.query(&[&from.columns, outer].concat(), None);
                    (self.pick(&["", "LEFT"]), self.aliased(Rows { sql: format!("LATERAL ({})", rows.sql), ..rows }))
                }
                false => (self.pick(&["", "", "LEFT", "LEFT", "RIGHT"]), self.table(outer)),
            };
            let mut on = self.comparison(&right.columns, &from.columns);
            from.columns.extend(right.columns);
            if self.chance(30) {
                on = format!("{on} {} {}", self.pick(&["AND", "AND", "OR"]), self.condition(&from.columns, outer));
            }
            from.sql = format!("{} {kind} JOIN {} ON {on}", from.sql, right.sql);
        }
        from
    }

    fn table(&mut self, outer: &[Value]) -> Rows {
        let rows = if !self.common_tables.is_empty() && self.chance(50) {
            self.common_tables[0].clone()
        } else if self.may_nest(15) {
            let rows = self.query(outer, None);
            Rows { sql: format!("({})", rows.sql), ..rows }
        } else {
            let (name, columns) = TABLES[self.pick(&[0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5])];
            let columns = columns.iter().map(|(name, kind)| Value { sql: name.to_string(), kind: *kind });
            Rows { sql: name.into(), columns: columns.collect() }
        };
        self.aliased(rows)
    }

    fn aliased(&mut self, mut rows: Rows) -> Rows {
        self.aliases += 1;
        rows.columns.iter_mut().for_each(|column| column.sql = format!("t{}.{}", self.aliases, column.sql));
        Rows { sql: format!("{} t{}", rows.sql, self.aliases), ..rows }
    }

    /// One of the values, or else a constant.
    fn of_kind(&mut self, values: &[Value], kind: Kind) -> Value {
        let fitting = Vec::from_iter(values.iter().filter(|value| value.kind == kind));
        fitting.choose(&mut self.random).map(|value| Value::clone(value)).unwrap_or_else(|| {
            let constants: &[&str] = match kind {
                Integer => &["1", "2", "3"],
                Decimal => &["5.0", "1.5"],
                Double => &["1.5e0"],
                Text => &["'ann'", "'EVA'", "'c'"],
                General | Latin => &["'b'", "'X'"],
                Label => &["'small'", "'large'"],
                Date => &["DATE '2020-02-29'"],
                Time => &["TIMESTAMP '2020-03-01 00:00:00'"],
            };
            Value { sql: self.pick(constants).into(), kind }
        })
    }

    fn comparison(&mut self, values: &[Value], others: &[Value]) -> String {
        let has_match = |value: &&Value| others.iter().any(|other| other.kind == value.kind);
        let matched = Vec::from_iter(values.iter().filter(has_match).cloned());
        let left = self.pick(if matched.is_empty() { values } else { &matched });
        let kind = if left.is_number() && self.chance(10) { self.pick(&[Integer, Decimal]) } else { left.kind };
        let operator = if self.chance(5) { "<=>" } else { self.pick(&COMPARISONS) };
        format!("{} {operator} {}", left.sql, self.of_kind(others, kind).sql)
    }

    fn condition(&mut self, values: &[Value], outer: &[Value]) -> String {
        if self.may_nest(25) {
            return self.subquery_test(values, outer);
        }
        match self.random.random_range(0..12) {
            0 | 1 => format!("{} AND {}", self.condition(values, outer), self.condition(values, outer)),
            2 => format!("({} OR {})", self.condition(values, outer), self.condition(values, outer)),
            3 => format!("{} IS {}NULL", self.pick(values).sql, self.pick(&["", "NOT "])),
            4 => self.comparison(values, values),
            5 => self.comparison(values, &[]),
            _ => self.comparison(values, outer),
        }
    }

    fn subquery_test(&mut self, values: &[Value], outer: &[Value]) -> String {
        let seen = if self.chance(65) { [values, outer].concat() } else { Vec::new() };
        let (left, second, not) = (self.pick(values), self.pick(values), self.pick(&["", "NOT "]));
        let one = format!("SELECT * FROM ({}) s", self.query(&[], Some(&[left.kind])).sql);
        let two = self.select(&seen, Some(&[left.kind, second.kind])).sql;
        let one = if self.chance(70) { self.select(&seen, Some(&[left.kind])).sql } else { one };
        let operator = self.pick(&COMPARISONS);
        match self.random.random_range(0..6) {
            0 => format!("{not}EXISTS ({one})"),
            1 => format!("{not}EXISTS ({})", self.query(&seen, None).sql),
            2 => format!("{} {not}IN ({one})", left.sql),
            3 => format!("({}, {}) {not}IN ({two})", left.sql, second.sql),
            4 if left.kind != Label && !one.contains("HAVING") => {
                format!("{} {operator} {} ({one})", left.sql, self.pick(&["ANY", "ALL"]))
            }
            _ => format!("{} {operator} {}", left.sql, self.scalar(&seen, left.kind).sql),
        }
    }

    fn subquery_value(&mut self, values: &[Value], outer: &[Value]) -> Value {
        if !values.is_empty() && self.chance(40) {
            return Value { sql: format!("({})", self.subquery_test(values, outer)), kind: Integer };
        }
        let kind = self.pick(&[Integer, Integer, Decimal, Text, Date]);
        self.scalar(&[values, outer].concat(), kind)
    }

    fn scalar(&mut self, outer: &[Value], kind: Kind) -> Value {
        if self.chance(40) {
            let rows = self.select(outer, Some(&[kind]));
            let sql = format!("({} {} LIMIT {}, 1)", rows.sql, self.order(&rows.columns), self.pick(&[0, 0, 1]));
            return Value { sql, kind };
        }
        let from = self.from(outer);
        let aggregates = Vec::from_iter((0..6).map(|_| self.aggregate(&from.columns, false)));
        let (value, condition) = (self.of_kind(&aggregates, kind).sql, self.condition(&from.columns, outer));
        let having = if value.contains('(') { "" } else { " HAVING COUNT(*) > 1" };
        Value { sql: format!("(SELECT {value} FROM {} WHERE {condition}{having})", from.sql), kind }
    }

    /// GROUP BY and HAVING, and what can be selected after them.
    fn grouping(&mut self, columns: &[Value], is_derived: bool) -> (String, Vec<Value>) {
        let count = self.pick(&[0, 1, 1, 1, 2]);
        let mut values = Vec::from_iter(columns.choose_multiple(&mut self.random, count).cloned());
        let mut clauses = if count == 0 { String::new() } else { format!(" GROUP BY {}", list(&values)) };
        if count > 0 && !is_derived && self.chance(25) {
            clauses += " WITH ROLLUP";
            values.retain(|key| key.kind != Label);
            values.extend(values.first().map(|key| Value { sql: format!("GROUPING({})", key.sql), kind: Integer }));
        }
        let aggregates = [(); 3].map(|()| self.aggregate(columns, false));
        if self.chance(25) {
            clauses += &format!(" HAVING {}", self.comparison(&aggregates, &[]));
        }
        (clauses, [&values[..], &aggregates].concat())
    }

    fn aggregate(&mut self, columns: &[Value], is_window: bool) -> Value {
        let (value, other) = (self.pick(columns), self.pick(columns));
        let distinct = if is_window { "" } else { self.pick(&["", "", "DISTINCT "]) };
        let (argument, total) = (&value.sql, if value.kind == Double { Double } else { Decimal });
        let (sql, kind) = match self.random.random_range(0..12) {
            0 => (format!("COUNT({distinct}{argument})"), Integer),
            1 if !is_window => (format!("COUNT(DISTINCT {argument}, {})", other.sql), Integer),
            2..=4 if value.is_number() => (format!("SUM({distinct}{argument})"), total),
            5 if value.is_number() => (format!("ROUND(AVG({distinct}{argument}), 2)"), total),
            6 if value.kind == Integer && !is_window => {
                let function = self.pick(&["STD", "STDDEV_SAMP", "VARIANCE", "VAR_SAMP"]);
                (format!("ROUND({function}({argument}) + 1e-7, 3)"), Double)
            }
            7 if value.kind == Integer => (format!("{}({argument})", self.pick(&["BIT_OR", "BIT_XOR"])), Integer),
            8 if !is_window && matches!(value.kind, Integer | Decimal | Text | Date) => (
                format!(
                    "GROUP_CONCAT({distinct}{argument} {} SEPARATOR '|')",
                    self.order(std::slice::from_ref(&value))
                ),
                Text,
            ),
            2..=10 if value.kind != Label => (format!("{}({argument})", self.pick(&["MIN", "MAX"])), value.kind),
            _ => ("COUNT(*)".into(), Integer),
        };
        Value { sql, kind }
    }

    fn window(&mut self, values: &[Value], is_derived: bool) -> Value {
        let (value, key) = (self.pick(values), self.pick(values));
        let partition = if self.chance(50) { format!("PARTITION BY {}", self.pick(values).sql) } else { String::new() };
        let (by_key, by_all) = (self.order(std::slice::from_ref(&key)), self.order(values));
        let (argument, distance) = (&value.sql, self.pick(&[0, 1, 2]));
        let kind = if value.kind == Label { Text } else { value.kind };
        let is_frameless = is_derived || values.iter().any(|value| value.sql.contains('('));
        let (call, kind, clauses) =
            match if is_frameless { self.pick(&[0, 1, 2, 3, 5, 5]) } else { self.random.random_range(0..10) } {
                0 => (self.pick(&["RANK()", "DENSE_RANK()"]).into(), Integer, by_key),
                1 => (self.pick(&["PERCENT_RANK()", "CUME_DIST()"]).into(), Double, by_key),
                2 => (self.pick(&["ROW_NUMBER()", "NTILE(3)", "NTILE(5)"]).into(), Integer, by_all),
                3 => {
                    let default = if self.chance(40) { self.of_kind(values, value.kind).sql } else { "NULL".into() };
                    (format!("{}({argument}, {distance}, {default})", self.pick(&["LAG", "LEAD"])), kind, by_all)
                }
                4 => {
                    let calls = ["FIRST_VALUE(?)", "LAST_VALUE(?)", "NTH_VALUE(?, 2)"];
                    (self.pick(&calls).replace('?', argument), kind, by_all + &self.frame("ROWS", "2"))
                }
                choice => {
                    let clauses = match (choice, key.kind) {
                        (5, _) => self.pick(&[String::new(), by_key]),
                        (6 | 7, Integer | Decimal | Double) => by_key + &self.frame("RANGE", "2"),
                        (6 | 7, Date | Time) => {
                            let distance = self.pick(&["INTERVAL 1 DAY", "INTERVAL 1 MONTH", "INTERVAL 36 HOUR"]);
                            by_key + &self.frame("RANGE", distance)
                        }
                        _ => by_all + &self.frame("ROWS", "1"),
                    };
                    let Value { sql, kind } = self.aggregate(values, true);
                    (
                        sql.strip_prefix("ROUND(").and_then(|sql| sql.strip_suffix(", 2)")).unwrap_or(&sql).into(),
                        kind,
                        clauses,
                    )
                }
            };
        Value { sql: format!("{call} OVER ({partition} {clauses})"), kind }
    }

    fn frame(&mut self, units: &str, distance: &str) -> String {
        let edges = ["UNBOUNDED PRECEDING", "? PRECEDING", "CURRENT ROW", "? FOLLOWING", "UNBOUNDED FOLLOWING"];
        let start = self.random.random_range(0..4);
        let end = self.random.random_range(start.max(1)..5);
        format!(" {units} BETWEEN {} AND {}", edges[start], edges[end]).replace('?', distance)
    }
}

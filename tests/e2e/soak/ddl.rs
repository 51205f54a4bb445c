//! Random DDL.

use rowback_tests::Flavor;

use super::dice::Dice;
use super::schema::{Column, KEY_PREFIX, Table};
use super::types::{Family, base_name, takes_default};

const MOST_TABLES: usize = 8;
const ACTIONS: [&str; 7] = ["CASCADE", "CASCADE", "CASCADE", "SET NULL", "SET NULL", "RESTRICT", "NO ACTION"];

impl Dice {
    pub(super) fn create_table(&mut self, tables: &[Table]) -> String {
        let name = self.new_name("t");
        let keys: Vec<Column> = (0..2).map(|_| self.key_column(None)).collect();
        let mut parts: Vec<String> = keys.iter().map(definition).collect();
        let (first, both) = (&keys[0].name, format!("{}, {}", keys[0].name, keys[1].name));
        let is_integer = Family::of(&keys[0].data_type) == Family::Integer;
        let (mut own_key, mut row_format) = (None, "");
        match self.between(0..=if self.weaves_keys { 5 } else { 11 }) {
            0..=4 => {
                parts[0] += self.maybe(if is_integer { 20 } else { 0 }, " AUTO_INCREMENT");
                parts.push(format!("PRIMARY KEY ({first}{})", self.maybe(10, " DESC")));
                own_key = Some(&keys[..1]);
            }
            5..=7 => {
                parts.push(format!("PRIMARY KEY ({both})"));
                own_key = Some(&keys[..]);
            }
            8 if Family::of(&keys[0].data_type) == Family::Text => {
                parts.push(format!("{} ({first}(2))", self.one_of(["PRIMARY KEY", "UNIQUE"])));
                // This rules out instant DDL, after which a rollback cuts such a key: see the `drift` tests.
                row_format =
                    self.maybe(if self.flavor.is_modern_mysql() { 100 } else { 0 }, " ROW_FORMAT = COMPRESSED");
            }
            8 | 9 => parts.push(format!("UNIQUE ({first})")),
            10 => parts.push(format!("KEY ({both})")),
            _ => {}
        }
        parts.extend((0..self.between(1..=if self.weaves_keys { 1 } else { 5 })).map(|_| self.value_column(first)));
        let unrelated = parts.len();
        if let Some(key) = own_key.filter(|_| self.chance(25)) {
            parts.extend(self.foreign_key(&name, &key.iter().collect::<Vec<_>>()));
        }
        for _ in 0..self.one_of(if self.weaves_keys { [1, 2, 2, 3, 3] } else { [0, 1, 1, 1, 2] }) {
            parts.extend(self.reference(tables).unwrap_or_default());
        }
        let storage = if parts.len() == unrelated { self.storage(first, is_integer) } else { String::new() };
        format!(
            "CREATE TABLE {name} ({}){}{row_format}{storage}",
            parts.join(", "),
            self.maybe(15, " DEFAULT CHARSET latin1")
        )
    }

    /// `None` if the choice does not suit these tables.
    pub(super) fn ddl(&mut self, tables: &[Table]) -> Option<String> {
        let (Some(table), Some(other)) = (self.any(tables), self.any(tables)) else {
            return Some(self.create_table(tables));
        };
        let (name, has_room) = (&table.name, tables.len() < MOST_TABLES);
        Some(match self.between(0..=29) {
            0..=2 if has_room => self.create_table(tables),
            3 if has_room => format!("CREATE TABLE {} LIKE {name}", self.new_name("t")),
            4 if has_room => format!("CREATE TABLE {} SELECT * FROM {name}", self.new_name("t")),
            5 => format!("DROP TABLE {name}"),
            6 => format!("TRUNCATE {name}"),
            7 => format!("RENAME TABLE {name} TO {}", self.new_name("t")),
            8 => format!("RENAME TABLE {name} TO t0, {0} TO {name}, t0 TO {0}", other.name),
            9 => {
                let (trigger, event) = (self.new_name("g"), self.one_of(["INSERT", "UPDATE", "DELETE"]));
                format!(
                    "CREATE TRIGGER {trigger} AFTER {event} ON {name} FOR EACH ROW {}",
                    self.trigger_body(table, other)?
                )
            }
            10..=20 if !table.partitions.is_empty() => format!("ALTER TABLE {name} {}", self.partition_clause(table)?),
            _ => {
                let clauses = (0..self.one_of([1, 1, 1, 2])).map(|_| self.alter_clause(table, tables));
                let mut clauses = clauses.collect::<Option<Vec<_>>>()?;
                clauses.extend(self.chance(4).then(|| format!("RENAME TO {}", self.new_name("t"))));
                format!("ALTER TABLE {name} {}", clauses.join(", "))
            }
        })
    }

    fn alter_clause(&mut self, table: &Table, tables: &[Table]) -> Option<String> {
        let (column, key) = (self.any(table.writable())?, self.any(table.keys())?);
        let Column { name, data_type, .. } = column;
        let place = match self.between(0..=3) {
            0 => " FIRST".into(),
            1 => format!(" AFTER {}", self.any(&table.columns)?.name),
            _ => String::new(),
        };
        Some(match self.between(0..=27) {
            0..=6 => format!("ADD {}{place}", self.value_column(&key.name)),
            7..=9 => format!("DROP {}", self.any(table.columns.iter().filter(|column| !column.is_key()))?.name),
            10 | 11 => {
                format!("CHANGE {name} {} {data_type} {}{place}", self.new_name(&name[..1]), column.nullability())
            }
            12..=15 => format!("MODIFY {name} {} {}", self.wider_type(data_type), column.nullability()),
            16 if !column.is_key() => format!("MODIFY {name} {}", self.any_type()),
            16 | 17 => format!("MODIFY {name} {data_type} {}", self.one_of(["NULL", "NULL", "NOT NULL"])),
            18 if takes_default(data_type) => {
                format!("ALTER {name} SET DEFAULT {}", self.default_value(Family::of(data_type)))
            }
            18 | 19 => format!("ADD {} ({})", self.one_of(["INDEX", "UNIQUE", "PRIMARY KEY"]), key.name),
            20 | 21 => format!("DROP INDEX `{}`", self.any(&table.indexes)?.name),
            22 => {
                let keys: Vec<_> = table.keys().map(|column| column.name.as_str()).take(2).collect();
                format!("DROP PRIMARY KEY, ADD PRIMARY KEY ({})", keys.join(", "))
            }
            23 | 24 => format!("ADD {}", self.reference(tables)?.join(", ADD ")),
            25 => format!("DROP FOREIGN KEY {}", self.any(&table.foreign_keys)?),
            26 => "CONVERT TO CHARACTER SET utf8mb4".into(),
            _ => {
                self.one_of(["FORCE", "ENGINE = InnoDB", "ALGORITHM = COPY", "COMMENT 'noted'", "CHARSET koi8r"]).into()
            }
        })
    }

    fn partition_clause(&mut self, table: &Table) -> Option<String> {
        let (old, new) = (self.any(&table.partitions)?, self.new_name("p"));
        Some(match self.between(0..=5) {
            0 => format!("DROP PARTITION {old}"),
            1 | 2 => format!("TRUNCATE PARTITION {old}"),
            3 => format!("ADD PARTITION (PARTITION {new} VALUES LESS THAN ({}))", self.between(15..=40)),
            4 => format!("REBUILD PARTITION {old}"),
            _ => "REMOVE PARTITIONING".into(),
        })
    }

    fn storage(&mut self, key: &str, is_integer: bool) -> String {
        let partitions = |method: &str, bounds: [&str; 3]| {
            let parts = [0, 1, 2].map(|index| format!("PARTITION q{index} VALUES {}", bounds[index]));
            format!(" PARTITION BY {method} ({key}) ({})", parts.join(", "))
        };
        match self.between(0..=9) {
            0 | 1 if is_integer => partitions("RANGE", ["LESS THAN (4)", "LESS THAN (9)", "LESS THAN (15)"]),
            2 if is_integer => {
                partitions("LIST", ["IN (0, 3, 6, 9, NULL)", "IN (1, 4, 7, 10, 12)", "IN (2, 5, 8, 11)"])
            }
            3 => " ENGINE = MyISAM".into(),
            4 if self.is_mariadb() => " ENGINE = Aria".into(),
            _ => String::new(),
        }
    }

    fn key_column(&mut self, like: Option<&Column>) -> Column {
        Column {
            name: self.new_name(KEY_PREFIX),
            data_type: like.map_or_else(|| self.key_type(), |column| column.data_type.clone()),
            is_nullable: like.is_some(),
            is_generated: false,
        }
    }

    /// A generated one follows from the column `key`.
    fn value_column(&mut self, key: &str) -> String {
        let (name, data_type) = (self.new_name("v"), self.any_type());
        let is_recent = self.flavor != Flavor::Mysql57;
        let attributes = match self.between(0..=39) {
            0 => return format!("{name} int AS (LENGTH({key}) + 1) {}", self.one_of(["STORED", "VIRTUAL"])),
            1 => return format!("{name} datetime(3) DEFAULT NOW(3){}", self.maybe(70, " ON UPDATE NOW(3)")),
            2 if is_recent => "NULL INVISIBLE".into(),
            3..=16 if takes_default(&data_type) => {
                format!("{} DEFAULT {}", self.one_of(["NULL", "NOT NULL"]), self.default_value(Family::of(&data_type)))
            }
            // Such a column would start with values that no server can print.
            17..=22 if !["geometry", "point", "vector"].contains(&base_name(&data_type)) => "NOT NULL".into(),
            _ => "NULL".into(),
        };
        format!("{name} {data_type} {attributes}")
    }

    /// New columns, and a foreign key from them to one of `tables`.
    fn reference(&mut self, tables: &[Table]) -> Option<Vec<String>> {
        let parent = self.any(tables.iter().filter(|table| table.partitions.is_empty()))?;
        // Recent servers want a unique key.
        let takes_any = self.chance(10) && !matches!(self.flavor, Flavor::Mysql84 | Flavor::Mysql96);
        let index = self.any(parent.indexes.iter().filter(|index| index.is_unique || takes_any))?;
        let columns = index.columns.iter().map(|name| parent.column(name)).collect::<Option<Vec<_>>>()?;
        Some(self.foreign_key(&parent.name, &columns))
    }

    fn foreign_key(&mut self, parent: &str, targets: &[&Column]) -> Vec<String> {
        let columns: Vec<Column> = targets.iter().map(|target| self.key_column(Some(target))).collect();
        let own = columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let theirs = targets.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
        let actions = &ACTIONS[..if self.weaves_keys { 5 } else { ACTIONS.len() }];
        let [on_delete, on_update] = [(); 2].map(|()| actions[self.between(0..=actions.len() - 1)]);
        // A unique one can have children of its own, which an update then reaches at second hand.
        let index = self.chance(25).then(|| format!("UNIQUE ({own})"));
        let key =
            format!("FOREIGN KEY ({own}) REFERENCES {parent} ({theirs}) ON DELETE {on_delete} ON UPDATE {on_update}");
        columns.iter().map(definition).chain(index).chain([key]).collect()
    }
}

fn definition(column: &Column) -> String {
    format!("{} {} {}", column.name, column.data_type, column.nullability())
}

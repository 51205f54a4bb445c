//! The tables of database `d`, as the server describes them.

use anyhow::{Result, bail};
use rowback_tests::Server;

/// Columns named so take few values, so that keys collide, conditions match and children find parents.
pub(super) const KEY_PREFIX: &str = "k";

#[derive(Default)]
pub(super) struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<String>,
    pub partitions: Vec<String>,
}

pub(super) struct Column {
    pub name: String,
    /// Such as `int unsigned` or `varchar(9) COLLATE latin1_bin`.
    pub data_type: String,
    pub is_nullable: bool,
    pub is_generated: bool,
}

pub(super) struct Index {
    pub name: String,
    pub is_unique: bool,
    pub columns: Vec<String>,
}

impl Table {
    pub(super) fn writable(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_generated)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Column> {
        self.writable().filter(|column| column.is_key())
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}

impl Column {
    pub(super) fn is_key(&self) -> bool {
        self.name.starts_with(KEY_PREFIX)
    }

    pub(super) fn nullability(&self) -> &'static str {
        if self.is_nullable { "NULL" } else { "NOT NULL" }
    }
}

const LISTING: &str = "
    SELECT 'column', table_name, column_name, CONCAT(column_type, IFNULL(CONCAT(' COLLATE ', collation_name), '')),
      is_nullable, extra FROM information_schema.columns WHERE table_schema = 'd' ORDER BY table_name, ordinal_position;
    SELECT 'index', table_name, index_name, non_unique, GROUP_CONCAT(column_name ORDER BY seq_in_index)
      FROM information_schema.statistics WHERE table_schema = 'd' GROUP BY 2, 3, 4 ORDER BY 2, 3;
    SELECT 'foreign key', table_name, constraint_name
      FROM information_schema.referential_constraints WHERE constraint_schema = 'd' ORDER BY 2, 3;
    SELECT 'partition', table_name, partition_name
      FROM information_schema.partitions WHERE table_schema = 'd' AND partition_name IS NOT NULL ORDER BY 2, 3;";

pub(super) fn read(server: &Server) -> Result<Vec<Table>> {
    let mut tables = Vec::<Table>::new();
    for row in server.run(LISTING)?.text().lines() {
        let fields: Vec<&str> = row.split('\t').collect();
        let [kind, name, item, details @ ..] = &fields[..] else { bail!("unexpected row: {row}") };
        let index = tables.iter().position(|table| table.name == *name).unwrap_or_else(|| {
            tables.push(Table { name: name.to_string(), ..Table::default() });
            tables.len() - 1
        });
        let (table, name) = (&mut tables[index], item.to_string());
        match (*kind, details) {
            ("column", [data_type, nullable, extra]) => table.columns.push(Column {
                name,
                data_type: data_type.to_string(),
                is_nullable: *nullable == "YES",
                is_generated: extra.contains(" GENERATED"),
            }),
            ("index", [repeats, columns]) => {
                let columns = columns.split(',').map(String::from).collect();
                table.indexes.push(Index { name, is_unique: *repeats == "0", columns });
            }
            ("foreign key", []) => table.foreign_keys.push(name),
            ("partition", []) => table.partitions.push(name),
            _ => bail!("unexpected row: {row}"),
        }
    }
    Ok(tables)
}

//! The foreign keys on the server that point at a table which is to be replaced.

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::ddl::{quote_identifier, quote_table};

use super::RestoreAction;
use super::placement::Placement;
use super::plan::Plan;
use crate::statements::{describing, quoted};
use crate::target::Target;
use crate::{Error, Result};

/// No such key, or no such table.
const GONE: [u16; 2] = [1091, 1146];

pub(super) struct Referrer {
    pub(super) table: TableName,
    key: String,
    /// The parent's, in lower case.
    columns: Vec<String>,
}

/// But for its own.
pub(super) fn of(table: &TableName, target: &mut Target) -> Result<Vec<Referrer>> {
    let parts: Vec<(String, String, String, String)> = target.query(&format!(
        "SELECT table_schema, table_name, constraint_name, LOWER(referenced_column_name) FROM information_schema.key_column_usage \
         WHERE referenced_table_schema = {} AND referenced_table_name = {} ORDER BY ordinal_position",
        quoted(&table.database),
        quoted(&table.table)
    ))?;
    let keys = parts.into_iter().map(|(database, table, key, column)| ((TableName { database, table }, key), column));
    let all =
        keys.into_group_map().into_iter().sorted().map(|((table, key), columns)| Referrer { table, key, columns });
    Ok(all.filter(|referrer| referrer.table != target.stored(table)).collect())
}

impl Plan {
    /// The server would refuse the restored table its name, and only once the old one is gone.
    pub(super) fn clear_way(&self, table: &Placement, target: &mut Target) -> Result<()> {
        for referrer in of(&table.name, target)? {
            if fits(&referrer, table, target)? {
                continue;
            }
            let Referrer { table: child, key, .. } = &referrer;
            if !self.replaces(child, target) {
                return Err(Error::Failed(format!(
                    "it was not replaced, since the foreign key {key} of {child} does not fit its columns of that time; it is \
                     ready as {}\n  try:   restoring {child} too, or dropping that key",
                    table.work
                )));
            }
            target.run_unless(
                format!("ALTER TABLE {} DROP FOREIGN KEY {}", quote_table(child), quote_identifier(key)),
                &GONE,
            )?;
        }
        Ok(())
    }

    pub(super) fn replaces(&self, stored: &TableName, target: &Target) -> bool {
        self.tables.iter().any(|table| table.action == RestoreAction::Replace && target.stored(&table.name) == *stored)
    }
}

/// Whether the restored table has those columns as the present one has them, and an index that starts with them.
fn fits(Referrer { columns, .. }: &Referrer, table: &Placement, target: &mut Target) -> Result<bool> {
    let mut kinds = |name: &TableName| {
        target.query::<String>(&format!(
            "SELECT CONCAT_WS(' ', REPLACE(data_type, 'var', ''), column_type LIKE '%unsigned%', numeric_precision, numeric_scale, \
             collation_name) FROM information_schema.columns WHERE {} AND column_name IN ({}) ORDER BY LOWER(column_name)",
            describing(name),
            columns.iter().map(|column| quoted(column)).join(", ")
        ))
    };
    let is_indexed = table.def.indexes.iter().any(|index| {
        let names = index.parts.iter().map_while(|part| Some(table.def.column(part.column()?)?.name.to_lowercase()));
        names.collect_vec().starts_with(columns)
    });
    Ok(is_indexed && kinds(&table.name)? == kinds(&table.work)?)
}

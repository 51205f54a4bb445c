//! Asking a server for the labels that its definition of a table may not show as they are.

use itertools::Itertools;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::ddl::quote_table;
use rowback_formats::{Flavor, TableDef, TableName};

use crate::Result;
use crate::server::{Server, Session};

/// MariaDB gives any label. MySQL gives a label only with a row that has it.
pub(super) fn learn(session: &mut Session, server: &Server, name: &TableName, def: &mut TableDef) -> Result<()> {
    def.doubt_labels();
    for column in def.columns.iter_mut().filter(|column| !column.unsure_labels.is_empty()) {
        let (table, field) = (quote_table(name), quote_identifier(&column.name));
        let select = |from: &str| {
            format!("SELECT DISTINCT CAST({field} AS UNSIGNED), CONVERT({field} USING utf8mb4) FROM {from}")
        };
        let queries = match (server.flavor, server.version) {
            // A recursive query stores its later rows in the types of its first.
            (Flavor::MariaDb, 100202..) => (column.unsure_labels.iter())
                .map(|place| {
                    format!(
                        "WITH RECURSIVE labels AS (SELECT t.{field}, 0 AS `is label` FROM (SELECT 1) one \
                         LEFT JOIN {table} t ON FALSE UNION ALL SELECT {}, 1 FROM labels WHERE NOT `is label`) {}",
                        column.value_of_label(*place),
                        select("labels")
                    )
                })
                .collect_vec(),
            _ => vec![select(&table)],
        };
        for query in queries {
            for row in session.query::<(Option<u64>, Option<String>)>(&query)? {
                if let (Some(stored), Some(text)) = row {
                    column.learn_labels(stored, &text);
                }
            }
        }
    }
    Ok(())
}

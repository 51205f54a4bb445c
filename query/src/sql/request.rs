//! What a session can be asked for.

use datafusion::sql::sqlparser::ast::Expr;
use rowback_engine::{Archive, Stamp};
use rowback_formats::TableName;
use serde::{Deserialize, Serialize};

use super::bind::{Binder, Bound, Settings};
use super::syntax;
use crate::Result;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Request {
    Statement(String),
    /// The rows that meet all conditions, in key order, with these columns in the table's order.
    Table {
        name: TableName,
        at: Stamp,
        columns: Vec<String>,
        conditions: Vec<String>,
    },
}

impl Request {
    pub(super) fn bind(&self, archive: Archive, mut settings: Settings, now_micros: i64) -> Result<Bound> {
        match self {
            Self::Statement(sql) => {
                let statement = syntax::parse_request(sql, settings.quoting(), settings.parameters.as_deref())?;
                if !statement.command.tells_of_warnings() {
                    settings.warnings = Default::default();
                }
                Binder::new(archive, settings, now_micros)?.statement(statement)
            }
            Self::Table { name, at, columns, conditions } => {
                let conditions = parse_conditions(conditions)?;
                Binder::new(archive, settings, now_micros)?.whole_table(name, *at, columns, &conditions)
            }
        }
    }
}

pub(super) fn parse_conditions(texts: &[String]) -> Result<Vec<Expr>> {
    texts.iter().map(|text| syntax::parse_expression(text)).collect()
}

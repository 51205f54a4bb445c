//! Tests of the module as a whole, and what they share.

mod classify;
mod convert;
mod definitions;
mod hostile;
mod objects;
mod partitions;
mod rows;

use super::{Altered, Context, CreateBody, DdlError, Statement, parse};
use crate::{Flavor, TableDef, TableName};

fn context(flavor: Flavor, server_version: u32) -> Context {
    Context { database: Some("d".into()), time_zone: Some("+00:00".into()), ..Context::new(flavor, server_version) }
}

fn mysql() -> Context {
    context(Flavor::MySql, 80402)
}

fn mariadb() -> Context {
    context(Flavor::MariaDb, 101119)
}

fn name(table: &str) -> TableName {
    TableName::new("d", table)
}

fn try_create(sql: impl AsRef<[u8]>, context: &Context) -> Result<TableDef, DdlError> {
    match parse(sql.as_ref(), context) {
        Statement::CreateTable { name, body: CreateBody::Definition(definition), .. } => {
            definition.build(&name, &context.server_collation, context)
        }
        Statement::CreateTable { body: CreateBody::Unsupported(error), .. } => Err(error),
        other => panic!("not a table's definition: {other:?}"),
    }
}

/// `body` follows `CREATE TABLE t`.
fn table(body: &str, context: &Context) -> TableDef {
    try_create(format!("CREATE TABLE t {body}"), context).unwrap()
}

fn try_alter(def: &TableDef, sql: impl AsRef<[u8]>, context: &Context) -> Result<Altered, DdlError> {
    match parse(sql.as_ref(), context) {
        Statement::AlterTable { name, alter, .. } => alter.apply(&name, def, &context.server_collation, context),
        other => panic!("not an ALTER TABLE: {other:?}"),
    }
}

/// `clauses` follow `ALTER TABLE t`.
fn alter(def: &TableDef, clauses: &str, context: &Context) -> Altered {
    try_alter(def, format!("ALTER TABLE t {clauses}"), context).unwrap()
}

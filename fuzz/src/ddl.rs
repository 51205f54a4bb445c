//! Parses statements, one to a line, and applies them to the table that the earlier ones made.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowback_formats::ddl::{self, Context, CreateBody, Statement, sql_mode};
use rowback_formats::{ColumnBuilder, Flavor, TableDef, TableName};

fuzz_target!(|input: &[u8]| {
    let unusual = sql_mode::ANSI_QUOTES | sql_mode::NO_BACKSLASH_ESCAPES | sql_mode::ORACLE;
    for (flavor, version, sql_mode) in [
        (Flavor::MySql, 50720, 0),
        (Flavor::MySql, 80402, sql_mode::STRICT_TRANS_TABLES),
        (Flavor::MariaDb, 101119, if input.len().is_multiple_of(2) { 0 } else { unusual }),
    ] {
        let context = Context { database: Some("d".into()), sql_mode, ..Context::new(flavor, version) };
        let mut table = None;
        for sql in input.split(|byte| *byte == b'\n') {
            if let Some((name, def)) = apply(sql, table.as_ref(), &context) {
                def.like().renamed(&name, &TableName::new("e", "u")).create_statement(&name, flavor);
                table = Some(def);
            }
        }
    }
});

fn apply(sql: &[u8], old: Option<&TableDef>, context: &Context) -> Option<(TableName, TableDef)> {
    let collation = &context.server_collation;
    match ddl::parse(sql, context) {
        Statement::CreateTable { name, body: CreateBody::Definition(definition), .. } => {
            definition.build(&name, collation, context).ok().map(|def| (name, def))
        }
        Statement::AlterTable { name, alter, .. } => {
            let def = alter.apply(&name, old?, collation, context).ok()?.def;
            // Whatever fills an added column must be a value of its type.
            for column in &def.columns {
                let mut builder = ColumnBuilder::new(&column.data_type);
                column.fill.iter().for_each(|fill| builder.push(fill));
                builder.finish().unwrap();
            }
            Some((name, def))
        }
        _ => None,
    }
}

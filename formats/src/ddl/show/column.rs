//! A column's line in `SHOW CREATE TABLE`.

use super::{is_implied, join_words};
use crate::ddl::describe::hexadecimal;
use crate::ddl::expression::is_operand;
use crate::ddl::quote::quote_text;
use crate::ddl::quote_identifier;
use crate::{Charset, Collation, Column, ColumnDefault, ColumnType, Flavor, TableDef, Value};

impl TableDef {
    /// As in `CREATE TABLE` and `ALTER TABLE … ADD`.
    pub fn column_clause(&self, column: &Column, flavor: Flavor) -> String {
        let is_mysql = flavor == Flavor::MySql;
        let nullability = match column.data_type {
            _ if column.is_generated() && !is_mysql => None,
            _ if !column.nullable => Some("NOT NULL".into()),
            ColumnType::Timestamp { .. } => Some("NULL".into()),
            _ => None,
        };
        join_words([
            Some(quote_identifier(&column.name)),
            Some(column.type_text()),
            column.compressed.then(|| "/*M!100301 COMPRESSED*/".into()),
            column
                .data_type
                .collation()
                .and_then(|collation| collation_text(column, collation, &self.collation, flavor)),
            column.generated.as_ref().map(|generated| match generated.is_period_bound() {
                true => format!("GENERATED ALWAYS AS {}", generated.expression),
                false => format!("GENERATED ALWAYS AS ({}) {}", generated.expression, generated.storage()),
            }),
            nullability,
            column.srid.filter(|_| is_mysql).map(|srid| format!("/*!80003 SRID {srid} */")),
            (column.invisible && !is_mysql).then(|| "INVISIBLE".into()),
            default_sql(column, flavor).map(|default| format!("DEFAULT {default}")),
            column.unversioned.then(|| "WITHOUT SYSTEM VERSIONING".into()),
            column.on_update_now.then(|| format!("ON UPDATE {}", column.now_text(flavor))),
            column.auto_increment.then(|| "AUTO_INCREMENT".into()),
            (column.invisible && is_mysql).then(|| "/*!80023 INVISIBLE */".into()),
            (!column.comment.is_empty()).then(|| format!("COMMENT {}", quote_text(&column.comment))),
            column.check.as_ref().map(|expression| format!("CHECK ({expression})")),
        ])
    }
}

impl Column {
    /// A column of the same name that holds the same values or NULL, and does nothing else.
    pub fn plain_clause(&self) -> String {
        let collation = self.data_type.collation().map(|it| format!(" CHARACTER SET {} COLLATE {it}", it.charset()));
        format!("{} {}{} NULL", quote_identifier(&self.name), self.type_text(), collation.unwrap_or_default())
    }
}

fn collation_text(
    column: &Column,
    collation: &Collation,
    table_collation: &Collation,
    flavor: Flavor,
) -> Option<String> {
    let charset = collation.charset();
    let shows_charset = collation != table_collation || column.explicit_collation;
    let shows_collation = match flavor {
        Flavor::MySql if column.explicit_collation => true,
        Flavor::MySql if *collation == Charset::Utf8mb4.default_collation(flavor, None) => shows_charset,
        Flavor::MySql => !is_implied(collation),
        Flavor::MariaDb => shows_charset && charset != Charset::Binary,
    };
    let words = [
        shows_charset.then(|| format!("CHARACTER SET {charset}")),
        shows_collation.then(|| format!("COLLATE {collation}")),
    ];
    (shows_charset || shows_collation).then(|| join_words(words))
}

fn default_sql(column: &Column, flavor: Flavor) -> Option<String> {
    match &column.default {
        _ if column.is_generated() || column.auto_increment => None,
        None => (column.nullable && !(column.data_type.is_large() && flavor == Flavor::MySql)).then(|| "NULL".into()),
        Some(ColumnDefault::Value(value)) => Some(value_sql(column, value, flavor)),
        Some(ColumnDefault::Now) => Some(column.now_text(flavor)),
        Some(ColumnDefault::Expression(sql)) if flavor == Flavor::MariaDb && is_operand(sql) => Some(sql.clone()),
        Some(ColumnDefault::Expression(sql)) => Some(format!("({sql})")),
        Some(ColumnDefault::Literal(sql)) => Some(sql.clone()),
        Some(ColumnDefault::Dropped) => None,
    }
}

fn value_sql(column: &Column, value: &Value<'_>, flavor: Flavor) -> String {
    use ColumnType::{Bit, Decimal, Double, Float, Integer, Text, Year};
    let Some(text) = column.printed(value) else { return hexadecimal(value) };
    match &column.data_type {
        Bit { .. } => text,
        Integer { .. } | Decimal { .. } | Float { .. } | Double { .. } | Year if flavor == Flavor::MariaDb => text,
        // MySQL prints definitions in utf8mb3.
        Text { .. } if flavor == Flavor::MySql && Charset::Utf8mb3.encode(&text).is_err() => hexadecimal(value),
        _ => quote_text(&text),
    }
}

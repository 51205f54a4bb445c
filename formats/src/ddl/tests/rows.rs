//! What an `ALTER TABLE` does to the rows that were there.

use super::*;
use crate::TimeZone;
use crate::ddl::{RowEffect, sql_mode};
use crate::text::write_text;

const TABLE: &str = "(id INT PRIMARY KEY, n MEDIUMINT, c CHAR(3) CHARSET latin1, v VARCHAR(5), b BINARY(2), \
    e ENUM('x', 'y'), at TIMESTAMP NULL, price DECIMAL(5,2), label TEXT AS (CONCAT('#', price)) STORED)";

fn effect(clauses: &str, context: &Context) -> RowEffect {
    alter(&table(TABLE, context), clauses, context).rows
}

/// What old rows show for a new column of this definition.
fn fill(definition: &str, context: &Context) -> Option<String> {
    let altered = alter(&table("(id INT)", context), &format!("ADD added {definition}"), context);
    assert_eq!(altered.rows, RowEffect::Kept);
    let (column, mut text) = (&altered.def.columns[1], Vec::new());
    write_text(&mut text, column.fill.as_ref()?, &column.data_type, &TimeZone::UTC).unwrap();
    Some(String::from_utf8(text).unwrap())
}

#[test]
fn a_new_column_holds_its_default_or_its_types_zero() {
    for (definition, expected) in [
        ("INT", "NULL"),
        ("INT DEFAULT -5", "-5"),
        ("DECIMAL(6,2) DEFAULT 1.5", "1.50"),
        ("VARCHAR(9) NOT NULL DEFAULT 'it''s'", "it's"),
        ("TEXT DEFAULT ('x')", "x"),
        ("TEXT DEFAULT ''", "NULL"),
        ("TEXT DEFAULT (DATE '2020-1-2')", "2020-01-02"),
        ("TEXT DEFAULT (TIME '1:2')", "01:02:00"),
        ("ENUM('x', 'y') NOT NULL", "x"),
        ("BINARY(3) NOT NULL", "\0\0\0"),
        ("DATE NOT NULL", "0000-00-00"),
        ("JSON NOT NULL", "null"),
        ("INT PRIMARY KEY", "0"),
    ] {
        assert_eq!(fill(definition, &mysql()).as_deref(), Some(expected), "{definition}");
    }
}

#[test]
fn current_timestamp_is_the_statements_time_in_its_zone() {
    let context = Context { time_micros: 1_700_000_000_987_654, time_zone: Some("+05:45".into()), ..mysql() };
    assert_eq!(fill("DATETIME DEFAULT NOW()", &context).unwrap(), "2023-11-15 03:58:20");
    assert_eq!(fill("TIMESTAMP(3) DEFAULT NOW(3)", &context).unwrap(), "2023-11-14 22:13:20.987");
    assert_eq!(fill("DATETIME DEFAULT (now)", &context), None, "that is a column's name");
    assert_eq!(fill("TEXT DEFAULT (TIMESTAMP '2020-01-02 03:04:05+08:00')", &context), None);
    let implicit = Context { explicit_defaults_for_timestamp: false, ..context };
    assert_eq!(fill("TIMESTAMP", &implicit).unwrap(), "2023-11-14 22:13:20");
}

#[test]
fn a_fill_that_the_statement_does_not_tell_is_unknown() {
    let context = Context { time_zone: Some("SYSTEM".into()), ..mysql() };
    for definition in
        ["INT AS (id + 1)", "TEXT DEFAULT (UUID())", "DATETIME DEFAULT NOW()", "TIMESTAMP DEFAULT '2020-01-01'"]
    {
        assert_eq!(fill(definition, &context), None, "{definition}");
    }
    assert_eq!(fill("TIMESTAMP DEFAULT 0", &context).unwrap(), "0000-00-00 00:00:00");
    assert_eq!(fill("BLOB DEFAULT 'é'", &mariadb()), None);
}

#[test]
fn changes_that_touch_no_stored_value_keep_the_rows() {
    for clauses in [
        "MODIFY n INT FIRST, RENAME COLUMN v TO w, DROP b",
        "MODIFY c VARCHAR(3) CHARSET utf8mb4",
        "MODIFY v TEXT COLLATE utf8mb4_bin",
        "MODIFY e ENUM('x', 'y', 'z')",
        "MODIFY at TIMESTAMP(6) NULL",
        "MODIFY label TEXT AS ((concat(_utf8mb4'#',`price`))) STORED COMMENT 'same'",
        "DROP PRIMARY KEY, ADD UNIQUE (v), ENGINE = MyISAM",
        "PARTITION BY HASH (id) PARTITIONS 2",
    ] {
        assert_eq!(effect(clauses, &mysql()), RowEffect::Kept, "{clauses}");
    }
}

#[test]
fn changes_that_may_touch_a_value_need_a_conversion() {
    for clauses in [
        "MODIFY n BIGINT",
        "MODIFY n MEDIUMINT NOT NULL",
        "DROP PRIMARY KEY, ADD PRIMARY KEY (n)",
        "MODIFY id INT AUTO_INCREMENT",
        "MODIFY v CHAR(5)",
        "MODIFY v VARCHAR(5) CHARSET latin1",
        "MODIFY b BINARY(3)",
        "MODIFY e ENUM('y', 'x')",
    ] {
        assert_eq!(effect(clauses, &mysql()), RowEffect::Converted, "{clauses}");
    }
}

#[test]
fn changes_that_the_log_does_not_tell_say_why() {
    for (clauses, cause) in [
        ("ADD seq SERIAL", "AUTO_INCREMENT"),
        ("DROP PRIMARY KEY, ADD k BINARY(16) DEFAULT (UUID_TO_BIN(UUID())) PRIMARY KEY", "key column k"),
        ("DISCARD TABLESPACE", "DISCARD TABLESPACE"),
    ] {
        let rows = effect(clauses, &mysql());
        assert!(
            matches!(&rows, RowEffect::Unknown(why) | RowEffect::Unidentified(why) if why.contains(cause)),
            "{clauses}: {rows:?}"
        );
    }
    let ignoring = try_alter(&table(TABLE, &mariadb()), "ALTER IGNORE TABLE t ADD UNIQUE (n)", &mariadb());
    assert!(matches!(ignoring.unwrap().rows, RowEffect::Unknown(_)));
}

#[test]
fn a_column_that_the_log_does_not_tell_leaves_the_others_known() {
    let context = Context { sql_mode: sql_mode::PAD_CHAR_TO_FULL_LENGTH, time_zone: Some("SYSTEM".into()), ..mysql() };
    for (clauses, name) in [
        ("MODIFY label TEXT AS (CONCAT('$', price)) STORED", "label"),
        ("MODIFY price DECIMAL(6,3)", "label"),
        ("MODIFY n MEDIUMINT AS (id) STORED", "n"),
        ("MODIFY c VARCHAR(3)", "c"),
        ("MODIFY at TIMESTAMP(6) NULL", "at"),
        ("MODIFY at DATETIME(6)", "at"),
    ] {
        let altered = alter(&table(TABLE, &context), clauses, &context);
        assert_eq!(altered.rows, RowEffect::Converted, "{clauses}");
        assert_eq!(altered.unknown_columns, [altered.def.column_named(name).unwrap().id], "{clauses}");
    }
}

#[test]
fn a_generated_column_is_unknown_once_its_input_may_have_changed() {
    let (strict, lax) = (mysql(), Context { sql_mode: 0, ..mysql() });
    let def = table("(a INT, b INT AS (a + 1) STORED, c INT AS (b * 10) STORED)", &strict);
    let cases: [(&str, &Context, &[&str]); 6] = [
        ("MODIFY b INT AS (a + 2) STORED", &strict, &["b", "c"]),
        ("MODIFY a TINYINT", &lax, &["b", "c"]),
        ("MODIFY a INT NOT NULL", &lax, &["b", "c"]),
        ("MODIFY a TINYINT NOT NULL", &strict, &[]),
        ("MODIFY a BIGINT", &lax, &[]),
        ("ADD d INT", &lax, &[]),
    ];
    for (clauses, context, expected) in cases {
        let Altered { def, unknown_columns, .. } = alter(&def, clauses, context);
        let names: Vec<_> = unknown_columns.iter().map(|id| def.column(*id).unwrap().name.as_str()).collect();
        assert_eq!(names, expected, "{clauses}");
    }
}

#[test]
fn converting_labels_that_the_server_would_mangle_is_refused() {
    let def = table("(e ENUM('é')) CHARSET latin1", &mysql());
    assert!(try_alter(&def, "ALTER TABLE t CONVERT TO CHARSET utf8mb4", &mysql()).is_err());
}

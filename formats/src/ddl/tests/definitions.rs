//! Definitions against what real servers showed. In the two transcripts, each statement is followed by the server's
//! `SHOW CREATE TABLE` for the table that it left.

use std::collections::HashMap;

use super::*;
use crate::ddl::sql_mode;
use crate::{Collation, ColumnDefault, ColumnId, Trigger, Value};

pub(super) const MYSQL_TRANSCRIPT: &str = include_str!("mysql_8_4.txt");
pub(super) const MARIADB_TRANSCRIPT: &str = include_str!("mariadb_10_11.txt");

fn replay(transcript: &str, mut context: Context) {
    let mut tables = HashMap::new();
    for step in transcript.trim_end().split("\n\n") {
        let Some((sql, shown)) = step.split_once('\n') else {
            assert_eq!(step, "SET explicit_defaults_for_timestamp = OFF");
            context.explicit_defaults_for_timestamp = false;
            continue;
        };
        let (name, def) = run(sql, &tables, &context);
        assert_eq!(def.create_statement(&name, context.flavor), shown, "after {sql}");
        assert_eq!(serde_json::from_str::<TableDef>(&serde_json::to_string(&def).unwrap()).unwrap(), def);

        let reread = try_create(shown, &context).unwrap();
        let types = |def: &TableDef| def.columns.iter().map(|column| column.data_type.clone()).collect::<Vec<_>>();
        assert_eq!(types(&reread), types(&def), "reading back {shown}");
        tables.insert(name, def);
    }
}

fn run(sql: &str, tables: &HashMap<TableName, TableDef>, context: &Context) -> (TableName, TableDef) {
    match parse(sql.as_bytes(), context) {
        Statement::CreateTable { name, body: CreateBody::Like(model), .. } => (name, tables[&model].like()),
        Statement::CreateTable { name, .. } => (name, try_create(sql, context).unwrap()),
        Statement::AlterTable { name, rename_to, .. } => {
            let to = rename_to.unwrap_or(name.clone());
            (to.clone(), try_alter(&tables[&name], sql, context).unwrap().def.renamed(&name, &to))
        }
        Statement::RenameTables(renames) => {
            let (from, to) = &renames[0];
            (to.clone(), tables[from].renamed(from, to))
        }
        other => panic!("{sql} is {other:?}"),
    }
}

fn column_names(def: &TableDef) -> Vec<&str> {
    def.columns.iter().map(|column| column.name.as_str()).collect()
}

fn default_bytes(def: &TableDef, column: &str) -> Vec<u8> {
    match &def.column_named(column).unwrap().default {
        Some(ColumnDefault::Value(Value::Bytes(bytes))) => bytes.to_vec(),
        other => panic!("not a string: {other:?}"),
    }
}

#[test]
fn every_statement_leaves_what_mysql_shows() {
    replay(MYSQL_TRANSCRIPT, mysql());
}

#[test]
fn every_statement_leaves_what_mariadb_shows() {
    replay(MARIADB_TRANSCRIPT, mariadb());
}

#[test]
fn quoting_follows_sql_mode_and_comments_hide_nothing() {
    let context = Context { sql_mode: sql_mode::ANSI_QUOTES | sql_mode::NO_BACKSLASH_ESCAPES, ..mysql() };
    let sql = r#"/* DROP TABLE t */ aLtEr TABLE "d" . "t" # a remark
        ADD "a ""b" VARCHAR(9) DEFAULT 'c:\n\\' -- another
        /*!50100 FIRST */ /*!999999 , DROP id /* inner */ */ /*M!100100 , DROP id */"#;
    let def = try_alter(&table("(id INT)", &context), sql, &context).unwrap().def;
    assert_eq!(column_names(&def), ["a \"b", "id"]);
    assert_eq!(default_bytes(&def, "a \"b"), br"c:\n\\");
}

#[test]
fn mariadb_runs_its_own_versioned_comments_and_not_those_of_newer_mysql() {
    let def = table(
        "(a INT /*M!100100 , b INT */ /*!80023 , c INT */ /*!50100 , d INT */ /*M!120000 , e INT */)",
        &mariadb(),
    );
    assert_eq!(column_names(&def), ["a", "b", "d"]);
}

#[test]
fn names_and_strings_are_read_in_the_clients_character_set() {
    let client = |name| Context { client_collation: Collation::named(name).unwrap(), ..mysql() };
    let def = try_create(b"CREATE TABLE t (caf\xe9 CHAR(2) DEFAULT '\xc3\xa9')", &client("latin1_bin")).unwrap();
    assert_eq!(default_bytes(&def, "café"), "Ã©".as_bytes());

    // The character's second byte is a backslash's.
    let def = try_create(b"CREATE TABLE t (s CHAR(1) CHARSET sjis DEFAULT '\x95\x5c', n INT)", &client("sjis_bin"));
    assert_eq!(default_bytes(&def.unwrap(), "s"), b"\x95\x5c");
}

#[test]
fn columns_keep_their_ids_through_swaps_and_never_reuse_one() {
    let def = table("(a INT, b INT, c INT)", &mysql());
    let def = alter(&def, "CHANGE a b INT, CHANGE b a INT FIRST, DROP c, ADD c INT AFTER A", &mysql()).def;
    assert_eq!(column_names(&def), ["a", "c", "b"]);
    assert_eq!(def.columns.iter().map(|column| column.id).collect::<Vec<_>>(), [2, 4, 1].map(ColumnId));
}

#[test]
fn hidden_columns_are_counted_for_expressions_and_long_unique_keys() {
    let functional = table("(n INT, KEY ((n * 2), (n + 1)), KEY (n))", &mysql());
    assert_eq!(functional.hidden_column_count(Flavor::MySql), 2);
    let long = table("(s TEXT, v VARCHAR(4000), w VARCHAR(9), UNIQUE (s), UNIQUE (v), UNIQUE (w))", &mariadb());
    assert_eq!(long.hidden_column_count(Flavor::MariaDb), 2);
    assert_eq!(alter(&long, "MODIFY v VARCHAR(9)", &mariadb()).def.hidden_column_count(Flavor::MariaDb), 1);
}

#[test]
fn mysql_5_7_keeps_display_widths_and_forgets_checks_and_descending_keys() {
    let def = table("(a INT CHECK (a > 0), y YEAR, KEY (a DESC))", &context(Flavor::MySql, 50720));
    assert_eq!(
        def.create_statement(&name("t"), Flavor::MySql),
        "CREATE TABLE `t` (\n  `a` int(11) DEFAULT NULL,\n  `y` year(4) DEFAULT NULL,\n  KEY `a` (`a`)\n\
         ) ENGINE=InnoDB DEFAULT CHARSET=latin1"
    );
}

#[test]
fn a_renamed_tables_triggers_name_it() {
    let mut def = table("(a INT)", &mysql());
    let trigger = |table| format!("CREATE TRIGGER g AFTER INSERT ON {table} FOR EACH ROW SET @t = 'ON t'");
    def.triggers.push(Trigger { sql_mode: String::new(), name: "g".into(), sql: trigger("d . t") });
    assert_eq!(def.renamed(&name("t"), &name("u")).triggers[0].sql, trigger("`u`"));
}

#[test]
fn describe_shows_keys_defaults_and_extras_as_mysql_does() {
    let def = table(
        "(id SERIAL, at DATETIME(3) DEFAULT NOW(3) ON UPDATE NOW(3), b BIT(3) DEFAULT 5 UNIQUE, g INT AS (b), KEY (g))",
        &mysql(),
    );
    let lines = def.columns.iter().map(|column| {
        let default = column.default_text(Flavor::MySql, 80402).unwrap_or_default();
        [
            column.type_text(),
            def.key_text(column, Flavor::MySql, 80402).into(),
            default,
            column.extra_text(Flavor::MySql, 80402),
        ]
        .join("|")
    });
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            "bigint unsigned|PRI||auto_increment",
            "datetime(3)||CURRENT_TIMESTAMP(3)|DEFAULT_GENERATED on update CURRENT_TIMESTAMP(3)",
            "bit(3)|UNI|b'101'|",
            "int|MUL||VIRTUAL GENERATED",
        ]
    );
}

#[test]
fn tables_whose_rows_the_log_does_not_tell_are_refused_by_name() {
    for (body, cause) in [
        ("(a INT) ENGINE = blackhole", "BLACKHOLE"),
        ("(s BIGINT UNSIGNED AS ROW START) WITH SYSTEM VERSIONING", "by transaction id"),
        ("(a INT) AS SELECT 1", "SELECT"),
        ("(SELECT 1)", "SELECT"),
        ("(x XMLTYPE)", "XMLTYPE"),
        ("(a INT NONSENSE)", "at `NONSENSE`"),
        ("(a INT COMMENT 'open)", "never closed"),
    ] {
        let error = try_create(format!("CREATE TABLE t {body}"), &mariadb()).unwrap_err().to_string();
        assert!(error.contains(cause), "{body}: {error}");
    }
    assert!(try_create("CREATE TABLE t (a INT) START TRANSACTION", &mysql()).is_ok());
}

#[test]
fn an_alter_that_does_not_fit_the_definition_is_refused() {
    let def = table("(a INT, UNIQUE KEY k (a))", &mysql());
    for clauses in ["DROP b", "ADD A INT", "ADD b INT AFTER c", "DROP KEY other", "ADD KEY k (a)", "DROP a"] {
        let result = try_alter(&def, format!("ALTER TABLE t {clauses}"), &mysql());
        assert!(matches!(result, Err(DdlError::Mismatch(_))), "{clauses}: {result:?}");
    }
}

#[test]
fn a_check_can_be_dropped_by_name_after_its_column() {
    let def = table("(id INT, a INT, CONSTRAINT k CHECK (a > 0))", &mysql());
    assert!(alter(&def, "DROP COLUMN a, DROP CHECK k", &mysql()).def.checks.is_empty());
}

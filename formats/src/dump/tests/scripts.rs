//! Scripts kept by hand. The expected rows are those that MySQL 8.4 has after loading them.

use super::*;

#[test]
fn delimiters_in_quotes_and_comments_end_nothing() {
    let loaded = load(
        "use d\nCREATE TABLE `a;b` (s text, /* ; ' */ n int) # ;'\n;
         insert `a;b` value ('it''s;' \"x\", -1), -- don't;\n ( \"\\\";\" , /*!50705 2 */ /*!99999 ,3*/);;
         DELIMITER $$\nCREATE PROCEDURE p() BEGIN DELETE FROM `a;b`; END$$\ndelimiter ;
         SET @old = @@sql_mode, sql_mode = 'NO_BACKSLASH_ESCAPES'; INSERT INTO `a;b` VALUES ('\\', 3);
         SET sql_mode = @old; INSERT INTO `a;b` VALUES ('\\'', 4);",
    );
    assert_eq!(loaded.rows("a;b"), ["it's;x|-1", "\";|2", "\\|3", "'|4"]);
}

#[test]
fn omitted_columns_take_their_defaults_and_the_next_id() {
    let loaded = load(
        "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, s varchar(9) DEFAULT 'x', j json) AUTO_INCREMENT=5;
         INSERT INTO t (j) VALUES ('{\"b\":1,\"a\":2}'), (NULL);
         INSERT INTO t VALUES (20, DEFAULT, NULL);
         INSERT INTO t VALUES (NULL, 'y', NULL), (0, 'z', NULL), ();",
    );
    assert_eq!(
        loaded.rows("t"),
        [r#"5|x|{"a": 2, "b": 1}"#, "6|x|NULL", "20|x|NULL", "21|y|NULL", "22|z|NULL", "23|x|NULL"]
    );
}

#[test]
fn timestamps_follow_the_scripts_zone_or_are_said_to_be_assumed() {
    let script = "CREATE TABLE t (at timestamp NULL); INSERT INTO t VALUES ('2027-01-02 08:00:00');";
    let (plain, zoned) = (load(script), load(format!("SET time_zone = '+08:00'; {script}")));
    assert_eq!((plain.rows("t"), plain.dump.assumed_utc), (vec!["2027-01-02 08:00:00"], true));
    assert_eq!((zoned.rows("t"), zoned.dump.assumed_utc), (vec!["2027-01-02 00:00:00"], false));
}

#[test]
fn a_write_through_a_merge_table_makes_myisam_tables_unknown() {
    let start = "CREATE TABLE plain (a int); CREATE TABLE member (a int) ENGINE=MyISAM; INSERT INTO member VALUES (1);
        CREATE TABLE merged (a int) ENGINE=MERGE UNION=(member) INSERT_METHOD=LAST;";
    assert_eq!(load(start).unknowns(), ["merged"]);
    for write in ["INSERT merged VALUES (2)", "UPDATE merged SET a = 2", "DELETE FROM merged", "TRUNCATE merged"] {
        assert_eq!(load(format!("{start} {write};")).unknowns(), ["member", "merged"], "{write}");
    }
}

#[test]
fn what_cannot_be_followed_makes_only_what_it_changes_unknown() {
    let start = "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int NOT NULL DEFAULT 0);
        CREATE TABLE log (id int, at datetime DEFAULT CURRENT_TIMESTAMP);
        CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO t VALUES (1, 1);";
    let insert = "INSERT INTO t VALUES (2, 2);";
    let cases: [(&str, &[&str]); 17] = [
        ("INSERT INTO t VALUES (2, RAND());", &["t.n"]),
        ("INSERT INTO t VALUES (2, NULL);", &["t"]),
        ("INSERT INTO t VALUES (RAND(), 2); REPLACE INTO t VALUES (1, 2);", &["t"]),
        ("INSERT IGNORE INTO child VALUES (9);", &["child"]),
        ("INSERT INTO t VALUES (9, 1), (NULL, 1); INSERT INTO t (n) VALUES (1);", &["t.id"]),
        ("INSERT INTO log (id) VALUES (1);", &["log.at"]),
        ("INSERT INTO log SELECT id, NULL FROM t JOIN child USING (id);", &["log"]),
        ("DELETE FROM t WHERE RAND() < 0.5;", &["t"]),
        ("LOAD DATA INFILE 'f' INTO TABLE t; INSERT child VALUES (1); REPLACE t VALUES (1, 3);", &["t", "child"]),
        ("INSERT INTO child VALUES (1); DELETE FROM t;", &["child"]),
        ("ALTER TABLE t ADD at datetime DEFAULT NOW();", &["t.at"]),
        (&format!("BEGIN; {insert} ROLLBACK;"), &["t"]),
        (&format!("SET autocommit = 0; {insert}"), &["t"]),
        (&format!("CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 5; {insert}"), &["t.n"]),
        (&format!("CREATE TRIGGER g AFTER DELETE ON t FOR EACH ROW DELETE FROM log; {insert}"), &[]),
        (
            &format!(
                "CREATE PROCEDURE p() INSERT INTO log (id) VALUES (1);
                 CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW CALL p(); {insert}"
            ),
            &["log"],
        ),
        ("CREATE FUNCTION f() RETURNS int RETURN 1; CREATE PROCEDURE p() UPDATE t SET n = f(); CALL p;", &["t"]),
    ];
    for (statements, expected) in cases {
        assert_eq!(load(format!("{start}{statements}")).unknowns(), expected, "{statements}");
    }
}

#[test]
fn rows_stay_with_their_table_through_later_definitions() {
    let loaded = load(
        "SET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\";
         CREATE TABLE t (id int NOT NULL); INSERT INTO t VALUES (1); DROP TABLE t;
         CREATE TABLE t (id int NOT NULL); INSERT INTO t VALUES (2); TRUNCATE t; INSERT INTO t VALUES (3);
         ALTER TABLE t ADD PRIMARY KEY (id); ALTER TABLE t MODIFY id int NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=4;
         RENAME TABLE t TO u;",
    );
    assert_eq!(loaded.rows("u"), ["3"]);
    assert_eq!(loaded.dump.tables[2].def.key_columns(), Some(vec![ColumnId(1)]));
}

#[test]
fn only_a_person_may_leave_out_the_last_semicolon() {
    let script = "CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2) -- the end";
    let loaded = load(script);
    assert_eq!((loaded.rows("t"), loaded.dump.ends_without_delimiter), (vec!["1", "2"], true));
    assert!(failure(format!("-- phpMyAdmin SQL Dump\n{script}")).contains("cut off"));
}

#[test]
fn convert_is_followed_only_where_it_changes_no_byte() {
    let loaded = load(
        r#"CREATE TABLE t (j json); CREATE TABLE u (s text); SET NAMES binary;
           INSERT INTO t VALUES (CONVERT("[\"é\"]" USING UTF8MB4)); INSERT INTO u VALUES (CONVERT(_utf8mb4'é' USING ascii));"#,
    );
    assert_eq!((loaded.rows("t"), loaded.unknowns()), (vec![r#"["é"]"#], vec!["u.s".to_owned()]));
}

#[test]
fn a_script_that_cannot_be_accounted_for_is_an_error() {
    let cases = [
        ("SOURCE rows.sql;", "cannot read rows.sql"),
        ("PREPARE s FROM @unset; EXECUTE s;", "cannot tell what this statement does"),
        ("INSERT INTO u VALUES (1);", "no CREATE TABLE for d.u"),
        ("INSERT INTO t (b) VALUES (1);", "d.t has no column b"),
        ("INSERT INTO t VALUES (1, 2);", "does not have the 1 values"),
        ("INSERT INTO t VALUES (1) (2);", "expected a comma"),
        ("INSERT INTO t VALUES ('1", "cut off"),
        ("INSERT INTO t VALUES (1), (", "expected a value"),
        ("CREATE TABLE t (a int);", "created a second time"),
        ("SET sql_mode = sys.list_add(@@sql_mode, 'ANSI'); INSERT INTO t VALUES (1);", "what sql_mode is set to"),
    ];
    for (statement, message) in cases {
        let error = failure(format!("CREATE TABLE t (a int); {statement}"));
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn names_in_another_case_are_those_of_a_server_that_ignores_it() {
    let loaded = load("CREATE DATABASE Shop; USE shop; CREATE TABLE Users (n int); INSERT INTO users VALUES (1);");
    assert_eq!((loaded.rows("Users"), loaded.dump.databases.len()), (vec!["1"], 1));
}

#[test]
fn expressions_that_nest_or_grow_without_end_cost_only_their_column() {
    let nested = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
    let growing = format!("SET @s = 'x'; {}", "SET @s = CONCAT(@s, @s);".repeat(64));
    let sum = format!("1{}", "+1".repeat(100_000));
    let script =
        format!("CREATE TABLE t (a int, b text, c int); {growing} INSERT INTO t VALUES ({nested}, @s, {sum});");
    assert_eq!(load(script).unknowns(), ["t.a", "t.b", "t.c"]);
}

#[test]
fn changes_by_key_are_followed_however_many_they_are() {
    let change = |id| format!("INSERT INTO t VALUES ({id}, 0); UPDATE t SET n = 1 WHERE id = {id};");
    let changes: String = (0..8000).map(change).collect();
    let loaded = load(format!("CREATE TABLE t (id int PRIMARY KEY, n int); {changes} DELETE FROM t WHERE id = '1';"));
    assert_eq!((&loaded.rows("t")[..2], loaded.unknowns().len()), (&["0|1", "2|1"][..], 0));
}

#[test]
fn a_failed_statement_in_the_servers_own_schema_leaves_the_catalog_whole() {
    let loaded = load("USE mysql; CREATE TABLE t (v int); CREATE TABLE t (v int); ALTER TABLE t ADD w int;");
    assert_eq!(loaded.dump.tables[0].def.columns.len(), 2);
}

#[test]
fn the_time_at_which_a_script_runs_is_not_known() {
    let loaded = load(
        "CREATE TABLE t (id int); INSERT INTO t VALUES (1);
         ALTER TABLE t ADD at datetime DEFAULT (NOW()), ADD day date DEFAULT (CURRENT_DATE);",
    );
    assert_eq!(loaded.unknowns(), ["t.at", "t.day"]);
}

#[test]
fn a_foreign_key_follows_its_parents_new_names() {
    let start = "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES Parent (id) ON UPDATE CASCADE);
        INSERT INTO child VALUES (1);";
    for statements in [
        "ALTER TABLE parent RENAME COLUMN id TO n; UPDATE parent SET n = 2;",
        "RENAME TABLE parent TO other; UPDATE other SET id = 2;",
    ] {
        assert_eq!(load(format!("{start}{statements}")).unknowns(), ["child"], "{statements}");
    }
}

#[test]
fn settings_that_change_a_statements_meaning_are_heeded() {
    let start = "CREATE TABLE t (c char(3), s text); INSERT INTO t VALUES ('a', 'b');";
    let cases: [(&str, &[&str]); 5] = [
        ("SET sql_mode = 'HIGH_NOT_PRECEDENCE'; UPDATE t SET s = NOT 1 BETWEEN -5 AND 5;", &["t.s"]),
        ("SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; UPDATE t SET s = c;", &["t.s"]),
        ("SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; ALTER TABLE t MODIFY c varchar(3);", &["t.c"]),
        ("SET sql_mode = ORACLE; UPDATE t SET c = s, s = c;", &["t.c", "t.s"]),
        ("SET NAMES utf8, sql_mode = ''; INSERT INTO t VALUES ('é', '😀');", &["t.s"]),
    ];
    for (statements, expected) in cases {
        assert_eq!(load(format!("{start}{statements}")).unknowns(), expected, "{statements}");
    }
    let selected = format!("SELECT 'NO_BACKSLASH_ESCAPES' INTO @modes; SET sql_mode = @modes; {start}");
    assert!(failure(selected).contains("what sql_mode is set to"));
    let saved = "SELECT @@sql_mode, @@time_zone INTO @modes, @zone; SET sql_mode = 'NO_BACKSLASH_ESCAPES';
        SET sql_mode = @modes, time_zone = @zone; CREATE TABLE t (s text); INSERT INTO t VALUES ('a\\\\b');";
    assert_eq!(load(saved).rows("t"), ["a\\b"]);
}

#[test]
fn a_trigger_that_exists_is_not_replaced() {
    let loaded = load(
        "CREATE TABLE t (n int); CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1;
         CREATE TRIGGER IF NOT EXISTS g BEFORE INSERT ON t FOR EACH ROW SET @x = 1; INSERT INTO t VALUES (5);",
    );
    assert_eq!(loaded.unknowns(), ["t.n"]);
}

#[test]
fn a_renamed_temporary_table_hides_the_table_of_its_new_name() {
    let loaded = load(
        "CREATE TABLE t (n int); INSERT INTO t VALUES (1);
         CREATE TEMPORARY TABLE u (n int); ALTER TABLE u RENAME TO t; INSERT INTO t VALUES (2);",
    );
    assert_eq!(loaded.rows("t"), ["1"]);
}

#[test]
fn a_value_is_printed_and_compared_as_its_type_has_it() {
    let start = "CREATE TABLE t (n int, price decimal(5,2), s text); INSERT INTO t VALUES (NULL, NULL, '05');";
    for (statement, row) in [
        ("UPDATE t SET s = IFNULL(n, 0), price = IFNULL(price, 0) + 1;", "NULL|1.00|0"),
        ("UPDATE t SET s = NULL; UPDATE t SET s = IFNULL(s, 0);", "NULL|NULL|0"),
        ("SET @next = IFNULL((SELECT n FROM t WHERE n = 9), 0) + 1; UPDATE t SET n = @next;", "1|NULL|05"),
        (
            "UPDATE t SET s = CONCAT(DATE '2020-1-2', '/', TIMESTAMP '20-1-2 3:4:5.60');",
            "NULL|NULL|2020-01-02/2020-01-02 03:04:05.60",
        ),
    ] {
        assert_eq!(load(format!("{start}{statement}")).rows("t"), [row], "{statement}");
    }
    for (statement, unknown) in [
        ("UPDATE t SET s = CONCAT('$', IFNULL(price, 0) + 1);", "t.s"),
        ("DELETE FROM t WHERE s BETWEEN '1' AND 20;", "t"),
    ] {
        assert_eq!(load(format!("{start}{statement}")).unknowns(), [unknown], "{statement}");
    }
}

#[test]
fn a_variable_that_unfollowed_code_may_set_is_forgotten() {
    let start = "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int); SET @a = 1, @a.b = 1;";
    let cases: [(&str, &[&str]); 8] = [
        ("SET @b = 2; SELECT @a, @b INTO @b, @a; INSERT t (n) VALUES (@a);", &["t.n"]),
        (
            "\nDELIMITER //\nCREATE PROCEDURE p(m TEXT) IF m = \"INSERT\" THEN SET auto_increment_increment = 5; END IF//
            \nDELIMITER ;\nCALL p('INSERT'); INSERT t () VALUES ();",
            &["t.id"],
        ),
        ("CREATE PROCEDURE p() INSERT other SET time_zone = 1; CALL p(); CREATE TABLE u (n int);", &[]),
        ("SELECT 2 INTO @a.b; INSERT t (n) VALUES (@a.b);", &["t.n"]),
        ("SELECT 2 INTO @'a'; INSERT t (n) VALUES (@a);", &["t.n"]),
        ("SELECT 2 INTO @a.b; INSERT t (n) VALUES (@a);", &[]),
        (
            "CREATE PROCEDURE p() SET @@session.auto_increment_increment = 5; CALL p(); INSERT t () VALUES ();",
            &["t.id"],
        ),
        ("CREATE PROCEDURE p() UPDATE other SET time_zone = 1; CALL p(); INSERT t () VALUES ();", &[]),
    ];
    for (statements, expected) in cases {
        assert_eq!(load(format!("{start}{statements}")).unknowns(), expected, "{statements}");
    }
}

#[test]
fn rows_after_a_routine_are_kept_if_it_surely_turns_autocommit_on_again() {
    let cases: [(&str, &[&str]); 3] =
        [("SET autocommit = 1;", &[]), ("", &["t"]), ("IF @a THEN SET autocommit = 1; END IF;", &["t"])];
    for (last, expected) in cases {
        let routine = format!("DELIMITER //\nCREATE PROCEDURE p() BEGIN SET autocommit = 0; COMMIT; {last} END//");
        let script = format!("CREATE TABLE t (n int);\n{routine}\nDELIMITER ;\nCALL p(); INSERT t VALUES (1);");
        assert_eq!(load(script).unknowns(), expected, "{last}");
    }
}

#[test]
fn a_table_gets_the_default_engine_that_the_script_has_set() {
    let loaded = load(
        "SET default_storage_engine = myisam; CREATE TABLE a (n int); CREATE TABLE b (n int) ENGINE=InnoDB;
         SET storage_engine = DEFAULT; CREATE TABLE c (n int);",
    );
    let engines = Vec::from_iter(loaded.dump.tables.iter().map(|table| table.def.engine.as_str()));
    assert_eq!(engines, ["MyISAM", "InnoDB", "InnoDB"]);
}

#[test]
fn a_database_that_is_created_again_keeps_its_character_set() {
    let loaded = load("CREATE DATABASE d; CREATE DATABASE IF NOT EXISTS d CHARACTER SET latin1;");
    assert_eq!(loaded.dump.databases, [DumpedDatabase { name: "d".into(), collation: None, whole: true }]);
}

//! Views, routines and events.

use super::{mysql, name};
use crate::ddl::{Statement, parse};
use crate::{ObjectChange, ObjectKind, StoredObject};

fn changes(sql: &str) -> Vec<ObjectChange> {
    match parse(sql.as_bytes(), &mysql()) {
        Statement::Objects(changes) => changes,
        other => panic!("{other:?}"),
    }
}

fn object(sql: &str) -> StoredObject {
    match changes(sql).remove(0) {
        ObjectChange::Create { object, .. } | ObjectChange::Amend { clauses: object } => *object,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_definition_loses_only_what_is_not_part_of_it() {
    for (written, kept) in [
        ("ALTER DEFINER=me@10.0.0.1 VIEW v AS SELECT 1;", "CREATE DEFINER=me@10.0.0.1 VIEW `v` AS SELECT 1"),
        ("CREATE OR REPLACE VIEW o.v (a) AS SELECT b FROM t", "CREATE VIEW `o`.`v` (a) AS SELECT b FROM t"),
        (
            "/*!50001 CREATE ALGORITHM=MERGE */ /*!50013 SQL SECURITY INVOKER */ /*!50001 VIEW `v` AS select 1 */",
            "CREATE ALGORITHM=MERGE SQL SECURITY INVOKER VIEW `v` AS select 1",
        ),
        (
            "CREATE PROCEDURE IF NOT EXISTS p()\n  -- why\n  DO 1 /*!50100 + 1 */",
            "CREATE PROCEDURE `p`()\n  -- why\n  DO 1 /*!50100 + 1 */",
        ),
    ] {
        assert_eq!(object(written).statements(), [kept]);
    }
}

#[test]
fn altering_an_event_changes_only_the_clauses_given() {
    let mut event = object("CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE ON SLAVE COMMENT 'do' DO DELETE FROM t");
    event.amend(&object("ALTER EVENT e ON SCHEDULE EVERY 2 HOUR ENABLE"));
    assert_eq!(event.statements(), ["CREATE EVENT `e` ON SCHEDULE EVERY 2 HOUR ENABLE COMMENT 'do' DO DELETE FROM t"]);
    assert!(event.disabled().statements()[0].contains(" DISABLE COMMENT"));
}

#[test]
fn one_statement_drops_several_views() {
    let dropped = |view| ObjectChange::Drop { kind: ObjectKind::View, name: name(view) };
    assert_eq!(changes("DROP VIEW IF EXISTS a, b CASCADE"), [dropped("a"), dropped("b")]);
}

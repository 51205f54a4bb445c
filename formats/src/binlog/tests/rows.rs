use std::sync::Arc;

use arrow::array::ArrayRef;

use super::*;
use crate::text::write_text;
use crate::{Cells, TimeZone, Value};

/// A value as `mysql --batch` prints it.
fn print(def: &TableDef, position: usize, array: &ArrayRef, row: usize) -> Vec<u8> {
    let mut text = Vec::new();
    write_text(&mut text, &Cells::new(array).unwrap().get(row), &def.columns[position].data_type, &TimeZone::UTC)
        .unwrap();
    let escape = |byte| match byte {
        0 => b"\\0".to_vec(),
        b'\t' => b"\\t".to_vec(),
        b'\n' => b"\\n".to_vec(),
        b'\\' => b"\\\\".to_vec(),
        plain => vec![plain],
    };
    text.into_iter().flat_map(escape).collect()
}

/// Applies changes to an empty table. A deleted or updated row must be there, with exactly its old values.
pub(super) fn replay(table: &str, def: &TableDef, changes: &Changes, lines: &mut Vec<Vec<u8>>) {
    for (row, operation) in changes.operations.iter().enumerate() {
        let line = |changed: ColumnMask| {
            let values = changes.values.iter().enumerate().map(|(position, new)| {
                let old = changes.old_values[position].as_ref().filter(|_| changed.contains(position));
                print(def, position, old.unwrap_or(new), row)
            });
            [table.into()].into_iter().chain(values).collect::<Vec<Vec<u8>>>().join(&b'\t')
        };
        if *operation != Operation::Insert {
            let old = line(ColumnMask::from_le_bytes(changes.changed.value(row)));
            lines.swap_remove(lines.iter().position(|line| *line == old).unwrap());
        }
        if *operation != Operation::Delete {
            lines.push(line(ColumnMask::default()));
        }
    }
}

#[test]
fn replayed_changes_give_the_rows_that_each_server_printed() {
    for name in WHOLE_FIXTURES {
        let (log, mut lines) = (Log::of(name), Vec::new());
        for (table, def) in log.creations().map(|(sql, context)| define(sql, context)) {
            replay(&table, &def, &decode(&def, &log.rows_of(&table)).unwrap(), &mut lines);
        }
        lines.sort();
        let printed = fixture(name, "rows");
        let expected: Vec<_> = printed.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
        assert_eq!(lines.len(), expected.len(), "{name}");
        for (line, expected) in lines.iter().zip(expected) {
            assert_eq!(line.escape_ascii().to_string(), expected.escape_ascii().to_string(), "{name}");
        }
    }
}

#[test]
fn update_keeps_only_changed_old_values_and_a_new_key_splits_it() {
    use Operation::*;
    let log = Log::of("values.mysql84");
    let changes = decode(&log.def("integers"), &log.rows_of("integers")[2..]).unwrap();
    assert_eq!(changes.operations, [Update, Update, Delete, Insert, Delete]);
    assert_eq!(changes.row_numbers, [0, 1, 0, 0, 0]);
    let changed = changes.changed.iter().map(|mask| ColumnMask::from_le_bytes(mask.unwrap()).iter().collect());
    assert_eq!(changed.collect::<Vec<Vec<_>>>(), [vec![6, 12], vec![6], vec![], vec![], vec![]]);
    let old_values =
        changes.old_values.iter().flatten().map(|array| {
            (0..array.len()).map(|row| Cells::new(array).unwrap().get(row).into_owned()).collect::<Vec<_>>()
        });
    let then_nulls = |first| [first, Value::Null, Value::Null, Value::Null, Value::Null];
    assert_eq!(old_values.collect::<Vec<_>>(), [then_nulls(Value::Int(-1)), then_nulls(Value::UInt(258))]);
}

#[test]
fn summary_without_a_definition_agrees_with_decoding() {
    let log = Log::of("values.mysql57");
    for (table, def) in log.creations().map(|(sql, context)| define(sql, context)) {
        for event in log.rows_of(&table) {
            let plan = RowPlan::new(&event.table, &def, &[]).unwrap();
            assert_eq!(summarize(event).unwrap(), ChangeBuilder::new(&def).append(&plan, event).unwrap());
        }
    }
}

#[test]
fn partial_images_are_counted_but_append_nothing() {
    for name in ["transactions", "partial"] {
        let log = Log::of(name);
        let (def, event) = (log.def("t"), *log.rows_of("t").last().unwrap());
        assert_eq!(summarize(event), Ok(RowsSummary { rows: 2, changed: ColumnMask::from_iter([1]) }), "{name}");
        let mut builder = ChangeBuilder::new(&def);
        assert_eq!(builder.append(&RowPlan::new(&event.table, &def, &[]).unwrap(), event), Err(RowError::PartialImage));
        assert!(builder.finish().unwrap().values.iter().all(|array| array.is_empty()));
    }
}

#[test]
fn definition_that_contradicts_the_map_is_refused_by_column() {
    let log = Log::of("values.mysql84");
    for (table, from, to, message) in [
        ("keyless", "a INT", "a INT, extra INT", "the log has 2 columns, the definition 3"),
        ("keyless", "a INT", "a BIGINT", "column `a` is logged as an integer of 4 bytes, but declared bigint"),
        ("keyless", "a INT", "a INT NOT NULL", "column `a` is logged as nullable"),
        ("keyless", "a INT", "z INT", "column `z` is logged as `a`"),
        ("keyless", "VARCHAR(9)", "VARCHAR(8)", "column `b` is logged as a VARCHAR or VARBINARY of 36 bytes"),
        ("integers", "j BIGINT UNSIGNED", "j BIGINT", "column `j` is logged as unsigned"),
        ("reals", "(10,2)", "(10,3)", "column `g` is logged as DECIMAL(10,2)"),
        ("times", "t1 TIME(1)", "t1 TIME(2)", "column `t1` is logged as TIME(1)"),
        ("strings", "l BLOB", "l TEXT", "column `l` is logged as of character set binary"),
        ("strings", "ENUM('x', 'y')", "ENUM('x')", "column `n` is logged as 0x02, which its type cannot hold"),
    ] {
        let error = decode(&log.def_with(table, from, to), &log.rows_of(table)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn wrong_precision_of_an_old_temporal_column_blames_the_table_and_not_the_file() {
    let log = Log::of("mariadb");
    let events = log.rows_of("old_times");
    let result = decode(&log.def_with("old_times", "s6 TIMESTAMP(6)", "s6 TIMESTAMP"), &events);
    assert!(matches!(result, Err(RowError::Mismatch(_) | RowError::Unsupported(_))), "{result:?}");
    assert!(matches!(summarize(events[0]), Err(RowError::Unsupported(_))));
}

#[test]
fn equal_maps_are_shared_and_serials_are_dense() {
    let log = Log::of("values.mysql57");
    for (serial, table) in ["integers", "reals", "times", "strings", "keyless"].into_iter().enumerate() {
        let events = log.rows_of(table);
        assert_eq!(events[0].table.serial, serial);
        assert!(events.iter().all(|event| Arc::ptr_eq(&event.table, &events[0].table)));
    }
}

#[test]
fn cascade_is_unlogged_unless_checks_are_off_or_the_server_logs_it() {
    let flags = |name, table| Log::of(name).rows_of(table).last().unwrap().may_cascade_unlogged();
    assert_eq!([flags("mysql", "hidden"), flags("transactions", "t"), flags("vector", "parent")], [true, false, false]);
}

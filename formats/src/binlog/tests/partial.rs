use std::collections::BTreeMap;

use super::*;
use crate::{Cells, Value};

fn decode_rows(def: &TableDef, event: &RowsEvent) -> Vec<PartialRow> {
    decode_partial(def, &RowPlan::new(&event.table, def, &[]).unwrap(), event).unwrap().0
}

#[test]
fn whole_images_give_the_values_of_the_arrays() {
    for log in WHOLE_FIXTURES.map(Log::of) {
        for (table, def) in log.creations().map(|(sql, context)| define(sql, context)) {
            for event in log.rows_of(&table).into_iter().filter(|event| event.kind == RowsKind::Insert) {
                let arrays = decode(&def, &[event]).unwrap().values;
                for (index, row) in decode_rows(&def, event).into_iter().enumerate() {
                    let values = arrays.iter().map(|array| Cells::new(array).unwrap().get(index).into_owned());
                    assert_eq!(row, PartialRow { before: Vec::new(), after: values.map(Logged::Value).collect() });
                }
            }
        }
    }
}

#[test]
fn edits_and_minimal_images_lead_to_the_rows_that_the_server_printed() {
    let (log, mut table, mut edited) = (Log::of("edits"), BTreeMap::new(), 0);
    let def = log.def("t");
    let text = |value: &Value<'_>| match value {
        Value::Int(number) => number.to_string(),
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec()).unwrap(),
        _ => "NULL".to_owned(),
    };
    for PartialRow { before, after } in log.rows_of("t").into_iter().flat_map(|event| decode_rows(&def, event)) {
        let mut row = match before.first() {
            Some(Logged::Value(id)) => table.remove(&text(id)).unwrap(),
            _ => vec![text(&Value::Null); 4],
        };
        for (cell, logged) in row.iter_mut().zip(&after) {
            match logged {
                Logged::Absent => {}
                Logged::Value(value) => *cell = text(value),
                Logged::Edits(edits) => {
                    *cell = String::from_utf8(edits.apply(cell.as_bytes()).unwrap()).unwrap();
                    edited += 1;
                }
            }
        }
        table.extend((!after.is_empty()).then(|| (row[0].clone(), row)));
    }
    let lines: String = table.values().map(|row| format!("t\t{}\n", row.join("\t").replace('\\', "\\\\"))).collect();
    assert_eq!(lines, String::from_utf8(fixture("edits", "rows")).unwrap());
    assert!(edited >= 8, "{edited}");
}

#[test]
fn edit_of_another_document_is_refused_by_its_path() {
    let log = Log::of("partial");
    let rows = decode_rows(&log.def("t"), log.rows_of("t")[1]);
    let Logged::Edits(edits) = &rows[1].after[1] else { panic!("{rows:?}") };
    for document in ["[]", "{}", "[\"", ""] {
        assert!(edits.apply(document.as_bytes()).unwrap_err().to_string().contains("$[0]"), "{document}");
    }
}

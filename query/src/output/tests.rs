use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BinaryViewArray, Float32Array, StringViewArray, UInt32Array};
use rowback_formats::{Collation, ColumnType, IntWidth, Sizing};

use super::*;

fn sample() -> (Vec<ResultColumn>, RecordBatch) {
    let (sizing, collation) = (Sizing::Varying(9), Collation::named("utf8mb4_bin").unwrap());
    let columns: [(_, _, ArrayRef); 4] = [
        (
            "id",
            ColumnType::Integer { width: IntWidth::Int, unsigned: true, zerofill: Some(2) },
            Arc::new(UInt32Array::from(vec![0, 100, 7])),
        ),
        (
            "a,b",
            ColumnType::Text { sizing, collation },
            Arc::new(StringViewArray::from(vec![Some("中\"\\"), Some(""), None])),
        ),
        (
            "raw",
            ColumnType::Binary { sizing },
            Arc::new(BinaryViewArray::from(vec![Some(&b"\0\t\n"[..]), Some(b""), None])),
        ),
        (
            "id",
            ColumnType::Float { digits: None, unsigned: false, zerofill: false },
            Arc::new(Float32Array::from(vec![Some(1.234_567_8), Some(2.0), None])),
        ),
    ];
    let batch = RecordBatch::try_from_iter(columns.iter().map(|(name, _, array)| (name, array.clone()))).unwrap();
    (columns.map(|(name, data_type, _)| ResultColumn { name: name.into(), data_type }).into(), batch)
}

fn print(format: Format, rows: usize) -> String {
    let (columns, batch) = sample();
    let (mut printer, mut out) = (format.printer(&columns, TimeZone::UTC, true), Vec::new());
    (0..rows).for_each(|row| printer.print(&batch.slice(row, 1), &mut out).unwrap());
    printer.finish(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn tsv_escapes_as_the_client_does() {
    let lines = "id\ta,b\traw\tid\n00\t中\"\\\\\t\\0\\t\\n\t1.23457\n100\t\t\t2\n07\tNULL\tNULL\tNULL\n";
    assert_eq!(print(Format::Tsv, 3), lines);
}

#[test]
fn csv_tells_null_from_the_empty_string() {
    assert_eq!(print(Format::Csv, 3), "id,\"a,b\",raw,id\n00,\"中\"\"\\\",0x00090A,1.2345678\n100,\"\",0x,2\n07,,,\n");
}

#[test]
fn json_parses_and_keeps_every_column() {
    let expected = serde_json::json!([
        {"id": 0, "a,b": "中\"\\", "raw": "0x00090A", "id_2": 1.234_567_8},
        {"id": 100, "a,b": "", "raw": "0x", "id_2": 2},
        {"id": 7, "a,b": null, "raw": null, "id_2": null},
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&print(Format::Json, 3)).unwrap(), expected);
}

#[test]
fn a_table_aligns_by_display_width() {
    let lines = [
        "+-----+------+----------+---------+",
        "| id  | a,b  | raw      | id      |",
        "+-----+------+----------+---------+",
        "|  00 | 中\"\\ | 0x00090A | 1.23457 |",
        "| 100 |      | 0x       |       2 |",
        "|  07 | NULL | NULL     |    NULL |",
        "+-----+------+----------+---------+\n",
    ];
    assert_eq!(print(Format::Table, 3), lines.join("\n"));
}

#[test]
fn an_empty_result_prints_only_what_its_format_needs() {
    let printed = [Format::Table, Format::Tsv, Format::Csv, Format::Json].map(|format| print(format, 0));
    assert_eq!(printed, ["", "", "id,\"a,b\",raw,id\n", "[]\n"]);
}

//! The formats that `sql` prints, and how it reads a script. The differential test holds `tsv` to the server's.

use anyhow::Result;
use rowback_tests::{Run, Session};
use serde_json::{Value, json};

use crate::demo;
use crate::shop::Shop;

#[test]
fn each_format_quotes_awkward_values() -> Result<()> {
    let shop = Shop::record()?;
    let archive = shop.archive()?;
    let print = |options: &[&str], filter: &str| -> Result<String> {
        let query = format!("SELECT id, name FROM shop.customers {filter} ORDER BY id");
        Ok(archive.command("sql")?.args(options).arg(query).succeed()?.text())
    };

    let rows = "1\tCafé \"One\", Ltd\n2\ttwo\\tlines\\nhere\n3\tNULL\n4\t";
    assert_eq!(print(&["--format=tsv"], "")?, format!("id\tname\n{rows}"));
    assert_eq!(print(&["--format=tsv", "-N"], "")?, rows);
    assert_eq!(print(&["--format=tsv"], "WHERE id = 0")?, "");

    let csv = "id,name\n1,\"Café \"\"One\"\", Ltd\"\n2,\"two\tlines\nhere\"";
    assert_eq!(print(&["--format=csv"], "WHERE id < 3")?, csv);
    let only_name = |id| print(&["--format=csv", "-N"], &format!("WHERE id = {id}")).map(|row| row.replace(id, ""));
    assert_ne!(only_name("3")?, only_name("4")?, "NULL and the empty string look the same in CSV");

    let names = [json!("Café \"One\", Ltd"), json!("two\tlines\nhere"), Value::Null, json!("")];
    let objects: Vec<Value> = names.iter().zip(1..).map(|(name, id)| json!({"id": id, "name": name})).collect();
    assert_eq!(json_rows(&print(&["--format=json"], "")?)?, objects);

    let table = [
        "+----+-----------------+",
        "| id | name            |",
        "+----+-----------------+",
        "|  1 | Café \"One\", Ltd |",
        "|  3 | NULL            |",
        "+----+-----------------+",
    ];
    assert_eq!(print(&["--format=table"], "WHERE id IN (1, 3)")?, table.join("\n"));
    Ok(())
}

#[test]
fn a_script_is_split_at_real_semicolons_and_stops_at_an_error() -> Result<()> {
    let script = "\u{feff}SELECT 'a;b'; -- not; this\nSELECT /* nor; this */\n2;\nSELECT * FROM shop.absent; SELECT 3";
    assert_eq!(demo::archive()?.sql(script)?.ends(1, &["absent"])?.text(), "a;b\n2");
    Ok(())
}

#[test]
fn a_statement_from_a_pipe_is_answered_before_the_next_arrives() -> Result<()> {
    let archive = demo::archive()?;
    let mut session = Session::open(archive.sql_command()?.arg("-N"))?;
    assert_eq!(session.row("SELECT COUNT(*) FROM shop.customers")?, "7");
    assert_eq!(session.row("SELECT city FROM shop.customers WHERE id = 1")?, "Porto");
    Ok(())
}

/// The rows, whether they come as one array or as one object to a line.
fn json_rows(text: &str) -> Result<Vec<Value>> {
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>()?;
    Ok(if let [Value::Array(rows)] = &values[..] { rows.clone() } else { values })
}

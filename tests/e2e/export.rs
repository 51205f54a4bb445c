//! `rowback export`: SQL that a server loads to the same tables, and CSV and Parquet that other tools read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowback_tests::{Archive, Base, Moment, Outcome, Run, Server};
use tempfile::TempDir;

use crate::shop::Shop;
use crate::workloads;

#[test]
fn sql_restores_every_type() -> Result<()> {
    assert_loads_back("types")
}

#[test]
fn sql_restores_keys_indexes_defaults_and_foreign_keys() -> Result<()> {
    assert_loads_back("definitions")
}

#[test]
fn csv_and_parquet_hold_the_rows_of_the_point() -> Result<()> {
    let shop = Shop::record()?;
    let rows = ["1,1,paid,10.50", "2,1,new,20.00", "3,2,new,30.00", "4,2,new,40.00"];
    shop.fresh_and_compacted(|archive| {
        for (format, read) in [("csv", read_csv as fn(&Path) -> _), ("parquet", read_parquet)] {
            let (scratch, point) = (TempDir::new()?, shop.inserted.position.to_string());
            let out = scratch.path().join("out");
            export(archive, format, &out, &["--as-of", &point])?.success()?;
            let mut exported = Vec::new();
            for file in files(&out.join("shop/orders"), format)? {
                let lines = read(&file)?;
                assert_eq!(lines[0], "id,customer_id,status,total", "{format}");
                exported.extend_from_slice(&lines[1..]);
            }
            exported.sort();
            assert_eq!(exported, rows, "{format}");
            files(&out.join("shop/customers"), format)?;
        }
        Ok(())
    })
}

#[test]
fn table_and_where_narrow_an_export() -> Result<()> {
    let server = Server::start()?;
    let (archive, scratch) = (Shop::record_on(&server)?.archive()?, TempDir::new()?);
    let out = scratch.path().join("out");
    export(&archive, "csv", &out, &["--table", "shop.ord*", "--where", "total > 35"])?.success()?;
    assert_eq!(read_csv(&files(&out.join("shop/orders"), "csv")?[0])?[1..], ["4,2,cancelled,40.00"]);
    assert!(!out.join("shop/customers").exists());

    // Each selects other rows if text is compared as bytes, or numbers are divided as integers.
    let conditions = [r#"name = 'CAFE "one", LTD'"#, "name LIKE 'TWO%'", "name < 'b'", "id / 2 = 1"];
    for (number, condition) in conditions.into_iter().enumerate() {
        let out = scratch.path().join(number.to_string());
        export(&archive, "parquet", &out, &["--table", "shop.customers", "--where", condition])?.success()?;
        let rows = read_parquet(&files(&out.join("shop/customers"), "parquet")?[0])?;
        let ids = Vec::from_iter(rows[1..].iter().filter_map(|row| row.split(',').next())).join("\n");
        let truth = server.run(format!("SELECT id FROM shop.customers WHERE {condition} ORDER BY id"))?.text();
        assert!(ids == truth && !ids.is_empty(), "{condition} gave {ids:?} in place of {truth:?}");
    }
    Ok(())
}

#[test]
fn an_export_of_an_unknown_point_writes_nothing() -> Result<()> {
    let (archive, scratch) = (crate::demo::archive()?, TempDir::new()?);
    for format in ["parquet", "csv", "sql"] {
        let out = scratch.path().join(format);
        export(&archive, format, &out, &["--as-of", "binlog.000009:4"])?.ends(Archive::REFUSED, &["binlog.000009"])?;
        assert!(!out.exists(), "{format}");
    }
    Ok(())
}

/// Each moment loads to the rows that it had, and the last one to the same `SHOW CREATE TABLE`.
fn assert_loads_back(workload: &str) -> Result<()> {
    let server = Server::start()?;
    let recording = workloads::script(workload)?.record(&server)?;
    let definitions_at_the_end = definitions(&server)?;
    for base in [Base::Snapshot, Base::Log] {
        let archive = recording.archive(base)?;
        for moment in &recording.moments {
            let script =
                export(&archive, "sql", Path::new("-"), &["--as-of", &moment.position.to_string()])?.success()?;
            server.reset()?;
            server.run(script.stdout)?;
            let loaded = Moment::note(&server)?.truth;
            assert_eq!(loaded.len(), moment.truth.len());
            for ((query, rows), (_, truth)) in loaded.iter().zip(&moment.truth) {
                ensure!(rows == truth, "base {base:?}, at {}: {query}\n{}", moment.position, rows.difference(truth));
            }
        }
        assert_eq!(definitions(&server)?, definitions_at_the_end, "base {base:?}");
    }
    Ok(())
}

/// `SHOW CREATE TABLE` of all of `d`, less the AUTO_INCREMENT counter, which the log does not hold.
fn definitions(server: &Server) -> Result<Vec<String>> {
    let tables = server.run("SHOW TABLES FROM d")?.text();
    let shown =
        server.run(tables.lines().map(|table| format!("SHOW CREATE TABLE d.`{table}`;")).collect::<String>())?;
    let without_counter =
        |line: &str| line.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT=")).collect::<Vec<_>>().join(" ");
    Ok(shown.text().lines().map(without_counter).collect())
}

fn export(archive: &Archive, format: &str, out: &Path, options: &[&str]) -> Result<Outcome> {
    archive.command("export")?.args(["--format", format, "--out"]).arg(out).args(options).outcome()
}

/// The files in `folder`: at least one, and all with this extension.
fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("listing {}", folder.display()))?;
    let files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!files.is_empty() && files.iter().all(|file| file.extension() == Some(extension.as_ref())), "{files:?}");
    Ok(files)
}

fn read_csv(file: &Path) -> Result<Vec<String>> {
    Ok(fs::read_to_string(file)?.lines().map(String::from).collect())
}

/// The column names and the rows, as lines of CSV.
fn read_parquet(file: &Path) -> Result<Vec<String>> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(file)?)?;
    let mut lines =
        vec![reader.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join(",")];
    for batch in reader.build()? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            lines.push(cells.collect::<Result<Vec<_>, _>>()?.join(","));
        }
    }
    Ok(lines)
}

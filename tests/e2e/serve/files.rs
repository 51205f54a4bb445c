//! Exports and tiles, in DuckDB and pyarrow.

use std::fs;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Run, python, repository};

use super::demo;

#[test]
fn exported_parquet_has_natural_types_in_duckdb_and_pyarrow() -> Result<()> {
    let Some(mut script) = python("exported.py")? else { return Ok(()) };
    let (archive, folder) = (Archive::new()?, tempfile::tempdir()?);
    let dump = folder.path().join("dump.sql");
    fs::write(
        &dump,
        "SET time_zone = '+00:00'; CREATE DATABASE d; USE d;
         CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(8,2), name VARCHAR(9) CHARSET latin1, size ENUM('s', 'l'),
           day DATE, moment DATETIME(3), stamp TIMESTAMP NULL, clock TIME, bytes BLOB, ratio DOUBLE);
         INSERT INTO t VALUES (18446744073709551615, 1.50, 'é', 'l', '2027-01-02', '2027-01-02 03:04:05.678',
           '2027-01-02 03:04:05', '03:04:05', x'ff', 0.1);",
    )?;
    archive.ingest(&[dump])?.success()?;
    archive.command("export")?.args(["--format=parquet", "--out"]).arg(folder.path().join("out")).succeed()?;
    let seen = script.arg(folder.path().join("out/d/t")).succeed()?.text();
    let expected = [
        "UBIGINT, DECIMAL(8,2), VARCHAR, VARCHAR, DATE, TIMESTAMP, TIMESTAMP WITH TIME ZONE, TIME, BLOB, DOUBLE",
        "uint64, decimal128(8, 2), string, string, date32[day], timestamp[us], timestamp[us, tz=UTC], time64[us], binary, double",
        r"18446744073709551615, 1.50, é, l, 2027-01-02, 2027-01-02 03:04:05.678000, 03:04:05, b'\xff', 0.1",
    ];
    ensure!(seen.lines().eq(expected), "{seen}");
    Ok(())
}

#[test]
fn the_manuals_queries_read_a_past_point_from_the_tiles() -> Result<()> {
    let Some(mut script) = python("tiles.py")? else { return Ok(()) };
    let manual = fs::read_to_string(repository().join("docs/format.md"))?;
    let section = manual.split_once("## Reading tiles directly").context("no such section")?.1;
    let queries = Vec::from_iter(section.split("```sql\n").skip(1).filter_map(|rest| rest.split("```").next()));
    let archive = demo()?;
    archive.compact(100)?;
    let tiles = archive.text(queries[0])?;
    let reading = queries[1].replace("'tiles/….parquet'", &format!("'{}'", tiles.replace('\n', "', '")));
    let read = script.arg(reading).current_dir(archive.path()).succeed()?.text();
    let expected = archive.text("SELECT id, total, status + 0 FROM shop.orders AS OF POSITION 'binlog.000002:4999'")?;
    ensure!(
        read == expected && read != archive.text("SELECT id, total, status + 0 FROM shop.orders")?,
        "{read}\n{expected}"
    );
    Ok(())
}

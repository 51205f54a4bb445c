//! Builds an archive from the demo's dump and binlog, finds the accident, and reads the moment before it.
//!
//! Run it with `cargo run --example time_travel`.

use std::error::Error;
use std::io::Write;
use std::path::Path;

use futures::TryStreamExt;
use rowback::arrow::array::AsArray;
use rowback::{ExportFormat, ExportOptions, Format, IngestOptions, Options, PointSpec, Rowback, SessionOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    tell(&mut std::io::stdout()).await
}

async fn tell(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let mut options = Options::new(scratch.path().join("archive").to_string_lossy());
    options.cache_dir = Some(scratch.path().join("cache"));
    let rowback = Rowback::open(options).await?;

    let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("demo");
    let paths = vec![demo.join("shop.sql"), demo.join("binlog.000002")];
    let stored = rowback.ingest(IngestOptions { paths, ..IngestOptions::default() }).await?;
    writeln!(out, "stored {} rows and {} changes", stored.rows, stored.changes)?;

    // A result is a stream of Arrow batches.
    let mut session = rowback.session(SessionOptions::default()).await?;
    let mut largest = session.query("SELECT id FROM rowback.statements ORDER BY row_count DESC LIMIT 1").await?;
    let batch = largest.try_next().await?.ok_or("the log has no statements")?;
    let accident = batch.column(0).as_string_view().value(0);
    let before = PointSpec::Before(Box::new(rowback.point(accident).await?));

    // A session can be pinned to a point, and a result can be printed.
    let mut past = rowback.session(SessionOptions { as_of: Some(before.clone()), ..SessionOptions::default() }).await?;
    let rows = past.query("SELECT status, COUNT(*) FROM shop.orders GROUP BY status ORDER BY 2 DESC").await?;
    writeln!(out, "the orders before {accident}:")?;
    rowback::write_rows(rows, Format::Table, true, out).await?;

    let mut options = ExportOptions::new(ExportFormat::Parquet);
    options.as_of = before;
    let exported = rowback.export(options).await?.write_to_path(scratch.path().join("parquet")).await?;
    writeln!(out, "exported {} rows of {} tables", exported.rows, exported.tables)?;
    Ok(())
}

#[tokio::test]
async fn the_example_finds_the_accident_and_shows_the_orders_before_it() -> Result<(), Box<dyn Error>> {
    let mut out = Vec::new();
    tell(&mut out).await?;
    assert_eq!(String::from_utf8(out)?, include_str!("time_travel.txt"));
    Ok(())
}

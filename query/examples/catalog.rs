//! Registers the demo's tables, at two points, in a DataFusion session of its own, and joins them.
//!
//! Run it with `cargo run --example catalog`.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use rowback::arrow::util::pretty::pretty_format_batches;
use rowback::datafusion::prelude::SessionContext;
use rowback::{IngestOptions, Options, PointSpec, Rowback};

const CHANGED: &str = "
    SELECT old.status AS was, new.status AS became, COUNT(*) AS orders
    FROM earlier.shop.orders old JOIN latest.shop.orders new USING (id)
    WHERE old.status <> new.status AND old.id > 3
    GROUP BY 1, 2 ORDER BY 1, 2";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let context = context(&demo(scratch.path()).await?).await?;
    println!("{}", pretty_format_batches(&context.sql(CHANGED).await?.collect().await?)?);
    Ok(())
}

async fn demo(scratch: &Path) -> rowback::Result<Rowback> {
    let mut options = Options::new(scratch.join("archive").to_string_lossy());
    options.cache_dir = Some(scratch.join("cache"));
    let rowback = Rowback::open(options).await?;
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("demo");
    let paths = vec![files.join("shop.sql"), files.join("binlog.000002")];
    rowback.ingest(IngestOptions { paths, ..IngestOptions::default() }).await?;
    Ok(rowback)
}

async fn context(rowback: &Rowback) -> rowback::Result<SessionContext> {
    let context = SessionContext::new();
    context.register_catalog("earlier", Arc::new(rowback.catalog(rowback.point("binlog.000002:4999").await?).await?));
    context.register_catalog("latest", Arc::new(rowback.catalog(PointSpec::Latest).await?));
    Ok(context)
}

#[tokio::test]
async fn the_catalog_has_the_rows_of_its_point_under_datafusions_own_rules() -> Result<(), Box<dyn Error>> {
    use futures::TryStreamExt;
    let scratch = tempfile::tempdir()?;
    let rowback = demo(scratch.path()).await?;
    let (context, mut session) = (context(&rowback).await?, rowback.session(Default::default()).await?);
    let both_ways = [
        CHANGED,
        "SELECT COUNT(*) AS orders FROM earlier.shop.orders",
        "SELECT status, total, id FROM latest.shop.orders WHERE id IN (1, 2, 5, 7, 9) OR id >= 20 ORDER BY id",
    ];
    for sql in both_ways {
        let own = sql.replace("latest.", "").replace("earlier.shop.orders", "shop.orders AS OF 'binlog.000002:4999'");
        let own = own.replace("ORDER BY 1, 2", "ORDER BY CONCAT(was), CONCAT(became)");
        let expected: Vec<_> = session.query(&own).await?.into_arrow().try_collect().await?;
        let actual = context.sql(sql).await?.collect().await?;
        assert_eq!(pretty_format_batches(&actual)?.to_string(), pretty_format_batches(&expected)?.to_string());
    }
    assert_eq!(context.sql("SELECT * FROM latest.shop.orders WHERE status = 'CANCELLED'").await?.count().await?, 0);
    let plan = context.sql("SELECT item FROM latest.shop.orders WHERE id = 7").await?.into_optimized_plan()?;
    assert!(plan.to_string().contains("projection=[id, item], partial_filters="), "{plan}");
    Ok(())
}

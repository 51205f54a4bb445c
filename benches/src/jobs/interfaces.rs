//! The same queries at mid-history through each interface. All but the command line are warm. They have no peer.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arrow_flight::sql::client::FlightSqlServiceClient;
use futures::TryStreamExt;
use mysql_async::prelude::Queryable;
use rowback::{Options, Rowback, SessionOptions};
use rowback_tests::{Archive, Served};
use tokio::runtime::Runtime;
use tonic::transport::Endpoint;

use super::commands::run_once;
use crate::bench::Bench;
use crate::measure::{median, warm};
use crate::report::{Amount, Row};
use crate::served;
use crate::workload::Probe;

const RUNS: NonZeroUsize = NonZeroUsize::new(7).unwrap();

pub(super) fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (files, archives) = (&bench.files, bench.archives()?);
    let table = format!("{} AS OF POSITION '{}'", files.workload.main_table(), files.middle.position);
    let all_rows = files.middle.answer(Probe::Numbers).split('\t').next().context("no count")?.parse()?;
    let queries = [
        ("one row", files.workload.query(Probe::Row, &table), 1),
        ("three aggregates", files.workload.query(Probe::WithString, &table), 1),
        ("all rows", format!("SELECT * FROM {table}"), all_rows),
    ];
    println!("\n| Query | Library | MySQL protocol | Flight SQL | Command line |\n|---|---|---|---|---|");
    for (state, archive) in [("compacted", &archives.compacted), ("fresh", &archives.fresh)] {
        let (runtime, served) = (Runtime::new()?, archive.serve(&[])?);
        for (name, query, rows) in &queries {
            let times = [
                timed(&runtime, runtime.block_on(library(archive))?, query, *rows)?,
                timed(&runtime, runtime.block_on(mysql(&served))?, query, *rows)?,
                timed(&runtime, runtime.block_on(flight(&served))?, query, *rows)?,
                median(RUNS, || run_once(archive, &["sql".into(), query.clone()]))?,
            ];
            println!("| {name}, {state} | {} |", times.map(|time| Amount::Time(time).to_string()).join(" | "));
        }
    }
    Ok(Vec::new())
}

/// Reads a query's result, and counts its rows.
trait Client: AsyncFnMut(&str) -> Result<usize> {}
impl<T: AsyncFnMut(&str) -> Result<usize>> Client for T {}

fn timed(runtime: &Runtime, mut client: impl Client, query: &str, rows: usize) -> Result<Duration> {
    warm(|| {
        let found = runtime.block_on(client(query))?;
        ensure!(found == rows, "{query} gave {found} rows, and not {rows}");
        Ok(())
    })
}

async fn library(archive: &Archive) -> Result<impl Client> {
    let mut options = Options::new(archive.path().to_string_lossy());
    options.cache_dir = Some(archive.cache_dir());
    let mut session = Rowback::open(options).await?.session(SessionOptions::default()).await?;
    Ok(async move |query: &str| {
        let batches = session.query(query).await?.into_arrow();
        Ok(batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?)
    })
}

async fn mysql(served: &Served) -> Result<impl Client> {
    let mut connection = served::connect(&served.url()).await?;
    Ok(async move |query: &str| Ok(connection.query_fold(query, 0, |rows, _: mysql_async::Row| rows + 1).await?))
}

async fn flight(served: &Served) -> Result<impl Client> {
    let channel = Endpoint::new(format!("http://127.0.0.1:{}", served.flight_port))?.connect().await?;
    let mut client = FlightSqlServiceClient::new(channel);
    client.handshake("rowback", Served::PASSWORD).await?;
    Ok(async move |query: &str| {
        let ticket = client.execute(query.into(), None).await?.endpoint.pop().and_then(|endpoint| endpoint.ticket);
        let batches = client.do_get(ticket.context("no ticket")?).await?;
        Ok(batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?)
    })
}

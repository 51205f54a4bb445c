//! Many clients at once, on a server with a limit on its memory.

use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use crate::bench::Bench;
use crate::measure::process_memory;
use crate::report::{Amount, Row, Target};
use crate::served;
use crate::workload::Probe;

const CLIENTS: usize = 100;
const QUERIES_PER_CLIENT: usize = 12;
const MEMORY_BYTES: u64 = 512 << 20;

pub(super) fn run(bench: &Bench) -> Result<Row> {
    let served = bench.archives()?.compacted.serve(&[&format!("--memory={MEMORY_BYTES}")])?;
    let (questions, started) = (questions(bench), Instant::now());
    Runtime::new()?.block_on(async {
        let mut clients = JoinSet::new();
        for client in 0..CLIENTS {
            clients.spawn(ask(
                served.url(),
                questions.iter().cycle().skip(client).take(QUERIES_PER_CLIENT).cloned().collect(),
            ));
        }
        clients.join_all().await.into_iter().collect::<Result<()>>()
    })?;
    eprintln!("  {} queries in {}", CLIENTS * QUERIES_PER_CLIENT, Amount::Time(started.elapsed()));
    let (limit, peak) = (Amount::Bytes(MEMORY_BYTES), Amount::Bytes(process_memory(served.id(), "VmHWM")?));
    Ok(Row::new("Peak memory with 100 clients", "--memory", limit, peak, Target { must: 1.0, aim: 1.0 }))
}

/// At two points, the probes on the main table, and the same aggregates on its join with itself and on its groups.
/// Each comes with the server's answer.
fn questions(bench: &Bench) -> Vec<(String, String)> {
    let workload = &bench.files.workload;
    let at_point = [&bench.files.middle, &bench.files.end].map(|truth| {
        let table = format!("{} AS OF POSITION '{}'", workload.main_table(), truth.position);
        let joined = format!("{table} JOIN (SELECT id AS same FROM {table}) keyed ON same = id");
        let grouped = format!("{table} WHERE id IN (SELECT MAX(id) FROM {table} GROUP BY id)");
        let sources = Probe::ALL.map(|probe| (probe, table.clone())).into_iter();
        let sources = sources.chain([(Probe::WithString, joined), (Probe::Numbers, grouped)]);
        sources.map(|(probe, source)| (workload.query(probe, &source), truth.answer(probe).to_owned()))
    });
    at_point.into_iter().flatten().collect()
}

async fn ask(url: String, questions: Vec<(String, String)>) -> Result<()> {
    let mut connection = served::connect(&url).await?;
    for (query, truth) in questions {
        let rows = served::rows(&mut connection, &query).await?;
        ensure!(rows.join("\n") == truth, "Rowback disagrees on {query}:\n  {rows:?}\n  {truth} is true");
    }
    Ok(connection.disconnect().await?)
}

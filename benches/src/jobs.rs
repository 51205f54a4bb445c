//! The jobs. Each times its peer and then Rowback, and holds both to the source server's answers.

mod clients;
mod cluster;
mod commands;
mod distant;
mod follow;
mod growth;
mod history;
mod ingest;
mod interfaces;
mod limits;
mod planning;
mod read;
mod recover;
mod shards;
mod tpch;
mod verify;

use anyhow::Result;
use clap::ValueEnum;

use crate::bench::Bench;
use crate::report::Row;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Job {
    /// A binlog file into an archive.
    Binlog,
    /// A dump file into an archive. Its peer is slow.
    Dump,
    /// A live server into an archive.
    Snapshot,
    /// From a dump and a binlog to an answer. Its peer is slow.
    FirstAnswer,
    /// Two aggregates and a row by key at mid-history, against DuckDB.
    Scan,
    /// An aggregate at mid-history, against MariaDB's system versioning.
    ScanMariadb,
    /// TPC-H at a past point, against MySQL. It has a workload of its own, and its peer is slow.
    Tpch,
    /// The memory of a server that 100 clients query at once.
    Clients,
    /// The tables that DuckDB holds, at mid-history, into Parquet.
    Export,
    /// The end state into an empty server. Its peers are slow.
    Restore,
    /// A script that undoes the whole log.
    Undo,
    /// A full comparison with the server, one of recent changes, and what endless ones cost its load.
    Verify,
    /// Each command that needs no server, and one row from a new process against the `mysql` client.
    Commands,
    /// The same queries through the library, the MySQL protocol, Flight SQL and the command line.
    Interfaces,
    /// Ingest, compaction and those commands on MinIO, with 20 ms added to each request.
    Distant,
    /// The compacted archive's size.
    Size,
    /// The peak memory of ingest.
    Memory,
    /// A follower's lag and CPU time while the workload writes as fast as it can.
    Follow,
    /// A follower with the whole history as its backlog. Its peer is slow.
    CatchUp,
    /// Scans and an undo after 1x and 20x as many changes, and the write amplification. It has a workload of its own.
    History,
    /// Three shards' backlogs, the lag to a consumer, and the memory while one lags. It has a workload of its own.
    Shards,
    /// Export and snapshot on one worker and on two, beside one process.
    Cluster,
    /// Planning a scan in a manifest of a million files. It has a workload of its own.
    Planning,
    /// Time and memory of ingest, compaction and each command, on this workload and on one ten times its size.
    Growth,
    /// A follower's memory through a 5 GB transaction.
    HugeTransaction,
    /// A follower's memory with 10,000 tables.
    ManyTables,
    /// A follower's memory over 20 minutes.
    Endurance,
}

impl Job {
    pub(crate) fn is_long(self) -> bool {
        matches!(self, Self::Growth | Self::HugeTransaction | Self::ManyTables | Self::Endurance)
    }

    pub(crate) fn run(self, bench: &Bench) -> Result<Vec<Row>> {
        let row = match self {
            Self::Binlog => ingest::binlog(bench),
            Self::Dump => ingest::dump(bench),
            Self::Snapshot => ingest::snapshot(bench),
            Self::FirstAnswer => ingest::first_answer(bench),
            Self::Scan | Self::ScanMariadb | Self::Export if !bench.files.workload.has_query_peers() => {
                eprintln!("  left out: the peer cannot hold this workload's history");
                return Ok(Vec::new());
            }
            Self::Scan => return read::scan(bench),
            Self::ScanMariadb => read::scan_mariadb(bench),
            Self::Tpch => return tpch::run(bench),
            Self::Clients => clients::run(bench),
            Self::Export => read::export(bench),
            Self::Restore => return recover::restore(bench),
            Self::Undo => return recover::undo(bench),
            Self::Verify => return verify::run(bench),
            Self::Commands => return commands::run(bench),
            Self::Interfaces => return interfaces::run(bench),
            Self::Growth => return growth::run(bench),
            Self::Distant => return distant::run(bench),
            Self::Size => read::size(bench),
            Self::Memory => ingest::memory(bench),
            Self::Follow => return follow::under_load(bench),
            Self::CatchUp => follow::catch_up(bench),
            Self::History => return history::run(),
            Self::Shards => return shards::run(bench),
            Self::Cluster => return cluster::run(bench),
            Self::Planning => return planning::run(bench),
            Self::HugeTransaction => limits::huge_transaction(),
            Self::ManyTables => limits::many_tables(),
            Self::Endurance => return limits::endurance(),
        };
        Ok(vec![row?])
    }
}

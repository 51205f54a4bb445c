//! The jobs. Each times its peer and then Rowback, and holds both to the source server's answers.

mod ingest;
mod read;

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
    /// All tables at mid-history into Parquet.
    Export,
    /// The compacted archive's size.
    Size,
    /// The peak memory of ingest.
    Memory,
}

impl Job {
    pub(crate) fn run(self, bench: &Bench) -> Result<Vec<Row>> {
        let row = match self {
            Self::Binlog => ingest::binlog(bench),
            Self::Dump => ingest::dump(bench),
            Self::Snapshot => ingest::snapshot(bench),
            Self::FirstAnswer => ingest::first_answer(bench),
            Self::Scan | Self::ScanMariadb if !bench.files.workload.logs_whole_rows() => {
                eprintln!("  left out: the peer cannot derive cascades or complete partial images");
                return Ok(Vec::new());
            }
            Self::Scan => return read::scan(bench),
            Self::ScanMariadb => read::scan_mariadb(bench),
            Self::Export if !bench.files.workload.peers_have_every_table() => {
                eprintln!("  left out: the peer holds only this workload's main table");
                return Ok(Vec::new());
            }
            Self::Export => read::export(bench),
            Self::Size => read::size(bench),
            Self::Memory => ingest::memory(bench),
        };
        Ok(vec![row?])
    }
}

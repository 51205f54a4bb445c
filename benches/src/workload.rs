//! The workloads: how each fills a server, how it changes it, and what is asked of it afterwards.

mod cascades;
mod many;
mod shapes;
mod shop;
mod wide;

use anyhow::Result;
use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rowback_tests::{Run, Server};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Kind {
    /// sysbench: 4 tables of 500,000 rows, then 250,000 transactions.
    S,
    /// A shop: mixed types and keys, foreign keys, skewed updates and bulk statements.
    Shop,
    /// A shop whose foreign keys cascade, logged with MINIMAL images.
    Cascades,
    /// One table of 200 columns.
    Wide,
    /// 5,000 tables of 100 rows.
    Many,
    /// 4,000 rows with large BLOBs and JSON.
    Blobs,
    /// A million rows whose keys are random UUIDs, as text.
    Uuid,
    /// 300,000 updates of one row.
    Hot,
    /// A million rows with no key.
    Keyless,
}

/// The three timed questions about a workload's main table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    /// `COUNT(*)`, the sum of a number and the greatest of a string.
    WithString,
    /// The same less the string.
    Numbers,
    /// One whole row, by key.
    Row,
}

impl Probe {
    pub(crate) const ALL: [Self; 3] = [Self::WithString, Self::Numbers, Self::Row];
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Workload {
    pub(crate) kind: Kind,
    pub(crate) scale: f64,
}

impl Workload {
    pub(crate) fn name(&self) -> String {
        let kind = format!("{:?}", self.kind).to_lowercase();
        if self.scale == 1.0 { kind } else { format!("{kind}-{}", self.scale) }
    }

    pub(crate) fn database(&self) -> &'static str {
        if self.kind == Kind::S { "sbtest" } else { "bench" }
    }

    /// The tables that the query peers get, the main one first. Each has the key `id`, which no change moves.
    pub(crate) fn peer_tables(&self) -> &'static [&'static str] {
        match self.kind {
            Kind::S => &["sbtest1", "sbtest2", "sbtest3", "sbtest4"],
            Kind::Shop | Kind::Cascades => &["orders"],
            Kind::Wide => &["wide"],
            Kind::Many => &["t1"],
            Kind::Blobs | Kind::Uuid | Kind::Hot | Kind::Keyless => &["t"],
        }
    }

    /// Whether the log alone tells every change in full, which the query peers need.
    pub(crate) fn logs_whole_rows(&self) -> bool {
        self.kind != Kind::Cascades
    }

    /// The query peers' histories are loaded as text, and matched by an integer key.
    pub(crate) fn has_query_peers(&self) -> bool {
        self.logs_whole_rows() && !matches!(self.kind, Kind::Blobs | Kind::Uuid | Kind::Keyless)
    }

    pub(crate) fn main_table(&self) -> String {
        format!("{}.{}", self.database(), self.peer_tables()[0])
    }

    /// The probe's SQL, where `source` stands for the main table at some point.
    pub(crate) fn query(&self, probe: Probe, source: &str) -> String {
        let (number, string, rows) = match self.kind {
            Kind::S => ("k", "c", self.scaled(500_000)),
            Kind::Shop => ("total", "reference", self.scaled(shop::ORDERS)),
            Kind::Cascades => ("customer_id", "reference", self.scaled(cascades::ORDERS)),
            Kind::Wide => ("c1", "c2", self.scaled(wide::ROWS)),
            Kind::Many => ("k", "c", many::ROWS),
            Kind::Blobs | Kind::Uuid | Kind::Hot | Kind::Keyless => ("k", "c", shapes::size(self).0),
        };
        let (row, id) = (if self.kind == Kind::Blobs { "id, k, MD5(body)" } else { "*" }, shapes::id(self, rows / 2));
        match probe {
            Probe::WithString => format!("SELECT COUNT(*), SUM({number}), MAX({string}) FROM {source}"),
            Probe::Numbers => format!("SELECT COUNT(*), SUM({number}) FROM {source}"),
            Probe::Row => format!("SELECT {row} FROM {source} WHERE id = {id}"),
        }
    }

    pub(crate) fn fill(&self, server: &Server) -> Result<()> {
        server.run(format!("CREATE DATABASE {}", self.database()))?;
        let script = match self.kind {
            Kind::S => return self.sysbench(server, 1, "prepare"),
            Kind::Shop => shop::fill(self),
            Kind::Cascades => cascades::fill(self),
            Kind::Wide => wide::fill(self),
            Kind::Many => many::fill(self),
            Kind::Blobs | Kind::Uuid | Kind::Hot | Kind::Keyless => shapes::fill(self),
        };
        self.play(server, &script)
    }

    /// Makes one half of the history: 0 or 1.
    pub(crate) fn change(&self, server: &Server, half: u64) -> Result<()> {
        let random = &mut StdRng::seed_from_u64(half);
        let script = match self.kind {
            Kind::S => return self.sysbench(server, half + 2, "run"),
            Kind::Shop => shop::change(self, random),
            Kind::Cascades => cascades::change(self, random),
            Kind::Wide => wide::change(self, random),
            Kind::Many => many::change(self, random),
            Kind::Blobs | Kind::Uuid | Kind::Hot | Kind::Keyless => shapes::change(self, random),
        };
        self.play(server, &script)
    }

    fn scaled(&self, count: u64) -> u64 {
        ((count as f64 * self.scale) as u64).max(10)
    }

    fn play(&self, server: &Server, script: &str) -> Result<()> {
        server.run(format!("USE {}; SET cte_max_recursion_depth = 4294967295;\n{script}", self.database())).map(drop)
    }

    fn sysbench(&self, server: &Server, seed: u64, action: &str) -> Result<()> {
        let mut sysbench = server.sysbench();
        sysbench
            .arg(format!("--table-size={}", self.scaled(500_000)))
            .arg(format!("--events={}", self.scaled(125_000)));
        sysbench.arg(format!("--rand-seed={seed}")).args(["--tables=4", "--threads=4", action]).succeed().map(drop)
    }
}

/// Inserts `count` rows, whose `values` are expressions of `n`, from 1 on.
fn insert_series(table: &str, count: u64, values: &str) -> String {
    format!(
        "INSERT INTO {table}
         WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < {count})
         SELECT {values} FROM series;\n"
    )
}

//! The command line, and the flags that several commands share.

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, ValueEnum};
use rowback::{Format, Options, PointSpec, Result, Rowback, TableFilter, TimeZone};

use crate::commands::Command;
use crate::examples;

pub(crate) const EXIT_STATUS: &str = "0 done, 1 failed, 2 wrong usage, 3 the archive does not know the answer.";

const EXAMPLES: &str = "\
# New here? This needs no server
rowback demo
rowback ingest shop.sql /var/lib/mysql/binlog.0*
rowback sql --as-of '10 minutes ago' 'SELECT * FROM shop.orders WHERE id = 7'";

/// A time machine for MySQL and MariaDB: query and export any past moment.
#[derive(Parser)]
#[command(name = "rowback", version, after_help = format!("{}\n\nExit status: {EXIT_STATUS}", examples::help(EXAMPLES)))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    global: Global,
}

impl Arguments {
    /// The definition of the program, and then of each command and subcommand, but for `help`.
    pub(crate) fn definitions() -> Vec<clap::Command> {
        fn with_inner(command: &clap::Command) -> Vec<clap::Command> {
            [command.clone()].into_iter().chain(command.get_subcommands().flat_map(with_inner)).collect()
        }
        let mut program = Self::command().disable_help_subcommand(true);
        program.build();
        with_inner(&program)
    }

    pub(crate) async fn run(self) -> Result<()> {
        self.command.run(&self.global).await
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// A folder, or s3://, gs:// or az:// with a bucket and a prefix [default: ./rowback-archive]
    #[arg(long, global = true, env = "ROWBACK_ARCHIVE", value_name = "DIR|URL")]
    pub(crate) archive: Option<String>,
    /// Where the archive's index is kept; it can be deleted at any time
    #[arg(long, global = true, env = "ROWBACK_CACHE_DIR", value_name = "DIR")]
    pub(crate) cache_dir: Option<PathBuf>,
    /// One of the archive's sources
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) source_name: Option<String>,
    /// What the job may hold in memory
    #[arg(long, global = true, value_name = "SIZE", default_value = "1G", value_parser = parse_memory)]
    pub(crate) memory: usize,
    /// The zone of times without an offset, such as +08:00 or Europe/Paris [default: the source's]
    #[arg(long, global = true, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
    /// Read rows even where they are suspected to have drifted from the source's
    #[arg(long, global = true)]
    allow_suspect: bool,
    /// A TOML file of flags
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

impl Global {
    /// For one of so many sources, which share the memory.
    pub(crate) fn for_source(&self, source_name: Option<String>, sources: usize) -> Self {
        Self { source_name, memory: self.memory / sources, ..self.clone() }
    }

    pub(crate) async fn open(&self) -> Result<Rowback> {
        let mut options = Options::new(self.archive.as_deref().unwrap_or("./rowback-archive"));
        options.cache_dir.clone_from(&self.cache_dir);
        options.source_name.clone_from(&self.source_name);
        options.memory_bytes = self.memory;
        options.time_zone = self.time_zone;
        options.allow_suspect = self.allow_suspect;
        Rowback::open(options).await
    }
}

/// As in MySQL, `K`, `M` and `G` are powers of 1024.
fn parse_size(text: &str) -> Option<u64> {
    let binary_suffix = if text.to_ascii_uppercase().ends_with(['K', 'M', 'G', 'T']) { "iB" } else { "" };
    format!("{text}{binary_suffix}").parse::<ByteSize>().ok().map(|size| size.as_u64())
}

/// What is older is deleted for good, so `6m` must not be taken for minutes where months were meant.
pub(crate) fn parse_retention(text: &str) -> Result<Duration, String> {
    match text.trim().strip_suffix('m').and_then(|number| number.trim().parse::<u8>().ok()) {
        Some(number @ 1..=24) => Err(format!("write {number}min for minutes, or {number}months")),
        _ => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}

fn parse_memory(text: &str) -> Result<usize, String> {
    let size = parse_size(text).filter(|size| *size >= 1 << 20).and_then(|size| size.try_into().ok());
    size.ok_or_else(|| "a size is like 512M or 4G, and at least 1M".into())
}

pub(crate) fn parse_bytes(text: &str) -> Result<usize, String> {
    let size = parse_size(text).filter(|size| *size >= 1024).and_then(|size| size.try_into().ok());
    size.ok_or_else(|| "a size is like 64K or 16M, and at least 1K".into())
}

pub(crate) fn parse_rate(text: &str) -> Result<NonZeroU64, String> {
    let rate = parse_size(text.trim_end_matches("/s")).and_then(NonZeroU64::new);
    rate.ok_or_else(|| "a rate is a size per second, like 20M".into())
}

#[derive(Args)]
pub(crate) struct PointFlags {
    /// A time, '10 minutes ago', a GTID, binlog.000042:1234, a statement's ID, or latest; that commit is included
    #[arg(long, value_name = "POINT")]
    as_of: Option<String>,
    /// Stop just short of this point
    #[arg(long, value_name = "POINT", conflicts_with = "as_of")]
    before: Option<String>,
}

impl PointFlags {
    pub(crate) async fn read(&self, rowback: &Rowback) -> Result<Option<PointSpec>> {
        Ok(match (&self.as_of, &self.before) {
            (Some(text), _) => Some(rowback.point(text).await?),
            (_, Some(text)) => Some(PointSpec::Before(Box::new(rowback.point(text).await?))),
            (None, None) => None,
        })
    }
}

/// The point of a flag that may be left out.
pub(crate) async fn read_point(rowback: &Rowback, text: Option<String>) -> Result<Option<PointSpec>> {
    let Some(text) = text else { return Ok(None) };
    rowback.point(&text).await.map(Some)
}

#[derive(Args)]
pub(crate) struct ClusterFlags {
    /// Run on the workers of this scheduler
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "ADDR", value_parser = crate::commands::parse_address)]
    cluster: Option<std::net::SocketAddr>,
}

impl ClusterFlags {
    pub(crate) async fn apply(&self, rowback: Rowback) -> Result<Rowback> {
        #[cfg(feature = "cluster")]
        if let Some(scheduler) = self.cluster {
            return rowback.on_cluster(scheduler).await;
        }
        Ok(rowback)
    }
}

#[derive(Args)]
pub(crate) struct TableFlags {
    /// Only these tables; takes *, and repeats
    #[arg(long, value_name = "DB.NAME")]
    pub(crate) table: Vec<String>,
    /// Not these tables; takes *, and repeats
    #[arg(long, value_name = "DB.NAME")]
    pub(crate) exclude_table: Vec<String>,
}

impl TableFlags {
    pub(crate) fn filter(&self) -> Result<TableFilter> {
        Ok(TableFilter::new(&self.table, &self.exclude_table)?)
    }
}

const NEVER_STORED: &str =
    "Never store these tables; takes *, and repeats. It holds for good, for every later command, and ends the raw log";

/// What a command stores.
#[derive(Args)]
#[command(mut_arg("exclude_table", |flag| flag.help(NEVER_STORED)))]
pub(crate) struct StoreFlags {
    #[command(flatten)]
    pub(crate) tables: TableFlags,
    /// Never store these columns' values; takes *, and repeats. It holds as --exclude-table does
    #[arg(long, value_name = "DB.TABLE.COLUMN")]
    exclude_column: Vec<String>,
}

impl StoreFlags {
    pub(crate) fn filter(&self) -> Result<TableFilter> {
        Ok(self.tables.filter()?.without_columns(&self.exclude_column)?)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum ReportFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum RowFormat {
    /// The box that the mysql client draws
    Table,
    /// What mysql --batch prints
    Tsv,
    /// NULL is an empty field, and the empty string is ""
    Csv,
    /// An array of objects
    Json,
}

impl RowFormat {
    pub(crate) fn or_default(flag: Option<Self>) -> Format {
        match flag {
            Some(Self::Table) => Format::Table,
            None if io::stdout().is_terminal() => Format::Table,
            Some(Self::Tsv) | None => Format::Tsv,
            Some(Self::Csv) => Format::Csv,
            Some(Self::Json) => Format::Json,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_m_of_history_could_be_months() {
        assert_eq!(["3m", "3min", "90m"].map(|text| parse_retention(text).is_ok()), [false, true, true]);
    }

    #[test]
    fn sizes_are_powers_of_1024() {
        assert_eq!(
            ["512M", "1g", "1.5G", "2GiB"].map(|text| parse_memory(text).unwrap() >> 20),
            [512, 1024, 1536, 2048]
        );
        assert!(["512", "lots", ""].iter().all(|text| parse_memory(text).is_err()));
    }
}

//! One file for each command: its flags, the library call, and what it prints.
//!
//! `connection`, `filter`, `service` and `writing` are no commands, but what a few of them share.

mod bin;
mod binlog;
mod check;
mod compact;
mod completions;
mod connection;
mod demo;
mod doctor;
mod expire;
mod export;
mod filter;
mod follow;
mod ingest;
mod log;
mod manual;
mod restore;
#[cfg(feature = "cluster")]
mod scheduler;
mod serve;
mod service;
mod snapshot;
mod sql;
mod status;
mod undo;
mod verify;
#[cfg(feature = "cluster")]
mod worker;
mod writing;

use clap::Subcommand;
use rowback::Result;

#[cfg(feature = "cluster")]
pub(crate) use self::service::parse_address;
use crate::arguments::Global;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Walk through an accident in a bundled archive; needs no server
    Demo(demo::Demo),
    /// Check a server's settings and a user's grants, and print the statements that mend them
    Doctor(doctor::Doctor),
    /// Snapshot a live server if needed, then store each commit as it is logged
    Follow(follow::Follow),
    /// Store dumps and binlog files, in any order
    Ingest(ingest::Ingest),
    /// Store a consistent snapshot of a live server
    Snapshot(snapshot::Snapshot),
    /// Show how far back the archive reaches, and how fresh it is
    Status(status::Status),
    /// Query any moment: one query, a script on standard input, or a shell
    Sql(sql::Sql),
    /// Answer MySQL clients and Arrow Flight SQL, read-only and as of any moment
    Serve(serve::Serve),
    /// Find statements by table, time, size, row or SQL text
    Log(log::Log),
    /// Reverse statements, as a script or on a server
    Undo(undo::Undo),
    /// List, restore or purge the tables that were dropped or truncated
    Bin(bin::Bin),
    /// Load one moment's tables into a server
    Restore(restore::Restore),
    /// Write one moment's tables as Parquet, CSV or SQL
    Export(export::Export),
    /// Compare the archive with its live source, and with a replica
    Verify(verify::Verify),
    /// Fold recent changes into the form that is fastest to read
    Compact(compact::Compact),
    /// Remove the history before a time
    Expire(expire::Expire),
    /// Read every object against its checksum
    Check(check::Check),
    /// Write the kept log as binlog files, byte for byte
    Binlog(binlog::Binlog),
    /// Hand the tasks of jobs with --cluster to workers
    #[cfg(feature = "cluster")]
    Scheduler(scheduler::Scheduler),
    /// Do a scheduler's tasks, with this machine's credentials
    #[cfg(feature = "cluster")]
    Worker(worker::Worker),
    /// Print the script with which a shell completes commands and flags
    Completions(completions::Completions),
    /// Write a man page for each command
    Manual(manual::Manual),
}

impl Command {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        match self {
            Self::Demo(command) => Box::pin(command.run(global)).await,
            Self::Completions(command) => command.run(),
            Self::Manual(command) => command.run(),
            Self::Doctor(command) => command.run().await,
            #[cfg(feature = "cluster")]
            Self::Scheduler(command) => command.run().await,
            #[cfg(feature = "cluster")]
            Self::Worker(command) => command.run(global).await,
            Self::Follow(command) => command.run(global).await,
            Self::Serve(command) => command.run(global).await,
            Self::Expire(command) => command.run(global.open().await?).await,
            Self::Check(command) => command.run(global.open().await?).await,
            Self::Binlog(command) => command.run(global.open().await?).await,
            Self::Ingest(command) => command.run(global.open().await?).await,
            Self::Snapshot(command) => command.run(global.open().await?).await,
            Self::Status(command) => command.run(global.open().await?).await,
            Self::Sql(command) => command.run(global).await,
            Self::Log(command) => command.run(global.open().await?).await,
            Self::Undo(command) => command.run(global.open().await?).await,
            Self::Bin(command) => command.run(global.open().await?).await,
            Self::Restore(command) => command.run(global.open().await?).await,
            Self::Export(command) => command.run(global.open().await?).await,
            Self::Verify(command) => command.run(global.open().await?).await,
            Self::Compact(command) => command.run(global.open().await?).await,
        }
    }
}

//! One file for each command: its flags, the library call, and what it prints.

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

pub(crate) use bin::Bin;
pub(crate) use binlog::Binlog;
pub(crate) use check::Check;
pub(crate) use compact::Compact;
pub(crate) use completions::Completions;
pub(crate) use demo::Demo;
pub(crate) use doctor::Doctor;
pub(crate) use expire::Expire;
pub(crate) use export::Export;
pub(crate) use follow::Follow;
pub(crate) use ingest::Ingest;
pub(crate) use log::Log;
pub(crate) use manual::Manual;
pub(crate) use restore::Restore;
pub(crate) use serve::Serve;
pub(crate) use snapshot::Snapshot;
pub(crate) use sql::Sql;
pub(crate) use status::Status;
pub(crate) use undo::Undo;
pub(crate) use verify::Verify;
#[cfg(feature = "cluster")]
pub(crate) use {scheduler::Scheduler, service::parse_address, worker::Worker};

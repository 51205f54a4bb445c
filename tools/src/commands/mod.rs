//! One file for each command: its flags, the library call, and what it prints.

mod compact;
mod demo;
mod export;
mod ingest;
mod snapshot;
mod sql;
mod status;

pub(crate) use compact::Compact;
pub(crate) use demo::Demo;
pub(crate) use export::Export;
pub(crate) use ingest::Ingest;
pub(crate) use snapshot::Snapshot;
pub(crate) use sql::Sql;
pub(crate) use status::Status;

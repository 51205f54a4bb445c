//! Loading one moment's tables into a server.
//!
//! Each table is loaded under a name of its own with only its key, gets its other indexes, is checked against the
//! archive, and only then takes its name. Foreign keys, routines, views, triggers and events come last. A journal on
//! the server lets the same command go on after a crash.

mod estimate;
mod gtids;
mod journal;
mod load;
mod merge;
mod objects;
mod occupants;
mod part;
mod placement;
mod plan;
mod referrers;
mod rename;
mod run;
mod text;

use std::fmt;

use rowback_engine::{Point, PointSpec};
use rowback_formats::TableName;
use serde::Serialize;

pub use self::estimate::RestoreEstimate;
pub(crate) use self::part::LoadTask;
use self::plan::Plan;
use crate::handle::unblock;
use crate::{Result, Rowback, ServerOptions, Triggers, WriteOptions};

/// What to do about a table that the server has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Change nothing at all.
    #[default]
    Refuse,
    /// Put the restored one in its place. Other tables' foreign keys go on pointing at it.
    Replace,
    /// Insert its missing rows and update those that differ, by key. Its other rows stay.
    Merge,
    /// Insert its missing rows, and refuse if other rows have their keys, as new ones can after a TRUNCATE.
    Add,
}

impl Existing {
    fn merges(self) -> bool {
        matches!(self, Self::Merge | Self::Add)
    }
}

/// What to restore, and where. Patterns take `*`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RestoreOptions {
    /// The server to write to.
    pub target: ServerOptions,
    /// The moment to restore.
    pub as_of: PointSpec,
    /// Patterns `database.table`. None means all, or with `renames` all that those rename.
    pub tables: Vec<String>,
    /// Patterns `database.table` to leave out.
    pub exclude_tables: Vec<String>,
    /// SQL conditions that rows must all meet: `expression`, or `database.table: expression` for some tables only.
    pub conditions: Vec<String>,
    /// `OLD=NEW`, for databases or for tables. What is renamed cannot write to what is not.
    pub renames: Vec<String>,
    /// Whether what is renamed gets its triggers, routines and events too, with the new names in them.
    pub with_programs: bool,
    /// See [`Existing`].
    pub existing: Existing,
    /// Patterns of the tables that are made usable before the others are begun.
    pub first: Vec<String>,
    /// Whether to make the server a replica that stands at that moment. Nothing is logged then.
    pub set_gtid_purged: bool,
    /// Whether to keep the restore out of the server's binlog.
    pub skip_binlog: bool,
    /// How many connections load rows. By default, twice the cores of this machine, or of a cluster up to 32.
    pub connections: Option<usize>,
    /// The rate holds for all rows, and the rest for those that are merged.
    pub writing: WriteOptions,
}

impl RestoreOptions {
    /// Everything, at the latest point.
    pub fn new(target: ServerOptions) -> Self {
        let (tables, exclude_tables, conditions, renames, first) = Default::default();
        Self {
            target,
            as_of: PointSpec::Latest,
            tables,
            exclude_tables,
            conditions,
            renames,
            with_programs: false,
            existing: Existing::Refuse,
            first,
            set_gtid_purged: false,
            skip_binlog: false,
            connections: None,
            writing: WriteOptions { triggers: Triggers::Skip, ..WriteOptions::default() },
        }
    }
}

/// What a restore writes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The server.
    pub target: String,
    /// The last commit that it includes.
    pub point: Point,
    /// In the order of their names in the archive.
    pub tables: Vec<RestoredTable>,
    /// How many views, routines and events.
    pub objects: u64,
    /// How much it is, and how long it may take.
    pub estimate: RestoreEstimate,
    /// What `set_gtid_purged` sets.
    pub gtids: Option<String>,
    /// What is left out, and why.
    pub notes: Vec<String>,
}

/// One table of a restore.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RestoredTable {
    /// In the archive.
    pub source: TableName,
    /// On the server.
    pub name: TableName,
    /// See [`RestoreAction`].
    pub action: RestoreAction,
    /// How many the archive has for it.
    pub rows: u64,
}

/// How a table comes to be on the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoreAction {
    /// Nothing is in its way.
    Create,
    /// By [`Existing::Replace`].
    Replace,
    /// By [`Existing::Merge`] or [`Existing::Add`].
    Merge,
}

impl fmt::Display for RestoreAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Replace => "replace",
            Self::Merge => "merge",
        })
    }
}

/// A planned restore, from [`Rowback::restore`]. Nothing has been changed yet.
#[must_use = "a restore does nothing until it is run"]
pub struct Restore(Plan);

impl Rowback {
    /// Plans a restore. It is refused unless every table is known exactly, and nothing on the server is in its way.
    pub async fn restore(&self, options: RestoreOptions) -> Result<Restore> {
        let server = options.target.negotiate().await?;
        self.run(move |this| Plan::new(this, options, server).map(Restore)).await
    }
}

impl Restore {
    /// What it would write.
    pub fn report(&self) -> &RestoreReport {
        &self.0.report
    }

    /// Writes it, and checks each table against the archive. `on_ready` is told of each table that is to come first,
    /// once it can be used. It runs to its end even if its future is dropped.
    pub async fn run(self, on_ready: impl Fn(&TableName) + Send + 'static) -> Result<RestoreReport> {
        unblock(move || self.0.run(&on_ready)).await
    }
}

impl fmt::Debug for Restore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Restore").field(self.report()).finish()
    }
}

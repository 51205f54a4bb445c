//! Undoing statements: from the histories of the rows that they changed, a patch that puts those rows back.

mod chain;
mod column;
mod ddl;
mod keyless;
mod moves;
mod scope;
mod table;

use std::io::Write;
use std::path::PathBuf;

use futures::future::OptionFuture;
use rowback_engine::{PointSpec, Source};
use rowback_formats::TableName;
use serde::Serialize;
use tokio::runtime::Handle;

use self::scope::Scope;
use crate::handle::unblock;
use crate::patch::{Applier, Conflicts, Patch, Relatives};
use crate::shards::needs_target;
use crate::target::Target;
use crate::{Error, LogFilter, OnConflict, Result, Rowback, ServerOptions, TableChanges, WriteOptions};

/// What to undo, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoOptions {
    /// Statements by their IDs, and whole transactions by their GTIDs or end positions.
    pub statements: Vec<PointSpec>,
    /// With no `statements`, those that it picks, of which it must give the first. Each is undone in every table that it
    /// changed and that the filter does not exclude. Conditions limit that to the rows that meet them.
    pub filter: LogFilter,
    /// See [`OnConflict`].
    pub on_conflict: OnConflict,
    /// Where to list the conflicts, as CSV.
    pub conflicts_file: Option<PathBuf>,
    /// The server that [`Undo::apply`] is to change. Its rows are checked as a part of planning.
    pub target: Option<ServerOptions>,
    /// Triggers, batches and speed.
    pub writing: WriteOptions,
}

/// What an undo changes.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct UndoReport {
    /// How many statements it reverses.
    pub statements: u64,
    /// The server, if there is one.
    pub target: Option<String>,
    /// On a server, without the rows that are back already.
    pub tables: Vec<TableChanges>,
    /// The columns that it adds again.
    pub added_columns: Vec<String>,
    /// How many columns and rows it leaves as they are, as they were changed again.
    pub skipped: u64,
    /// What is not put back, and why.
    pub notes: Vec<String>,
}

impl UndoReport {
    /// How many rows it changes.
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.deletes + table.updates + table.inserts).sum()
    }
}

/// A planned undo, from [`Rowback::undo`]. Nothing has been changed yet.
#[must_use = "an undo does nothing until it is written or applied"]
pub struct Undo {
    patch: Patch,
    conflicts: Conflicts,
    applier: Option<Applier>,
    report: UndoReport,
    heading: Vec<String>,
}

/// An undo that is being planned.
struct Planner<'a> {
    rowback: &'a Rowback,
    scope: &'a Scope,
    /// The one whose share of the union's rows it is for.
    shard: Option<&'a Source>,
    undo: Undo,
}

impl Rowback {
    /// Plans the reversal of some statements. It fails on a conflict, or where triggers would fire, unless told what to do.
    pub async fn undo(&self, options: UndoOptions) -> Result<Undo> {
        let server = OptionFuture::from(options.target.as_ref().map(ServerOptions::negotiate)).await.transpose()?;
        self.run(move |this| {
            let scope = Scope::of(&this, &options)?;
            let target = server.map(|server| Target::connect(&server, &Handle::current())).transpose()?;
            Planner::new(&this, (&scope, None), &options, target)?.plan()
        })
        .await
    }

    /// The same for statements of the union, on the named shards in place of `options.target`. It is refused unless
    /// every shard that they changed is among them. Each lists its conflicts in a file that has its name as a suffix.
    pub async fn undo_on_shards(&self, options: UndoOptions, targets: &[(String, ServerOptions)]) -> Result<Vec<Undo>> {
        let mut servers = Vec::new();
        for (name, target) in targets {
            servers.push((name.clone(), target.negotiate().await?));
        }
        self.run(move |this| {
            let (shards, mut undos) = (this.global(servers.iter().map(|(name, _)| name))?.shards(), Vec::new());
            let scope = Scope::of(&this, &options)?;
            for shard in &shards {
                let (name, mut options) = (shard.name(), options.clone());
                options.conflicts_file.iter_mut().for_each(|path| path.as_mut_os_string().push(format!(".{name}")));
                let server = servers.iter().find(|(own, _)| own == name).map(|(_, server)| server);
                let target = server.map(|server| Target::connect(server, &Handle::current())).transpose()?;
                let undo = Planner::new(&this, (&scope, Some(shard)), &options, target)?
                    .plan()
                    .map_err(|it| it.context(name))?;
                match server {
                    Some(_) => undos.push(undo),
                    None if undo.report.rows() > 0 => return Err(needs_target(name)),
                    None => {}
                }
            }
            // A row that goes back to another shard must not be in the union twice.
            undos.sort_by_key(|undo| undo.report.tables.iter().any(|table| table.inserts > 0));
            Ok(undos)
        })
        .await
    }
}

impl<'a> Planner<'a> {
    fn new(
        rowback: &'a Rowback,
        (scope, shard): (&'a Scope, Option<&'a Source>),
        options: &UndoOptions,
        mut target: Option<Target>,
    ) -> Result<Self> {
        let source = shard.unwrap_or(&scope.source);
        let own = (source.flavor(), source.server_id().unwrap_or(1));
        let (flavor, server_id) = target.as_ref().map_or(own, |target| (target.flavor, target.server_id));
        let mut patch = Patch::new(options.writing.clone(), options.on_conflict, flavor, server_id)?;
        let mut definitions = source.definitions(source.latest())?;
        if let Some(target) =
            target.as_mut().filter(|_| definitions.iter().any(|(_, def)| !def.foreign_keys.is_empty()))
        {
            let occupants = target.occupants()?;
            definitions.retain(|(name, _)| occupants.contains_key(&target.stored(name)));
        }
        patch.relatives = Relatives::new(definitions);
        patch.left_out =
            source.tables_left_out(source.latest())?.into_iter().filter(|name| !scope.spares(name)).collect();
        let report = UndoReport {
            statements: scope.statements,
            target: target.as_ref().map(|target| target.label.clone()),
            notes: scope.notes.clone(),
            ..UndoReport::default()
        };
        let heading = vec![
            format!("Rowback undoes {}.", scope.describe()),
            format!("It knows the rows up to {}.", source.describe(source.latest())?),
            "Run it with the mysql client. If any row has changed again, it stops before it changes anything.".into(),
        ];
        let applier = target.map(|target| Applier::new(target, rowback.progress.clone()));
        let conflicts = Conflicts::listed_in(options.conflicts_file.as_deref())?;
        Ok(Self { rowback, scope, shard, undo: Undo { patch, conflicts, applier, report, heading } })
    }

    fn plan(mut self) -> Result<Undo> {
        match (&self.scope.ddl[..], self.shard) {
            ([], None) => self.scope.tables()?.iter().try_for_each(|touched| self.plan_table(touched))?,
            ([], Some(shard)) => {
                for touched in self.scope.tables()? {
                    touched.on_shard(shard)?.iter().try_for_each(|own| self.plan_table(own))?;
                }
            }
            (_, Some(_)) => {
                let remedy = "rowback restore, or rowback log and undo with --source-name, shard by shard";
                return Err(Error::Failed(format!("DDL is not undone on all shards at once\n  try:   {remedy}")));
            }
            ([only], None) if self.scope.statements == 1 && self.plan_columns(only)? => {}
            (several, None) => return Err(ddl::refusal(several, self.scope.statements)),
        }
        let mut undo = self.undo;
        let overwritten = if undo.patch.on_conflict == OnConflict::Overwrite { undo.conflicts.count } else { 0 };
        undo.report.notes.extend((overwritten > 0).then(|| undo.conflicts.describe("will be overwritten")));
        let triggers = undo.patch.finish();
        undo.report.tables = undo.patch.changes();
        // The rows of a column that is not there yet cannot be checked.
        undo.settle(triggers.is_ok() && undo.patch.ddl_before.is_empty(), overwritten)?;
        triggers.map(|()| undo)
    }

    fn live_triggers(&mut self, table: &TableName) -> Result<Option<Vec<(String, String)>>> {
        self.undo.applier.as_mut().map(|applier| applier.target.triggers(table)).transpose()
    }
}

impl Undo {
    /// What it would change.
    pub fn report(&self) -> &UndoReport {
        &self.report
    }

    /// The conflicts that it skips, for a person. `None` if there are none.
    pub fn skipped(&self) -> Option<String> {
        (self.report.skipped > 0).then(|| self.conflicts.describe("skipped"))
    }

    /// Writes it as a script for the `mysql` client, which has the same guards and stops at any that misses.
    pub async fn write_script(self, out: impl Write + Send + 'static) -> Result<Self> {
        unblock(move || {
            let heading = [&self.heading[..], &self.report.notes, self.skipped().as_slice()].concat();
            let remedy = "rowback undo --apply --conflicts FILE lists them";
            self.patch.write_script(&heading, remedy, std::io::BufWriter::with_capacity(1 << 16, out)).map(|()| self)
        })
        .await
    }

    /// Changes the server that the options named. It runs to its end even if its future is dropped.
    pub async fn apply(mut self) -> Result<Self> {
        unblock(move || {
            self.settle(!self.patch.ddl_before.is_empty(), self.conflicts.count - self.report.skipped)?;
            let applier = self.applier.as_mut().ok_or_else(|| Error::Usage("an undo is applied to a target".into()))?;
            applier.change(&self.patch).map(|()| self)
        })
        .await
    }

    /// Adds the server's conflicts to the history's, and fails if they stop it.
    fn settle(&mut self, asks_server: bool, overwritten: u64) -> Result<()> {
        if let Some(applier) = self.applier.as_mut().filter(|_| asks_server) {
            self.report.tables = applier.check(&self.patch, &mut self.conflicts)?;
        }
        self.conflicts.flush()?;
        self.report.skipped = self.conflicts.count - overwritten;
        match self.patch.on_conflict {
            OnConflict::Stop if self.conflicts.count > 0 => Err(Error::Failed(format!(
                "{}\n  try:   --on-conflict skip to keep the later changes, or --on-conflict overwrite; --conflicts FILE lists all",
                self.conflicts.describe("found, so nothing was changed")
            ))),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Undo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Undo").field("report", &self.report).finish_non_exhaustive()
    }
}

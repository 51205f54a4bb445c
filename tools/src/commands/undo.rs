//! `rowback undo`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rowback::{OnConflict, Result, Rowback, TableChanges, UndoOptions, UndoReport};

use super::connection::ConnectionFlags;
use super::filter::FilterFlags;
use super::writing::{ConsentFlags, WriteFlags};
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "\
rowback undo binlog.000042:1234/1 > undo.sql
rowback undo binlog.000042:1234/1 --apply --target mysql://root@db --conflicts conflicts.csv";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Undo {
    /// Statements as rowback log names them; a GTID means its whole transaction
    #[arg(value_name = "ID", required_unless_present_any = ["since", "gtid"], conflicts_with_all = ["since", "until", "gtid"])]
    statements: Vec<String>,
    #[command(flatten)]
    filter: FilterFlags,
    /// Change the server, and print no script
    #[arg(long, requires = "target")]
    apply: bool,
    /// The server to change, as mysql://user:password@host:port; or NAME=URL for each shard
    #[arg(long, value_name = "[NAME=]URL")]
    target: Vec<String>,
    /// What to do where a row has been changed again
    #[arg(long, value_enum, default_value = "stop")]
    on_conflict: ConflictFlag,
    /// List the conflicts here, as CSV
    #[arg(long, value_name = "FILE")]
    conflicts: Option<PathBuf>,
    #[command(flatten)]
    writing: WriteFlags,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ConflictFlag {
    /// Change nothing
    Stop,
    /// Keep the later change, undo the rest, and exit with status 1
    Skip,
    /// Put the old value back all the same
    Overwrite,
}

impl Undo {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let mut options = UndoOptions::default();
        for text in &self.statements {
            options.statements.push(rowback.point(text).await?);
        }
        (options.filter, options.conflicts_file) = (self.filter.read(&rowback).await?, self.conflicts);
        let (target, shards) = self.apply.then(|| self.connection.to_shards(&self.target)).transpose()?.unzip();
        let shards = shards.unwrap_or_default();
        options.target = target;
        options.on_conflict = match self.on_conflict {
            ConflictFlag::Stop => OnConflict::Stop,
            ConflictFlag::Skip => OnConflict::Skip,
            ConflictFlag::Overwrite => OnConflict::Overwrite,
        };
        self.writing.apply(&mut options.writing);
        let (rowback, watch) = Watch::new(rowback);
        let mut undos = match &shards[..] {
            [] => vec![rowback.undo(options).await?],
            shards => rowback.undo_on_shards(options, shards).await?,
        };
        let (plans, format, are_of_shards) = (reports(&undos), self.consent.format, !shards.is_empty());
        plans.iter().for_each(|plan| terminal::notes(&plan.notes));
        if self.apply && plans.iter().all(|plan| plan.rows() == 0 && plan.added_columns.is_empty()) {
            terminal::reports(&plans, are_of_shards, format, |plan| match plan.skipped {
                0 => "Nothing to change: the rows are as they were.".into(),
                _ => "Nothing else to change.".into(),
            })?;
        } else if !self.apply && !self.consent.is_dry_run() {
            for undo in std::mem::take(&mut undos) {
                let undo = undo.write_script(std::io::stdout()).await?;
                terminal::note(intent(undo.report()));
                undos.push(undo);
            }
        } else if self.consent.ask_all(&plans, are_of_shards, intent, "Change these rows?")? {
            for undo in std::mem::take(&mut undos) {
                undos.push(undo.apply().await?);
            }
            drop(watch);
            terminal::reports(&reports(&undos), are_of_shards, format, |report| {
                let place = report.target.iter().filter(|_| are_of_shards).map(|target| format!(" on {target}"));
                let (statements, rows) = (count(report.statements, "statement"), count(report.rows(), "row"));
                format!("Undid {statements}{}: {rows} changed.", String::from_iter(place))
            })?;
        }
        terminal::fail_on(&Vec::from_iter(undos.iter().filter_map(rowback::Undo::skipped)))
    }
}

fn reports(undos: &[rowback::Undo]) -> Vec<&UndoReport> {
    undos.iter().map(rowback::Undo::report).collect()
}

fn intent(report: &UndoReport) -> String {
    let describe = |TableChanges { table, deletes, updates, inserts, .. }: &TableChanges| {
        let counts = [("updates", updates), ("inserts", inserts), ("deletes", deletes)]
            .into_iter()
            .filter(|(_, rows)| **rows > 0);
        let counts = Vec::from_iter(counts.map(|(verb, rows)| format!("{verb} {}", count(*rows, "row"))));
        (!counts.is_empty()).then(|| format!("\n  {table}: {}", counts.join(", ")))
    };
    let place = report.target.as_ref().map_or("The script".into(), |target| format!("On {target}, this"));
    let columns = report.added_columns.iter().map(|column| format!("\n  adds the column {column}"));
    format!(
        "{place} undoes {}:{}",
        count(report.statements, "statement"),
        String::from_iter(columns.chain(report.tables.iter().filter_map(describe)))
    )
}

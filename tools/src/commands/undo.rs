//! `rowback undo`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rowback::{Error, OnConflict, Result, Rowback, TableChanges, UndoOptions, UndoReport};

use super::connection::ConnectionFlags;
use super::log::FilterFlags;
use super::writing::{ConsentFlags, WriteFlags};
use crate::progress::Watch;
use crate::terminal::{self, count};

#[derive(Args)]
pub(crate) struct Undo {
    /// Statements as rowback log names them; a GTID means its whole transaction
    #[arg(value_name = "ID", required_unless_present_any = ["since", "gtid"], conflicts_with_all = ["since", "until", "gtid"])]
    statements: Vec<String>,
    #[command(flatten)]
    filter: FilterFlags,
    /// Change the server, and print no script
    #[arg(long, requires = "target")]
    apply: bool,
    /// The server to change, as mysql://user:password@host:port
    #[arg(long, value_name = "URL")]
    target: Option<String>,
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
        options.target = self.target.filter(|_| self.apply).map(|url| self.connection.to(url));
        options.on_conflict = match self.on_conflict {
            ConflictFlag::Stop => OnConflict::Stop,
            ConflictFlag::Skip => OnConflict::Skip,
            ConflictFlag::Overwrite => OnConflict::Overwrite,
        };
        self.writing.apply(&mut options.writing);
        let (rowback, watch) = Watch::new(rowback);
        let mut undo = rowback.undo(options).await?;
        let (report, format) = (undo.report(), self.consent.format);
        terminal::notes(&report.notes);
        if self.apply && rows(report) == 0 && report.added_columns.is_empty() {
            let text = if report.skipped == 0 {
                "Nothing to change: the rows are as they were."
            } else {
                "Nothing else to change."
            };
            terminal::report(report, format, |_| text.into())?;
        } else if !self.apply && !self.consent.is_dry_run() {
            undo = undo.write_script(std::io::stdout()).await?;
            terminal::note(intent(undo.report()));
        } else if self.consent.ask(report, intent(report), "Change these rows?")? {
            undo = undo.apply().await?;
            drop(watch);
            let done = |report: &UndoReport| {
                format!("Undid {}: {} changed.", count(report.statements, "statement"), count(rows(report), "row"))
            };
            terminal::report(undo.report(), format, done)?;
        }
        undo.skipped().map_or(Ok(()), |skipped| Err(Error::Failed(skipped)))
    }
}

fn rows(report: &UndoReport) -> u64 {
    report.tables.iter().map(|table| table.deletes + table.updates + table.inserts).sum()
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

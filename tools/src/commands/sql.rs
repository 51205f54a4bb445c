//! `rowback sql`.

mod shell;

use std::collections::HashSet;
use std::io::{self, BufRead, IsTerminal, Read};

use clap::Args;
use rowback::{Error, Format, Result, ScriptStatement, Session, SessionOptions, StatementSplitter};

use crate::allocator;
use crate::arguments::{ClusterFlags, Global, PointFlags, RowFormat};
use crate::examples;
use crate::progress::Watch;
use crate::terminal;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const EXAMPLES: &str = "\
rowback sql --as-of '10 minutes ago' 'SELECT * FROM shop.orders WHERE id = 7'
# Every version of a row
rowback sql 'SELECT *, row_start, row_end FROM shop.orders FOR SYSTEM_TIME ALL WHERE id = 7'
rowback sql --database shop --format csv < report.sql";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Sql {
    /// One statement, or several. Without it: a script on standard input, or a shell on a terminal
    query: Option<String>,
    #[command(flatten)]
    point: PointFlags,
    /// The database of tables that are named without one
    #[arg(long, short = 'D', value_name = "DB")]
    database: Option<String>,
    /// How to print rows [default: table on a terminal, else tsv]
    #[arg(long, value_enum)]
    format: Option<RowFormat>,
    /// Print no header
    #[arg(long, short = 'N')]
    skip_column_names: bool,
    /// Go on with a script after an error, and fail at its end
    #[arg(long, short = 'f')]
    force: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// A session, and how its results are printed.
struct Runner {
    session: Session,
    watch: Watch,
    format: Format,
    header: bool,
    /// The points that were echoed last, which a script need not hear again.
    echoed: Vec<rowback::Point>,
    /// Each note is given once.
    noted: HashSet<String>,
    goes_on: bool,
    /// How many statements of the script have been run, and how many of them failed.
    statements: u64,
    failures: u64,
}

impl Sql {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        if global.memory < allocator::ROOMY_BYTES {
            allocator::be_frugal(50);
        }
        let (rowback, watch) = Watch::new(self.cluster.apply(global.open().await?).await?);
        let as_of = self.point.read(&rowback).await?;
        let session = rowback.session(SessionOptions { database: self.database, as_of, ..Default::default() }).await?;
        let format = RowFormat::or_default(self.format);
        let mut runner = Runner {
            session,
            watch,
            format,
            header: !self.skip_column_names,
            echoed: Vec::new(),
            noted: HashSet::new(),
            goes_on: self.force,
            statements: 0,
            failures: 0,
        };
        match self.query {
            Some(query) => runner.run_script(query.as_bytes()).await,
            None if io::stdin().is_terminal() => shell::run(runner).await,
            None => runner.run_script(io::stdin().lock()).await,
        }
    }
}

impl Runner {
    /// Answers each statement as soon as its end arrives.
    async fn run_script(&mut self, mut input: impl BufRead) -> Result<()> {
        let unreadable = |error| Error::Failed(format!("cannot read the script: {error}"));
        let (mut splitter, mut bytes) = (StatementSplitter::default(), Vec::new());
        if input.fill_buf().map_err(unreadable)?.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
        }
        while read_piece(&mut input, &mut bytes).map_err(unreadable)? {
            let text = str::from_utf8(&bytes).map_err(|_| Error::Failed("the script is not UTF-8".into()))?;
            for statement in splitter.push(text) {
                self.run_in_script(&statement).await?;
            }
            bytes.clear();
        }
        if let Some(statement) = splitter.finish() {
            self.run_in_script(&statement).await?;
        }
        match self.failures {
            0 => Ok(()),
            failures => Err(Error::Failed(format!("{failures} of {} statements failed", self.statements))),
        }
    }

    async fn run_in_script(&mut self, statement: &ScriptStatement) -> Result<()> {
        self.statements += 1;
        match self.run_statement(statement).await {
            Err(error) if self.goes_on && !matches!(error, Error::Output(_)) => {
                self.failures += 1;
                terminal::note(format_args!("error in statement {}: {error}", self.statements));
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    /// Returns the number of rows, for a statement that has a result.
    async fn run_statement(&mut self, statement: &ScriptStatement) -> Result<Option<u64>> {
        let mut watch = self.watch.one_job();
        let rows = self.session.query_to_print(&statement.sql).await?;
        watch.above(|| {
            if !rows.points().is_empty() && rows.points() != self.echoed {
                self.echoed = rows.points().to_vec();
                self.echoed.iter().for_each(|point| terminal::note(format_args!("as of {point}")));
            }
            let new_notes = rows.notes().iter().filter(|note| self.noted.insert(note.to_string()));
            terminal::notes(&Vec::from_iter(new_notes.cloned()));
        });
        let format = if statement.is_vertical { Format::Vertical } else { self.format };
        let has_result = !rows.columns().is_empty();
        let count = rowback::write_rows(rows, format, self.header, &mut watch).await?;
        Ok(has_result.then_some(count))
    }
}

/// Reads to the next `;` or line end, neither of which is part of a longer UTF-8 character. False if nothing is left.
fn read_piece(input: &mut impl BufRead, piece: &mut Vec<u8>) -> io::Result<bool> {
    for byte in input.bytes() {
        piece.push(byte?);
        if matches!(piece.last(), Some(b';' | b'\n')) {
            break;
        }
    }
    Ok(!piece.is_empty())
}

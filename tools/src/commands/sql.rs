//! `rowback sql`.

mod shell;

use std::io::{self, BufRead, IsTerminal};

use clap::{Args, ValueEnum};
use rowback::{Error, Format, Result, Rowback, Session, SessionOptions, StatementSplitter};

use crate::arguments::PointFlags;
use crate::terminal;

#[derive(Args)]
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
    format: Option<FormatFlag>,
    /// Print no header
    #[arg(long, short = 'N')]
    skip_column_names: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatFlag {
    /// The box that the mysql client draws
    Table,
    /// What mysql --batch prints
    Tsv,
    /// NULL is an empty field, and the empty string is ""
    Csv,
    /// An array of objects
    Json,
}

/// A session, and how its results are printed.
struct Runner {
    session: Session,
    format: Format,
    header: bool,
    /// The points that were echoed last, which a script need not hear again.
    echoed: Vec<rowback::Point>,
}

impl Sql {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let as_of = self.point.read(&rowback).await?;
        let session = rowback.session(SessionOptions { database: self.database, as_of, ..Default::default() }).await?;
        let format = match self.format {
            Some(FormatFlag::Table) => Format::Table,
            None if io::stdout().is_terminal() => Format::Table,
            Some(FormatFlag::Tsv) | None => Format::Tsv,
            Some(FormatFlag::Csv) => Format::Csv,
            Some(FormatFlag::Json) => Format::Json,
        };
        let mut runner = Runner { session, format, header: !self.skip_column_names, echoed: Vec::new() };
        match self.query {
            Some(query) => runner.run_script(query.as_bytes()).await,
            None if io::stdin().is_terminal() => shell::run(runner).await,
            None => runner.run_script(io::stdin().lock()).await,
        }
    }
}

impl Runner {
    /// Answers each statement as soon as its `;` arrives, and stops at the first error.
    async fn run_script(&mut self, mut input: impl BufRead) -> Result<()> {
        let unreadable = |error| Error::Failed(format!("cannot read the script: {error}"));
        let (mut splitter, mut bytes) = (StatementSplitter::default(), Vec::new());
        // A `;` is never part of a longer UTF-8 character, so each piece is whole text.
        while input.read_until(b';', &mut bytes).map_err(unreadable)? > 0 {
            let text = str::from_utf8(&bytes).map_err(|_| Error::Failed("the script is not UTF-8".into()))?;
            for statement in splitter.push(text) {
                self.run_statement(&statement).await?;
            }
            bytes.clear();
        }
        if let Some(statement) = splitter.finish() {
            self.run_statement(&statement).await?;
        }
        Ok(())
    }

    /// Returns the number of rows, for a statement that has a result.
    async fn run_statement(&mut self, statement: &str) -> Result<Option<u64>> {
        let rows = self.session.query(statement).await?;
        if !rows.points().is_empty() && rows.points() != self.echoed {
            self.echoed = rows.points().to_vec();
            self.echoed.iter().for_each(|point| terminal::note(format_args!("as of {point}")));
        }
        let has_result = !rows.columns().is_empty();
        let count = rowback::write_rows(rows, self.format, self.header, &mut io::stdout()).await?;
        Ok(has_result.then_some(count))
    }
}

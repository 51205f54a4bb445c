//! The interactive shell.

use std::path::PathBuf;
use std::time::Instant;

use rowback::{Error, Result, ScriptStatement, StatementSplitter};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use super::Runner;
use crate::interrupt::until_interrupted;
use crate::terminal::{count, note};

const HISTORY_ENTRIES: usize = 1000;
const GREETING: &str = "\
End statements with ; or \\G   Ctrl-C cancels one, and Ctrl-D leaves.
Try: SHOW DATABASES;   SELECT * FROM db.t AS OF TIMESTAMP NOW() - INTERVAL 10 MINUTE;";

pub(super) async fn run(mut runner: Runner) -> Result<()> {
    let failed = |error: ReadlineError| Error::Failed(format!("cannot read from the terminal: {error}"));
    let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(HISTORY_ENTRIES).map_err(failed)?;
    let mut editor = DefaultEditor::with_config(config.build()).map_err(failed)?;
    // History is a convenience: the shell works as well where it cannot be kept.
    let history = history_file();
    let _ = history.as_ref().map(|file| editor.load_history(file));
    note(GREETING);

    let (mut splitter, mut entry) = (StatementSplitter::default(), String::new());
    loop {
        let line = match editor.readline(if entry.is_empty() { "rowback> " } else { "      -> " }) {
            Ok(line) if entry.is_empty() && is_farewell(&line) => return Ok(()),
            Ok(line) => line + "\n",
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => {
                (splitter, entry) = Default::default();
                continue;
            }
            Err(error) => return Err(failed(error)),
        };
        entry += &line;
        let statements = splitter.push(&line);
        if splitter.is_empty() {
            let _ = editor.add_history_entry(std::mem::take(&mut entry).trim());
            let _ = history.as_ref().map(|file| editor.append_history(file));
        }
        match answer(&mut runner, &statements).await {
            Err(error @ Error::Output(_)) => return Err(error),
            Err(error) => note(format_args!("error: {error}\n")),
            Ok(()) => {}
        }
    }
}

async fn answer(runner: &mut Runner, statements: &[ScriptStatement]) -> Result<()> {
    for statement in statements {
        runner.echoed.clear();
        let start = Instant::now();
        let rows = until_interrupted(runner.run_statement(statement)).await?;
        let outcome = rows.map_or("OK".into(), |rows| count(rows, "row"));
        note(format_args!("{outcome} ({:.3} s)\n", start.elapsed().as_secs_f64()));
    }
    Ok(())
}

fn is_farewell(line: &str) -> bool {
    ["exit", "quit", "\\q"].iter().any(|word| word.eq_ignore_ascii_case(line.trim().trim_end_matches(';')))
}

fn history_file() -> Option<PathBuf> {
    let folder = crate::config::state_dir()?;
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

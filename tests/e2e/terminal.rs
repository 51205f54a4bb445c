//! What differs on a terminal: the shell of `rowback sql`, and progress bars.

use std::fs;
use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Run, Server, Terminal};
use tempfile::TempDir;

use crate::demo;

const PROMPT: &str = "rowback> ";
const CONTINUATION: &str = "      -> ";
const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CLEAR_LINE: &str = "\x1b[2K";

fn shell(archive: &Archive) -> Result<Terminal> {
    let mut shell = Terminal::run(archive.command("sql")?.arg("--database=shop"), "")?;
    shell.wait_for(PROMPT)?;
    Ok(shell)
}

/// Types a line, and returns what is shown from its end to the next `prompt`.
fn enter(shell: &mut Terminal, line: &str, prompt: &str) -> Result<String> {
    shell.press(&format!("{line}\r"))?;
    shell.wait_for("\r\n")?;
    shell.wait_for(prompt)
}

#[track_caller]
fn assert_shows(screen: String, text: &str) {
    assert!(screen.contains(text), "{text:?} is not in {screen:?}");
}

#[test]
fn the_shell_takes_statements_of_several_lines_and_outlives_errors() -> Result<()> {
    let archive = demo::archive()?;
    let mut shell = shell(&archive)?;
    enter(&mut shell, "SELECT COUNT(*) AS n, 'a;", CONTINUATION)?;
    enter(&mut shell, "b' = 'b' AS same FROM orders", CONTINUATION)?;
    let answer = enter(&mut shell, "WHERE status = 'cancelled';", PROMPT)?;
    assert_shows(answer, "| n  | same |\r\n+----+------+\r\n| 25 |    0 |\r\n+----+------+\r\n1 row (");

    assert_shows(enter(&mut shell, "SELEC 1;", PROMPT)?, "error: ");
    assert_shows(enter(&mut shell, "SELECT * FROM orders AS OF TIMESTAMP '2001-01-01 00:00:00';", PROMPT)?, "cause: ");
    assert_shows(enter(&mut shell, "SELECT 6 * 7 AS n\\G", PROMPT)?, "n: 42\r\n");
    shell.press("quit\r")?;
    shell.succeed().map(drop)
}

#[test]
fn ctrl_c_drops_a_statement_that_is_half_typed_or_running() -> Result<()> {
    let archive = demo::archive()?;
    let mut shell = shell(&archive)?;
    enter(&mut shell, "SELECT 'unfinished", CONTINUATION)?;
    shell.press(CTRL_C)?;
    shell.wait_for(PROMPT)?;

    let tables: Vec<_> = (0..9).map(|number| format!("orders t{number}")).collect();
    enter(&mut shell, &format!("SELECT SUM(t0.id + t8.id) FROM {};", tables.join(", ")), "as of ")?;
    shell.press(CTRL_C)?;
    assert_shows(shell.wait_for(PROMPT)?, "error: interrupted");
    assert_shows(enter(&mut shell, "SELECT 6 * 7 AS n;", PROMPT)?, "| 42 |");
    shell.press(CTRL_D)?;
    shell.succeed().map(drop)
}

#[test]
fn the_history_of_whole_statements_survives_to_the_next_run() -> Result<()> {
    let archive = demo::archive()?;
    let mut first = shell(&archive)?;
    enter(&mut first, "SELECT 6 *", CONTINUATION)?;
    enter(&mut first, "7 AS n;", PROMPT)?;
    enter(&mut first, "SELECT 1;", PROMPT)?;
    first.press(CTRL_D)?;
    first.succeed()?;

    let mut second = shell(&archive)?;
    second.press(&format!("{UP}{UP}\r"))?;
    second.wait_for("| 42 |").map(drop)
}

#[test]
fn long_jobs_draw_a_bar_on_a_terminal_and_nowhere_else() -> Result<()> {
    let (server, folder) = (Server::start()?, TempDir::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (1)")?;
    let jobs = |archive: &Archive| -> Result<[(Command, &str); 5]> {
        let job = |name, arguments: &[&str]| {
            let mut command = archive.command(name)?;
            command.args(arguments).env("TERM", "xterm");
            anyhow::Ok(command)
        };
        let out = archive.path().with_file_name("export");
        Ok([
            (job("ingest", &[&demo::dump().to_string_lossy()])?, "shop.sql"),
            (job("ingest", &[&demo::binlog().to_string_lossy()])?, "reading logs"),
            (job("compact", &[])?, "compacting"),
            (job("export", &["--format=sql", "--out", &out.to_string_lossy()])?, "export"),
            (job("snapshot", &["--source-name=live", "--source", &server.url()])?, "reading the server"),
        ])
    };

    let (archive, file) = (Archive::new()?, folder.path().join("redirected"));
    for (job, label) in jobs(&archive)? {
        let screen = Terminal::run(&job, &format!(">'{}'", file.display()))?.succeed()?;
        let (bars, after) = screen.rsplit_once(CLEAR_LINE).unwrap_or_default();
        assert!(bars.contains(label) && bars.contains(" left"), "no bar for {label}: {screen:?}");
        assert!(!after.contains(" left"), "the bar for {label} stays: {screen:?}");
        assert_no_bar(&fs::read(&file)?);
    }
    let archive = Archive::new()?;
    for (job, _) in jobs(&archive)? {
        assert_no_bar(
            Terminal::run(&job, &format!("2>'{}'", file.display()))?.succeed()?.replace("\r\n", "\n").as_bytes(),
        );
        assert_no_bar(&fs::read(&file)?);
    }
    let archive = Archive::new()?;
    for (mut job, _) in jobs(&archive)? {
        let outcome = job.succeed()?;
        assert_no_bar(&[outcome.stdout, outcome.stderr.into_bytes()].concat());
    }
    Ok(())
}

#[track_caller]
fn assert_no_bar(output: &[u8]) {
    assert!(!output.iter().any(|byte| b"\r\x1b".contains(byte)), "{}", output.escape_ascii());
}

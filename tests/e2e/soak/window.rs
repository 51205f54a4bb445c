//! Bases whose tables were read at different moments, with cascades and partial images in between.

use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Install, Moment, Run, Server, Settings, Tool};
use tempfile::TempDir;

use super::dice::Dice;
use super::schema::{self, Table};

const USUAL_WINDOWS: u64 = 6;
const EXACT_ANSWERS_PER_WINDOW: u64 = 2;
const MAX_STRETCH: u64 = 3;
const MOMENTS: usize = 4;
const WORK_BETWEEN_MOMENTS: usize = 4;

#[test]
fn a_base_that_is_torn_by_its_window_never_gives_a_wrong_answer() -> Result<()> {
    let windows = env::var("ROWBACK_WINDOWS").map_or(Ok(USUAL_WINDOWS), |text| text.parse())?;
    for install in Install::selected()?.iter().filter(|install| install.flavor.is_modern_mysql()).take(1) {
        let server = Server::start_with(install, &Settings::default())?;
        // What is refused depends on the server's clock too, so it goes on until enough has been checked.
        let (mut exact, mut seed) = (0, 0);
        while seed < windows || exact < EXACT_ANSWERS_PER_WINDOW * windows {
            ensure!(seed < MAX_STRETCH * windows, "only {exact} answers were not refused, so little was checked");
            exact += tear(&server, seed).with_context(|| format!("seed {seed}"))? as u64;
            seed += 1;
        }
    }
    Ok(())
}

/// The number of exact answers.
fn tear(server: &Server, seed: u64) -> Result<usize> {
    server.reset()?;
    server.run("CREATE DATABASE d")?;
    let (mut dice, mut tables) = (Dice::new(seed, server.flavor()), Vec::new());
    (dice.suits_dumps, dice.weaves_keys) = (true, true);
    for _ in 0..3 {
        send(server, &dice.create_table(&tables))?;
        tables = schema::read(server)?;
    }
    work(server, &mut dice, &tables, 60)?;
    server.rotate()?;
    let mut dumps = Vec::new();
    for moment in 0..MOMENTS {
        work(server, &mut dice, &tables, if moment == 0 { 0 } else { WORK_BETWEEN_MOMENTS })?;
        dumps.push(
            server.connect(Tool::Dump).env("TZ", "UTC").args(["--hex-blob", "--databases", "d"]).succeed()?.text(),
        );
    }
    // The window closes with the second in which the dump was completed.
    thread::sleep(Duration::from_millis(1050));
    server.run("CREATE DATABASE later")?;
    let folder = TempDir::new()?;
    let (dump, moment) = (folder.path().join("dump.sql"), Moment { time: None, ..Moment::note(server)? });
    fs::write(&dump, splice(&dumps, &tables, &mut dice)?)?;
    let archive = Archive::of(&[&[dump], &server.copy_logs(folder.path())?[1..]].concat())?;
    Ok(moment.truth.len() - archive.compare(&[moment], 0)?.len())
}

/// The last dump, with the GTID set of the first and each table's rows from any.
fn splice(dumps: &[String], tables: &[Table], dice: &mut Dice) -> Result<String> {
    let line_of =
        |dump: &str, start: &str| dump.lines().find(|line| line.starts_with(start)).unwrap_or_default().to_owned();
    let set = "SET @@GLOBAL.GTID_PURGED";
    let last = dumps.last().context("no dump")?;
    let mut spliced = last.replace(&line_of(last, set), &line_of(&dumps[0], set));
    for Table { name, .. } in tables {
        let (insert, lock) = (format!("INSERT INTO `{name}`"), format!("LOCK TABLES `{name}` WRITE;"));
        let rows = line_of(dice.any(dumps).context("no dump")?, &insert);
        spliced = spliced.replacen(&line_of(last, &insert), "", 1).replace(&lock, &format!("{lock}\n{rows}"));
    }
    Ok(spliced + "\n")
}

fn work(server: &Server, dice: &mut Dice, tables: &[Table], count: usize) -> Result<()> {
    let image = format!("SET binlog_row_image = {}", dice.one_of(["FULL", "FULL", "MINIMAL"]));
    let statements: Vec<_> =
        [image].into_iter().chain((0..count).filter_map(|_| dice.work(tables)).flatten()).collect();
    send(server, &statements.join(";\n"))
}

/// The server rejects what it must.
fn send(server: &Server, sql: &str) -> Result<()> {
    server
        .connect(Tool::Client)
        .arg("--force")
        .feed(format!("USE d; SET sql_mode = '';\n{sql};\n").as_bytes())
        .map(drop)
}

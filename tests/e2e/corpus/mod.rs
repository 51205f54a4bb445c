//! Other people's binlogs, each with no dump: the statements and values that `mysqlbinlog -v` prints, and the rows that
//! they leave.

mod printed;
mod values;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rowback_tests::{Answer, Archive, Flavor, Install, Run, Server, Settings, Tool, corpus, leave_out};
use tempfile::TempDir;

const MAGIC: &[u8] = b"\xfebin";

/// The table, the kind of change and the number of rows.
type Statement = (String, &'static str, u64);

#[test]
fn every_row_is_decoded_to_the_values_that_mysqlbinlog_prints() -> Result<()> {
    let Some(corpus) = corpus("the values in the corpus of binlogs") else { return Ok(()) };
    let logs = binlogs_under(&corpus)?;
    // The tool of MySQL 5.7 does not print a table's columns.
    for (flavor, is_for_mariadb) in [(Flavor::Mysql96, false), (Flavor::Mariadb, true)] {
        let Some(install) = reader_of(flavor)? else { continue };
        let (server, mut rows) = (Server::start_with(install, &Settings::default())?, 0);
        for (log, _) in logs.iter().filter(|(_, reader)| (*reader == Flavor::Mariadb) == is_for_mariadb) {
            rows += values::compare(log, install, &server).with_context(|| log.display().to_string())?;
        }
        ensure!(rows > 0, "no row was compared on {}", flavor.name());
    }
    Ok(())
}

fn reader_of(flavor: Flavor) -> Result<Option<&'static Install>> {
    let install = Install::selected()?.iter().find(|install| install.flavor == flavor);
    if install.is_none() {
        leave_out("some binlogs of the corpus", &format!("they need {}", flavor.name()));
    }
    Ok(install)
}

#[test]
fn every_binlog_gives_what_the_stock_tools_do() -> Result<()> {
    let Some(corpus) = corpus("the corpus of binlogs") else { return Ok(()) };
    let logs = binlogs_under(&corpus)?;
    ensure!(!logs.is_empty(), "{} holds no binlog", corpus.display());
    for flavor in [Flavor::Mysql57, Flavor::Mysql96, Flavor::Mariadb] {
        let Some(install) = reader_of(flavor)? else { continue };
        // Only a log that creates a table needs a server.
        let mut server = None;
        for (log, _) in logs.iter().filter(|(_, reader)| *reader == flavor) {
            check(log, install, &mut server).with_context(|| log.display().to_string())?;
        }
    }
    Ok(())
}

fn check(log: &Path, install: &Install, server: &mut Option<Server>) -> Result<()> {
    let (folder, archive) = (TempDir::new()?, Archive::new()?);
    let renamed = folder.path().join("binlog.000001");
    fs::copy(log, &renamed)?;
    // Some keep their tables in the server's own database.
    archive.command("ingest")?.args(["--table=*.*", "--table=mysql.*"]).arg(&renamed).succeed()?;

    let printed = install.command(Tool::Binlog).args(["-v", "--base64-output=decode-rows"]).arg(log).succeed()?.text();
    let truth: Vec<_> =
        statements(&printed).iter().map(|(table, kind, rows)| format!("{table}\t{kind}\t{rows}")).collect();
    let listed = archive.text("SELECT table_name, kind, row_count FROM rowback.statements WHERE row_count > 0")?;
    ensure!(listed == truth.join("\n"), "the statements are\n{listed}\nin place of\n{}", truth.join("\n"));

    let tables = archive.text("SELECT DISTINCT table_name FROM rowback.coverage")?;
    ensure!(tables.is_empty() != printed.to_uppercase().contains("\nCREATE TABLE"), "its tables are {tables:?}");
    if tables.is_empty() {
        return Ok(());
    }
    let server = match server {
        Some(server) => server,
        None => server.insert(Server::start_with(install, &Settings { without_gtids: true, ..Settings::default() })?),
    };
    compare_with_replay(log, &archive, &tables, install, server)
}

fn compare_with_replay(log: &Path, archive: &Archive, tables: &str, install: &Install, server: &Server) -> Result<()> {
    server.reset()?;
    let mut replay = install.command(Tool::Binlog);
    let replay = replay.args((install.flavor != Flavor::Mariadb).then_some("--skip-gtids")).arg(log).succeed()?.stdout;
    let text = String::from_utf8_lossy(&replay).to_uppercase();
    if !text.contains("\nCREATE DATABASE") && !text.contains("\nCREATE SCHEMA") {
        for (database, table) in tables.lines().filter_map(|table| table.split_once('.')) {
            server.run(format!("CREATE DATABASE IF NOT EXISTS {database}; DROP TABLE IF EXISTS {database}.{table}"))?;
        }
    }
    // Some logs give root a password.
    let lines = replay.split_inclusive(|byte| *byte == b'\n');
    let replay =
        lines.map(|line| if line.starts_with(b"ALTER USER ") { b"DO 0\n" } else { line }).collect::<Vec<_>>().concat();
    // It goes on past the statements that need what came before the log.
    server.connect(Tool::Client).args(["--force", "--binary-mode"]).feed(&replay)?;
    let present = server.run("SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables")?.text();
    let not_dropped = tables.lines().filter(|table| present.lines().any(|other| other == *table));
    let queries: Vec<_> = not_dropped.map(|table| format!("SELECT * FROM {table}")).collect();
    ensure!(!queries.is_empty(), "the replay left no table");
    for ((query, truth), answer) in queries.iter().zip(server.answers(&queries)?).zip(archive.answers(&queries)?) {
        match answer {
            Answer::Rows(rows) => ensure!(rows == truth, "WRONG ANSWER to {query}\n{}", rows.difference(&truth)),
            Answer::Refused(message) => bail!("{query} is refused: {message}"),
        }
    }
    Ok(())
}

/// One for each statement, table and kind in what `mysqlbinlog -v` printed.
fn statements(printed: &str) -> Vec<Statement> {
    let verbs = [("### INSERT INTO ", "insert"), ("### UPDATE ", "update"), ("### DELETE FROM ", "delete")];
    let (mut statements, mut first_of_current, mut has_ended) = (Vec::<Statement>::new(), 0, false);
    for line in printed.lines() {
        // The rows of an event are printed after its flags, and every statement starts with a table map.
        if line.starts_with('#') && line.contains("Table_map: ") && std::mem::take(&mut has_ended) {
            first_of_current = statements.len();
        }
        has_ended |= line.starts_with('#') && line.contains("STMT_END_F");
        let Some((table, kind)) = verbs.iter().find_map(|(verb, kind)| Some((line.strip_prefix(verb)?, *kind))) else {
            continue;
        };
        let table = table.replace('`', "");
        match statements[first_of_current..].iter_mut().find(|other| (&other.0, other.1) == (&table, kind)) {
            Some((_, _, rows)) => *rows += 1,
            None => statements.push((table, kind, 1)),
        }
    }
    statements
}

/// With the kind of server whose tools read and replay each.
fn binlogs_under(folder: &Path) -> Result<Vec<(PathBuf, Flavor)>> {
    let mut logs = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            logs.extend(binlogs_under(&path)?);
        } else if let Some(version) = fs::read(&path)?.strip_prefix(MAGIC).and_then(|events| events.get(21..71)) {
            let reader = match String::from_utf8_lossy(version) {
                // MySQL has dropped the temporal formats of 5.5.
                version if version.contains("MariaDB") || version.starts_with("5.5") => Flavor::Mariadb,
                version if version.starts_with("5.") => Flavor::Mysql57,
                _ => Flavor::Mysql96,
            };
            logs.push((path, reader));
        }
    }
    Ok(logs)
}

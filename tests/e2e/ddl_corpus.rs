//! Other people's DDL: whatever a server accepts of it gives the columns that the server shows.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rowback_tests::{Answer, Run, Settings, Tool, corpus};

use crate::differential::on_each_server;
use crate::schema_changes::archive_of_log;

/// Up to `Extra`: the archive has no privileges to show.
const SHOWN_FIELDS: usize = 7;

#[test]
fn every_accepted_text_gives_the_servers_columns() -> Result<()> {
    let Some(corpus) = corpus("the DDL corpus") else { return Ok(()) };
    let files = sql_files(&corpus.join("canal/ddl"))?;
    on_each_server(&Settings::default(), |server| {
        for (number, file) in files.iter().enumerate() {
            let opening =
                format!("CREATE DATABASE d{number}; USE d{number}; SET sql_mode = '', foreign_key_checks = 0;\n");
            let script = [opening.into_bytes(), fs::read(file)?].concat();
            // Many of the texts are for other dialects. Binary mode turns off the client's own commands.
            server.connect(Tool::Client).args(["--force", "--comments", "--binary-mode"]).feed(&script)?;
        }
        let tables = server.run(
            "SELECT CONCAT('SHOW FULL COLUMNS FROM ', table_schema, '.`', REPLACE(table_name, '`', '``'), '`')
             FROM information_schema.tables WHERE table_schema RLIKE '^d[0-9]+$' AND table_type = 'BASE TABLE'",
        )?;
        let queries: Vec<String> = tables.text().lines().map(String::from).collect();
        ensure!(!queries.is_empty(), "the server accepted nothing");
        let (truths, answers) = (server.answers(&queries)?, archive_of_log(server)?.answers(&queries)?);
        let mut failures = Vec::new();
        for ((query, truth), answer) in queries.iter().zip(truths).zip(answers) {
            let truth = truth.first_fields(SHOWN_FIELDS);
            failures.extend(match answer {
                Answer::Rows(rows) if rows.first_fields(SHOWN_FIELDS) == truth => None,
                Answer::Rows(rows) => Some(format!("{query}: {}", rows.first_fields(SHOWN_FIELDS).difference(&truth))),
                Answer::Refused(message) => Some(format!("{query}: {message}")),
            });
        }
        ensure!(failures.is_empty(), "{} of {} tables differ:\n{}", failures.len(), queries.len(), failures.join("\n"));
        Ok(())
    })
}

fn sql_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { sql_files(&path)? } else { vec![path] });
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension == "sql"));
    files.sort();
    Ok(files)
}

//! Scripts that people keep give what a server loads from them, and refuse no more than they must.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use rowback_tests::{Answer, Archive, Flavor, Install, Run, Server, Settings, leave_out, repository};
use tempfile::TempDir;

const COLUMNS: &str = "SELECT table_schema, table_name, GROUP_CONCAT(column_name)
    FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
    WHERE table_type = 'BASE TABLE' AND table_schema NOT IN ('mysql', 'sys', 'performance_schema') GROUP BY 1, 2";

#[test]
fn each_script_gives_what_a_server_loads() -> Result<()> {
    // A script that names no server is read as this one reads it.
    let Some(install) = Install::selected()?.iter().find(|install| install.flavor == Flavor::Mysql84) else {
        leave_out("the scripts", "they need MySQL 8.4");
        return Ok(());
    };
    let server = Server::start_with(install, &Settings::default())?;
    server.run("SET GLOBAL log_bin_trust_function_creators = ON")?;
    for entry in fs::read_dir(repository().join("tests/scripts"))? {
        for case in fs::read_to_string(entry?.path())?.split("\n-- case: ").skip(1) {
            let (name, script) = case.split_once('\n').context("a case has no script")?;
            check(&server, &format!("CREATE DATABASE d; USE d;\n{script}")).context(name.to_owned())?;
        }
    }
    Ok(())
}

/// A script's `-- refused:` line lists the tables, and the columns as `table.column`, that it does not settle.
fn check(server: &Server, script: &str) -> Result<()> {
    let archive = Archive::new()?;
    server.reset()?;
    server.run(script)?;
    archive.command("ingest")?.arg("-").feed(script.as_bytes())?.success()?;
    let refused = script.lines().find_map(|line| line.strip_prefix("-- refused: ")).unwrap_or_default();
    let (mut queries, mut refusals) = (Vec::new(), Vec::new());
    for line in server.run(COLUMNS)?.text().lines() {
        let [database, table, columns] = line.split('\t').collect::<Vec<_>>()[..] else { bail!("{line}") };
        let is_refused =
            |column: &&str| refused.split(' ').any(|name| name == table || name == format!("{table}.{column}"));
        let (unknown, known): (Vec<_>, Vec<_>) = columns.split(',').partition(is_refused);
        refusals.extend(unknown.iter().map(|column| format!("SELECT {column} FROM {database}.{table}")));
        queries.extend((!known.is_empty()).then(|| format!("SELECT {} FROM {database}.{table}", known.join(", "))));
    }
    for ((query, truth), answer) in queries.iter().zip(server.answers(&queries)?).zip(archive.answers(&queries)?) {
        match answer {
            Answer::Rows(rows) => ensure!(rows == truth, "WRONG ANSWER to {query}\n{}", rows.difference(&truth)),
            Answer::Refused(message) => bail!("{query} is refused: {message}"),
        }
    }
    refusals.iter().try_for_each(|query| archive.sql(query)?.ends(Archive::REFUSED, &[]).map(drop))
}

#[test]
fn a_script_sources_files_of_its_own_folder_only() -> Result<()> {
    let outer = TempDir::new()?;
    let folder = outer.path().join("scripts");
    fs::create_dir(&folder)?;
    let files = [
        ("all.sql", "CREATE DATABASE d; USE d; CREATE TABLE t (n INT);\nsource more.dump ;\n\\. rows.sql\n"),
        ("rows.sql", "INSERT INTO t VALUES (1);"),
        ("more.dump", "INSERT INTO t VALUES (2);\nquit\nINSERT INTO t VALUES (3);"),
        ("../outside.sql", "SELECT 1;"),
    ];
    files.iter().try_for_each(|(name, sql)| fs::write(folder.join(name), sql))?;
    for input in [folder.join("all.sql"), folder.clone()] {
        assert_eq!(Archive::of(&[input])?.text("SELECT n FROM d.t ORDER BY n")?, "1\n2");
    }
    for (sourced, message) in [("../outside.sql", "outside the script's folder"), ("rows.sql", "16 deep")] {
        fs::write(folder.join("rows.sql"), format!("source {sourced}\n"))?;
        Archive::new()?.ingest(&[folder.join("all.sql")])?.ends(1, &[sourced, message])?;
    }
    Ok(())
}

#[test]
fn a_table_too_large_to_hold_loses_only_what_a_later_statement_changes() -> Result<()> {
    let text = "x".repeat(60_000);
    let rows: Vec<_> = (0..1200).map(|id| format!("({id}, 0, '{text}')")).collect();
    let script = format!(
        "CREATE DATABASE d; USE d; CREATE TABLE small (n INT); INSERT INTO small VALUES (1);
         CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT); INSERT IGNORE INTO t VALUES {}, (0, 1, '');
         UPDATE t SET n = 1 WHERE id = 0; UPDATE small SET n = 2;",
        rows.join(",")
    );
    let archive = Archive::new()?;
    archive.command("ingest")?.arg("-").feed(script.as_bytes())?.success()?;
    assert_eq!(archive.text("SELECT COUNT(*), MIN(LENGTH(s)) FROM d.t; SELECT n FROM d.small")?, "1200\t60000\n2");
    archive.sql("SELECT n FROM d.t")?.ends(Archive::REFUSED, &["`n`"]).map(drop)
}

#[test]
fn what_a_script_renames_must_be_excluded_under_its_last_name() -> Result<()> {
    let script = b"CREATE DATABASE d; USE d; CREATE TABLE a (id INT, pin INT); INSERT INTO a VALUES (1, 2);
        ALTER TABLE a CHANGE pin code INT; RENAME TABLE a TO b;";
    let ingest = |archive: &Archive, flag: &str| archive.command("ingest")?.args(["-", flag]).feed(script);
    let archive = Archive::new()?;
    ingest(&archive, "--exclude-table=d.a")?.ends(2, &["--exclude-table d.b"])?;
    ingest(&archive, "--exclude-column=d.a.pin")?.ends(2, &["--exclude-column d.b.code"])?;
    ingest(&archive, "--table=d.b")?.success()?;
    assert_eq!(archive.text("SELECT * FROM d.b")?, "1\t2");
    Ok(())
}

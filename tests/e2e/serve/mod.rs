//! `rowback serve`, under real clients, and the archive's files under other programs.

mod clients;
mod fidelity;
mod files;
mod limits;
mod log;
mod replicas;
mod safety;
mod sessions;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row};
use rowback_tests::{Archive, Flavor, Install, Outcome, Run, Served, Server, Settings, Tool, repository};

/// Just before the demo's accident, when one order was cancelled.
const BEFORE_THE_ACCIDENT: &str = "binlog.000002:4999";
const CANCELLED: &str = "SELECT COUNT(*) FROM shop.orders WHERE status = 'cancelled'";

const TABLE: &str =
    "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (1, 10), (2, 20)";

const CLERK: &str = "
    [serve.users.clerk]
    password = 'clerical'
    databases = ['shop']";
const HISTORIAN: &str = "
    [serve.users.historian]
    password = 'historical'
    as-of = 'binlog.000002:4999'";

/// The demo's `shop`, and beside it a database `secret`.
fn demo() -> Result<Archive> {
    let (demo, archive) = (repository().join("tools/demo"), Archive::new()?);
    let secret = "CREATE DATABASE secret; USE secret; CREATE TABLE plans (id INT PRIMARY KEY, day DATE);
                  INSERT INTO plans VALUES (1, '0000-00-00');\n-- Dump completed";
    let dump = archive.path().with_file_name("dump.sql");
    fs::write(
        &dump,
        fs::read_to_string(demo.join("shop.sql"))?
            .replace("-- Dump completed", &format!("SET sql_mode = '';\n{secret}")),
    )?;
    archive.ingest(&[dump, demo.join("binlog.000002")])?.success()?;
    Ok(archive)
}

fn serve_users(archive: &Archive, flags: &[&str]) -> Result<Served> {
    serve_as(archive, &[CLERK, HISTORIAN].concat(), flags)
}

fn serve_as(archive: &Archive, users: &str, flags: &[&str]) -> Result<Served> {
    let file = archive.path().with_file_name("users.toml");
    fs::write(&file, users)?;
    archive.serve(&[&[format!("--config={}", file.display()).as_str()], flags].concat())
}

/// On a new server of the first selected kind, and on MariaDB.
fn on_both_kinds(test: impl Fn(&Install, Server) -> Result<()>) -> Result<()> {
    let installs = Install::selected()?.iter().enumerate();
    installs.filter(|(index, it)| *index == 0 || it.flavor == Flavor::Mariadb).try_for_each(|(_, install)| {
        test(install, Server::start_with(install, &Settings::default())?).context(install.flavor.name())
    })
}

/// The flags of `serve` that the clients of this kind of log need.
fn flags_for(install: &Install) -> &'static [&'static str] {
    if install.flavor == Flavor::Mariadb { &["--announce-mariadb"] } else { &[] }
}

fn keep_logs(archive: &Archive, logs: &[impl AsRef<Path>]) -> Result<()> {
    archive.command("ingest")?.arg("--keep-log").args(logs.iter().map(AsRef::as_ref)).succeed().map(drop)
}

fn read_remotely(served: &Served, flavor: Flavor, flags: &[&str]) -> Result<Outcome> {
    served.mysqlbinlog(flavor)?.args(["--read-from-remote-server", "-v"]).args(flags).outcome()
}

/// What `mysql --batch` prints, without headers.
fn ask(served: &Served, sql: &str) -> Result<String> {
    Ok(served.connect(Flavor::Mysql84, Tool::Client)?.args(["--batch", "-N", "-e", sql]).succeed()?.text())
}

fn options(url: &str) -> Result<OptsBuilder> {
    Ok(OptsBuilder::from_opts(Opts::from_url(url)?).prefer_socket(false))
}

async fn connect(url: &str) -> Result<Conn> {
    Ok(Conn::new(options(url)?).await?)
}

async fn log_in(served: &Served, user: &str, password: &str) -> Result<Conn> {
    Ok(Conn::new(options(&served.url())?.user(Some(user)).pass(Some(password))).await?)
}

/// Cells are joined by spaces, and rows by commas.
async fn text(connection: &mut Conn, sql: &str) -> Result<String> {
    let line = |row: Row| {
        let cell = |column| row.get::<Option<Vec<u8>>, _>(column).flatten().unwrap_or_else(|| b"NULL".into());
        String::from_utf8_lossy(&Vec::from_iter((0..row.len()).map(cell)).join(&b' ')).into_owned()
    };
    Ok(connection
        .query_map(sql, line)
        .await
        .map_err(|error| anyhow::Error::new(error).context(sql.to_owned()))?
        .join(", "))
}

async fn expect(connection: &mut Conn, expectations: &[(&str, &str)]) -> Result<()> {
    for (sql, expected) in expectations {
        let actual = text(connection, sql).await?;
        ensure!(actual == *expected, "{sql}\n  gave:     {actual}\n  expected: {expected}");
    }
    Ok(())
}

/// The number and the message with which the server refused.
fn refusal<T>(outcome: Result<T, impl Into<anyhow::Error>>) -> Result<(u16, String)> {
    let Err(error) = outcome.map_err(Into::into) else { bail!("it was not refused") };
    match error.downcast_ref() {
        Some(mysql_async::Error::Server(refusal)) => Ok((refusal.code, refusal.message.clone())),
        _ => Err(error),
    }
}

async fn expect_refusals(connection: &mut Conn, expectations: &[(&str, u16)]) -> Result<()> {
    for (sql, expected) in expectations {
        let (code, message) = refusal(text(connection, sql).await).map_err(|error| error.context(sql.to_string()))?;
        ensure!(code == *expected, "{sql}\n  gave {code} in place of {expected}: {message}");
    }
    Ok(())
}

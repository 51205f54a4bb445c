//! `rowback follow` against live servers.

mod bank;
mod bases;
mod faults;
mod lineage;
mod on_call;
mod streaming;
mod tls;
mod upkeep;

use anyhow::Result;
use rowback_tests::{Archive, Follower, Moment, Server};

const SMALL: &str =
    "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (1, 10), (2, 20)";

/// The URL of a user with only the grants that managed clouds give.
fn least_user(server: &Server) -> Result<String> {
    server.run(
        "CREATE USER reader@localhost IDENTIFIED BY 'p@ss-word';
         GRANT SELECT, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO reader@localhost",
    )?;
    Ok(server.url().replace("root@", "reader:p%40ss-word@"))
}

fn through(port: u16) -> String {
    format!("mysql://root@127.0.0.1:{port}")
}

/// How many statements the server has run that can lock tables.
fn locks_taken(server: &Server) -> Result<u64> {
    let counters = "'Com_flush', 'Com_lock_tables', 'Com_lock_instance', 'Com_backup', 'Com_backup_lock'";
    let rows = server.run(format!("SHOW GLOBAL STATUS WHERE variable_name IN ({counters})"))?.text();
    Ok(rows.split_whitespace().skip(1).step_by(2).map(str::parse::<u64>).sum::<Result<_, _>>()?)
}

/// A follower that has caught up with a small table, which it knows only from its snapshot.
fn following_small(server: &Server, url: &str, flags: &[&str]) -> Result<(Archive, Follower, Moment)> {
    server.run(SMALL)?;
    server.rotate()?;
    let archive = Archive::new()?;
    let mut follower = archive.follow(url, &[flags, &["--no-reach-back"]].concat())?;
    let moment = follower.catches_up(&archive, server)?;
    Ok((archive, follower, moment))
}

/// Requires that the archive's latest state is what a quiet server holds.
fn assert_equal(archive: &Archive, server: &Server) -> Result<()> {
    let (queries, truth): (Vec<_>, Vec<_>) = Moment::note(server)?.truth.into_iter().unzip();
    let truth: Vec<_> = truth.into_iter().map(rowback_tests::Answer::Rows).collect();
    anyhow::ensure!(archive.answers(&queries)? == truth, "the archive differs from the server");
    Ok(())
}

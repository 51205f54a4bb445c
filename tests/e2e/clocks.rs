//! Clients that set their own time move no other commit, and not the times that the archive claims to know.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::{Archive, Server, Settings};
use tempfile::TempDir;

use crate::differential::on_each_server;

/// A time that is a whole second away from the commits on either side.
fn pause(server: &Server) -> Result<String> {
    thread::sleep(Duration::from_millis(1100));
    let now = server.run("SELECT UTC_TIMESTAMP()")?.text();
    thread::sleep(Duration::from_millis(1100));
    Ok(now)
}

#[test]
fn timestamps_a_year_off_move_neither_other_commits_nor_the_known_times() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let off_by =
            |days: i32, sql: &str| server.run(format!("SET TIMESTAMP = UNIX_TIMESTAMP() + {days} * 86400; {sql}"));
        off_by(-365, "FLUSH BINARY LOGS")?;
        server.run("CREATE DATABASE d; CREATE TABLE d.t (n INT)")?;
        off_by(365, "INSERT INTO d.t VALUES (1); INSERT INTO d.t VALUES (2)")?;
        server.run("INSERT INTO d.t VALUES (3)")?;
        let first = pause(server)?;
        server.run("INSERT INTO d.t VALUES (4)")?;
        off_by(-365, "INSERT INTO d.t VALUES (5)")?;
        off_by(365, "INSERT INTO d.t VALUES (6); FLUSH BINARY LOGS; INSERT INTO d.t VALUES (7)")?;
        let second = pause(server)?;
        server.run("INSERT INTO d.t VALUES (8)")?;
        off_by(365, "INSERT INTO d.t VALUES (9); FLUSH BINARY LOGS")?;

        let folder = TempDir::new()?;
        let logs = server.copy_logs(folder.path())?;
        let (logs, one_by_one) = (&logs[logs.len() - 3..logs.len() - 1], Archive::new()?);
        logs.iter().try_for_each(|log| one_by_one.ingest(&[log])?.success().map(drop))?;
        for archive in [Archive::of(logs)?, one_by_one] {
            let at = |time: &str| archive.sql(&format!("SELECT MAX(n) FROM d.t AS OF TIMESTAMP {time}"));
            assert_eq!(at(&format!("'{first}'"))?.success()?.text(), "3");
            assert_eq!(at(&format!("'{second}'"))?.success()?.text(), "7");
            at(&format!("'{second}' + INTERVAL 1 DAY"))?.ends(Archive::REFUSED, &["after the last commit"])?;
            at(&format!("'{first}' - INTERVAL 1 DAY"))?.ends(Archive::REFUSED, &["before the first log"])?;
        }
        Ok(())
    })
}

#[test]
fn the_first_second_of_a_log_is_known_unless_an_earlier_file_could_split_it() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let folder = TempDir::new()?;
        let dump = folder.path().join("dump.sql");
        server.run("CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (1)")?;
        let begun = server.run("SET TIMESTAMP = UNIX_TIMESTAMP(); FLUSH BINARY LOGS; SELECT UTC_TIMESTAMP()")?.text();
        server.dump(&dump)?;
        server.run("DO SLEEP(1); INSERT INTO d.t VALUES (2)")?;
        let logs = server.copy_logs(folder.path())?;
        let archive = Archive::of(&[&dump, &logs[logs.len() - 1]])?;
        let answer = archive.sql(&format!("SELECT n FROM d.t AS OF TIMESTAMP '{begun}.5'"))?;
        if server.flavor().is_modern_mysql() {
            return answer.ends(Archive::REFUSED, &["the file before"]).map(drop);
        }
        assert_eq!(answer.success()?.text(), "1");
        Ok(())
    })
}

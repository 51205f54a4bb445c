//! A replica's relay logs stand for its source's binlogs.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Flavor, Install, Moment, Run, Server, Settings, Tool};
use tempfile::TempDir;

use crate::differential::on_each_server;

/// A server that only fetches its source's log, into small relay logs.
struct Replica<'a> {
    server: Server,
    source: &'a Server,
}

impl<'a> Replica<'a> {
    /// It starts from where the source's log ends now.
    fn of(source: &'a Server, by_gtids: bool) -> Result<Self> {
        let options = ["--server-id=2", "--relay-log=relay", "--relay-log-purge=0", "--max-relay-log-size=4096"];
        let options = options.into_iter().map(String::from).collect();
        let server = Server::start_with(&Install::of(source.flavor())?, &Settings { options, ..Settings::default() })?;
        let (position, gtids) = (source.position()?, source.gtids()?.context("no GTIDs")?);
        let (first, from) = match (by_gtids, source.flavor()) {
            (true, Flavor::Mariadb) => {
                (format!("SET GLOBAL gtid_slave_pos = '{gtids}';"), "USE_GTID = slave_pos".into())
            }
            (true, _) => (format!("SET GLOBAL gtid_purged = '{gtids}';"), "AUTO_POSITION = 1".into()),
            (false, _) => {
                (String::new(), format!("LOG_FILE = '{}', MASTER_LOG_POS = {}", position.file, position.offset))
            }
        };
        let (replica, url) = (Self { server, source }, source.url());
        let port = url.rsplit(':').next().context("no port")?;
        replica.run(&format!(
            "{first} CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'root', MASTER_{from};
             START SLAVE IO_THREAD"
        ))?;
        Ok(replica)
    }

    fn run(&self, sql: &str) -> Result<String> {
        let sql = match self.server.flavor().is_modern_mysql() {
            true => sql
                .replace("MASTER TO", "REPLICATION SOURCE TO")
                .replace("MASTER", "SOURCE")
                .replace("SLAVE", "REPLICA"),
            false => sql.to_owned(),
        };
        Ok(self.server.connect(Tool::Client).args(["--batch", "-N"]).feed(sql.as_bytes())?.success()?.text())
    }

    fn catch_up(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let (position, status) = (self.source.position()?, self.run("SHOW SLAVE STATUS")?);
            if status.contains(&format!("\t{}\t{}\t", position.file, position.offset)) {
                return Ok(());
            }
            ensure!(started.elapsed() < Duration::from_secs(60), "the replica is not at {position}: {status}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn copy_logs(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        self.catch_up()?;
        let names = (1..).map(|number| format!("relay.{number:06}"));
        let copy =
            |name: String| fs::copy(self.server.data_dir().join(&name), folder.join(&name)).map(|_| folder.join(name));
        Ok(names.map(copy).map_while(Result::ok).collect())
    }
}

#[test]
fn relay_logs_join_a_dump_of_the_source_and_its_own_binlogs() -> Result<()> {
    on_each_server(&Settings::default(), |source| {
        [false, true].into_iter().try_for_each(|by_gtids| assert_relayed(source, by_gtids))
    })
}

fn assert_relayed(source: &Server, by_gtids: bool) -> Result<()> {
    let folder = TempDir::new()?;
    let dump = [folder.path().join("dump.sql")];
    let play = |sql: &str| source.run(sql).and_then(|_| Ok(Moment { time: None, ..Moment::note(source)? }));
    let large = |id| format!("INSERT INTO d.t VALUES ({id}, REPEAT('x', 5000));");
    let early = play("DROP DATABASE IF EXISTS d; CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, s TEXT)")?;
    let mut moments = vec![play("INSERT INTO d.t VALUES (1, 'dumped')")?];
    source.dump(&dump[0])?;
    let replica = Replica::of(source, by_gtids)?;
    // MariaDB spreads a transaction over relay logs.
    moments.push(play(&format!("BEGIN; {} {} COMMIT", large(2), large(3)))?);
    moments.push(play(&large(4))?);
    moments.push(play("UPDATE d.t SET s = 'short' WHERE id = 2")?);
    let growing = Archive::of(&[&dump, &replica.copy_logs(folder.path())?[..]].concat())?;
    moments.push(play("FLUSH BINARY LOGS; ALTER TABLE d.t ADD n INT DEFAULT 5")?);
    replica.catch_up()?;
    replica.run("STOP SLAVE; START SLAVE IO_THREAD")?;
    moments.push(play("DELETE FROM d.t WHERE id = 3")?);
    let relay_logs = replica.copy_logs(folder.path())?;

    let logs_first = Archive::of(&relay_logs)?;
    logs_first.ingest(&dump)?.success()?;
    logs_first.assert_holds(&moments)?;
    let too_early = format!("SELECT * FROM d.t AS OF POSITION '{}'", early.position);
    logs_first.sql(&too_early)?.ends(Archive::REFUSED, &["only from offset"])?;

    // They cannot show where a dump with only a GTID set belongs.
    let unproven = [folder.path().join("unproven.sql")];
    let lines =
        fs::read_to_string(&dump[0])?.lines().filter(|line| !line.contains("CHANGE ")).collect::<Vec<_>>().join("\n");
    fs::write(&unproven[0], lines + "\n")?;
    Archive::of(&[&unproven, &relay_logs[..]].concat())?.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &["d.t"])?;

    // After a purge, only the source's closing event names its file.
    let purged = Archive::of(&relay_logs[2..])?.text("SELECT id FROM rowback.statements WHERE kind = 'update'")?;
    assert!(purged.starts_with(&early.position.file), "{purged}");

    // The third holds part of the first large rows, or all of the next.
    let holed = Archive::of(&[&dump, &relay_logs[..2], &relay_logs[3..]].concat())?;
    holed.sql("SELECT * FROM d.t")?.ends(Archive::REFUSED, &[&early.position.file])?;

    growing.ingest(&relay_logs)?.success()?;
    growing.assert_holds(&moments)?;
    moments.push(play("UPDATE d.t SET n = 6")?);
    moments.push(play("FLUSH BINARY LOGS; UPDATE d.t SET n = 7")?);
    let binlogs = source.copy_logs(&folder.path().join("binlogs"))?;
    growing.ingest(&binlogs[binlogs.len() - 2..])?.success()?;
    growing.assert_holds(&moments)
}

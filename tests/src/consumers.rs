//! Real consumers of the log that `rowback serve` sends: replicas, `mysqlbinlog` and mysql-replication.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{Archive, Flavor, Install, Moment, Position, Run, Served, Server, Settings, Tool, eventually, python};

impl Archive {
    /// A new server that `restore --set-gtid-purged` has seeded, with these further flags.
    pub fn seed_replica(&self, install: &Install, flags: &[&str]) -> Result<Server> {
        let options = vec!["--server-id=99".into(), "--log-slave-updates".into()];
        let replica = Server::start_with(install, &Settings { options, ..Settings::default() })?;
        let mut restore = self.command("restore")?;
        restore.args(["--target", &replica.url(), "--set-gtid-purged", "--yes"]).args(flags).succeed()?;
        Ok(replica)
    }
}

impl Server {
    /// Makes it a replica of `rowback serve`: from a position, or else by its GTIDs.
    pub fn replicate_served(&self, served: &Served, start: Option<&Position>) -> Result<()> {
        let (by_gtids, by_position) = match self.flavor() {
            Flavor::Mariadb => ("MASTER_USE_GTID = slave_pos", "MASTER_USE_GTID = no"),
            _ => ("MASTER_AUTO_POSITION = 1", "MASTER_AUTO_POSITION = 0"),
        };
        let start = start.map_or(by_gtids.into(), |Position { file, offset }| {
            format!("{by_position}, MASTER_LOG_FILE = '{file}', MASTER_LOG_POS = {offset}")
        });
        self.administer(&format!(
            "STOP SLAVE; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'rowback', \
             MASTER_PASSWORD = '{}', MASTER_CONNECT_RETRY = 1, MASTER_HEARTBEAT_PERIOD = 0.1, {start}; START SLAVE",
            served.port,
            Served::PASSWORD
        ))
        .map(drop)
    }

    /// A column of `SHOW REPLICA STATUS`, by its name before MySQL 8.4.
    pub fn replica_status(&self, column: &str) -> Result<String> {
        let is_renamed = matches!(self.flavor(), Flavor::Mysql84 | Flavor::Mysql96);
        let statement = if is_renamed { "SHOW REPLICA STATUS" } else { "SHOW SLAVE STATUS" };
        let table = self.connect(Tool::Client).args(["--batch", "-e", statement]).succeed()?.text();
        let (names, values) = table.split_once('\n').unwrap_or_default();
        let names = names.replace("Source", "Master").replace("Replica_", "Slave_");
        let found = names.split('\t').zip(values.split('\t')).find(|(name, _)| *name == column);
        found.map(|(_, value)| value.to_owned()).ok_or_else(|| anyhow::anyhow!("no {column} in:\n{table}"))
    }

    /// Waits until `condition` holds, and fails if its replication stops first.
    pub fn replicates_until(&self, what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
        eventually(what, || {
            for thread in ["IO", "SQL"] {
                let status = |column: &str| self.replica_status(&column.replace('*', thread));
                let has_failed = status("Slave_*_Running")? == "No" && status("Last_*_Errno")? != "0";
                ensure!(
                    !has_failed,
                    "the replica stopped with {}: {}",
                    status("Last_*_Errno")?,
                    status("Last_*_Error")?
                );
            }
            condition()
        })
    }

    /// Waits until this replica has the transactions of a quiet server, and requires the same contents.
    pub fn comes_to_equal(&self, source: &Self) -> Result<()> {
        let moment = Moment::note(source)?;
        let applied = || match self.flavor() {
            Flavor::Mariadb => Ok(Some(self.run("SELECT @@gtid_slave_pos")?.text())),
            _ => self.gtids(),
        };
        self.replicates_until("the replica has caught up", || Ok(applied()? == moment.gtids))?;
        ensure!(Moment::note(self)?.truth == moment.truth, "the replica differs from its source");
        Ok(())
    }
}

impl Served {
    /// `mysqlbinlog` or `mariadb-binlog`, logged in and verifying checksums. The caller adds files, and how to read.
    pub fn mysqlbinlog(&self, flavor: Flavor) -> Result<Command> {
        let mut command = remote_mysqlbinlog(flavor)?;
        command.args(["--host=127.0.0.1", "--user=rowback", "--verify-binlog-checksum"]);
        command.arg(format!("--port={}", self.port)).env("MYSQL_PWD", Self::PASSWORD);
        Ok(command)
    }
}

/// The tool that reads this kind of log from `rowback serve`. MySQL 5.7's refuses a server that says it is 8.4.
pub fn remote_mysqlbinlog(flavor: Flavor) -> Result<Command> {
    Ok(Install::of(if flavor == Flavor::Mysql57 { Flavor::Mysql84 } else { flavor })?.command(Tool::Binlog))
}

/// What PyPI's mysql-replication reads at `url`, up to the log's end: a line for each GTID, statement and row. `start`
/// is a position, or `--gtids` and a set. Without the package, says that it is left out.
pub fn mysql_replication(url: &str, start: &[&str]) -> Result<Option<String>> {
    python("changes.py")?.map(|mut script| Ok(script.arg(url).args(start).succeed()?.text())).transpose()
}

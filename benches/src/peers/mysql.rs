//! MySQL 8.4 and its tools: the source of every workload, and the stock way to recover one.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rowback_tests::{Flavor, Install, Run, Server, Settings, Tool};
use tempfile::TempDir;

use crate::files::Files;

/// A server tuned for speed, on a copy of `data` or else empty.
pub(crate) fn start(data: Option<&Path>, options: &[&str]) -> Result<Server> {
    let tuning = ["--innodb-buffer-pool-size=4G", "--innodb-redo-log-capacity=1G", "--table-open-cache=12000"];
    let options = tuning.iter().chain(options).map(|option| option.to_string()).collect();
    let settings = Settings { data: data.map(Path::to_owned), options, ..Settings::default() };
    Server::start_with(&Install::of(Flavor::Mysql84)?, &settings)
}

/// The command that prints a binlog's rows.
pub(crate) fn decode(binlog: &Path) -> Result<Command> {
    let mut command = Install::of(Flavor::Mysql84)?.command(Tool::Binlog);
    command.args(["-v", "--base64-output=decode-rows"]).arg(binlog);
    Ok(command)
}

/// The quickest stock recovery: a copy of the data directory, with the binlog as a relay log for the parallel applier.
pub(crate) struct Replica {
    pub(crate) server: Server,
    _relay_folder: TempDir,
}

impl Replica {
    pub(crate) fn catch_up(files: &Files) -> Result<Self> {
        let relay_folder = TempDir::new()?;
        let relay = relay_folder.path().join("relay").display().to_string();
        fs::copy(files.binlog()?, format!("{relay}.000001"))?;
        fs::write(format!("{relay}.index"), format!("{relay}.000001\n"))?;
        let options = [&format!("--relay-log={relay}"), "--server-id=2", "--skip-log-bin", "--skip-replica-start"];
        let server = start(Some(&files.base), &options)?;
        // A host must be named, but the thread that would connect to it is never started.
        server.run(format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1',
               RELAY_LOG_FILE = '{relay}.000001', RELAY_LOG_POS = 4;
             START REPLICA SQL_THREAD"
        ))?;
        await_applier(&server, &files.end.gtids)?;
        Ok(Self { server, _relay_folder: relay_folder })
    }
}

/// Makes `replica` fetch and apply the source's log, up to these GTIDs.
pub(crate) fn replicate(replica: &Server, source: &Server, gtids: &str) -> Result<()> {
    replica.run(format!(
        "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root',
           SOURCE_AUTO_POSITION = 1;
         START REPLICA",
        source.port()
    ))?;
    await_applier(replica, gtids)
}

fn await_applier(server: &Server, gtids: &str) -> Result<()> {
    while server.run(format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{gtids}', 5)"))?.text() != "0" {
        let status = server.connect(Tool::Client).arg("--vertical").feed(b"SHOW REPLICA STATUS")?.success()?.text();
        let is_running = status.contains("Replica_SQL_Running: Yes") && status.contains("Last_IO_Errno: 0");
        ensure!(is_running, "replication stopped:\n{status}");
    }
    Ok(())
}

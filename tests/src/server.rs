//! A real server on a free loopback port, with a data directory of its own; killed when dropped.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::install::FOLDING;
use crate::{Background, Flavor, Install, Outcome, Rows, Run, Tool, answer};

const START_ATTEMPTS: usize = 3;
const START_TIMEOUT: Duration = Duration::from_secs(180);

/// How to start a server.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// MariaDB has GTIDs regardless.
    pub without_gtids: bool,
    /// `lower_case_table_names=1`.
    pub folds_names: bool,
    /// The zone of the server's machine, in place of UTC.
    pub system_zone: Option<&'static str>,
    /// A data directory to copy, in place of an empty one.
    pub data: Option<PathBuf>,
    /// Server options, which override the harness's.
    pub options: Vec<String>,
}

/// A place in the binary log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    pub offset: u64,
}

impl Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.offset)
    }
}

/// A running server that logs rows. `root` has no password.
pub struct Server {
    install: Install,
    settings: Settings,
    process: Background,
    port: u16,
    folder: TempDir,
}

impl Server {
    /// An empty server of the first selected kind, with GTIDs.
    pub fn start() -> Result<Self> {
        Self::start_with(&Install::selected()?[0], &Settings::default())
    }

    pub fn start_with(install: &Install, settings: &Settings) -> Result<Self> {
        let data = settings.data.clone().map_or_else(|| install.template(settings.folds_names), Ok)?;
        // An empty data directory is mostly zeros.
        let sparse = if settings.data.is_none() { "--sparse=always" } else { "--sparse=auto" };
        let mut log = String::new();
        // Another process can take the free port before the server binds it.
        for _ in 0..START_ATTEMPTS {
            let folder = TempDir::new()?;
            Command::new("cp").args(["-R", sparse]).arg(&data).arg(folder.path().join("data")).succeed()?;
            let port = crate::http::free_port()?;
            let process = Background(server_command(install, settings, folder.path(), port)?.spawn()?);
            let mut server = Self { install: install.clone(), settings: settings.clone(), process, port, folder };
            if server.comes_up()? {
                return Ok(server);
            }
            log = fs::read_to_string(server.folder.path().join("log"))?;
        }
        bail!("{} did not start:\n{log}", install.version)
    }

    pub fn flavor(&self) -> Flavor {
        self.install.flavor
    }

    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// A server of the same kind that applies all of this one's log, and logs it again.
    pub fn replica(&self, options: &[&str]) -> Result<Self> {
        let own = ["--server-id=2", "--log-slave-updates"].iter().chain(options).map(|option| option.to_string());
        let options = self.settings.options.iter().cloned().chain(own).collect();
        let replica = Self::start_with(&self.install, &Settings { options, ..self.settings.clone() })?;
        replica.replicate(self).map(|()| replica)
    }

    pub fn replicate(&self, source: &Self) -> Result<()> {
        let start = match (self.flavor(), self.settings.without_gtids) {
            (Flavor::Mariadb, _) => "MASTER_USE_GTID = slave_pos",
            (_, true) => "MASTER_LOG_FILE = 'binlog.000001', MASTER_LOG_POS = 4",
            (_, false) => "MASTER_AUTO_POSITION = 1",
        };
        self.administer(&format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'root', MASTER_CONNECT_RETRY = 1, \
             {start}; START SLAVE",
            source.port
        ))
        .map(drop)
    }

    /// Runs statements on replication, which are given in their old words.
    pub fn administer(&self, script: &str) -> Result<Outcome> {
        let renamed = script.replace("CHANGE MASTER", "CHANGE REPLICATION SOURCE").replace("MASTER_", "SOURCE_");
        let renamed = renamed.replace("SLAVE", "REPLICA").replace("RESET MASTER", "RESET BINARY LOGS AND GTIDS");
        self.run(self.renamed_in_8_4(script, &renamed))
    }

    /// As `kill -9` does. It may have ended already.
    pub fn kill(&mut self) -> Result<()> {
        self.process.0.kill()?;
        Ok(self.process.0.wait().map(drop)?)
    }

    /// Starts it again on the same port, once it has ended.
    pub fn start_again(&mut self) -> Result<()> {
        self.process =
            Background(server_command(&self.install, &self.settings, self.folder.path(), self.port)?.spawn()?);
        ensure!(self.comes_up()?, "it did not start again:\n{}", fs::read_to_string(self.folder.path().join("log"))?);
        Ok(())
    }

    /// `options` take the place of those that it had.
    pub fn restart_with(&mut self, options: &[&str]) -> Result<()> {
        self.shut_down()?;
        self.settings.options = options.iter().map(|option| option.to_string()).collect();
        self.start_again()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// The tool, connected to this server the way that [`Self::url`] is.
    pub fn connect(&self, tool: Tool) -> Command {
        let mut command = self.install.command(tool);
        command.args(["--user=root", "--host=127.0.0.1", "--default-character-set=utf8mb4", "--max-allowed-packet=1G"]);
        command.arg(format!("--port={}", self.port));
        if self.flavor() != Flavor::Mariadb {
            command.arg("--ssl-mode=DISABLED");
        }
        command
    }

    /// Runs a script on a connection of its own. The output is that of `mysql --batch`, without headers.
    pub fn run(&self, script: impl AsRef<[u8]>) -> Result<Outcome> {
        self.connect(Tool::Client).args(["--batch", "--comments", "-N"]).feed(script.as_ref())?.success()
    }

    /// What each query gives, with times in UTC.
    pub fn answers(&self, queries: &[String]) -> Result<Vec<Rows>> {
        let script = format!("SET time_zone = '+00:00';\n{}", answer::script(queries));
        Ok(answer::split(&self.connect(Tool::Client).arg("--batch").feed(script.as_bytes())?.success()?.stdout))
    }

    /// sysbench's `oltp_write_only` on database `sbtest`. The caller adds sizes, a seed, and `prepare` or `run`.
    pub fn sysbench(&self) -> Command {
        let mut command = Command::new("sysbench");
        command.args(["oltp_write_only", "--mysql-user=root", "--mysql-db=sbtest", "--rand-type=uniform", "--time=0"]);
        command.arg(format!("--mysql-socket={}", self.socket().display()));
        command
    }

    /// The end of the log.
    pub fn position(&self) -> Result<Position> {
        Ok(self.progress()?.0)
    }

    /// The GTIDs so far, unless there are none.
    pub fn gtids(&self) -> Result<Option<String>> {
        Ok(self.progress()?.1)
    }

    /// The position, the GTIDs and the time in UTC.
    pub(crate) fn progress(&self) -> Result<(Position, Option<String>, String)> {
        let variable = if self.flavor() == Flavor::Mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        let status = self.renamed_in_8_4("SHOW MASTER STATUS", "SHOW BINARY LOG STATUS");
        let rows = self.run(format!("SELECT @@GLOBAL.{variable}, UTC_TIMESTAMP(6); {status}"))?.text();
        let [gtids, now, file, offset, ..] = rows.split(['\t', '\n']).collect::<Vec<_>>()[..] else {
            bail!("the server has no binary log");
        };
        let gtids = Some(gtids.replace("\\n", "")).filter(|set| !set.is_empty());
        Ok((Position { file: file.to_owned(), offset: offset.parse()? }, gtids, now.to_owned()))
    }

    /// Closes the current log file.
    pub fn rotate(&self) -> Result<()> {
        self.run("FLUSH BINARY LOGS").map(drop)
    }

    /// Purges every log file but the current one, which MariaDB does only once it has logged a checkpoint.
    pub fn purge_logs(&self) -> Result<()> {
        let purge = format!("PURGE BINARY LOGS TO '{}'; SHOW BINARY LOGS", self.position()?.file);
        crate::eventually("the logs are purged", || Ok(self.run(&purge)?.text().lines().count() == 1))
    }

    /// Drops every database, log and GTID: quicker than another server.
    pub fn reset(&self) -> Result<()> {
        let drops: String = self.databases()?.iter().map(|name| format!("DROP DATABASE `{name}`;")).collect();
        self.run(drops + self.renamed_in_8_4("RESET MASTER", "RESET BINARY LOGS AND GTIDS")).map(drop)
    }

    /// The databases that are not the server's own.
    pub fn databases(&self) -> Result<Vec<String>> {
        let own = ["information_schema", "mysql", "performance_schema", "sys"];
        Ok(self.run("SHOW DATABASES")?.text().lines().filter(|name| !own.contains(name)).map(String::from).collect())
    }

    /// Writes a consistent dump of [`Self::databases`], with its log position.
    pub fn dump(&self, path: &Path) -> Result<()> {
        let mut dump = self.connect(Tool::Dump);
        dump.arg(if self.flavor().is_modern_mysql() { "--source-data=2" } else { "--master-data=2" });
        dump.env("TZ", "UTC")
            .args(["--single-transaction", "--routines", "--events"])
            .arg(format!("--result-file={}", path.display()));
        dump.arg("--databases").args(self.databases()?).succeed().map(drop)
    }

    /// Closes the current log file, and copies every closed one into `folder`, oldest first.
    pub fn copy_logs(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let listing = self.run("FLUSH BINARY LOGS; SHOW BINARY LOGS")?.text();
        let mut names: Vec<&str> = listing.lines().filter_map(|row| row.split('\t').next()).collect();
        names.pop();
        fs::create_dir_all(folder)?;
        let copy = |name| fs::copy(self.data_dir().join(name), folder.join(name)).map(|_| folder.join(name));
        Ok(names.into_iter().map(copy).collect::<Result<_, _>>()?)
    }

    /// Shuts down cleanly, and leaves the data directory in place until the server is dropped.
    pub fn shut_down(&mut self) -> Result<()> {
        self.run("SHUTDOWN")?;
        ensure!(self.process.0.wait()?.success(), "the server did not shut down cleanly");
        Ok(())
    }

    fn renamed_in_8_4<'a>(&self, old: &'a str, new: &'a str) -> &'a str {
        if matches!(self.flavor(), Flavor::Mysql84 | Flavor::Mysql96) { new } else { old }
    }

    fn comes_up(&mut self) -> Result<bool> {
        let started = Instant::now();
        while self.process.0.try_wait()?.is_none() {
            // The socket is this server's alone, and it is made only once the port is bound.
            if UnixStream::connect(self.socket()).is_ok() && self.run("DO 0").is_ok() {
                return Ok(true);
            }
            ensure!(started.elapsed() < START_TIMEOUT, "{} is not up after {START_TIMEOUT:?}", self.install.version);
            thread::sleep(Duration::from_millis(20));
        }
        Ok(false)
    }
}

fn server_command(install: &Install, settings: &Settings, folder: &Path, port: u16) -> Result<Command> {
    let mut command = install.server_command();
    for (option, name) in [("datadir", "data"), ("socket", "socket"), ("tmpdir", ""), ("secure-file-priv", "")] {
        command.arg(format!("--{option}={}", folder.join(name).display()));
    }
    command.arg("--bind-address=127.0.0.1").arg(format!("--port={port}"));
    command.args(["--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--max-allowed-packet=1G"]);
    command.args(["--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"]);
    command.args(["--performance-schema=OFF", "--character-set-server=utf8mb4"]);
    if install.flavor.is_modern_mysql() {
        // conda-forge's builds default to utf8mb3; this is the default of Oracle's.
        command.args(["--collation-server=utf8mb4_0900_ai_ci", "--mysqlx=OFF"]);
        command.arg("--cte-max-recursion-depth=1000000");
    }
    if install.flavor == Flavor::Mariadb {
        command.arg("--max-recursive-iterations=1000000");
    } else {
        let gtids = if settings.without_gtids { "OFF" } else { "ON" };
        command.arg(format!("--gtid-mode={gtids}")).arg(format!("--enforce-gtid-consistency={gtids}"));
    }
    command.args(settings.folds_names.then_some(FOLDING)).env("TZ", settings.system_zone.unwrap_or("UTC"));
    command.args(&settings.options);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(folder.join("log"))?);
    Ok(command)
}

//! `rowback serve`, running beside a test.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::{Archive, Background, Flavor, Install, Tool, eventually};

/// Both protocols, on free ports of loopback. Killed when dropped.
pub struct Served {
    process: Background,
    log: NamedTempFile,
    pub port: u16,
    pub flight_port: u16,
}

impl Archive {
    /// With times in UTC, and [`Served::PASSWORD`] for the user `rowback`.
    pub fn serve(&self, flags: &[&str]) -> Result<Served> {
        self.serve_at(0, flags)
    }

    /// The same with the MySQL protocol on this port, as after a restart.
    pub fn serve_at(&self, port: u16, flags: &[&str]) -> Result<Served> {
        Served::start_at(port, self.command("serve")?.args(flags).env("ROWBACK_PASSWORD", Served::PASSWORD))
    }
}

impl Served {
    pub const PASSWORD: &str = "sesame";

    pub fn start(command: &mut Command) -> Result<Self> {
        Self::start_at(0, command)
    }

    fn start_at(port: u16, command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        command.args([&format!("--mysql=127.0.0.1:{port}"), "--flight=127.0.0.1:0", "--time-zone=+00:00"]);
        let mut process = Background(command.stdin(Stdio::null()).stderr(log.reopen()?).spawn()?);
        let port = |protocol: &str| {
            let log = fs::read_to_string(&log).ok()?;
            log.split_once(&format!("{protocol} on 127.0.0.1:"))?.1.split_once('\n')?.0.parse().ok()
        };
        eventually("rowback serves", || {
            ensure!(process.0.try_wait()?.is_none(), "rowback serve ended:\n{}", fs::read_to_string(&log)?);
            Ok(port("MySQL").is_some())
        })?;
        let (port, flight_port) = port("MySQL").zip(port("Flight SQL")).context("no ports")?;
        Ok(Self { process, log, port, flight_port })
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn url(&self) -> String {
        format!("mysql://rowback:{}@127.0.0.1:{}", Self::PASSWORD, self.port)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The file that the log names after these words.
    pub fn file(&self, what: &str) -> Result<String> {
        let log = self.log();
        let line = log.lines().find(|line| line.contains(what)).and_then(|line| line.split_once(" is in "));
        Ok(line.with_context(|| format!("no file of the {what} in:\n{log}"))?.1.to_owned())
    }

    /// One of a server's own programs, logged in as `rowback`.
    pub fn connect(&self, flavor: Flavor, tool: Tool) -> Result<Command> {
        let mut command = Install::of(flavor)?.command(tool);
        command.args(["--host=127.0.0.1", "--user=rowback", "--default-character-set=utf8mb4"]);
        command.arg(format!("--port={}", self.port)).env("MYSQL_PWD", Self::PASSWORD);
        Ok(command)
    }
}

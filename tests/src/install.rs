//! The kinds of server, which of them this machine has, and a first data directory for each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::{Mutex, OnceLock};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use crate::{Run, dev_dir, leave_out};

/// A kind of server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Mysql57,
    Mysql80,
    Mysql84,
    Mysql96,
    Mariadb,
}

impl Flavor {
    const ALL: [Self; 5] = [Self::Mysql57, Self::Mysql80, Self::Mysql84, Self::Mysql96, Self::Mariadb];

    /// The name used in `ROWBACK_SERVERS` and in case files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mysql57 => "mysql57",
            Self::Mysql80 => "mysql80",
            Self::Mysql84 => "mysql84",
            Self::Mysql96 => "mysql96",
            Self::Mariadb => "mariadb",
        }
    }

    /// MySQL 8.0 or later. Only these log the time of each commit exactly.
    pub fn is_modern_mysql(self) -> bool {
        matches!(self, Self::Mysql80 | Self::Mysql84 | Self::Mysql96)
    }

    /// Where scripts/install.sh puts the server.
    fn server_path(self) -> PathBuf {
        let version = match self {
            Self::Mysql57 => "5.7",
            Self::Mysql80 => "8.0",
            Self::Mysql84 => "8.4",
            Self::Mysql96 => "9.6",
            Self::Mariadb => return on_path("mariadbd"),
        };
        dev_dir().join(format!("mysql-{version}/bin/mysqld"))
    }

    fn of_version(version: &str) -> Self {
        match version {
            _ if version.contains("MariaDB") => Self::Mariadb,
            _ if version.starts_with("5.") => Self::Mysql57,
            _ if version.starts_with("8.0.") => Self::Mysql80,
            _ if version.starts_with("8.") => Self::Mysql84,
            _ => Self::Mysql96,
        }
    }
}

impl FromStr for Flavor {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|flavor| flavor.name() == name).with_context(|| format!("unknown server {name:?}"))
    }
}

/// MySQL takes this only from the start of a data directory's life.
pub(crate) const FOLDING: &str = "--lower-case-table-names=1";

/// A program that comes with a server.
#[derive(Clone, Copy, Debug)]
pub enum Tool {
    Client,
    Dump,
    Binlog,
    TimeZones,
}

/// A server's programs on this machine.
#[derive(Clone, Debug)]
pub struct Install {
    pub flavor: Flavor,
    pub version: String,
    server: PathBuf,
}

impl Install {
    /// The servers named in `ROWBACK_SERVERS`, by default MySQL 8.4; never none.
    ///
    /// A missing server is an error in CI. Elsewhere it is reported, and the machine's own stands in if need be.
    pub fn selected() -> Result<&'static [Self]> {
        static SELECTED: OnceLock<Result<Vec<Install>, String>> = OnceLock::new();
        let selected = SELECTED.get_or_init(|| Self::select().map_err(|error| format!("{error:#}")));
        selected.as_deref().map_err(|error| anyhow!("{error}"))
    }

    /// Exactly this kind of server.
    pub fn of(flavor: Flavor) -> Result<Self> {
        let (name, needs) = (flavor.name(), if flavor == Flavor::Mariadb { "" } else { ", with micromamba on PATH" });
        Self::at(flavor.server_path())
            .with_context(|| format!("{name} is missing; try scripts/install.sh {name}{needs}"))
    }

    /// The tool, blind to the machine's option files.
    pub fn command(&self, tool: Tool) -> Command {
        let (mysql, mariadb) = match tool {
            Tool::Client => ("mysql", "mariadb"),
            Tool::Dump => ("mysqldump", "mariadb-dump"),
            Tool::Binlog => ("mysqlbinlog", "mariadb-binlog"),
            Tool::TimeZones => ("mysql_tzinfo_to_sql", "mariadb-tzinfo-to-sql"),
        };
        plain(&self.beside_server(if self.flavor == Flavor::Mariadb { mariadb } else { mysql }))
    }

    pub(crate) fn server_command(&self) -> Command {
        let mut command = plain(&self.server);
        // Needed when run as root, and ignored otherwise.
        command.arg("--user=root");
        if self.flavor.is_modern_mysql() {
            command.arg("--innodb-redo-log-capacity=8M");
        } else {
            command.arg("--innodb-log-file-size=32M");
        }
        command
    }

    /// An initialised data directory with no log and no server UUID, made once and kept.
    pub(crate) fn template(&self, folds_names: bool) -> Result<PathBuf> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = ONE_AT_A_TIME.lock();
        let templates = dev_dir().join("templates");
        let template = templates.join(format!("{}{}", self.version, if folds_names { "-folded" } else { "" }));
        if !template.exists() {
            fs::create_dir_all(&templates)?;
            let scratch = tempfile::tempdir_in(&templates)?;
            let data = scratch.path().join("data");
            self.initialize(&data, folds_names.then_some(FOLDING))?;
            // Another process may have won the race, with an equal result.
            fs::rename(&data, &template).or_else(|error| if template.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(template)
    }

    fn initialize(&self, data: &Path, option: Option<&str>) -> Result<()> {
        let datadir = format!("--datadir={}", data.display());
        if self.flavor == Flavor::Mariadb {
            let options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=32M"];
            plain(&self.beside_server("mariadb-install-db")).arg(datadir).args(options).args(option).succeed()?;
        } else {
            self.server_command()
                .arg(datadir)
                .args(["--initialize-insecure", "--skip-log-bin"])
                .args(option)
                .succeed()?;
            fs::remove_file(data.join("auto.cnf"))?;
        }
        Ok(())
    }

    fn select() -> Result<Vec<Self>> {
        let in_ci = env::var("CI").is_ok_and(|value| value == "true");
        let mut installs = Vec::new();
        for name in env::var("ROWBACK_SERVERS").unwrap_or_else(|_| "mysql84".into()).split_whitespace() {
            match Self::of(name.parse()?) {
                Ok(install) => installs.push(install),
                Err(error) if in_ci => return Err(error.context("CI leaves no server out")),
                Err(error) => leave_out(name, &error.to_string()),
            }
        }
        if installs.is_empty() {
            let own = Self::at(on_path("mysqld")).or_else(|_| Self::of(Flavor::Mariadb));
            let own = own.context("no server is installed; try scripts/install.sh test")?;
            leave_out("the chosen servers", &format!("testing on this machine's {} instead", own.version));
            installs.push(own);
        }
        Ok(installs)
    }

    fn at(server: PathBuf) -> Result<Self> {
        ensure!(server.exists(), "{} does not exist", server.display());
        let banner = plain(&server).arg("--version").succeed()?.text();
        let version = banner.split_whitespace().skip_while(|word| *word != "Ver").nth(1);
        let version = version.with_context(|| format!("no version in {banner:?}"))?.to_owned();
        Ok(Self { flavor: Flavor::of_version(&version), version, server })
    }

    fn beside_server(&self, name: &str) -> PathBuf {
        Some(self.server.with_file_name(name)).filter(|path| path.exists()).unwrap_or_else(|| on_path(name))
    }
}

fn plain(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg("--no-defaults").env("TZ", "UTC").env_remove("MYSQL_PWD").env_remove("MYSQL_HOST");
    command
}

/// Looks in `PATH`, then where Debian keeps servers.
fn on_path(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| Path::new("/usr/sbin").join(name))
}

//! `rowback serve`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rowback::{Certificate, Error, Limits, Result, Rowback, ServeOptions, User};
use serde::Deserialize;

use super::service::{LogFlags, Signals, parse_address};
use crate::arguments::{Global, PointFlags, parse_bytes, read_point};
use crate::{allocator, config, examples, terminal};

const PASSWORD_VARIABLE: &str = "ROWBACK_PASSWORD";

const EXAMPLES: &str = "\
# The past, for an unchanged application on 127.0.0.1:3307
ROWBACK_PASSWORD=sesame rowback serve --as-of '2027-01-01 00:00:00'
rowback serve --mysql 3307 --flight 32010";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Serve {
    /// Where to speak the MySQL protocol: HOST:PORT, or a port on loopback [default: 127.0.0.1:3307, unless --flight is given]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    mysql: Option<Option<SocketAddr>>,
    /// Where to speak Arrow Flight SQL [default, if given alone: 127.0.0.1:32010]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    flight: Option<Option<SocketAddr>>,
    #[command(flatten)]
    point: PointFlags,
    /// A PEM file with the certificate and its chain [default: a self-signed one]
    #[arg(long, value_name = "FILE", requires = "tls_key", visible_alias = "ssl-cert")]
    tls_cert: Option<PathBuf>,
    /// A PEM file with its key
    #[arg(long, value_name = "FILE", requires = "tls_cert", visible_alias = "ssl-key")]
    tls_key: Option<PathBuf>,
    /// Require TLS on loopback too; beyond loopback it always is
    #[arg(long)]
    require_tls: bool,
    /// Give a MariaDB source's version in place of MySQL's, for its replicas by GTID and for mariadb-binlog
    #[arg(long)]
    announce_mariadb: bool,
    /// Where a generated password and certificate are kept [default: ~/.local/state/rowback]
    #[arg(long, value_name = "DIR")]
    private_dir: Option<PathBuf>,
    #[command(flatten)]
    log: LogFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// Open at once, logged in or not [default: 256]
    #[arg(long, value_name = "COUNT")]
    max_connections: Option<NonZeroUsize>,
    /// The size of a request [default: 16M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    max_packet: Option<usize>,
    /// Prepared statements on each connection [default: 1024]
    #[arg(long, value_name = "COUNT")]
    max_prepared: Option<usize>,
    /// From a statement's arrival to its last row [default: 1h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    query_timeout: Option<Duration>,
    /// Between two requests [default: 8h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    idle_timeout: Option<Duration>,
    /// For a client to log in [default: 10s]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    login_timeout: Option<Duration>,
    /// For a client to take the next part of a result [default: 5m]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    write_timeout: Option<Duration>,
}

/// A `[serve.users.NAME]` of the configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfiguredUser {
    /// Of any type, since the complaint about a wrong one would quote it.
    password: toml::Value,
    databases: Option<Vec<String>>,
    #[serde(alias = "as-of")]
    as_of: Option<String>,
    #[serde(default)]
    replication: bool,
}

impl Serve {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        // Even with the shortest delay, a burst of statements leaves hundreds of megabytes behind for a moment.
        allocator::be_frugal(if global.memory < allocator::ROOMY_BYTES { 0 } else { 1 });
        let (rowback, mut signals) = (global.open().await?, Signals::listen()?);
        self.log.start();
        let private_dir = self.private_dir.or_else(config::state_dir);
        let mut options = ServeOptions::new(
            private_dir.ok_or_else(|| Error::Usage("there is no home folder: give --private-dir".into()))?,
        );
        options.flight = self.flight.map(|address| address.unwrap_or(ServeOptions::FLIGHT));
        let speaks_mysql = self.mysql.is_some() || self.flight.is_none();
        options.mysql = speaks_mysql.then(|| self.mysql.flatten().unwrap_or(ServeOptions::MYSQL));
        options.users = users(global, &rowback).await?;
        options.certificate = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Certificate { chain, key });
        (options.requires_tls, options.as_of) = (self.require_tls, self.point.read(&rowback).await?);
        options.announces_mariadb = self.announce_mariadb;
        self.limits.apply(&mut options.limits);

        let server = rowback.serve(options).await?;
        if let Some(file) = server.password_file() {
            terminal::note(format_args!("the password of the user {} is in {}", User::DEFAULT_NAME, file.display()));
        }
        terminal::note(format_args!("the TLS certificate is in {}", server.certificate_file().display()));
        for (protocol, address) in [("Flight SQL", server.flight_address()), ("MySQL", server.mysql_address())] {
            address.inspect(|address| terminal::note(format_args!("serving {protocol} on {address}")));
        }
        tokio::select! {
            outcome = server.run() => outcome,
            () = signals.next() => Ok(()),
        }
    }
}

impl LimitFlags {
    fn apply(self, limits: &mut Limits) {
        limits.connections = self.max_connections.map_or(limits.connections, usize::from);
        limits.packet_bytes = self.max_packet.unwrap_or(limits.packet_bytes);
        limits.prepared_statements = self.max_prepared.unwrap_or(limits.prepared_statements);
        limits.query_time = self.query_timeout.unwrap_or(limits.query_time);
        limits.idle_time = self.idle_timeout.unwrap_or(limits.idle_time);
        limits.login_time = self.login_timeout.unwrap_or(limits.login_time);
        limits.stall_time = self.write_timeout.unwrap_or(limits.stall_time);
    }
}

/// Those of the configuration, and `rowback` if the environment has its password.
async fn users(global: &Global, rowback: &Rowback) -> Result<Vec<User>> {
    let configured: BTreeMap<String, ConfiguredUser> =
        global.config.as_deref().map(config::users).transpose()?.unwrap_or_default();
    let mut users = Vec::new();
    for (name, ConfiguredUser { password, databases, as_of, replication }) in configured {
        let unquoted = || Error::Usage(format!("the password of the user '{name}' needs quotes"));
        let mut user = User::new(&name, password.as_str().ok_or_else(unquoted)?);
        (user.databases, user.may_replicate) = (databases, replication);
        user.as_of = read_point(rowback, as_of).await?;
        users.push(user);
    }
    if let Some(password) = std::env::var_os(PASSWORD_VARIABLE) {
        let password = password.into_string().map_err(|_| Error::Usage(format!("{PASSWORD_VARIABLE} is not UTF-8")))?;
        users.push(User::owner(password));
    }
    Ok(users)
}

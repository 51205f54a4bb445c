//! Reaching a server as the `mysql` client would.

mod address;
mod option_file;
mod settings;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, fs};

use futures::future::OptionFuture;
use mysql_async::{ClientIdentity, Conn, DriverError, IoError, Opts, OptsBuilder, SslOpts};
use rowback_engine::{Access, Finding};
use serde::{Deserialize, Serialize};

pub(crate) use address::Address;

use crate::handle::unblock;
use crate::{Error, Result};
use settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach a server. The fields win over the URL, that over the option file, and that over `MYSQL_PWD`,
/// `MYSQL_HOST`, `MYSQL_TCP_PORT` and `MYSQL_UNIX_PORT`. No password shows in an error or in `Debug`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServerOptions {
    /// `mysql://user:password@host:port`. Every part is optional.
    pub url: String,
    /// An option file to read in place of `~/.my.cnf`.
    pub defaults_file: Option<PathBuf>,
    /// Whether to read no option file at all.
    pub no_defaults: bool,
    /// The Unix socket through which to reach `localhost`.
    pub socket: Option<PathBuf>,
    /// By default [`SslMode::Preferred`], or [`SslMode::VerifyCa`] where an authority is given.
    pub ssl_mode: Option<SslMode>,
    /// The certificates of the authorities to trust.
    pub ssl_ca: Option<PathBuf>,
    /// The client's certificate.
    pub ssl_cert: Option<PathBuf>,
    /// The client's private key.
    pub ssl_key: Option<PathBuf>,
}

/// A server that is read whole, and how to go easy on it. A plain [`ServerOptions`] converts into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceOptions {
    /// The server whose log the history follows.
    pub server: ServerOptions,
    /// A replica of it, from which snapshots read their rows.
    pub snapshot_server: Option<ServerOptions>,
    /// How fast snapshots may read.
    pub max_bytes_per_second: Option<NonZeroU64>,
}

impl From<&ServerOptions> for SourceOptions {
    fn from(server: &ServerOptions) -> Self {
        Self { server: server.clone(), snapshot_server: None, max_bytes_per_second: None }
    }
}

impl SourceOptions {
    pub(crate) async fn negotiate(&self) -> Result<Access> {
        let server = self.server.negotiate().await?;
        let replica =
            OptionFuture::from(self.snapshot_server.as_ref().map(ServerOptions::negotiate)).await.transpose()?;
        Ok(Access { server, replica, max_bytes_per_second: self.max_bytes_per_second })
    }
}

/// What a TCP connection demands of TLS. A Unix socket is never encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SslMode {
    /// No encryption.
    Disabled,
    /// Encryption if the server offers it.
    Preferred,
    /// Encryption, whatever the server's certificate.
    Required,
    /// Encryption, with a certificate from a trusted authority. Unlike the `mysql` client, the driver in use also
    /// wants it to name the host.
    VerifyCa,
    /// Encryption, with a certificate from a trusted authority that names the host.
    VerifyIdentity,
}

impl ServerOptions {
    /// The server at `url`, with all else left to the option file and the environment.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// Checks the server's settings and the user's grants for [`Rowback::follow`](crate::Rowback::follow).
    pub async fn examine(&self) -> Result<Vec<Finding>> {
        let options = self.negotiate().await?;
        unblock(move || Ok(rowback_engine::examine(&options)?)).await
    }

    pub(crate) async fn negotiate(&self) -> Result<Opts> {
        self.settings(|name| std::env::var(name).ok())?.negotiate().await
    }

    fn settings(&self, environment: impl Fn(&str) -> Option<String>) -> Result<Settings> {
        let home_file = std::env::home_dir().map(|home| home.join(".my.cnf")).filter(|file| file.exists());
        Settings::gather(self, home_file.as_deref(), environment)
    }
}

async fn connect(mut options: Opts, mode: SslMode) -> Result<Opts, mysql_async::Error> {
    let connection = match Conn::new(options.clone()).await {
        Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)) if mode == SslMode::Preferred => {
            options = OptsBuilder::from_opts(options).ssl_opts(None).into();
            Conn::new(options.clone()).await?
        }
        attempt => attempt?,
    };
    connection.disconnect().await?;
    Ok(options)
}

fn explain(error: &mysql_async::Error, mode: SslMode) -> String {
    match error {
        mysql_async::Error::Server(refusal) => refusal.message.clone(),
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            "the server does not offer TLS, and --ssl-mode demands it".into()
        }
        mysql_async::Error::Io(IoError::Io(cause)) if cause.kind() == ErrorKind::InvalidData => match mode {
            SslMode::Preferred => {
                format!(
                    "{cause}\n  try:   --ssl-mode=DISABLED, if the server's TLS is too old and the network is trusted"
                )
            }
            // The driver is asked not to check the name, but does not recognise the error that it should let pass.
            SslMode::VerifyCa if cause.to_string().contains("not valid for name") => format!(
                "{cause}\n  cause: the authority is right, but here VERIFY_CA checks the host's name too\
                 \n  try:   a name that the certificate has, or --ssl-mode=REQUIRED to encrypt without verifying"
            ),
            _ => cause.to_string(),
        },
        mysql_async::Error::Io(IoError::Io(cause)) => cause.to_string(),
        other => other.to_string(),
    }
}

impl Settings {
    /// Connects once, to learn whether the server offers TLS, and returns the options that worked.
    async fn negotiate(&self) -> Result<Opts> {
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, connect(self.driver_options()?, self.ssl_mode()));
        let cause = match attempt.await {
            Ok(Ok(options)) => return Ok(options),
            Ok(Err(error)) => explain(&error, self.ssl_mode()),
            Err(_) => format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()),
        };
        Err(Error::Failed(format!("cannot connect to {}: {cause}", self.address())))
    }

    fn driver_options(&self) -> Result<Opts> {
        let socket = self.socket_in_use();
        let options = OptsBuilder::default()
            .ip_or_hostname(self.host())
            .tcp_port(self.port())
            .user(self.user.as_ref())
            .pass(self.password.as_ref())
            .socket(socket.map(|path| path.to_string_lossy()))
            // A snapshot waits for rows with no limit, so only this shows it that the server is gone.
            .tcp_keepalive(Some(CONNECT_TIMEOUT))
            // Left alone, the driver would go on to whatever socket the server names, on this machine.
            .prefer_socket(false);
        Ok(options.ssl_opts(if socket.is_some() { None } else { self.tls_options()? }).into())
    }

    fn tls_options(&self) -> Result<Option<SslOpts>> {
        let usage = |message: &str| Err(Error::Usage(message.into()));
        // The driver would read the files itself, but not say which one it missed.
        let read = |file: &PathBuf| {
            fs::read(file).map_err(|error| Error::Failed(format!("cannot read {}: {error}", file.display())))
        };
        let identity = match (&self.ssl_cert, &self.ssl_key) {
            _ if self.ssl_mode() == SslMode::Disabled => return Ok(None),
            (Some(certificate), Some(key)) => Some(ClientIdentity::new(read(certificate)?.into(), read(key)?.into())),
            (None, None) => None,
            _ => return usage("--ssl-cert and --ssl-key go together"),
        };
        let tls = SslOpts::default().with_client_identity(identity);
        Ok(Some(match (self.ssl_mode(), &self.ssl_ca) {
            (SslMode::Disabled | SslMode::Preferred | SslMode::Required, _) => {
                tls.with_danger_accept_invalid_certs(true)
            }
            (SslMode::VerifyCa, None) => return usage("--ssl-mode=VERIFY_CA needs --ssl-ca"),
            (SslMode::VerifyIdentity, None) => tls,
            (mode, Some(authority)) => tls
                .with_root_certs(vec![read(authority)?.into()])
                .with_disable_built_in_roots(true)
                .with_danger_skip_domain_validation(mode == SslMode::VerifyCa),
        }))
    }
}

impl FromStr for SslMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_ascii_uppercase().replace('-', "_").as_str() {
            "DISABLED" => Self::Disabled,
            "PREFERRED" => Self::Preferred,
            "REQUIRED" => Self::Required,
            "VERIFY_CA" => Self::VerifyCa,
            "VERIFY_IDENTITY" => Self::VerifyIdentity,
            _ => {
                let modes = "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                return Err(Error::Usage(format!("ssl-mode is one of {modes}")));
            }
        })
    }
}

impl fmt::Debug for ServerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = Settings::from_url(&self.url).map(|settings| settings.address());
        f.debug_struct("ServerOptions").field("address", &address.ok()).finish_non_exhaustive()
    }
}

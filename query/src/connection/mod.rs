//! Reaching a server as the `mysql` client would.

mod address;
mod connect;
mod option_file;
mod settings;
#[cfg(test)]
mod tests;

use std::fmt;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use futures::future::OptionFuture;
use mysql_async::Opts;
use rowback_engine::{Access, Finding};
use serde::{Deserialize, Serialize};

pub(crate) use self::address::Address;
pub(crate) use self::connect::Reach;
use self::settings::Settings;
use crate::handle::unblock;
use crate::{Error, Result};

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
        self.reach().await?.connected()
    }

    pub(crate) async fn reach(&self) -> Result<Reach> {
        self.settings(|name| std::env::var(name).ok())?.reach().await
    }

    fn settings(&self, environment: impl Fn(&str) -> Option<String>) -> Result<Settings> {
        let home_file = std::env::home_dir().map(|home| home.join(".my.cnf")).filter(|file| file.exists());
        Settings::gather(self, home_file.as_deref(), environment)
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

//! Telling another machine where a server is, and nothing that would let it in.

use std::path::{Path, PathBuf};

use mysql_async::Opts;
use serde::{Deserialize, Serialize};

use super::{ServerOptions, Settings, SslMode};
use crate::Result;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    host: String,
    port: u16,
    socket: Option<PathBuf>,
    /// For a machine whose option file names none.
    user: Option<String>,
    ssl_mode: SslMode,
    ssl_ca: Option<PathBuf>,
}

impl ServerOptions {
    pub(crate) fn address(&self) -> Result<Address> {
        let settings = self.settings(|name| std::env::var(name).ok())?;
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        Ok(Address {
            host: settings.host().into(),
            port: settings.port(),
            socket: settings.socket_in_use().map(absolute),
            ssl_mode: settings.ssl_mode(),
            user: settings.user,
            ssl_ca: settings.ssl_ca.as_deref().map(absolute),
        })
    }
}

impl Address {
    pub(crate) async fn negotiate(&self, credentials: &ServerOptions) -> Result<Opts> {
        self.settings(credentials)?.reach().await?.connected()
    }

    /// With this machine's own credentials, and with no less TLS than either side asks for.
    pub(super) fn settings(&self, credentials: &ServerOptions) -> Result<Settings> {
        let own =
            credentials.settings(|name| if name == "USER" { self.user.clone() } else { std::env::var(name).ok() })?;
        Ok(Settings {
            host: Some(self.host.clone()),
            port: Some(self.port),
            socket: self.socket.clone(),
            ssl_mode: own
                .ssl_mode
                .or((own.ssl_ca.is_some() || own.needs_tls).then(|| own.ssl_mode()))
                .max(Some(self.ssl_mode)),
            ssl_ca: own.ssl_ca.or_else(|| self.ssl_ca.clone()),
            ..own
        })
    }
}

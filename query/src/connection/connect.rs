//! From settings to the driver's options, proven by one connection.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, IoError, Opts, OptsBuilder, SslOpts};

use super::{Settings, SslMode};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// What came of an attempt that the server did not refuse.
pub(crate) enum Reach {
    Connected(Opts),
    /// Nothing answers at its address.
    Away(Error),
}

impl Reach {
    pub(super) fn connected(self) -> Result<Opts> {
        match self {
            Self::Connected(options) => Ok(options),
            Self::Away(fault) => Err(fault),
        }
    }
}

impl Settings {
    /// Connects once, to learn whether the server offers TLS, and returns the options that worked.
    pub(super) async fn reach(&self) -> Result<Reach> {
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, connect(self.driver_options()?, self.ssl_mode()));
        let fault = |cause| Error::Failed(format!("cannot connect to {}: {cause}", self.address()));
        match attempt.await {
            Ok(Ok(options)) => Ok(Reach::Connected(options)),
            Ok(Err(error)) if is_silence(&error) => Ok(Reach::Away(fault(explain(&error, self.ssl_mode())))),
            Ok(Err(error)) => Err(fault(explain(&error, self.ssl_mode()))),
            Err(_) => Ok(Reach::Away(fault(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs())))),
        }
    }

    pub(super) fn driver_options(&self) -> Result<Opts> {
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
        let read = |file: &PathBuf| fs::read(file).map_err(|error| Error::unreadable(file, error));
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

/// Invalid data is how TLS fails.
fn is_silence(error: &mysql_async::Error) -> bool {
    matches!(error, mysql_async::Error::Io(IoError::Io(cause)) if cause.kind() != ErrorKind::InvalidData)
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

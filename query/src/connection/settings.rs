//! Connection settings, from the environment, an option file, a URL and flags.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use super::{ServerOptions, SslMode, option_file};
use crate::{Error, Result};

/// Not `Debug`, because of the password.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
    pub(super) socket: Option<PathBuf>,
    pub(super) ssl_mode: Option<SslMode>,
    pub(super) ssl_ca: Option<PathBuf>,
    pub(super) ssl_cert: Option<PathBuf>,
    pub(super) ssl_key: Option<PathBuf>,
    /// The option `ssl`, which is older than `ssl-mode`.
    pub(super) needs_tls: bool,
    /// An option that asks for a check of the server's certificate that we cannot make.
    pub(super) unheeded: Option<String>,
}

const VARIABLES: [(&str, &str); 5] = [
    ("USER", "user"),
    ("MYSQL_PWD", "password"),
    ("MYSQL_HOST", "host"),
    ("MYSQL_TCP_PORT", "port"),
    ("MYSQL_UNIX_PORT", "socket"),
];

impl Settings {
    pub(super) fn gather(
        options: &ServerOptions,
        home_file: Option<&Path>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let mut settings = Self { user: Some("root".into()), ..Self::default() };
        for (variable, name) in VARIABLES {
            if let Some(value) = environment(variable).filter(|value| !value.is_empty()) {
                settings.set(name, value)?;
            }
        }
        if let Some(file) = options.defaults_file.as_deref().or(home_file).filter(|_| !options.no_defaults) {
            for (name, value) in option_file::read(file)? {
                settings.set(&name, value).map_err(|error| Error::Failed(format!("{}: {error}", file.display())))?;
            }
        }
        settings.set_url(&options.url)?;
        if let Some(name) = settings.unheeded.as_ref().filter(|_| options.ssl_mode.is_none()) {
            let remedy = "--ssl-mode to say how the server is checked, with --ssl-ca; or --no-defaults";
            return Err(Error::Usage(format!("the option {name} is not supported\n  try:   {remedy}")));
        }
        Ok(Self {
            socket: options.socket.clone().or(settings.socket),
            ssl_mode: options.ssl_mode.or(settings.ssl_mode),
            ssl_ca: options.ssl_ca.clone().or(settings.ssl_ca),
            ssl_cert: options.ssl_cert.clone().or(settings.ssl_cert),
            ssl_key: options.ssl_key.clone().or(settings.ssl_key),
            ..settings
        })
    }

    pub(super) fn from_url(url: &str) -> Result<Self> {
        let mut settings = Self::default();
        settings.set_url(url)?;
        Ok(settings)
    }

    pub(super) fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("localhost")
    }

    pub(super) fn port(&self) -> u16 {
        self.port.unwrap_or(3306)
    }

    pub(super) fn socket_in_use(&self) -> Option<&Path> {
        self.socket.as_deref().filter(|_| self.host() == "localhost")
    }

    pub(super) fn ssl_mode(&self) -> SslMode {
        self.ssl_mode.unwrap_or(match (&self.ssl_ca, self.needs_tls) {
            (Some(_), _) => SslMode::VerifyCa,
            (None, true) => SslMode::Required,
            (None, false) => SslMode::Preferred,
        })
    }

    pub(super) fn address(&self) -> String {
        self.socket_in_use()
            .map_or_else(|| format!("{}:{}", self.host(), self.port()), |path| path.display().to_string())
    }

    /// Returns whether the name is one of ours. Option files hold many others.
    fn set(&mut self, name: &str, value: String) -> Result<bool> {
        let is_off = ["0", "off", "false"].contains(&&*value.to_lowercase());
        match name.replace('_', "-").trim_start_matches("loose-") {
            "user" => self.user = Some(value),
            "password" => self.password = Some(value),
            "host" => self.host = Some(value),
            "port" => self.port = Some(value.parse().map_err(|_| Error::Usage("the port is not a number".into()))?),
            "socket" => self.socket = Some(value.into()),
            "ssl-mode" => self.ssl_mode = Some(value.parse()?),
            "ssl-ca" => self.ssl_ca = Some(value.into()),
            "ssl-cert" => self.ssl_cert = Some(value.into()),
            "ssl-key" => self.ssl_key = Some(value.into()),
            "ssl" if is_off => self.needs_tls = false,
            "skip-ssl" | "disable-ssl" => self.needs_tls &= is_off,
            "ssl" if !["", "1", "on", "true"].contains(&&*value.to_lowercase()) => {
                return Err(Error::Usage("the option ssl is on or off\n  try:   ssl-mode in its place".into()));
            }
            "ssl" => (self.needs_tls, self.ssl_mode) = (true, self.ssl_mode.map(|mode| mode.max(SslMode::Required))),
            "ssl-verify-server-cert" if is_off => {}
            "ssl-verify-server-cert" => self.ssl_mode = Some(SslMode::VerifyIdentity),
            "ssl-capath" | "ssl-crl" | "ssl-crlpath" => self.unheeded = (!value.is_empty()).then(|| name.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Errors never quote the URL: in a malformed one, any part may be the password.
    fn set_url(&mut self, url: &str) -> Result<()> {
        let malformed = || Error::Usage("a server is written mysql://user:password@host:port".into());
        let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| malformed());
        let rest = url.strip_prefix("mysql://").ok_or_else(malformed)?;
        // Split off by hand, so that a password may hold `/`, `#` and `?` as they are.
        let (account, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = account.split_once(':').map_or((account, None), |(user, word)| (user, Some(word)));
        if !user.is_empty() {
            self.user = Some(decode(user)?);
        }
        if let Some(password) = password {
            self.password = Some(decode(password)?);
        }

        let place = Url::parse(&format!("mysql://{place}")).map_err(|_| malformed())?;
        if !matches!(place.path(), "" | "/") {
            return Err(Error::Usage("a server's URL names no database: pick one with --table 'name.*'".into()));
        }
        if let Some(host) = place.host_str().filter(|host| !host.is_empty()) {
            self.host = Some(host.trim_matches(['[', ']']).to_owned());
        }
        if let Some(port) = place.port() {
            // An option file's socket most likely leads to another server than this port does.
            (self.port, self.socket) = (Some(port), None);
        }
        for (name, value) in place.query_pairs() {
            if !self.set(&name, value.into_owned())? {
                let known = "socket, ssl-mode, ssl-ca, ssl-cert and ssl-key";
                return Err(Error::Usage(format!("a server's URL takes the parameters {known}")));
            }
        }
        Ok(())
    }
}

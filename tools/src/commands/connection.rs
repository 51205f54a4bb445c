//! The flags for reaching a server.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::Args;
use rowback::{Error, Result, ServerOptions, SourceOptions, SslMode};

use crate::arguments::parse_rate;

/// For a server that is read whole.
#[derive(Args)]
pub(super) struct SourceFlags {
    /// A replica of the source, from which snapshots read their rows
    #[arg(long, value_name = "URL")]
    pub(super) snapshot_source: Option<String>,
    /// How much a snapshot may read each second, such as 20M
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    max_rate: Option<NonZeroU64>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Connection options")]
pub(super) struct ConnectionFlags {
    /// An option file to read in place of ~/.my.cnf
    #[arg(long, value_name = "FILE")]
    defaults_file: Option<PathBuf>,
    /// Read no option file
    #[arg(long, conflicts_with = "defaults_file")]
    no_defaults: bool,
    /// The Unix socket through which to reach localhost
    #[arg(long, value_name = "FILE")]
    socket: Option<PathBuf>,
    /// DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY [default: PREFERRED]
    #[arg(long, value_name = "MODE")]
    ssl_mode: Option<SslMode>,
    /// The certificates of the authorities to trust
    #[arg(long, value_name = "FILE")]
    ssl_ca: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE")]
    ssl_cert: Option<PathBuf>,
    /// The client's private key
    #[arg(long, value_name = "FILE")]
    ssl_key: Option<PathBuf>,
}

impl SourceFlags {
    pub(super) fn to(&self, url: String) -> SourceOptions {
        let mut source = SourceOptions::from(&self.connection.to(url));
        source.snapshot_server = self.snapshot_source.clone().map(|url| self.connection.to_replica(url));
        source.max_bytes_per_second = self.max_rate;
        source
    }
}

impl ConnectionFlags {
    /// The socket is the source's.
    pub(super) fn to_replica(&self, url: String) -> ServerOptions {
        Self { socket: None, ..self.clone() }.to(url)
    }

    /// For a flag that takes one URL, or `NAME=URL` for each shard. The first is the one, or else stands in for it.
    pub(super) fn to_shards(&self, values: &[String]) -> Result<(ServerOptions, Vec<(String, ServerOptions)>)> {
        let mut servers = values.iter().map(|value| split_name(value)).map(|(name, url)| (name, self.to(url.into())));
        let named = Vec::from_iter(servers.clone().filter_map(|(name, server)| Some((name?.to_owned(), server))));
        match servers.next() {
            Some((_, first)) if values.len() == 1 || named.len() == values.len() => Ok((first, named)),
            _ => Err(Error::Usage("several servers need a shard's name each, as NAME=URL".into())),
        }
    }

    pub(super) fn to(&self, url: String) -> ServerOptions {
        let (mut server, flags) = (ServerOptions::new(url), self.clone());
        server.defaults_file = flags.defaults_file;
        server.no_defaults = flags.no_defaults;
        server.socket = flags.socket;
        server.ssl_mode = flags.ssl_mode;
        server.ssl_ca = flags.ssl_ca;
        server.ssl_cert = flags.ssl_cert;
        server.ssl_key = flags.ssl_key;
        server
    }
}

/// Of `NAME=URL`. A password may have an equals sign too.
pub(super) fn split_name(source: &str) -> (Option<&str>, &str) {
    let named = source.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains([':', '/', '@']));
    named.map_or((None, source), |(name, url)| (Some(name), url))
}

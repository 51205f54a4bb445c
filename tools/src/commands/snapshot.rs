//! `rowback snapshot`.

use std::path::PathBuf;

use clap::Args;
use rowback::{Result, Rowback, ServerOptions, SslMode};

use super::ingest::print_report;
use crate::arguments::{ReportFormat, StoreFlags};
use crate::progress::Watch;

#[derive(Args)]
pub(crate) struct Snapshot {
    /// The server, as mysql://user:password@host:port; ~/.my.cnf and MYSQL_PWD give what it leaves out
    #[arg(long, value_name = "URL")]
    source: String,
    #[command(flatten)]
    tables: StoreFlags,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Args)]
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

impl Snapshot {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (rowback, watch) = Watch::new(rowback);
        let report = rowback.snapshot(&self.connection.to(self.source), self.tables.filter()?).await?;
        drop(watch);
        print_report(&report, self.format)
    }
}

impl ConnectionFlags {
    pub(super) fn to(self, url: String) -> ServerOptions {
        let mut server = ServerOptions::new(url);
        server.defaults_file = self.defaults_file;
        server.no_defaults = self.no_defaults;
        server.socket = self.socket;
        server.ssl_mode = self.ssl_mode;
        server.ssl_ca = self.ssl_ca;
        server.ssl_cert = self.ssl_cert;
        server.ssl_key = self.ssl_key;
        server
    }
}

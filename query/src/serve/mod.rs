//! `rowback serve`: sessions for clients over the network.
//!
//! A query can keep a thread busy for long. So the sockets have a thread and a runtime of their own, and each client's
//! statements run on a thread of that client's, which spreads their work over the caller's runtime.

mod flight;
mod listener;
mod lookout;
mod mysql;
mod tls;
mod users;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rowback_engine::{PointSpec, Source};
use rowback_formats::Flavor;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use tls::Certificate;
pub use users::User;

use self::listener::{Arrival, Listener, cannot_listen, is_beyond_loopback};
use self::lookout::Lookout;
use self::tls::Tls;
use self::users::Users;
use crate::handle::unblock;
use crate::sql::{Clients, Commons, Identity, SERVER_VERSION};
use crate::{Code, Error, Limits, Result, Rowback, Session, SessionOptions};

/// A statement is planned recursively, on its client's thread.
const STACK_BYTES: usize = 8 << 20;

/// With TLS or without.
trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

/// What to serve, where and to whom.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeOptions {
    /// For the MySQL protocol. Beyond loopback, clients must use TLS.
    pub mysql: Option<SocketAddr>,
    /// For Arrow Flight SQL, under the same rule.
    pub flight: Option<SocketAddr>,
    /// With none, there is the user `rowback`, whose password is generated into `private_dir`.
    pub users: Vec<User>,
    /// By default a self-signed one, which is kept in `private_dir`.
    pub certificate: Option<Certificate>,
    /// Whether clients must use TLS on loopback too.
    pub requires_tls: bool,
    /// For what is generated.
    pub private_dir: PathBuf,
    /// The point at which connections start, unless their user has one.
    pub as_of: Option<PointSpec>,
    /// Whether to give a MariaDB source's version in place of MySQL's, as its replicas and tools need. The SQL stays MySQL's.
    pub announces_mariadb: bool,
    /// What clients may use. Their memory is the handle's.
    pub limits: Limits,
}

impl ServeOptions {
    /// Where the MySQL protocol is served by default.
    pub const MYSQL: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 3307);
    /// The usual place for Flight SQL.
    pub const FLIGHT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 32010);

    /// The MySQL protocol alone, on loopback.
    pub fn new(private_dir: impl Into<PathBuf>) -> Self {
        Self {
            mysql: Some(Self::MYSQL),
            flight: None,
            users: Vec::new(),
            certificate: None,
            requires_tls: false,
            private_dir: private_dir.into(),
            as_of: None,
            announces_mariadb: false,
            limits: Limits::default(),
        }
    }
}

/// Sockets that are bound, and answer once it is [run](Self::run).
pub struct Server {
    shared: Arc<Shared>,
    mysql: Option<Listener>,
    flight: Option<Listener>,
    password_file: Option<PathBuf>,
}

/// What every connection needs.
struct Shared {
    rowback: Rowback,
    users: Users,
    lookout: Lookout,
    clients: Arc<Clients>,
    as_of: Option<PointSpec>,
    tls: Tls,
    connections: Arc<Semaphore>,
    /// The caller's runtime.
    workers: Handle,
    stopping: CancellationToken,
}

impl Rowback {
    /// Binds the sockets of a server. All its clients share this handle's memory.
    pub async fn serve(&self, options: ServeOptions) -> Result<Server> {
        let workers = Handle::current();
        self.run(move |rowback| {
            let source = rowback.source()?;
            for point in options.users.iter().filter_map(|user| user.as_of.as_ref()).chain(&options.as_of) {
                source.resolve(point)?;
            }
            let version = if options.announces_mariadb { mariadb_version(&source)? } else { SERVER_VERSION.into() };
            let bind =
                |address: Option<_>| address.map(|address| Listener::bind(address, options.requires_tls)).transpose();
            let (mysql, flight) = (bind(options.mysql)?, bind(options.flight)?);
            let (users, password_file) = Users::new(options.users, &options.private_dir)?;
            let shared = Shared {
                users,
                lookout: Lookout::new(rowback.clone()),
                as_of: options.as_of,
                tls: Tls::load(options.certificate, &options.private_dir)?,
                connections: Arc::new(Semaphore::new(options.limits.connections.min(Semaphore::MAX_PERMITS))),
                clients: Clients::new(options.limits, version, Commons::for_many(rowback.options.memory_bytes)),
                workers,
                stopping: CancellationToken::new(),
                rowback,
            };
            Ok(Server { shared: Arc::new(shared), mysql, flight, password_file })
        })
        .await
    }
}

impl Server {
    /// With the port that the system chose, where the options had port 0.
    pub fn mysql_address(&self) -> Option<SocketAddr> {
        self.mysql.as_ref().map(|listener| listener.address)
    }

    /// As [`Self::mysql_address`], for Flight SQL.
    pub fn flight_address(&self) -> Option<SocketAddr> {
        self.flight.as_ref().map(|listener| listener.address)
    }

    /// Where the generated password is, if there is one.
    pub fn password_file(&self) -> Option<&Path> {
        self.password_file.as_deref()
    }

    /// The certificate that clients are shown.
    pub fn certificate_file(&self) -> &Path {
        &self.shared.tls.certificate_file
    }

    /// Serves until the future is dropped, which ends every connection.
    pub async fn run(self) -> Result<()> {
        let Self { shared, mysql, flight, .. } = self;
        let _stop_on_drop = shared.stopping.clone().drop_guard();
        unblock(move || {
            let sockets = Builder::new_current_thread().enable_all().build().map_err(cannot_listen)?;
            let mysql = async {
                let Some(listener) = mysql else { return Ok(()) };
                listener.accept_all(&shared, |arrival| mysql::start(&shared, arrival)).await
            };
            let flight = async {
                let Some(listener) = flight else { return Ok(()) };
                flight::serve(&shared, listener).await
            };
            sockets
                .block_on(shared.stopping.run_until_cancelled(async { tokio::try_join!(mysql, flight).map(drop) }))
                .unwrap_or(Ok(()))
        })
        .await
    }
}

impl Shared {
    fn identity(&self, id: u32, user: &User, peer: SocketAddr, closing: CancellationToken) -> Identity {
        let host = if is_beyond_loopback(peer) { peer.ip().to_string() } else { "localhost".into() };
        Identity {
            id,
            user: user.name.clone(),
            host,
            databases: user.databases.clone(),
            may_replicate: user.may_replicate,
            is_mysqldump: false,
            closing,
        }
    }

    /// Blocks.
    fn session(&self, user: &User, identity: Identity) -> Result<Session> {
        let options = SessionOptions { as_of: user.as_of.clone().or_else(|| self.as_of.clone()), ..Default::default() };
        Session::among(&self.clients, identity, self.rowback.archive.clone(), self.rowback.completed(options)?)
    }

    fn spawn_client<F: Future<Output = ()>>(&self, work: impl FnOnce() -> F + Send + 'static) -> Result<()> {
        let (workers, thread) =
            (self.workers.clone(), std::thread::Builder::new().name("client".into()).stack_size(STACK_BYTES));
        let started = thread.spawn(move || workers.block_on(work()));
        started.map(drop).map_err(|error| Code::TooManyConnections.error(format!("cannot start a thread: {error}")))
    }

    fn too_many_connections(&self) -> Error {
        Code::TooManyConnections
            .error(format!("too many connections: the limit is {}", self.clients.limits.connections))
    }
}

fn mariadb_version(source: &Source) -> Result<String> {
    if source.log_flavor() != Flavor::MariaDb {
        return Err(Error::Usage(format!(
            "--announce-mariadb needs a MariaDB source, and `{}` is MySQL",
            source.name()
        )));
    }
    let [major, minor, patch] = [10_000, 100, 1].map(|unit| source.server_version() / unit % 100);
    Ok(format!("{major}.{minor}.{patch}-MariaDB-Rowback-{}", env!("CARGO_PKG_VERSION")))
}

fn needs_tls() -> Error {
    Code::InsecureTransport.error("this server takes only connections that use TLS")
}

fn too_slow() -> Error {
    Code::BadHandshake.error("the client took too long to log in")
}

//! Arrow Flight SQL: a gRPC server on our own sockets.

mod calls;
mod channel;
mod login;
mod messages;
mod metadata;
mod service;
mod statement;

use std::io;
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use futures::StreamExt;
use futures::channel::mpsc;
use tokio::time::timeout;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use self::login::Logins;
use self::service::Service;
use super::{Arrival, Listener, Shared, too_slow};
use crate::{Code, Error, Result};

const CALLS_PER_CONNECTION: u32 = 32;

pub(super) async fn serve(shared: &Arc<Shared>, listener: Listener) -> Result<()> {
    let logins = Arc::new(Logins::new(Arc::clone(shared)));
    let service = FlightServiceServer::new(Service::new(Arc::clone(shared), Arc::clone(&logins)));
    let service = service.max_decoding_message_size(shared.clients.limits.packet_bytes);
    // It runs before any of a call's body is read.
    let service = InterceptedService::new(service, move |request: Request<()>| logins.admit(request));
    // Each channel in it holds one of the places for connections, which bounds it.
    let (opened, channels) = mpsc::unbounded();
    let welcome = |arrival: Arrival| {
        let (shared, opened, peer) = (Arc::clone(shared), opened.clone(), arrival.peer);
        tokio::spawn(async move {
            let opening = timeout(shared.clients.limits.login_time, channel::open(&shared, arrival));
            match opening.await.unwrap_or_else(|_| Err(too_slow())) {
                Ok(channel) => drop(opened.unbounded_send(channel)),
                Err(error) => tracing::warn!("Flight SQL connection from {peer}: {error}"),
            }
        });
    };
    let mut server = tonic::transport::Server::builder().max_concurrent_streams(CALLS_PER_CONNECTION);
    tokio::select! {
        outcome = listener.accept_all(shared, welcome) => outcome,
        outcome = server.add_service(service).serve_with_incoming(channels.map(io::Result::Ok)) => {
            outcome.map_err(|error| Error::Failed(format!("cannot serve Flight SQL: {error}")))
        }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(error.to_string())
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let kind = match (&error, error.code()) {
            (Error::Unknown(_), _) => tonic::Code::FailedPrecondition,
            (Error::Failed(_) | Error::Output(_), _) => tonic::Code::Internal,
            (_, Code::AccessDenied) => tonic::Code::Unauthenticated,
            (_, Code::DatabaseDenied | Code::TableDenied | Code::KillDenied | Code::ReadOnly) => {
                tonic::Code::PermissionDenied
            }
            (_, Code::UnknownDatabase | Code::NoSuchTable) => tonic::Code::NotFound,
            (_, Code::OutOfMemory | Code::TooManyConnections) => tonic::Code::ResourceExhausted,
            (_, Code::Interrupted) => tonic::Code::Cancelled,
            (_, Code::Timeout) => tonic::Code::DeadlineExceeded,
            _ => tonic::Code::InvalidArgument,
        };
        Self::new(kind, format!("{:.2000} (error {})", error.to_string(), error.code().number()))
    }
}

//! Planning and running the statements of Flight SQL's calls, each on a thread of its own.

use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use arrow_flight::sql::server::PeekableFlightDataStream;
use arrow_flight::sql::{self, Any, Command, ProstMessageExt, TicketStatementQuery};
use arrow_flight::{Action, FlightData, FlightEndpoint, FlightInfo, Ticket};
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use itertools::Itertools;
use prost::Message;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tonic::{Request, Response, Status};

use super::login::{Caller, Logins};
use super::messages::{cut, wire_schema};
use super::statement::Statement;
use super::{failed, metadata};
use crate::serve::Shared;
use crate::{Code, Result};

pub(super) type Answer<T> = Result<Response<T>, Status>;
pub(super) type Flow<T> = BoxStream<'static, Result<T, Status>>;
/// Where a call's thread puts what it makes.
type Outlet<T> = mpsc::Sender<T>;

pub(super) struct Service {
    shared: Arc<Shared>,
    pub logins: Arc<Logins>,
    /// Each call that runs has a thread.
    threads: Arc<Semaphore>,
}

impl Service {
    pub(super) fn new(shared: Arc<Shared>, logins: Arc<Logins>) -> Self {
        let threads = Arc::new(Semaphore::new(shared.clients.limits.connections.min(Semaphore::MAX_PERMITS)));
        Self { shared, logins, threads }
    }

    /// Runs `job` on a thread of its own, for as long as the client wants what it makes.
    fn start<R, T: Send + 'static>(
        &self,
        request: &Request<R>,
        job: impl AsyncFnOnce(&Shared, &Caller, &Outlet<T>) -> Result<(), Status> + Send + 'static,
    ) -> Result<Flow<T>, Status> {
        let place = Arc::clone(&self.threads).try_acquire_owned().map_err(|_| self.shared.too_many_connections())?;
        let (shared, caller, (outlet, mut made)) = (Arc::clone(&self.shared), caller(request)?, mpsc::channel(2));
        let (report, outcome) = oneshot::channel();
        self.shared.spawn_client(move || async move {
            tokio::select! {
                outcome = job(&shared, &caller, &outlet) => drop(report.send(outcome)),
                () = outlet.closed() => {}
            }
            drop(place);
        })?;
        // A result that was cut short must not look whole.
        let failure = async { outcome.await.unwrap_or_else(|_| Err(cut_short())).err().map(Err) };
        let items = stream::poll_fn(move |context| made.poll_recv(context)).map(Ok);
        Ok(items.chain(stream::once(failure).filter_map(std::future::ready)).boxed())
    }

    /// A statement that has no result is run here, since no client would fetch it.
    pub(super) async fn plan<R>(&self, request: Request<R>, statement: Statement) -> Answer<FlightInfo> {
        let info = self.start(&request, async move |shared, caller, outlet| {
            let (mut session, parameters) = (caller.login.session(shared).await?, statement.parameters()?);
            let description = session.describe(&statement.sql, Some(parameters.clone())).await?;
            let mut info = FlightInfo::new();
            if description.has_result {
                info = info
                    .with_endpoint(endpoint(TicketStatementQuery { statement_handle: statement.handle() }.as_any()));
            } else if caller.is_lasting {
                session.execute(&statement.sql, parameters).await?;
            } else {
                return Err(Code::NotSupported.error("this statement needs a session: log in with a handshake").into());
            }
            if !description.has_result || !description.columns.is_empty() {
                info = info.try_with_schema(&wire_schema(&description.columns)).map_err(failed)?;
            }
            send(shared, outlet, info).await
        })?;
        only(info).await.map(Response::new)
    }

    pub(super) fn list(&self, request: &Request<Ticket>, command: Command) -> Answer<Flow<FlightData>> {
        let messages = self.start(request, async move |shared, caller, outlet| {
            let batch = metadata::list(command, &mut *caller.login.session(shared).await?).await?;
            send_all(shared, outlet, batch.schema(), stream::iter([Ok(batch)])).await
        });
        messages.map(Response::new)
    }

    pub(super) async fn prepare(
        &self,
        request: Request<Action>,
        statement: Statement,
    ) -> Result<sql::ActionCreatePreparedStatementResult, Status> {
        let result = self.start(&request, async move |shared, caller, outlet| {
            let description = caller.login.session(shared).await?.describe(&statement.sql, None).await?;
            // The types of the columns can depend on those of the parameters.
            let columns =
                Some(description.columns).filter(|columns| description.parameters == 0 && !columns.is_empty());
            let info = columns
                .map(|columns| FlightInfo::new().try_with_schema(&wire_schema(&columns)))
                .transpose()
                .map_err(failed)?;
            let result = sql::ActionCreatePreparedStatementResult {
                prepared_statement_handle: statement.handle(),
                dataset_schema: info.map(|info| info.schema).unwrap_or_default(),
                ..Default::default()
            };
            send(shared, outlet, result).await
        })?;
        only(result).await
    }

    pub(super) async fn bind(
        &self,
        handle: Bytes,
        mut messages: PeekableFlightDataStream,
    ) -> Result<Statement, Status> {
        let mut statement = Statement::new(Statement::of_handle(handle)?.sql);
        let mut size = statement.sql.len();
        while let Some(message) = messages.try_next().await? {
            size += message.encoded_len() + size_of::<FlightData>();
            if size > self.shared.clients.limits.packet_bytes {
                return Err(Code::PacketTooLarge.error("the parameters are larger than is allowed").into());
            }
            statement.bound.push(FlightData { flight_descriptor: None, ..message });
        }
        Ok(statement)
    }

    pub(super) fn fetch(&self, request: &Request<Ticket>, statement: Statement) -> Answer<Flow<FlightData>> {
        let messages = self.start(request, async move |shared, caller, outlet| {
            let rows = caller.login.session(shared).await?.execute(&statement.sql, statement.parameters()?).await?;
            let schema = Arc::new(wire_schema(rows.columns()));
            let wanted = Arc::clone(&schema);
            let parts = rows.into_arrow().map_ok(|batch| stream::iter(cut(&batch)).map(Ok)).try_flatten();
            let batches = parts.map(move |batch: Result<RecordBatch>| {
                let columns = batch?.into_parts().1.into_iter().zip(wanted.fields());
                let columns = columns.map(|(array, field)| cast(&array, field.data_type())).try_collect()?;
                Ok(RecordBatch::try_new(Arc::clone(&wanted), columns)?)
            });
            send_all(shared, outlet, schema, batches).await
        });
        messages.map(Response::new)
    }
}

pub(super) fn caller<R>(request: &Request<R>) -> Result<Caller, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("access denied"))
}

pub(super) fn endpoint(ticket: Any) -> FlightEndpoint {
    FlightEndpoint::new().with_ticket(Ticket::new(ticket.encode_to_vec()))
}

/// The one item of a job that makes no more.
async fn only<T>(mut made: Flow<T>) -> Result<T, Status> {
    made.next().await.unwrap_or_else(|| Err(cut_short()))
}

fn cut_short() -> Status {
    Status::internal("the call failed")
}

async fn send<T>(shared: &Shared, outlet: &Outlet<T>, item: T) -> Result<(), Status> {
    let sent = outlet.send_timeout(item, shared.clients.limits.stall_time).await;
    sent.map_err(|_| Status::deadline_exceeded("the client stopped reading"))
}

async fn send_all(
    shared: &Shared,
    outlet: &Outlet<FlightData>,
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> Result<(), Status> {
    let batches = batches.map_err(|error| FlightError::from(Status::from(error)));
    let mut messages = FlightDataEncoderBuilder::new().with_schema(schema).build(batches);
    while let Some(message) = messages.try_next().await? {
        send(shared, outlet, message).await?;
    }
    Ok(())
}

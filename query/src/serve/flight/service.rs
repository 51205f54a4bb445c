//! Flight SQL's calls.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::server::{FlightSqlService, PeekableFlightDataStream};
use arrow_flight::sql::{self, Any, Command, ProstMessageExt, SqlInfo, TicketStatementQuery};
use arrow_flight::{
    Action, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, HandshakeRequest, HandshakeResponse, Ticket,
};
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use itertools::Itertools;
use prost::Message;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tonic::{Request, Response, Status, Streaming};

use super::login::{Caller, Logins};
use super::messages::cut;
use super::metadata::{self, failed};
use super::request::Statement;
use crate::natural::Converter;
use crate::serve::Shared;
use crate::sql::read_only;
use crate::{Code, Result, ResultColumn};

/// Flight's `CloseSessionResult`, with the status `CLOSED`.
const SESSION_CLOSED: &[u8] = &[8, 1];

type Answer<T> = Result<Response<T>, Status>;
type Flow<T> = BoxStream<'static, Result<T, Status>>;
/// Where a call's thread puts what it makes.
type Outlet<T> = mpsc::Sender<T>;

pub(super) struct Service {
    shared: Arc<Shared>,
    logins: Arc<Logins>,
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
        let failure =
            async { outcome.await.unwrap_or_else(|_| Err(Status::internal("the call failed"))).err().map(Err) };
        let items = stream::poll_fn(move |context| made.poll_recv(context)).map(Ok);
        Ok(items.chain(stream::once(failure).filter_map(std::future::ready)).boxed())
    }

    /// A statement that has no result is run here, since no client would fetch it.
    async fn plan<R>(&self, request: Request<R>, statement: Statement) -> Answer<FlightInfo> {
        let mut info = self.start(&request, async move |shared, caller, outlet| {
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
        info.next().await.unwrap_or_else(|| Err(Status::internal("the call failed"))).map(Response::new)
    }

    fn list(&self, request: &Request<Ticket>, command: Command) -> Answer<Flow<FlightData>> {
        let messages = self.start(request, async move |shared, caller, outlet| {
            let batch = metadata::list(command, &mut *caller.login.session(shared).await?).await?;
            send_all(shared, outlet, batch.schema(), stream::iter([Ok(batch)])).await
        });
        messages.map(Response::new)
    }
}

/// Each list is its own ticket.
macro_rules! lists {
    ($($command:ident $describe:ident $fetch:ident,)* { $($others:tt)* }) => {
        #[async_trait::async_trait]
        impl FlightSqlService for Service {
            $(
                async fn $describe(&self, command: sql::$command, _: Request<FlightDescriptor>) -> Answer<FlightInfo> {
                    Ok(Response::new(FlightInfo::new().with_endpoint(endpoint(command.as_any()))))
                }

                async fn $fetch(&self, command: sql::$command, request: Request<Ticket>) -> Answer<Flow<FlightData>> {
                    self.list(&request, Command::$command(command))
                }
            )*
            $($others)*
        }
    };
}

lists! {
    CommandGetCatalogs get_flight_info_catalogs do_get_catalogs,
    CommandGetDbSchemas get_flight_info_schemas do_get_schemas,
    CommandGetTables get_flight_info_tables do_get_tables,
    CommandGetTableTypes get_flight_info_table_types do_get_table_types,
    CommandGetSqlInfo get_flight_info_sql_info do_get_sql_info,
    {
        type FlightService = Self;

        async fn do_handshake(&self, request: Request<Streaming<HandshakeRequest>>) -> Answer<Flow<HandshakeResponse>> {
            let token = self.logins.keep(caller(&request)?.login);
            let header = format!("Bearer {token}").parse().map_err(failed)?;
            let mut response = Response::new(stream::iter([Ok(HandshakeResponse { protocol_version: 0, payload: token.into() })]).boxed());
            response.metadata_mut().insert("authorization", header);
            Ok(response)
        }

        async fn get_flight_info_statement(&self, command: sql::CommandStatementQuery, request: Request<FlightDescriptor>) -> Answer<FlightInfo> {
            self.plan(request, Statement { sql: command.query, bound: Vec::new() }).await
        }

        async fn get_flight_info_prepared_statement(
            &self,
            command: sql::CommandPreparedStatementQuery,
            request: Request<FlightDescriptor>,
        ) -> Answer<FlightInfo> {
            self.plan(request, Statement::of_handle(command.prepared_statement_handle)?).await
        }

        async fn do_get_statement(&self, ticket: TicketStatementQuery, request: Request<Ticket>) -> Answer<Flow<FlightData>> {
            self.fetch(&request, Statement::of_handle(ticket.statement_handle)?)
        }

        async fn do_action_create_prepared_statement(
            &self,
            command: sql::ActionCreatePreparedStatementRequest,
            request: Request<Action>,
        ) -> Result<sql::ActionCreatePreparedStatementResult, Status> {
            self.prepare(request, Statement { sql: command.query, bound: Vec::new() }).await
        }

        async fn do_action_close_prepared_statement(&self, _: sql::ActionClosePreparedStatementRequest, _: Request<Action>) -> Result<(), Status> {
            Ok(())
        }

        async fn do_put_prepared_statement_query(
            &self,
            command: sql::CommandPreparedStatementQuery,
            request: Request<PeekableFlightDataStream>,
        ) -> Result<sql::DoPutPreparedStatementResult, Status> {
            let statement = self.bind(command.prepared_statement_handle, request.into_inner()).await?;
            Ok(sql::DoPutPreparedStatementResult { prepared_statement_handle: Some(statement.handle()) })
        }

        async fn do_put_statement_update(&self, command: sql::CommandStatementUpdate, request: Request<PeekableFlightDataStream>) -> Result<i64, Status> {
            self.plan(request.map(drop), Statement { sql: command.query, bound: Vec::new() }).await.map(|_| 0)
        }

        async fn do_put_prepared_statement_update(
            &self,
            command: sql::CommandPreparedStatementUpdate,
            request: Request<PeekableFlightDataStream>,
        ) -> Result<i64, Status> {
            let (headers, extensions, messages) = request.into_parts();
            let statement = self.bind(command.prepared_statement_handle, messages).await?;
            self.plan(Request::from_parts(headers, extensions, ()), statement).await.map(|_| 0)
        }

        async fn do_put_statement_ingest(&self, _: sql::CommandStatementIngest, _: Request<PeekableFlightDataStream>) -> Result<i64, Status> {
            Err(read_only("loading rows").into())
        }

        async fn do_action_fallback(&self, request: Request<Action>) -> Answer<<Self as FlightService>::DoActionStream> {
            if request.get_ref().r#type != "CloseSession" {
                return Err(Status::unimplemented("that action is not supported"));
            }
            caller(&request)?.login.close();
            Ok(Response::new(stream::iter([Ok(arrow_flight::Result::new(SESSION_CLOSED))]).boxed()))
        }

        async fn register_sql_info(&self, _: i32, _: &SqlInfo) {}
    }
}

impl Service {
    async fn prepare(
        &self,
        request: Request<Action>,
        statement: Statement,
    ) -> Result<sql::ActionCreatePreparedStatementResult, Status> {
        let mut result = self.start(&request, async move |shared, caller, outlet| {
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
        result.next().await.unwrap_or_else(|| Err(Status::internal("the call failed")))
    }

    async fn bind(&self, handle: Bytes, mut messages: PeekableFlightDataStream) -> Result<Statement, Status> {
        let mut statement = Statement { bound: Vec::new(), ..Statement::of_handle(handle)? };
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

    fn fetch(&self, request: &Request<Ticket>, statement: Statement) -> Answer<Flow<FlightData>> {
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

/// Natural types, but no string views: many clients lack them, and a part of one is sent with the whole's text.
pub(super) fn wire_schema(columns: &[ResultColumn]) -> Schema {
    let plain = |field: &Arc<Field>| match field.data_type() {
        DataType::Utf8View => Field::clone(field).with_data_type(DataType::Utf8),
        DataType::BinaryView => Field::clone(field).with_data_type(DataType::Binary),
        _ => Field::clone(field),
    };
    Schema::new(Vec::from_iter(Converter::for_arrow(columns, &BTreeSet::new()).schema().fields().iter().map(plain)))
}

fn caller<R>(request: &Request<R>) -> Result<Caller, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("access denied"))
}

fn endpoint(ticket: Any) -> FlightEndpoint {
    FlightEndpoint::new().with_ticket(Ticket::new(ticket.encode_to_vec()))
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

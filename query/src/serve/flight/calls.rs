//! Flight SQL's calls, each of which hands its statement to the [`Service`].

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::server::{FlightSqlService, PeekableFlightDataStream};
use arrow_flight::sql::{self, Command, ProstMessageExt, SqlInfo, TicketStatementQuery};
use arrow_flight::{Action, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse, Ticket};
use futures::{StreamExt, stream};
use tonic::{Request, Response, Status, Streaming};

use super::failed;
use super::service::{Answer, Flow, Service, caller, endpoint};
use super::statement::Statement;
use crate::sql::read_only;

/// Flight's `CloseSessionResult`, with the status `CLOSED`.
const SESSION_CLOSED: &[u8] = &[8, 1];

/// Implements the trait with two calls for each list, which is its own ticket, and with the others as they are given.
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
            let answer = HandshakeResponse { protocol_version: 0, payload: token.into() };
            let mut response = Response::new(stream::iter([Ok(answer)]).boxed());
            response.metadata_mut().insert("authorization", header);
            Ok(response)
        }

        async fn get_flight_info_statement(
            &self,
            command: sql::CommandStatementQuery,
            request: Request<FlightDescriptor>,
        ) -> Answer<FlightInfo> {
            self.plan(request, Statement::new(command.query)).await
        }

        async fn get_flight_info_prepared_statement(
            &self,
            command: sql::CommandPreparedStatementQuery,
            request: Request<FlightDescriptor>,
        ) -> Answer<FlightInfo> {
            self.plan(request, Statement::of_handle(command.prepared_statement_handle)?).await
        }

        async fn do_get_statement(
            &self,
            ticket: TicketStatementQuery,
            request: Request<Ticket>,
        ) -> Answer<Flow<FlightData>> {
            self.fetch(&request, Statement::of_handle(ticket.statement_handle)?)
        }

        async fn do_action_create_prepared_statement(
            &self,
            command: sql::ActionCreatePreparedStatementRequest,
            request: Request<Action>,
        ) -> Result<sql::ActionCreatePreparedStatementResult, Status> {
            self.prepare(request, Statement::new(command.query)).await
        }

        async fn do_action_close_prepared_statement(
            &self,
            _: sql::ActionClosePreparedStatementRequest,
            _: Request<Action>,
        ) -> Result<(), Status> {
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

        async fn do_put_statement_update(
            &self,
            command: sql::CommandStatementUpdate,
            request: Request<PeekableFlightDataStream>,
        ) -> Result<i64, Status> {
            self.plan(request.map(drop), Statement::new(command.query)).await.map(|_| 0)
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

        async fn do_put_statement_ingest(
            &self,
            _: sql::CommandStatementIngest,
            _: Request<PeekableFlightDataStream>,
        ) -> Result<i64, Status> {
            Err(read_only("loading rows").into())
        }

        async fn do_action_fallback(
            &self,
            request: Request<Action>,
        ) -> Answer<<Self as FlightService>::DoActionStream> {
            if request.get_ref().r#type != "CloseSession" {
                return Err(Status::unimplemented("that action is not supported"));
            }
            caller(&request)?.login.close();
            Ok(Response::new(stream::iter([Ok(arrow_flight::Result::new(SESSION_CLOSED))]).boxed()))
        }

        async fn register_sql_info(&self, _: i32, _: &SqlInfo) {}
    }
}

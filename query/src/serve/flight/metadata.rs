//! The lists that a client can ask for. A database is a schema of the catalog `def`, as in `information_schema`.

use arrow_flight::sql::metadata::SqlInfoDataBuilder;
use arrow_flight::sql::{Command, CommandGetTables, SqlInfo, SqlSupportedTransaction};
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use futures::TryStreamExt;
use rowback_formats::TableName;
use rowback_formats::ddl::quote_table;

use super::failed;
use super::messages::wire_schema;
use crate::sql::{Parameter, SERVER_VERSION};
use crate::{Code, Result, Session};

const CATALOG: &str = "def";

pub(super) async fn list(command: Command, session: &mut Session) -> Result<RecordBatch> {
    let batch = match command {
        Command::CommandGetCatalogs(command) => {
            let mut list = command.into_builder();
            list.append(CATALOG);
            list.build()
        }
        Command::CommandGetDbSchemas(command) => {
            let mut list = command.into_builder();
            texts(session, "SHOW DATABASES", Vec::new())
                .await?
                .into_iter()
                .for_each(|[name]| list.append(CATALOG, name));
            list.build()
        }
        Command::CommandGetTableTypes(command) => {
            let mut list = command.into_builder();
            ["TABLE", "VIEW"].into_iter().for_each(|kind| list.append(kind));
            list.build()
        }
        Command::CommandGetTables(command) => return tables(command, session).await,
        Command::CommandGetSqlInfo(command) => {
            server_info().build().and_then(|info| command.into_builder(&info).build())
        }
        other => return Err(Code::NotSupported.error(format!("{} is not supported", other.type_url()))),
    };
    batch.map_err(failed)
}

async fn tables(command: CommandGetTables, session: &mut Session) -> Result<RecordBatch> {
    const SQL: &str = "SELECT TABLE_SCHEMA, TABLE_NAME, IF(TABLE_TYPE = 'VIEW', 'VIEW', 'TABLE') \
                       FROM information_schema.TABLES WHERE TABLE_SCHEMA LIKE ? AND TABLE_NAME LIKE ?";
    let patterns = [&command.db_schema_filter_pattern, &command.table_name_filter_pattern];
    let patterns = patterns.map(|pattern| Parameter::Text(pattern.clone().unwrap_or_else(|| "%".into())));
    let mut list = command.into_builder();
    for [database, table, kind] in texts(session, SQL, patterns.into()).await? {
        let mut schema = Schema::empty();
        if list.include_schema() {
            let sql = format!("SELECT * FROM {}", quote_table(&TableName::new(&database, &table)));
            // One that cannot be read is listed with no columns, and says why when it is queried.
            schema = session.describe(&sql, None).await.map_or(schema, |description| wire_schema(&description.columns));
        }
        list.append(CATALOG, database, table, kind, &schema).map_err(failed)?;
    }
    list.build().map_err(failed)
}

fn server_info() -> SqlInfoDataBuilder {
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "Rowback");
    info.append(SqlInfo::FlightSqlServerVersion, SERVER_VERSION);
    info.append(SqlInfo::FlightSqlServerArrowVersion, datafusion::arrow::ARROW_VERSION);
    info.append(SqlInfo::FlightSqlServerReadOnly, true);
    info.append(SqlInfo::FlightSqlServerSql, true);
    info.append(SqlInfo::FlightSqlServerSubstrait, false);
    info.append(SqlInfo::FlightSqlServerTransaction, SqlSupportedTransaction::None as i32);
    info.append(SqlInfo::SqlIdentifierQuoteChar, "`");
    info
}

/// The rows of a statement whose columns are all text.
async fn texts<const N: usize>(
    session: &mut Session,
    sql: &str,
    parameters: Vec<Parameter>,
) -> Result<Vec<[String; N]>> {
    let batches: Vec<_> = session.execute(sql, parameters).await?.try_collect().await?;
    let row = |batch: &RecordBatch, row| {
        std::array::from_fn(|column| batch.column(column).as_string_view().value(row).to_owned())
    };
    Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |number| row(batch, number))).collect())
}

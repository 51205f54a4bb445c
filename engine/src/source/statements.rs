//! The commit log as users see it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, TimestampMicrosecondArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use itertools::Itertools;
use rowback_formats::TableName;

use super::Source;
use crate::catalog::Era;
use crate::files::commit_log::{self, Commit, Rows, Statement};
use crate::filter::is_servers_own;
use crate::scan::lazily;
use crate::{Batches, Error, Result, Stamp, StatementId};

type Row<'a> = (&'a Commit, Statement<'a>);

impl Source {
    pub fn statements_schema() -> SchemaRef {
        let text = |name| Field::new(name, DataType::Utf8View, true);
        Arc::new(Schema::new(vec![
            text("id"),
            Field::new("time", DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())), true),
            text("gtid"),
            text("database_name"),
            text("table_name"),
            text("kind"),
            Field::new("row_count", DataType::UInt64, true),
            text("changed_columns"),
            Field::new("thread", DataType::UInt64, true),
            text("sql_text"),
        ]))
    }

    /// One row for each statement, table and kind, in the order of the log, with the columns of
    /// [`Self::statements_schema`] at the positions in `projection`.
    pub fn statements(&self, projection: &[usize]) -> Result<Batches> {
        let schema = Arc::new(Self::statements_schema().project(projection)?);
        let source = self.clone();
        Ok(Box::new(self.state.commit_logs.clone().into_iter().flat_map(move |file| {
            let (source, schema) = (source.clone(), schema.clone());
            lazily(move || {
                let blocks = Rows::blocks(source.archive.files().open(&file.file)?);
                let mut eras = HashMap::new();
                Ok(Box::new(blocks.map(move |rows| source.statement_batch(&rows, &schema, &mut eras))))
            })
        })))
    }

    /// The commit of a statement. An ID that names none is a slip, and would pass for some other point.
    pub(super) fn resolve_statement(&self, id: &StatementId) -> Result<Stamp> {
        let stamp = self.resolve_position(&id.position)?;
        for file in self.state.commit_logs.iter().filter(|file| (file.first..=file.last).contains(&stamp)) {
            let file = self.archive.files().open(&file.file)?;
            for page in file.pages_where(commit_log::STAMP, |min, max| (min..=max).contains(&stamp.0.into())) {
                let rows = Rows::new(&file, page);
                let (commits, statements) = (rows.commits()?, rows.statements()?);
                let mut own = commits.iter().positions(|commit| commit.stamp == stamp);
                if own.any(|row| statements.get(row).number == id.number) {
                    return Ok(stamp);
                }
            }
        }
        Err(Error::Usage(format!("there is no statement {id}; the table rowback.statements has the ID of each")))
    }

    fn statement_batch(
        &self,
        rows: &Rows,
        schema: &SchemaRef,
        eras: &mut HashMap<TableName, Vec<Era>>,
    ) -> Result<RecordBatch> {
        let (commits, statements) = (rows.commits()?, rows.statements()?);
        for table in (0..commits.len()).filter_map(|row| statements.get(row).table) {
            if is_servers_own(table) && !eras.contains_key(table) {
                eras.insert(table.clone(), self.index().eras_named(self.record().id, table)?);
            }
        }
        // One of the server's own tables has eras only if the user named it.
        let is_wanted = |table: &TableName| !is_servers_own(table) || !eras[table].is_empty();
        let is_shown =
            |(_, statement): &Row<'_>| statement.effect.kind.name().is_some() && statement.table.is_none_or(is_wanted);
        let rows: Vec<Row<'_>> =
            commits.iter().enumerate().map(|(row, commit)| (commit, statements.get(row))).filter(is_shown).collect();
        let columns =
            schema.fields().iter().map(|field| self.statement_column(field.name(), &rows, eras)).try_collect()?;
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows.len())),
        )?)
    }

    fn statement_column(
        &self,
        name: &str,
        rows: &[Row<'_>],
        eras: &mut HashMap<TableName, Vec<Era>>,
    ) -> Result<ArrayRef> {
        let texts =
            |text: &dyn Fn(&Row<'_>) -> Option<String>| Arc::new(rows.iter().map(text).collect::<StringViewArray>());
        let numbers = |number: fn(&Row<'_>) -> Option<u64>| Arc::new(rows.iter().map(number).collect::<UInt64Array>());
        Ok(match name {
            "id" => texts(&|(commit, statement)| {
                Some(
                    StatementId { position: self.record().position(commit.stamp)?, number: statement.number }
                        .to_string(),
                )
            }),
            "time" => Arc::new(
                TimestampMicrosecondArray::from_iter_values(rows.iter().map(|(commit, _)| commit.time_micros))
                    .with_timezone_utc(),
            ),
            "gtid" => texts(&|(commit, _)| Some(commit.gtid?.to_string())),
            "database_name" => texts(&|(_, statement)| Some(statement.table?.database.clone())),
            "table_name" => {
                texts(&|(_, statement)| Some(statement.table.filter(|name| !name.table.is_empty())?.to_string()))
            }
            "kind" => texts(&|(_, statement)| statement.effect.kind.name().map(String::from)),
            "row_count" => numbers(|(_, statement)| statement.effect.rows),
            "thread" => numbers(|(commit, _)| Some(commit.thread.into()).filter(|thread| *thread != 0)),
            "changed_columns" => {
                for table in rows.iter().filter_map(|(_, statement)| statement.table) {
                    if !eras.contains_key(table) {
                        eras.insert(table.clone(), self.index().eras_named(self.record().id, table)?);
                    }
                }
                texts(&|row| changed_columns(row, eras))
            }
            _ => texts(&|(_, statement)| Some(sql_text(statement.sql?, statement))),
        })
    }
}

/// With no definition, columns go by their numbers, as in `mysqlbinlog`.
fn changed_columns((commit, statement): &Row<'_>, eras: &HashMap<TableName, Vec<Era>>) -> Option<String> {
    let table = statement.table.filter(|_| !statement.effect.changed.is_empty())?;
    let shapes = eras.get(table)?.iter().filter(|era| era.spans(commit.stamp)).map(|era| era.shape_at(commit.stamp));
    let def = shapes.filter(|shape| shape.name == *table).filter_map(|shape| shape.def.as_ref()).next_back();
    let name = |position: usize| {
        def.and_then(|def| def.columns.get(position))
            .map_or_else(|| format!("@{}", position + 1), |column| column.name.clone())
    };
    Some(statement.effect.changed.iter().map(name).join(","))
}

/// The text of a statement that was logged as rows comes with no character set.
fn sql_text(sql: &[u8], statement: &Statement<'_>) -> String {
    let declared = statement.context.and_then(|context| context.client_collation.charset().decode(sql).ok());
    declared.unwrap_or_else(|| String::from_utf8_lossy(sql)).into_owned()
}

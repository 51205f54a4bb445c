//! The commit log as users see it.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray, TimestampMicrosecondArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use itertools::Itertools;

use super::Source;
use super::logged::{Logged, Names};
use crate::files::commit_log::{self, Rows};
use crate::scan::{Batches, lazily};
use crate::{Error, Result, Stamp, StatementId};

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
                let names = Names::new(&source);
                Ok(Box::new(blocks.map(move |rows| statement_batch(&rows, &schema, &names))))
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
        if stamp <= self.horizon() {
            return Err(self.expired(id));
        }
        Err(Error::Usage(format!(
            "there is no statement {id}; rowback log and the table rowback.statements have the ID of each"
        )))
    }
}

fn statement_batch(rows: &Rows, schema: &SchemaRef, names: &Names) -> Result<RecordBatch> {
    let (commits, statements) = (rows.commits()?, rows.statements()?);
    let shown = commits.iter().enumerate().map(|(row, commit)| names.logged(commit, statements.get(row)));
    let shown: Vec<_> = shown.flatten_ok().try_collect()?;
    let columns = schema.fields().iter().map(|field| statement_column(field.name(), &shown)).try_collect()?;
    let options = RecordBatchOptions::new().with_row_count(Some(shown.len()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn statement_column(name: &str, rows: &[Logged<'_>]) -> Result<ArrayRef> {
    let texts = |text: fn(&Logged<'_>) -> Option<String>| Arc::new(rows.iter().map(text).collect::<StringViewArray>());
    let numbers = |number: fn(&Logged<'_>) -> Option<u64>| Arc::new(rows.iter().map(number).collect::<UInt64Array>());
    Ok(match name {
        "id" => texts(|logged| Some(logged.id()?.to_string())),
        "time" => Arc::new(
            TimestampMicrosecondArray::from_iter_values(rows.iter().map(Logged::time_micros)).with_timezone_utc(),
        ),
        "gtid" => texts(|logged| Some(logged.gtid()?.to_string())),
        "database_name" => texts(|logged| logged.database().map(String::from)),
        "table_name" => texts(|logged| Some(logged.table()?.to_string())),
        "kind" => texts(|logged| logged.kind().name().map(String::from)),
        "row_count" => numbers(|logged| logged.rows()),
        "thread" => numbers(|logged| logged.thread().map(u64::from)),
        "changed_columns" => {
            let joined = |names: Vec<String>| (!names.is_empty()).then(|| names.join(","));
            Arc::new(
                rows.iter().map(|logged| logged.changed_columns().map(joined)).collect::<Result<StringViewArray>>()?,
            )
        }
        _ => texts(|logged| logged.sql()),
    })
}

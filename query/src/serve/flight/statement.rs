//! A statement with its parameters. Handles and tickets hold all of it, so the server keeps nothing for them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_flight::FlightData;
use arrow_flight::utils::flight_data_to_arrow_batch;
use bytes::Bytes;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::arrow::ipc::root_as_message;
use datafusion::arrow::util::display::array_value_to_string;
use itertools::Itertools;
use prost::Message;
use rowback_formats::temporal::{FIRST_CALENDAR_DAY, MICROS_PER_DAY};
use rowback_formats::{Cells, ColumnType, Value};

use crate::sql::Parameter;
use crate::{Code, Error, Result};

/// 9999-12-31
const LAST_DAY: i64 = 2_932_896;

#[derive(Message)]
pub(super) struct Statement {
    #[prost(string, tag = "1")]
    pub sql: String,
    /// The schema and the batches that the client sent.
    #[prost(message, repeated, tag = "2")]
    pub bound: Vec<FlightData>,
}

impl Statement {
    pub(super) fn new(sql: String) -> Self {
        Self { sql, bound: Vec::new() }
    }

    pub(super) fn of_handle(handle: Bytes) -> Result<Self> {
        Self::decode(handle).map_err(|_| Code::UnknownStatement.error("the handle is not one that this server gave"))
    }

    pub(super) fn handle(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    pub(super) fn parameters(&self) -> Result<Vec<Parameter>> {
        let mut messages = self.bound.iter().filter(|message| !message.data_header.is_empty());
        let Some(schema) = messages.next() else { return Ok(Vec::new()) };
        let schema = Arc::new(Schema::try_from(schema).map_err(wrong)?);
        let batches = messages.map(|message| {
            let header = root_as_message(&message.data_header).ok().and_then(|header| header.header_as_record_batch());
            // The reader would allocate whatever size a compressed buffer claims.
            header
                .filter(|batch| batch.compression().is_none())
                .ok_or_else(|| wrong("they are compressed, or in a dictionary"))?;
            flight_data_to_arrow_batch(message, Arc::clone(&schema), &HashMap::new()).map_err(wrong)
        });
        let batches: Vec<_> = batches.filter_ok(|batch| batch.num_rows() > 0).try_collect()?;
        match &batches[..] {
            [] => Ok(Vec::new()),
            [batch] if batch.num_rows() == 1 => batch.columns().iter().map(parameter).collect(),
            _ => Err(wrong("they are more than one row")),
        }
    }
}

fn parameter(array: &ArrayRef) -> Result<Parameter> {
    if array.logical_null_count() > 0 {
        return Ok(Parameter::Null);
    }
    let cast = |array: &ArrayRef, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).map_err(wrong)
    };
    let read = |array: &ArrayRef, to: &DataType| {
        Ok::<_, Error>(Cells::new(&cast(array, to)?).ok_or_else(|| wrong(to))?.get(0).into_owned())
    };
    let within = |data_type: ColumnType, value: Value<'static>, limits: std::ops::RangeInclusive<i64>| match value {
        Value::Int(number) if limits.contains(&number) => Ok(Parameter::Stored(value, data_type)),
        _ => Err(wrong("a date or a time is out of range")),
    };
    let (days, kind) = (i64::from(FIRST_CALENDAR_DAY)..=LAST_DAY, array.data_type());
    let micros = DataType::Duration(TimeUnit::Microsecond);
    match kind {
        DataType::Date32 | DataType::Date64 => within(ColumnType::Date, read(array, &DataType::Date32)?, days),
        DataType::Timestamp(_, zone) => {
            let value = read(array, &DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))?;
            let last = (LAST_DAY + 1) * MICROS_PER_DAY - 1;
            match zone {
                Some(_) => within(ColumnType::Timestamp { precision: 6 }, value, 1..=last),
                None => within(ColumnType::DateTime { precision: 6 }, value, days.start() * MICROS_PER_DAY..=last),
            }
        }
        DataType::Duration(_) => Parameter::time(read(array, &micros)?),
        DataType::Time32(_) | DataType::Time64(_) => {
            Parameter::time(read(&cast(array, &DataType::Time64(TimeUnit::Microsecond))?, &DataType::Int64)?)
        }
        _ if kind.is_decimal() => Ok(Parameter::Decimal(array_value_to_string(array, 0)?)),
        _ if kind.is_string() => Ok(Parameter::Text(array_value_to_string(array, 0)?)),
        _ => match read(array, &plain_type(kind).ok_or_else(|| wrong(format!("MySQL has no type like {kind}")))?)? {
            Value::Int(number) => Ok(Parameter::integer(number)),
            Value::UInt(number) => Ok(Parameter::unsigned(number)),
            Value::Double(number) => Parameter::double(number),
            Value::Bytes(bytes) => Ok(Parameter::binary(bytes.into_owned())),
            _ => Err(wrong(kind)),
        },
    }
}

fn plain_type(kind: &DataType) -> Option<DataType> {
    Some(match kind {
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            DataType::BinaryView
        }
        _ if kind.is_unsigned_integer() => DataType::UInt64,
        _ if kind.is_integer() || *kind == DataType::Boolean => DataType::Int64,
        _ if kind.is_floating() => DataType::Float64,
        _ => return None,
    })
}

fn wrong(why: impl std::fmt::Display) -> Error {
    Code::WrongArguments.error(format!("the parameters cannot be used: {why}"))
}

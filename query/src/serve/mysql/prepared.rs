//! Prepared statements. Each is bound afresh when it is run, at the point of that time.

use std::collections::BTreeMap;

use bytes::BufMut;
use mysql_common::constants::ColumnType as WireType;
use rowback_formats::temporal::{Date, DateTime, MICROS_PER_DAY, clock_micros};
use rowback_formats::{Charset, ColumnType, Sizing, Value};

use super::Connection;
use super::reply::Protocol;
use super::wire::{Reader, malformed};
use crate::sql::{Description, Origin, Parameter};
use crate::{Code, Error, Result, ResultColumn};

const UNSIGNED: u8 = 0x80;

pub(super) struct Prepared {
    sql: String,
    parameters: usize,
    /// Two bytes for each parameter. A client sends them only when they change.
    types: Vec<u8>,
    /// By the parameter's number, or else why it could not be kept: the command that brings it has no answer.
    long_data: Result<BTreeMap<u16, Vec<u8>>>,
    long_bytes: usize,
}

impl Prepared {
    fn take_long_data(&mut self) -> Result<BTreeMap<u16, Vec<u8>>> {
        self.long_bytes = 0;
        std::mem::replace(&mut self.long_data, Ok(BTreeMap::new()))
    }

    fn read_parameters(&mut self, mut request: Reader, charset: Charset) -> Result<Vec<Parameter>> {
        let mut long_data = self.take_long_data()?;
        if self.parameters == 0 {
            return Ok(Vec::new());
        }
        let nulls = request.bytes(self.parameters.div_ceil(8))?;
        if request.u8()? != 0 {
            self.types = request.bytes(2 * self.parameters)?.to_vec();
        } else if self.types.is_empty() {
            return Err(Code::WrongArguments.error("the parameters have no types"));
        }
        let read = |(number, &[wire, flags]): (usize, &[u8; 2])| {
            let wire = WireType::try_from(wire).map_err(|_| malformed())?;
            match long_data.remove(&(number as u16)) {
                Some(bytes) => Ok(string(&bytes, wire, charset)),
                None if nulls[number / 8] >> (number % 8) & 1 == 1 => Ok(Parameter::Null),
                None => read_value(&mut request, wire, flags & UNSIGNED != 0, charset),
            }
        };
        self.types.as_chunks().0.iter().enumerate().map(read).collect()
    }
}

impl Connection {
    pub(super) async fn prepare(&mut self, sql: String) -> Result<()> {
        let limits = &self.link.shared.clients.limits;
        if self.statements.len() >= limits.prepared_statements || self.held_bytes() + sql.len() > limits.packet_bytes {
            return Err(Code::TooManyStatements
                .error("the prepared statements are more, or longer, than a connection may keep"));
        }
        let Description { parameters, parameter_types, columns, origins, .. } =
            self.link.wire.while_open(self.session.describe(&sql, None)).await?;
        let too_many = |_| Code::TooManyPlaceholders.error("the statement has too many parameters or columns");
        let counts = [u16::try_from(columns.len()).map_err(too_many)?, u16::try_from(parameters).map_err(too_many)?];
        self.last_statement = self.last_statement.wrapping_add(1);
        let prepared = Prepared { sql, parameters, types: Vec::new(), long_data: Ok(BTreeMap::new()), long_bytes: 0 };
        self.statements.insert(self.last_statement, prepared);

        let mut packet = vec![0];
        packet.put_u32_le(self.last_statement);
        packet.extend(counts.into_iter().flat_map(u16::to_le_bytes).chain([0; 3]));
        self.link.wire.write(&packet);
        // Some drivers send a number as a double, unless they are told that an integer is wanted.
        let text = ColumnType::Text { sizing: Sizing::Large(4), collation: self.collation.clone() };
        let mark = |number| ResultColumn {
            name: "?".into(),
            data_type: parameter_types.get(&number).unwrap_or(&text).clone(),
        };
        let marks = ((0..parameters).map(mark).collect(), vec![Origin::Computed; parameters]);
        for (columns, origins) in [marks, (columns, origins)] {
            self.write_definitions(&self.definitions(&columns, &origins), false);
        }
        Ok(())
    }

    /// A cursor that is asked for is not opened, which tells the client that the rows follow.
    pub(super) async fn execute(&mut self, mut request: Reader<'_>) -> Result<()> {
        let (id, _cursor, _iterations) = (request.u32()?, request.u8()?, request.u32()?);
        let statement = self.statements.get_mut(&id).ok_or_else(|| unknown_statement(id))?;
        let parameters = statement.read_parameters(request, self.session.settings().client_charset)?;
        let rows = self.link.wire.while_open(self.session.execute_to_print(&statement.sql, parameters)).await?;
        self.write_result(rows, Protocol::Binary, false).await
    }

    pub(super) fn add_long_data(&mut self, mut request: Reader) {
        let room = self.link.shared.clients.limits.packet_bytes.saturating_sub(self.held_bytes());
        let Some(statement) = request.u32().ok().and_then(|id| self.statements.get_mut(&id)) else { return };
        let (number, piece) =
            (request.u16().ok().filter(|number| usize::from(*number) < statement.parameters), request.rest());
        match (&mut statement.long_data, number) {
            (Err(_), _) => {}
            (_, None) => statement.long_data = Err(malformed()),
            _ if piece.len() > room => {
                statement.long_data = Err(Code::PacketTooLarge.error("a parameter is longer than is allowed"))
            }
            (Ok(values), Some(number)) => {
                statement.long_bytes += piece.len();
                values.entry(number).or_default().extend(piece);
            }
        }
    }

    pub(super) fn reset_statement(&mut self, id: u32) -> Result<()> {
        self.statements.get_mut(&id).ok_or_else(|| unknown_statement(id))?.take_long_data().ok();
        self.write_ok(false);
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.statements.values().map(|statement| statement.sql.len() + statement.long_bytes).sum()
    }
}

fn unknown_statement(id: u32) -> Error {
    Code::UnknownStatement.error(format!("there is no prepared statement {id}"))
}

fn read_value(request: &mut Reader, wire: WireType, is_unsigned: bool, charset: Charset) -> Result<Parameter> {
    let mut integer = |size: usize| {
        let (bytes, unused_bits) = (request.bytes(size)?, 64 - 8 * size);
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        Ok(if is_unsigned {
            Parameter::unsigned(bits)
        } else {
            Parameter::integer((bits << unused_bits) as i64 >> unused_bits)
        })
    };
    match wire {
        WireType::MYSQL_TYPE_NULL => Ok(Parameter::Null),
        WireType::MYSQL_TYPE_TINY => integer(1),
        WireType::MYSQL_TYPE_SHORT | WireType::MYSQL_TYPE_YEAR => integer(2),
        WireType::MYSQL_TYPE_LONG | WireType::MYSQL_TYPE_INT24 => integer(4),
        WireType::MYSQL_TYPE_LONGLONG => integer(8),
        WireType::MYSQL_TYPE_FLOAT => Parameter::double(f32::from_le_bytes(request.array()?).into()),
        WireType::MYSQL_TYPE_DOUBLE => Parameter::double(f64::from_le_bytes(request.array()?)),
        WireType::MYSQL_TYPE_DATE | WireType::MYSQL_TYPE_DATETIME | WireType::MYSQL_TYPE_TIMESTAMP => {
            date_time(request.short_string()?, wire)
        }
        WireType::MYSQL_TYPE_TIME => time(request.short_string()?),
        _ => Ok(string(request.string()?, wire, charset)),
    }
}

/// Many drivers send bytes as they send text, so what is not text is taken for bytes.
fn string(bytes: &[u8], wire: WireType, charset: Charset) -> Parameter {
    use WireType::{MYSQL_TYPE_BLOB, MYSQL_TYPE_LONG_BLOB, MYSQL_TYPE_MEDIUM_BLOB, MYSQL_TYPE_TINY_BLOB};
    let is_blob =
        matches!(wire, MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB | MYSQL_TYPE_BLOB);
    match charset.decode(bytes).ok().filter(|_| !is_blob) {
        Some(text) if matches!(wire, WireType::MYSQL_TYPE_DECIMAL | WireType::MYSQL_TYPE_NEWDECIMAL) => {
            Parameter::Decimal(text.into())
        }
        Some(text) => Parameter::Text(text.into()),
        None => Parameter::binary(bytes.to_vec()),
    }
}

fn date_time(bytes: &[u8], wire: WireType) -> Result<Parameter> {
    let [year_low, year_high, month, day, clock @ ..] = padded::<11>(bytes)?;
    let date = Date { year: u16::from_le_bytes([year_low, year_high]), month, day };
    let micros_of_day =
        micros_of(clock).filter(|micros| *micros < MICROS_PER_DAY && date.year <= 9999 && month <= 12 && day <= 31);
    let micros_of_day = micros_of_day.ok_or_else(|| Code::WrongValue.error("a parameter is not a date"))?;
    Ok(match wire {
        WireType::MYSQL_TYPE_DATE => Parameter::Stored(Value::Int(date.encode().into()), ColumnType::Date),
        _ => {
            let data_type = ColumnType::DateTime { precision: if micros_of_day % 1_000_000 == 0 { 0 } else { 6 } };
            Parameter::Stored(Value::Int(DateTime { date, micros_of_day }.encode()), data_type)
        }
    })
}

fn time(bytes: &[u8]) -> Result<Parameter> {
    let [sign, first, second, third, fourth, clock @ ..] = padded::<12>(bytes)?;
    let days = i64::from(u32::from_le_bytes([first, second, third, fourth]));
    let micros = micros_of(clock).map_or(i64::MAX, |micros| days.saturating_mul(MICROS_PER_DAY).saturating_add(micros));
    Parameter::time(Value::Int(if sign == 0 { micros } else { -micros }))
}

/// With the zeros that the client left off.
fn padded<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    let mut whole = [0; N];
    whole.get_mut(..bytes.len()).ok_or_else(malformed)?.copy_from_slice(bytes);
    Ok(whole)
}

fn micros_of([hours, minutes, seconds, fraction @ ..]: [u8; 7]) -> Option<i64> {
    let fraction = u32::from_le_bytes(fraction);
    (minutes < 60 && seconds < 60 && fraction < 1_000_000)
        .then(|| clock_micros(hours.into(), minutes.into(), seconds.into(), fraction))
}

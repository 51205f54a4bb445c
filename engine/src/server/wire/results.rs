//! Statements and their rows, as text and in the binary protocol.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::sync::Arc;

use mysql_async::{Column, Error, Row, Value};
use mysql_common::constants::{Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::StmtPacket;
use mysql_common::proto::Text;
use mysql_common::row::RowDeserializer;
use mysql_common::value::{BinValue, ValueDeserializer};

use super::{END, OK, Wire};

const QUERY: u8 = Command::COM_QUERY as u8;
const PREPARE: u8 = Command::COM_STMT_PREPARE as u8;
const EXECUTE: u8 = Command::COM_STMT_EXECUTE as u8;
const CLOSE: u8 = Command::COM_STMT_CLOSE as u8;
/// No cursor, and one iteration.
const EXECUTE_ONCE: [u8; 5] = [0, 1, 0, 0, 0];
/// A row that starts like the end of the rows is longer than that.
const END_BYTES: usize = 5;
/// A binary row's NULLs are told by the bits from this one on, after its first byte.
const FIRST_NULL_BIT: usize = 2;

impl Wire {
    /// Runs one statement or several, and gives the rows of all.
    pub(crate) fn query(&mut self, sql: &str) -> Result<Vec<Row>, Error> {
        self.command(&[&[QUERY], sql.as_bytes()].concat())?;
        let mut rows = Vec::new();
        loop {
            let mut last = self.reply()?;
            if last.first() != Some(&OK) {
                let columns = self.columns(length(&mut ParseBuf(&last))?)?;
                while self.next_row(&mut last)? {
                    rows.push(ParseBuf(&last).parse::<RowDeserializer<(), Text>>(columns.clone())?.into_inner());
                }
            }
            if !status(&last)?.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS) {
                return Ok(rows);
            }
        }
    }

    /// Shows `visit` each row of a query, with every bit of a FLOAT. After a break the connection is of no more use.
    pub(crate) fn select<B>(
        &mut self,
        sql: &str,
        mut visit: impl FnMut(&[Value]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, Error> {
        self.command(&[&[PREPARE], sql.as_bytes()].concat())?;
        let statement: StmtPacket = ParseBuf(&self.reply()?).parse(())?;
        for count in [statement.num_params(), statement.num_columns()].into_iter().filter(|count| *count > 0) {
            self.columns(count.into())?;
        }
        let id = statement.statement_id().to_le_bytes();
        self.command(&[&[EXECUTE][..], &id, &EXECUTE_ONCE].concat())?;
        let mut read = || {
            let mut payload = self.reply()?;
            let columns = self.columns(length(&mut ParseBuf(&payload))?)?;
            let mut row = vec![Value::NULL; columns.len()];
            while self.next_row(&mut payload)? {
                read_binary_row(&payload, &columns, &mut row)?;
                if let ControlFlow::Break(reason) = visit(&row) {
                    return Ok(ControlFlow::Break(reason));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        let outcome = read();
        if matches!(outcome, Ok(ControlFlow::Continue(())) | Err(Error::Server(_))) {
            // If the server has hung up, what it said before matters more.
            let _ = self.command(&[&[CLOSE][..], &id].concat());
        }
        outcome
    }

    fn columns(&mut self, count: usize) -> Result<Arc<[Column]>, Error> {
        let columns = (0..count).map(|_| Ok(ParseBuf(&self.reply()?).parse(())?)).collect::<Result<_, Error>>()?;
        self.reply().map(|_end| columns)
    }

    /// False if the payload ends the rows.
    fn next_row(&mut self, payload: &mut Vec<u8>) -> Result<bool, Error> {
        self.reply_into(payload).map(|()| payload.first() != Some(&END) || payload.len() > END_BYTES)
    }
}

/// Strings keep their buffers from one row to the next.
fn read_binary_row(payload: &[u8], columns: &[Column], row: &mut [Value]) -> io::Result<()> {
    let mut rest = ParseBuf(payload);
    let nulls = &rest.checked_eat(1 + (FIRST_NULL_BIT + columns.len()).div_ceil(8)).ok_or_else(cut_short)?[1..];
    for (bit, (column, value)) in (FIRST_NULL_BIT..).zip(columns.iter().zip(row)) {
        match value {
            _ if nulls[bit / 8] >> (bit % 8) & 1 == 1 => *value = Value::NULL,
            // Whatever gave bytes before is a string on the wire.
            Value::Bytes(bytes) => rest.checked_eat_lenenc_str().ok_or_else(cut_short)?.clone_into(bytes),
            _ => *value = rest.parse::<ValueDeserializer<BinValue>>((column.column_type(), column.flags()))?.0,
        }
    }
    Ok(())
}

/// Of the payload that ends a result: after the rows and the last id that it affected, or after its warnings.
fn status(last: &[u8]) -> io::Result<StatusFlags> {
    let mut rest = ParseBuf(last);
    match rest.checked_eat_u8() {
        Some(OK) => length(&mut rest).and_then(|_| length(&mut rest)).map(drop)?,
        _ => rest.checked_eat_u16_le().map(drop).ok_or_else(cut_short)?,
    }
    rest.checked_eat_u16_le().map(StatusFlags::from_bits_truncate).ok_or_else(cut_short)
}

fn length(rest: &mut ParseBuf<'_>) -> io::Result<usize> {
    rest.checked_eat_lenenc_int().map(|length| length as usize).ok_or_else(cut_short)
}

fn cut_short() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the server's packet is cut short")
}

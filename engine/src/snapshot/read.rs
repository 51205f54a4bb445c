//! Reading one range of a table over the binary protocol, which gives every bit of a FLOAT.

use std::sync::Arc;

use arrow::array::ArrayRef;
use itertools::Itertools;
use mysql_async::Value;
use rowback_formats::ddl::quote_table;
use rowback_formats::{Column, ColumnBuilder, TableDef, TableName, wire};
use serde::{Deserialize, Serialize};

use super::survey::unless_overtaken;
use crate::files::SortedFile;
use crate::ingest::{TableWriter, finish_columns};
use crate::key::Identity;
use crate::server::{Session, Throttle};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Progress, Result};

const PAYMENT_BYTES: usize = 32 << 10;

/// The rows of a table that meet a condition.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Range {
    pub name: TableName,
    pub def: Arc<TableDef>,
    pub condition: String,
    pub estimated_bytes: u64,
}

/// The rows of a range, or why they cannot be stored.
pub(super) type Piece = Result<Vec<SortedFile>, String>;

impl Range {
    /// Stages them in files of about `piece_bytes`.
    pub(super) fn read(
        &self,
        session: &mut Session,
        staging: &Staging,
        piece_bytes: usize,
        pace: (&Throttle, &dyn Progress),
    ) -> Result<Piece> {
        unless_overtaken(read_range(session, self, &writer(&self.name, &self.def, staging), piece_bytes, pace))
    }
}

pub(super) fn writer(name: &TableName, def: &TableDef, staging: &Staging) -> TableWriter {
    TableWriter::new(name, def, Identity::of(def, &[], &[]), staging)
}

fn read_range(
    session: &mut Session,
    Range { name, def, condition, .. }: &Range,
    writer: &TableWriter,
    piece_bytes: usize,
    (throttle, progress): (&Throttle, &dyn Progress),
) -> Result<Piece> {
    let select = |column: &Column| if column.excluded { "NULL".into() } else { wire::select_expression(column) };
    let columns = def.columns.iter().map(select).join(", ");
    let sql = format!("SELECT {columns} FROM {} WHERE {condition}", quote_table(name));
    let (piece, writing) = (Pending::new(def), Jobs::one_at_a_time());
    let mut stager = Stager { def, writer, progress, piece, writing, files: Ok(Vec::new()) };
    let mut unpaid_bytes = 0;
    session.select(name, &sql, |row| {
        unpaid_bytes += stager.push(row);
        if unpaid_bytes >= PAYMENT_BYTES {
            throttle.pay(std::mem::take(&mut unpaid_bytes))?;
        }
        // A range is cut to about one piece, and a little over is better than a sliver.
        if stager.piece.bytes * 2 >= piece_bytes * 3 { stager.flush() } else { Ok(()) }
    })?;
    let files = stager.finish()?;
    throttle.pay(unpaid_bytes).map(|()| files)
}

struct Stager<'a> {
    def: &'a TableDef,
    writer: &'a TableWriter,
    progress: &'a dyn Progress,
    piece: Pending,
    /// The piece before, so that the server need not wait while it is sorted and packed.
    writing: Jobs<Option<SortedFile>>,
    files: Piece,
}

struct Pending {
    builders: Vec<ColumnBuilder>,
    rows: u64,
    bytes: usize,
}

impl Pending {
    fn new(def: &TableDef) -> Self {
        Self {
            builders: def.columns.iter().map(|column| ColumnBuilder::new(&column.data_type)).collect(),
            rows: 0,
            bytes: 0,
        }
    }
}

impl Stager<'_> {
    /// Gives about the bytes that the row took on the wire.
    fn push(&mut self, row: &[Value]) -> usize {
        let mut wire_bytes = 0;
        for ((builder, column), value) in self.piece.builders.iter_mut().zip(&self.def.columns).zip(row) {
            let (held, sent) =
                if let Value::Bytes(bytes) = value { (16 + bytes.len(), 1 + bytes.len()) } else { (8, 6) };
            (self.piece.bytes, wire_bytes) = (self.piece.bytes + held, wire_bytes + sent);
            if let Err(error) = wire::push(builder, value, &column.data_type) {
                self.files = Err(format!("column {}: {error}", column.name));
            }
        }
        self.piece.rows += 1;
        wire_bytes
    }

    fn flush(&mut self) -> Result<()> {
        let Some(values) = self.take_piece() else { return Ok(()) };
        let writer = self.writer.clone();
        if let (Some(earlier), Ok(files)) = (self.writing.push(move || writer.write(values))?, &mut self.files) {
            files.extend(earlier);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Piece> {
        let last = self.take_piece().map(|values| self.writer.write(values)).transpose()?;
        let rest = [self.writing.pop()?, last].into_iter().flatten().flatten();
        Ok(self.files.map(|files| files.into_iter().chain(rest).collect()))
    }

    /// `None` once the range cannot be stored.
    fn take_piece(&mut self) -> Option<Vec<ArrayRef>> {
        let Pending { builders, rows, .. } = std::mem::replace(&mut self.piece, Pending::new(self.def));
        self.progress.advance(rows);
        self.files.as_ref().ok()?;
        finish_columns(builders, self.def).map_err(|why| self.files = Err(why)).ok()
    }
}

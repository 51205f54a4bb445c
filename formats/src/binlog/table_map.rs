//! Table maps: what the log says of a table, before each statement's rows.

use std::collections::HashMap;
use std::sync::Arc;

use super::cursor::{Bitmap, Cursor};
use super::frames::Frame;
use super::logged_type::{Extent, LoggedType};
use super::{BinlogError, RowError};
use crate::{Flavor, TableName};

/// A server's 4,096 columns, and room for hidden ones.
const MAX_COLUMNS: usize = 8192;
const MAX_TABLES_PER_STATEMENT: usize = 4096;
const RECENT_SLOTS: usize = 1024;

/// The codes of a map's optional fields.
pub(super) mod field {
    pub(in crate::binlog) const SIGNEDNESS: u8 = 1;
    pub(in crate::binlog) const DEFAULT_COLLATION: u8 = 2;
    pub(in crate::binlog) const COLLATIONS: u8 = 3;
    pub(in crate::binlog) const NAMES: u8 = 4;
    pub(in crate::binlog) const SET_LABELS: u8 = 5;
    pub(in crate::binlog) const ENUM_LABELS: u8 = 6;
    pub(in crate::binlog) const KEY: u8 = 8;
    pub(in crate::binlog) const LABEL_COLLATIONS: u8 = 11;
    pub(in crate::binlog) const VISIBILITY: u8 = 12;
}

/// A table's name and layout, as logged.
#[derive(Debug)]
pub struct TableMap {
    pub name: TableName,
    /// Counts the distinct maps of one reader, from 0. Maps that differ only in their table id are one.
    pub serial: usize,
    pub(super) flavor: Flavor,
    pub(super) server_version: u32,
    pub(super) column_count: usize,
    /// An unknown type leaves the rest of the layout unknown, which concerns this table alone.
    pub(super) columns: Result<Vec<LoggedColumn>, RowError>,
    /// Of each column, where they can be known without the table's definition.
    pub(super) extents: Result<Vec<Extent>, RowError>,
    /// The event's body, from the names on.
    logged: Arc<[u8]>,
}

/// The optional parts depend on the server and on `binlog_row_metadata`.
#[derive(Debug)]
pub(super) struct LoggedColumn {
    pub logged_type: LoggedType,
    pub nullable: bool,
    pub unsigned: Option<bool>,
    pub collation_id: Option<u64>,
    pub name: Option<String>,
    /// In the column's character set.
    pub labels: Vec<Vec<u8>>,
}

/// The maps that a reader has met. The same few recur before every statement, so each is parsed once.
pub(super) struct TableMaps {
    flavor: Flavor,
    server_version: u32,
    by_serial: Vec<Arc<TableMap>>,
    serials: HashMap<Arc<[u8]>, usize>,
    /// The serial last seen for each table id.
    by_id: HashMap<u64, usize>,
    /// The same by the id's low bits, which spares hashing.
    recent: Vec<(u64, usize)>,
    /// The table ids of the current statement, and their serials.
    declared: Vec<(u64, usize)>,
}

impl TableMap {
    /// The event's body from the number of columns on.
    pub(super) fn columns_as_logged(&self) -> &[u8] {
        &self.logged[self.name.database.len() + self.name.table.len() + 4..]
    }

    fn logged_types(&self) -> impl Iterator<Item = &LoggedType> {
        self.columns.iter().flatten().map(|column| &column.logged_type)
    }
}

impl TableMaps {
    pub(super) fn new(flavor: Flavor, server_version: u32) -> Self {
        let recent = vec![(u64::MAX, 0); RECENT_SLOTS];
        let (by_serial, serials, by_id, declared) = Default::default();
        Self { flavor, server_version, by_serial, serials, by_id, recent, declared }
    }

    #[inline]
    pub(super) fn declare(&mut self, frame: &Frame<'_>) -> Result<(), BinlogError> {
        let malformed = || BinlogError::malformed(frame.offset, "table map");
        let mut cursor = Cursor(frame.body);
        let (table_id, _flags) = cursor.uint(6).zip(cursor.u16()).ok_or_else(malformed)?;
        let slot = table_id as usize % RECENT_SLOTS;
        let (recent_id, serial) = self.recent[slot];
        if recent_id != table_id || self.by_serial.get(serial).is_none_or(|map| *map.logged != *cursor.0) {
            let serial = self.intern(cursor.0).ok_or_else(malformed)?;
            self.by_id.insert(table_id, serial);
            self.recent[slot] = (table_id, serial);
        }
        if self.declared.len() == MAX_TABLES_PER_STATEMENT {
            let reason = format!("its statement writes to more than {MAX_TABLES_PER_STATEMENT} tables");
            return Err(BinlogError::unsupported(frame.offset, reason));
        }
        self.declared.push(self.recent[slot]);
        Ok(())
    }

    #[inline]
    pub(super) fn get(&self, table_id: u64) -> Option<&Arc<TableMap>> {
        self.by_serial.get(self.declared.iter().rfind(|(id, _)| *id == table_id)?.1)
    }

    /// From any earlier statement. A table gets a new id whenever its definition changes.
    pub(super) fn recall(&self, table_id: u64) -> Option<&Arc<TableMap>> {
        self.by_serial.get(*self.by_id.get(&table_id)?)
    }

    #[inline]
    pub(super) fn count_in_statement(&self) -> usize {
        self.declared.len()
    }

    /// The other tables of the current statement whose columns have the types of `table`'s.
    #[inline]
    pub(super) fn twins_of(&self, table: &TableMap) -> Vec<Arc<TableMap>> {
        let maps = self.declared.iter().map(|(_, serial)| &self.by_serial[*serial]);
        maps.filter(|map| map.serial != table.serial && map.logged_types().eq(table.logged_types())).cloned().collect()
    }

    pub(super) fn end_statement(&mut self) {
        self.declared.clear();
    }

    fn intern(&mut self, logged: &[u8]) -> Option<usize> {
        if let Some(serial) = self.serials.get(logged) {
            return Some(*serial);
        }
        let serial = self.by_serial.len();
        let map = self.parse(logged, serial)?;
        self.serials.insert(Arc::clone(&map.logged), serial);
        self.by_serial.push(Arc::new(map));
        Some(serial)
    }

    fn parse(&self, logged: &[u8], serial: usize) -> Option<TableMap> {
        let mut cursor = Cursor(logged);
        let mut identifier = || {
            let (text, _terminator) = (cursor.prefixed(1)?, cursor.u8()?);
            str::from_utf8(text).ok()
        };
        let name = TableName::new(identifier()?, identifier()?);
        let codes = cursor.packed_bytes().filter(|codes| (1..=MAX_COLUMNS).contains(&codes.len()))?;
        let mut columns = read_columns(codes, Cursor(cursor.packed_bytes()?), cursor.bitmap(codes.len())?);
        if let Ok(columns) = &mut columns {
            while !cursor.is_empty() {
                self.read_optional_field(cursor.u8()?, Cursor(cursor.packed_bytes()?), columns)?;
            }
        }
        let extents = columns.as_deref().map_err(RowError::clone).and_then(|columns| self.extents(columns));
        let (flavor, server_version, column_count) = (self.flavor, self.server_version, codes.len());
        Some(TableMap { name, serial, flavor, server_version, column_count, columns, extents, logged: logged.into() })
    }

    fn extents(&self, columns: &[LoggedColumn]) -> Result<Vec<Extent>, RowError> {
        if self.flavor == Flavor::MariaDb && columns.iter().any(|column| column.logged_type.is_old_temporal()) {
            let reason = "rows with MariaDB's old temporal formats cannot be read without the table's definition";
            return Err(RowError::Unsupported(reason.to_owned()));
        }
        Ok(columns.iter().map(|column| column.logged_type.extent(0)).collect())
    }

    fn read_optional_field(&self, field: u8, mut value: Cursor<'_>, columns: &mut [LoggedColumn]) -> Option<()> {
        use field::{COLLATIONS, DEFAULT_COLLATION, ENUM_LABELS, NAMES, SET_LABELS, SIGNEDNESS};
        match field {
            SIGNEDNESS => self.read_signedness(value.0, columns),
            DEFAULT_COLLATION => {
                let mut strings: Vec<_> = self.string_columns(columns).collect();
                let default = value.packed()?;
                strings.iter_mut().for_each(|column| column.collation_id = Some(default));
                while !value.is_empty() {
                    let (index, id) = (value.packed()?, value.packed()?);
                    if let Some(column) = strings.get_mut(index as usize) {
                        column.collation_id = Some(id);
                    }
                }
            }
            COLLATIONS => self.string_columns(columns).for_each(|column| column.collation_id = value.packed()),
            NAMES => columns.iter_mut().for_each(|column| {
                column.name = value.packed_bytes().map(|name| String::from_utf8_lossy(name).into_owned());
            }),
            SET_LABELS | ENUM_LABELS => {
                let is_listed = |column: &&mut LoggedColumn| match column.logged_type {
                    LoggedType::Set { .. } => field == SET_LABELS,
                    LoggedType::Enum { .. } => field == ENUM_LABELS,
                    _ => false,
                };
                for column in columns.iter_mut().filter(is_listed) {
                    let count = value.packed().unwrap_or(0).min(u16::MAX.into());
                    column.labels = (0..count).map_while(|_| value.packed_bytes().map(Vec::from)).collect();
                }
            }
            _ => {}
        }
        Some(())
    }

    /// One bit for each numeric column, highest first.
    fn read_signedness(&self, bits: &[u8], columns: &mut [LoggedColumn]) {
        use LoggedType::*;
        // MySQL 8.0 began with no bit for a YEAR, so in its earlier releases those after one cannot be placed.
        let year_has_bit = self.flavor == Flavor::MariaDb || self.server_version >= 80033;
        let numbers = columns
            .iter_mut()
            .filter(|column| matches!(column.logged_type, Integer { .. } | Float | Double | Decimal { .. } | Year))
            .take_while(|column| year_has_bit || column.logged_type != Year);
        for (index, column) in numbers.enumerate() {
            column.unsigned = bits.get(index / 8).map(|byte| byte << (index % 8) & 0x80 != 0);
        }
    }

    /// The columns that the log gives a collation for.
    fn string_columns<'a>(&self, columns: &'a mut [LoggedColumn]) -> impl Iterator<Item = &'a mut LoggedColumn> {
        use LoggedType::*;
        columns.iter_mut().filter(|column| match column.logged_type {
            Char { .. } | Varchar { .. } | Blob { .. } | Vector { .. } => true,
            Geometry { .. } => self.flavor == Flavor::MariaDb,
            _ => false,
        })
    }
}

fn read_columns(codes: &[u8], mut metadata: Cursor<'_>, nullable: Bitmap<'_>) -> Result<Vec<LoggedColumn>, RowError> {
    let columns = codes.iter().enumerate().map(|(position, &code)| {
        let logged_type = LoggedType::read(code, &mut metadata).ok_or_else(|| {
            RowError::Unsupported(format!("column {} is logged with an unknown type, of code {code}", position + 1))
        })?;
        Ok(LoggedColumn {
            logged_type,
            nullable: nullable.get(position),
            unsigned: None,
            collation_id: None,
            name: None,
            labels: Vec::new(),
        })
    });
    columns.collect()
}

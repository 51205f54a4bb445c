//! Matching a table map with a table's definition, once, so that rows need no look at either.

use arrow::datatypes::DataType;

use super::cell::{Clock, Decoder};
use super::images::{Cell, Rows};
use super::logged_type::{Extent, LoggedType, integer_bytes};
use super::table_map::LoggedColumn;
use super::{RowError, RowsEvent, TableMap};
use crate::packed::{DecimalLayout, little_endian};
use crate::text::cut_bytes;
use crate::{Charset, Collation, Column, ColumnId, ColumnType, Flavor, Guess, Sizing, TableDef, ValueError};

/// How to decode the rows of one [`TableMap`].
#[derive(Debug)]
pub struct RowPlan {
    /// Of every logged column. The hidden ones come last.
    pub(super) extents: Vec<Extent>,
    /// Of every declared column.
    pub(super) columns: Vec<ColumnPlan>,
    /// The positions of the columns that tell rows apart.
    pub(super) identity: Vec<usize>,
    /// In a system-versioned table, the position of the column that tells current rows from their history.
    pub(super) row_end: Option<usize>,
}

#[derive(Debug)]
pub(super) struct ColumnPlan {
    pub decoder: Decoder,
    pub stored_as: DataType,
    pub nullable: bool,
    name: String,
    /// Whether messages, which are stored, must not quote its values.
    is_excluded: bool,
}

impl RowPlan {
    /// Fails where the map contradicts the definition. An update of an `identity` column becomes a delete and an
    /// insert.
    pub fn new(map: &TableMap, def: &TableDef, identity: &[ColumnId]) -> Result<Self, RowError> {
        let logged = map.columns.as_deref().map_err(RowError::clone)?;
        // MySQL has left the columns of index expressions out of its log since 8.0.18. Before, they lay anywhere.
        let hidden = if map.flavor == Flavor::MariaDb { def.hidden_column_count(map.flavor) } else { 0 };
        let expected = def.columns.len() + hidden;
        if logged.len() != expected {
            return Err(RowError::Mismatch(format!("the log has {} columns, the definition {expected}", logged.len())));
        }
        let columns =
            def.columns.iter().zip(logged).map(|(column, logged)| ColumnPlan::new(column, logged, map.server_version));
        let extents = logged.iter().enumerate().map(|(position, logged)| {
            logged.logged_type.extent(def.columns.get(position).map_or(0, |column| column.data_type.precision()))
        });
        let identity = identity.iter().map(|id| {
            let position = def.position(*id);
            position.ok_or_else(|| RowError::Mismatch(format!("no column has the key's id {}", id.0)))
        });
        Ok(Self {
            extents: extents.collect(),
            columns: columns.collect::<Result<_, _>>()?,
            identity: identity.collect::<Result<_, _>>()?,
            row_end: def.row_end_position(),
        })
    }

    /// False for the history of a system-versioned table, whose period ends before the last moment that it can.
    #[inline]
    pub(super) fn is_current(&self, rows: &Rows<'_>, cells: &[Cell]) -> Result<bool, RowError> {
        match self.row_end.map(|position| cells.get(position)) {
            None => Ok(true),
            Some(Some(&Cell::Value { start, end })) => {
                Ok(matches!(rows.bytes(start, end), [0x7f | 0xff, 0xff, 0xff, 0xff, 0x0f, 0x42, 0x3f]))
            }
            Some(_) => {
                Err(RowError::Unsupported("a row of a system-versioned table is logged without its period".into()))
            }
        }
    }

    /// Runs `decode` if the plan fits the event, and a definition of `column_count` columns.
    #[inline]
    pub(super) fn decode_with<T>(
        &self,
        column_count: usize,
        event: &RowsEvent,
        decode: impl FnOnce() -> Result<T, RowError>,
    ) -> Result<T, RowError> {
        if self.columns.len() != column_count || self.extents.len() != event.table.column_count {
            return Err(RowError::Mismatch(format!("the plan is not for this version of {}", event.table.name)));
        }
        decode().map_err(|error| match (error, &event.table.extents) {
            // The layout came from the definition, which is then as likely to be wrong as the file.
            (RowError::Corrupt { .. }, Err(_)) => {
                RowError::Mismatch("the rows do not fit the precisions of its old-format temporal columns".to_owned())
            }
            (error, _) => error,
        })
    }
}

impl ColumnPlan {
    fn new(column: &Column, logged: &LoggedColumn, server_version: u32) -> Result<Self, RowError> {
        let mismatch =
            |logged_as: String| RowError::Mismatch(format!("column `{}` is logged as {logged_as}", column.name));
        if let Some(name) = logged.name.as_ref().filter(|name| name.to_lowercase() != column.name.to_lowercase()) {
            return Err(mismatch(format!("`{name}`")));
        }
        let decoder = choose_decoder(&column.data_type, logged.logged_type, server_version)
            .ok_or_else(|| mismatch(format!("{}, but declared {}", logged.logged_type, column.type_text())))?;
        if logged.nullable != column.nullable {
            return Err(mismatch(if logged.nullable { "nullable" } else { "NOT NULL" }.to_owned()));
        }
        if let (Some(is_unsigned), ColumnType::Integer { unsigned, .. }) = (logged.unsigned, &column.data_type)
            && is_unsigned != *unsigned
        {
            return Err(mismatch(if is_unsigned { "unsigned" } else { "signed" }.to_owned()));
        }
        let logged_charset =
            logged.collation_id.and_then(|id| Some(Collation::from_id(id.try_into().ok()?)?.charset()));
        if let Some(charset) = logged_charset.filter(|charset| *charset != charset_of(&column.data_type)) {
            return Err(mismatch(format!("of character set {}", charset.name())));
        }
        let decoder = match decoder {
            Decoder::AtMost(limit) if !column.unsure_labels.is_empty() => {
                Decoder::UnsureLabels(limit, column.clone().into())
            }
            _ if column.guess == Guess::Nothing || logged_charset.is_some() => decoder,
            Decoder::Text(_) if column.guess == Guess::Rules => Decoder::LikelyUtf8,
            Decoder::Text(_) => Decoder::Ascii,
            Decoder::Compressed(_) if column.guess == Guess::Charset => {
                return Err(RowError::Unsupported(unknown_charset(&column.name)));
            }
            _ => decoder,
        };
        Ok(Self {
            decoder,
            stored_as: column.data_type.arrow_type(),
            nullable: column.nullable,
            name: column.name.clone(),
            is_excluded: column.excluded,
        })
    }

    #[cold]
    pub(super) fn refuse(&self, value: Option<&[u8]>) -> RowError {
        match (&self.decoder, value) {
            (Decoder::Ascii | Decoder::LikelyUtf8, Some(_)) => {
                return RowError::Unsupported(unknown_charset(&self.name));
            }
            (Decoder::UnsureLabels(_, column), Some(bytes)) if column.is_unsure_of(little_endian(bytes)) => {
                let cause = ValueError::HiddenLabel;
                return RowError::Unsupported(format!(
                    "column `{}`: {cause}; binlog_row_metadata=FULL tells",
                    self.name
                ));
            }
            _ => {}
        }
        let value = match value.map(|bytes| cut_bytes(bytes, 32)) {
            None => "NULL".to_owned(),
            Some(_) if self.is_excluded => "a value".to_owned(),
            Some((shown, more)) => format!("0x{}{more}", hex::encode(shown)),
        };
        RowError::Unsupported(format!("column `{}` is logged as {value}, which its type cannot hold", self.name))
    }
}

fn unknown_charset(column: &str) -> String {
    format!(
        "column `{column}` has its database's character set, which only a live snapshot or a dump with --databases \
         names"
    )
}

/// `None` if a column declared so is not logged so.
fn choose_decoder(declared: &ColumnType, logged: LoggedType, server_version: u32) -> Option<Decoder> {
    use {ColumnType as Declared, LoggedType as Logged};
    let clock = |format| Decoder::Clock(format, declared.precision());
    Some(match (declared, logged) {
        (Declared::Integer { unsigned, .. }, Logged::Integer { bytes }) if bytes == integer_bytes(declared) => {
            if *unsigned {
                Decoder::Unsigned
            } else {
                Decoder::Signed
            }
        }
        (Declared::Float { .. }, Logged::Float) | (Declared::Double { .. }, Logged::Double) => Decoder::Unsigned,
        (&Declared::Decimal { precision, scale, .. }, _) if logged == (Logged::Decimal { precision, scale }) => {
            Decoder::Decimal(DecimalLayout::new(precision, scale)?)
        }
        (&Declared::Bit { bits }, _) if logged == (Logged::Bit { bits: bits.into() }) => Decoder::Bit,
        (Declared::Year, Logged::Year) => Decoder::Year,
        (Declared::Date, Logged::Date) => Decoder::Date,
        (&Declared::Time { precision }, _) if logged == (Logged::Time { precision }) => clock(Clock::Time),
        (&Declared::DateTime { precision }, _) if logged == (Logged::DateTime { precision }) => clock(Clock::DateTime),
        (&Declared::Timestamp { precision }, _) if logged == (Logged::Timestamp { precision }) => {
            clock(Clock::Timestamp)
        }
        (Declared::Time { .. }, Logged::OldTime) => clock(Clock::OldTime),
        (Declared::DateTime { .. }, Logged::OldDateTime) => clock(Clock::OldDateTime),
        (Declared::Timestamp { .. }, Logged::OldTimestamp) => clock(Clock::OldTimestamp),
        (Declared::Text { sizing, .. } | Declared::Binary { sizing }, _) => {
            choose_string_decoder(*sizing, charset_of(declared), logged)?
        }
        (Declared::Enum { labels, .. }, Logged::Enum { bytes }) if bytes == integer_bytes(declared) => {
            Decoder::AtMost(labels.len() as u64)
        }
        (Declared::Set { labels, .. }, Logged::Set { bytes }) if bytes == integer_bytes(declared) => {
            Decoder::AtMost(u64::MAX.unbounded_shr(64u32.checked_sub(labels.len().try_into().ok()?)?))
        }
        (Declared::Json, Logged::Json { .. }) => Decoder::Json { server_version },
        (Declared::Geometry { .. }, Logged::Geometry { .. }) | (Declared::Vector { .. }, Logged::Vector { .. }) => {
            Decoder::Bytes
        }
        (Declared::Identifier(kind), Logged::Char { max_bytes }) if max_bytes as usize == kind.byte_length() => {
            Decoder::Identifier(*kind)
        }
        // MariaDB's is a VARBINARY underneath.
        (Declared::Vector { dimensions }, _) => {
            choose_string_decoder(Sizing::Varying(dimensions.checked_mul(4)?), Charset::Binary, logged)?
        }
        _ => return None,
    })
}

fn choose_string_decoder(sizing: Sizing, charset: Charset, logged: LoggedType) -> Option<Decoder> {
    let bytes_of = |characters: u32| characters.saturating_mul(charset.max_bytes_per_char());
    let is_compressed = match (sizing, logged) {
        (Sizing::Fixed(length), LoggedType::Char { max_bytes }) if max_bytes == bytes_of(length) => false,
        (Sizing::Varying(length), LoggedType::Varchar { max_bytes, is_compressed })
            if max_bytes.checked_sub(is_compressed.into()) == Some(bytes_of(length)) =>
        {
            is_compressed
        }
        (Sizing::Large(declared), LoggedType::Blob { prefix, is_compressed }) if prefix == declared => is_compressed,
        _ => return None,
    };
    Some(match (sizing, charset) {
        _ if is_compressed => Decoder::Compressed(charset),
        (Sizing::Fixed(length), Charset::Binary) => Decoder::Padded(length as usize),
        _ => Decoder::Text(charset),
    })
}

/// As a table map gives it among those of strings, which leave out ENUM and SET.
fn charset_of(column_type: &ColumnType) -> Charset {
    match column_type {
        ColumnType::Text { collation, .. } => collation.charset(),
        _ => Charset::Binary,
    }
}

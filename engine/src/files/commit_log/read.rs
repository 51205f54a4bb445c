//! Reading the commit log.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{TimestampMicrosecondType, UInt8Type, UInt32Type, UInt64Type};
use foldhash::fast::RandomState;
use rowback_formats::GtidOrigin;
use serde::de::DeserializeOwned;

use super::*;
use crate::catalog::SourceId;
use crate::files::ParquetFile;
use crate::{Error, Result};

const BLOCK_ROWS: usize = 4096;

/// Consecutive rows of one file of the commit log.
pub(crate) struct Rows {
    file: Arc<ParquetFile>,
    rows: Range<usize>,
}

/// The statements of some [`Rows`], decoded as they are asked for.
pub(crate) struct Statements {
    columns: [ArrayRef; 6],
    /// The distinct names, and which of them each row has.
    names: Vec<TableName>,
    tables: Vec<Option<usize>>,
    contexts: Vec<Option<Box<ddl::Context>>>,
}

impl Rows {
    pub(crate) fn new(file: &Arc<ParquetFile>, rows: Range<usize>) -> Self {
        Self { file: file.clone(), rows }
    }

    /// A whole file, in blocks that are small in memory.
    pub(crate) fn blocks(file: Arc<ParquetFile>) -> impl Iterator<Item = Self> + Send {
        (0..file.rows())
            .step_by(BLOCK_ROWS)
            .map(move |start| Self::new(&file, start..file.rows().min(start + BLOCK_ROWS)))
    }

    /// The commit of each row.
    pub(crate) fn commits(&self) -> Result<Vec<Commit>> {
        let fields = [STAMP, SIZE_BYTES, TIME, GTID_ORIGIN, GTID_NUMBER, THREAD, OUTCOME];
        let [stamps, sizes, times, origins, numbers, threads, outcomes] = self.read(fields)?;
        let origins = origins.as_dictionary::<UInt32Type>();
        let parse = |text: Option<&str>| text.and_then(|text| text.parse::<GtidOrigin>().ok());
        let parsed_origins: Vec<_> = origins.values().as_string::<i32>().iter().map(parse).collect();
        let [stamps, sizes, numbers] =
            [&stamps, &sizes, &numbers].map(|array| array.as_primitive::<UInt64Type>().values());
        let times = times.as_primitive::<TimestampMicrosecondType>().values();
        let threads = threads.as_primitive::<UInt32Type>().values();
        let packed = self.file.has(ORIGINS).then(|| self.read([ORIGINS])).transpose()?;
        let commit = |(row, outcome): (usize, Option<Outcome>)| Commit {
            origins: packed.as_ref().map_or(Vec::new(), |[packed]| unpack_origins(packed, row).collect()),
            is_non_transactional: false,
            stamp: Stamp(stamps[row]),
            size_bytes: sizes[row],
            time_micros: times[row],
            gtid: origins
                .key(row)
                .and_then(|key| parsed_origins[key])
                .map(|origin| Gtid { origin, number: numbers[row] }),
            thread: threads[row],
            outcome: outcome.unwrap_or_default(),
        };
        Ok(parse_json(&outcomes)?.into_iter().enumerate().map(commit).collect())
    }

    pub(crate) fn kinds(&self) -> Result<Vec<Kind>> {
        let [kinds] = self.read([KIND])?;
        Ok(kinds.as_primitive::<UInt8Type>().values().iter().map(|code| Kind::of(*code)).collect())
    }

    /// Those of a whole file, each with the stamp of its commit.
    pub(crate) fn origins_in(file: &Arc<ParquetFile>) -> Result<Vec<(Stamp, Origin)>> {
        if !file.has(ORIGINS) {
            return Ok(Vec::new());
        }
        let [stamps, packed] = file.read_array([STAMP, ORIGINS], &file.select_all())?;
        let stamps = stamps.as_primitive::<UInt64Type>().values().iter().enumerate();
        Ok(stamps.flat_map(|(row, stamp)| unpack_origins(&packed, row).map(|it| (Stamp(*stamp), it))).collect())
    }

    pub(crate) fn statements(&self) -> Result<Statements> {
        let [databases, tables, contexts] = self.read([DATABASE, TABLE, CONTEXT])?;
        let [databases, tables] = [&databases, &tables].map(|array| array.as_dictionary::<UInt32Type>());
        let (mut names, mut places) = (Vec::new(), HashMap::<_, _, RandomState>::default());
        let mut place = |row| {
            let (database, table) = (databases.key(row)?, tables.key(row)?);
            Some(*places.entry((database, table)).or_insert_with(|| {
                let [databases, tables] = [databases, tables].map(|it| it.values().as_string::<i32>());
                names.push(TableName::new(databases.value(database), tables.value(table)));
                names.len() - 1
            }))
        };
        let tables = (0..tables.len()).map(&mut place).collect();
        Ok(Statements {
            columns: self.read([STATEMENT, KIND, ROW_COUNT, CHANGED, MAY_CASCADE, SQL])?,
            names,
            tables,
            contexts: parse_json(&contexts)?,
        })
    }

    fn read<const N: usize>(&self, fields: [FieldId; N]) -> Result<[ArrayRef; N]> {
        self.file.read_array(fields, &self.file.select([self.rows.clone()]))
    }
}

impl Statements {
    pub(crate) fn get(&self, row: usize) -> Statement<'_> {
        let [numbers, kinds, row_counts, changed, may_cascade, sql] = &self.columns;
        Statement {
            number: numbers.as_primitive::<UInt32Type>().value(row),
            table: self.tables[row].map(|place| &self.names[place]),
            effect: Effect {
                kind: Kind::of(kinds.as_primitive::<UInt8Type>().value(row)),
                rows: row_counts.is_valid(row).then(|| row_counts.as_primitive::<UInt64Type>().value(row)),
                changed: ColumnMask::from_le_bytes(changed.as_binary::<i32>().value(row)),
                may_cascade: may_cascade.as_boolean().value(row),
            },
            sql: sql.is_valid(row).then(|| sql.as_binary_view().value(row)),
            context: self.contexts[row].as_deref(),
        }
    }
}

/// The first commit that `matches`, looking only at pages whose least and greatest `field` say that they `can_match`.
pub(crate) fn first_commit_where(
    file: &Arc<ParquetFile>,
    field: FieldId,
    can_match: impl Fn(i128, i128) -> bool,
    matches: impl Fn(&Commit) -> bool,
) -> Result<Option<Commit>> {
    for page in file.pages_where(field, can_match) {
        if let Some(found) = Rows::new(file, page).commits()?.into_iter().find(&matches) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

impl Kind {
    fn of(code: u8) -> Self {
        Self::ALL.get(usize::from(code)).copied().unwrap_or(Self::Lost)
    }
}

fn unpack_origins(packed: &ArrayRef, row: usize) -> impl Iterator<Item = Origin> {
    packed.as_binary::<i32>().value(row).as_chunks::<ORIGIN_BYTES>().0.iter().map(|bytes| {
        let [first, stamp, through] = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        Origin {
            shard: SourceId(first as u32),
            shift: (first >> 32) as u32,
            stamp: Stamp(stamp),
            through: Stamp(through),
        }
    })
}

fn parse_json<T: DeserializeOwned>(texts: &ArrayRef) -> Result<Vec<Option<T>>> {
    let parsed = texts.as_string_view().iter().map(|text| text.map(serde_json::from_str).transpose());
    parsed.collect::<Result<_, _>>().map_err(|error| Error::Unreadable(format!("the commit log: {error}")))
}

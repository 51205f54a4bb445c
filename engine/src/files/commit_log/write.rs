//! Writing the commit log.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, DictionaryArray, StringArray, StringViewArray,
    TimestampMicrosecondArray, UInt8Array, UInt32Array, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use rowback_formats::{GtidOrigin, GtidSet, TableName};

use super::*;
use crate::Result;
use crate::catalog::CommitLogFile;
use crate::error::Doing;
use crate::files::write::write;
use crate::store::{ObjectKind, Staging};

/// About what a row takes in memory until it is encoded, text aside.
pub(crate) const ROW_BYTES: usize = 320;

/// Collects the rows of one file of the commit log.
#[derive(Default)]
pub(crate) struct CommitLogWriter {
    commits: Vec<Commit>,
    rows: Vec<Row>,
    tables: Interner<TableName>,
    texts: Vec<Text>,
    text_bytes: usize,
}

struct Row {
    commit: u32,
    number: u32,
    table: Option<u32>,
    text: Option<u32>,
    effect: Effect,
}

struct Text {
    sql: Vec<u8>,
    context: Option<ddl::Context>,
}

/// Numbers values in the order they are first seen.
struct Interner<T> {
    numbers: HashMap<T, u32, foldhash::fast::RandomState>,
    values: Vec<T>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), values: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    fn number(&mut self, value: &T) -> u32 {
        if let Some(number) = self.numbers.get(value) {
            return *number;
        }
        self.values.push(value.clone());
        *self.numbers.entry(value.clone()).or_insert(self.values.len() as u32 - 1)
    }

    fn column(&self, numbers: &UInt32Array, text: impl Fn(&T) -> String) -> Result<ArrayRef> {
        let values = StringArray::from_iter_values(self.values.iter().map(text));
        Ok(Arc::new(DictionaryArray::try_new(numbers.clone(), Arc::new(values))?))
    }
}

impl CommitLogWriter {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether it holds `bytes`, and a file could end before this statement.
    pub(crate) fn is_full_before(&self, commit: &Commit, number: u32, bytes: usize) -> bool {
        self.rows.len() * ROW_BYTES + self.text_bytes >= bytes
            && self
                .rows
                .last()
                .zip(self.commits.last())
                .is_some_and(|(row, last)| (last.stamp, row.number) != (commit.stamp, number))
    }

    /// Adds a row, or adds to the one that an earlier event of the same statement made.
    pub(crate) fn push(&mut self, commit: &Commit, statement: Statement<'_>) {
        if self.commits.last().is_none_or(|last| last.stamp != commit.stamp) {
            self.commits.push(commit.clone());
        }
        let (commit, number, effect) = (self.commits.len() as u32 - 1, statement.number, statement.effect);
        let table = statement.table.map(|name| self.tables.number(name));
        let mut text = None;
        for row in self.rows.iter_mut().rev().take_while(|row| (row.commit, row.number) == (commit, number)) {
            text = text.or(row.text);
            if (row.table, row.effect.kind) == (table, effect.kind) {
                row.effect.rows = row.effect.rows.zip(effect.rows).map(|(earlier, more)| earlier + more);
                row.effect.changed.union_with(&effect.changed);
                return;
            }
        }
        let text = statement.sql.map(|sql| {
            self.text_bytes += sql.len();
            text.unwrap_or_else(|| {
                self.texts.push(Text { sql: sql.to_vec(), context: statement.context.cloned() });
                self.texts.len() as u32 - 1
            })
        });
        self.rows.push(Row { commit, number, table, text, effect });
    }

    /// There must be at least one row.
    pub(crate) fn write(self, staging: &Staging) -> Result<CommitLogFile> {
        let columns = self.commit_columns()?.into_iter().chain(self.statement_columns()?).chain(self.origins_column());
        let (fields, arrays) = columns.map(|(id, name, array)| (id.field(name.into(), &array), array)).unzip();
        let mut gtids = GtidSet::default();
        self.commits.iter().filter_map(|commit| commit.gtid).for_each(|gtid| gtids.insert(gtid));
        Ok(CommitLogFile {
            file: write(ObjectKind::CommitLog, (fields, arrays), None, staging)?,
            rows: self.rows.len() as u64,
            first: self.commits[0].stamp,
            first_statement: self.rows[0].number,
            last: self.commits[self.commits.len() - 1].stamp,
            max_time_micros: self.commits.iter().map(|commit| commit.time_micros).max().unwrap_or_default(),
            gtids,
            opening: Default::default(),
        })
    }

    fn origins_column(&self) -> Option<(FieldId, &'static str, ArrayRef)> {
        self.commits.iter().find(|commit| !commit.origins.is_empty())?;
        let (mut bytes, mut last) = (Vec::new(), None);
        let offsets = OffsetBuffer::from_lengths(self.rows.iter().map(|row| {
            let is_first = last.replace(row.commit) != Some(row.commit);
            let origins = if is_first { &self.commits[row.commit as usize].origins[..] } else { &[] };
            for Origin { shard, stamp, shift, through } in origins {
                let words = [u64::from(shard.0) | u64::from(*shift) << 32, stamp.0, through.0];
                bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
            }
            origins.len() * ORIGIN_BYTES
        }));
        Some((ORIGINS, "origins", Arc::new(BinaryArray::new(offsets, bytes.into(), None))))
    }

    fn commit_columns(&self) -> Result<Vec<(FieldId, &'static str, ArrayRef)>> {
        let commits = || self.rows.iter().map(|row| &self.commits[row.commit as usize]);
        let mut origins = Interner::<GtidOrigin>::default();
        let origin_of: Vec<_> =
            self.commits.iter().map(|commit| commit.gtid.map(|gtid| origins.number(&gtid.origin))).collect();
        let origin_numbers = self.rows.iter().map(|row| origin_of[row.commit as usize]).collect();
        let outcomes = commits().map(|commit| Some(&commit.outcome).filter(|outcome| **outcome != Outcome::Committed));
        let times = TimestampMicrosecondArray::from_iter_values(commits().map(|commit| commit.time_micros));
        Ok(vec![
            (STAMP, "stamp", Arc::new(UInt64Array::from_iter_values(commits().map(|commit| commit.stamp.0)))),
            (
                SIZE_BYTES,
                "size_bytes",
                Arc::new(UInt64Array::from_iter_values(commits().map(|commit| commit.size_bytes))),
            ),
            (TIME, "time", Arc::new(times.with_timezone_utc())),
            (GTID_ORIGIN, "gtid_origin", origins.column(&origin_numbers, GtidOrigin::to_string)?),
            (
                GTID_NUMBER,
                "gtid_number",
                Arc::new(commits().map(|commit| Some(commit.gtid?.number)).collect::<UInt64Array>()),
            ),
            (THREAD, "thread", Arc::new(UInt32Array::from_iter_values(commits().map(|commit| commit.thread)))),
            (OUTCOME, "outcome", json_column(outcomes)?),
        ])
    }

    fn statement_columns(&self) -> Result<Vec<(FieldId, &'static str, ArrayRef)>> {
        let rows = || self.rows.iter();
        let tables = rows().map(|row| row.table).collect();
        let texts = || rows().map(|row| Some(&self.texts[row.text? as usize]));
        let mut masks = Vec::new();
        let mask_offsets = OffsetBuffer::from_lengths(rows().map(|row| {
            let start = masks.len();
            row.effect.changed.write_le_bytes(&mut masks);
            masks.len() - start
        }));
        Ok(vec![
            (STATEMENT, "statement", Arc::new(UInt32Array::from_iter_values(rows().map(|row| row.number)))),
            (KIND, "kind", Arc::new(UInt8Array::from_iter_values(rows().map(|row| row.effect.kind as u8)))),
            (DATABASE, "database", self.tables.column(&tables, |name| name.database.clone())?),
            (TABLE, "table", self.tables.column(&tables, |name| name.table.clone())?),
            (ROW_COUNT, "row_count", Arc::new(rows().map(|row| row.effect.rows).collect::<UInt64Array>())),
            (CHANGED, "changed", Arc::new(BinaryArray::new(mask_offsets, masks.into(), None))),
            (
                MAY_CASCADE,
                "may_cascade",
                Arc::new(BooleanArray::from(rows().map(|row| row.effect.may_cascade).collect::<Vec<_>>())),
            ),
            (SQL, "sql", Arc::new(texts().map(|text| Some(&text?.sql)).collect::<BinaryViewArray>())),
            (CONTEXT, "context", json_column(texts().map(|text| text?.context.as_ref()))?),
        ])
    }
}

fn json_column<'a, T: Serialize + 'a>(values: impl Iterator<Item = Option<&'a T>>) -> Result<ArrayRef> {
    let texts = values.map(|value| value.map(serde_json::to_string).transpose());
    Ok(Arc::new(texts.collect::<Result<StringViewArray, _>>().doing(|| "encoding the commit log")?))
}

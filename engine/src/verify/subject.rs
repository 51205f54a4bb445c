//! A table whose rows are being compared: which columns count, and the archive's versions of them.

use std::ops::{Range, RangeInclusive};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use rowback_formats::checksum::row_expression;
use rowback_formats::ddl::quote_table;
use rowback_formats::{Cells, Column, ColumnId, Value};

use super::witness::Placed;
use super::{Condition, OrSetback, Picker, TableComparison};
use crate::key::{KeyRange, cells};
use crate::server::{Chunk, KeyOrder};
use crate::{Archive, Error, Result, ScanColumn, ScanRequest, Stamp, Table, Versions};

pub(super) const OVERTAKEN: &str = "DDL or a new snapshot kept changing it while it was being compared";

pub(super) struct Subject {
    /// At the earliest point at which it is compared.
    pub table: Table,
    /// The columns that the archive knows. The lists below are places in this one.
    pub read: Vec<Column>,
    pub compared: Vec<usize>,
    pub key: Option<Vec<usize>>,
    pub order: KeyOrder,
    condition: Option<(Condition, Vec<usize>)>,
    /// About what the server holds for a row.
    pub row_bytes: u64,
}

/// One version of a row.
pub(super) struct Version<'a> {
    cells: &'a [Cells<'a>],
    row: usize,
    pub life: Range<Stamp>,
    /// Whether it meets the condition.
    pub is_picked: bool,
}

impl<'a> Version<'a> {
    #[inline]
    pub(super) fn value(&self, place: usize) -> Value<'a> {
        self.cells[place].get(self.row)
    }
}

impl Subject {
    /// Notes in `report` what it leaves out.
    pub(super) fn new(table: Table, picker: &dyn Picker, row_bytes: u64, report: &mut TableComparison) -> Result<Self> {
        let (def, era, key) = (table.def().clone(), table.last_era(), table.key().unwrap_or_default());
        let (mut read, mut compared) = (Vec::new(), Vec::new());
        for column in &def.columns {
            let is_computed = column.is_period_bound() || column.generated.as_ref().is_some_and(|it| !it.stored);
            let is_known = !column.excluded && table.knows_column(column.id);
            let reason = match () {
                _ if is_known && key.contains(&column.id) && !column.is_period_bound() => None,
                _ if is_computed => continue,
                _ if column.excluded => Some("kept out of the archive"),
                _ if !is_known => Some("not known to the archive"),
                _ if era.inexact_columns.contains(&column.id) => Some("a dump may have altered its values"),
                _ => picker.ignores(table.name(), &column.name).then_some("ignored"),
            };
            report.left_out.extend(reason.map(|reason| format!("{} ({reason})", column.name)));
            report.scope.extend(reason.map(|_| format!("without {}", column.name)));
            compared.extend(reason.is_none().then_some(read.len()));
            read.extend(is_known.then(|| Column { unsure_labels: Vec::new(), ..column.clone() }));
        }
        report.left_out.extend(def.versioned.then(|| "the server's own history of its rows".into()));
        let place = |id: ColumnId| read.iter().position(|column| column.id == id);
        let key: Option<Vec<_>> = table.key().and_then(|key| key.iter().copied().map(place).collect());
        let order = KeyOrder::of_index(&key.iter().flatten().map(|place| &read[*place]).collect_vec());
        let condition = picker.condition(&table)?.map(|condition| {
            report.scope.push(format!("where {}", condition.sql.replace('\n', "")));
            let inputs = condition.filter.columns().iter().map(|position| &def.columns[*position]).map(|column| {
                let problem = "which the archive does not store";
                place(column.id)
                    .ok_or_else(|| Error::Usage(format!("--where reads {}.{}, {problem}", table.name(), column.name)))
            });
            inputs.try_collect().map(|inputs| (condition.clone(), inputs))
        });
        Ok(Self { condition: condition.transpose()?, table, read, compared, key, order, row_bytes })
    }

    /// The columns that tell rows apart.
    pub(super) fn identity(&self) -> &[usize] {
        self.key.as_ref().unwrap_or(&self.compared)
    }

    pub(super) fn columns(&self, places: &[usize]) -> Vec<&Column> {
        places.iter().map(|place| &self.read[*place]).collect()
    }

    /// About what a row that differs takes in memory: both sides' values and their texts.
    pub(super) fn difference_bytes(&self) -> u64 {
        4 * self.row_bytes + 128 * self.table.def().columns.len() as u64
    }

    /// What a row's bucket is, of so many.
    pub(super) fn bucket_sql(&self, buckets: u32) -> String {
        format!("{} % {buckets}", row_expression(&self.columns(self.identity())))
    }

    pub(super) fn condition_sql(&self) -> &str {
        self.condition.as_ref().map_or("TRUE", |(condition, _)| &condition.sql)
    }

    /// From `FROM` on.
    pub(super) fn rows_sql(&self, chunk: &Chunk) -> Result<String> {
        Ok(format!("FROM {} WHERE {}", quote_table(self.table.name()), self.order.condition(chunk)?))
    }

    /// The part of a window that is not before the table's point.
    pub(super) fn clamp(&self, stamps: &RangeInclusive<Stamp>) -> RangeInclusive<Stamp> {
        self.table.point().max(*stamps.start())..=self.table.point().max(*stamps.end())
    }

    /// Hands `take` each version that some point of the window has, or says why the table is no longer the same there.
    pub(super) fn versions(
        &self,
        archive: &Archive,
        Placed { source, stamps }: &Placed,
        keys: &KeyRange,
        mut take: impl FnMut(Version<'_>) -> Result<()>,
    ) -> Result<OrSetback<()>> {
        let (first, last) = self.clamp(stamps).into_inner();
        let table = match source.table(self.table.name(), last) {
            Ok(table) if table.continues(&self.table) => table.since(first),
            Ok(_) | Err(Error::NoSuchTable { .. } | Error::Input(_)) => return Ok(Err(OVERTAKEN.into())),
            Err(Error::Unknown(unknown)) => return Ok(Err(unknown.cause)),
            Err(fault) => return Err(fault),
        };
        let (versions, bounds) = if first == last {
            (Versions::Alive, &[][..])
        } else {
            (Versions::During, &[ScanColumn::From, ScanColumn::To][..])
        };
        let columns =
            self.read.iter().map(|column| ScanColumn::Value(column.id)).chain(bounds.iter().copied()).collect();
        for unit in table.plan_as_stored(&ScanRequest { versions, columns, ..ScanRequest::default() }, keys)?.units {
            for batch in archive.read(&unit, None) {
                self.visit(&batch?, &mut take)?;
            }
        }
        Ok(Ok(()))
    }

    fn visit(&self, batch: &RecordBatch, take: &mut impl FnMut(Version<'_>) -> Result<()>) -> Result<()> {
        let (values, bounds) = batch.columns().split_at(self.read.len());
        let cells: Vec<_> = values.iter().map(cells).try_collect()?;
        let bounds = bounds.iter().map(|stamps| stamps.as_primitive::<UInt64Type>().values()).collect_vec();
        let picked =
            self.condition.as_ref().map(|(it, inputs)| it.filter.evaluate(&batch.project(inputs)?)).transpose()?;
        let picked = picked.map(|picked| picked.iter().map(|truth| truth == Some(true)).collect_vec());
        (0..batch.num_rows()).try_for_each(|row| {
            let life =
                if let [from, to] = &bounds[..] { Stamp(from[row])..Stamp(to[row]) } else { Stamp::ZERO..Stamp::OPEN };
            take(Version { cells: &cells, row, life, is_picked: picked.as_ref().is_none_or(|picked| picked[row]) })
        })
    }
}

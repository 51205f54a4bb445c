//! Turning a base into an earlier one, by the old values of the changes that led to it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{UInt8Type, UInt64Type};
use itertools::Itertools;
use rowback_formats::Column;
use rowback_formats::binlog::{ColumnMask, Operation};

use super::Reach;
use crate::catalog::{Cause, Era, EraFiles, EraId, Run};
use crate::files::{FieldId, KeyedRows, SortedFile, cut_by_size, merge_range};
use crate::ingest::TableWriter;
use crate::ingest::walk::Walk;
use crate::key::KeyRange;
use crate::scan::{EraScan, Output, Sight};
use crate::store::Staging;
use crate::work::Jobs;
use crate::{Archive, Result, ScanUnit, Stamp};

const DRIFT: &str = "the log does not lead to its snapshot, so a write may have bypassed the log";

/// What the jobs of one table share.
struct Reversal {
    archive: Archive,
    staging: Staging,
    era: Era,
    /// Those of the earlier base, and those that runs can have.
    columns: Vec<Column>,
    all_columns: Vec<Column>,
    runs: Vec<Run>,
    /// Whether the runs have changes from before a barrier, and so must be written again.
    is_trimmed: bool,
    /// The later base.
    later: Option<(EraScan, EraFiles)>,
}

impl Walk<'_> {
    pub(super) fn reverse(&mut self, reach: &mut Reach, until: Stamp) -> Result<()> {
        let (draft, from) = (&mut self.pipeline.timeline.draft, reach.era.from);
        let is_stretched = !reach.is_changed && reach.anchor.is_none_or(|anchor| from <= draft[anchor].from);
        if let Some(anchor) = reach.anchor.filter(|_| is_stretched) {
            reach.rows = self.count_at(anchor, until)?;
            return Ok(());
        }
        let Some(def) = reach.era.shapes[0].def.clone().filter(|_| from < until && !is_stretched) else {
            return Ok(());
        };
        let runs = if reach.is_changed { std::mem::take(&mut draft.new_files(reach.era.id).runs) } else { Vec::new() };
        let outputs = [Output::Key].into_iter().chain(def.columns.iter().map(Output::stored)).collect();
        let scan = EraScan::new(&reach.era.identity, Sight::alive_at(until), outputs, &[]).ordered(true);
        let later = reach.anchor.map(|anchor| draft.files(anchor)).transpose()?.map(|files| (scan, files));
        let tiles =
            later.iter().flat_map(|(_, files)| &files.tiles).filter(|tile| (tile.from..tile.until).contains(&until));
        let cuts = cut_by_size(runs.iter().map(AsRef::as_ref), &KeyRange::default(), self.archive.budget().file_bytes);
        let bounds = tiles.map(|tile| tile.keys.from.clone()).chain(cuts.into_iter().map(|range| range.from));
        let ranges = KeyRange::default().cut(bounds.sorted().dedup());
        let reversal = Arc::new(Reversal {
            archive: self.archive.clone(),
            staging: self.staging.clone(),
            columns: def.columns.clone(),
            all_columns: reach.era.all_columns(),
            is_trimmed: runs.iter().any(|run| run.first <= from),
            era: reach.era.clone(),
            runs,
            later,
        });
        let worker = reversal.clone();
        let (pieces, trimmed): (Vec<_>, Vec<_>) =
            Jobs::map(self.archive.budget(), ranges, move |range| worker.reverse(&range))?.into_iter().unzip();
        let writer = TableWriter::new(reach.name(), &def, reach.era.identity.clone(), &self.staging);
        reach.files.tiles = writer.finish(&self.archive, pieces.into_iter().flatten().collect())?.tiles;
        reach.files.runs =
            if reversal.is_trimmed { trimmed.into_iter().flatten().collect() } else { reversal.runs.clone() };
        self.audit_reach(reach, until)
    }

    fn count_at(&mut self, era: EraId, stamp: Stamp) -> Result<u64> {
        let units = self.units_at(era, stamp, Vec::new())?;
        units
            .iter()
            .flat_map(|unit| unit.read(self.archive.files(), None))
            .fold_ok(0, |rows, it| rows + it.num_rows() as u64)
    }

    /// The changes must lead from the earlier base to the later.
    fn audit_reach(&mut self, reach: &mut Reach, until: Stamp) -> Result<()> {
        let (draft, Some(anchor)) = (&mut self.pipeline.timeline.draft, reach.anchor) else { return Ok(()) };
        let trial = draft.add_era(|id| Era { id, ..reach.era.clone() });
        draft.new_files(trial).clone_from(&reach.files);
        if !reach.files.runs.is_empty() && self.compare([trial, anchor], until)?.is_none() {
            reach.stop_at(until, || Cause::Base(DRIFT.into()));
        }
        Ok(())
    }
}

impl Reversal {
    /// One range of the earlier base, and its run if that is written again.
    fn reverse(&self, range: &KeyRange) -> Result<(Option<SortedFile>, Option<Run>)> {
        let runs =
            self.runs.iter().filter(|run| run.sorted.keys.overlaps(range)).map(|run| run.sorted.file).collect_vec();
        let changes = merge_range(self.archive.files(), &runs, range, &self.all_columns)?;
        let changes = changes.map(|changes| self.after_barrier(changes)).transpose()?.filter(|it| it.len() > 0);
        let run = changes.as_ref().filter(|_| self.is_trimmed).map(|it| it.write_run(&self.all_columns, &self.staging));
        let rows = match (self.later_rows(range)?, &changes) {
            (later, None) => later,
            (later, Some(changes)) => {
                let order = self.survivors(later.as_ref().map(|rows| &rows.keys), changes)?;
                let parts = [self.old_rows(changes)?].into_iter().chain(later).collect_vec();
                Some(KeyedRows::gather(&parts, &self.columns, &order)?)
            }
        };
        let piece = rows.filter(|rows| rows.len() > 0).map(|rows| rows.write_base(&self.columns, &self.staging));
        Ok((piece.transpose()?, run.transpose()?))
    }

    fn after_barrier(&self, changes: KeyedRows) -> Result<KeyedRows> {
        let stamps = changes.field(FieldId::STAMP)?.as_primitive::<UInt64Type>();
        match self.is_trimmed {
            true => changes.filter(&BooleanArray::from_unary(stamps, |stamp| stamp > self.era.from.0)),
            false => Ok(changes),
        }
    }

    fn later_rows(&self, range: &KeyRange) -> Result<Option<KeyedRows>> {
        let Some((scan, files)) = &self.later else { return Ok(None) };
        let units = scan.clone().within(range).plan(files, self.archive.budget().file_bytes);
        let read = |unit: &ScanUnit| {
            let batch = unit.read_whole(self.archive.files())?;
            Ok(KeyedRows::new(batch.column(0).as_binary().clone(), &self.columns, batch.columns()[1..].iter().cloned()))
        };
        let parts: Vec<_> = units.iter().map(read).collect::<Result<_>>()?;
        (!parts.is_empty()).then(|| KeyedRows::sorted(&parts, &self.columns)).transpose()
    }

    /// The row that each change found.
    fn old_rows(&self, changes: &KeyedRows) -> Result<KeyedRows> {
        let stamps = changes.field(FieldId::STAMP)?.as_primitive::<UInt64Type>().values();
        let masks = changes.field(FieldId::CHANGED)?.as_binary::<i32>();
        let masks = (0..changes.len()).map(|row| ColumnMask::from_le_bytes(masks.value(row))).collect_vec();
        let old = |column: &Column| -> Result<ArrayRef> {
            let values = changes.field(FieldId::value(column.id))?;
            let Some(old) = changes.fields.get(&FieldId::old_value(column.id)) else { return Ok(values.clone()) };
            let is_changed = |(stamp, mask): (&u64, &ColumnMask)| {
                let position = self.era.shape_at(Stamp(*stamp)).def.as_ref().and_then(|def| def.position(column.id));
                Some(position.is_some_and(|position| mask.contains(position)))
            };
            Ok(zip(&stamps.iter().zip(&masks).map(is_changed).collect(), old, values)?)
        };
        Ok(KeyedRows::new(
            changes.keys.clone(),
            &self.columns,
            self.columns.iter().map(old).collect::<Result<Vec<_>>>()?,
        ))
    }

    /// The rows that were there before all changes, in key order: from part 0, the old rows, or part 1, the later base.
    fn survivors(&self, later: Option<&BinaryArray>, changes: &KeyedRows) -> Result<Vec<(usize, usize)>> {
        let numbers = |field| changes.field(field).map(|array| array.as_primitive::<UInt64Type>().values());
        let (stamps, ordinals) = (numbers(FieldId::STAMP)?, numbers(FieldId::ORDINAL)?);
        let operations = changes.field(FieldId::OPERATION)?.as_primitive::<UInt8Type>().values();
        let (based, changed) = (later.into_iter().flat_map(groups), groups(&changes.keys));
        let (mut order, mut own) = (Vec::new(), Vec::new());
        for group in based.merge_join_by(changed, |left, right| left.0.cmp(right.0)) {
            let (based, changed) = group.map_any(|(_, rows)| rows, |(_, rows)| rows).or_default();
            own.clear();
            own.extend(changed);
            own.sort_by_key(|row| (stamps[*row], ordinals[*row], operations[*row]));
            let found = own.iter().find(|row| operations[**row] != Operation::Insert as u8);
            let steps = own.iter().map(|row| match operations[*row] {
                operation if operation == Operation::Insert as u8 => (0, 1),
                operation => (1, isize::from(operation == Operation::Update as u8)),
            });
            // How many copies the changes needed to be there, and how many they added in all.
            let (needed, added) = steps
                .fold((0, 0), |(needed, added), (takes, gives)| (needed.max(takes - added), added - takes + gives));
            let copies = match self.era.identity.is_unique() {
                true if own.is_empty() => based.len(),
                true => usize::from(found == own.first()),
                false => needed.max(based.len() as isize - added).unsigned_abs(),
            };
            let row = found.map(|row| (0, *row)).or(based.clone().next().map(|row| (1, row)));
            order.extend(row.into_iter().cycle().take(copies));
        }
        Ok(order)
    }
}

/// Each key, with its rows.
fn groups(keys: &BinaryArray) -> impl Iterator<Item = (&[u8], std::ops::Range<usize>)> {
    let rows = (0..arrow::array::Array::len(keys)).map(|row| (keys.value(row), row..row + 1));
    rows.coalesce(
        |left, right| if left.0 == right.0 { Ok((left.0, left.1.start..right.1.end)) } else { Err((left, right)) },
    )
}

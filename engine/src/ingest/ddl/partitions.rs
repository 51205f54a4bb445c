//! The rows that an operation on partitions removes or moves, stored as ordinary changes under its statement.

use std::sync::{Arc, OnceLock};

use arrow::array::{BinaryArray, BooleanArray, RecordBatch};
use arrow::error::ArrowError;
use itertools::Itertools;
use rowback_formats::binlog::{Changes, Operation};
use rowback_formats::ddl::{DdlError, PartitionRows};
use rowback_formats::{ColumnId, TableDef, TableName};

use crate::catalog::{Cause, Era, EraId};
use crate::files::KeyedRows;
use crate::ingest::Moment;
use crate::ingest::pipeline::run_rows;
use crate::ingest::timeline::Timeline;
use crate::ingest::walk::Walk;
use crate::key::Identity;
use crate::scan::Output;
use crate::{Ordinal, Result, RowFilter, Stamp};

/// Picks rows for a scan, and keeps the first failure for when the scan is over.
struct Picker {
    rows: PartitionRows,
    positions: Vec<usize>,
    failure: OnceLock<DdlError>,
}

impl Walk<'_> {
    pub(super) fn remove_rows(&mut self, era: EraId, rows: &PartitionRows, moment: Moment) -> Result<()> {
        self.copy_as_changes([era, era], rows, None, Operation::Delete, moment)
    }

    /// `names` are the partitioned table and the one that it exchanges `rows` with.
    pub(super) fn exchange_rows(
        &mut self,
        names: [&TableName; 2],
        rows: &PartitionRows,
        (stamp, ordinal): Moment,
    ) -> Result<()> {
        let all = PartitionRows::all();
        let sides = [(names[0], rows), (names[1], &all)];
        for [(name, own_rows), (giver_name, given_rows)] in [sides, [sides[1], sides[0]]] {
            let giver = self.pipeline.timeline.exact_before(giver_name, stamp);
            let Some([giver, era]) = self.prepare_to_take(giver, [giver_name, name], stamp) else { continue };
            self.remove_rows(era, own_rows, (stamp, ordinal))?;
            // At one ordinal, a row that goes and a row that comes would be an update.
            let arrival = (stamp, Ordinal(ordinal.0 + 1));
            self.copy_as_changes([giver, era], given_rows, Some(own_rows), Operation::Insert, arrival)?;
        }
        Ok(())
    }

    /// Moves `rows` from the first of `names`, which may have ended, to the second.
    pub(super) fn move_rows(
        &mut self,
        giver: Option<EraId>,
        names: [&TableName; 2],
        rows: &PartitionRows,
        moment: Moment,
    ) -> Result<()> {
        if let Some(eras) = self.prepare_to_take(giver, names, moment.0) {
            self.copy_as_changes(eras, rows, None, Operation::Insert, moment)?;
        }
        self.pipeline.timeline.live(names[0]).map_or(Ok(()), |era| self.remove_rows(era, rows, moment))
    }

    /// The eras of a table that gives rows and of one that takes them. That one is halted if they are not known.
    fn prepare_to_take(
        &mut self,
        giver: Option<EraId>,
        [giver_name, name]: [&TableName; 2],
        stamp: Stamp,
    ) -> Option<[EraId; 2]> {
        let timeline = &mut self.pipeline.timeline;
        let era = timeline.live(name)?;
        let taken =
            giver.and_then(|giver| Some((giver, taking_from(&timeline.draft[era], &timeline.draft[giver], stamp)?)));
        let Some((giver, taker)) = taken else {
            timeline.halt(era, stamp, Cause::Ddl(format!("it was given rows of {giver_name}, which are not known")));
            return None;
        };
        timeline.draft[era] = taker;
        Some([giver, era])
    }

    /// Makes a change to `to` of each of the `rows` that `from` had just before. They must all lie in `destination`,
    /// or the bounds would no longer tell where rows are.
    fn copy_as_changes(
        &mut self,
        [from, to]: [EraId; 2],
        rows: &PartitionRows,
        destination: Option<&PartitionRows>,
        operation: Operation,
        (stamp, ordinal): Moment,
    ) -> Result<()> {
        let draft = &self.pipeline.timeline.draft;
        let defs = draft[from].shape_at(stamp.previous()).def.clone().zip(draft[to].last_shape().def.clone());
        let Some((from_def, to_def)) = defs.filter(|_| !draft[to].is_halted_at(stamp)) else { return Ok(()) };
        let (picker, checker) =
            (Arc::new(Picker::new(rows, &from_def)), destination.map(|rows| Picker::new(rows, &to_def)));
        let (identity, files) = (draft[to].identity.clone(), self.archive.files().clone());
        let mut problem = rows
            .columns()
            .iter()
            .find(|column| column.excluded || draft[from].unknown_columns.contains(&column.id))
            .map(|column| format!("the values of {} are not known", column.name));
        for unit in self.units_at(from, stamp.previous(), from_def.columns.iter().map(Output::stored).collect())? {
            for batch in unit.read(&files, Some(picker.clone())) {
                let batch = batch?;
                if let Some(checker) = &checker
                    && checker.evaluate(&batch.project(&checker.positions)?)?.false_count() > 0
                {
                    problem = Some("it was given rows that may belong in another".into());
                }
                let changes = as_changes(&batch, (&to_def, &identity), operation, (stamp, ordinal))?;
                self.pipeline.push_unlogged(to, changes)?;
            }
        }
        if let Some(problem) = problem.or_else(|| picker.failure.get().map(DdlError::to_string)) {
            self.pipeline.timeline.halt(
                to,
                stamp,
                Cause::Ddl(format!("the rows of a partition cannot be told: {problem}")),
            );
        }
        Ok(())
    }
}

impl Timeline {
    /// The era that has the rows of `name` just before `stamp`.
    pub(super) fn exact_before(&self, name: &TableName, stamp: Stamp) -> Option<EraId> {
        let before = stamp.previous();
        let is_exact = |era: &Era| era.exact_from <= before && !era.is_halted_at(before);
        self.visible(name, before).find(|era| is_exact(&self.draft[*era]))
    }
}

/// `taker`, knowing no more of any column than `giver` does. `None` if their rows cannot be keyed alike then.
fn taking_from(taker: &Era, giver: &Era, stamp: Stamp) -> Option<Era> {
    let (own, given) = (taker.last_shape().def.as_ref()?, giver.shape_at(stamp.previous()).def.as_ref()?);
    let stored_types = |def: &TableDef| def.columns.iter().map(|column| column.data_type.arrow_type()).collect_vec();
    let joined = |ours: &[ColumnId], theirs: &[ColumnId]| {
        let pairs = own.columns.iter().zip(&given.columns).filter(|(_, column)| theirs.contains(&column.id));
        ours.iter().copied().chain(pairs.map(|(column, _)| column.id)).unique().collect_vec()
    };
    let withheld = own.columns.iter().zip(&given.columns).filter(|(ours, theirs)| theirs.excluded && !ours.excluded);
    let lacking = giver.unknown_columns.iter().copied().chain(withheld.map(|(_, theirs)| theirs.id)).collect_vec();
    let era = Era {
        unknown_columns: joined(&taker.unknown_columns, &lacking),
        inexact_columns: joined(&taker.inexact_columns, &giver.inexact_columns),
        doubts: [taker.doubts.clone(), giver.doubts_carried_past(stamp)].concat(),
        ..taker.clone()
    };
    let is_keyed_alike = Identity::of(own, &era.unknown_columns, &era.inexact_columns) == era.identity
        && !era.identity.columns().iter().any(|column| era.unknown_columns.contains(column));
    (stored_types(own) == stored_types(given) && is_keyed_alike).then_some(era)
}

fn as_changes(
    batch: &RecordBatch,
    (def, identity): (&TableDef, &Identity),
    operation: Operation,
    (stamp, ordinal): Moment,
) -> Result<KeyedRows> {
    let count = batch.num_rows();
    let changes = Changes {
        values: batch.columns().to_vec(),
        old_values: Vec::new(),
        changed: BinaryArray::from_iter_values(std::iter::repeat_n([], count)),
        row_numbers: Vec::new(),
        operations: vec![operation; count],
    };
    run_rows(def, identity, changes, vec![stamp.0; count], vec![ordinal.0; count])
}

impl Picker {
    fn new(rows: &PartitionRows, def: &TableDef) -> Self {
        let position = |name: &str| def.columns.iter().position(|column| column.name == name);
        let positions = rows.columns().iter().filter_map(|column| position(&column.name)).collect();
        Self { rows: rows.clone(), positions, failure: OnceLock::new() }
    }
}

impl RowFilter for Picker {
    fn columns(&self) -> &[usize] {
        &self.positions
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        Ok(self.rows.test(batch.columns(), batch.num_rows()).unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            vec![false; batch.num_rows()].into()
        }))
    }
}

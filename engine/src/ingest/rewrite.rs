//! Reading an era's rows in the middle of a walk: to compare them with a snapshot's, or to rewrite them for an ALTER.

use std::sync::Arc;

use itertools::{Itertools, izip};
use rowback_formats::Column;
use rowback_formats::ddl::{Context, convert_as_altered, survive_copy};

use super::TableWriter;

use super::walk::Walk;
use crate::catalog::{Cause, Era, EraId};
use crate::key::{Identity, is_float};
use crate::scan::{EraScan, Output, Sight};
use crate::work::Jobs;
use crate::{Error, Result, ScanUnit, Stamp};

/// The same for equal multisets of rows, whatever their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest {
    rows: u64,
    sum_of_hashes: u128,
}

impl Walk<'_> {
    /// Writes the base of a derived era.
    pub(super) fn rewrite(&mut self, [from, to]: [EraId; 2], stamp: Stamp, context: Context) -> Result<()> {
        let draft = &self.pipeline.timeline.draft;
        let (old, new) = (draft[from].shape_at(stamp), draft[to].last_shape());
        let Some((old_def, new_def)) = old.def.clone().zip(new.def.clone()) else { return Ok(()) };
        let writer = TableWriter::new(&new.name, &new_def, draft[to].identity.clone(), &self.staging);
        let is_known = |stored: &&Column| !stored.excluded && !draft[to].unknown_columns.contains(&stored.id);
        let sources =
            new_def.columns.iter().map(|column| old_def.column(column.id).filter(is_known).cloned()).collect_vec();
        let output = |(source, column): (&Option<Column>, &Column)| match source {
            Some(source) => Output::stored(source),
            None => Output::Value { stored: None, wanted: Arc::new(column.clone()) },
        };
        let units = self.units_at(from, stamp, sources.iter().zip(&new_def.columns).map(output).collect())?;
        let (files, piece_writer) = (self.archive.files().clone(), writer.clone());
        let pieces = Jobs::map(self.archive.budget(), units, move |unit| {
            let batch = unit.read_whole(&files)?;
            let converted = izip!(batch.columns(), &sources, &new_def.columns).map(|(values, source, column)| {
                let Some(source) = source else { return Ok(values.clone()) };
                convert_as_altered(values, source, column, &context).map_err(|error| Error::Input(error.to_string()))
            });
            piece_writer.write(converted.try_collect()?)
        });
        let timeline = &mut self.pipeline.timeline;
        match pieces.and_then(|pieces| writer.finish(&self.archive, pieces.into_iter().flatten().collect())) {
            Ok(rows) => timeline.draft.new_files(to).tiles = rows.tiles,
            Err(Error::Unknown(unknown)) => {
                timeline.halt(to, stamp, Cause::Ddl(format!("an ALTER changed values: {}", unknown.cause)))
            }
            Err(Error::Input(problem)) => timeline.halt(to, stamp, Cause::Ddl(format!("after an ALTER, {problem}"))),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Halts an era if an `ALTER` may have made zero dates of some in these columns.
    pub(super) fn check_dates(
        &mut self,
        id: EraId,
        mut columns: Vec<Column>,
        stamp: Stamp,
        context: Context,
    ) -> Result<()> {
        let era = &self.pipeline.timeline.draft[id];
        columns.retain(|column| !column.excluded && !era.unknown_columns.contains(&column.id));
        if columns.is_empty() || era.is_halted_at(stamp) {
            return Ok(());
        }
        let units = self.units_at(id, stamp, columns.iter().map(Output::stored).collect())?;
        let (files, columns) = (self.archive.files().clone(), Arc::<[Column]>::from(columns));
        let harmed = Jobs::map(self.archive.budget(), units, move |unit| {
            let batch = unit.read_whole(&files)?;
            let harmed = batch.columns().iter().zip(&*columns).find(|(dates, it)| !survive_copy(dates, it, &context));
            Ok(harmed.map(|(_, column)| column.name.clone()))
        })?;
        if let Some(name) = harmed.into_iter().flatten().next() {
            let why = format!(
                "column `{name}` held a date that the sql_mode of an ALTER forbids, which becomes zero if the table is copied"
            );
            self.pipeline.timeline.halt(id, stamp, Cause::Ddl(why));
        }
        Ok(())
    }

    /// The number of rows, if two eras hold the same ones at `stamp` as far as both know them.
    pub(super) fn compare(&mut self, eras: [EraId; 2], stamp: Stamp) -> Result<Option<u64>> {
        let [left, right] = eras.map(|era| &self.pipeline.timeline.draft[era]);
        let Some((left_def, right_def)) = left.shape_at(stamp).def.clone().zip(right.shape_at(stamp).def.clone())
        else {
            return Ok(None);
        };
        let pairs = || left_def.columns.iter().zip(&right_def.columns);
        let alike = |(left, right): (&Column, &Column)| {
            left.name == right.name && left.data_type.arrow_type() == right.data_type.arrow_type()
        };
        if left_def.columns.len() != right_def.columns.len() || !pairs().all(alike) {
            return Ok(None);
        }
        let knows = |era: &Era, column: &Column| {
            !column.excluded
                && !era.unknown_columns.contains(&column.id)
                && (is_float(column) || !era.inexact_columns.contains(&column.id))
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = pairs()
            .filter(|(ours, theirs)| knows(left, ours) && knows(right, theirs))
            .map(|(a, b)| (a.clone(), b.clone()))
            .unzip();
        let (ours, theirs) = (self.digest(eras[0], stamp, ours)?, self.digest(eras[1], stamp, theirs)?);
        Ok((ours == theirs).then_some(ours.rows))
    }

    fn digest(&mut self, era: EraId, stamp: Stamp, columns: Vec<Column>) -> Result<Digest> {
        let units = self.units_at(era, stamp, columns.iter().map(Output::stored).collect())?;
        let rounded = columns.iter().filter(|column| is_float(column)).map(|column| column.id).collect();
        let hash = Identity::Row { columns: columns.iter().map(|column| column.id).collect(), rounded };
        let (files, columns) = (self.archive.files().clone(), Arc::<[Column]>::from(columns));
        let digests = Jobs::map(self.archive.budget(), units, move |unit| {
            unit.read(&files, None)
                .map(|batch| {
                    let batch = batch?;
                    let hashes = hash.keys(&columns, batch.columns())?;
                    let hashes = hashes.value_data().as_chunks().0.iter().map(|hash| u128::from_be_bytes(*hash));
                    Ok(Digest { rows: batch.num_rows() as u64, sum_of_hashes: hashes.fold(0, u128::wrapping_add) })
                })
                .fold_ok(Digest::default(), Digest::plus)
        })?;
        Ok(digests.into_iter().fold(Digest::default(), Digest::plus))
    }

    pub(super) fn units_at(&mut self, era: EraId, stamp: Stamp, outputs: Vec<Output>) -> Result<Vec<ScanUnit>> {
        self.pipeline.flush_era(era)?;
        self.staging.flush()?;
        let draft = &self.pipeline.timeline.draft;
        let scan = EraScan::new(&draft[era].identity, Sight::alive_at(stamp), outputs, &[]).ordered(true);
        Ok(scan.plan(&draft.files(era)?, self.archive.budget().file_bytes))
    }
}

impl Digest {
    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum_of_hashes: self.sum_of_hashes.wrapping_add(other.sum_of_hashes) }
    }
}

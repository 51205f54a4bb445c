//! Comparing two eras' rows in the middle of a walk.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::Column;

use super::Walk;
use crate::catalog::{Era, EraId};
use crate::key::{Identity, is_float};
use crate::scan::Output;
use crate::work::Jobs;
use crate::{Result, Stamp};

/// The same for equal multisets of rows, whatever their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest {
    rows: u64,
    sum_of_hashes: u128,
}

impl Walk<'_> {
    /// The number of rows, if two eras hold the same ones at `stamp` as far as both know them.
    pub(in crate::ingest) fn compare(&mut self, eras: [EraId; 2], stamp: Stamp) -> Result<Option<u64>> {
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
}

impl Digest {
    fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum_of_hashes: self.sum_of_hashes.wrapping_add(other.sum_of_hashes) }
    }
}

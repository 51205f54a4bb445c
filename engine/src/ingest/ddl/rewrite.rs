//! What an ALTER does to the rows that an era has: it converts them into a new base, or may have harmed their dates.

use std::sync::Arc;

use itertools::{Itertools, izip};
use rowback_formats::Column;
use rowback_formats::ddl::{Context, convert_as_altered, survive_copy};

use crate::ingest::TableWriter;
use crate::ingest::walk::Walk;

use crate::catalog::{Cause, EraId};
use crate::scan::Output;
use crate::work::Jobs;
use crate::{Error, Result, Stamp};

impl Walk<'_> {
    /// Writes the base of a derived era.
    pub(in crate::ingest) fn rewrite(&mut self, [from, to]: [EraId; 2], stamp: Stamp, context: Context) -> Result<()> {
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
}

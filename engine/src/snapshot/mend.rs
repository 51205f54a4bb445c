//! Mending a table in which a comparison found a few rows wrong: the server gives only their ranges of keys, and the
//! archive all other rows.

use std::ops::Bound;
use std::time::Duration;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use rowback_formats::{Position, TableDef, TableName};

use super::Snapshot;
use super::read::{Range, writer};
use super::survey::{self, unless_overtaken};
use crate::catalog::Era;
use crate::files::SortedFile;
use crate::ingest::{Capture, CapturedTable, TableWriter};
use crate::key::KeyRange;
use crate::scan::{EraScan, Output, Sight};
use crate::server::{Chunk, KeyOrder, window};
use crate::work::Jobs;
use crate::{Error, Result, Source, Stamp};

const POLL: Duration = Duration::from_millis(50);

impl Snapshot<'_> {
    /// `None` if all of the table has to be read. A follower must be storing the log meanwhile.
    pub(crate) fn mend(&mut self, source: Option<&str>, name: &TableName) -> Result<Option<Capture>> {
        let opening = self.open_window()?;
        let (source, stamp) = self.stored_up_to(source, &opening.position)?;
        let Ok(table) = source.table(name, stamp) else { return Ok(None) };
        let (era, mut session) = (table.last_era(), self.reading().connect()?);
        let listed = survey::list_named(&mut session, std::slice::from_ref(name))?;
        let Ok(mut def) = unless_overtaken(survey::define(&mut session, &self.server, &listed[0]))? else {
            return Ok(None);
        };
        self.wanted.exclusions.mark(name, &mut def);
        let order = KeyOrder::of_archive(&table.key_columns());
        let Some(chunks) = doubted_chunks(era, &order).filter(|_| has_same_rows(table.def(), &def)) else {
            return Ok(None);
        };
        let (writer, piece_bytes) = (writer(name, &def, self.staging), self.archive.budget().file_bytes);
        let condition =
            chunks.iter().map(|chunk| order.condition(chunk)).process_results(|mut all| all.join(" OR "))?;
        let range = Range { name: name.clone(), def: def.clone(), condition, estimated_bytes: 0 };
        let read = range.read(&mut session, self.staging, piece_bytes, (&self.throttle, self.progress))?;
        let Ok(mut pieces) = read else { return Ok(None) };
        let closing = window::close(&mut self.session, &self.server)?;
        let read_rows: u64 = pieces.iter().map(|piece| piece.rows).sum();
        tracing::info!(table = %name, rows = read_rows, "read the suspect ranges");
        pieces.extend(self.copy_others(&source, (era, stamp), chunks.iter().map(Chunk::keys).collect(), &writer)?);
        let rows = Ok(writer.finish(self.archive, pieces)?);
        let (unknown_columns, inexact_columns) = Default::default();
        let tables = vec![CapturedTable { name: name.clone(), def: Some(def), unknown_columns, inexact_columns, rows }];
        let left_out = self.ancestors_of(&tables);
        Ok(Some(Capture { left_out, is_mend: true, ..self.capture(opening, closing, tables) }))
    }

    fn stored_up_to(&self, source: Option<&str>, position: &Position) -> Result<(Source, Stamp)> {
        loop {
            let source = self.archive.source(source)?;
            let stamp = source.stamp_of(position).ok_or_else(|| Error::Input("the source has another log".into()))?;
            if stamp <= source.latest() {
                return Ok((source, stamp));
            }
            self.archive.stop().sleep(POLL)?;
        }
    }

    /// The rows at the window's opening, which its replay brings forward like the server's.
    fn copy_others(
        &self,
        source: &Source,
        (era, stamp): (&Era, Stamp),
        ranges: Vec<KeyRange>,
        writer: &TableWriter,
    ) -> Result<Vec<SortedFile>> {
        let columns = era.shape_at(stamp).def.iter().flat_map(|def| &def.columns);
        let outputs = [Output::Key].into_iter().chain(columns.map(Output::stored)).collect();
        let files = self.archive.index().era_files(source.record().id, era.id)?;
        let units = EraScan::new(&era.identity, Sight::alive_at(stamp), outputs, &[]).ordered(true);
        let (reader, writer) = (self.archive.files().clone(), writer.clone());
        let pieces =
            Jobs::map(self.archive.budget(), units.plan(&files, self.archive.budget().file_bytes), move |unit| {
                let rows = unit.read_whole(&reader)?;
                let keys = rows.column(0).as_binary::<i32>();
                let is_kept = BooleanArray::from_unary(keys, |key| !ranges.iter().any(|range| range.contains(key)));
                writer.write(filter_record_batch(&rows, &is_kept)?.columns()[1..].to_vec())
            })?;
        Ok(pieces.into_iter().flatten().collect())
    }
}

/// `None` unless all that is not known of the era lies in ranges that the server can be asked for.
fn doubted_chunks(era: &Era, order: &KeyOrder) -> Option<Vec<Chunk>> {
    let chunk = |keys: &KeyRange| {
        Some(Chunk {
            from: Some(order.prefix_of(&keys.from)?),
            to: Bound::Included(order.prefix_of(keys.to.as_ref()?)?),
        })
    };
    let open = era.doubts.iter().filter(|doubt| doubt.until == Stamp::OPEN);
    let chunks: Vec<_> = open.map(|doubt| chunk(&doubt.keys).filter(|_| doubt.is_surveyed)).collect::<Option<_>>()?;
    (era.unknown_columns.is_empty() && era.inexact_columns.is_empty() && !chunks.is_empty()).then_some(chunks)
}

fn has_same_rows(ours: &TableDef, theirs: &TableDef) -> bool {
    let layout = |def: &TableDef| {
        let key = def.key_columns().map(|key| key.iter().map(|id| def.position(*id)).collect_vec());
        (key, def.columns.iter().map(|it| (it.name.clone(), it.data_type.clone(), it.excluded)).collect_vec())
    };
    layout(ours) == layout(theirs)
}

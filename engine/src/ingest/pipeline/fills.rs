//! Learning what an ALTER filled a column with, where only its time zone was missing.
//!
//! All the rows of that time got one value, so the old image of any of them shows it. It can be set late because no file
//! holds it: a column that a file lacks is filled when it is read.

use std::collections::HashSet;
use std::sync::Arc;

use rowback_formats::binlog::{Logged, RowsEvent, decode_partial};
use rowback_formats::{ColumnId, Value};

use super::Pipeline;
use super::chunk::Target;
use crate::Result;
use crate::ingest::resolve::{RowId, id_of_image};

/// After so many new rows and no change to an old one, the search ends.
const MAX_NEW_ROWS: usize = 1 << 20;

/// The columns of one era whose fills are looked for.
#[derive(Default)]
pub(in crate::ingest) struct UnseenFills {
    pub columns: Vec<ColumnId>,
    /// The rows written since, whose values are their own.
    new_rows: HashSet<RowId>,
}

enum Sighting {
    NotYet,
    /// The image of a row from before the ALTER.
    Old(Vec<Logged>),
    Never,
}

impl Pipeline {
    /// Call it before the event is pushed.
    pub(super) fn look_for_fills(&mut self, target: &Target, event: &RowsEvent) -> Result<()> {
        let Some(unseen) = self.timeline.unseen_fills.get_mut(&target.era) else { return Ok(()) };
        let image = match unseen.look(target, event)? {
            Sighting::NotYet => return Ok(()),
            Sighting::Old(image) => image,
            Sighting::Never => Vec::new(),
        };
        // The resolver may yet load the rows as they are, which ends the search.
        self.drain()?;
        let columns = self.timeline.unseen_fills.remove(&target.era).map(|unseen| unseen.columns);
        for id in columns.unwrap_or_default() {
            if let Some(Logged::Value(value)) = target.def.position(id).and_then(|position| image.get(position)) {
                self.set_fill(target, id, value);
            }
        }
        Ok(())
    }

    fn set_fill(&mut self, target: &Target, id: ColumnId, value: &Value<'static>) {
        let era = &mut self.timeline.draft[target.era];
        era.unknown_columns.retain(|unknown| *unknown != id);
        let defs = era.shapes.iter_mut().filter_map(|shape| shape.def.as_mut());
        for column in defs.flat_map(|def| &mut Arc::make_mut(def).columns).filter(|column| column.id == id) {
            column.fill = Some(value.clone()).filter(|_| !column.excluded);
        }
        self.resolver.forget(target.era);
        self.timeline.generation += 1;
    }
}

impl UnseenFills {
    fn look(&mut self, target: &Target, event: &RowsEvent) -> Result<Sighting> {
        let Ok((rows, _)) = decode_partial(&target.def, &target.plan, event) else { return Ok(Sighting::Never) };
        let (encoder, mut key) = (target.identity.encoder(&target.def.columns)?, Vec::new());
        for row in rows {
            let mut id =
                |image: &[Logged]| if image.is_empty() { Ok(None) } else { id_of_image(&encoder, image, &mut key) };
            let (old, new) = (id(&row.before)?, id(&row.after)?);
            match old {
                Some(old) if !self.new_rows.contains(&old) => return Ok(Sighting::Old(row.before)),
                None if new.is_none() || !row.before.is_empty() => return Ok(Sighting::Never),
                // A partial image may change a part of the key.
                Some(_) if new.is_none() && !row.after.is_empty() => return Ok(Sighting::Never),
                _ => self.new_rows.extend(new),
            }
        }
        Ok(if self.new_rows.len() < MAX_NEW_ROWS { Sighting::NotYet } else { Sighting::Never })
    }
}

//! Turning single changes into the text of a patch, on any thread.

use std::collections::HashMap;
use std::io::Write;

use rowback_formats::binlog::write_image;
use rowback_formats::text::write_literal;
use rowback_formats::{TimeZone, Value};

use super::{Action, Layout, Shape};
use crate::statements::STATEMENT_BYTES;
use crate::{Error, Result};

/// Changes of one shape.
pub(crate) struct Draft {
    pub(super) shape: Shape,
    pub(super) rows: u64,
    /// Lists of values for the two temporary tables, and for each row its two images, each after its length.
    pub(super) texts: [Vec<u8>; 3],
}

pub(crate) struct DraftWriter<'a> {
    layout: &'a Layout,
    drafts: Vec<Draft>,
    /// The drafts that are not full.
    open: HashMap<Shape, usize, foldhash::fast::RandomState>,
    shape: Shape,
}

impl<'a> DraftWriter<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        let shape = Shape { action: Action::Update, columns: Vec::new() };
        Self { layout, drafts: Vec::new(), open: HashMap::default(), shape }
    }

    /// `changed` is for updates. `was` and `back` give the row as it should be now, and as it is to be.
    pub(crate) fn push<'v>(
        &mut self,
        (action, changed): (Action, &[usize]),
        was: impl Fn(usize) -> Value<'v>,
        back: impl Fn(usize) -> Value<'v>,
    ) -> Result<()> {
        self.write(action, changed, "", [&was, &back])
    }

    /// For a table with no key: there should be so many copies of a row, and are to be so many.
    pub(crate) fn push_copies<'v>(&mut self, [now, wanted]: [u64; 2], row: impl Fn(usize) -> Value<'v>) -> Result<()> {
        // No statement can take just some of several rows that are alike, so all go, and some come again.
        let (deletes, inserts) = match now.checked_sub(wanted) {
            Some(1..) if !self.layout.sends_events => (1, wanted),
            Some(fewer) => (fewer, 0),
            None => (0, wanted - now),
        };
        let counts = format!(",{now},{wanted}");
        (0..deletes).try_for_each(|_| self.write(Action::Delete, &[], &counts, [&row, &row]))?;
        (0..inserts).try_for_each(|_| self.write(Action::Insert, &[], &counts, [&row, &row]))
    }

    pub(crate) fn finish(self) -> Vec<Draft> {
        self.drafts
    }

    fn write<'v>(
        &mut self,
        action: Action,
        changed: &[usize],
        counts: &str,
        rows: [&dyn Fn(usize) -> Value<'v>; 2],
    ) -> Result<()> {
        let (layout, place) = (self.layout, self.draft_for(action, changed));
        let (Draft { shape, rows: count, texts: [was, back, images] }, def) = (&mut self.drafts[place], &layout.def);
        let sides = [
            (was, rows[0], !matches!(action, Action::Insert | Action::Forgo)),
            (back, rows[1], action != Action::Delete),
        ];
        for (side, (out, row, is_there)) in sides.into_iter().enumerate() {
            let in_column =
                |position: usize, error| Error::Failed(format!("column {}: {error}", def.columns[position].name));
            if is_there {
                out.extend_from_slice(if *count == 0 { b"\n(@s,@n+" } else { b",\n(@s,@n+" });
                write!(out, "{count}{counts}").map_err(Error::Output)?;
                for &position in &shape.columns {
                    out.push(b',');
                    write_literal(out, &row(position), &def.columns[position].data_type, &TimeZone::UTC)
                        .map_err(|error| in_column(position, error))?;
                }
                out.push(b')');
            }
            if layout.sends_events {
                let (start, positions) = (images.len(), if side == 0 { layout.identifying() } else { &shape.columns });
                images.extend([0; 4]);
                write_image(images, def, positions, if is_there { row } else { rows[1 - side] })?;
                let length = (images.len() - start - 4) as u32;
                images[start..start + 4].copy_from_slice(&length.to_le_bytes());
            }
        }
        *count += 1;
        let draft = &self.drafts[place];
        if draft.rows >= layout.batch_rows || draft.texts.iter().any(|text| text.len() >= STATEMENT_BYTES) {
            self.open.remove(&draft.shape);
        }
        Ok(())
    }

    fn draft_for(&mut self, action: Action, changed: &[usize]) -> usize {
        let (Shape { action: own, columns }, layout) = (&mut self.shape, self.layout);
        *own = action;
        columns.clear();
        columns.extend(layout.identifying());
        columns.extend(if matches!(action, Action::Update | Action::Fill { .. }) { changed } else { &layout.written });
        if action == Action::Update {
            columns.extend(layout.groups.iter().filter(|group| group.iter().any(|it| changed.contains(it))).flatten());
        }
        columns.sort_unstable();
        columns.dedup();
        if let Some(place) = self.open.get(&self.shape) {
            return *place;
        }
        self.drafts.push(Draft { shape: self.shape.clone(), rows: 0, texts: Default::default() });
        *self.open.entry(self.shape.clone()).or_insert(self.drafts.len() - 1)
    }
}

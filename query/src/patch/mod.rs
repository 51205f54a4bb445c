//! Guarded changes to the rows of a live server, as one sequence of statements that is printed or run.
//!
//! What each row should be now and what it is to become go into temporary tables first. The server then checks all of
//! them, and the keys and constraints that they bear on, before the first batch changes anything. Each batch checks
//! its own rows again, under lock. A row that is already what it is to become is left alone, so a patch can be repeated
//! or resumed.

mod apply;
mod conflicts;
mod constraints;
mod guards;
mod play;
mod sql;
mod writer;

use std::fs::File;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::binlog::EventWriter;
use rowback_formats::{Flavor, IndexKind, TableDef, TableName};
use serde::Serialize;

pub(crate) use self::apply::Applier;
pub(crate) use self::conflicts::{Conflict, Conflicts};
pub(crate) use self::writer::{Draft, OpWriter};
use crate::{Error, Result};

/// What to do where a row has been changed again since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// Change nothing at all.
    #[default]
    Stop,
    /// Leave that column, or that row, as it is.
    Skip,
    /// Put it back all the same.
    Overwrite,
}

/// What to do about triggers that a change would fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Triggers {
    /// Change nothing, and name them.
    #[default]
    Stop,
    /// Send the table's changes as row events, which fire none. That takes a privilege for `BINLOG` statements.
    Skip,
    /// Let them fire.
    Fire,
}

/// How rows are written to a server that is in use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteOptions {
    /// See [`Triggers`].
    pub triggers: Triggers,
    /// About how many rows one transaction changes.
    pub batch_rows: NonZeroU64,
    /// How fast rows are written.
    pub max_bytes_per_second: Option<NonZeroU64>,
    /// Whether a row that would be left without its parent is a conflict.
    pub checks_foreign_keys: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        let batch_rows = NonZeroU64::MIN.saturating_add(9_999);
        Self { triggers: Triggers::Stop, batch_rows, max_bytes_per_second: None, checks_foreign_keys: true }
    }
}

/// How many rows of one table are to change, in each way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableChanges {
    /// As it is called now.
    pub table: TableName,
    /// Rows that go.
    pub deletes: u64,
    /// Rows that get other values.
    pub updates: u64,
    /// Rows that come.
    pub inserts: u64,
}

pub(crate) struct Patch {
    pub(crate) options: WriteOptions,
    pub(crate) on_conflict: OnConflict,
    /// Statements that come before the rows are checked, and after they are changed.
    pub(crate) ddl: [Vec<String>; 2],
    /// Every table that a foreign key may tie to these.
    pub(crate) definitions: Vec<(TableName, Arc<TableDef>)>,
    /// Whether the server's tables must have just the columns of these definitions.
    pub(crate) needs_same_columns: bool,
    events: EventWriter,
    tables: Vec<TablePatch>,
    spool: File,
    spooled_bytes: u64,
}

/// A table, and what can be written of it. Columns go by their positions.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) name: TableName,
    pub(crate) def: Arc<TableDef>,
    /// `None` if rows are told apart by all of `written`.
    pub(crate) key: Option<Vec<usize>>,
    pub(crate) written: Vec<usize>,
    /// Names and events.
    triggers: Vec<(String, String)>,
    sends_events: bool,
    /// The columns of its constraints, whose values are checked together.
    groups: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Delete,
    Update,
    /// An update that passes over rows that are gone. Unless it is guarded, it takes no value for a conflict.
    Fill {
        is_guarded: bool,
    },
    Insert,
    /// An insert that is skipped, since another row has its key. That row is no parent to its children.
    Forgo,
}

/// Changes that one statement can make.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Shape {
    action: Action,
    /// Those that have values, the key among them, in order.
    columns: Vec<usize>,
}

struct TablePatch {
    layout: Arc<Layout>,
    /// In the names of its temporary tables.
    number: usize,
    shapes: Vec<(Shape, Vec<Chunk>)>,
    places: std::collections::HashMap<Shape, usize>,
    /// Staged apart from the shapes, so that only the check of foreign keys sees them.
    forgone: Vec<(Shape, Chunk)>,
    rows: u64,
}

/// Consecutive changes of one shape.
struct Chunk {
    numbers: Range<u64>,
    /// In the spool: the rows as they should be, the rows as they are to be, and their images.
    bytes: [Range<u64>; 3],
}

impl Patch {
    /// `server_id` is for row events.
    pub(crate) fn new(options: WriteOptions, on_conflict: OnConflict, flavor: Flavor, server_id: u32) -> Result<Self> {
        let time_seconds = chrono::Utc::now().timestamp().try_into().unwrap_or_default();
        Ok(Self {
            options,
            on_conflict,
            ddl: Default::default(),
            definitions: Vec::new(),
            needs_same_columns: true,
            events: EventWriter { flavor, server_id, time_seconds },
            tables: Vec::new(),
            spool: tempfile::tempfile().map_err(spooling)?,
            spooled_bytes: 0,
        })
    }

    /// Begins the next table. `live_triggers` are the server's, where it can be asked.
    pub(crate) fn begin(
        &mut self,
        (name, def): (&TableName, &Arc<TableDef>),
        key: Option<Vec<usize>>,
        written: Vec<usize>,
        live_triggers: Option<Vec<(String, String)>>,
    ) -> Arc<Layout> {
        let known = || def.triggers.iter().map(|trigger| (trigger.name.clone(), trigger.event())).collect();
        // A user without the TRIGGER privilege sees none.
        let triggers = live_triggers.filter(|live| !live.is_empty() || !self.needs_same_columns).unwrap_or_else(known);
        let positions = |ids: &[_]| ids.iter().filter_map(|id| def.position(*id)).collect_vec();
        let unique = def.indexes.iter().filter(|index| index.kind == IndexKind::Unique);
        let mut groups = unique.map(|index| constraints::sources_of_index(def, index)).collect_vec();
        groups.extend(constraints::checks(def).map(|(_, expression)| constraints::sources(def, expression)));
        groups.extend(def.foreign_keys.iter().map(|key| positions(&key.columns)));
        let referring =
            self.definitions.iter().flat_map(|(_, def)| &def.foreign_keys).filter(|key| key.parent == *name);
        groups.extend(referring.map(|key| constraints::referenced(def, key)));
        groups.retain(|group| group.len() > 1 && group.iter().all(|position| written.contains(position)));
        let sends_events = self.options.triggers == Triggers::Skip && !triggers.is_empty();
        let layout =
            Arc::new(Layout { name: name.clone(), def: def.clone(), key, written, triggers, sends_events, groups });
        let (number, shapes, places) = (self.tables.len() + 1, Vec::new(), Default::default());
        self.tables.push(TablePatch { layout: layout.clone(), number, shapes, places, forgone: Vec::new(), rows: 0 });
        layout
    }

    /// To the table that was begun last.
    pub(crate) fn add(&mut self, draft: Draft) -> Result<()> {
        let Some(table) = self.tables.last_mut() else { return Ok(()) };
        let mut bytes = [0..0, 0..0, 0..0];
        for (range, text) in bytes.iter_mut().zip(&draft.texts) {
            self.spool.write_all_at(text, self.spooled_bytes).map_err(spooling)?;
            *range = self.spooled_bytes..self.spooled_bytes + text.len() as u64;
            self.spooled_bytes = range.end;
        }
        let chunk = Chunk { numbers: table.rows..table.rows + draft.rows, bytes };
        table.rows += draft.rows;
        if draft.shape.action == Action::Forgo {
            table.forgone.push((draft.shape, chunk));
            return Ok(());
        }
        let place = *table.places.entry(draft.shape.clone()).or_insert(table.shapes.len());
        table.shapes.extend((place == table.shapes.len()).then(|| (draft.shape, Vec::new())));
        table.shapes[place].1.push(chunk);
        Ok(())
    }

    /// Puts parents before their children, and fails if triggers would fire that may not.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.tables).into_iter().filter(|table| table.rows > 0).collect_vec();
        // What a trigger would change too is then found done.
        waiting.sort_by_key(|table| table.layout.triggers.is_empty());
        while !waiting.is_empty() {
            let awaits = |table: &TablePatch| {
                let parents = table.layout.def.foreign_keys.iter().map(|key| &key.parent);
                parents
                    .filter(|it| **it != table.layout.name)
                    .any(|parent| waiting.iter().any(|it| it.layout.name == *parent))
            };
            self.tables.push(waiting.remove(waiting.iter().position(|table| !awaits(table)).unwrap_or(0)));
        }
        let firing = self.tables.iter().flat_map(|table| {
            let fires = |(_, event): &&(String, String)| table.events().contains(&event.as_str());
            table
                .layout
                .triggers
                .iter()
                .filter(fires)
                .map(|(name, event)| format!("{name} ({event} on {})", table.layout.name))
        });
        match firing.filter(|_| self.options.triggers == Triggers::Stop).join(", ") {
            firing if firing.is_empty() => Ok(()),
            firing => Err(Error::Failed(format!(
                "triggers would fire, so nothing was changed: {firing}\n  try:   --triggers skip to put the rows back \
                 exactly, as row events; or --triggers fire"
            ))),
        }
    }

    pub(crate) fn changes(&self) -> Vec<TableChanges> {
        let rows = |chunks: &[Chunk]| chunks.iter().map(|chunk| chunk.numbers.end - chunk.numbers.start).sum();
        self.changing().map(|table| table.changes(table.shapes.iter().map(|(_, chunks)| rows(chunks)))).collect()
    }

    fn changing(&self) -> impl Iterator<Item = &TablePatch> {
        self.tables.iter().filter(|table| !table.shapes.is_empty())
    }

    fn read(&self, range: &Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + (range.end - range.start) as usize, 0);
        self.spool.read_exact_at(&mut out[start..], range.start).map_err(spooling)
    }
}

impl TablePatch {
    /// Those of the triggers that it would fire.
    fn events(&self) -> Vec<&'static str> {
        self.shapes.iter().map(|(shape, _)| shape.action.keyword()).unique().collect()
    }

    /// From a count for each shape.
    fn changes(&self, counts: impl Iterator<Item = u64>) -> TableChanges {
        let sums = self.shapes.iter().map(|(shape, _)| shape.action.keyword()).zip(counts).into_grouping_map().sum();
        let [deletes, updates, inserts] = ["DELETE", "UPDATE", "INSERT"].map(|it| sums.get(it).copied().unwrap_or(0));
        TableChanges { table: self.layout.name.clone(), deletes, updates, inserts }
    }
}

impl Layout {
    /// Whether the server moves it with every update, so that it says nothing of conflicts.
    pub(crate) fn is_clock(&self, position: usize) -> bool {
        self.def.columns[position].on_update_now && !self.is_in_key(position)
    }

    pub(crate) fn is_in_key(&self, position: usize) -> bool {
        self.key.as_ref().is_some_and(|key| key.contains(&position))
    }

    /// The columns by which a row is found.
    pub(crate) fn identifying(&self) -> &[usize] {
        self.key.as_ref().unwrap_or(&self.written)
    }
}

impl Action {
    fn keyword(self) -> &'static str {
        match self {
            Self::Delete => "DELETE",
            Self::Update | Self::Fill { .. } => "UPDATE",
            Self::Insert | Self::Forgo => "INSERT",
        }
    }
}

fn spooling(error: std::io::Error) -> Error {
    Error::Failed(format!("cannot hold the changes in {}: {error}", std::env::temp_dir().display()))
}

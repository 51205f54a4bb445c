//! Guarded changes to the rows of a live server, as one sequence of statements that is printed or run.
//!
//! What each row should be now and what it is to become go into temporary tables first. The server then checks all of
//! them, and the keys and constraints that they bear on, before the first batch changes anything. Each batch checks
//! its own rows again, under lock. A row that is already what it is to become is left alone, so a patch can be repeated
//! or resumed.

mod apply;
mod batch;
mod columns;
mod conflicts;
mod constraints;
mod events;
mod guards;
mod layout;
mod options;
mod order;
mod play;
mod relatives;
mod script;
mod slice;
mod sql;
mod writer;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::binlog::BinlogStatements;
use rowback_formats::{Flavor, TableDef, TableName};

pub(crate) use self::apply::Applier;
pub(crate) use self::conflicts::{Conflict, Conflicts};
pub(crate) use self::layout::{Layout, positions, writable};
pub use self::options::{OnConflict, TableChanges, Triggers, WriteOptions};
pub(crate) use self::relatives::Relatives;
pub(crate) use self::sql::provided;
pub(crate) use self::writer::{Draft, DraftWriter};
use crate::{Error, Result};

pub(crate) struct Patch {
    pub(crate) options: WriteOptions,
    pub(crate) on_conflict: OnConflict,
    /// Statements that come before the rows are checked.
    pub(crate) ddl_before: Vec<String>,
    /// Statements that come after the rows are changed.
    pub(crate) ddl_after: Vec<String>,
    pub(crate) relatives: Relatives,
    /// Those of them whose rows are to go back too, but are not in the archive.
    pub(crate) left_out: HashSet<TableName>,
    /// Whether the server's tables must have just the columns of these definitions.
    pub(crate) needs_same_columns: bool,
    events: BinlogStatements,
    tables: Vec<TablePatch>,
    /// Where each is among `tables`, once the patch is finished.
    places: HashMap<TableName, usize>,
    spool: File,
    spooled_bytes: u64,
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
    places: HashMap<Shape, usize>,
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
            ddl_before: Vec::new(),
            ddl_after: Vec::new(),
            relatives: Relatives::default(),
            left_out: HashSet::new(),
            needs_same_columns: true,
            events: BinlogStatements { flavor, server_id, time_seconds },
            tables: Vec::new(),
            places: HashMap::new(),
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
        let sends_events = self.options.triggers == Triggers::Skip && !triggers.is_empty();
        let groups = columns::groups((name, def), &written, &self.relatives);
        let (name, def, batch_rows) = (name.clone(), def.clone(), self.options.batch_rows.get());
        let layout = Arc::new(Layout { name, def, key, written, triggers, sends_events, groups, batch_rows });
        let (number, shapes, places) = (self.tables.len() + 1, Vec::new(), Default::default());
        self.tables.push(TablePatch { layout: layout.clone(), number, shapes, places, forgone: Vec::new(), rows: 0 });
        layout
    }

    /// To the table that was begun last.
    pub(crate) fn add(&mut self, drafts: Vec<Draft>) -> Result<()> {
        drafts.into_iter().try_for_each(|draft| self.add_chunk(draft))
    }

    fn add_chunk(&mut self, draft: Draft) -> Result<()> {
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
        if place == table.shapes.len() {
            table.shapes.push((draft.shape, Vec::new()));
        }
        table.shapes[place].1.push(chunk);
        Ok(())
    }

    /// Puts parents before their children, and fails if triggers would fire that may not.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.put_parents_first();
        let firing = self.tables.iter().flat_map(TablePatch::fired_triggers).join(", ");
        if firing.is_empty() || self.options.triggers != Triggers::Stop {
            return Ok(());
        }
        let remedy = "--triggers skip to put the rows back exactly, as row events; or --triggers fire";
        Err(Error::Failed(format!("triggers would fire, so nothing was changed: {firing}\n  try:   {remedy}")))
    }

    /// Tables without changes are dropped.
    fn put_parents_first(&mut self) {
        self.tables.retain(|table| table.rows > 0);
        // What a trigger would change too is then found done.
        self.tables.sort_by_key(|table| table.layout.triggers.is_empty());
        let places: HashMap<_, _> = self.tables.iter().map(|table| &table.layout.name).zip(0..).collect();
        let parents = |table: &TablePatch| {
            table.layout.def.foreign_keys.iter().filter_map(|key| places.get(&key.parent).copied()).collect()
        };
        let order = order::parents_first(&self.tables.iter().map(parents).collect_vec());
        let mut waiting = self.tables.drain(..).map(Some).collect_vec();
        self.tables = order.into_iter().filter_map(|place| waiting[place].take()).collect();
        self.places = self.tables.iter().map(|table| table.layout.name.clone()).zip(0..).collect();
    }

    fn table(&self, name: &TableName) -> Option<&TablePatch> {
        self.places.get(name).map(|place| &self.tables[*place])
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

    /// For a message.
    fn fired_triggers(&self) -> impl Iterator<Item = String> {
        let fired = self.layout.triggers.iter().filter(|(_, event)| self.events().contains(&event.as_str()));
        fired.map(|(name, event)| format!("{name} ({event} on {})", self.layout.name))
    }

    /// From a count for each shape.
    fn changes(&self, counts: impl Iterator<Item = u64>) -> TableChanges {
        let sums = self.shapes.iter().map(|(shape, _)| shape.action.keyword()).zip(counts).into_grouping_map().sum();
        let [deletes, updates, inserts] = ["DELETE", "UPDATE", "INSERT"].map(|it| sums.get(it).copied().unwrap_or(0));
        TableChanges { table: self.layout.name.clone(), deletes, updates, inserts }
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

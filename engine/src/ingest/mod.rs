//! Taking dumps, snapshots and logs into the archive, in any order.
//!
//! Bases are staged first. Then one walk goes through the source's log from its oldest file to its newest, new and
//! stored alike, and brings every era forward as far as the log runs unbroken. One entry commits the result.
//!
//! ```text
//! input ─┬─ dump ─ table_writer ─> captures ─┐         ┌─ rows ─> pipeline ─ resolve ─> runs ─┐
//!        └─ logs ────────────────────────────┴─> walk ─┤                                      ├─> draft ─> entry
//!                                                      └─ text ─> ddl ────────────────> eras ─┘
//! ```
//!
//! The `timeline` says which era each name stands for. Afterwards `reach` carries new bases back through the log.

mod capture;
mod chosen_source;
mod ddl;
mod draft;
mod dump;
mod input;
mod keep_out;
mod pipeline;
mod reach;
mod resolve;
mod table_writer;
mod timeline;
mod walk;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_formats::{ObjectChange, TableName, TimeZone};
use serde::Serialize;

pub(crate) use capture::{Capture, CapturedDatabase, CapturedTable, Place, ancestors};
pub(crate) use chosen_source::ChosenSource;
pub(crate) use input::LogInput;
pub(crate) use table_writer::{MergeBase, TableWriter, finish_columns};
pub(crate) use walk::{Need, Standing, Stream, TAIL_BYTES, tables_of};

use self::draft::Draft;
use self::dump::{KnownLog, Stager};
use self::input::Inputs;
use self::walk::Walk;
use crate::catalog::Keeping;
use crate::store::{Staging, Stowing};
use crate::{Archive, CompactOptions, Error, Ordinal, Progress, Result, Stamp, TableFilter};

/// Where a change stands in the log.
type Moment = (Stamp, Ordinal);

#[derive(Clone, Debug, Default)]
pub struct IngestOptions {
    /// Dumps, binlog files, and folders of them, plain or packed with gzip or zstd. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// By default, the archive's only source.
    pub source: Option<String>,
    /// For a dump that names no database.
    pub database: Option<String>,
    /// For a dump that has rows but no definitions, or for logs with no dump, whose changes it makes readable.
    pub schema: Option<Schema>,
    /// For TIMESTAMP values whose file names no zone.
    pub time_zone: Option<TimeZone>,
    /// What the log means by the zone `SYSTEM`, unless a live snapshot has found that out.
    pub system_zone: Option<TimeZone>,
    /// The zone of the time at which a dump says it was completed, where its file's time does not tell.
    pub dump_clock: Option<TimeZone>,
    /// Whether to keep all of the logs' own bytes, and not only the spans that wait for a base.
    pub keep_log: bool,
    /// The tables to start histories for. A history that the archive already has is carried on, unless it is
    /// excluded. The source remembers exclusions, and holds every later command to them.
    pub tables: TableFilter,
}

/// Where tables' definitions are to be found.
#[derive(Clone)]
pub enum Schema {
    /// A dump or a script, whose rows are passed over.
    File(PathBuf),
    Server(Opts),
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            // Its options hold a password.
            Self::Server(server) => f.debug_tuple("Server").field(&server.ip_or_hostname()).finish(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct IngestReport {
    /// The tables and rows that dumps or a snapshot gave.
    pub tables: u64,
    pub rows: u64,
    /// The transactions and row changes that were new in the logs.
    pub transactions: u64,
    pub changes: u64,
    /// Whether the archive knew it all already.
    pub unchanged: bool,
    /// What the user should know about the inputs.
    pub notes: Vec<String>,
}

/// What one command brings to the archive.
#[derive(Default)]
pub(crate) struct Delivery {
    pub source: Option<String>,
    pub captures: Vec<Capture>,
    pub logs: Vec<Arc<LogInput>>,
    pub tables: Arc<TableFilter>,
    pub keeping: Keeping,
    pub system_zone: Option<TimeZone>,
    pub notes: Vec<String>,
    /// The follower that brings it, which must still be the source's.
    pub follower: Option<uuid::Uuid>,
}

impl Delivery {
    /// A mistyped `--table` must not leave the user to believe that the table is safe. Logs alone need not name it.
    fn check_patterns(&self, draft: &Draft) -> Result<Option<String>> {
        let mut names = draft.eras().flat_map(|era| &era.shapes).map(|shape| shape.name.clone()).collect_vec();
        for capture in &self.captures {
            names.extend(capture.tables.iter().map(|table| table.name.clone()));
            names.extend(capture.databases.iter().map(|database| TableName::new(&database.name, "")));
            names.extend(capture.objects.iter().filter_map(|change| match change {
                ObjectChange::Create { object, .. } => Some(object.name.clone()),
                _ => None,
            }));
        }
        match self.tables.idle_pattern(&names).filter(|_| !self.captures.is_empty()) {
            Some(pattern) => {
                let labels = self.captures.iter().map(|capture| &capture.label).join(", ");
                let complaint = format!("no table in {labels} matches {pattern}");
                // A follower may yet see it created.
                if self.follower.is_some() { Ok(Some(complaint)) } else { Err(Error::Input(complaint)) }
            }
            None => Ok(None),
        }
    }
}

impl Archive {
    /// Takes all of the files, or on an error none.
    pub fn ingest(&self, options: &IngestOptions, progress: &dyn Progress) -> Result<IngestReport> {
        let options =
            &IngestOptions { tables: self.filter_for(options.source.as_deref(), &options.tables)?, ..options.clone() };
        let Inputs { dumps, logs, mut notes, .. } = Inputs::find(&options.paths, options.schema.is_some())?;
        let staging = self.staging(Stowing::BULK);
        let stager = Stager::new(self, options, &staging, progress)?;
        let schema = if dumps.is_empty() { stager.definitions.clone() } else { Vec::new() };
        let mut captures = stager.capture_all(dumps, &mut notes)?;
        let stored = self.source(options.source.as_deref()).ok();
        let log = KnownLog { stored: stored.as_ref(), inputs: &logs };
        let mut rests_on_a_clock = false;
        for capture in captures.iter_mut().filter(|capture| capture.is_detached()) {
            notes.extend(log.place(capture)?);
            rests_on_a_clock |= !capture.is_detached();
        }
        let (logs, tables) = (logs.into_iter().map(Arc::new).collect_vec(), Arc::new(options.tables.clone()));
        let at_hand = Delivery {
            source: options.source.clone(),
            logs: logs.clone(),
            tables: tables.clone(),
            ..Delivery::default()
        };
        let delivery = Delivery {
            source: options.source.clone(),
            captures,
            logs,
            tables,
            keeping: if options.keep_log { Keeping::ForGood } else { Keeping::Pending },
            system_zone: options.system_zone,
            notes,
            follower: None,
        };
        let mut report = self.deliver(delivery, &staging, progress)?;
        // The audit of old values shows a window that a wrong clock has cut short.
        if rests_on_a_clock && !report.unchanged {
            report.notes.extend(self.compact(&CompactOptions::default(), progress)?.findings);
        }
        self.reach_back(at_hand, &schema, progress, &mut report)?;
        if report.changes > 0 {
            self.merge_deep_runs(self.source(options.source.as_deref())?.record().id)?;
        }
        Ok(report)
    }

    pub(crate) fn deliver(
        &self,
        delivery: Delivery,
        staging: &Staging,
        progress: &dyn Progress,
    ) -> Result<IngestReport> {
        let delivery = &Arc::new(delivery);
        self.revise(staging, || {
            let (mut draft, mut report) = Walk::new(self, delivery, staging, progress)?.run()?;
            delivery.follower.map_or(Ok(()), |follower| draft.check_follower(follower))?;
            report.notes.extend(delivery.check_patterns(&draft)?);
            report.notes.extend(draft.settle_exclusions(delivery)?);
            let entry = draft.take_entry();
            report.unchanged = entry.is_none();
            Ok((draft.source.id, entry, report))
        })
    }
}

//! A source: one server's line of logs and snapshots.

use rowback_formats::ddl::Context;
use rowback_formats::{Collation, Flavor, GtidSet, Position, TableName};
use serde::{Deserialize, Serialize};

use super::{EraId, LogFile};
use crate::exclusions::Exclusions;
use crate::stamp::Slot;
use crate::{Error, Result, Stamp};

/// The room that each epoch has for file numbers. The first epoch leaves as much below it.
const EPOCH_SPACING: Slot = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SourceId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceRecord {
    pub id: SourceId,
    pub name: String,
    /// Counts the entries that changed its logs or eras. Each such entry requires the revision that it built on.
    pub revision: u64,
    pub flavor: Flavor,
    pub server_version: u32,
    pub time_zone: Option<String>,
    /// What a session's zone `SYSTEM` stands for.
    pub system_zone: Option<String>,
    pub name_case: NameCase,
    pub epochs: Vec<Epoch>,
    pub next_era: EraId,
    /// In stamp order.
    pub marks: Vec<Mark>,
    /// In stamp order.
    pub databases: Vec<DatabaseFact>,
    pub exclusions: Exclusions,
}

/// What the server makes of the case of tables' and databases' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NameCase {
    Unknown,
    Kept,
    /// `lower_case_table_names` is 1 or 2, and the archive has every name in lower case.
    Folded,
}

/// One server's unbroken numbering of log files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Epoch {
    pub base: Slot,
    /// The files' name without its number.
    pub log_name: String,
    pub server_id: Option<u32>,
}

/// What a dump or a snapshot showed of the whole server at its stamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub stamp: Stamp,
    /// An interval of time during which the log stood at `stamp`.
    pub times_micros: Option<(i64, i64)>,
    pub gtids: Option<GtidSet>,
    /// Recognises a dump that has no position when it is given again.
    pub fingerprint: Option<u64>,
    /// The databases whose tables it lists.
    pub whole_databases: Vec<String>,
    /// Whether the server had no others.
    pub lists_all_databases: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DatabaseFact {
    pub stamp: Stamp,
    pub name: String,
    pub state: DatabaseState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DatabaseState {
    /// `complete` if each table that it held then has an era for certain, which a dump cannot promise.
    Present {
        collation: Option<Collation>,
        complete: bool,
    },
    Dropped,
}

/// A snapshot was found equal to what the archive had derived for its stamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SyncpointRecord {
    pub era: EraId,
    pub table: TableName,
    pub stamp: Stamp,
    pub rows: u64,
}

impl SourceRecord {
    pub(crate) fn new(id: SourceId, name: String, flavor: Flavor, server_version: u32) -> Self {
        let (epochs, marks, databases) = Default::default();
        Self {
            id,
            name,
            revision: 0,
            flavor,
            server_version,
            time_zone: None,
            system_zone: None,
            name_case: NameCase::Unknown,
            epochs,
            next_era: EraId(1),
            marks,
            databases,
            exclusions: Exclusions::default(),
        }
    }

    pub(crate) fn logs_whole_seconds(&self) -> bool {
        self.flavor == Flavor::MariaDb || self.server_version < 80000
    }

    pub(crate) fn folds_names(&self) -> bool {
        self.name_case == NameCase::Folded
    }

    /// A table's or a database's name as the archive has it.
    pub(crate) fn stored_name(&self, name: &str) -> String {
        if self.folds_names() { name.to_lowercase() } else { name.into() }
    }

    /// A logged statement's context, with the server's settings that the log leaves out.
    pub(crate) fn complete(&self, logged: &Context) -> Context {
        let system_zone = self.system_zone.clone().filter(|_| logged.time_zone.as_deref() == Some("SYSTEM"));
        Context {
            folds_names: self.folds_names(),
            time_zone: system_zone.or_else(|| logged.time_zone.clone()),
            ..logged.clone()
        }
    }

    /// The slot of a log file of this source.
    pub(crate) fn slot(&self, file: &str) -> Option<Slot> {
        let (log_name, number) = split_log_name(file)?;
        self.epochs.iter().rfind(|epoch| epoch.log_name == log_name).map(|epoch| epoch.base + number)
    }

    /// Takes in what an input says of its server. One that gives no version is a script, and says nothing.
    pub(crate) fn admit_server(&mut self, flavor: Flavor, version: Option<u32>) -> Result<(), String> {
        let Some(version) = version else { return Ok(()) };
        if self.server_version != 0 && self.flavor != flavor {
            return Err("one is MySQL and the other MariaDB".into());
        }
        (self.flavor, self.server_version) = (flavor, self.server_version.max(version));
        Ok(())
    }

    /// The slot of a log file that an input names. The first such file settles which server the source is.
    pub(crate) fn admit(&mut self, file: &str, server_id: Option<u32>) -> Result<Slot, String> {
        let (log_name, number) = split_log_name(file)
            .ok_or_else(|| format!("`{file}` is not a log's name with a number below {EPOCH_SPACING}"))?;
        let Some(epoch) = self.epochs.last_mut() else {
            self.epochs.push(Epoch { base: EPOCH_SPACING, log_name: log_name.into(), server_id });
            return Ok(EPOCH_SPACING + number);
        };
        if epoch.log_name != log_name {
            return Err(format!("its log is named {log_name}, but the archive's is named {}", epoch.log_name));
        }
        match (epoch.server_id, server_id) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                return Err(format!("its server id is {theirs}, but the archive's is {ours}"));
            }
            _ => epoch.server_id = epoch.server_id.or(server_id),
        }
        Ok(epoch.base + number)
    }

    pub(crate) fn file_name(&self, slot: Slot) -> Option<String> {
        let epoch = self.epochs.iter().rfind(|epoch| epoch.base <= slot)?;
        Some(format!("{}.{:06}", epoch.log_name, slot - epoch.base))
    }

    pub(crate) fn position(&self, stamp: Stamp) -> Option<Position> {
        Some(Position { file: self.file_name(stamp.slot())?, offset: stamp.offset() })
    }

    /// A stamp as users know it.
    pub(crate) fn place(&self, stamp: Stamp) -> String {
        self.position(stamp).map_or_else(|| "a dump with no log position".into(), |position| position.to_string())
    }

    /// Says what is missing after `before`, up to the file in `next`.
    pub(crate) fn describe_gap(&self, before: &LogFile, next: Option<Slot>) -> String {
        let name = |slot| self.file_name(slot).unwrap_or_default();
        let missing = before.slot + 1..next.unwrap_or(before.slot + 2);
        let rest = format!("the rest of {}, after offset {},", name(before.slot), before.end);
        match (missing.len(), before.closed) {
            (0, true) => {
                format!("the start of {} is missing, or follows GTIDs that the log before it lacks", name(missing.end))
            }
            (0, false) => format!("{rest} is missing"),
            (1, true) => format!("{} is missing", name(missing.start)),
            (_, true) => format!("{} to {} are missing", name(missing.start), name(missing.end - 1)),
            (_, false) => format!("{rest} and the log up to {} are missing", name(missing.end)),
        }
    }

    /// The last that is known of a database at `stamp`.
    pub(crate) fn database(&self, name: &str, stamp: Stamp) -> Option<&DatabaseFact> {
        self.databases.iter().rfind(|fact| fact.stamp <= stamp && fact.name == name)
    }

    pub(crate) fn note_database(&mut self, fact: DatabaseFact) {
        let fact = DatabaseFact { name: self.stored_name(&fact.name), ..fact };
        let start = self.databases.partition_point(|other| other.stamp < fact.stamp);
        let end = self.databases.partition_point(|other| other.stamp <= fact.stamp);
        if !self.databases[start..end].contains(&fact) {
            self.databases.insert(end, fact);
        }
    }

    pub(crate) fn note_mark(&mut self, mut mark: Mark) {
        mark.whole_databases.iter_mut().for_each(|name| *name = self.stored_name(name));
        if !self.marks.contains(&mark) {
            self.marks.insert(self.marks.partition_point(|other| other.stamp <= mark.stamp), mark);
        }
    }

    /// The refusal of an input that belongs to another server.
    pub(crate) fn foreign(&self, input: impl std::fmt::Display, evidence: impl std::fmt::Display) -> Error {
        Error::Input(format!(
            "{input} is from another server than the source `{}`, or its log was reset: {evidence}\n  \
             try:   another --source-name, or another archive",
            self.name
        ))
    }
}

/// Splits `binlog.000042` into its name and its number.
pub(crate) fn split_log_name(file: &str) -> Option<(&str, Slot)> {
    let (name, number) = file.rsplit_once('.')?;
    Some((name, number.parse().ok().filter(|number| *number < EPOCH_SPACING)?))
}

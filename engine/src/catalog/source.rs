//! A source: one server's line of logs and snapshots.

use std::time::Duration;

use rowback_formats::ddl::Context;
use rowback_formats::{Collation, Flavor, GtidSet, TableName};
use serde::{Deserialize, Serialize};

use super::{Epoch, EraId};
use crate::exclusions::Exclusions;
use crate::{Error, Result, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SourceId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceRecord {
    pub id: SourceId,
    pub name: String,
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
    /// How long the last follower that was told so was to keep the raw log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_retain: Option<Duration>,
    /// The patterns of the tables that the last follower took. None means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followed: Vec<String>,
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
    /// Whether a follower has, with this, had a base of every table that it wants.
    pub is_census: bool,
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

/// A snapshot or a live server was found equal to what the archive had derived for its stamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SyncpointRecord {
    pub era: EraId,
    pub table: TableName,
    pub stamp: Stamp,
    pub rows: u64,
    /// `None` for a snapshot.
    pub verification: Option<Verification>,
}

/// A comparison with a live server. Each range of keys was equal at some point from the syncpoint's stamp on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verification {
    /// By the clock of the machine that compared.
    pub time_micros: i64,
    pub gtids: GtidSet,
    /// What was compared, unless that was all of the table, on the source.
    pub scope: Option<String>,
}

impl DatabaseState {
    /// Whether no table of the database is without an era.
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self, Self::Present { complete: true, .. } | Self::Dropped)
    }
}

impl SyncpointRecord {
    pub(crate) fn is_whole(&self) -> bool {
        self.verification.as_ref().is_none_or(|verification| verification.scope.is_none())
    }
}

impl SourceRecord {
    pub(crate) fn new(id: SourceId, name: String, flavor: Flavor, server_version: u32) -> Self {
        Self {
            id,
            name,
            flavor,
            server_version,
            time_zone: None,
            system_zone: None,
            name_case: NameCase::Unknown,
            epochs: Vec::new(),
            next_era: EraId(1),
            marks: Vec::new(),
            databases: Vec::new(),
            exclusions: Exclusions::default(),
            raw_retain: None,
            followed: Vec::new(),
        }
    }

    /// A follower that is not told must not release what an earlier one was told to keep.
    pub(crate) fn settle_raw_retain(&mut self, told: Option<Duration>) -> Duration {
        const DEFAULT: Duration = Duration::from_secs(7 * 24 * 3600);
        self.raw_retain = told.or(self.raw_retain);
        self.raw_retain.unwrap_or(DEFAULT)
    }

    pub(crate) fn take_era_id(&mut self) -> EraId {
        let id = self.next_era;
        self.next_era.0 += 1;
        id
    }

    /// Keeps the zones that it knows where an input tells none.
    pub(crate) fn note_zones(&mut self, time_zone: &Option<String>, system_zone: &Option<String>) {
        self.time_zone = time_zone.clone().or(self.time_zone.take());
        self.system_zone = system_zone.clone().or(self.system_zone.take());
    }

    pub(crate) fn logs_whole_seconds(&self) -> bool {
        !self.flavor.is_mysql_8(self.server_version)
    }

    pub(crate) fn folds_names(&self) -> bool {
        self.name_case == NameCase::Folded
    }

    /// A table's or a database's name as the archive has it.
    pub(crate) fn stored_name(&self, name: &str) -> String {
        if self.folds_names() { name.to_lowercase() } else { name.into() }
    }

    pub(crate) fn stored_table_name(&self, name: &TableName) -> TableName {
        TableName::new(self.stored_name(&name.database), self.stored_name(&name.table))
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

    /// Takes in what an input says of its server. One that gives no version is a script, and says nothing.
    pub(crate) fn admit_server(&mut self, flavor: Flavor, version: Option<u32>) -> Result<(), String> {
        let Some(version) = version else { return Ok(()) };
        if self.server_version != 0 && self.flavor != flavor {
            return Err("one is MySQL and the other MariaDB".into());
        }
        (self.flavor, self.server_version) = (flavor, self.server_version.max(version));
        Ok(())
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

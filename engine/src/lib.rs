//! Rowback's archive: every version of every row, on an object store.
//!
//! [`Archive`] takes dumps, logs and snapshots in. A [`Source`] resolves points and names, and gives a [`Table`],
//! whose [`ScanPlan`] is read unit by unit.
//!
//! Every call blocks. Long ones spread over rayon's global pool, and must not be made from one of its threads.

mod archive;
mod background;
mod backoff;
mod catalog;
mod compact;
mod error;
mod exclusions;
mod files;
mod filter;
mod follow;
mod ingest;
mod key;
mod progress;
mod scan;
mod server;
mod shards;
mod snapshot;
mod source;
mod stamp;
mod stop;
mod store;
mod task;
mod upkeep;
mod verify;
mod work;

pub use archive::{Archive, ArchiveOptions};
pub use catalog::{WORK_TABLE_PREFIX, work_table};
pub use compact::{CompactOptions, CompactReport};
pub use error::{Error, Result, Unknown};
pub use files::commit_log::Kind as StatementKind;
pub use files::parquet_properties;
pub use filter::TableFilter;
pub use follow::{FollowOptions, FollowPolicy, Health, Monitor};
pub use ingest::{IngestOptions, IngestReport, Schema};
pub use progress::{Progress, Unit};
pub use scan::{Batches, Constraint, RowFilter, ScanColumn, ScanPlan, ScanRequest, ScanUnit, Versions};
pub use server::{Finding, Throttle, Verdict, examine};
pub use shards::{Shard, ShardOptions};
pub use snapshot::{Access, SnapshotOptions};
pub use source::{
    Cascade, ChangedVersions, Commits, Coverage, CoverageState, Database, DumpRequest, FileInfo, FollowerStatus,
    LogRange, LogSender, Logged, Logging, LostTable, MergeStatus, Point, PointSpec, RawFile, RawLog, ShardPoint,
    ShardStatus, Source, SourceStatus, Span, Syncpoint, Table, TableStatus,
};
pub use stamp::{Ordinal, Stamp, StatementId};
pub use task::{Task, TaskOutcome, Workers};
pub use upkeep::{CheckReport, Damage, ExpiryPlan, ExpiryReport, Lease, PurgePlan};
pub use verify::{
    ColumnDifference, Comparison, Condition, Extent, Outcome, Pace, Picker, RowDifference, SchemaDifference,
    TableComparison, VerifyOptions, VerifyReport,
};

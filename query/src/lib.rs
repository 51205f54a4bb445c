//! Rowback keeps every version of every row of a MySQL or MariaDB server, and answers for any past moment.
//!
//! [`Rowback`] is the way in. It needs a Tokio runtime.
//!
//! ```no_run
//! use rowback::{Format, Options, Rowback, SessionOptions};
//!
//! # async fn example() -> rowback::Result<()> {
//! let rowback = Rowback::open(Options::new("rowback-archive")).await?;
//! let mut session = rowback.session(SessionOptions::default()).await?;
//! let rows = session.query("SELECT * FROM shop.orders AS OF TIMESTAMP '2027-01-02 14:25:26'").await?;
//! rowback::write_rows(rows, Format::Table, true, &mut std::io::stdout()).await?;
//! # Ok(())
//! # }
//! ```

mod catalog;
#[cfg(feature = "cluster")]
mod cluster;
mod code;
mod connection;
mod error;
mod export;
mod find;
mod follow;
mod handle;
mod natural;
mod output;
mod patch;
mod patience;
mod pipeline;
mod point;
mod private;
mod recycle_bin;
mod remote;
mod restore;
mod selection;
mod serve;
mod shards;
mod sql;
mod statements;
mod status;
mod target;
mod undo;
mod upkeep;
mod verify;

pub use catalog::Catalog;
#[cfg(feature = "cluster")]
pub use cluster::{Scheduler, Worker, WorkerOptions};
pub use code::Code;
pub use connection::{ServerOptions, SourceOptions, SslMode};
pub use datafusion::{self, arrow};
pub use error::{Error, Result};
pub use export::{Export, ExportFormat, ExportOptions, ExportReport};
pub use find::{LogEntry, LogFilter, LogReport, TableTimeline, Timeline};
pub use handle::{Options, Rowback};
pub use output::{Format, write_rows};
pub use patch::{OnConflict, TableChanges, Triggers, WriteOptions};
pub use private::PrivateFile;
pub use restore::{Existing, Restore, RestoreAction, RestoreEstimate, RestoreOptions, RestoreReport, RestoredTable};
pub use rowback_engine::{
    CheckReport, ColumnDifference, CompactOptions, CompactReport, Comparison, Coverage, CoverageState, Damage,
    ExpiryPlan, ExpiryReport, Extent, Finding, FollowPolicy, FollowerStatus, Health, IngestOptions, IngestReport,
    LostTable, MergeStatus, Monitor, Outcome, Pace, Point, PointSpec, Progress, PurgePlan, RawFile, RawLog,
    RowDifference, Schema, SchemaDifference, ShardStatus, SourceStatus, Span, StatementId, StatementKind, Syncpoint,
    TableComparison, TableFilter, TableStatus, Unit, Verdict, VerifyReport,
};
#[doc(hidden)]
pub use rowback_formats::text::abridged;
pub use rowback_formats::{
    Charset, Collation, ColumnType, Flavor, Gtid, GtidSet, IdentifierKind, IntWidth, Position, Sizing, TableName,
    TimeZone,
};
pub use serve::{Certificate, ServeOptions, Server, User};
pub use shards::Shards;
pub use sql::{Limits, ResultColumn, Rows, ScriptStatement, Session, SessionOptions, StatementSplitter};
pub use status::Status;
pub use undo::{Undo, UndoOptions, UndoReport};
pub use verify::VerifyOptions;

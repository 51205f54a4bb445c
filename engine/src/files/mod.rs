//! The layouts of the archive's files, and reading and writing them.

mod cache;
mod checksums;
pub(crate) mod commit_log;
mod field;
mod hot;
mod kept_log;
mod keys;
mod log_bytes;
mod merge;
pub(crate) mod raw_log;
mod read;
mod rows;
mod statistics;
mod visible;
mod write;

pub(crate) use visible::{Question, Visible};

pub(crate) use cache::Cache;
pub(crate) use field::FieldId;
pub(crate) use kept_log::KeptLog;
pub(crate) use log_bytes::LogBytes;
pub(crate) use merge::{Overlap, SortedFile, cut_by_size, disjoin, merge_range};
pub(crate) use read::{Files, ParquetFile};
pub(crate) use rows::{KeyedRows, Spans, filled};
pub use write::parquet_properties;

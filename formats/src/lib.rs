//! MySQL's formats, to and from Arrow.
//!
//! Whatever the way in (a dump, a live server, a binlog), one value of one declared type becomes the same
//! Arrow value. [`ColumnType`] lists those encodings.

pub mod binlog;
pub mod checksum;
pub mod ddl;
mod dialect;
pub mod dump;
pub mod json;
pub mod literal;
pub mod temporal;
pub mod text;
pub mod wire;

mod builder;
mod charset;
mod collator;
mod flavor;
mod gtid;
mod packed;
mod position;
mod schema;
#[cfg(test)]
mod testing;
mod time_zone;
mod types;
mod value;
mod value_error;

pub use builder::ColumnBuilder;
pub use charset::{Charset, Collation};
pub use collator::{Collator, Equality};
pub use flavor::{Flavor, parse_version};
pub use gtid::{Gtid, GtidOrigin, GtidSet, GtidTag, ParseGtidError};
pub use literal::Literal;
pub use position::{ParsePositionError, Position};
pub use schema::{
    Check, Column, ColumnDefault, ColumnId, ForeignKey, Generated, Guess, Index, IndexKind, IndexOptions, IndexPart,
    ObjectChange, ObjectKind, Partition, Partitioning, ReferenceAction, StoredObject, TableDef, TableName, Trigger,
    TriggerOrder, same_name,
};
pub use time_zone::TimeZone;
pub use types::{ColumnType, IdentifierKind, IntWidth, Sizing};
pub use value::{Cells, Value};
pub use value_error::ValueError;

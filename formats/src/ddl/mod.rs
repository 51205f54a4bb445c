//! Reading logged and dumped statements, applying them to table definitions, and writing those back as SQL.
//!
//! [`parse()`] says what a statement is. A [`Definition`] then builds a [`TableDef`](crate::TableDef), and an [`Alter`]
//! changes one and says what became of its rows. What shapes rows is interpreted; expressions and partition bounds are
//! kept as text.

mod collation;
mod context;
mod convert;
mod describe;
mod edit;
mod effect;
mod error;
mod expression;
mod invert;
mod lexer;
mod parse;
mod partition_rows;
mod quote;
mod references;
mod rename;
mod show;
pub mod sql_mode;
mod statement;
mod syntax;
#[cfg(test)]
mod tests;
mod trigger;

pub use context::Context;
pub use convert::{convert, convert_as_altered};
pub use edit::{Algorithm, Alter, Altered, Conversion, Definition, survive_copy};
pub use effect::RowEffect;
pub use error::DdlError;
pub use expression::mentions;
pub(crate) use expression::names_in;
pub use parse::{ProgramOutline, Schedule, parse};
pub use partition_rows::PartitionRows;
pub use quote::{quote_identifier, quote_table};
pub(crate) use references::rewrite_names;
pub use statement::{CreateBody, Statement};

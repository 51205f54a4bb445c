//! MySQL's SQL with time travel, run on DataFusion.
//!
//! A statement is read by `syntax`, and `bind` turns it into a logical plan. The expressions of that plan come from
//! `expr` alone, where each carries its MySQL type: DataFusion's own SQL planner, implicit casts and scalar functions
//! play no part, so whatever is not written down here is refused. `runtime` runs the plan, and `scan` feeds it.

mod bind;
mod clients;
mod expr;
mod limits;
mod parameter;
mod refusal;
#[cfg(feature = "cluster")]
mod remote;
mod request;
mod rows;
mod runtime;
mod scan;
mod session;
mod splitter;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use bind::{Origin, Settings, StoredOrigin};
pub(crate) use clients::{Clients, Identity};
pub use limits::Limits;
pub(crate) use parameter::Parameter;
pub(crate) use refusal::read_only;
#[cfg(feature = "cluster")]
pub(crate) use remote::ScanTask;
pub use rows::{ResultColumn, Rows};
pub(crate) use runtime::Commons;
pub(crate) use session::Description;
pub use session::{Session, SessionOptions};
pub use splitter::{ScriptStatement, StatementSplitter};
pub(crate) use syntax::{decode_statement, split_statements};

/// Clients choose their queries by it.
pub(crate) const SERVER_VERSION: &str = concat!("8.4.2-Rowback-", env!("CARGO_PKG_VERSION"));

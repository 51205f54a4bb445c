//! MySQL's SQL with time travel, run on DataFusion.
//!
//! A statement is read by `syntax`, and `bind` turns it into a logical plan. The expressions of that plan come from
//! `expr` alone, where each carries its MySQL type: DataFusion's own SQL planner, implicit casts and scalar functions
//! play no part, so whatever is not written down here is refused. `runtime` runs the plan, and `scan` feeds it.

mod bind;
mod expr;
mod refusal;
mod rows;
mod runtime;
mod scan;
mod session;
mod splitter;
mod syntax;
#[cfg(test)]
mod tests;

pub use rows::{ResultColumn, Rows};
pub use session::{Session, SessionOptions};
pub use splitter::{ScriptStatement, StatementSplitter};

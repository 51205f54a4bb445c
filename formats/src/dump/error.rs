//! Why a dump cannot be read.

use crate::text::cut_bytes;
use crate::{TableName, ValueError};

/// A problem, and where in the (decompressed) input it is.
#[derive(Debug, thiserror::Error)]
#[error("at byte {offset}: {problem}")]
pub struct DumpError {
    pub offset: u64,
    pub problem: DumpProblem,
}

#[derive(Debug, thiserror::Error)]
pub enum DumpProblem {
    #[error("cannot read on: {0}")]
    Io(std::io::Error),
    #[error("the dump is cut off: the statement that starts here has no end")]
    CutOffInStatement,
    #[error("the dump is cut off: it lacks the lines with which its program ends")]
    CutOffBeforeTrailer,
    #[error("the dump is cut off: mydumper did not finish it")]
    Unfinished,
    #[error("the statement that starts here is longer than {limit_bytes} bytes, which no server accepts")]
    StatementTooLong { limit_bytes: usize },
    #[error("the dump does not name its database: pass --database")]
    NoDatabase,
    #[error(
        "the file has no CREATE TABLE for {0} before this statement; give the file that has one too, or pass --schema"
    )]
    UndefinedTable(Box<TableName>),
    #[error("{0} is created a second time")]
    DuplicateTable(Box<TableName>),
    #[error("two dumps give the rows of {0}; ingest them one at a time")]
    RepeatedRows(Box<TableName>),
    #[error("cannot read {name}, which it sources: {cause}")]
    Unsourced { name: String, cause: String },
    #[error("in {name}, which it sources, {error}")]
    InSourced { name: String, error: Box<DumpError> },
    #[error("cannot tell what this statement does: {0}")]
    UnknownStatement(String),
    #[error("cannot tell what {0} is set to")]
    UnknownSetting(&'static str),
    #[error("expected {expected}, found {found}")]
    Syntax { expected: &'static str, found: String },
    #[error("{table} has no column {column}, or the statement names it twice")]
    UnknownColumn { table: Box<TableName>, column: String },
    #[error("a row does not have the {expected} values that {table} takes")]
    ValueCount { table: Box<TableName>, expected: usize },
    #[error("column {column} {cause}")]
    UncertainValue { column: String, cause: String },
    #[error("column {column}: {error}")]
    Value { column: String, error: Box<ValueError> },
}

impl DumpProblem {
    /// Whether only one table's rows are in doubt, and the file is sound: a value is text that its character set does
    /// not have, which servers can hold, or someone has added an expression to a dump.
    pub fn spares_other_tables(&self) -> bool {
        use ValueError::{InvalidText, Undecodable, Unencodable};
        match self {
            Self::Value { error, .. } => matches!(**error, InvalidText(_) | Undecodable(_) | Unencodable { .. }),
            other => matches!(other, Self::UncertainValue { .. }),
        }
    }

    pub(super) fn at(self, offset: u64) -> DumpError {
        DumpError { offset, problem: self }
    }
}

/// The start of some SQL, on one line.
pub(super) fn excerpt(sql: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    if sql.is_empty() {
        return "the end of the statement".into();
    }
    let (shown, more) = cut_bytes(sql, SHOWN_BYTES);
    format!("`{}{more}`", String::from_utf8_lossy(shown).replace(char::is_control, " "))
}

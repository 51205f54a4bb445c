//! What a statement does, as far as an archive cares.

use super::{Alter, DdlError, Definition};
use crate::{Collation, ObjectChange, TableName, Trigger, TriggerOrder};

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// With no `collation`, the database takes the server's.
    CreateDatabase {
        name: String,
        if_not_exists: bool,
        or_replace: bool,
        collation: Option<Collation>,
    },
    AlterDatabase {
        name: String,
        collation: Option<Collation>,
    },
    DropDatabase {
        name: String,
    },
    CreateTable {
        name: TableName,
        if_not_exists: bool,
        or_replace: bool,
        body: CreateBody,
    },
    /// Also `CREATE INDEX` and `DROP INDEX`. `other_tables` are those whose rows it moves too, as
    /// `EXCHANGE PARTITION` does.
    AlterTable {
        name: TableName,
        rename_to: Option<TableName>,
        other_tables: Vec<TableName>,
        alter: Alter,
    },
    DropTables(Vec<TableName>),
    /// Applied from left to right.
    RenameTables(Vec<(TableName, TableName)>),
    Truncate(TableName),
    CreateTemporaryTable(TableName),
    CreateTrigger {
        table: TableName,
        trigger: Trigger,
        order: Option<TriggerOrder>,
        if_not_exists: bool,
    },
    DropTrigger {
        database: String,
        name: String,
    },
    /// Views, routines or events are created, altered or dropped.
    Objects(Vec<ObjectChange>),
    /// Row changes logged as text: every table that it may write directly, and whether it may call a stored
    /// routine, which can write any other.
    Write {
        tables: Vec<TableName>,
        may_call_routine: bool,
        /// Whether it is `DELETE FROM` one table, and no more.
        deletes_all: bool,
    },
    /// Accounts, grants and remote servers. The text may hold secrets.
    Account,
    /// Known to change no row and no definition.
    Harmless,
    /// May have changed anything.
    Unrecognized,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CreateBody {
    Like(TableName),
    Definition(Definition),
    /// The table exists, but the statement or the log does not tell its definition or its rows.
    Unsupported(DdlError),
}

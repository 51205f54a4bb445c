//! What does not depend on the archive: character sets, engines, connections and rights.

use mysql_common::collations::{Collation, CollationId, PadAttribute};

use super::{Row, row};
use crate::sql::clients::Client;

fn all_collations() -> impl Iterator<Item = Collation<'static>> {
    (1..1024).map(CollationId::from).filter(|id| *id != CollationId::UNKNOWN_COLLATION_ID).map(Collation::from)
}

pub(super) fn collations() -> Vec<Row> {
    let describe = |collation: Collation| {
        row! {
            COLLATION_NAME: collation.collation,
            CHARACTER_SET_NAME: collation.charset,
            ID: collation.id as u64,
            IS_DEFAULT: if collation.is_default { "Yes" } else { "" },
            IS_COMPILED: "Yes",
            SORTLEN: u64::from(collation.sort_len),
            PAD_ATTRIBUTE: if collation.padding == PadAttribute::PadSpace { "PAD SPACE" } else { "NO PAD" },
        }
    };
    all_collations().map(describe).collect()
}

pub(super) fn character_sets() -> Vec<Row> {
    let describe = |collation: Collation| {
        row! {
            CHARACTER_SET_NAME: collation.charset,
            DEFAULT_COLLATE_NAME: collation.collation,
            DESCRIPTION: collation.charset,
            MAXLEN: u64::from(collation.max_len),
        }
    };
    all_collations().filter(|collation| collation.is_default).map(describe).collect()
}

pub(super) fn engines() -> Vec<Row> {
    let comment = "Every table is read from the archive, whatever its engine";
    vec![
        row! { ENGINE: "InnoDB", SUPPORT: "DEFAULT", COMMENT: comment, TRANSACTIONS: true, XA: false, SAVEPOINTS: true },
    ]
}

pub(super) fn processes(client: &Client) -> Vec<Row> {
    let describe = |other: &Client| {
        let (identity, activity) = (&other.identity, other.activity());
        let (command, state) = match (&activity.sql, activity.is_dump) {
            (None, _) => ("Sleep", ""),
            (Some(_), false) => ("Query", "executing"),
            (Some(_), true) => ("Binlog Dump", "sending the log"),
        };
        row! {
            ID: u64::from(identity.id),
            USER: &identity.user,
            HOST: &identity.host,
            DB: activity.database,
            COMMAND: command,
            TIME: activity.since.elapsed().as_secs(),
            STATE: state,
            INFO: activity.sql,
        }
    };
    client.siblings().iter().map(|other| describe(other)).collect()
}

/// Those on the whole server, or else those on single databases.
pub(super) fn privileges(client: &Client, on_all: bool) -> Vec<Row> {
    let grant = |database: Option<&String>, privilege: &str| {
        row! {
            GRANTEE: format!("'{}'@'%'", client.identity.user),
            TABLE_SCHEMA: database,
            PRIVILEGE_TYPE: privilege,
            IS_GRANTABLE: false,
        }
    };
    match &client.identity.databases {
        databases if on_all => vec![grant(None, if databases.is_none() { "SELECT" } else { "USAGE" })],
        databases => databases.iter().flatten().map(|database| grant(Some(database), "SELECT")).collect(),
    }
}

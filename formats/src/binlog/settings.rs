//! A query event's status variables: the settings of its session, each after its code.

use super::cursor::Cursor;
use crate::ddl;
use crate::temporal::MICROS_PER_SECOND;

const OPTIONS: u8 = 0;
const SQL_MODE: u8 = 1;
const COLLATIONS: u8 = 4;
const TIME_ZONE: u8 = 5;
const CATALOG: u8 = 6;
const INVOKER: u8 = 11;
/// The names of the databases written to.
const DATABASES: u8 = 12;
const MICROS: u8 = 13;
const EXPLICIT_DEFAULTS_FOR_TIMESTAMP: u8 = 16;
const TRANSACTION_ID: u8 = 17;
const DEFAULT_UTF8MB4_COLLATION: u8 = 18;
const MARIADB_MICROS: u8 = 128;
const MARIADB_RECOVERY_ID: u8 = 129;
const MARIADB_ALTER_PHASE: u8 = 130;
/// One for each character set.
const MARIADB_DEFAULT_COLLATIONS: u8 = 131;

/// In place of the count of [`DATABASES`].
const ANY_DATABASE: u8 = 254;

// MariaDB's two-phase ALTER is logged at its start, and again when it commits or fails.
const START_ALTER: u8 = 2;
const COMMIT_ALTER: u8 = 4;
const ROLLBACK_ALTER: u8 = 8;

/// Those that bear on DDL.
#[derive(Default)]
pub(super) struct Settings<'a> {
    pub options: Option<u32>,
    pub sql_mode: Option<u64>,
    pub client_collation: Option<u16>,
    pub connection_collation: Option<u16>,
    pub server_collation: Option<u16>,
    pub default_utf8mb4_collation: Option<u16>,
    pub time_zone: Option<&'a [u8]>,
    pub micros: i64,
    pub explicit_defaults_for_timestamp: Option<bool>,
    alter_phase: u8,
    pub has_transaction_id: bool,
    /// MariaDB's id for recovering DDL after a crash.
    pub has_recovery_id: bool,
    pub names_databases: bool,
}

impl<'a> Settings<'a> {
    pub(super) fn read(mut cursor: Cursor<'a>) -> Option<Self> {
        let mut settings = Self::default();
        while let Some(code) = cursor.u8() {
            settings.names_databases |= code == DATABASES;
            settings.has_recovery_id |= code == MARIADB_RECOVERY_ID;
            match code {
                OPTIONS => settings.options = Some(cursor.u32()?),
                SQL_MODE => settings.sql_mode = Some(cursor.uint(8)?),
                COLLATIONS => {
                    let (client, connection, server) = (cursor.u16()?, cursor.u16()?, cursor.u16()?);
                    (settings.client_collation, settings.server_collation) = (Some(client), Some(server));
                    settings.connection_collation = Some(connection);
                }
                TIME_ZONE => settings.time_zone = Some(cursor.prefixed(1)?),
                MICROS | MARIADB_MICROS => settings.micros = cursor.uint(3)?.cast_signed(),
                EXPLICIT_DEFAULTS_FOR_TIMESTAMP => settings.explicit_defaults_for_timestamp = Some(cursor.u8()? != 0),
                TRANSACTION_ID => settings.has_transaction_id = cursor.take(8).map(|_| true)?,
                DEFAULT_UTF8MB4_COLLATION => settings.default_utf8mb4_collation = Some(cursor.u16()?),
                MARIADB_ALTER_PHASE => {
                    settings.alter_phase = cursor.u8()?;
                    cursor.take(if settings.alter_phase & (COMMIT_ALTER | ROLLBACK_ALTER) == 0 { 0 } else { 8 })?;
                }
                // Settings carry no length, so an unknown one hides the rest. Servers put new ones last.
                _ if skip_setting(code, &mut cursor)? => {}
                _ => break,
            }
        }
        Some(settings)
    }

    pub(super) fn is_uncommitted_alter(&self) -> bool {
        self.alter_phase & (START_ALTER | ROLLBACK_ALTER) != 0
    }
}

/// Passes over a setting that has no bearing on DDL. False if its code is unknown.
fn skip_setting(code: u8, cursor: &mut Cursor<'_>) -> Option<bool> {
    let length = match code {
        19 | 20 => 1,
        7 | 8 => 2,
        3 | 10 => 4,
        9 | MARIADB_RECOVERY_ID => 8,
        CATALOG => cursor.u8()?.into(),
        // A user and a host.
        INVOKER => cursor.prefixed(1).and_then(|_| cursor.u8())?.into(),
        DATABASES => match cursor.u8()? {
            ANY_DATABASE => 0,
            count => cursor.0.split_inclusive(|byte| *byte == 0).take(count.into()).map(<[u8]>::len).sum(),
        },
        MARIADB_DEFAULT_COLLATIONS => usize::from(cursor.u8()?) * 4,
        _ => return Some(false),
    };
    cursor.take(length).map(|_| true)
}

/// The settings for a statement that is to run as in `context`, with no check of foreign keys.
pub(super) fn write(context: &ddl::Context) -> Vec<u8> {
    const NO_FOREIGN_KEY_CHECKS: u32 = 1 << 26;
    let connection = context.connection_charset.map(|it| it.default_collation(context.flavor, context.server_version));
    let collations = [
        &context.client_collation,
        connection.as_ref().unwrap_or(&context.client_collation),
        &context.server_collation,
    ];
    let mut out = Vec::new();
    let mut put = |code: u8, value: &[u8]| {
        out.push(code);
        out.extend_from_slice(value);
    };
    put(OPTIONS, &NO_FOREIGN_KEY_CHECKS.to_le_bytes());
    put(SQL_MODE, &context.sql_mode.to_le_bytes());
    put(CATALOG, b"\x03std");
    put(COLLATIONS, collations.map(|collation| collation.id().to_le_bytes()).as_flattened());
    if let Some(zone) = &context.time_zone {
        put(TIME_ZONE, &[&[zone.len() as u8], zone.as_bytes()].concat());
    }
    put(DATABASES, &[ANY_DATABASE]);
    put(MICROS, &(context.time_micros % MICROS_PER_SECOND).to_le_bytes()[..3]);
    put(EXPLICIT_DEFAULTS_FOR_TIMESTAMP, &[context.explicit_defaults_for_timestamp.into()]);
    if let Some(collation) = &context.default_utf8mb4_collation {
        put(DEFAULT_UTF8MB4_COLLATION, &collation.id().to_le_bytes());
    }
    out
}

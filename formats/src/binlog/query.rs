//! Statements logged as text, and the sessions that they ran in.

use std::borrow::Cow;

use bytes::Bytes;

use super::cursor::Cursor;
use super::frames::Frame;
use super::inflate::inflate_mariadb;
use super::settings::Settings;
use super::{BinlogError, kind};
use crate::ddl::sql_mode;
use crate::temporal::MICROS_PER_SECOND;
use crate::{Collation, Flavor, ddl};

const MARIADB_EXPLICIT_DEFAULTS_FOR_TIMESTAMP: u32 = 1 << 24;

const GENERATED_KEY: &[u8] = b"(\n  `my_row_id` bigint unsigned NOT NULL AUTO_INCREMENT /*!80023 INVISIBLE */,\n";

/// A `DROP TABLE` that fails so has still dropped every table that was there.
const UNKNOWN_TABLE: u16 = 1051;

/// A query event.
pub(super) struct Query<'a> {
    frame: &'a Frame<'a>,
    pub thread: u32,
    duration_seconds: u32,
    error_code: u16,
    settings: &'a [u8],
    database: &'a [u8],
    pub sql: Cow<'a, [u8]>,
}

/// A statement that only steers a transaction. The server writes these itself, so their spelling is fixed.
pub(super) enum Control<'a> {
    Begin,
    Commit,
    Rollback,
    Savepoint(&'a [u8]),
    RollbackToSavepoint(&'a [u8]),
    XaCommit(&'a [u8]),
    XaRollback(&'a [u8]),
    /// One that changes nothing by itself.
    Marker,
}

impl<'a> Query<'a> {
    #[inline]
    pub(super) fn read(frame: &'a Frame<'a>) -> Option<Self> {
        const LOAD_DATA_BYTES: usize = 13;
        let mut cursor = Cursor(frame.body);
        let (thread, duration_seconds, database_length) = (cursor.u32()?, cursor.u32()?, cursor.u8()?);
        let (error_code, settings_length) = (cursor.u16()?, cursor.u16()?);
        if frame.header.kind() == kind::EXECUTE_LOAD_QUERY {
            cursor.take(LOAD_DATA_BYTES)?;
        }
        let settings = cursor.take(settings_length.into())?;
        let (database, _terminator) = (cursor.take(database_length.into())?, cursor.u8()?);
        let mut sql = Cow::Borrowed(cursor.0);
        if frame.header.kind() == kind::COMPRESSED_QUERY {
            sql = Cow::Owned(Vec::new());
            inflate_mariadb(cursor.0, sql.to_mut())?;
        }
        Some(Self { frame, thread, duration_seconds, error_code, settings, database, sql })
    }

    #[inline]
    pub(super) fn control(&self) -> Option<Control<'_>> {
        Some(match &*self.sql {
            b"BEGIN" => Control::Begin,
            b"COMMIT" => Control::Commit,
            b"ROLLBACK" => Control::Rollback,
            sql if sql.starts_with(b"XA START ") => Control::Begin,
            sql if sql.starts_with(b"XA END ") => Control::Marker,
            sql => (sql.strip_prefix(b"SAVEPOINT ").map(Control::Savepoint))
                .or_else(|| sql.strip_prefix(b"ROLLBACK TO ").map(Control::RollbackToSavepoint))
                .or_else(|| sql.strip_prefix(b"XA COMMIT ").map(Control::XaCommit))
                .or_else(|| sql.strip_prefix(b"XA ROLLBACK ").map(Control::XaRollback))?,
        })
    }

    /// For `CREATE TABLE … SELECT`, for `LIKE` a temporary table and for a table that it gives a key, the server writes
    /// the text itself, as for `SHOW CREATE TABLE`.
    fn is_servers_text(&self, settings: &Settings<'_>, server: (Flavor, u32), is_in_transaction: bool) -> bool {
        let first_line = self.sql.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let creates_table =
            first_line.starts_with(b"CREATE TABLE ") || first_line.starts_with(b"CREATE OR REPLACE TABLE ");
        // A client's definition is logged with one more setting than the server's.
        let is_clients = match server {
            (Flavor::MySql, 50603..) => settings.names_databases,
            (Flavor::MariaDb, 100601..) => settings.has_recovery_id,
            _ => !self.frame.header.uses_temporary_table(),
        };
        creates_table
            && first_line.ends_with(b" (")
            && (!is_clients || is_in_transaction || memchr::memmem::find(&self.sql, GENERATED_KEY).is_some())
    }

    /// What the server's own clock showed when it logged the statement. The header has the time at which the
    /// statement began by the session's clock, which a client can set; the duration then makes up the difference.
    #[inline]
    pub(super) fn server_seconds(&self) -> i64 {
        (self.frame.header.time_seconds() as u32).wrapping_add(self.duration_seconds).into()
    }

    pub(super) fn into_sql(self) -> Bytes {
        match self.sql {
            Cow::Borrowed(sql) => self.frame.share(sql),
            Cow::Owned(sql) => sql.into(),
        }
    }

    /// The session that the statement ran in, or `None` if it took no effect here.
    pub(super) fn context(
        &self,
        flavor: Flavor,
        server_version: u32,
        is_in_transaction: bool,
    ) -> Result<Option<ddl::Context>, BinlogError> {
        let mut settings = Settings::read(Cursor(self.settings))
            .ok_or_else(|| BinlogError::malformed(self.frame.offset, "query event"))?;
        let is_servers_text = self.is_servers_text(&settings, (flavor, server_version), is_in_transaction);
        // That is in UTF-8 and has escapes, whatever the session.
        if is_servers_text {
            (settings.client_collation, settings.connection_collation) = (None, None);
            settings.sql_mode = settings.sql_mode.map(|mode| mode & !sql_mode::NO_BACKSLASH_ESCAPES);
        }
        if settings.is_uncommitted_alter() {
            return Ok(None);
        }
        let collation = |id: Option<u16>| id.map(|id| Collation::from_id(id).unwrap_or_else(|| Collation::unknown(id)));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let defaults = ddl::Context::new(flavor, server_version);
        let explicit_defaults_for_timestamp = match flavor {
            Flavor::MariaDb if server_version >= 101000 => {
                settings.options.map(|options| options & MARIADB_EXPLICIT_DEFAULTS_FOR_TIMESTAMP != 0)
            }
            _ => settings.explicit_defaults_for_timestamp,
        };
        let client_collation = collation(settings.client_collation).unwrap_or(defaults.client_collation.clone());
        let connection_charset = collation(settings.connection_collation).map(|collation| collation.charset());
        Ok(Some(ddl::Context {
            database: Some(self.database).filter(|name| !name.is_empty()).map(text),
            sql_mode: settings.sql_mode.unwrap_or(defaults.sql_mode),
            connection_charset: connection_charset.filter(|charset| *charset != client_collation.charset()),
            client_collation,
            server_collation: collation(settings.server_collation).unwrap_or(defaults.server_collation),
            time_zone: settings.time_zone.map(text),
            time_micros: self.frame.header.time_seconds() * MICROS_PER_SECOND + settings.micros,
            explicit_defaults_for_timestamp: explicit_defaults_for_timestamp
                .unwrap_or(defaults.explicit_defaults_for_timestamp),
            default_utf8mb4_collation: collation(settings.default_utf8mb4_collation),
            is_servers_text,
            // A CREATE TABLE … SELECT that finds its table there is not logged.
            took_effect: settings.has_transaction_id || is_in_transaction,
            failed: ![0, UNKNOWN_TABLE].contains(&self.error_code),
            ..defaults
        }))
    }
}

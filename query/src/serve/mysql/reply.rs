//! The server's answers: OK, an error, or a result whose rows are sent as they come.

use bytes::BufMut;
use futures::TryStreamExt;
use mysql_common::constants::{CapabilityFlags, StatusFlags};
use mysql_common::io::BufMutExt;
use rowback_formats::Charset;
use rowback_formats::ddl::quote_identifier;

use super::columns::Definition;
use super::values::{Encoder, transcode};
use super::{Connection, Link};
use crate::sql::{Description, Origin};
use crate::{Error, Result, ResultColumn, Rows};

/// Clients keep no more of a message.
const MAX_MESSAGE_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Text,
    /// Of prepared statements.
    Binary,
}

impl Link {
    pub(super) fn write_error(&mut self, error: &Error, charset: Option<Charset>) {
        let (code, message) = (error.code(), error.to_string());
        let mut packet = vec![0xff];
        packet.put_u16_le(code.number());
        if self.capabilities.contains(CapabilityFlags::CLIENT_PROTOCOL_41) {
            packet.extend([b"#", code.sql_state().as_bytes()].concat());
        }
        let start = packet.len();
        packet.extend(message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].bytes());
        transcode(&mut packet, start, charset.unwrap_or(Charset::Utf8mb4));
        self.wire.write(&packet);
    }
}

impl Connection {
    pub(super) fn write_ok(&mut self, has_more: bool) {
        self.write_status(0, has_more);
    }

    /// What follows the rows.
    pub(super) fn write_end(&mut self, has_more: bool) {
        if self.link.capabilities.contains(CapabilityFlags::CLIENT_DEPRECATE_EOF) {
            return self.write_status(0xfe, has_more);
        }
        let [status, warnings] = self.status(has_more);
        self.link.wire.write(&[0xfe, warnings[0], warnings[1], status[0], status[1]]);
    }

    fn write_status(&mut self, header: u8, has_more: bool) {
        let [status, warnings] = self.status(has_more);
        self.link.wire.write(&[header, 0, 0, status[0], status[1], warnings[0], warnings[1]]);
    }

    /// The flags, and the number of warnings.
    fn status(&self, has_more: bool) -> [[u8; 2]; 2] {
        let (settings, mut status) = (self.session.settings(), StatusFlags::empty());
        status.set(StatusFlags::SERVER_STATUS_AUTOCOMMIT, !settings.transaction.is_implied);
        status.set(StatusFlags::SERVER_STATUS_IN_TRANS, settings.transaction.is_open);
        status.set(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES, settings.quoting().lacks_escapes);
        status.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, has_more);
        let notes = settings.warnings.iter().filter(|warning| warning.level != "Error").count();
        [status.bits(), notes as u16].map(u16::to_le_bytes)
    }

    pub(super) fn definitions<'a>(&self, columns: &'a [ResultColumn], origins: &'a [Origin]) -> Vec<Definition<'a>> {
        let settings = self.session.settings();
        columns.iter().zip(origins).map(|(column, origin)| Definition::new(column, origin, settings)).collect()
    }

    pub(super) fn write_definitions(&mut self, definitions: &[Definition], has_more: bool) {
        definitions.iter().for_each(|definition| self.link.wire.write(&definition.packet()));
        if !definitions.is_empty() && !self.link.capabilities.contains(CapabilityFlags::CLIENT_DEPRECATE_EOF) {
            self.write_end(has_more);
        }
    }

    pub(super) async fn write_result(&mut self, mut rows: Rows, protocol: Protocol, has_more: bool) -> Result<()> {
        if rows.columns().is_empty() {
            self.write_ok(has_more);
            return Ok(());
        }
        // A statement that fails before its first row is answered with the error alone.
        let mut next = self.link.wire.while_open(rows.try_next()).await?;
        let (columns, origins) = (rows.columns().to_vec(), std::mem::take(&mut rows.origins));
        let (definitions, mut packet) = (self.definitions(&columns, &origins), Vec::new());
        packet.put_lenenc_int(columns.len() as u64);
        self.link.wire.write(&packet);
        self.write_definitions(&definitions, has_more);
        while let Some(batch) = next {
            let encoder = Encoder::new(&batch, &definitions, rows.time_zone(), protocol)?;
            for row in 0..batch.num_rows() {
                encoder.write_row(row, &mut packet)?;
                self.link.wire.write(&packet);
                if self.link.wire.is_full() {
                    self.link.wire.flush().await?;
                }
            }
            next = self.link.wire.while_open(rows.try_next()).await?;
        }
        self.write_end(has_more);
        Ok(())
    }

    /// `COM_FIELD_LIST`, with which the command-line clients complete names.
    pub(super) async fn list_fields(&mut self, table: &str) -> Result<()> {
        let Description { columns, origins, .. } =
            self.session.describe(&format!("SELECT * FROM {}", quote_identifier(table)), None).await?;
        for definition in self.definitions(&columns, &origins) {
            const NO_DEFAULT: u8 = 0xfb;
            self.link.wire.write(&[definition.packet(), vec![NO_DEFAULT]].concat());
        }
        self.write_end(false);
        Ok(())
    }
}

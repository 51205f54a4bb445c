//! The type codes of events.

pub(super) const QUERY: u8 = 2;
pub(super) const STOP: u8 = 3;
pub(super) const ROTATE: u8 = 4;
pub(super) const INTVAR: u8 = 5;
pub(super) const APPEND_BLOCK: u8 = 9;
pub(super) const DELETE_FILE: u8 = 11;
pub(super) const RAND: u8 = 13;
pub(super) const USER_VAR: u8 = 14;
pub(super) const FORMAT_DESCRIPTION: u8 = 15;
pub(super) const COMMIT: u8 = 16;
pub(super) const BEGIN_LOAD_QUERY: u8 = 17;
pub(super) const EXECUTE_LOAD_QUERY: u8 = 18;
pub(super) const TABLE_MAP: u8 = 19;
pub(super) const INSERT_V1: u8 = 23;
pub(super) const UPDATE_V1: u8 = 24;
pub(super) const DELETE_V1: u8 = 25;
pub(super) const INCIDENT: u8 = 26;
pub(super) const HEARTBEAT: u8 = 27;
pub(super) const IGNORABLE: u8 = 28;
pub(super) const ROWS_QUERY: u8 = 29;
pub(super) const INSERT: u8 = 30;
pub(super) const UPDATE: u8 = 31;
pub(super) const DELETE: u8 = 32;
pub(super) const GTID: u8 = 33;
pub(super) const ANONYMOUS_GTID: u8 = 34;
pub(super) const PREVIOUS_GTIDS: u8 = 35;
pub(super) const TRANSACTION_CONTEXT: u8 = 36;
pub(super) const VIEW_CHANGE: u8 = 37;
pub(super) const XA_PREPARE: u8 = 38;
pub(super) const PARTIAL_JSON_UPDATE: u8 = 39;
pub(super) const TRANSACTION_PAYLOAD: u8 = 40;
pub(super) const HEARTBEAT_V2: u8 = 41;
pub(super) const TAGGED_GTID: u8 = 42;

// MariaDB's own.
pub(super) const ANNOTATE_ROWS: u8 = 160;
pub(super) const CHECKPOINT: u8 = 161;
pub(super) const MARIADB_GTID: u8 = 162;
pub(super) const GTID_LIST: u8 = 163;
pub(super) const START_ENCRYPTION: u8 = 164;
pub(super) const COMPRESSED_QUERY: u8 = 165;
pub(super) const COMPRESSED_INSERT_V1: u8 = 166;
pub(super) const COMPRESSED_UPDATE_V1: u8 = 167;
pub(super) const COMPRESSED_DELETE_V1: u8 = 168;
pub(super) const COMPRESSED_INSERT: u8 = 169;
pub(super) const COMPRESSED_UPDATE: u8 = 170;
pub(super) const COMPRESSED_DELETE: u8 = 171;

/// Whether an event of this type is the first of a transaction.
pub(super) fn starts_group(kind: u8) -> bool {
    matches!(kind, GTID | ANONYMOUS_GTID | TAGGED_GTID | MARIADB_GTID)
}

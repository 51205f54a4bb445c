//! The identifiers of XA transactions.

use std::fmt;

use super::cursor::Cursor;

/// What ties an `XA PREPARE` to its `XA COMMIT`. It prints as the servers log it: `X'6162',X'',1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Xid {
    global: Box<[u8]>,
    branch: Box<[u8]>,
    format: u32,
}

impl Xid {
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        let (format, global_length, branch_length) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
        let global = cursor.take(global_length as usize)?.into();
        Some(Self { global, branch: cursor.take(branch_length as usize)?.into(), format })
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (global, rest) = str::from_utf8(text).ok()?.strip_prefix("X'")?.split_once("',X'")?;
        let (branch, format) = rest.split_once("',")?;
        // The binary form keeps 32 bits of the format.
        let format = format.parse::<i64>().ok()? as u32;
        Some(Self { global: hex::decode(global).ok()?.into(), branch: hex::decode(branch).ok()?.into(), format })
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "X'{}',X'{}',{}", hex::encode(&self.global), hex::encode(&self.branch), self.format)
    }
}

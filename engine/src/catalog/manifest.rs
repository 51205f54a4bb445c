//! The manifest: numbered entries, each of them one commit to the archive.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Record, SourceId};
use crate::error::Doing;
use crate::store::{FileRef, Store, entry_path};
use crate::{Error, Result};

/// The version of everything stored: entries, records, keys and file layouts.
const FORMAT_VERSION: u32 = 1;
const MAGIC: &str = "rowback";

/// Changes that take effect together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Makes each entry's bytes its own, so that a checksum identifies it.
    id: uuid::Uuid,
    pub written_micros: i64,
    /// What its writer relied on. A writer that loses a number checks these again before it tries the next.
    pub requires: Vec<Precondition>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Precondition {
    /// The source is at this revision; at 0, it does not exist.
    Revision(SourceId, u64),
    /// No entry has removed this file.
    Holds(FileRef),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Put(SourceId, Record),
    Remove(SourceId, Record),
}

impl Entry {
    pub(crate) fn new(requires: Vec<Precondition>, changes: Vec<Change>) -> Self {
        Self { id: uuid::Uuid::new_v4(), written_micros: chrono::Utc::now().timestamp_micros(), requires, changes }
    }

    pub(crate) fn added_files(&self) -> Vec<FileRef> {
        let added = |change: &Change| if let Change::Put(_, record) = change { record.file() } else { None };
        self.changes.iter().filter_map(added).collect()
    }

    /// A line of text with the format version and a checksum, then JSON compressed with zstd.
    pub(crate) fn encode(&self) -> Result<Bytes> {
        let json = serde_json::to_vec(self).doing(|| "encoding a manifest entry")?;
        let body = zstd::bulk::compress(&json, 1).doing(|| "encoding a manifest entry")?;
        let header = format!("{MAGIC} {FORMAT_VERSION} {:016x}\n", xxh3_64(&body));
        Ok([header.as_bytes(), &body].concat().into())
    }
}

/// An entry as the store holds it, with its version and checksum verified.
pub(super) struct StoredEntry {
    path: String,
    pub checksum: u64,
    body: Bytes,
}

impl StoredEntry {
    pub(super) fn read(store: &Store, number: u64) -> Result<Option<Self>> {
        let path = entry_path(number);
        store.get(&path)?.map(|bytes| Self::verify(path, &bytes)).transpose()
    }

    fn verify(path: String, bytes: &Bytes) -> Result<Self> {
        let unreadable = |problem: &str| Error::Unreadable(format!("{path} {problem}"));
        let header = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let body = bytes.slice(header.len()..);
        let checksum = xxh3_64(&body);
        match String::from_utf8_lossy(header).split_whitespace().collect::<Vec<_>>()[..] {
            [MAGIC, version, ..] if version != FORMAT_VERSION.to_string() => Err(unreadable(&format!(
                "has format version {version}, and this Rowback reads version {FORMAT_VERSION}; use a newer one"
            ))),
            [MAGIC, _, expected] if expected == format!("{checksum:016x}") => Ok(Self { path, checksum, body }),
            [MAGIC, ..] => Err(unreadable("fails its checksum")),
            _ => Err(unreadable("is not a manifest entry")),
        }
    }

    pub(super) fn decode(&self) -> Result<Entry> {
        let json = zstd::decode_all(&self.body[..]).doing(|| format!("unpacking {}", self.path))?;
        serde_json::from_slice(&json).map_err(|error| Error::Unreadable(format!("{}: {error}", self.path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verify(edit: impl FnOnce(&mut Vec<u8>)) -> Result<Entry> {
        let mut bytes = Entry::new(vec![Precondition::Revision(SourceId(1), 7)], Vec::new()).encode()?.to_vec();
        edit(&mut bytes);
        StoredEntry::verify("entry".into(), &bytes.into())?.decode()
    }

    #[test]
    fn an_entry_reads_back() {
        assert!(matches!(verify(|_| ()).unwrap().requires[..], [Precondition::Revision(SourceId(1), 7)]));
    }

    #[test]
    fn a_damaged_entry_is_refused() {
        let error = verify(|bytes| *bytes.last_mut().unwrap() ^= 1).unwrap_err();
        assert_eq!(error.to_string(), "the archive cannot be read: entry fails its checksum");
    }

    #[test]
    fn a_newer_format_is_refused_by_its_version() {
        let error = verify(|bytes| bytes[MAGIC.len() + 1] = b'2').unwrap_err();
        assert!(error.to_string().contains("has format version 2"), "{error}");
    }
}

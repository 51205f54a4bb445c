//! The manifest: numbered entries, each of them one commit to the archive.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Claim, Head, Record, SourceId};
use crate::error::Doing;
use crate::store::{FileRef, ObjectId};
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
    /// This is the claim on the source, or there is none.
    Claim(SourceId, Option<Claim>),
    /// No entry has removed this file.
    Holds(FileRef),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Put(SourceId, Record),
    Remove(SourceId, Record),
    /// Objects that were begun by this time, in microseconds, and that no record names, are about to be deleted.
    Sweep(i64),
    /// In a checkpoint: an entry of this time removed a file of the object.
    Retire(ObjectId, i64),
}

impl Entry {
    pub(crate) fn new(requires: Vec<Precondition>, changes: Vec<Change>) -> Self {
        Self { id: uuid::Uuid::new_v4(), written_micros: chrono::Utc::now().timestamp_micros(), requires, changes }
    }

    pub(crate) fn empty() -> Self {
        Self::new(Vec::new(), Vec::new())
    }

    pub(crate) fn added_files(&self) -> Vec<FileRef> {
        let added = |change: &Change| if let Change::Put(_, record) = change { record.file() } else { None };
        self.changes.iter().filter_map(added).collect()
    }

    /// Puts `added` in the place of `removed`, provided that no one else has removed any of its files.
    pub(crate) fn replacing(source: SourceId, removed: Vec<Record>, added: Vec<Record>) -> Self {
        let requires = removed.iter().filter_map(Record::file).map(Precondition::Holds).collect();
        let removals = removed.into_iter().map(|record| Change::Remove(source, record));
        Self::new(requires, removals.chain(added.into_iter().map(|record| Change::Put(source, record))).collect())
    }

    /// Makes it the source's next revision after `head`, which is stored with it.
    pub(crate) fn revising(mut self, source: SourceId, head: &mut Head) -> Self {
        self.requires.push(Precondition::Revision(source, head.revision));
        head.revision += 1;
        self.changes.push(Change::Put(source, Record::Head(head.clone())));
        self
    }

    /// Makes it a follower's: it ends the claim that has been waited out, and is refused if there is any other.
    pub(crate) fn ending_claim(mut self, source: SourceId, claim: Option<Claim>) -> Self {
        self.requires.push(Precondition::Claim(source, claim));
        self.changes.extend(claim.map(|claim| Change::Remove(source, Record::Claim(claim))));
        self
    }

    pub(super) fn seal(&self) -> Result<Sealed> {
        let json = serde_json::to_vec(self).doing(|| "encoding a manifest entry")?;
        Ok(Sealed::new(&zstd::bulk::compress(&json, 1).doing(|| "encoding a manifest entry")?))
    }

    pub(super) fn unseal(sealed: &Sealed, path: &str) -> Result<Self> {
        let json = zstd::decode_all(sealed.body()).doing(|| format!("unpacking {path}"))?;
        serde_json::from_slice(&json).map_err(|error| Error::Unreadable(format!("{path}: {error}")))
    }
}

/// An entry or a checkpoint as it is stored: a line of text with the format version and a checksum, then its body.
pub(super) struct Sealed {
    pub bytes: Bytes,
    pub checksum: u64,
    body_start: usize,
}

impl Sealed {
    pub(super) fn new(body: &[u8]) -> Self {
        let checksum = xxh3_64(body);
        let header = format!("{MAGIC} {FORMAT_VERSION} {checksum:016x}\n");
        Self { bytes: [header.as_bytes(), body].concat().into(), checksum, body_start: header.len() }
    }

    pub(super) fn verify(path: &str, bytes: Bytes) -> Result<Self> {
        let unreadable = |problem: &str| Error::Unreadable(format!("{path} {problem}"));
        let header = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let (body_start, checksum) = (header.len(), xxh3_64(&bytes[header.len()..]));
        match String::from_utf8_lossy(header).split_whitespace().collect::<Vec<_>>()[..] {
            [MAGIC, version, ..] if version != FORMAT_VERSION.to_string() => Err(unreadable(&format!(
                "has format version {version}, and this Rowback reads version {FORMAT_VERSION}; use a newer one"
            ))),
            [MAGIC, _, expected] if expected == format!("{checksum:016x}") => {
                Ok(Self { bytes: bytes.clone(), checksum, body_start })
            }
            [MAGIC, ..] => Err(unreadable("fails its checksum")),
            _ => Err(unreadable("is not part of a manifest")),
        }
    }

    pub(super) fn is_of_another_version(bytes: &[u8]) -> bool {
        bytes.starts_with(format!("{MAGIC} ").as_bytes())
            && !bytes.starts_with(format!("{MAGIC} {FORMAT_VERSION} ").as_bytes())
    }

    pub(super) fn body(&self) -> &[u8] {
        &self.bytes[self.body_start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verify(edit: impl FnOnce(&mut Vec<u8>)) -> Result<Entry> {
        let mut bytes = Entry::new(vec![Precondition::Revision(SourceId(1), 7)], Vec::new()).seal()?.bytes.to_vec();
        edit(&mut bytes);
        Entry::unseal(&Sealed::verify("entry", bytes.into())?, "entry")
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

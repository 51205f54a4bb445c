//! Checkpoints: all that the manifest says as of one entry, so that the entries before it can go.

use std::io::{BufRead, BufReader, BufWriter, Write};

use itertools::Itertools;
use rocksdb::{IteratorMode, Snapshot};
use serde::Serialize;

use super::replay::{add_change, clearing, floor};
use super::{Index, IndexKey, Space, decode, under};
use crate::catalog::Change;
use crate::catalog::manifest::Sealed;
use crate::error::Doing;
use crate::store::{CheckpointId, Store, entry_path};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    Excerpt,
}

impl Index {
    /// Writes a checkpoint if so many entries have come since the last, and then deletes those before the last.
    pub(crate) fn checkpoint(&self, store: &Store, min_entries: u64) -> Result<()> {
        let checkpoints = store.checkpoints()?;
        let last = checkpoints.last().map_or(0, |last| last.number);
        let (number, snapshot) = {
            let applied = self.applied.lock();
            (*applied, self.db().snapshot())
        };
        if number < last + min_entries {
            return Ok(());
        }
        let id = CheckpointId { number, floor: last };
        store.create(&id.path(), Sealed::new(&self.dump(&snapshot, Extent::Whole)?).bytes)?;
        let entries = store.entries()?.into_iter().filter(|entry| *entry <= id.floor).map(entry_path);
        let superseded = checkpoints.iter().filter(|older| older.number < id.floor).map(CheckpointId::path);
        store.delete(&entries.chain(superseded).collect_vec())
    }

    /// What is wrong with each checkpoint or entry that a machine with no index could need.
    pub(crate) fn verify_manifest(store: &Store) -> Result<Vec<(String, Error)>> {
        let (checkpoints, last) = (store.checkpoints()?, store.entries()?.pop().unwrap_or(0));
        let objects = checkpoints.iter().map(|checkpoint| (checkpoint.number, checkpoint.path()));
        let objects = objects.chain((floor(&checkpoints) + 1..=last).map(|number| (number, entry_path(number))));
        let mut faults = Vec::new();
        for (number, path) in objects {
            let bytes = store.get(&path)?.ok_or_else(|| Error::Missing(path.clone()));
            if let Err(fault) = bytes.and_then(|bytes| Sealed::verify(&path, bytes))
                && !(matches!(fault, Error::Missing(_)) && number <= floor(&store.checkpoints()?))
            {
                faults.push((path, fault));
            }
        }
        Ok(faults)
    }

    /// A checkpoint's body with only what resolves points and names.
    pub(crate) fn excerpt(&self) -> Result<Vec<u8>> {
        self.dump(&self.db().snapshot(), Extent::Excerpt)
    }

    /// Lines of JSON, compressed: the entry's number and checksum, and then one change on each.
    fn dump(&self, snapshot: &Snapshot<'_>, extent: Extent) -> Result<Vec<u8>> {
        let writing = || "encoding a checkpoint";
        let mut lines = BufWriter::new(zstd::Encoder::new(Vec::new(), 1).doing(writing)?);
        let values = |prefix| snapshot.iterator_opt(IteratorMode::Start, under(prefix)).map_ok(|(_, value)| value);
        for value in values(IndexKey::new(Space::Applied)) {
            write_line(&mut lines, &decode::<(u64, u64)>(&value?)?)?;
        }
        // Sources are never removed, so any that came after the snapshot simply have no records in it.
        let spaces = if extent == Extent::Whole { &Space::OF_RECORDS[..] } else { &Space::OF_EXCERPT };
        for (source, space) in self.sources()?.iter().cartesian_product(spaces) {
            for value in values(IndexKey::of(*space, source.id)) {
                write_line(&mut lines, &Change::Put(source.id, decode(&value?)?))?;
            }
        }
        for value in values(IndexKey::new(Space::Retired)).take_while(|_| extent == Extent::Whole) {
            let (object, micros) = decode(&value?)?;
            write_line(&mut lines, &Change::Retire(object, micros))?;
        }
        for value in values(IndexKey::new(Space::Swept)) {
            write_line(&mut lines, &Change::Sweep(decode(&value?)?))?;
        }
        lines.into_inner().map_err(std::io::IntoInnerError::into_error).and_then(zstd::Encoder::finish).doing(writing)
    }

    /// Takes the newest that can be read. If they were all deleted meanwhile, it leaves the caller to look again.
    pub(super) fn load_checkpoint(&self, store: &Store, listed: &[CheckpointId], applied: &mut u64) -> Result<()> {
        let mut fault = None;
        for id in listed.iter().rev().filter(|id| id.number >= floor(listed)) {
            let Some(bytes) = store.get(&id.path())? else { continue };
            match Sealed::verify(&id.path(), bytes.clone()) {
                Ok(sealed) => return self.load(sealed.body(), &id.path(), applied),
                // That is no damage: a newer Rowback is at work on this archive.
                Err(error) if Sealed::is_of_another_version(&bytes) => return Err(error),
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        // With a floor of 0, every entry is still there.
        fault.filter(|_| floor(listed) > 0).map_or(Ok(()), Err)
    }

    pub(super) fn load(&self, body: &[u8], path: &str, applied: &mut u64) -> Result<()> {
        let unpacking = || format!("unpacking {path}");
        let mut lines = BufReader::new(zstd::Decoder::new(body).doing(unpacking)?).lines();
        let entry = serde_json::from_str(&lines.next().transpose().doing(unpacking)?.unwrap_or_default());
        let mut batch = clearing();
        for line in lines {
            add_change(&mut batch, &serde_json::from_str(&line.doing(unpacking)?).doing(unpacking)?, 0)?;
        }
        self.write_as_of(batch, entry.doing(unpacking)?, applied)
    }
}

fn write_line(lines: &mut impl Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *lines, value)
        .map_err(Into::into)
        .and_then(|()| lines.write_all(b"\n"))
        .doing(|| "encoding a checkpoint")
}

//! Placing log files among those that a source has, and refusing another server's.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::os::unix::fs::FileExt;

use itertools::Itertools;

use super::draft::Draft;
use super::inputs::LogInput;
use crate::catalog::LogFile;
use crate::stamp::Slot;
use crate::{Error, Result, Stamp};

const TAIL_BYTES: u64 = 4096;

/// The longest copy of each file, by its slot.
pub(super) fn place_logs<'a>(draft: &mut Draft, logs: &'a [LogInput]) -> Result<BTreeMap<Slot, &'a LogInput>> {
    let mut placed = BTreeMap::<Slot, &LogInput>::new();
    for log in logs {
        let (source, header) = (&mut draft.source, &log.header);
        if log.size_bytes > Stamp::MAX_OFFSET {
            return Err(Error::in_file(&log.path, "the file is larger than the limit of 64 GiB"));
        }
        // Nothing shows where such a file belongs, so nothing may be joined to it.
        let has_other_log = logs.len() > 1 || !source.epochs.is_empty() && source.slot(&log.name).is_none();
        if !log.is_named_by_server && has_other_log {
            return Err(Error::in_file(
                &log.path,
                "its place among the logs is not known; give it the name that its server did, such as binlog.000042",
            ));
        }
        let slot = source
            .admit_server(header.flavor, Some(header.server_version))
            .and_then(|()| source.admit(&log.name, Some(header.server_id)));
        let slot = slot.map_err(|why| source.foreign(log.path.display(), why))?;
        if let Some(stored) = draft.logs.get(&slot)
            && !continues(log, stored)?
        {
            return Err(source.foreign(log.path.display(), format!("the archive has a different {}", log.name)));
        }
        match placed.entry(slot) {
            Entry::Vacant(vacant) => drop(vacant.insert(log)),
            Entry::Occupied(other) if other.get().header.fingerprint != header.fingerprint => {
                return Err(source.foreign(
                    log.path.display(),
                    format!("{} is a different {}", other.get().path.display(), log.name),
                ));
            }
            Entry::Occupied(mut other) if other.get().size_bytes < log.size_bytes => drop(other.insert(log)),
            Entry::Occupied(_) => {}
        }
    }
    Ok(placed)
}

fn continues(log: &LogInput, stored: &LogFile) -> Result<bool> {
    Ok(log.header.fingerprint == stored.head_fingerprint
        && (log.size_bytes < stored.end || tail_fingerprint(log, stored.end)? == stored.tail_fingerprint))
}

/// A hash of the bytes before `end`. It leaves out the header, in which the server changes a flag.
pub(super) fn tail_fingerprint(log: &LogInput, end: u64) -> Result<u64> {
    let start = end.saturating_sub(TAIL_BYTES).max(log.header.end).min(end);
    let mut bytes = vec![0; (end - start) as usize];
    log.open()?.read_exact_at(&mut bytes, start).map_err(|error| Error::in_file(&log.path, error))?;
    Ok(xxhash_rust::xxh3::xxh3_64(&bytes))
}

/// Each of one server's logs starts from all the GTIDs of those before it.
pub(super) fn check_gtids(draft: &Draft, inputs: &BTreeMap<Slot, &LogInput>) -> Result<()> {
    for (earlier, later) in draft.logs.values().tuple_windows() {
        let Some(input) = [later, earlier].into_iter().find_map(|log| inputs.get(&log.slot)) else { continue };
        let missing = earlier.executed().difference(&later.previous_gtids);
        if !missing.is_empty() {
            let [earlier, later] = [earlier, later].map(|log| draft.source.file_name(log.slot).unwrap_or_default());
            return Err(draft
                .source
                .foreign(input.path.display(), format!("{later} does not follow the GTIDs {missing} of {earlier}")));
        }
    }
    Ok(())
}

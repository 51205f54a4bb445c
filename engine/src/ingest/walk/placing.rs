//! Placing log files among those that a source has, and refusing another server's.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::catalog::LogFile;
use crate::ingest::draft::Draft;
use crate::ingest::input::LogInput;
use crate::stamp::Slot;
use crate::{Error, Result, Stamp};

/// How much before the end of a stored file must be the same in a copy that goes on from it.
pub(crate) const TAIL_BYTES: u64 = 4096;

/// The best copy of each file, by its slot.
pub(super) type Placed = BTreeMap<Slot, Arc<LogInput>>;

pub(super) fn place_logs(draft: &mut Draft, logs: &[Arc<LogInput>], notes: &mut Vec<String>) -> Result<Placed> {
    let mut copies = BTreeMap::<Slot, Vec<&Arc<LogInput>>>::new();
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
        if slot < draft.head.horizon.stamp.slot() {
            notes.push(format!("left out {}, as that part of the history has expired", log.path.display()));
            continue;
        }
        let others = copies.entry(slot).or_default();
        if let Some(other) = others.iter().find(|other| !start_alike(other, log)) {
            let evidence = format!("{} is a different {}", other.path.display(), log.name);
            return Err(source.foreign(log.path.display(), evidence));
        }
        others.push(log);
    }
    let chosen = copies.iter().filter_map(|(slot, copies)| Some((*slot, choose(copies, draft.logs.get(slot), notes)?)));
    Ok(chosen.collect())
}

/// The archive keeps one unbroken part of each file, and relay logs can hold others. Those are left out, and noted.
fn choose(copies: &[&Arc<LogInput>], stored: Option<&LogFile>, notes: &mut Vec<String>) -> Option<Arc<LogInput>> {
    let start = stored.map(|stored| stored.start).or_else(|| copies.iter().map(|copy| copy.start()).min())?;
    let end = stored.map_or(start, |stored| stored.end);
    let chosen = copies.iter().copied().filter(|copy| copy.start() <= end).max_by_key(|copy| copy.size_bytes);
    let end = chosen.map_or(end, |chosen| end.max(chosen.size_bytes));
    for copy in copies {
        let (path, name) = (copy.path.display(), &copy.name);
        if copy.start() < start {
            notes.push(format!("left out {path} before offset {start}, where the archive's {name} already begins"));
        } else if copy.start() > end {
            notes.push(format!(
                "left out {path} from offset {} on: the replica skipped what follows offset {end}, or a relay log is \
                 missing; ingest the source's own {name}",
                copy.start()
            ));
        } else if copy.size_bytes > end {
            notes.push(format!("left out {path} after offset {end}; ingest it again to add that"));
        }
    }
    chosen.cloned()
}

fn start_alike(one: &LogInput, other: &LogInput) -> bool {
    let is_relayed = one.relayed_from.or(other.relayed_from).is_some();
    one.header.fingerprint == other.header.fingerprint
        && (is_relayed || one.header.previous_gtids == other.header.previous_gtids)
}

/// Whether a copy is of the stored file, as far as both go.
fn continues(log: &LogInput, stored: &LogFile) -> Result<bool> {
    let has_same_head = log.header.fingerprint == stored.head_fingerprint;
    if stored.is_relayed || log.relayed_from.is_some() {
        return Ok(has_same_head);
    }
    Ok(has_same_head
        && log.header.previous_gtids == stored.previous_gtids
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
pub(super) fn check_gtids(draft: &Draft, inputs: &Placed) -> Result<()> {
    for (earlier, later) in draft.logs.values().tuple_windows() {
        let Some(input) = [later, earlier].into_iter().find_map(|log| inputs.get(&log.slot)) else { continue };
        let missing = earlier.executed().difference(&later.previous_gtids);
        let is_same_server = draft.source.epoch_of(earlier.slot) == draft.source.epoch_of(later.slot);
        if !missing.is_empty() && !later.is_relayed && is_same_server {
            let [earlier, later] = [earlier, later].map(|log| draft.source.file_name(log.slot).unwrap_or_default());
            return Err(draft
                .source
                .foreign(input.path.display(), format!("{later} does not follow the GTIDs {missing} of {earlier}")));
        }
    }
    Ok(())
}

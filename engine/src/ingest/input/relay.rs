//! Turning a replica's relay logs into inputs that stand for its source's binlogs.

use std::io::Read;
use std::path::PathBuf;

use rowback_formats::binlog::{Relay, RelayedLog};
use tempfile::NamedTempFile;

use super::file::Seekable;
use super::log::LogInput;
use crate::catalog::split_log_name;
use crate::error::Doing;
use crate::{Error, Result};

pub(super) struct RelayFile {
    pub path: PathBuf,
    pub name: Option<String>,
    pub content: Seekable,
}

impl RelayFile {
    fn place(&self) -> Option<(&str, u32)> {
        split_log_name(self.name.as_deref()?)
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        self.place().is_some_and(|(name, number)| next.place() == Some((name, number + 1)))
    }

    /// That of the replica, from the header of the first event.
    fn server_id(&self) -> Result<u32> {
        let mut head = [0; 13];
        self.content.open()?.read_exact(&mut head).map_err(|error| Error::in_file(&self.path, error))?;
        let [.., a, b, c, d] = head;
        Ok(u32::from_le_bytes([a, b, c, d]))
    }
}

/// Adds to `logs` the parts of the source's files that the relay logs hold.
pub(super) fn add_relayed(mut files: Vec<RelayFile>, logs: &mut Vec<LogInput>, notes: &mut Vec<String>) -> Result<()> {
    files.sort_by(|left, right| left.place().cmp(&right.place()));
    let (Some(first), Some(last)) = (files.first(), files.last()) else { return Ok(()) };
    let label = match files.len() {
        1 => first.path.display().to_string(),
        _ => format!("{} to {}", first.path.display(), last.path.display()),
    };
    let replica = first.server_id()?;
    if logs.iter().any(|log| log.header.server_id == replica) {
        notes.push(format!("left out {label}: the replica's own binlogs are read, and not its relay logs"));
        return Ok(());
    }
    let parts = rebuild(&files)?;
    if parts.is_empty() {
        notes.push(format!("no transaction begins in {label}"));
    }
    let is_alone = parts.len() == 1 && logs.is_empty();
    for RelayedLog { name, start, first_offset, file } in parts {
        // A closing event names the file too.
        let mut log = LogInput::of(label.clone().into(), name, Seekable::Copied(file))?;
        (log.relayed_from, log.header.end) = (Some(start), first_offset);
        let unnamed = "the relay log that names the source's file was not given";
        if log.is_named_by_server {
            log.path = format!("{} (from {label})", log.name).into();
        } else if is_alone {
            notes.push(format!("no dump can be joined to {label}: {unnamed}"));
        } else {
            notes.push(format!("left out the part of {label} that follows the source's offset {start}: {unnamed}"));
            continue;
        }
        logs.push(log);
    }
    Ok(())
}

fn rebuild(files: &[RelayFile]) -> Result<Vec<RelayedLog<NamedTempFile>>> {
    let (mut relay, mut previous) = (Relay::new(NamedTempFile::new), None::<&RelayFile>);
    for file in files {
        let is_next = previous.replace(file).is_some_and(|previous| previous.is_followed_by(file));
        relay.read(file.content.open()?, is_next).map_err(|error| Error::in_file(&file.path, error))?;
    }
    relay.finish().doing(|| "rebuilding a binlog in a temporary file")
}

//! Looking at the end of a file, to tell one that is cut off from one that is damaged.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use super::envelope::{CHECKSUM_BYTES, EventHeader, HEADER_BYTES};
use super::frames::{Frame, Frames};
use super::{Ending, kind};

/// A rotate event with the longest name that a server allows.
const MAX_CLOSING_EVENT_BYTES: u64 = 600;

/// The ending that a rotate or stop event stands for.
pub(super) fn read_closing_event(frame: &Frame<'_>) -> Option<Ending> {
    let time_seconds = frame.header.time_seconds();
    match frame.header.kind() {
        kind::STOP => Some(Ending::Stopped { time_seconds }),
        kind::ROTATE => {
            let name = frame.body.get(size_of::<u64>()..).filter(|name| !name.is_empty() && !name.contains(&0))?;
            Some(Ending::Rotated { next_file: String::from_utf8_lossy(name).into_owned(), time_seconds })
        }
        _ => None,
    }
}

/// The closing event that ends at `file_bytes`, if there is one, found without reading what comes before.
pub(super) fn find_closing_event(
    input: &mut (impl Read + Seek),
    file_bytes: u64,
    has_checksums: bool,
) -> io::Result<Option<Ending>> {
    let start = input.seek(SeekFrom::Start(file_bytes.saturating_sub(MAX_CLOSING_EVENT_BYTES)))?;
    let mut tail = Vec::new();
    input.take(file_bytes - start).read_to_end(&mut tail)?;
    Ok((HEADER_BYTES..=tail.len()).find_map(|length| {
        let event = &tail[tail.len() - length..];
        event.first_chunk().filter(|header| EventHeader(header).length() == length)?;
        let mut frames = Frames::new(event, file_bytes - length as u64);
        frames.has_checksums = has_checksums;
        read_closing_event(&frames.next().ok()??)
    }))
}

/// Whether the byte before `end` and all that follow were never written: they are zeros, as in a sparse file or
/// after a crash, and too many to be the end of a checksum by chance.
pub(super) fn is_unwritten_from(input: &mut (impl Read + Seek), end: u64) -> io::Result<bool> {
    let file_bytes = input.seek(SeekFrom::End(0))?;
    input.seek(SeekFrom::Start((end - 1).min(file_bytes.saturating_sub(CHECKSUM_BYTES as u64))))?;
    let mut input = BufReader::with_capacity(1 << 16, input);
    loop {
        match input.fill_buf()? {
            [] => return Ok(true),
            bytes if bytes.iter().fold(0, |all, byte| all | byte) != 0 => return Ok(false),
            bytes => {
                let length = bytes.len();
                input.consume(length);
            }
        }
    }
}

//! The server's log files as far as they have been received, in local files that have no names.
//!
//! They take up a transaction of any size, and whatever arrives while the store is away.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rowback_formats::binlog::{Event, MAGIC, Outcome};
use rowback_formats::{Position, TableName};

use crate::error::Doing;
use crate::files::LogBytes;
use crate::ingest::LogInput;
use crate::store::create_private_folder;
use crate::{Error, Result};

/// A backlog is stored in pieces of about this size.
const PIECE_BYTES: u64 = 128 << 20;
/// With so much waiting to be stored, the rest is left on the server.
const MAX_WAITING_BYTES: u64 = 2 << 30;
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Spool {
    folder: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Never empty.
    files: Vec<Spooled>,
    /// How far the pieces that are stored reach.
    stored: Position,
}

struct Spooled {
    name: String,
    file: Arc<File>,
    /// It has nothing between its header and this offset.
    from: u64,
    extent: Extent,
    /// Offsets at which a piece may end, far apart.
    cuts: Vec<u64>,
}

/// How much of a file there is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub written: u64,
    /// Where the last event begins, and where the last ends that may end a transaction. Either is 0 if there is none.
    pub last_event: u64,
    pub readable: u64,
}

/// The files up to a position.
pub(super) struct Piece {
    pub inputs: Vec<Arc<LogInput>>,
    pub end: Position,
    pub leaves_backlog: bool,
}

impl Spool {
    /// It is to be filled from `start` on. `header` is needed unless that is the file's own start.
    pub(super) fn new(folder: PathBuf, start: &Position, header: &[u8]) -> Result<Self> {
        let first = Spooled::new(&folder, &start.file, header, start.offset)?;
        let state = State { files: vec![first], stored: Position { file: start.file.clone(), offset: 0 } };
        Ok(Self { folder, state: Mutex::new(state), changed: Condvar::new() })
    }

    /// The last file, for its writer.
    pub(super) fn last(&self) -> (String, Arc<File>, Extent) {
        let state = self.state.lock();
        let last = &state.files[state.files.len() - 1];
        (last.name.clone(), last.file.clone(), last.extent)
    }

    /// Makes known what the writer has put in the last file.
    pub(super) fn extend(&self, extent: Extent) {
        if let Some(last) = self.state.lock().files.last_mut() {
            last.extent = extent;
            let is_far = extent.readable >= last.cuts.last().unwrap_or(&last.from) + PIECE_BYTES;
            last.cuts.extend(is_far.then_some(extent.readable));
        }
        self.changed.notify_all();
    }

    pub(super) fn begin_file(&self, name: &str) -> Result<()> {
        let next = Spooled::new(&self.folder, name, MAGIC, MAGIC.len() as u64)?;
        self.state.lock().files.push(next);
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        let state = self.state.lock();
        state.waiting().map(|(file, from)| file.extent.readable.saturating_sub(from)).sum::<u64>() > MAX_WAITING_BYTES
    }

    /// Whether it has anything that is not stored.
    pub(super) fn has_unstored(&self) -> bool {
        self.state.lock().waiting().any(|(file, from)| file.extent.readable > from)
    }

    pub(super) fn reaches_within(&self, position: &Position, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| !state.readable().reaches(position), timeout);
        state.readable().reaches(position)
    }

    pub(super) fn readable(&self) -> Position {
        self.state.lock().readable()
    }

    /// All that is kept, up to a piece beyond what is stored. `None` until there is a header.
    pub(super) fn next_piece(&self) -> Result<Option<Piece>> {
        let state = self.state.lock();
        let (mut end, mut bytes) = (None, 0);
        for (file, from) in state.waiting().take_while(|(file, _)| file.extent.readable > 0) {
            let cut = file.cuts.iter().copied().find(|cut| *cut > from);
            let offset = cut.unwrap_or(file.extent.readable);
            (end, bytes) = (
                Some(Position { file: file.name.clone(), offset }),
                bytes + offset.saturating_sub(from.max(file.from)),
            );
            if cut.is_some() || bytes >= PIECE_BYTES {
                break;
            }
        }
        let Some(end) = end else { return Ok(None) };
        let earlier = state.files.iter().take_while(|file| file.name != end.file);
        let inputs = earlier.clone().map(|file| file.input(file.extent.written, true));
        let last = state.files[earlier.count()].input(end.offset, false);
        let inputs = inputs.chain([last]).collect::<Result<_>>()?;
        Ok(Some(Piece { inputs, leaves_backlog: !end.reaches(&state.readable()), end }))
    }

    /// Notes that a piece is stored. The files before its last go, unless they are `needed`.
    pub(super) fn settle(&self, piece: &Piece, needed: bool) {
        let mut state = self.state.lock();
        state.stored = piece.end.clone();
        if !needed {
            state.files.drain(..piece.inputs.len() - 1);
        }
    }

    /// Whether the commits between two positions may have changed a table.
    pub(super) fn touches(&self, from: &Position, to: &Position, table: &TableName) -> Result<bool> {
        if from.file != to.file || !self.reaches_within(to, ARRIVAL_TIMEOUT) {
            return Ok(true);
        }
        let input =
            self.state.lock().files.iter().find(|file| file.name == to.file).map(|file| file.input(to.offset, false));
        let Some(input) = input.transpose()?.filter(|input| input.header.end <= from.offset) else { return Ok(true) };
        let (mut reader, damaged) = (input.reader_from(from.offset)?, |error| Error::in_file(&input.path, error));
        while let Some(transaction) = reader.next_transaction().map_err(damaged)? {
            if matches!(transaction.outcome, Outcome::XaCommitted(_)) {
                return Ok(true);
            }
            while let Some(event) = reader.next_event().map_err(damaged)? {
                match event {
                    Event::Rows(rows) if rows.table.name != *table => {}
                    Event::RowsQuery(_) => {}
                    _ => return Ok(true),
                }
            }
        }
        Ok(false)
    }
}

impl State {
    /// The files from the one in which the stored pieces end, each with the offset from which it is not stored.
    fn waiting(&self) -> impl Iterator<Item = (&Spooled, u64)> {
        let files = self.files.iter().skip_while(|file| file.name != self.stored.file);
        files.enumerate().map(|(index, file)| (file, if index == 0 { self.stored.offset } else { 0 }))
    }

    fn readable(&self) -> Position {
        let last = self.files.iter().rfind(|file| file.extent.readable > 0).unwrap_or(&self.files[0]);
        Position { file: last.name.clone(), offset: last.extent.readable }
    }
}

impl Spooled {
    fn new(folder: &std::path::Path, name: &str, header: &[u8], from: u64) -> Result<Self> {
        let spooling = || format!("spooling the log in {}", folder.display());
        // The cache may be deleted at any time.
        create_private_folder(folder).doing(spooling)?;
        let file = tempfile::tempfile_in(folder).doing(spooling)?;
        let is_headed = from > MAGIC.len() as u64;
        file.write_all_at(if is_headed { header } else { MAGIC }, 0)
            .and_then(|()| file.set_len(from))
            .doing(spooling)?;
        let extent = Extent { written: from, last_event: 0, readable: if is_headed { from } else { 0 } };
        Ok(Self { name: name.into(), file: Arc::new(file), from, extent, cuts: Vec::new() })
    }

    fn input(&self, length: u64, is_finished: bool) -> Result<Arc<LogInput>> {
        LogInput::spooled(&self.name, LogBytes::new(self.file.clone(), length), self.from, is_finished).map(Arc::new)
    }
}

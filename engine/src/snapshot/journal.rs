//! A local note of the ranges that a long snapshot has stored, so that a follower's next start need not read them again.
//!
//! The window may open any time before the reads, so a snapshot can simply go on in the old one. Losing the note costs
//! only time. Its files are named by no entry, so they are collected if it is never taken up.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowback_formats::{TableDef, TableName};
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::files::SortedFile;
use crate::server::window::Edge;
use crate::store::Staging;
use crate::{Archive, Result};

/// Ranges are made durable and noted this often, and a shorter snapshot leaves no trace.
const INTERVAL: Duration = Duration::from_secs(1);
/// After the first note, a range of this size is worth one of its own.
const LARGE_BYTES: u64 = 512 << 10;

pub(super) struct Journal {
    /// `None` for a snapshot that is not resumable.
    path: Option<PathBuf>,
    state: Mutex<State>,
    /// The conditions and the finished ranges of each table that an earlier start had begun.
    earlier: HashMap<TableName, Begun>,
}

struct State {
    file: Option<File>,
    unwritten: Vec<Line>,
    written_at: Instant,
}

#[derive(Default)]
struct Begun {
    columns: u64,
    conditions: Vec<String>,
    ranges: HashMap<String, Vec<SortedFile>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Window(Edge),
    Table { name: TableName, columns: u64, conditions: Vec<String> },
    Range { name: TableName, condition: String, files: Vec<SortedFile> },
}

impl Journal {
    /// Takes up the note at `path` if there is a sound one, and then moves `opening` back to where that began.
    pub(super) fn open(archive: &Archive, path: Option<PathBuf>, opening: &mut Edge) -> Result<Self> {
        let mut lines = path.as_deref().map(|path| read(archive, path)).transpose()?.unwrap_or_default();
        let mut earlier = HashMap::<_, Begun>::new();
        for line in &lines {
            match line {
                Line::Window(edge) => *opening = edge.clone(),
                Line::Table { name, columns, conditions } => {
                    let begun = Begun { columns: *columns, conditions: conditions.clone(), ranges: HashMap::new() };
                    earlier.insert(name.clone(), begun);
                }
                Line::Range { name, condition, files } => {
                    earlier.entry(name.clone()).or_default().ranges.insert(condition.clone(), files.clone());
                }
            }
        }
        lines.extend(lines.is_empty().then(|| Line::Window(opening.clone())));
        Ok(Self {
            path,
            earlier,
            state: Mutex::new(State { file: None, unwritten: lines, written_at: Instant::now() }),
        })
    }

    /// How the table is cut into ranges: as it was before, if it is still the same.
    pub(super) fn conditions(
        &self,
        (name, def): (&TableName, &TableDef),
        cut: impl FnOnce() -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        if let Some(begun) = self.begun(name, def) {
            return Ok(begun.conditions.clone());
        }
        let conditions = cut()?;
        self.note(Line::Table { name: name.clone(), columns: fingerprint(def), conditions: conditions.clone() });
        Ok(conditions)
    }

    pub(super) fn finished(&self, name: &TableName, def: &TableDef, condition: &str) -> Option<Vec<SortedFile>> {
        self.begun(name, def)?.ranges.get(condition).cloned()
    }

    pub(super) fn finish(
        &self,
        name: &TableName,
        condition: &str,
        files: &[SortedFile],
        staging: &Staging,
    ) -> Result<()> {
        self.note(Line::Range { name: name.clone(), condition: condition.into(), files: files.to_vec() });
        let mut state = self.state.lock();
        let is_large = files.iter().map(|file| file.decoded_bytes).sum::<u64>() >= LARGE_BYTES;
        let is_due = state.written_at.elapsed() >= INTERVAL || (is_large && state.file.is_some());
        let Some(path) = self.path.as_ref().filter(|_| is_due) else { return Ok(()) };
        let lines = std::mem::take(&mut state.unwritten);
        staging.keep(&lines.iter().flat_map(Line::files).map(|piece| piece.file).collect::<Vec<_>>())?;
        state.written_at = Instant::now();
        state.append(path, &lines).doing(|| format!("writing {}", path.display()))
    }

    fn begun(&self, name: &TableName, def: &TableDef) -> Option<&Begun> {
        self.earlier.get(name).filter(|begun| begun.columns == fingerprint(def))
    }

    fn note(&self, line: Line) {
        self.state.lock().unwritten.extend(self.path.is_some().then_some(line));
    }
}

impl State {
    fn append(&mut self, path: &Path, lines: &[Line]) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                // A new file, as a follower that is being replaced may still be writing the old one.
                let _ = fs::remove_file(path);
                none.insert(File::options().write(true).create_new(true).mode(0o600).open(path)?)
            }
        };
        let mut text = Vec::new();
        for line in lines {
            serde_json::to_writer(&mut text, line)?;
            text.push(b'\n');
        }
        file.write_all(&text)
    }
}

impl Line {
    fn files(&self) -> &[SortedFile] {
        if let Self::Range { files, .. } = self { files } else { &[] }
    }
}

/// Nothing, unless every file that it names is still there and unpublished. A crash can cut its last line.
fn read(archive: &Archive, path: &Path) -> Result<Vec<Line>> {
    let Ok(file) = File::open(path) else { return Ok(Vec::new()) };
    let lines = BufReader::new(file).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
    let (lines, swept_micros): (Vec<Line>, _) = (lines.collect(), archive.index().swept_micros()?);
    for SortedFile { file, .. } in lines.iter().flat_map(Line::files) {
        let is_free = file.object.begun_micros() > swept_micros && archive.index().is_orphan(&file.object)?;
        if !is_free || archive.store().get_footer(file).is_err() {
            return Ok(Vec::new());
        }
    }
    Ok(lines)
}

fn fingerprint(def: &TableDef) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&(&def.columns, def.key_columns())).unwrap_or_default())
}

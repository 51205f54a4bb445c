//! Handing a story's files to an archive piecemeal, and what the archive must know from those so far.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rand::prelude::*;
use rowback_engine::{Archive, ArchiveOptions, CompactOptions, IngestOptions, IngestReport};
use tempfile::TempDir;

use crate::model::log_name;
use crate::story::Story;

#[derive(Clone, Copy, Debug)]
enum Input {
    Dump(usize),
    /// A copy that was made when the file had this many bytes.
    Log {
        file: usize,
        bytes: usize,
    },
}

/// What one ingest is given.
#[derive(Debug)]
pub(crate) struct Delivery {
    inputs: Vec<Input>,
    keep_log: bool,
}

/// Between them they hold every file whole, some of them twice, and some early copies of logs.
pub(crate) fn random_deliveries(story: &Story, random: &mut StdRng) -> Vec<Delivery> {
    let mut inputs = Vec::new();
    for head in story.moments.iter().filter(|moment| !moment.is_commit) {
        let (file, whole) = (head.file, story.logs[head.file].len());
        let ends = story.moments.iter().filter(|moment| moment.file == file).map(|moment| moment.offset);
        let early = [ends.choose(random).unwrap(), random.random_range(head.offset..=whole)];
        let copies = early.into_iter().filter(|_| random.random_bool(0.35)).chain([whole]);
        inputs.extend(copies.map(|bytes| Input::Log { file, bytes }));
    }
    inputs.extend((0..story.dumps.len()).map(Input::Dump));
    inputs.extend(inputs.clone().into_iter().filter(|_| random.random_bool(0.15)));
    match random.random_range(0..6) {
        0 => {}
        1 => inputs.reverse(),
        _ => inputs.shuffle(random),
    }
    let mut deliveries = Vec::new();
    while !inputs.is_empty() {
        let count = random.random_range(1..=inputs.len().min(3));
        deliveries.push(Delivery { inputs: inputs.drain(..count).collect(), keep_log: random.random_bool(0.1) });
    }
    deliveries
}

impl Delivery {
    pub(crate) fn ingest(&self, story: &Story, archive: &Archive) -> IngestReport {
        println!("{self:?}");
        let folders: Vec<_> = self.inputs.iter().map(|_| TempDir::new().unwrap()).collect();
        let paths = self.inputs.iter().zip(&folders).map(|(input, folder)| {
            let (name, bytes) = match *input {
                Input::Dump(index) => ("dump.sql".into(), story.dumps[index].text(&story.moments).into_bytes()),
                Input::Log { file, bytes } => (log_name(file), story.logs[file][..bytes].to_vec()),
            };
            fs::write(folder.path().join(&name), bytes).unwrap();
            folder.path().join(name)
        });
        let options = IngestOptions { paths: paths.collect(), keep_log: self.keep_log, ..IngestOptions::default() };
        archive.ingest(&options, &()).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// The inputs so far.
#[derive(Default)]
pub(crate) struct Given {
    dumps: BTreeSet<usize>,
    log_bytes: BTreeMap<usize, usize>,
}

impl Given {
    pub(crate) fn everything(story: &Story) -> Self {
        Self {
            dumps: (0..story.dumps.len()).collect(),
            log_bytes: story.logs.iter().map(Vec::len).enumerate().collect(),
        }
    }

    pub(crate) fn add(&mut self, delivery: &Delivery) {
        for input in &delivery.inputs {
            match *input {
                Input::Dump(index) => drop(self.dumps.replace(index)),
                Input::Log { file, bytes } => {
                    let longest = self.log_bytes.entry(file).or_default();
                    *longest = bytes.max(*longest);
                }
            }
        }
    }

    /// Whether the log from the moment before to this one is there.
    pub(crate) fn leads_to(&self, story: &Story, index: usize) -> bool {
        let has = |file, bytes| self.log_bytes.get(&file).is_some_and(|longest| *longest >= bytes);
        let moment = &story.moments[index];
        let earlier_file = moment.file.checked_sub(1).filter(|_| !moment.is_commit);
        has(moment.file, moment.offset) && earlier_file.is_none_or(|file| has(file, story.logs[file].len()))
    }

    /// For each moment, the ids of the tables that an unbroken log joins to their creation or to an earlier dump.
    pub(crate) fn known_tables(&self, story: &Story) -> Vec<BTreeSet<u32>> {
        let mut known = vec![BTreeSet::new()];
        for (index, moment) in story.moments.iter().enumerate().skip(1) {
            let dumps = || self.dumps.iter().map(|dump| &story.dumps[*dump]).filter(|dump| dump.moment == index);
            let follows = |id| known[index - 1].contains(&id) || story.moments[index - 1].table(id).is_none();
            let tables = moment.tables.iter().filter(|(name, table)| {
                dumps().any(|dump| dump.holds(name)) || (self.leads_to(story, index) && follows(table.id))
            });
            known.push(tables.map(|(_, table)| table.id).collect());
        }
        known
    }
}

/// An archive's folder, and its index's.
pub(crate) struct Site {
    folder: TempDir,
    memory_bytes: usize,
}

impl Site {
    pub(crate) fn new(random: &mut StdRng) -> Self {
        println!("a new archive");
        Self { folder: TempDir::new().unwrap(), memory_bytes: *[1 << 20, 1 << 20, 1 << 26].choose(random).unwrap() }
    }

    pub(crate) fn open(&self) -> Archive {
        let options = ArchiveOptions::new(self.path("archive").to_str().unwrap());
        Archive::open(ArchiveOptions {
            cache_dir: Some(self.path("index")),
            memory_bytes: self.memory_bytes,
            ..options
        })
        .unwrap()
    }

    pub(crate) fn delete_index(&self) {
        println!("delete the index");
        fs::remove_dir_all(self.path("index")).unwrap();
    }

    /// Replaced files are deleted at once, so an answer that still needs one fails.
    pub(crate) fn compact_alone(&self, archive: &Archive, tile_rows: Option<usize>) {
        println!("compact into {tile_rows:?} rows");
        archive.compact(&CompactOptions { tile_rows, grace: Duration::ZERO }, &()).unwrap();
    }

    pub(crate) fn compact_shared(&self, archive: &Archive, tile_rows: Option<usize>) {
        archive.compact(&CompactOptions { tile_rows, ..CompactOptions::default() }, &()).unwrap();
    }

    pub(crate) fn objects(&self) -> BTreeSet<PathBuf> {
        let (mut objects, mut paths) = (BTreeSet::new(), vec![self.path("archive")]);
        while let Some(path) = paths.pop() {
            match path.read_dir() {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => objects.extend([path]),
            }
        }
        objects
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

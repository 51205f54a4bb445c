//! Which SQL files make one snapshot, and in what order they are read.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rowback_formats::dump::Outline;
use rowback_formats::dump::mydumper::{FileRole, Metadata};

use super::file::{InputFile, sourced_path, unpacked_name};
use crate::{Error, Result};

pub(in crate::ingest) enum DumpFiles {
    /// One dump, or scripts in the order in which they can run.
    Sql(Vec<InputFile>),
    Mydumper {
        folder: PathBuf,
        metadata: Metadata,
        files: Vec<FolderFile>,
    },
}

pub(in crate::ingest) struct FolderFile {
    pub path: PathBuf,
    pub role: FileRole,
    pub database: String,
}

impl DumpFiles {
    /// A dump with both definitions and rows is a snapshot of its own. All other files make one together, which
    /// starts from those dumps if it needs tables that nothing else defines.
    pub(super) fn group(files: Vec<InputFile>, has_schema: bool) -> Result<Vec<Self>> {
        if files.len() == 1 {
            return Ok(vec![Self::Sql(files)]);
        }
        let outline = |mut file: InputFile| file.stream().map(|stream| (file, Outline::of(stream)));
        let mut files: Vec<_> = files.into_iter().map(outline).try_collect()?;
        let sourced = files.iter().flat_map(|(file, outline)| outline.sourced.iter().map(|name| (&file.path, name)));
        let sourced: HashSet<_> = sourced.filter_map(|(script, name)| sourced_path(script, name).ok()).collect();
        files.retain(|(file, _)| !file.path.canonicalize().is_ok_and(|path| sourced.contains(&path)));

        let (whole, parts): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, outline)| outline.stands_alone);
        let created: HashSet<_> = parts.iter().flat_map(|(_, outline)| &outline.created_tables).collect();
        let mut needed = parts.iter().flat_map(|(_, outline)| &outline.needed_tables);
        let lacks_tables = !has_schema && needed.any(|table| !created.contains(table));
        let (whole, parts) = (whole.into_iter().map(|(file, _)| file), in_running_order(parts));
        let groups = match lacks_tables {
            true => vec![whole.chain(parts).collect()],
            false => whole.map(|file| vec![file]).chain([parts]).collect(),
        };
        Ok(groups.into_iter().filter(|files| !files.is_empty()).map(Self::Sql).collect())
    }

    /// `paths` are the files of the folder that has `metadata`.
    pub(super) fn of_mydumper(folder: &Path, metadata: InputFile, paths: &[PathBuf]) -> Result<Self> {
        let (metadata_path, mut text) = (metadata.path.clone(), Vec::new());
        metadata.into_stream()?.read_to_end(&mut text).map_err(|error| Error::in_file(&metadata_path, error))?;
        let metadata =
            Metadata::parse(&String::from_utf8_lossy(&text)).map_err(|error| Error::in_file(&metadata_path, error))?;
        // By name, so that a file left both packed and unpacked counts once.
        let named: BTreeMap<_, _> = paths.iter().map(|path| (unpacked_name(path), path)).collect();
        // A name that does not suit a file is replaced by one such as `mydumper_0`.
        let mut databases = Vec::new();
        for (name, path) in &named {
            if let Some(prefix) = name.strip_suffix("-schema-create.sql") {
                let created = Outline::of(InputFile::open(path)?.into_stream()?).created_databases.pop();
                databases.push((prefix, created.unwrap_or_else(|| prefix.into())));
            }
        }
        let files = named.iter().filter_map(|(name, path)| {
            let is_its = |prefix: &str| {
                name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.') || rest.starts_with("-schema-"))
            };
            let own = databases.iter().filter(|(prefix, _)| is_its(prefix)).max_by_key(|(prefix, _)| prefix.len());
            let first_word = || name.split('.').next()?.split("-schema-").next();
            let database = own.map(|(_, database)| database.as_str()).or_else(first_word)?.to_owned();
            Some(FolderFile { path: path.to_path_buf(), role: FileRole::of(name)?, database })
        });
        Ok(Self::Mydumper { folder: folder.into(), metadata, files: files.sorted_by_key(|file| file.role).collect() })
    }

    /// Names them in messages.
    pub(in crate::ingest) fn label(&self) -> String {
        match self {
            Self::Sql(files) => files.iter().map(|file| file.path.display()).join(" + "),
            Self::Mydumper { folder, .. } => folder.display().to_string(),
        }
    }
}

/// By name, as migrations are, except that a file waits for those that create its tables.
fn in_running_order(mut waiting: Vec<(InputFile, Outline)>) -> Vec<InputFile> {
    waiting.sort_by_cached_key(|(file, outline)| (outline.created_databases.is_empty(), natural_key(&file.path)));
    let (mut ordered, mut created) = (Vec::new(), HashSet::new());
    let mut creators: HashMap<_, _> = waiting.iter().flat_map(|(_, outline)| outline.created_tables.clone()).counts();
    while !waiting.is_empty() {
        let is_ready = |(_, outline): &(InputFile, Outline)| {
            // Dumps are not migrations: a second table of the same name is another database's.
            let is_settled = |table: &String| !outline.is_exported && created.contains(table);
            outline
                .needed_tables
                .iter()
                .all(|table| is_settled(table) || creators.get(table).is_none_or(|left| *left == 0))
        };
        let (file, outline) = waiting.remove(waiting.iter().position(is_ready).unwrap_or(0));
        for table in outline.created_tables {
            creators.entry(table.clone()).and_modify(|left| *left -= 1);
            created.insert(table);
        }
        ordered.push(file);
    }
    ordered
}

/// Sorts `V2` before `V10`.
fn natural_key(path: &Path) -> Vec<(Option<u128>, String)> {
    let runs = path.to_string_lossy().chars().collect_vec().into_iter().chunk_by(char::is_ascii_digit);
    runs.into_iter().map(|(_, run)| String::from_iter(run)).map(|run| (run.parse().ok(), run)).collect()
}

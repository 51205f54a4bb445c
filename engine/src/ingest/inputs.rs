//! Finding out what the paths given to `ingest` are.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rowback_formats::binlog::{BinlogReader, FileHeader, is_binlog, next_file_name};
use rowback_formats::dump::looks_like_sql;

use crate::catalog::split_log_name;
use crate::{Error, Result};

/// Enough of a file to tell its kind.
const HEAD_BYTES: u64 = 8192;

#[derive(Default)]
pub(super) struct Inputs {
    pub dumps: Vec<PathBuf>,
    pub logs: Vec<LogInput>,
    pub notes: Vec<String>,
}

pub(crate) struct LogInput {
    pub path: PathBuf,
    /// The name that its server gave it.
    pub name: String,
    pub header: FileHeader,
    pub size_bytes: u64,
}

enum FileKind {
    Binlog,
    Sql,
    Empty,
    Other,
}

impl Inputs {
    pub(super) fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths.iter().unique() {
            if path.is_dir() {
                inputs.add_folder(path)?;
                continue;
            }
            match kind_of(path)? {
                FileKind::Binlog => inputs.logs.push(LogInput::open(path)?),
                FileKind::Sql => inputs.dumps.push(path.clone()),
                _ if is_log_index(path) => {
                    inputs.notes.push(format!("{} only lists logs, and is left out", path.display()))
                }
                FileKind::Empty => return Err(Error::in_file(path, "the file is empty")),
                FileKind::Other => return Err(Error::in_file(path, "the file is neither a binlog nor a SQL dump")),
            }
        }
        if inputs.dumps.is_empty() && inputs.logs.is_empty() {
            return Err(Error::Input(format!(
                "no dump or binlog in {}",
                paths.iter().map(|path| path.display()).join(", ")
            )));
        }
        Ok(inputs)
    }

    /// A folder may be a server's data directory, so files of other kinds are passed over, unless their names say
    /// that they should have been logs or dumps.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let entries =
            folder.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect::<_, Vec<_>, _>());
        let mut passed_over = Vec::new();
        for path in entries.map_err(|error| Error::in_file(folder, error))?.into_iter().sorted() {
            let is_numbered =
                split_log_name(&file_name(&path)).is_some() && path.extension().is_some_and(|digits| digits.len() >= 6);
            let is_named_sql = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"));
            match path.is_file().then(|| kind_of(&path)).transpose()? {
                Some(FileKind::Binlog) => self.logs.push(LogInput::open(&path)?),
                Some(FileKind::Sql) => self.dumps.push(path),
                Some(_) if is_numbered => return Err(Error::in_file(&path, "the file is not a binlog")),
                Some(_) if is_named_sql => return Err(Error::in_file(&path, "the file is not a SQL dump")),
                _ if is_log_index(&path) => {}
                _ => passed_over.push(file_name(&path)),
            }
        }
        if !passed_over.is_empty() {
            let (count, examples) = (passed_over.len(), passed_over.iter().take(3).join(", "));
            self.notes.push(format!(
                "left out of {}, as neither dumps nor binlogs: {count}, such as {examples}",
                folder.display()
            ));
        }
        Ok(())
    }
}

impl LogInput {
    fn open(path: &Path) -> Result<Self> {
        let file = open(path)?;
        let size_bytes = file.metadata().map_err(|error| Error::in_file(path, error))?.len();
        let header = BinlogReader::open(&file).map_err(|error| Error::in_file(path, error))?.header().clone();
        // The closing event outranks the file's name, which anyone can change.
        let from_rotation = next_file_name(open(path)?).and_then(|next| {
            let (log_name, number) = split_log_name(&next)?;
            Some(format!("{log_name}.{:06}", number.checked_sub(1)?))
        });
        let name = from_rotation.or_else(|| Some(file_name(path)).filter(|name| split_log_name(name).is_some()));
        let unplaced =
            "its place among the logs is not known; give it the name that its server did, such as binlog.000042";
        Ok(Self { name: name.ok_or_else(|| Error::in_file(path, unplaced))?, path: path.into(), header, size_bytes })
    }
}

pub(super) fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| Error::in_file(path, error))
}

fn kind_of(path: &Path) -> Result<FileKind> {
    let mut head = Vec::new();
    open(path)?.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| Error::in_file(path, error))?;
    Ok(match &head[..] {
        [] => FileKind::Empty,
        head if is_binlog(head) => FileKind::Binlog,
        head if looks_like_sql(head) => FileKind::Sql,
        _ => FileKind::Other,
    })
}

/// `binlog.*` takes in the server's list of its logs.
fn is_log_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "index")
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

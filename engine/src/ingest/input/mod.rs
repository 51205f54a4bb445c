//! Finding out what the paths given to `ingest` are.

mod dumps;
mod file;
mod log;
mod relay;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rowback_formats::binlog::{BinlogError, BinlogReader, is_binlog};
use rowback_formats::dump::mydumper::Metadata;
use rowback_formats::dump::{is_dump, looks_like_sql};

pub(super) use self::dumps::DumpFiles;
pub(super) use self::file::{ByteStream, InputFile, sourced_path};
pub(crate) use self::log::LogInput;

use self::file::unpacked_name;
use self::relay::{RelayFile, add_relayed};
use crate::catalog::split_log_name;
use crate::{Error, Result};

const TAR_MARK_OFFSET: usize = 257;

#[derive(Default)]
pub(super) struct Inputs {
    pub dumps: Vec<DumpFiles>,
    pub logs: Vec<LogInput>,
    pub notes: Vec<String>,
    relay_files: Vec<RelayFile>,
    /// Binlogs that end before their first transaction could begin.
    cut_off: Vec<PathBuf>,
}

enum FileKind {
    Binlog,
    Sql,
    /// With what is wrong with it.
    Other(&'static str),
}

impl Inputs {
    /// `has_schema` is whether tables may be defined outside the files.
    pub(super) fn find(paths: &[PathBuf], has_schema: bool) -> Result<Self> {
        let (mut inputs, mut sql) = (Self::default(), Vec::new());
        // `dump/*` stands for mydumper's folder.
        let mydumper_folders = paths.iter().filter(|path| is_metadata(path)).filter_map(|path| path.parent());
        let mydumper_folders = mydumper_folders.collect_vec();
        let whole =
            paths.iter().map(|path| path.parent().filter(|folder| mydumper_folders.contains(folder)).unwrap_or(path));
        for path in whole.map(|path| if path.as_os_str().is_empty() { Path::new(".") } else { path }).unique() {
            if path.is_dir() {
                inputs.add_folder(path, &mut sql)?;
                continue;
            }
            let file = InputFile::open(path)?;
            match kind_of(&file) {
                FileKind::Binlog => inputs.add_log(file)?,
                FileKind::Sql => sql.push(file),
                _ if is_log_index(path) => {
                    inputs.notes.push(format!("{} only lists logs, and is left out", path.display()))
                }
                FileKind::Other(fault) => return Err(Error::in_file(&file.path, fault)),
            }
        }
        inputs.dumps.extend(DumpFiles::group(sql, has_schema)?);
        if inputs.dumps.is_empty() && inputs.logs.is_empty() && inputs.relay_files.is_empty() {
            if let Some(path) = inputs.cut_off.first() {
                return Err(Error::in_file(path, BinlogError::HeaderCutOff));
            }
            return Err(Error::Input(format!(
                "no dump or binlog in {}",
                paths.iter().map(|path| path.display()).join(", ")
            )));
        }
        inputs.notes.extend(inputs.cut_off.iter().map(|path| {
            format!("{} is truncated inside its header, or was only just begun, and is left out", path.display())
        }));
        add_relayed(std::mem::take(&mut inputs.relay_files), &mut inputs.logs, &mut inputs.notes)?;
        Ok(inputs)
    }

    fn add_log(&mut self, input: InputFile) -> Result<()> {
        let (path, name) = (input.path.clone(), input.name());
        if !is_binlog(&input.head) {
            self.cut_off.push(path);
            return Ok(());
        }
        let content = input.into_seekable()?;
        match BinlogReader::open(content.open()?) {
            Err(BinlogError::RelayLog) => self.relay_files.push(RelayFile { path, name, content }),
            Err(BinlogError::HeaderCutOff) => self.cut_off.push(path),
            _ => self.logs.push(LogInput::of(path, name, content)?),
        }
        Ok(())
    }

    /// A folder may be a server's data directory, so files of other kinds are passed over, unless their names say
    /// that they should have been logs or dumps.
    fn add_folder(&mut self, folder: &Path, sql: &mut Vec<InputFile>) -> Result<()> {
        let entries =
            folder.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect::<_, Vec<_>, _>());
        let mut paths = entries.map_err(|error| Error::in_file(folder, error))?;
        paths.sort();
        // A finished dump's `metadata` sorts before any `metadata.partial`.
        if let Some(metadata) = paths.iter().find(|path| is_metadata(path)) {
            self.dumps.push(DumpFiles::of_mydumper(folder, InputFile::open(metadata)?, &paths)?);
            paths.retain(|path| is_numbered(path));
        }
        let mut passed_over = Vec::new();
        for path in paths {
            let name = unpacked_name(&path);
            let is_named_as_dump = name.to_lowercase().split('.').skip(1).contains("sql");
            // The server's keys can be read by no one else.
            let opened = path.is_file().then(|| InputFile::open(&path));
            let file = opened.filter(|file| file.is_ok() || is_named_as_dump || is_numbered(&path)).transpose()?;
            match file.map(|file| (kind_of(&file), file)) {
                Some((FileKind::Binlog, file)) => self.add_log(file)?,
                Some((FileKind::Sql, file)) if is_named_as_dump && !name.ends_with(".md") || is_dump(&file.head) => {
                    sql.push(file)
                }
                Some(_) if is_numbered(&path) => return Err(Error::in_file(&path, "the file is not a binlog")),
                Some((FileKind::Other(fault), _)) if is_named_as_dump => {
                    return Err(Error::in_file(&path, fault));
                }
                _ if is_log_index(&path) => {}
                _ => passed_over.push(name),
            }
        }
        if !passed_over.is_empty() {
            let (count, examples) = (passed_over.len(), passed_over.iter().take(3).join(", "));
            self.notes.push(format!(
                "left out of {}, as neither dumps, .sql files nor binlogs: {count}, such as {examples}",
                folder.display()
            ));
        }
        Ok(())
    }
}

fn kind_of(file: &InputFile) -> FileKind {
    FileKind::Other(match &file.head[..] {
        head if is_binlog(head) => return FileKind::Binlog,
        [] | [0xfe] | [0xfe, b'b'] | [0xfe, b'b', b'i'] if is_numbered(&file.path) => return FileKind::Binlog,
        head if is_decoded_log(head) => "the file is what mysqlbinlog prints; give the binlog file itself",
        head if looks_like_sql(head) => return FileKind::Sql,
        [] => "the file is empty",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            "the file is in UTF-16, which no server loads; PowerShell's > writes that and garbles values, \
             so dump with --result-file"
        }
        [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', ..] | [b'P', b'K', 3, 4, ..] => {
            "the file is packed with something other than gzip or zstd; unpack it into `rowback ingest -`"
        }
        head if head.get(TAR_MARK_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar")) => {
            "the file is a tar archive; unpack it, and give the folder"
        }
        _ => "the file is neither a binlog nor a SQL dump",
    })
}

/// `mysqlbinlog` opens its output by setting `pseudo_slave_mode`.
fn is_decoded_log(head: &[u8]) -> bool {
    head.split(|byte| *byte == b'\n').take(5).any(|line| line.starts_with(b"/*!50530 SET @@SESSION.PSEUDO_"))
}

/// Whether it is the file in which mydumper describes its folder.
fn is_metadata(path: &Path) -> bool {
    unpacked_name(path).split('.').next() == Some("metadata")
        && path.is_file()
        && InputFile::open(path).is_ok_and(|file| Metadata::starts(&file.head))
}

/// Whether it is named as a server names its logs.
fn is_numbered(path: &Path) -> bool {
    let name = unpacked_name(path);
    // A MariaDB data directory also holds the redo log of its Aria engine.
    split_log_name(&name).is_some_and(|(log_name, _)| name.len() > log_name.len() + 6 && log_name != "aria_log")
}

/// `binlog.*` takes in the server's list of its logs.
fn is_log_index(path: &Path) -> bool {
    unpacked_name(path).ends_with(".index")
}

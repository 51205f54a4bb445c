//! The content of one input, be that a plain file, a compressed one, a pipe or standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::error::Doing;
use crate::files::LogBytes;
use crate::{Error, Result};

/// Enough of a file to tell its kind.
const HEAD_BYTES: u64 = 8192;

pub(in crate::ingest) type ByteStream = Box<dyn Read + Send>;

pub(in crate::ingest) struct InputFile {
    /// Names it in messages.
    pub path: PathBuf,
    /// The start of its unpacked content.
    pub head: Vec<u8>,
    content: Content,
}

enum Content {
    Plain,
    Packed,
    /// It can be read only once.
    Piped(ByteStream),
    Copied(NamedTempFile),
}

/// Unpacked content on disk, for as long as this lives.
pub(super) enum Seekable {
    InPlace(PathBuf),
    Copied(NamedTempFile),
    Spooled(LogBytes),
}

impl InputFile {
    /// `-` is standard input.
    pub(in crate::ingest) fn open(path: &Path) -> Result<Self> {
        let (path, stream, is_file): (_, ByteStream, _) = match path.to_str() {
            Some("-") => (Path::new("standard input"), Box::new(io::stdin()), false),
            _ => (path, Box::new(open(path)?), path.is_file()),
        };
        let (stream, is_packed) = unpack(stream).map_err(|error| Error::in_file(path, error))?;
        let (head, stream) = peek(stream).map_err(|error| unpacking_failed(path, error))?;
        let content = match (is_file, is_packed) {
            (true, false) => Content::Plain,
            (true, true) => Content::Packed,
            (false, _) => Content::Piped(stream),
        };
        Ok(Self { path: path.into(), head, content })
    }

    /// What it was called before it was compressed. A pipe has no name.
    pub(super) fn name(&self) -> Option<String> {
        matches!(self.content, Content::Plain | Content::Packed).then(|| unpacked_name(&self.path))
    }

    /// The size of its content, where that is known without reading it.
    pub(in crate::ingest) fn size_bytes(&self) -> Option<u64> {
        self.path.metadata().ok().filter(|_| matches!(self.content, Content::Plain)).map(|metadata| metadata.len())
    }

    /// Reads it for the last time.
    pub(in crate::ingest) fn into_stream(mut self) -> Result<ByteStream> {
        match self.content {
            Content::Piped(stream) => Ok(stream),
            _ => self.stream(),
        }
    }

    /// Reads it from its start. For that, a pipe is first copied to a temporary file.
    pub(super) fn stream(&mut self) -> Result<ByteStream> {
        match &mut self.content {
            Content::Plain => Ok(Box::new(open(&self.path)?)),
            Content::Packed => {
                Ok(unpack(Box::new(open(&self.path)?)).map_err(|error| Error::in_file(&self.path, error))?.0)
            }
            Content::Copied(copy) => Ok(Box::new(open(copy.path())?)),
            Content::Piped(stream) => {
                self.content = Content::Copied(copy(stream, &self.path)?);
                self.stream()
            }
        }
    }

    pub(super) fn into_seekable(self) -> Result<Seekable> {
        let path = self.path.clone();
        Ok(match self.content {
            Content::Plain => Seekable::InPlace(path),
            _ => Seekable::Copied(copy(&mut self.into_stream()?, &path)?),
        })
    }
}

impl Seekable {
    pub(super) fn open(&self) -> Result<LogBytes> {
        let path = match self {
            Self::InPlace(path) => path,
            Self::Copied(copy) => copy.path(),
            Self::Spooled(bytes) => return Ok(bytes.clone()),
        };
        File::open(path).and_then(LogBytes::whole).map_err(|error| Error::in_file(path, error))
    }
}

/// A file's name without the ending that a compressor gave it.
pub(super) fn unpacked_name(path: &Path) -> String {
    let is_packed = path.extension().is_some_and(|ending| ["gz", "zst", "zstd"].iter().any(|packed| ending == *packed));
    if is_packed { path.file_stem() } else { path.file_name() }.unwrap_or_default().to_string_lossy().into_owned()
}

/// The file that a script runs with `source name`. A script may come from anyone, so it must be in the script's folder.
pub(in crate::ingest) fn sourced_path(script: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = Path::new(".").join(script.parent().unwrap_or(script)).canonicalize()?;
    let path = folder.join(name).canonicalize()?;
    if path.starts_with(&folder) { Ok(path) } else { Err(io::Error::other("it is outside the script's folder")) }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| Error::in_file(path, error))
}

/// Also says whether there was anything to unpack.
fn unpack(stream: ByteStream) -> io::Result<(ByteStream, bool)> {
    let (head, stream) = peek(stream)?;
    Ok(match head[..] {
        [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(stream)), true),
        // pzstd starts with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            (Box::new(zstd::Decoder::new(stream)?), true)
        }
        _ => (stream, false),
    })
}

/// A stream's start, and the stream as it was.
fn peek(mut stream: ByteStream) -> io::Result<(Vec<u8>, ByteStream)> {
    let mut head = Vec::new();
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(stream))))
}

fn copy(stream: &mut ByteStream, path: &Path) -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::new().doing(|| "creating a temporary file")?;
    io::copy(&mut io::BufReader::with_capacity(1 << 20, stream), &mut copy)
        .map_err(|error| unpacking_failed(path, error))?;
    Ok(copy)
}

fn unpacking_failed(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::in_file(path, "the compressed file is cut off"),
        _ => Error::in_file(path, format!("cannot be unpacked: {error}")),
    }
}

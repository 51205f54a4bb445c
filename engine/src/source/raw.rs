//! Giving back the log's own bytes, as files for stock tools.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::Source;
use crate::catalog::LogFile;
use crate::error::Doing;
use crate::files::raw_log;
use crate::{Error, Progress, Result, Stamp, Unit, Unknown};

#[derive(Clone, Debug, Default, Serialize)]
pub struct RawLog {
    pub files: Vec<RawFile>,
    /// What is missing among them.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RawFile {
    pub path: PathBuf,
    pub size_bytes: u64,
}

impl Source {
    /// Writes the files from the one that holds `since`, the last of them only up to `until`. With no `since`, that is
    /// all that are kept; with one, it refuses unless they all are. The files of a later server go into a folder
    /// `server-2`, and so on.
    pub fn write_raw_log(
        &self,
        folder: &Path,
        since: Option<Stamp>,
        until: Option<Stamp>,
        progress: &dyn Progress,
    ) -> Result<RawLog> {
        let (record, until) = (self.record(), until.unwrap_or_else(|| self.latest()));
        if since > Some(until) {
            return Err(Error::Usage("the interval ends before it starts".into()));
        }
        let wanted =
            self.logs().files().filter(|log| (since.map_or(0, Stamp::slot)..=until.slot()).contains(&log.slot));
        let wanted = wanted.skip_while(|log| since.is_none() && !log.is_kept_verbatim()).collect_vec();
        let name = |log: &LogFile| record.file_name(log.slot).unwrap_or_default();
        let unkept = wanted
            .iter()
            .filter(|log| !log.is_kept_verbatim())
            .map(|log| format!("the bytes of {} are not kept", name(log)));
        let breaks = wanted.iter().tuple_windows().filter(|(before, after)| !before.leads_to(after));
        let notes =
            unkept.chain(breaks.map(|(before, after)| record.describe_gap(before, Some(after.slot)))).collect_vec();
        if wanted.is_empty() || (since.is_some() && !notes.is_empty()) {
            return Err(self.no_raw_log(notes.into_iter().next()));
        }
        let end = |log: &LogFile| log.end_stamp().min(until).offset().max(log.head_end);
        let kept = wanted.into_iter().filter(|log| log.is_kept_verbatim()).collect_vec();
        progress.begin("writing the log", kept.iter().map(|log| end(log)).sum(), Unit::Bytes);
        let mut report = RawLog { files: Vec::new(), notes };
        for log in kept {
            let Some((number, epoch)) = record.epochs.iter().enumerate().rfind(|(_, epoch)| epoch.first <= log.slot)
            else {
                continue;
            };
            let folder = if number == 0 { folder.into() } else { folder.join(format!("server-{}", number + 1)) };
            // A point may lie inside a transaction.
            let cut = (end(log) < log.end).then(|| self.commit_end_by(until)).transpose()?;
            let size_bytes =
                cut.map_or(log.end, |cut| cut.filter(|cut| cut.slot() == log.slot).map_or(log.head_end, Stamp::offset));
            let path = folder.join(epoch.file_name(log.slot));
            self.archive.until_unopposed(|| self.write_file(log, size_bytes, &folder, &path).map(|()| true))?;
            progress.advance(end(log));
            report.files.push(RawFile { path, size_bytes });
        }
        Ok(report)
    }

    fn write_file(&self, log: &LogFile, size_bytes: u64, folder: &Path, path: &Path) -> Result<()> {
        let writing = || format!("writing {}", path.display());
        let mut pieces = self.index().raw_logs_of(self.record().id, log.slot)?;
        pieces.retain(|piece| piece.from.offset() < size_bytes);
        if pieces.iter().try_fold(0, |end, piece| (piece.from.offset() == end).then_some(piece.to.offset()))
            < Some(size_bytes)
        {
            return Err(self.no_raw_log(Some(format!("the bytes of {} have just expired", path.display()))));
        }
        std::fs::create_dir_all(folder).doing(writing)?;
        let draft = tempfile::NamedTempFile::new_in(folder).doing(writing)?;
        let file = Arc::new(draft.reopen().doing(writing)?);
        raw_log::unpack_into(&file, pieces, self.archive.store(), self.archive.budget())?;
        file.set_len(size_bytes).and_then(|()| file.sync_all()).doing(writing)?;
        if path.exists() && !is_start_of(path, draft.path()).doing(writing)? {
            return Err(Error::Input(format!("{} is there already, and holds something else or more", path.display())));
        }
        draft.persist(path).map(drop).doing(writing)
    }

    fn no_raw_log(&self, cause: Option<String>) -> Error {
        let kept = self.logs().files().filter(|log| log.is_kept_verbatim()).collect_vec();
        let stretches = kept.chunk_by(|before, after| before.leads_to(after));
        let place = |stamp| self.record().place(stamp);
        Unknown {
            subject: "the archive does not have those logs byte for byte".into(),
            cause: cause.unwrap_or_else(|| "only rowback follow, for --raw-retain, and ingest --keep-log keep them, and neither for a source with exclusions".into()),
            known: stretches.map(|logs| format!("{} to {}", place(logs[0].start_stamp()), place(logs[logs.len() - 1].end_stamp()))).collect(),
            remedy: None,
        }
        .into()
    }
}

/// Whether nothing is lost if `new` takes the place of `old`.
fn is_start_of(old: &Path, new: &Path) -> io::Result<bool> {
    let hash = |path: &Path, length: u64| {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        let (mut bytes, mut block) = (BufReader::new(std::fs::File::open(path)?).take(length), vec![0; 1 << 20]);
        while let read @ 1.. = bytes.read(&mut block)? {
            hasher.update(&block[..read]);
        }
        io::Result::Ok(hasher.digest128())
    };
    let length = old.metadata()?.len();
    Ok(hash(old, length)? == hash(new, length)?)
}

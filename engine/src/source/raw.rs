//! Giving back the log's own bytes, as files for stock tools.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::GtidSet;
use rowback_formats::binlog::{BinlogError, Group, VerbatimReader};
use serde::Serialize;

use super::Source;
use crate::catalog::LogFile;
use crate::error::Doing;
use crate::files::{LogBytes, raw_log};
use crate::{Error, Progress, Result, Stamp, Unit, Unknown};

#[derive(Clone, Debug, Default, Serialize)]
pub struct RawLog {
    pub files: Vec<RawFile>,
    /// The transactions that were left out on request.
    pub excluded: GtidSet,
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
    /// `server-2`, and so on. Each event of an `excluded` transaction becomes an ignorable one, so offsets stay.
    pub fn write_raw_log(
        &self,
        folder: &Path,
        since: Option<Stamp>,
        until: Option<Stamp>,
        excluded: &GtidSet,
        progress: &dyn Progress,
    ) -> Result<RawLog> {
        let (record, until) = (self.record(), until.unwrap_or_else(|| self.latest()));
        if since > Some(until) {
            return Err(Error::Usage("the interval ends before it starts".into()));
        }
        let wanted =
            self.logs().files().filter(|log| (since.map_or(0, Stamp::slot)..=until.slot()).contains(&log.slot));
        let wanted = wanted.skip_while(|log| since.is_none() && !log.is_kept_verbatim()).collect_vec();
        let unkept = wanted.iter().filter(|log| !log.is_kept_verbatim()).map(|log| self.describe_unkept(log));
        let breaks = wanted.iter().tuple_windows().filter(|(before, after)| !before.leads_to(after));
        let notes =
            unkept.chain(breaks.map(|(before, after)| record.describe_gap(before, Some(after.slot)))).collect_vec();
        if wanted.is_empty() || (since.is_some() && !notes.is_empty()) {
            return Err(self.no_raw_log(notes.into_iter().next()));
        }
        let end = |log: &LogFile| log.end_stamp().min(until).offset().max(log.head_end);
        let kept = wanted.into_iter().filter(|log| log.is_kept_verbatim()).collect_vec();
        progress.begin("writing the log", kept.iter().map(|log| end(log)).sum(), Unit::Bytes);
        let mut report = RawLog { notes, ..RawLog::default() };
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
            self.archive.until_unopposed(|| {
                report.excluded.union_with(&self.write_file(log, size_bytes, excluded, &folder, &path)?);
                Ok(true)
            })?;
            progress.advance(end(log));
            report.files.push(RawFile { path, size_bytes });
        }
        let absent = excluded.difference(&report.excluded);
        report.notes.extend((!absent.is_empty()).then(|| format!("these files have no {absent} to leave out")));
        Ok(report)
    }

    /// Gives what it has left out.
    fn write_file(
        &self,
        log: &LogFile,
        size_bytes: u64,
        excluded: &GtidSet,
        folder: &Path,
        path: &Path,
    ) -> Result<GtidSet> {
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
        file.set_len(size_bytes).doing(writing)?;
        let blanked = match log.gtids.intersects(excluded) {
            true => blank_out(&file, size_bytes, excluded).map_err(|error| Error::in_file(path, error))?,
            false => GtidSet::default(),
        };
        file.sync_all().doing(writing)?;
        if path.exists() && !is_start_of(path, draft.path()).doing(writing)? {
            return Err(Error::Input(format!("{} is there already, and holds something else or more", path.display())));
        }
        draft.persist(path).map(|_| blanked).doing(writing)
    }

    pub(super) fn no_raw_log(&self, cause: Option<String>) -> Error {
        let who_keeps_them = "only rowback follow, for --raw-retain, and ingest --keep-log keep them, and neither for a \
                              source with exclusions";
        let subject = "the archive does not have those logs byte for byte";
        Unknown::new(subject, cause.as_deref().unwrap_or(who_keeps_them)).with_known(self.kept_stretches()).into()
    }
}

/// Gives those of the transactions that the file had.
fn blank_out(file: &Arc<File>, size_bytes: u64, excluded: &GtidSet) -> Result<GtidSet, BinlogError> {
    let (mut reader, mut found) = (VerbatimReader::open(LogBytes::new(file.clone(), size_bytes))?, GtidSet::default());
    while let Some(event) = reader.next_event()? {
        if let Group::Of(gtid) = event.group
            && excluded.contains(&gtid)
        {
            let patch = event.blanked();
            file.write_all_at(&patch.bytes, patch.offset)?;
            found.insert(gtid);
        }
    }
    Ok(found)
}

/// Whether nothing is lost if `new` takes the place of `old`.
fn is_start_of(old: &Path, new: &Path) -> io::Result<bool> {
    let hash = |path: &Path, length: u64| {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        let (mut bytes, mut block) = (BufReader::new(File::open(path)?).take(length), vec![0; 1 << 20]);
        while let read @ 1.. = bytes.read(&mut block)? {
            hasher.update(&block[..read]);
        }
        io::Result::Ok(hasher.digest128())
    };
    let length = old.metadata()?.len();
    Ok(hash(old, length)? == hash(new, length)?)
}

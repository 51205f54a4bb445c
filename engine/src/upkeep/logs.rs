//! Merging the small pieces of commit log and raw log that a follower leaves, and moving them out of its packs.

use std::ops::Range;

use itertools::Itertools;

use super::tiers;
use crate::catalog::{CommitLogFile, Entry, RawLogFile, Record, SourceId};
use crate::files::commit_log::{Commit, CommitLogWriter, ROW_BYTES, Rows, Statement};
use crate::stamp::Slot;
use crate::store::{FileRef, ObjectKind, Staging, Stowing};
use crate::{Archive, Result};

/// About how much larger a commit log's SQL text is in memory.
const TEXT_RATIO: u64 = 8;

impl Archive {
    /// Tidies the files from a slot on, and gives the last. That one is taken to be growing, unless `is_complete`.
    pub(crate) fn tidy_logs(&self, source: SourceId, from: Slot, is_complete: bool) -> Result<Slot> {
        let slots = self.index().logs_from(source, from)?.iter().map(|log| log.slot).collect_vec();
        for slot in &slots {
            self.until_unopposed(|| self.tidy_log(source, *slot, is_complete || Some(slot) != slots.last()))?;
        }
        Ok(slots.last().copied().unwrap_or(from))
    }

    fn tidy_log(&self, source: SourceId, slot: Slot, is_complete: bool) -> Result<bool> {
        let (staging, mut removed, mut added) = (self.staging(Stowing::ALONE), Vec::new(), Vec::new());
        let commits = self.index().commit_logs_of(source, slot)?;
        let weighed =
            commits.iter().map(|log| (log.file, (log.rows * ROW_BYTES as u64).max(log.file.length * TEXT_RATIO)));
        for group in self.to_rewrite(weighed, is_complete) {
            added
                .extend(self.merge_commit_logs(&commits[group.clone()], &staging, |_, _| true)?.map(Record::CommitLog));
            removed.extend(commits[group].iter().cloned().map(Record::CommitLog));
        }
        let pieces = self.index().raw_logs_of(source, slot)?;
        for stretch in pieces.chunk_by(|earlier, later| earlier.to == later.from) {
            for group in self.to_rewrite(stretch.iter().map(|piece| (piece.file, piece.bytes())), is_complete) {
                added.push(Record::RawLog(self.join_raw(&stretch[group.clone()], &staging)?));
                removed.extend(stretch[group].iter().cloned().map(Record::RawLog));
            }
        }
        Ok(removed.is_empty() || self.commit(&Entry::replacing(source, removed, added), &staging)?)
    }

    /// In the end a file that is merged with none is rewritten too if it is in a pack, whose runs are soon gone.
    fn to_rewrite(&self, weighed: impl Iterator<Item = (FileRef, u64)>, is_complete: bool) -> Vec<Range<usize>> {
        let (files, sizes): (Vec<_>, Vec<_>) = weighed.unzip();
        let mut groups = tiers::groups(&sizes, self.budget().file_bytes as u64, is_complete);
        let packed = files.iter().positions(|file| is_complete && file.object.kind == ObjectKind::Pack);
        let alone = packed.filter(|index| !groups.iter().any(|group| group.contains(index))).collect_vec();
        groups.extend(alone.into_iter().map(|index| index..index + 1));
        groups
    }

    /// Of consecutive files, the statements that `keeps` says yes to and as it leaves them, if there are any.
    pub(super) fn merge_commit_logs(
        &self,
        logs: &[CommitLogFile],
        staging: &Staging,
        keeps: impl Fn(&Commit, &mut Statement<'_>) -> bool,
    ) -> Result<Option<CommitLogFile>> {
        let (mut writer, mut opening) = (CommitLogWriter::default(), logs[0].opening.clone());
        for rows in
            self.files().open_all(&logs.iter().map(|log| log.file).collect_vec())?.into_iter().flat_map(Rows::blocks)
        {
            let statements = rows.statements()?;
            for (row, commit) in rows.commits()?.iter().enumerate() {
                let mut statement = statements.get(row);
                if keeps(commit, &mut statement) {
                    writer.push(commit, statement);
                } else if writer.is_empty() {
                    commit.origins.iter().for_each(|origin| origin.add_to(&mut opening));
                }
            }
        }
        (!writer.is_empty()).then(|| Ok(CommitLogFile { opening, ..writer.write(staging)? })).transpose()
    }

    /// Compressed frames can simply be put end to end.
    fn join_raw(&self, pieces: &[RawLogFile], staging: &Staging) -> Result<RawLogFile> {
        let frames = self.store().get_tails(&pieces.iter().map(|piece| (piece.file, 0)).collect_vec())?;
        let file = staging.add(ObjectKind::RawLog, frames.concat(), 0)?;
        Ok(RawLogFile { file, from: pieces[0].from, to: pieces[pieces.len() - 1].to })
    }
}

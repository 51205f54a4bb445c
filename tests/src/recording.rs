//! A server's files and its true past, and holding an archive to that past.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::{Answer, Archive, Moment};

/// What an archive starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Dump,
    Snapshot,
    /// No base: the log from the empty server on.
    Log,
}

/// A finished [`crate::History`]. It outlives its server.
pub struct Recording {
    pub dump: PathBuf,
    /// Every log file, oldest first.
    pub logs: Vec<PathBuf>,
    pub moments: Vec<Moment>,
    pub(crate) base_moment: usize,
    pub(crate) snapshot: Archive,
    pub(crate) _folder: TempDir,
}

impl Recording {
    /// The differential test: every moment is exact from every base, before and after compaction.
    pub fn assert_exact(&self, tile_rows: usize) -> Result<()> {
        let refusals = self.refusals(&[Base::Dump, Base::Snapshot, Base::Log], tile_rows)?;
        ensure!(refusals.is_empty(), "{} refusals, the first: {}", refusals.len(), refusals[0]);
        Ok(())
    }

    /// The differential test where refusals are allowed: a wrong answer is an error, and refusals are returned.
    pub fn refusals(&self, bases: &[Base], tile_rows: usize) -> Result<Vec<String>> {
        let mut refusals = Vec::new();
        for (round, &base) in bases.iter().enumerate() {
            let archive = self.archive(base)?;
            let moments = self.moments_from(base);
            refusals.extend(archive.compare(moments, round).with_context(|| format!("base {base:?}, fresh"))?);
            archive.compact(tile_rows)?;
            refusals.extend(archive.compare(moments, round + 1).with_context(|| format!("base {base:?}, compacted"))?);
        }
        Ok(refusals)
    }

    /// A new archive of that base and the log that follows it.
    pub fn archive(&self, base: Base) -> Result<Archive> {
        match base {
            Base::Dump => Archive::of(&[std::slice::from_ref(&self.dump), self.logs_from_base()].concat()),
            Base::Log => Archive::of(&self.logs),
            Base::Snapshot => {
                let archive = self.snapshot.copy()?;
                archive.ingest(self.logs_from_base())?.success()?;
                Ok(archive)
            }
        }
    }

    /// The moments that an archive of that base must know.
    pub fn moments_from(&self, base: Base) -> &[Moment] {
        if base == Base::Log { &self.moments } else { &self.moments[self.base_moment..] }
    }

    /// The log file that holds the base's position, and those after it.
    pub fn logs_from_base(&self) -> &[PathBuf] {
        let file = &self.moments[self.base_moment].position.file;
        &self.logs[self.logs.iter().take_while(|log| !log.ends_with(file)).count()..]
    }
}

impl Archive {
    /// Requires the server's answer to every query at every moment.
    pub fn assert_holds(&self, moments: &[Moment]) -> Result<()> {
        let refusals = self.compare(moments, 0)?;
        ensure!(refusals.is_empty(), "{} refusals, the first: {}", refusals.len(), refusals[0]);
        Ok(())
    }

    /// Fails on a wrong answer, and returns the refusals.
    ///
    /// Queries take turns to name their moment by position, GTID and time, shifted by `round`.
    pub fn compare(&self, moments: &[Moment], round: usize) -> Result<Vec<String>> {
        let (mut queries, mut truths) = (Vec::new(), Vec::new());
        for moment in moments {
            let points = moment.points();
            for (query, truth) in &moment.truth {
                let point = &points[(queries.len() + round) % points.len()];
                queries.push(format!("SET rowback_as_of = '{point}'; {query}"));
                truths.push(truth);
            }
        }
        ensure!(!queries.is_empty(), "there is nothing to compare");
        let mut refusals = Vec::new();
        for ((query, truth), answer) in queries.iter().zip(truths).zip(self.answers(&queries)?) {
            match answer {
                Answer::Rows(rows) if rows == *truth => {}
                Answer::Rows(rows) => bail!("WRONG ANSWER to {query}\n{}", rows.difference(truth)),
                Answer::Refused(message) => refusals.push(format!("{query}\n{message}")),
            }
        }
        Ok(refusals)
    }
}

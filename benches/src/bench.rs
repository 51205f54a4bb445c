//! What the jobs of one workload share: its files, and archives of them.

use std::cell::OnceCell;
use std::num::NonZeroUsize;

use anyhow::Result;
use rowback_tests::{Archive, Run};

use crate::files::{Files, Truth};
use crate::measure;
use crate::report::Amount;
use crate::workload::Probe;

pub(crate) struct Bench {
    pub(crate) files: Files,
    pub(crate) runs: NonZeroUsize,
    archives: OnceCell<Archives>,
}

/// The dump and the binlog, twice.
pub(crate) struct Archives {
    pub(crate) fresh: Archive,
    pub(crate) compacted: Archive,
}

impl Bench {
    pub(crate) fn new(files: Files, runs: NonZeroUsize) -> Self {
        Self { files, runs, archives: OnceCell::new() }
    }

    /// Built on first use, and never kept between runs: they belong to this build of the program.
    pub(crate) fn archives(&self) -> Result<&Archives> {
        if let Some(archives) = self.archives.get() {
            return Ok(archives);
        }
        let fresh = Archive::of(&self.files.inputs())?;
        let compacted = fresh.copy()?;
        eprintln!("  compact: {}", Amount::Time(measure::time(|| compacted.command("compact")?.succeed())?));
        Ok(self.archives.get_or_init(|| Archives { fresh, compacted }))
    }

    /// The probe's SQL for the main table as it stands.
    pub(crate) fn query(&self, probe: Probe) -> String {
        self.files.workload.query(probe, &self.files.workload.main_table())
    }

    /// Requires that the archive's latest state gives the server's answers.
    pub(crate) fn check(&self, archive: &Archive, truth: &Truth) -> Result<()> {
        Probe::ALL.into_iter().try_for_each(|probe| truth.check(probe, "Rowback", &archive.text(&self.query(probe))?))
    }
}

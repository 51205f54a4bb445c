//! Expiring history, checking objects, and giving back the raw log.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use rowback_engine::{CheckReport, ExpiryPlan, ExpiryReport, PointSpec, RawLog};

use crate::patience::patiently;
use crate::{GtidSet, Result, Rowback};

impl Rowback {
    /// What expiring the history older than `age` would do, for each source that has any. Nothing is changed yet.
    pub async fn plan_expiry(&self, age: Duration) -> Result<Vec<ExpiryPlan>> {
        let plan =
            move |this: &Self| this.sources()?.iter().map(|source| Ok(source.plan_expiry(age)?)).flatten_ok().collect();
        self.run(move |this| patiently(|| plan(&this))).await
    }

    /// Carries a plan out. Every later point stays whole. Removed files are deleted once `grace` is over.
    pub async fn expire(&self, plan: ExpiryPlan, grace: Duration) -> Result<ExpiryReport> {
        self.run(move |this| Ok(this.archive.expire(&plan, grace, &*this.progress)?)).await
    }

    /// Reads every object against its checksum, and says which tables and times the damaged ones affect.
    pub async fn check(&self) -> Result<CheckReport> {
        self.run(|this| Ok(this.archive.check(&this.sources()?, &*this.progress)?)).await
    }

    /// Writes the kept log into a folder, byte for byte: from the start of the file that holds `since`, up to and
    /// including `until`. The `excluded` transactions are blanked out, and all others keep their offsets.
    pub async fn write_binlogs(
        &self,
        folder: PathBuf,
        since: Option<PointSpec>,
        until: Option<PointSpec>,
        excluded: GtidSet,
    ) -> Result<RawLog> {
        let write = move |this: &Self| {
            let source = this.source()?;
            let [since, until] =
                [&since, &until].map(|point| point.as_ref().map(|point| source.resolve(point)).transpose());
            Ok(source.write_raw_log(&folder, since?, until?, &excluded, &*this.progress)?)
        };
        self.run(move |this| patiently(|| write(&this))).await
    }
}

//! The recycle bin: the tables that were lost to DROP or TRUNCATE, for as long as their history is kept.

use rowback_engine::{LostTable, PurgePlan};

use crate::patience::patiently;
use crate::{Error, RestoreOptions, Result, Rowback, ServerOptions};

impl Rowback {
    /// Oldest first.
    pub async fn recycle_bin(&self) -> Result<Vec<LostTable>> {
        self.run(|this| patiently(|| Ok(this.source()?.recycle_bin()?))).await
    }

    /// By `database.table`, or by its entry where that name was lost more than once.
    pub async fn lost_table(&self, name: &str) -> Result<LostTable> {
        let name = name.to_owned();
        self.run(move |this| patiently(|| Ok(this.source()?.lost_table(&name)?))).await
    }

    /// What purging it would delete. Nothing is changed yet.
    pub async fn plan_purge(&self, table: LostTable) -> Result<PurgePlan> {
        self.run(move |this| patiently(|| Ok(this.source()?.plan_purge(table.clone())?))).await
    }

    /// Deletes its rows from every object of the archive at once, and counts the objects that went.
    pub async fn purge(&self, plan: PurgePlan) -> Result<u64> {
        self.run(move |this| Ok(this.archive.purge(&plan)?)).await
    }
}

impl RestoreOptions {
    /// For a table of the recycle bin, as it was just before it was lost.
    pub fn of_lost(table: &LostTable, target: ServerOptions) -> Result<Self> {
        let as_of =
            table.last_point().ok_or_else(|| Error::Failed(format!("{} has no place in the log", table.entry)))?;
        Ok(Self { as_of, tables: vec![table.name.to_string()], ..Self::new(target) })
    }
}

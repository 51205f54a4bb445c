//! The steps of a restore, in their order.

use itertools::Itertools;
use rowback_engine::Unit;
use rowback_formats::ddl::quote_table;
use rowback_formats::text::LITERAL_SQL_MODE;
use rowback_formats::{ObjectKind, TableName};

use super::journal::fingerprint;
use super::placement::Placement;
use super::plan::Plan;
use super::{Existing, RestoreReport, gtids};
use crate::export::{create_database, object_settings, portable_mode};
use crate::target::{Target, describing};
use crate::{Error, Result};

/// A table or view, a routine, a trigger and an event of that name.
const EXISTS: [u16; 4] = [1050, 1304, 1359, 1537];

impl Plan {
    pub(super) fn run(self, on_ready: &dyn Fn(&TableName)) -> Result<RestoreReport> {
        let target = &mut self.connect()?;
        self.databases.iter().try_for_each(|database| target.run(create_database(database)).map(drop))?;
        if self.is_stale {
            self.journal.forget(target, "")?;
        }
        self.journal.begin(target, self.report.point.stamp)?;
        let rows = self.report.tables.iter().map(|table| table.rows).sum();
        self.job.plan.rowback.progress.begin("restoring", rows, Unit::Rows);
        let mut failures = Vec::new();
        for is_first in [true, false] {
            let due =
                || self.tables.iter().zip(&self.job.plan.tables).filter(move |(table, _)| table.is_first == is_first);
            let (merged, loaded): (Vec<_>, Vec<_>) = due().partition(|(table, _)| table.existing == Existing::Merge);
            self.load(loaded.iter().copied().filter(|(table, _)| !table.is_placed), target).map_err(resumable)?;
            if !merged.is_empty() {
                self.merge(merged.into_iter()).inspect_err(|_| drop(self.tidy_if_unused(target)))?;
            }
            // Under a foreign key whose parent is yet to come, nothing could be inserted.
            let constrained = self.tables.iter().filter(|table| !is_first && table.existing != Existing::Merge);
            constrained.into_iter().try_for_each(|table| constrain(table, target)).map_err(resumable)?;
            failures.extend(if is_first { Vec::new() } else { self.create_objects(target)? });
            loaded.iter().try_for_each(|(table, _)| self.create_triggers(table, target, &mut failures))?;
            due().filter(|_| is_first).for_each(|(table, _)| on_ready(&table.name));
        }
        if !failures.is_empty() {
            return Err(resumable(Error::Failed(format!(
                "the tables are restored, but not all else:\n{}",
                failures.iter().join("\n")
            ))));
        }
        self.report.gtids.iter().try_for_each(|gtids| gtids::set(target, gtids)).map_err(resumable)?;
        self.journal.end(target)?;
        Ok(self.report)
    }

    /// A merge needs no journal to go on.
    fn tidy_if_unused(&self, target: &mut Target) -> Result<()> {
        if self.journal.steps(target)?.len() == 1 { self.journal.end(target) } else { Ok(()) }
    }

    /// One that is there already is a fault, unless an earlier run may have made it or the rest is only merged.
    fn create(
        &self,
        what: (&str, &TableName),
        statements: impl IntoIterator<Item = String>,
        target: &mut Target,
    ) -> Result<()> {
        let step = format!("object:{}", fingerprint(what));
        let may_exist =
            !self.journal.claim(target, &step)? || (self.options.existing == Existing::Merge && what.0 != "TRIGGER");
        let harmless: &[u16] = if may_exist { &EXISTS } else { &[] };
        let outcome = statements.into_iter().try_for_each(|sql| target.run_unless(sql, harmless).map(drop));
        outcome.or_else(|error| self.journal.forget(target, &step).and(Err(error)))
    }

    fn create_triggers(&self, table: &Placement, target: &mut Target, failures: &mut Vec<Error>) -> Result<()> {
        for trigger in &table.def.triggers {
            let statements = [
                table.use_database(),
                format!("SET sql_mode = {}", portable_mode(&trigger.sql_mode)),
                trigger.sql.clone(),
            ];
            let outcome =
                self.create(("TRIGGER", &TableName::new(&table.name.database, &trigger.name)), statements, target);
            failures.extend(outcome.err().map(|error| error.context(format_args!("the trigger {}", trigger.name))));
            target.run(format!("SET sql_mode = '{LITERAL_SQL_MODE}'"))?;
        }
        Ok(())
    }

    /// Gives those that the server does not take, which need not stop the others.
    fn create_objects(&self, target: &mut Target) -> Result<Vec<Error>> {
        let mut failures = Vec::new();
        target.run("SET @rowback_time_zone = @@GLOBAL.time_zone")?;
        for object in &self.objects {
            let [before, after] = object_settings(object);
            let is_body = object.kind == ObjectKind::PackageBody;
            let drop_old = (self.options.existing == Existing::Replace && !is_body)
                .then(|| format!("DROP {} IF EXISTS {}", object.kind.keyword(), quote_table(&object.name)));
            let statements = before.into_iter().chain(drop_old).chain(object.statements());
            let outcome = self.create((object.kind.keyword(), &object.name), statements, target);
            failures
                .extend(outcome.err().map(|error| error.context(format_args!("the {} {}", object.kind, object.name))));
            after.iter().try_for_each(|sql| target.run(sql).map(drop))?;
        }
        target.run(format!("SET time_zone = '+00:00', sql_mode = '{LITERAL_SQL_MODE}'")).map(|_| failures)
    }
}

fn constrain(table: &Placement, target: &mut Target) -> Result<()> {
    if table.add_constraints(&[]).is_empty() {
        return Ok(());
    }
    let present = target.query(&format!(
        "SELECT constraint_name FROM information_schema.table_constraints WHERE {}",
        describing(&table.name)
    ))?;
    [table.use_database()]
        .into_iter()
        .chain(table.add_constraints(&present))
        .try_for_each(|sql| target.run(sql).map(drop))
}

fn resumable(error: Error) -> Error {
    match error {
        Error::Failed(why) => Error::Failed(format!("{why}\n  the same command goes on from here")),
        error => error,
    }
}

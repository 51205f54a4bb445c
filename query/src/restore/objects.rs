//! The views, routines, triggers and events of a restore: which of them it takes, and creating those.

use std::collections::HashSet;

use rowback_formats::ddl::quote_table;
use rowback_formats::text::LITERAL_SQL_MODE;
use rowback_formats::{ObjectKind, StoredObject, TableName};

use super::journal::fingerprint;
use super::placement::Placement;
use super::plan::Plan;
use super::rename::Renames;
use super::{Existing, RestoreOptions};
use crate::statements::{object_settings, portable_mode};
use crate::target::Target;
use crate::{Error, Result, export};

/// A table or view, a routine, a trigger and an event of that name.
const EXISTS: [u16; 4] = [1050, 1304, 1359, 1537];

/// A renamed view that reads an original table, or calls an original function, could write to it too.
pub(super) fn moved_objects(
    moment: &export::Plan,
    (options, renames): (&RestoreOptions, &Renames),
    notes: &mut Vec<String>,
) -> Vec<StoredObject> {
    let has_triggers = moment.tables.iter().any(|table| renames.moves(&table.name) && !table.def.triggers.is_empty());
    let (mut objects, mut lacks_programs, mut left_out) =
        (Vec::new(), has_triggers && !options.with_programs, HashSet::new());
    for object in &moment.objects.known {
        let (moved, tables) = object.moved(&|name| renames.apply(name));
        let is_tied = tables.iter().any(|table| !renames.moves(table) || left_out.contains(table));
        let calls = |name: &TableName| object.names_used().contains(&name.table.to_lowercase());
        if !renames.moves(&object.name) {
            objects.push(object.clone());
        } else if options.with_programs || (object.kind == ObjectKind::View && !is_tied && !left_out.iter().any(calls))
        {
            objects.push(moved);
        } else {
            let why = "it uses something that is not renamed, or is left out";
            notes.extend(
                (object.kind == ObjectKind::View).then(|| format!("the view {} is left out: {why}", moved.name)),
            );
            lacks_programs = true;
            left_out.insert(object.name.clone());
        }
    }
    notes.retain(|note| !lacks_programs || !note.starts_with("events are created"));
    notes.extend(
        lacks_programs.then(|| "what is renamed gets no triggers, routines or events, unless --with-programs".into()),
    );
    objects
}

impl Plan {
    /// One that is there already is a fault, unless an earlier run may have made it or the rest is only merged.
    fn create(
        &self,
        what: (&str, &TableName),
        statements: impl IntoIterator<Item = String>,
        target: &mut Target,
    ) -> Result<()> {
        let step = format!("object:{:016x}", fingerprint(what));
        let may_exist = !self.journal.claim(target, &step)? || (self.options.existing.merges() && what.0 != "TRIGGER");
        let harmless: &[u16] = if may_exist { &EXISTS } else { &[] };
        let outcome = statements.into_iter().try_for_each(|sql| target.run_unless(sql, harmless).map(drop));
        outcome.or_else(|error| self.journal.forget(target, &step).and(Err(error)))
    }

    pub(super) fn create_triggers(
        &self,
        table: &Placement,
        target: &mut Target,
        failures: &mut Vec<Error>,
    ) -> Result<()> {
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
    pub(super) fn create_objects(&self, target: &mut Target) -> Result<Vec<Error>> {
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

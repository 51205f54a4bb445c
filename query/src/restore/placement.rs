//! One table as it is to be on the server, and the statements that make it so step by step.

use itertools::Itertools;
use rowback_engine::work_table;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::{Flavor, Index, IndexKind, TableDef, TableName, Trigger};

use super::journal::fingerprint;
use super::rename::Renames;
use super::{RestoreAction, RestoreOptions};
use crate::export::TablePlan;

const MAX_NAME_CHARS: usize = 64;

pub(super) struct Placement {
    pub(super) name: TableName,
    /// Its name until it is whole.
    pub(super) work: TableName,
    /// With the names that it has on the server.
    pub(super) def: TableDef,
    pub(super) action: RestoreAction,
    pub(super) is_first: bool,
    /// Whether an earlier run has given it its name.
    pub(super) is_placed: bool,
    pub(super) flavor: Flavor,
}

impl Placement {
    /// A table that is renamed must leave the original's neighbours alone, so it keeps no foreign key to them.
    pub(super) fn new(
        table: &TablePlan,
        (options, renames): (&RestoreOptions, &Renames),
        (job, flavor): (&str, Flavor),
        notes: &mut Vec<String>,
    ) -> Self {
        let (old, name) = (&table.name, renames.apply(&table.name));
        let mut def = TableDef::clone(&table.def);
        def.checks = def.named_checks(old, flavor);
        def.foreign_keys.iter_mut().for_each(|key| key.parent = renames.apply(&key.parent));
        if name != *old {
            let mut is_moved = table.def.foreign_keys.iter().map(|key| renames.moves(&key.parent));
            let tied =
                def.foreign_keys.extract_if(.., |_| !is_moved.next().unwrap_or(true)).map(|key| key.name).join(", ");
            notes.extend(
                (!tied.is_empty())
                    .then(|| format!("{name} gets no foreign key to a table that is not renamed: {tied}")),
            );
            def = def.renamed(old, &name);
            // The names of constraints and triggers are the database's.
            let beside = |own: &str| match name.table != old.table && !own.starts_with(&format!("{}_", name.table)) {
                true => format!("{}_{own}", name.table).chars().take(MAX_NAME_CHARS).collect(),
                false => own.to_owned(),
            };
            def.foreign_keys.iter_mut().for_each(|key| key.name = beside(&key.name));
            def.checks.iter_mut().for_each(|check| check.name = beside(&check.name));
            let moved = |it: &Trigger| {
                it.moved(&beside(&it.name), [&old.database, &name.database], &|name| renames.apply(name))
            };
            def.triggers = def.triggers.iter().filter(|_| options.with_programs).map(moved).collect();
            def.options.retain(|option, _| !option.ends_with(" DIRECTORY"));
        }
        let work = work_table(&name, fingerprint((job, &name)));
        Self { name, work, def, action: RestoreAction::Create, is_first: false, is_placed: false, flavor }
    }

    /// The name of one of its steps in the journal.
    pub(super) fn step(&self, name: &str) -> String {
        format!("{:016x}:{name}", fingerprint(&self.name))
    }

    /// With no more than loading needs.
    pub(super) fn create(&self) -> String {
        let mut def = self.def.renamed(&self.name, &self.work);
        def.foreign_keys.clear();
        def.indexes.retain(|index| self.is_needed_first(index));
        def.checks.retain(|_| !self.defers_checks());
        def.create_statement(&self.work, self.flavor)
    }

    /// For those that are not there yet. InnoDB builds only one full-text index at a time.
    pub(super) fn add_indexes(&self, present: &[String]) -> Vec<String> {
        let missing =
            self.def.indexes.iter().filter(|index| !self.is_needed_first(index) && !present.contains(&index.name));
        let (lone, plain): (Vec<_>, Vec<_>) = missing.partition(|index| index.kind == IndexKind::Fulltext);
        let clause = |index: &&Index| self.def.index_clause(index, self.flavor);
        let groups =
            [plain.iter().map(clause).collect()].into_iter().chain(lone.iter().map(|index| vec![clause(index)]));
        groups.filter_map(|clauses| add(&self.work, clauses)).collect()
    }

    /// For those that are not there yet.
    pub(super) fn add_constraints(&self, present: &[String]) -> Vec<String> {
        let keys = self.def.foreign_keys.iter().filter(|key| !present.contains(&key.name));
        let keys = keys.map(|key| self.def.foreign_key_clause(key, &self.name.database, self.flavor));
        let checks = self.def.checks.iter().filter(|check| self.defers_checks() && !present.contains(&check.name));
        [checks.map(|check| check.clause()).collect(), keys.collect()]
            .into_iter()
            .filter_map(|it| add(&self.name, it))
            .collect()
    }

    pub(super) fn use_database(&self) -> String {
        format!("USE {}", quote_identifier(&self.name.database))
    }

    /// In MySQL the table that it replaces still has their names.
    fn defers_checks(&self) -> bool {
        self.action == RestoreAction::Replace && self.flavor == Flavor::MySql
    }

    /// Adding any of these later would copy the table.
    fn is_needed_first(&self, index: &Index) -> bool {
        let columns = index.parts.iter().map(|part| part.column()).collect::<Option<Vec<_>>>().unwrap_or_default();
        let leads_with_counter =
            columns.first().and_then(|id| self.def.column(*id)).is_some_and(|it| it.auto_increment);
        let is_key = index.kind == IndexKind::Unique && self.def.key_columns() == Some(columns);
        index.kind == IndexKind::Primary
            || is_key
            || leads_with_counter
            || self.def.engine != "InnoDB"
            || self.def.versioned
    }
}

fn add(table: &TableName, clauses: Vec<String>) -> Option<String> {
    (!clauses.is_empty()).then(|| format!("ALTER TABLE {} ADD {}", quote_table(table), clauses.join(", ADD ")))
}

//! Statements that begin, end or rename a table.

use std::sync::Arc;

use rowback_formats::ddl::CreateBody;
use rowback_formats::{Flavor, ForeignKey, ObjectChange, ObjectKind, TableDef, TableName, Trigger, TriggerOrder};

use super::Ddl;
use crate::Result;
use crate::catalog::{Base, Cause, Ending, Era, EraId, Shape, shadowed_table};
use crate::filter::is_system_schema;

impl Ddl<'_> {
    pub(super) fn create_table(&mut self, name: &TableName, if_not_exists: bool, body: &CreateBody) -> Result<()> {
        self.timeline.expect_ddl(name, self.stamp)?;
        let may_be_idle = if_not_exists && !self.context.took_effect;
        if may_be_idle && self.timeline.visible(name, self.stamp.previous()).next().is_some() {
            return Ok(());
        }
        let def = match body {
            // MariaDB logs one that finds the table there only if the session has locked that table.
            _ if may_be_idle
                && self.context.flavor != Flavor::MariaDb
                && (!self.timeline.is_surely_absent(name, self.stamp) || self.timeline.has_lookalike(name)) =>
            {
                Err(self.cause("the log does not say whether the table was there already"))
            }
            CreateBody::Like(model) => match self.timeline.definition(model, self.stamp) {
                Some(def) => Ok(def.like()),
                None => Err(self.cause(format!("the definition of {model} is not known"))),
            },
            CreateBody::Definition(definition) => {
                let (collation, context) = self.defaults(&name.database);
                definition.build(name, &collation, &context).map_err(|error| self.cause(error))
            }
            CreateBody::Unsupported(error) => Err(self.cause(error)),
        };
        if let Some(replaced) = self.timeline.live(name) {
            self.timeline.end(replaced, self.stamp, self.ordinal, Ending::Dropped);
        }
        self.begin_table(name, def)
    }

    pub(super) fn begin_table(&mut self, name: &TableName, def: Result<TableDef, Cause>) -> Result<()> {
        self.timeline.occupy(name);
        // The copy that an online schema change makes is the future of its table.
        let wanted = &self.timeline.wanted;
        if !wanted.matches(name) && !shadowed_table(name).is_some_and(|table| wanted.matches(&table)) {
            let left_out = def.ok().filter(|def| def.takes_foreign_keys() && !is_system_schema(&name.database));
            let era = left_out.map(|def| Era::left_out(EraId(0), self.stamp, name.clone(), &def));
            return era.map_or(Ok(()), |era| self.timeline.begin(era).map(drop));
        }
        let new = |def| Era::new(EraId(0), self.stamp, name.clone(), def);
        let era = match def {
            Ok(def) => new(Some(Arc::new(def))),
            Err(cause) => {
                let mut era = Era { base: Base::Missing, ..new(None) };
                era.halt_at(self.stamp, cause);
                era
            }
        };
        self.timeline.begin(era).map(drop)
    }

    pub(super) fn drop_table(&mut self, name: &TableName) -> Result<()> {
        if let Some(era) = self.target(name)? {
            self.timeline.end(era, self.stamp, self.ordinal, Ending::Dropped);
        }
        self.timeline.vacate(name);
        Ok(())
    }

    pub(super) fn truncate(&mut self, name: &TableName) -> Result<()> {
        self.timeline.halt_truncated_members(name, self.stamp);
        let Some((era, def)) = self.target(name)?.and_then(|era| Some((era, self.definition(era)?))) else {
            return Ok(());
        };
        if self.timeline.draft[era].is_left_out() {
            return Ok(());
        }
        let mut def = TableDef::clone(&def);
        def.options.remove("AUTO_INCREMENT");
        let next = Era::new(era, self.stamp, name.clone(), Some(Arc::new(def)));
        self.timeline.succeed(era, next, self.ordinal, Ending::Truncated).map(drop)
    }

    pub(super) fn rename(&mut self, from: &TableName, to: &TableName) -> Result<()> {
        self.timeline.keep_out_after_rename(from, to)?;
        let mut moved = self.target(from)?;
        // Readers must learn that a table whose rows are not known has come to bear a name that they know.
        let is_noticed = from.database != to.database
            || self.timeline.was_known_before(to, self.stamp)
            || self.timeline.receivers(to).next().is_some();
        if let Some(era) = moved
            .take_if(|era| self.timeline.draft[*era].is_left_out() && is_noticed && self.timeline.wanted.matches(to))
        {
            self.timeline.end(era, self.stamp, self.ordinal, Ending::Dropped);
        }
        let is_view = moved.is_none() && self.timeline.is_view(self.name_before_statement(from), self.stamp);
        let was_table = self.timeline.settled(self.name_before_statement(from), self.stamp.previous()).next().is_some();
        if moved.is_none() && !was_table {
            // The view's definition may yet arrive.
            self.objects.push(ObjectChange::Rename { kind: ObjectKind::View, from: from.clone(), to: to.clone() });
        }
        self.timeline.expect_ddl(to, self.stamp)?;
        if let Some(displaced) = self.timeline.live(to) {
            self.timeline.end(displaced, self.stamp, self.ordinal, Ending::Dropped);
        }
        match moved {
            Some(era) => {
                // An earlier ingest may have seen only that some table came to bear this name.
                let stand_in = self
                    .timeline
                    .begun_at(to, self.stamp)
                    .filter(|era| self.timeline.draft[*era].base == Base::Missing);
                stand_in.map_or(Ok(()), |stand_in| self.timeline.discard(stand_in))?;
                let def = self.definition(era).map(|def| Arc::new(def.renamed(from, to)));
                self.timeline.reshape(era, Shape { from: self.stamp, name: to.clone(), def });
            }
            None if is_view => {}
            // Within one database, an unknown name may as well be a view's, and is no less unknown for being renamed.
            None if !is_noticed => {}
            None => self.begin_table(to, Err(self.cause(format!("it was {from}, whose rows are not known"))))?,
        }
        self.timeline.vacate(from);
        self.edit_references_to(from, |foreign_key| foreign_key.parent = to.clone())
    }

    /// One statement can rename a view more than once.
    fn name_before_statement<'n>(&'n self, name: &'n TableName) -> &'n TableName {
        self.objects.iter().rev().fold(name, |name, change| match change {
            ObjectChange::Rename { from, to, .. } if to == name => from,
            _ => name,
        })
    }

    /// The server keeps other tables' foreign keys pointing at a parent that is renamed, or whose columns are.
    pub(super) fn edit_references_to(&mut self, parent: &TableName, change: impl Fn(&mut ForeignKey)) -> Result<()> {
        let children = self.timeline.referrers(parent, self.stamp);
        for child in children.map(|(_, name, _)| name.clone()).collect::<Vec<_>>() {
            if let Some(era) = self.target(&child)? {
                self.edit(era, |def| def.foreign_keys.iter_mut().filter(|key| key.parent == *parent).for_each(&change));
            }
        }
        Ok(())
    }

    pub(super) fn create_trigger(
        &mut self,
        table: &TableName,
        trigger: &Trigger,
        order: Option<&TriggerOrder>,
        if_not_exists: bool,
    ) -> Result<()> {
        let Some(era) = self.target(table)?.filter(|era| !self.timeline.draft[*era].is_left_out()) else {
            return Ok(());
        };
        self.edit(era, |def| {
            if !if_not_exists || def.triggers.iter().all(|other| other.name != trigger.name) {
                def.add_trigger(trigger.clone(), order);
            }
        });
        Ok(())
    }

    pub(super) fn drop_trigger(&mut self, database: &str, name: &str) {
        for table in self.tables_in(database) {
            let has_it = |era: &EraId| {
                self.definition(*era).is_some_and(|def| def.triggers.iter().any(|trigger| trigger.name == name))
            };
            if let Some(era) = self.timeline.live(&table).filter(has_it) {
                self.edit(era, |def| def.triggers.retain(|trigger| trigger.name != name));
            }
        }
    }
}

//! Holding eras to a source's exclusions.
//!
//! An excluded column is marked in its table's definition, and the mark follows it through renames. No key takes a
//! marked column in, and no file is written with its values. An excluded table has no era that takes rows.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{ColumnId, TableName};

use super::draft::Draft;
use super::timeline::Timeline;
use super::{CapturedTable, Delivery};
use crate::catalog::{Cause, Era, EraId};
use crate::exclusions::{Exclusions, Rule};
use crate::key::Identity;
use crate::{Error, Result, Stamp};

impl Draft {
    /// Records exclusions, and holds the stored eras to those that are new.
    pub(super) fn exclude(&mut self, exclusions: &Exclusions) -> Result<()> {
        if self.source.exclusions.beyond(exclusions).next().is_some() {
            return Err(Error::Input(
                "another command has just excluded more from this source; run this one again".into(),
            ));
        } else if self.source.exclusions == *exclusions {
            return Ok(());
        }
        self.source.exclusions = exclusions.clone();
        // A dump with no position is good until the next one.
        let last_detached = self.source.marks.iter().map(|mark| mark.stamp).rfind(|stamp| stamp.is_detached());
        for (id, from) in self.eras().map(|era| (era.id, era.from)).collect_vec() {
            let known = last_detached.filter(|_| from.is_detached()).unwrap_or(self.stored_logs.reach(from));
            self.hold_to_exclusions(id, known.next());
        }
        Ok(())
    }

    pub(super) fn hold_to_exclusions(&mut self, era: EraId, stamp: Stamp) {
        let exclusions = self.source.exclusions.clone();
        hold(&mut self[era], &exclusions, stamp);
    }

    /// Call it before each entry. It gives notes for the user, and refuses exclusions that would let something through.
    pub(super) fn settle_exclusions(&mut self, delivery: &Delivery) -> Result<Vec<String>> {
        let mut notes = self.review_new_rules(&delivery.tables.exclusions)?;
        notes.extend(self.exclude_new_names(delivery)?);
        Ok(notes)
    }

    /// Adds the names that the log has given to what is kept out, since a dump or a snapshot goes by names alone.
    fn exclude_new_names(&mut self, delivery: &Delivery) -> Result<Vec<String>> {
        let mut exclusions = self.source.exclusions.clone();
        for shape in self.eras().flat_map(|era| &era.shapes) {
            for column in shape.def.iter().flat_map(|def| &def.columns) {
                if column.excluded && !column.is_generated() && !exclusions.has_column(&shape.name, column) {
                    exclusions.extend(&shape.name, Some(&column.name))?;
                }
            }
        }
        self.source.exclusions = exclusions;
        let note = |rule: &Rule| {
            let is_staged = |table: &CapturedTable| rule.applies_to(&table.name, table.def.as_deref());
            let (text, flag) = (&rule.text, if rule.is_of_tables() { "--exclude-table" } else { "--exclude-column" });
            match delivery.captures.iter().flat_map(|capture| &capture.tables).any(is_staged) {
                true => Err(Error::Usage(format!("the log renames what is excluded to {text}; add {flag} {text}"))),
                false => Ok(format!("{text} is kept out too: the log gives that name to what is excluded")),
            }
        };
        self.source.exclusions.beyond(&delivery.tables.exclusions).map(note).collect()
    }

    /// Says what those of the `given` rules that are not published yet fail to keep out.
    fn review_new_rules(&self, given: &Exclusions) -> Result<Vec<String>> {
        let (published, mut notes) = (self.published_exclusions(), Vec::new());
        for rule in given.beyond(&published) {
            let text = &rule.text;
            let has_table = |era: &Era| era.shapes.iter().any(|shape| shape.def.is_some() && rule.covers(&shape.name));
            if self.eras().any(|era| self.stored(era.id).is_some_and(|stored| is_named(stored, rule))) {
                notes.push(format!(
                    "{text} is kept out for good, and the raw log ends here; what was stored before is not erased"
                ));
            } else if !rule.is_of_tables() && !self.eras().any(|era| is_named(era, rule)) {
                notes.push(rule.judge_idle_column(self.eras().any(has_table))?);
            }
        }
        Ok(notes)
    }
}

impl Timeline {
    /// Readies an era that has no rows yet, so that it can still choose what tells them apart.
    pub(super) fn keep_out_of_new(&self, era: &mut Era) {
        let exclusions = &self.draft.source.exclusions;
        mark(era, exclusions);
        if let Some(def) = era.last_shape().def.as_ref().filter(|_| has_excluded_identity(era)) {
            era.identity = Identity::of(def, &era.unknown_columns, &era.inexact_columns);
        }
        hold(era, exclusions, era.from);
    }

    /// An excluded table has no era to carry a mark, so its new name is excluded at once.
    pub(super) fn keep_out_after_rename(&mut self, from: &TableName, to: &TableName) -> Result<()> {
        let exclusions = &mut self.draft.source.exclusions;
        if exclusions.has_table(from) && !exclusions.has_table(to) { exclusions.extend(to, None) } else { Ok(()) }
    }
}

/// Marks an era's excluded columns, and halts it at `stamp` if going on would store what is kept out.
fn hold(era: &mut Era, exclusions: &Exclusions, stamp: Stamp) {
    if exclusions.is_empty() {
        return;
    }
    mark(era, exclusions);
    if era.end.is_none() && exclusions.has_table(&era.last_shape().name) {
        era.halt_at(stamp, Cause::Excluded);
    } else if era.end.is_none() && has_excluded_identity(era) {
        era.halt_at(stamp, Cause::Event("a column that told its rows apart was excluded".into()));
    }
}

/// An era's files serve all of its shapes, so a column that is excluded in one is in all.
fn mark(era: &mut Era, exclusions: &Exclusions) {
    let mut excluded = HashSet::<ColumnId>::new();
    for shape in &mut era.shapes {
        let Some(def) = &mut shape.def else { continue };
        exclusions.mark(&shape.name, def);
        excluded.extend(def.columns.iter().filter(|column| column.excluded).map(|column| column.id));
    }
    for def in era.shapes.iter_mut().filter_map(|shape| shape.def.as_mut()) {
        if def.columns.iter().any(|column| !column.excluded && excluded.contains(&column.id)) {
            Arc::make_mut(def).columns.iter_mut().for_each(|column| column.excluded = excluded.contains(&column.id));
        }
    }
}

fn has_excluded_identity(era: &Era) -> bool {
    let mut columns = era.last_shape().def.iter().flat_map(|def| &def.columns);
    columns.any(|column| column.excluded && era.identity.columns().contains(&column.id))
}

fn is_named(era: &Era, rule: &Rule) -> bool {
    era.shapes.iter().any(|shape| rule.applies_to(&shape.name, shape.def.as_deref()))
}

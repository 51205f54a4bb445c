//! What the server has under the names that a restore needs, and what becomes of it.

use itertools::Itertools;
use rowback_engine::{PointSpec, TableFilter};
use rowback_formats::ObjectKind;

use super::plan::Plan;
use super::{Existing, RestoreAction, referrers};
use crate::error::first_few;
use crate::target::Occupant;
use crate::{Error, Result};

/// How many names a message lists.
const LISTED: usize = 10;

impl Plan {
    /// Settles each table's action, and fails if anything is in the way.
    pub(super) fn meet_server(&mut self, is_resumed: bool) -> Result<()> {
        let (target, options) = (self.target.get_mut(), &self.options);
        let occupants = target.occupants()?;
        let steps = if is_resumed { self.journal.steps(target)? } else { Vec::new() };
        let (first, mut occupied) = (TableFilter::new(&options.first, &[])?, Vec::new());
        for (table, source) in self.tables.iter_mut().zip(&self.job.plan.tables) {
            let occupant = occupants.get(&target.stored(&table.name));
            let was_whole = steps.contains(&table.step("whole"));
            table.is_placed = was_whole && occupant.is_some() && !occupants.contains_key(&target.stored(&table.work));
            table.is_first = !options.first.is_empty() && (first.matches(&source.name) || first.matches(&table.name));
            table.action = match (occupant, options.existing) {
                (_, Existing::Replace) if was_whole => RestoreAction::Replace,
                _ if was_whole => RestoreAction::Create,
                (None, _) => RestoreAction::Create,
                (Some(Occupant::Table), Existing::Replace) => RestoreAction::Replace,
                (Some(Occupant::Table), Existing::Merge | Existing::Add) => RestoreAction::Merge,
                (Some(_), _) => {
                    occupied.push(table.name.clone());
                    continue;
                }
            };
        }
        if is_resumed {
            let note =
                "it goes on where an earlier run stopped, and does not check again the tables that were in place";
            self.report.notes.push(note.into());
        } else if options.existing == Existing::Refuse {
            let views = self.objects.iter().filter(|object| object.kind == ObjectKind::View).map(|view| &view.name);
            occupied.extend(views.filter(|name| occupants.contains_key(&target.stored(name))).cloned());
        }
        if let Some(twice) = self.tables.iter().map(|table| target.stored(&table.name)).duplicates().next() {
            Err(Error::Usage(format!("two tables would both be restored as {twice}")))
        } else if !options.first.is_empty() && !self.tables.iter().any(|table| table.is_first) {
            Err(Error::Failed("--first names no table that is being restored".into()))
        } else if !occupied.is_empty() {
            let (server, names) = (&target.label, first_few(&occupied, LISTED));
            let remedy = "--rename to restore beside it, --merge or --replace";
            Err(Error::Failed(format!("{server} already has {names}, so nothing was changed\n  try:   {remedy}")))
        } else {
            Ok(())
        }
    }

    /// The archive could never give back what the server has in a column that it keeps out.
    pub(super) fn guard_excluded_columns(&self) -> Result<()> {
        for table in self.tables.iter().filter(|table| table.action == RestoreAction::Replace && !table.is_placed) {
            let excluded = table.def.columns.iter().filter(|column| column.excluded && !column.is_generated());
            if let names @ [_, ..] = &excluded.map(|column| &column.name).collect_vec()[..] {
                return Err(Error::Failed(format!(
                    "replacing {} would lose the values of {} for good\n  cause: the archive keeps them out\n  \
                     try:   --merge, or --rename to restore beside it",
                    table.name,
                    first_few(names, LISTED)
                )));
            }
        }
        Ok(())
    }

    /// A table's triggers go with it. That is meant where the archive knows that it had none such at the point.
    pub(super) fn guard_triggers(&mut self) -> Result<()> {
        let replaced = self.tables.iter().zip(&self.job.plan.tables);
        for (table, source) in replaced.filter(|(it, _)| it.action == RestoreAction::Replace && !it.is_placed) {
            let live = self.target.get_mut().triggers(&table.name)?.into_iter().map(|(name, _)| name);
            let lost = live.filter(|name| table.def.triggers.iter().all(|own| own.name != *name)).join(", ");
            match (&table.name, lost.is_empty()) {
                (_, true) => {}
                (name, _) if source.table.may_hide_triggers() => {
                    return Err(Error::Failed(format!(
                        "{name} has triggers that replacing it would drop for good: {lost}\n  \
                         cause: its snapshot was taken without the TRIGGER privilege\n  \
                         try:   --merge, or save them with mysqldump --no-data and drop them first"
                    )));
                }
                (name, _) => self.report.notes.push(format!("{name} loses triggers that are not restored: {lost}")),
            }
        }
        Ok(())
    }

    pub(super) fn note_what_stays(&mut self) -> Result<()> {
        let (mut target, mut notes) = (self.target.lock(), Vec::new());
        for table in self.tables.iter().filter(|table| table.action == RestoreAction::Replace) {
            let referrers = referrers::of(&table.name, &mut target)?.into_iter().map(|referrer| referrer.table);
            let children = referrers.filter(|child| !self.replaces(child, &target)).unique().join(", ");
            notes.extend(
                (!children.is_empty())
                    .then(|| format!("rows of {children} stay, even if {} then lacks their parents", table.name)),
            );
        }
        let overwrites = self.tables.iter().any(|table| table.action != RestoreAction::Create);
        if overwrites && self.options.as_of == PointSpec::Latest {
            notes
                .push("the archive ends at that point, so it cannot bring back newer rows that this overwrites".into());
        }
        if self.options.existing.merges() && !self.objects.is_empty() {
            notes.push("views, routines and events that the server has stay as they are".into());
        }
        self.report.notes.extend(notes);
        Ok(())
    }
}

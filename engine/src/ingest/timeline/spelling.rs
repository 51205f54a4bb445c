//! Finding out whether the server has `lower_case_table_names`, which its log does not say.
//!
//! Statements are logged as they were typed, but table maps and `DROP TABLE` in the server's own spelling. Until the
//! two show what the server does, a name that could mean a table in another case halts that table. Once it is known
//! to fold, every name is kept in lower case.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::ddl::{Context, CreateBody, Statement};

use super::Timeline;
use crate::catalog::{Base, Cause, Ending, EraId, NameCase};
use crate::{Ordinal, Stamp};

impl Timeline {
    /// Takes in the name in a table map.
    pub(in crate::ingest) fn doubt_spellings_of(&mut self, name: &TableName, stamp: Stamp) {
        self.see_stored(name, stamp);
        self.see(name, true, stamp);
    }

    /// Takes in the names in a statement, before it is applied.
    pub(in crate::ingest) fn check_spellings(&mut self, statement: &Statement, context: &Context, stamp: Stamp) {
        if self.draft.source.name_case != NameCase::Unknown {
            return;
        }
        match statement {
            // The event is filed under the database as it was stored.
            Statement::CreateDatabase { name, .. } | Statement::DropDatabase { name } => match &context.database {
                Some(stored) if stored != name && *stored == name.to_lowercase() => {
                    self.learn_case(NameCase::Folded, stamp)
                }
                _ => {}
            },
            Statement::CreateTable { name, if_not_exists, or_replace, body } => {
                if let CreateBody::Like(model) = body {
                    self.see(model, true, stamp);
                }
                if *or_replace {
                    self.see(name, false, stamp);
                } else if (!if_not_exists || context.took_effect) && self.has_certain_lookalike(name, stamp) {
                    self.learn_case(NameCase::Kept, stamp);
                }
            }
            Statement::AlterTable { name, other_tables, .. } => {
                other_tables.iter().chain([name]).for_each(|name| self.see(name, true, stamp))
            }
            Statement::Truncate(name) | Statement::CreateTrigger { table: name, .. } => self.see(name, true, stamp),
            Statement::CreateTemporaryTable(name) => self.see(name, false, stamp),
            Statement::DropTables(names) => {
                for name in names {
                    self.see_stored(name, stamp);
                    self.see(name, false, stamp);
                }
            }
            Statement::RenameTables(pairs) => {
                for (index, (from, _)) in pairs.iter().enumerate() {
                    let is_made_here = || pairs[..index].iter().any(|(_, earlier)| earlier == from);
                    if self.has_lookalike(from) && !is_made_here() && !self.is_view(from, stamp) {
                        self.see(from, true, stamp);
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether the log may mean by `name` a table that the archive has in another case.
    pub(in crate::ingest) fn has_lookalike(&self, name: &TableName) -> bool {
        self.draft.source.name_case == NameCase::Unknown && !self.lookalikes(name).is_empty()
    }

    pub(in crate::ingest) fn learn_case(&mut self, case: NameCase, stamp: Stamp) {
        if case == NameCase::Unknown || std::mem::replace(&mut self.draft.source.name_case, case) == case {
            return;
        }
        if case == NameCase::Folded {
            self.fold_all_names(stamp);
        }
    }

    /// A name in the server's own spelling.
    fn see_stored(&mut self, name: &TableName, stamp: Stamp) {
        match self.draft.source.name_case {
            _ if *name == name.to_lowercase() => {}
            NameCase::Unknown => self.learn_case(NameCase::Kept, stamp),
            NameCase::Folded => self.lose_lookalikes(name, stamp),
            NameCase::Kept => {}
        }
    }

    /// A name that the log uses, and whether that shows that it means some table.
    fn see(&mut self, name: &TableName, exists: bool, stamp: Stamp) {
        let bearers = self.visible(name, stamp).chain(self.settled(name, stamp.previous())).collect_vec();
        if bearers.iter().any(|era| self.draft[*era].base != Base::Missing) || !self.has_lookalike(name) {
            return;
        }
        let is_listed = || {
            let mut marks =
                self.draft.source.marks.iter().filter(|mark| (self.stretch_from..stamp).contains(&mark.stamp));
            marks.any(|mark| mark.whole_databases.contains(&name.database))
        };
        if exists
            && bearers.is_empty()
            && self.wanted.matches(name)
            && (self.is_surely_absent(name, stamp) || is_listed())
        {
            self.learn_case(NameCase::Folded, stamp);
        } else {
            self.lose_lookalikes(name, stamp);
        }
    }

    /// The eras being brought forward whose names differ from `name` in case alone.
    fn lookalikes(&self, name: &TableName) -> Vec<EraId> {
        let folded = name.to_lowercase();
        let others = self.spellings.get(&folded).into_iter().flatten().chain([&folded]).filter(|other| *other != name);
        others.flat_map(|other| self.receivers(other)).collect()
    }

    fn has_certain_lookalike(&self, name: &TableName, stamp: Stamp) -> bool {
        self.lookalikes(name).iter().any(|era| !self.draft[*era].is_halted_at(stamp) && !self.is_joining(*era))
    }

    fn lose_lookalikes(&mut self, name: &TableName, stamp: Stamp) {
        let cause = Cause::Event(format!("the log names {name}, which may be this table in another case"));
        self.lookalikes(name).into_iter().for_each(|era| self.lose(era, stamp, cause.clone()));
    }

    /// Puts an era's names in lower case, if the server folds them.
    pub(super) fn fold_names_of(&mut self, era: EraId) {
        if !self.draft.source.folds_names() {
            return;
        }
        for shape in &mut self.draft[era].shapes {
            shape.name = shape.name.to_lowercase();
            let with_keys = shape.def.iter_mut().filter(|def| !def.foreign_keys.is_empty());
            with_keys
                .flat_map(|def| &mut Arc::make_mut(def).foreign_keys)
                .for_each(|key| key.parent = key.parent.to_lowercase());
        }
    }

    fn fold_all_names(&mut self, stamp: Stamp) {
        self.draft.all_eras().map(|era| era.id).collect_vec().into_iter().for_each(|era| self.fold_names_of(era));
        let source = &mut self.draft.source;
        let databases = source.databases.iter_mut().map(|fact| &mut fact.name);
        databases
            .chain(source.marks.iter_mut().flat_map(|mark| &mut mark.whole_databases))
            .for_each(|name| *name = name.to_lowercase());
        for eras_by_name in [&mut self.stored_names, &mut self.joining] {
            for (name, eras) in std::mem::take(eras_by_name) {
                eras_by_name.entry(name.to_lowercase()).or_default().extend(eras);
            }
        }
        self.absent.clear();
        self.referrers.fold_names();
        // Where two names become one, the later was a `CREATE TABLE IF NOT EXISTS` that did nothing.
        for (name, era) in std::mem::take(&mut self.live).into_iter().sorted_by_key(|(_, era)| self.draft[*era].from) {
            if *self.live.entry(name.to_lowercase()).or_insert(era) != era {
                self.end(era, stamp, Ordinal::BASE, Ending::Superseded);
            }
        }
        self.generation += 1;
    }
}

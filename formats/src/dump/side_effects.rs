//! Which tables a script's statement can change indirectly: through triggers, routines, views and foreign keys.
//!
//! Bodies are not parsed, only searched for names, whatever their database or case. That may find too many tables,
//! never too few.

use std::collections::{HashMap, HashSet};

use super::catalog::Catalog;
use super::cursor::Cursor;
use crate::dialect::Dialect;
use crate::{ReferenceAction, TableDef, Trigger};

/// The text of the views and routines defined so far, by lower-case name.
#[derive(Default)]
pub(super) struct Programs {
    views: HashMap<String, Vec<String>>,
    routines: HashMap<String, Vec<String>>,
}

/// Where a search starts.
pub(super) enum Cause<'a> {
    /// Text that runs.
    Code(&'a str),
    /// A table or view that is written in any way.
    Write(&'a str),
}

impl Programs {
    pub(super) fn define(&mut self, name: &str, is_view: bool, sql: String) {
        let programs = if is_view { &mut self.views } else { &mut self.routines };
        programs.entry(name.to_lowercase()).or_default().push(sql);
    }

    pub(super) fn is_view(&self, name: &str) -> bool {
        self.views.contains_key(&name.to_lowercase())
    }

    /// The indexes of the tables that `causes` may change.
    pub(super) fn tables_changed(&self, causes: &[Cause<'_>], catalog: &Catalog) -> Vec<usize> {
        let mut search = Search::default();
        for cause in causes {
            match cause {
                Cause::Code(sql) => search.read_code(sql),
                Cause::Write(name) => search.reach(Use::Write, name),
            }
        }
        let mut changed = Vec::new();
        let live = || catalog.tables.iter().map(|table| &table.dumped).enumerate().filter(|(_, table)| !table.dropped);
        while let Some((usage, name)) = search.pending.pop() {
            if usage == Use::Mention {
                self.routines.get(&name).into_iter().flatten().for_each(|sql| search.read_code(sql));
                continue;
            }
            for view in self.views.get(&name).into_iter().flatten() {
                tokens(view).for_each(|token| search.reach(Use::Write, &token));
            }
            for (index, table) in live() {
                if table.name.table.to_lowercase() == name {
                    changed.push(index);
                    table.def.triggers.iter().for_each(|trigger| search.read_code(&trigger.sql));
                } else if !catalog.tables[index].is_known_empty() && cascades_from(&table.def, &name) {
                    search.reach(Use::Write, &table.name.table);
                }
            }
        }
        if search.may_write_anything { live().map(|(index, _)| index).collect() } else { changed }
    }
}

/// When a trigger fires, and what it can do to the row.
pub(super) struct Firing {
    pub(super) on_insert: bool,
    pub(super) may_change_row: bool,
}

impl Firing {
    pub(super) fn of(trigger: &Trigger) -> Self {
        let mut words = tokens(&trigger.sql);
        let head: Vec<String> = words.by_ref().take_while(|word| word != "each").collect();
        let has = |keyword: &str| head.iter().any(|word| word == keyword);
        Self { on_insert: has("insert"), may_change_row: has("before") && words.any(|word| word == "new") }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Mention,
    Write,
}

#[derive(Default)]
struct Search {
    seen: HashSet<(Use, String)>,
    pending: Vec<(Use, String)>,
    may_write_anything: bool,
}

impl Search {
    fn reach(&mut self, usage: Use, name: &str) {
        let found = (usage, name.to_lowercase());
        if self.seen.insert(found.clone()) {
            self.pending.push(found);
        }
    }

    fn read_code(&mut self, sql: &str) {
        let mut names_targets = false;
        let mut words = tokens(sql).peekable();
        while let Some(word) = words.next() {
            // After these come a trigger's own table, or a function's arguments.
            let is_statement = !words.peek().is_some_and(|next| next == "on" || next == "(" && word != "update");
            match word.as_str() {
                "insert" | "replace" | "update" | "delete" | "truncate" => names_targets = is_statement,
                "set" | "values" | "where" | ";" => names_targets = false,
                "execute" | "alter" | "drop" | "rename" => self.may_write_anything = true,
                _ if names_targets => self.reach(Use::Write, &word),
                _ => {}
            }
            self.reach(Use::Mention, &word);
        }
    }
}

fn cascades_from(def: &TableDef, parent: &str) -> bool {
    let acts = |action| !matches!(action, ReferenceAction::NoAction | ReferenceAction::Restrict);
    let mut keys = def.foreign_keys.iter();
    keys.any(|key| key.parent.table.to_lowercase() == parent && (acts(key.on_delete) || acts(key.on_update)))
}

/// Names, keywords and symbols in lower case. A string is its opening quote.
fn tokens(sql: &str) -> impl Iterator<Item = String> {
    let mut cursor = Cursor::new(sql.as_bytes(), Dialect { ansi_quotes: true, ..Dialect::default() });
    std::iter::from_fn(move || {
        let first = cursor.peek()?;
        let name = { cursor }.name();
        cursor.skip_token();
        Some(name.map_or_else(|| char::from(first).to_string(), |name| name.to_lowercase()))
    })
}

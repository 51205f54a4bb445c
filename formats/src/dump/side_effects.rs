//! What a script's statement can change indirectly: through triggers, routines, views and foreign keys.
//!
//! Bodies are not parsed, only searched for names, whatever their case. That may find too much, never too little.

use std::collections::{HashMap, HashSet};

use super::catalog::Catalog;
use super::cursor::Cursor;
use super::session::variable_name;
use crate::dialect::Dialect;
use crate::schema::same_name;
use crate::{ForeignKey, ReferenceAction, TableName, Trigger};

const MODIFIERS: [&str; 5] = ["low_priority", "high_priority", "delayed", "ignore", "into"];
/// The settings that bear on rows, and stay as a routine or a trigger leaves them.
const LASTING_SETTINGS: [&str; 6] =
    ["auto_increment_increment", "auto_increment_offset", "autocommit", "foreign_key_checks", "insert_id", "time_zone"];

/// The database and the text of the views and routines defined so far, by lower-case name.
#[derive(Default)]
pub(super) struct Programs {
    views: HashMap<String, Vec<(String, String)>>,
    routines: HashMap<String, Vec<(String, String)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Event {
    Insert,
    Update,
    Delete,
}

/// Where a search starts.
pub(super) enum Cause<'a> {
    /// A statement or an expression that is not followed, and its database.
    Code(&'a str, &'a str),
    /// A table or view that is written in any way.
    Write(&'a TableName),
    /// A change to a table's rows that is itself accounted for, and the foreign keys that it can set off.
    Change(usize, Event, &'a dyn Fn(&ForeignKey) -> bool),
}

#[derive(Default)]
pub(super) struct Effects {
    pub(super) tables: Vec<usize>,
    /// By the names that the session has for them.
    pub(super) variables: Vec<String>,
}

impl Programs {
    pub(super) fn define(&mut self, name: &TableName, is_view: bool, sql: String) {
        let programs = if is_view { &mut self.views } else { &mut self.routines };
        programs.entry(name.table.to_lowercase()).or_default().push((name.database.clone(), sql));
    }

    pub(super) fn is_view(&self, name: &TableName) -> bool {
        self.views_named(name).next().is_some()
    }

    pub(super) fn effects(&self, cause: &Cause<'_>, catalog: &Catalog) -> Effects {
        let mut search = Search { catalog, seen: HashSet::new(), pending: Vec::new(), effects: Effects::default() };
        match *cause {
            Cause::Code(sql, database) => search.read_code(sql, database, false),
            Cause::Write(name) => search.write(name, &Event::ALL),
            Cause::Change(index, event, cascades) => search.follow_change(index, event, cascades),
        }
        while let Some(step) = search.pending.pop() {
            match step {
                Step::Mention(name, is_called) => {
                    let bodies = if is_called { &self.routines } else { &self.views }.get(&name).into_iter().flatten();
                    bodies.for_each(|(database, sql)| search.read_code(sql, database, true));
                }
                Step::Write(name, event) => {
                    for (database, sql) in self.views_named(&name) {
                        let words: Vec<_> = tokens(sql).collect();
                        (0..words.len()).for_each(|at| search.write(&name_at(&words[at..], database), &[event]));
                    }
                    for index in catalog.live().filter(|index| catalog.tables[*index].dumped.name.is_alike(&name)) {
                        search.effects.tables.push(index);
                        search.follow_change(index, event, &|_| true);
                    }
                }
                Step::Anything => search.effects.tables.extend(catalog.live()),
            }
        }
        search.effects
    }

    fn views_named(&self, name: &TableName) -> impl Iterator<Item = &(String, String)> {
        let views = self.views.get(&name.table.to_lowercase()).into_iter().flatten();
        views.filter(|(database, _)| same_name(database, &name.database))
    }
}

impl Event {
    const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];

    pub(super) fn fires(self, trigger: &Trigger) -> bool {
        let keyword = ["insert", "update", "delete"][self as usize];
        tokens(&trigger.sql).take_while(|word| word != "each").any(|word| word == keyword)
    }
}

/// The columns that a trigger may assign to in the row, in lower case. A routine can, through its arguments.
pub(super) fn assigned_columns(trigger: &Trigger) -> Vec<String> {
    let words: Vec<_> = tokens(&trigger.sql).chain([String::new()]).collect();
    let is_before = words.iter().take_while(|word| *word != "each").any(|word| word == "before");
    let calls = words.iter().any(|word| word == "call");
    let assigned = words.windows(5).filter(|window| {
        let [before, row, dot, _, after] = [0, 1, 2, 3, 4].map(|at| window[at].as_str());
        let is_target = after == ":" || after == "=" && ["set", ","].contains(&before) || before == "into";
        is_before && (row, dot) == ("new", ".") && (is_target || calls)
    });
    assigned.map(|window| window[3].clone()).collect()
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    /// With whether it is as a routine's name.
    Mention(String, bool),
    Write(TableName, Event),
    Anything,
}

struct Search<'a> {
    catalog: &'a Catalog,
    seen: HashSet<Step>,
    pending: Vec<Step>,
    effects: Effects,
}

impl Search<'_> {
    fn reach(&mut self, step: Step) {
        if self.seen.insert(step.clone()) {
            self.pending.push(step);
        }
    }

    fn write(&mut self, name: &TableName, events: &[Event]) {
        events.iter().for_each(|event| self.reach(Step::Write(name.to_lowercase(), *event)));
    }

    fn follow_change(&mut self, index: usize, event: Event, cascades: &dyn Fn(&ForeignKey) -> bool) {
        let (catalog, table) = (self.catalog, &self.catalog.tables[index].dumped);
        for trigger in table.def.triggers.iter().filter(|trigger| event.fires(trigger)) {
            self.read_code(&trigger.sql, &table.name.database, true);
        }
        let acts = |key: &ForeignKey| {
            let action = if event == Event::Delete { key.on_delete } else { key.on_update };
            !matches!(action, ReferenceAction::NoAction | ReferenceAction::Restrict)
                && key.parent.is_alike(&table.name)
                && cascades(key)
        };
        for child in catalog.live().take_while(|_| event != Event::Insert).map(|index| &catalog.tables[index]) {
            if !child.is_known_empty() && child.dumped.def.foreign_keys.iter().any(acts) {
                self.write(&child.dumped.name, &[Event::Update, Event::Delete]);
            }
        }
    }

    fn read_code(&mut self, sql: &str, database: &str, is_body: bool) {
        let words: Vec<_> = tokens(sql).collect();
        let upserts = words.iter().any(|word| word == "duplicate");
        let (mut listed_event, mut may_assign, mut is_in_set, mut is_in_insert) = (None, is_body, false, false);
        let restores_autocommit = ends_with_autocommit(&words);
        for at in 0..words.len() {
            let word = |offset: usize| words.get(at + offset).map_or("", String::as_str);
            // A trigger's own table, a function's arguments, a lock and an upsert's columns are no statement.
            let is_statement = word(1) != "on"
                && (word(1) != "(" || word(0) == "update")
                && !(at > 0 && ["for", "key", "or"].contains(&words[at - 1].as_str()));
            let is_assigned = is_in_set && ["=", ":"].contains(&word(1)) && words[at - 1] != ".";
            let target = || {
                let skipped = words[at + 1..].iter().take(4).take_while(|word| MODIFIERS.contains(&word.as_str()));
                name_at(&words[at + 1 + skipped.count()..], database)
            };
            // A string in double quotes reads as a word, so a statement may start before the next `;`.
            is_in_insert = ![";", "then", "do", "begin"].contains(&word(0))
                && (is_in_insert || is_statement && ["insert", "replace"].contains(&word(0)));
            match (word(0), listed_event) {
                ("insert", _) if is_statement && !upserts => self.write(&target(), &[Event::Insert]),
                ("insert" | "replace", _) if is_statement => self.write(&target(), &Event::ALL),
                ("update", _) if is_statement => listed_event = Some(Event::Update),
                ("delete" | "truncate", _) if is_statement => listed_event = Some(Event::Delete),
                ("set" | "where" | ";", _) => {
                    is_in_set = listed_event.take().is_none() && word(0) == "set" && !is_in_insert
                }
                ("autocommit", None) if restores_autocommit => {}
                ("execute" | "alter" | "drop" | "rename", _) => self.reach(Step::Anything),
                ("into" | "call", _) => may_assign = true,
                (name, _) if name.starts_with('@') && (may_assign || word(1) == ":") => {
                    self.effects.variables.push(name.into())
                }
                (name, _) if is_body && is_assigned && LASTING_SETTINGS.contains(&name) => {
                    self.effects.variables.push(name.into())
                }
                ("last_insert_id", _) if word(2) != ")" => self.effects.variables.push(word(0).into()),
                (_, Some(event)) => self.write(&name_at(&words[at..], database), &[event]),
                _ => {}
            }
            let follows_call = words[at.saturating_sub(3)..at].iter().any(|word| word == "call");
            self.reach(Step::Mention(word(0).into(), follows_call || word(1) == "("));
        }
    }
}

/// Whether every way through a body leaves `autocommit` on. A script that had it off is still treated as having it off,
/// which only refuses more.
fn ends_with_autocommit(words: &[String]) -> bool {
    let Some(last) = words.iter().rposition(|word| word == "autocommit") else { return false };
    let [equals, value, rest @ ..] = &words[last + 1..] else { return false };
    (equals == "=" && ["1", "on", "true"].contains(&value.as_str()))
        && rest.iter().position(|word| word == "end").is_none_or(|end| end + 1 == rest.len())
        && !words.iter().any(|word| ["leave", "exit"].contains(&word.as_str()))
}

/// The table that `words` would name if they started with one.
fn name_at(words: &[String], database: &str) -> TableName {
    match words {
        [database, dot, table, ..] if dot == "." => TableName::new(database, table),
        _ => TableName::new(database, words.first().map_or("", String::as_str)),
    }
}

/// Names, keywords and symbols in lower case. A string is its opening quote, and a variable is the session's name for it.
fn tokens(sql: &str) -> impl Iterator<Item = String> {
    let mut cursor = Cursor::new(sql.as_bytes(), Dialect { ansi_quotes: true, ..Dialect::default() });
    std::iter::from_fn(move || {
        let first = cursor.peek()?;
        let mut ahead = cursor;
        if first == b'@'
            && let Some(variable) = variable_name(&mut ahead)
        {
            cursor = ahead;
            return Some(variable);
        }
        let name = { cursor }.name();
        cursor.skip_token();
        Some(name.map_or_else(|| char::from(first).to_string(), |name| name.to_lowercase()))
    })
}

//! The statements for changes of one shape, with the aliases of [`sql`](super::sql).

use std::ops::Range;

use itertools::Itertools;

use super::sql::{FAULT, PAIRED, all, fail_if};
use super::{Action, Shape, TablePatch};

/// Changes of one shape, and the parts of statements on them.
pub(super) struct Slice<'a> {
    pub(super) table: &'a TablePatch,
    pub(super) place: usize,
    pub(super) numbers: Range<u64>,
}

impl Slice<'_> {
    pub(super) fn shape(&self) -> &Shape {
        &self.table.shapes[self.place].0
    }

    /// The alias of the temporary table that has all of its rows.
    pub(super) fn alias(&self) -> &'static str {
        if self.shape().action == Action::Insert { "b" } else { "w" }
    }

    /// Its temporary tables, and by `join` the table itself if that has a key.
    pub(super) fn tables(&self, join: &str) -> String {
        let (table, alias) = (self.table, self.alias());
        let staged = match self.shape().action {
            Action::Delete => format!("{} w", table.staging("was")),
            Action::Insert => format!("{} b", table.staging("back")),
            _ => format!("{} w STRAIGHT_JOIN {} b ON {PAIRED}", table.staging("was"), table.staging("back")),
        };
        match table.layout.key {
            Some(_) => format!("{staged} {join} {} t ON {}", table.name(), table.same_key("t", alias)),
            None => staged,
        }
    }

    pub(super) fn picked(&self) -> String {
        let (alias, Range { start, end }) = (self.alias(), &self.numbers);
        format!("{alias}.rowback_shape = {} AND {alias}.rowback_n >= {start} AND {alias}.rowback_n < {end}", self.place)
    }

    pub(super) fn is_there(&self) -> String {
        match &self.table.layout.key {
            Some(key) => format!("({} IS NOT NULL)", self.table.list("t.", &key[..1])),
            None => "FALSE".into(),
        }
    }

    /// The columns in which a later change is a conflict.
    pub(super) fn guarded(&self) -> impl Iterator<Item = usize> {
        let layout = &self.table.layout;
        self.shape().columns.iter().copied().filter(|it| !layout.is_in_key(*it) && !layout.is_clock(*it))
    }

    /// Whether a column is as it should be, or as it is to be.
    pub(super) fn fits(&self, position: usize) -> String {
        let same = |alias| self.table.same(position, "t", alias);
        match self.shape().action {
            Action::Delete | Action::Insert => same(self.alias()),
            Action::Fill { is_guarded: false } => "TRUE".into(),
            _ => format!("({} OR {})", same("w"), same("b")),
        }
    }

    /// Whether a row is neither as it should be, nor as it is to be.
    pub(super) fn misses(&self) -> String {
        let (alias, is_there, fits) = (self.alias(), self.is_there(), all(self.guarded().map(|it| self.fits(it))));
        match self.shape().action {
            _ if self.table.layout.key.is_none() => {
                format!("{alias}.rowback_live NOT IN ({alias}.rowback_copies, {alias}.rowback_wanted)")
            }
            Action::Update => format!("NOT ({is_there} AND {fits})"),
            _ => format!("{is_there} AND NOT ({fits})"),
        }
    }

    /// Whether a row is yet to become what it is to be.
    pub(super) fn is_pending(&self) -> String {
        let (table, alias, is_there) = (self.table, self.alias(), self.is_there());
        let is_done = |position: &usize| match table.layout.is_clock(*position) && self.shape().action != Action::Insert
        {
            true => format!("({} OR NOT ({}))", table.same(*position, "t", "b"), table.same(*position, "t", "w")),
            false => table.same(*position, "t", "b"),
        };
        let is_done = all(self.shape().columns.iter().filter(|it| !table.layout.is_in_key(**it)).map(is_done));
        match self.shape().action {
            _ if table.layout.key.is_none() => format!("{alias}.rowback_live = {alias}.rowback_copies"),
            Action::Delete => is_there,
            Action::Insert => format!("NOT ({is_there} AND {is_done})"),
            _ => format!("{is_there} AND NOT ({is_done})"),
        }
    }

    /// Locks the rows, and notes a fault if any meets the condition.
    pub(super) fn guard(&self, misses: &str) -> String {
        let message = format!("rows of {} have changed again", self.table.layout.name);
        let (fail, tables) = (fail_if(&format!("SUM({misses}) > 0"), &message), self.tables("LEFT JOIN"));
        format!("{fail} FROM {tables} WHERE {} FOR UPDATE", self.picked())
    }

    /// Notes a fault if the server has not stored just what it was given, as it need not once a column has another type.
    pub(super) fn proof(&self) -> String {
        let (alias, message) =
            (self.alias(), format!("the columns of {} no longer take the old values", self.table.layout.name));
        let differs = match self.table.layout.key {
            Some(_) => self.is_pending(),
            None => format!("{alias}.rowback_live <> {alias}.rowback_wanted"),
        };
        format!(
            "{} FROM {} WHERE {}",
            fail_if(&format!("SUM({differs}) > 0"), &message),
            self.tables("LEFT JOIN"),
            self.picked()
        )
    }

    pub(super) fn writes(&self, overwrites: bool) -> Vec<String> {
        let (table, Shape { action, columns }) = (self.table, self.shape());
        let due = format!("{} AND {} AND {FAULT} IS NULL", self.picked(), self.is_pending());
        let (name, joined, is_keyed) = (table.name(), self.tables("STRAIGHT_JOIN"), table.layout.key.is_some());
        let update = || format!("UPDATE {joined} SET {} WHERE {due}", self.assignments());
        match action {
            Action::Delete if is_keyed => vec![format!("DELETE t FROM {joined} WHERE {due}")],
            Action::Delete => {
                let digest = table.digest("t", &table.layout.written);
                vec![format!(
                    "DELETE t FROM {name} t STRAIGHT_JOIN {joined} ON w.rowback_digest = {digest} WHERE {due}"
                )]
            }
            Action::Insert => {
                let written = columns.iter().copied().filter(|it| !table.column(*it).is_generated()).collect_vec();
                let (names, values, tables) =
                    (table.list("", &written), table.list("b.", &written), self.tables("LEFT JOIN"));
                let insert = format!(
                    "INSERT INTO {name} ({names}) SELECT {values} FROM {tables} WHERE {due} AND NOT {}",
                    self.is_there()
                );
                (overwrites && is_keyed && !self.assignments().is_empty())
                    .then(update)
                    .into_iter()
                    .chain([insert])
                    .collect()
            }
            Action::Update | Action::Fill { .. } => vec![update()],
            Action::Forgo => Vec::new(),
        }
    }

    /// A timestamp that the server moves goes back only if nothing has moved it since, and otherwise stays.
    fn assignments(&self) -> String {
        let (table, Shape { action, columns }) = (self.table, self.shape());
        let assign = |position: usize| {
            let name = table.list("", &[position]);
            Some(match (columns.contains(&position), table.layout.is_clock(position)) {
                _ if table.layout.is_in_key(position) => return None,
                (true, true) if *action == Action::Update => {
                    format!("t.{name} = IF(t.{name} <=> w.{name}, b.{name}, t.{name})")
                }
                (true, _) => format!("t.{name} = b.{name}"),
                (false, true) => format!("t.{name} = t.{name}"),
                (false, false) => return None,
            })
        };
        (0..table.layout.def.columns.len()).filter_map(assign).join(", ")
    }
}

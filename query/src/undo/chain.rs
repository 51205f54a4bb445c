//! What one row is to become, from the changes that it has had since.

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::UInt64Type;
use itertools::Itertools;
use rowback_engine::{Commits, Ordinal, Stamp};
use rowback_formats::text::write_literal;
use rowback_formats::{Cells, TimeZone, Value};

use super::scope::{Moment, Touched};
use crate::patch::{Action, Conflict, DraftWriter, Layout};
use crate::{OnConflict, Result};

/// A version: its part, and its row there.
pub(super) type Row = (usize, usize);

/// Versions of one table, ready to be read.
pub(super) struct Versions<'a> {
    pub(super) layout: &'a Layout,
    pub(super) touched: &'a Touched<'a>,
    bounds: Vec<[&'a [u64]; 4]>,
    /// By part and by position. `None` for a column that is not read.
    cells: Vec<Vec<Option<Cells<'a>>>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub(super) moment: Moment,
    pub(super) old: Option<Row>,
    pub(super) new: Option<Row>,
    pub(super) is_undone: bool,
}

/// A row as it is now, and as it is to be: one version, but for some columns that come from others.
#[derive(Clone, Debug, Default)]
pub(super) struct Wish {
    pub(super) latest: Option<Row>,
    pub(super) wanted: Option<Row>,
    pub(super) exceptions: Vec<(usize, Row)>,
    /// A row that is not put back, since another has taken its key.
    pub(super) forgone: Option<Row>,
}

/// Settles rows, and notes their conflicts.
pub(super) struct Resolver<'a> {
    pub(super) versions: &'a Versions<'a>,
    pub(super) on_conflict: OnConflict,
    pub(super) commits: Commits,
    pub(super) conflicts: Vec<Conflict>,
}

impl<'a> Versions<'a> {
    /// `read` are the positions of the columns that the parts have.
    pub(super) fn new(
        parts: &'a [Vec<ArrayRef>],
        read: &[usize],
        layout: &'a Layout,
        touched: &'a Touched<'a>,
    ) -> Self {
        let bounds =
            parts.iter().map(|part| [0, 1, 2, 3].map(|it| &**part[it].as_primitive::<UInt64Type>().values())).collect();
        let cells = |part: &'a Vec<ArrayRef>| {
            let cells = |position| Cells::new(&part[4 + read.binary_search(&position).ok()?]);
            (0..layout.def.columns.len()).map(cells).collect()
        };
        Self { layout, touched, bounds, cells: parts.iter().map(cells).collect() }
    }

    #[inline]
    pub(super) fn value(&self, (part, row): Row, position: usize) -> Value<'a> {
        self.cells[part][position].as_ref().map_or(Value::Null, |cells| cells.get(row))
    }

    /// Whether no change opened or closed it.
    pub(super) fn is_untouched(&self, (part, row): Row) -> bool {
        self.bounds[part][1][row] == Ordinal::BASE.0 && self.bounds[part][3][row] == Ordinal::BASE.0
    }

    /// The changes that opened these versions, and that are not undone.
    pub(super) fn later_openings(&self, rows: &[Row]) -> impl Iterator<Item = Moment> {
        let opening = |(part, row): &Row| (Stamp(self.bounds[*part][0][*row]), Ordinal(self.bounds[*part][1][*row]));
        rows.iter().map(opening).filter(|moment| moment.1 != Ordinal::BASE && !self.touched.is_undone(*moment))
    }

    /// Fills `changes` with those of one key, from the first that is undone on.
    pub(super) fn changes(&self, rows: &[Row], changes: &mut Vec<Change>) {
        changes.clear();
        for &(part, row) in rows {
            let [from, from_ordinal, to, to_ordinal] = self.bounds[part].map(|numbers| numbers[row]);
            let halves = [(to, to_ordinal, Some((part, row)), None), (from, from_ordinal, None, Some((part, row)))];
            for (stamp, ordinal, old, new) in halves.into_iter().filter(|(_, ordinal, ..)| *ordinal != Ordinal::BASE.0)
            {
                changes.push(Change { moment: (Stamp(stamp), Ordinal(ordinal)), old, new, is_undone: false });
            }
        }
        changes.sort_unstable_by_key(|change| (change.moment, change.old.is_none()));
        changes.dedup_by(|later, earlier| {
            let is_one = later.moment == earlier.moment && earlier.new.is_none() && later.old.is_none();
            is_one.then(|| earlier.new = later.new).is_some()
        });
        changes.iter_mut().for_each(|change| change.is_undone = self.touched.is_undone(change.moment));
        changes.drain(..changes.iter().position(|change| change.is_undone).unwrap_or(changes.len()));
    }

    /// `changed` is scratch space.
    pub(super) fn write(&self, wish: &Wish, changed: &mut Vec<usize>, writer: &mut DraftWriter<'_>) -> Result<()> {
        if let Some(row) = wish.forgone {
            let value = |position| self.value(row, position);
            writer.push((Action::Forgo, &[]), value, value)?;
        }
        let Some(any) = wish.latest.or(wish.wanted) else { return Ok(()) };
        let was = |position| self.value(wish.latest.unwrap_or(any), position);
        let back = |position| self.value(wish.source(position).unwrap_or(any), position);
        changed.clear();
        changed.extend(self.layout.written.iter().filter(|position| was(**position) != back(**position)));
        match (wish.latest, wish.wanted) {
            (None, _) => writer.push((Action::Insert, &[]), was, back),
            (_, None) => writer.push((Action::Delete, &[]), was, back),
            _ if changed.is_empty() => Ok(()),
            _ => writer.push((Action::Update, changed), was, back),
        }
    }

    /// But for the timestamps that the server moves.
    pub(super) fn are_alike(&self, left: Option<Row>, right: Option<Row>) -> bool {
        let mut compared = self.layout.written.iter().filter(|position| !self.layout.is_clock(**position));
        left.zip(right).map_or(left.is_none() && right.is_none(), |(left, right)| {
            compared.all(|it| self.is_same(left, right, *it))
        })
    }

    pub(super) fn literal(&self, row: Row, position: usize) -> String {
        let (mut text, data_type) = (Vec::new(), &self.layout.def.columns[position].data_type);
        match write_literal(&mut text, &self.value(row, position), data_type, &TimeZone::UTC) {
            Ok(()) => String::from_utf8_lossy(&text).into_owned(),
            Err(error) => error.to_string(),
        }
    }

    fn is_same(&self, left: Row, right: Row, position: usize) -> bool {
        self.value(left, position) == self.value(right, position)
    }
}

impl Wish {
    /// The row stays as it is.
    pub(super) fn keeping(latest: Option<Row>) -> Self {
        Self { latest, wanted: latest, ..Self::default() }
    }

    /// The version from which a column is to have its value.
    #[inline]
    pub(super) fn source(&self, position: usize) -> Option<Row> {
        self.exceptions.iter().find(|(own, _)| *own == position).map(|(_, row)| *row).or(self.wanted)
    }
}

impl Resolver<'_> {
    /// `changes` are of one row, and begin with one that is undone.
    pub(super) fn resolve(&mut self, changes: &[Change]) -> Wish {
        let latest = changes.last().and_then(|change| change.new);
        if changes.iter().all(|change| change.is_undone) {
            return Wish { latest, wanted: changes.first().and_then(|change| change.old), ..Wish::default() };
        }
        // Changes that are undone one after the other count as one, and as none if no row comes of them.
        let spells = changes.chunk_by(|left, right| left.is_undone && right.is_undone);
        let spells = spells.map(|spell| Change { new: spell[spell.len() - 1].new, ..spell[0] });
        let spells = spells.filter(|spell| spell.old.or(spell.new).is_some()).skip_while(|spell| !spell.is_undone);
        let mut spells = spells.collect_vec();
        // A row that was deleted and put back as it was, as by the undo of a later accident, has stayed.
        spells.dedup_by(|back, gone| {
            let is_kept = !gone.is_undone && !back.is_undone && gone.new.is_none();
            (is_kept && self.versions.are_alike(gone.old, back.new)).then(|| gone.new = back.new).is_some()
        });
        let Some((first, kept)) = spells.first().zip(spells.iter().rfind(|spell| !spell.is_undone)) else {
            return Wish { latest, wanted: spells.first().map_or(latest, |first| first.old), ..Wish::default() };
        };
        if let Some(updates) =
            spells.iter().map(|spell| Some((spell, spell.old?, spell.new?))).collect::<Option<Vec<_>>>()
        {
            let exceptions =
                self.versions.layout.written.iter().filter_map(|&it| Some((it, self.resolve_column(&updates, it)?)));
            return Wish { exceptions: exceptions.collect(), ..Wish::keeping(latest) };
        }
        if self.versions.are_alike(latest, first.old) {
            return Wish::keeping(latest);
        }
        let later = spells.iter().find(|spell| !spell.is_undone && (spell.old.is_none() || spell.new.is_none()));
        self.note_row([first.old, first.new, latest], later.unwrap_or(kept));
        match self.on_conflict {
            OnConflict::Overwrite => Wish { latest, wanted: first.old, ..Wish::default() },
            _ => Wish {
                latest,
                wanted: kept.new,
                forgone: first.old.filter(|_| later.is_some()),
                exceptions: Vec::new(),
            },
        }
    }

    /// `states` are before the statement, after it, and now.
    pub(super) fn note_row(&mut self, states: [Option<Row>; 3], later: &Change) {
        let cause = match (later.old, later.new) {
            (None, _) => "a row has been inserted under its key since",
            (_, None) => "the row has been deleted since, or has got another key",
            _ => "the row has been changed since",
        };
        let (versions, written) = (self.versions, &self.versions.layout.written);
        let whole =
            |row: Row| format!("({})", written.iter().map(|position| versions.literal(row, *position)).join(", "));
        let values = states.map(|state| state.map(whole).unwrap_or_default());
        let conflict =
            states.into_iter().flatten().next().map(|row| Conflict { values, ..self.conflict(row, later, cause) });
        self.conflicts.extend(conflict);
    }

    /// The version whose value the column is to have, unless that is the latest.
    fn resolve_column(&mut self, updates: &[(&Change, Row, Row)], position: usize) -> Option<Row> {
        let (versions, (.., latest)) = (self.versions, *updates.last()?);
        let changes = || updates.iter().filter(|(_, old, new)| !versions.is_same(*old, *new, position));
        if versions.layout.is_clock(position) {
            return updates.iter().rfind(|(change, ..)| !change.is_undone).map(|(.., new)| *new);
        }
        let (undone, before, after) = *changes().find(|(change, ..)| change.is_undone)?;
        let later = changes().rfind(|(change, ..)| !change.is_undone && change.moment > undone.moment);
        let Some((later, _, kept)) = later.filter(|_| !versions.is_same(before, latest, position)) else {
            return Some(before);
        };
        let (column, values) = (
            &versions.layout.def.columns[position],
            [before, after, latest].map(|row| versions.literal(row, position)),
        );
        let conflict = self.conflict(latest, later, "the column has been changed since");
        self.conflicts.push(Conflict { column: Some(column.name.clone()), values, ..conflict });
        Some(if self.on_conflict == OnConflict::Overwrite { before } else { *kept })
    }

    fn conflict(&self, row: Row, later: &Change, cause: &str) -> Conflict {
        let layout = self.versions.layout;
        let key = layout.identifying().iter().map(|position| self.versions.literal(row, *position));
        let later = self.commits.statement_id(later.moment.0, later.moment.1).map(|id| id.to_string());
        Conflict { later, ..Conflict::of_row(layout, key, cause.into()) }
    }
}

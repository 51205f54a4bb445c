//! Which statements are to be undone, and which tables they changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use rowback_engine::{LogRange, Logged, Ordinal, PointSpec, Source, Stamp, StatementKind, Table};
use rowback_formats::TableName;

use super::UndoOptions;
use super::ddl::Ddl;
use crate::find::{Found, Place, Search};
use crate::patience::patiently;
use crate::selection::{Selection, check_spared};
use crate::{Error, Result, Rowback};

/// A change to a row: its commit, and its place there.
pub(super) type Moment = (Stamp, Ordinal);

pub(super) struct Scope {
    pub(super) source: Source,
    pub(super) statements: u64,
    pub(super) ddl: Vec<Ddl>,
    pub(super) notes: Vec<String>,
    /// The first and the last of each stretch of statements that are all undone, in order.
    stretches: Vec<(Place, Place)>,
    touches: HashMap<TableName, Touch, foldhash::fast::RandomState>,
    /// With conditions: by a table's logged name, the changes that are undone.
    rows: Option<HashMap<TableName, HashSet<Moment>>>,
    selection: Selection,
}

/// What the statements did to a table under one name.
#[derive(Clone, Copy)]
struct Touch {
    before: Stamp,
    first: Stamp,
    last: Stamp,
    moves_rows: bool,
    logged_rows: u64,
}

/// A table as it is now, and its history since just before the first statement that changed it.
pub(super) struct Touched<'a> {
    pub(super) table: Table,
    /// The last such statement's.
    pub(super) last: Stamp,
    /// How many of its rows they logged.
    pub(super) logged_rows: u64,
    /// Whether any may have changed a row's key.
    pub(super) moves_rows: bool,
    stretches: &'a [(Place, Place)],
    rows: Option<Vec<&'a HashSet<Moment>>>,
}

/// The rows of the commit log that one statement has.
#[derive(Default)]
struct Statement {
    place: Place,
    is_picked: bool,
    touches: Vec<(TableName, Touch)>,
    ddl: Option<Ddl>,
    /// Whether the statement before it was picked, or no other lies between.
    follows_picked: bool,
}

impl Scope {
    pub(super) fn of(rowback: &Rowback, options: &UndoOptions) -> Result<Self> {
        let filter = &options.filter;
        if options.statements.is_empty() && filter.since.is_none() && filter.gtids.is_none() {
            return Err(Error::Usage("name the statements to undo by their IDs or GTIDs, or give --since".into()));
        }
        let (source, ranges) = patiently(|| {
            let source = rowback.source()?;
            let ranges: Vec<_> = options.statements.iter().map(|point| range_of(&source, point)).try_collect()?;
            Ok((source, ranges))
        })?;
        let selection = Selection::new(&filter.tables, &filter.exclude_tables, &[], &filter.conditions)?;
        check_spared(&filter.exclude_tables, &source)?;
        let (ddl, notes, stretches, touches) = Default::default();
        let rows = (!filter.conditions.is_empty()).then(HashMap::new);
        let mut scope = Self { source, statements: 0, ddl, notes, stretches, touches, rows, selection };
        if ranges.is_empty() {
            let search = Search::new(rowback, filter.clone())?;
            scope.source = search.source.clone();
            if let Some(gap) = search.source.gaps_in(&search.range).pop().filter(|_| filter.gtids.is_none()) {
                return Err(Error::Unknown(format!(
                    "not all of those statements are known\n  cause: {gap}\n  \
                     try:   rowback ingest what is missing, a later --since, or the statements' IDs from rowback log"
                )));
            }
            scope.take(search, None)?;
        }
        for (range, number) in ranges {
            let mut search = Search::within(scope.source.clone(), range, filter.clone())?;
            search.look_closer(rowback, false)?;
            scope.take(search, number)?;
        }
        if scope.statements == 0 {
            let notes = scope.notes.iter().map(|note| format!("\n  note:  {note}")).join("");
            return Err(Error::Failed(format!("no statement matches, so there is nothing to undo{notes}")));
        }
        let left = scope.touches.keys().filter(|name| !scope.is_wanted(name)).sorted().join(", ");
        scope.notes.extend(
            (!left.is_empty())
                .then(|| format!("what the statements did to {left} is not undone, as the filter leaves it out")),
        );
        Ok(scope)
    }

    /// For a script's heading.
    pub(super) fn describe(&self) -> String {
        let commits = self.source.commits();
        let id = |(stamp, number): Place| commits.statement_id(stamp, Ordinal::first_of(number)).iter().join("");
        match (self.stretches.first(), self.stretches.last()) {
            (Some((first, _)), Some((_, last))) if first != last => {
                format!("{} statements, from {} to {}", self.statements, id(*first), id(*last))
            }
            (first, _) => format!("the statement {}", first.map(|(first, _)| id(*first)).unwrap_or_default()),
        }
    }

    /// Refuses unless each is known exactly from then until now.
    pub(super) fn tables(&self) -> Result<Vec<Touched<'_>>> {
        let mut tables = BTreeMap::<TableName, Touched<'_>>::new();
        for (name, touch) in self
            .touches
            .iter()
            .filter(|(name, _)| self.is_wanted(name))
            .sorted_by_key(|(name, touch)| (touch.before, *name))
        {
            for table in self
                .source
                .heirs(name, touch.before, touch.first..=touch.last)
                .map_err(|error| Error::from(error).or_without(name))?
            {
                let rows = self.rows.as_ref().map(|_| Vec::new());
                let new = Touched {
                    table,
                    last: touch.last,
                    logged_rows: 0,
                    moves_rows: false,
                    stretches: &self.stretches,
                    rows,
                };
                let known = tables.entry(new.table.name().clone()).or_insert(new);
                (known.last, known.moves_rows) = (known.last.max(touch.last), known.moves_rows || touch.moves_rows);
                known.logged_rows += touch.logged_rows;
                known.rows.iter_mut().for_each(|rows| rows.extend(self.rows.iter().filter_map(|all| all.get(name))));
            }
        }
        Ok(tables.into_values().collect())
    }

    /// Whether the user has said that the table is to stay as it is.
    pub(super) fn spares(&self, name: &TableName) -> bool {
        self.selection.leaves_out(name)
    }

    fn is_wanted(&self, name: &TableName) -> bool {
        !self.spares(name) && self.rows.as_ref().is_none_or(|rows| rows.contains_key(name))
    }

    /// `number` picks one statement of a transaction. Those that are taken already are passed over.
    fn take(&mut self, mut search: Search, number: Option<u32>) -> Result<()> {
        let (mut statement, is_unbroken) = (Statement::default(), search.is_unbroken());
        let taken = std::mem::take(&mut self.stretches);
        let notes = search.visit(|found| {
            let place = (found.logged.stamp(), found.logged.number());
            if statement.place != place {
                statement.follows_picked = self.close(&mut statement) && is_unbroken;
                statement.place = place;
            }
            statement.is_picked |=
                found.is_picked() && number.is_none_or(|number| number == place.1) && !is_among(place, &taken);
            statement.add(found, &search)
        })?;
        self.close(&mut statement);
        self.stretches = self.stretches.drain(..).merge(taken).collect();
        self.notes.extend(notes);
        for (name, matches) in search.matches.take().into_iter().flatten() {
            self.rows.iter_mut().for_each(|rows| rows.entry(name.clone()).or_default().extend(&matches.changes));
        }
        Ok(())
    }

    /// Says whether it was picked.
    fn close(&mut self, statement: &mut Statement) -> bool {
        let (is_picked, ddl) = (std::mem::take(&mut statement.is_picked), statement.ddl.take());
        for (name, touch) in statement.touches.drain(..).filter(|_| is_picked) {
            let known = self.touches.entry(name).or_insert(Touch { logged_rows: 0, ..touch });
            known.logged_rows += touch.logged_rows;
            (known.before, known.first) = (known.before.min(touch.before), known.first.min(touch.first));
            (known.last, known.moves_rows) = (known.last.max(touch.last), known.moves_rows || touch.moves_rows);
        }
        if is_picked {
            self.statements += 1;
            self.ddl.extend(ddl);
            match self.stretches.last_mut().filter(|_| statement.follows_picked) {
                Some((_, last)) => *last = statement.place,
                None => self.stretches.push((statement.place, statement.place)),
            }
        }
        is_picked
    }
}

impl Statement {
    fn add(&mut self, found: &Found<'_>, search: &Search) -> Result<()> {
        let logged: &Logged<'_> = found.logged;
        let (before, stamp) = (logged.before(), logged.stamp());
        let touch = |moves_rows, logged_rows| Touch { before, first: stamp, last: stamp, moves_rows, logged_rows };
        match (logged.kind(), logged.table()) {
            (StatementKind::Ddl | StatementKind::Statement, _) => Ddl::note(&mut self.ddl, logged),
            (kind, Some(table)) if !logged.is_copying()? => {
                let moves_rows =
                    kind == StatementKind::Update && logged.changes(|def| def.key_columns().unwrap_or_default())?;
                self.touches.push((table.clone(), touch(moves_rows, logged.rows().unwrap_or(0))));
                let reached = search.cascades.reach(logged)?.into_iter();
                self.touches.extend(reached.map(|cascade| (cascade.child.clone(), touch(cascade.moves_rows, 0))));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Touched<'_> {
    /// The same for each table that a shard has in this union.
    pub(super) fn on_shard(&self, shard: &Source) -> Result<Vec<Self>> {
        Ok(self
            .table
            .on_shard(shard)?
            .into_iter()
            .map(|table| Self { table, rows: self.rows.clone(), ..*self })
            .collect())
    }

    pub(super) fn is_undone(&self, (stamp, ordinal): Moment) -> bool {
        is_among((stamp, ordinal.statement()), self.stretches)
            && self.rows.as_ref().is_none_or(|rows| rows.iter().any(|rows| rows.contains(&(stamp, ordinal))))
    }
}

fn is_among(place: Place, stretches: &[(Place, Place)]) -> bool {
    stretches.get(stretches.partition_point(|(_, last)| *last < place)).is_some_and(|(first, _)| *first <= place)
}

/// And for a statement's ID, its number.
fn range_of(source: &Source, point: &PointSpec) -> Result<(LogRange, Option<u32>)> {
    let whole = source.log_range(None, None)?;
    let commit = |until: Stamp| LogRange { after: Stamp(until.0.saturating_sub(1)), until, ..whole.clone() };
    match point {
        PointSpec::Statement(id) => Ok((commit(source.resolve(point)?), Some(id.number))),
        PointSpec::Position(_) => Ok((commit(source.resolve(point)?), None)),
        PointSpec::Gtids(gtids) => Ok((source.narrow_to(&gtids.as_picked(), whole.clone())?, None)),
        _ => Err(Error::Usage("an undo takes statements' IDs and GTIDs; a time goes with --since".into())),
    }
}

//! Holding an archive to the model over intervals.
//!
//! The engine may cut a version in two where a dump or an ALTER gives a table a new base. So versions are judged by
//! the states and the changes that they add up to.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rand::prelude::*;
use rowback_engine::{Error, ScanColumn, ScanRequest, Stamp, Table, Versions};

use crate::check::{Check, Found, Ranges, assert_same, request, surplus};
use crate::model::{self, Cell, project, table_name};

/// Places in [`Found::bounds`].
const FROM: usize = 0;
const TO: usize = 2;
const BOUNDS: [ScanColumn; 4] = [ScanColumn::From, ScanColumn::FromOrdinal, ScanColumn::To, ScanColumn::ToOrdinal];

/// A commit's stamp, the old row and the new one.
type Change = (u64, Option<Vec<Cell>>, Option<Vec<Cell>>);

struct Interval<'a> {
    check: &'a Check<'a>,
    moments: RangeInclusive<usize>,
    table: Table,
    /// The table as it last was in the interval.
    last: &'a model::Table,
    /// Those that it had throughout.
    columns: Vec<u32>,
    place: String,
}

impl Check<'_> {
    pub(crate) fn interval(&self, random: &mut StdRng) {
        let moments = &self.story.moments;
        let b = random.random_range(0..moments.len());
        let a = if random.random_bool(0.5) { random.random_range(0..=b) } else { b.saturating_sub(5) };
        // A name that is free at the end stands for the table that last bore it.
        let Some(name) = moments[a..=b].iter().flat_map(|moment| moment.tables.keys()).choose(random) else { return };
        let id = moments[a..=b].iter().rev().find_map(|moment| moment.tables.get(name)).unwrap().id;
        let lives = || moments[a..=b].iter().filter_map(|moment| moment.table(id));
        let (first, last) = (lives().next().unwrap(), lives().next_back().unwrap());
        let Some((since, until)) = self.stamp(a).zip(self.stamp(b)) else { return };
        // A table made under a name that another gave up is joined to that one by its columns' names, not their ids.
        let mut before_it = moments[a..=b].iter().take_while(|moment| moment.table(id).is_none());
        if before_it.any(|moment| moment.tables.contains_key(name)) {
            return;
        }
        let place = format!("{name} from moment {a} to {b}");
        let is_known = |index: usize| {
            let mut concerned = moments[index].table(id).into_iter().chain(moments[index].tables.get(name));
            (index == a || self.given.leads_to(self.story, index))
                && concerned.all(|table| self.known[index].contains(&table.id))
        };
        // Otherwise a gap may hide that another table bore the name at the start.
        let starts_clearly =
            moments[a].table(id).is_some() || (0..=a).all(|index| self.given.leads_to(self.story, index));
        let table = match self.source.history(&table_name(name), Some(since), Some(until)) {
            Ok(table) => table,
            Err(Error::Unknown(_)) if !starts_clearly || !(a..=b).all(is_known) => return,
            Err(error) => panic!("{place}: {error}"),
        };
        let columns = last.column_ids().into_iter().filter(|id| first.column_ids().contains(id)).collect();
        let interval = Interval { check: self, moments: a..=b, table, last, columns, place };
        interval.versions_add_up_to_each_state();
        interval.gone_and_arrived_make_the_difference();
        interval.opened_and_closed_pair_into_the_changes();
        interval.constraints_lose_no_version(random);
    }
}

impl Interval<'_> {
    fn versions_add_up_to_each_state(&self) {
        let versions = self.scan(Versions::During);
        let stamps = self.moments.clone().filter_map(|index| Some((index, self.check.stamp(index)?.0))).collect_vec();
        let is_alive = |version: &Found, stamp: u64| (version.bounds[FROM]..version.bounds[TO]).contains(&stamp);
        for &(index, stamp) in &stamps {
            let alive =
                versions.iter().filter(|version| is_alive(version, stamp)).map(|version| version.values.clone());
            assert_same(alive, self.state(index), &format!("{}: During, at moment {index}", self.place));
        }
        let stray = versions.iter().find(|version| !stamps.iter().any(|(_, stamp)| is_alive(version, *stamp)));
        assert_eq!(stray, None, "{}: During gives a version that was never visible", self.place);
    }

    fn gone_and_arrived_make_the_difference(&self) {
        let values = |versions| self.scan(versions).into_iter().map(|version| version.values).collect_vec();
        let (gone, arrived) = (values(Versions::Gone), values(Versions::Arrived));
        let (before, after) = (self.state(*self.moments.start()), self.state(*self.moments.end()));
        assert_same(surplus(&gone, &before), Vec::new(), &format!("{}: Gone, and never there", self.place));
        let result = surplus(&before, &gone).into_iter().chain(arrived);
        assert_same(result, after.clone(), &format!("{}: Gone and Arrived", self.place));
        assert_same(values(Versions::Alive), after, &format!("{}: Alive", self.place));
    }

    fn opened_and_closed_pair_into_the_changes(&self) {
        let mut halves = BTreeMap::<(u64, u64), [Vec<Vec<Cell>>; 2]>::new();
        for (side, versions, bound) in [(0, Versions::Closed, TO), (1, Versions::Opened, FROM)] {
            for Found { values, bounds } in self.scan(versions) {
                halves.entry((bounds[bound], bounds[bound + 1])).or_default()[side].push(values);
            }
        }
        let found = halves.into_iter().flat_map(|((stamp, _), [old, new])| {
            let pairs = old.into_iter().sorted().zip_longest(new).map(|pair| pair.left_and_right());
            pairs.map(move |(old, new)| (stamp, old, new))
        });
        let (found, truth) = (found.collect_vec(), self.true_changes());
        assert_same(found.clone(), truth.clone(), &format!("{}: Closed and Opened", self.place));
        // TRUNCATE and DROP give their rows no order.
        let with_new_row = |changes: Vec<Change>| changes.into_iter().filter(|change| change.2.is_some()).collect_vec();
        assert!(with_new_row(found) == with_new_row(truth), "{}: the changes are in another order", self.place);
    }

    fn constraints_lose_no_version(&self, random: &mut StdRng) {
        let kinds = [Versions::During, Versions::Opened, Versions::Closed, Versions::Gone, Versions::Arrived];
        let mut request = self.request(*kinds.choose(random).unwrap());
        let all = self.scan(request.versions);
        let filter = Arc::new(Ranges::random(&all.iter().map(|version| version.values.clone()).collect_vec(), random));
        let ids = request.columns.iter().filter_map(|c| if let ScanColumn::Value(id) = c { Some(*id) } else { None });
        request.constraints = filter.constraints(&ids.collect_vec());
        request.ordered = random.random_bool(0.5);
        let wanted = all.into_iter().filter(|row| filter.accepts(|index| row.values[filter.columns[index]].clone()));
        let found = self.check.scan(&self.table, &request, Some(filter.clone())).concat();
        assert_same(found, wanted.collect(), &format!("{}: {request:?}", self.place));
    }

    fn true_changes(&self) -> Vec<Change> {
        let changes = self.moments.clone().skip(1).flat_map(|index| {
            let stamp = self.check.stamp(index).unwrap_or(Stamp::OPEN).0;
            let own = self.check.story.moments[index].changes.iter().filter(|change| change.table == self.last.id);
            let cells = |row: &Option<_>| row.as_ref().map(|row| project(row, &self.columns));
            own.map(move |change| (stamp, cells(&change.old), cells(&change.new)))
        });
        changes.collect()
    }

    fn state(&self, index: usize) -> Vec<Vec<Cell>> {
        self.check.story.moments[index].table(self.last.id).map(|table| table.select(&self.columns)).unwrap_or_default()
    }

    fn request(&self, versions: Versions) -> ScanRequest {
        let mut request = request(&self.table, self.last, &self.columns, versions);
        request.columns.extend(BOUNDS);
        request
    }

    fn scan(&self, versions: Versions) -> Vec<Found> {
        self.check.scan(&self.table, &self.request(versions), None).concat()
    }
}

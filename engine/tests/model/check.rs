//! Holding an archive to the model at single moments.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use arrow::error::ArrowError;
use itertools::Itertools;
use rand::prelude::*;
use rowback_engine::{
    Archive, Constraint, Error, PointSpec, RowFilter, ScanColumn, ScanRequest, Source, Stamp, Table, Versions,
};
use rowback_formats::{Cells, ColumnId};

use rowback_tests::Binlog;

use crate::delivery::Given;
use crate::model::{self, Cell, TABLE_NAMES, table_name};
use crate::story::Story;

pub(crate) struct Check<'a> {
    pub story: &'a Story,
    pub given: &'a Given,
    pub source: Source,
    /// The ids of the tables that it must know, at each moment.
    pub known: Vec<BTreeSet<u32>>,
    archive: &'a Archive,
}

/// A row that a scan gave: the values asked for, then the stamps and ordinals.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Found {
    pub values: Vec<Cell>,
    pub bounds: Vec<u64>,
}

impl<'a> Check<'a> {
    pub(crate) fn new(story: &'a Story, archive: &'a Archive, given: &'a Given) -> Self {
        Self { story, given, source: archive.source(None).unwrap(), known: given.known_tables(story), archive }
    }

    /// Whether it answers everywhere that it must, and a sample of the answers.
    pub(crate) fn some(&self, random: &mut StdRng) {
        self.moments(random, 0.1);
        (0..4).for_each(|_| self.interval(random));
    }

    /// For an archive that has been given everything.
    pub(crate) fn all(&self, random: &mut StdRng) {
        self.moments(random, 1.0);
        (0..12).for_each(|_| self.interval(random));
        for (index, moment) in self.story.moments.iter().enumerate() {
            let stamp = self.stamp(index).unwrap();
            let names = self.source.table_names(stamp).unwrap();
            assert_eq!(names, moment.tables.keys().copied().map(table_name).collect_vec(), "at moment {index}");
            if moment.is_commit {
                let by_gtids =
                    self.source.resolve(&PointSpec::Gtids(Binlog::gtid_set(moment.commits).parse().unwrap()));
                let by_time = self.source.resolve(&PointSpec::Time(moment.time_micros));
                for found in [by_gtids, by_time].map(|found| self.source.describe(found.unwrap()).unwrap()) {
                    assert_eq!(found.gtid.map(|gtid| gtid.number), Some(moment.commits), "moment {index}");
                }
            }
        }
        self.source.status().unwrap();
    }

    pub(crate) fn stamp(&self, index: usize) -> Option<Stamp> {
        match self.source.resolve(&PointSpec::Position(self.story.moments[index].position())) {
            Ok(stamp) => Some(stamp),
            Err(Error::Unknown(_)) if self.known[index].is_empty() => None,
            Err(error) => panic!("moment {index}: {error}"),
        }
    }

    fn moments(&self, random: &mut StdRng, share_read: f64) {
        let mut has_whole_log = true;
        for (index, moment) in self.story.moments.iter().enumerate() {
            has_whole_log &= self.given.leads_to(self.story, index);
            let Some(stamp) = self.stamp(index) else { continue };
            for name in TABLE_NAMES {
                let place = format!("{name} at moment {index}");
                match (self.source.table(&table_name(name), stamp), moment.tables.get(name)) {
                    (Ok(table), Some(truth)) if random.random_bool(share_read) => {
                        self.rows(&table, truth, &place);
                        if random.random_bool(0.3) {
                            self.selected_rows(&table, truth, &place, random);
                        }
                    }
                    (Ok(_), Some(_)) | (Err(Error::NoSuchTable { .. }), None) => {}
                    (Err(Error::Unknown(_)), Some(truth)) if !self.known[index].contains(&truth.id) => {}
                    (Err(Error::Unknown(_)), None) if !has_whole_log || index == 0 => {}
                    (Ok(_), None) => panic!("{place} is answered, and was not there"),
                    (Err(error), _) => panic!("{place}: {error}"),
                }
            }
        }
    }

    fn rows(&self, table: &Table, truth: &model::Table, place: &str) {
        let names = table.def().columns.iter().map(|column| &column.name).collect_vec();
        assert_eq!(names, truth.columns.iter().map(|column| &column.name).collect_vec(), "{place}");
        let columns = truth.column_ids();
        let found = self.scan(table, &request(table, truth, &columns, Versions::Alive), None).concat();
        assert_same(found.into_iter().map(|row| row.values), truth.select(&columns), place);
    }

    /// With constraints and a filter that say the same, in key order or not, and with a limit or none.
    fn selected_rows(&self, table: &Table, truth: &model::Table, place: &str, random: &mut StdRng) {
        let columns = truth.column_ids();
        let all = truth.select(&columns);
        let filter = Arc::new(Ranges::random(&all, random));
        let mut request = request(table, truth, &columns, Versions::Alive);
        request.constraints = filter.constraints(&table.def().columns.iter().map(|column| column.id).collect_vec());
        request.ordered = random.random_bool(0.5);
        request.limit = random.random_bool(0.3).then(|| random.random_range(1..4));
        let place = format!("{place}, {request:?}");
        let wanted =
            all.into_iter().filter(|row| filter.accepts(|index| row[filter.columns[index]].clone())).collect_vec();
        let found = self.scan(table, &request, Some(filter)).concat().into_iter().map(|row| row.values).collect_vec();
        let key = |row: &Vec<Cell>| {
            row.iter().zip(&truth.columns).filter(|(_, c)| c.is_key).map(|(cell, _)| cell.clone()).collect_vec()
        };
        assert!(!request.ordered || found.iter().map(key).is_sorted(), "{place}: not in key order");
        let Some(limit) = request.limit else { return assert_same(found, wanted, &place) };
        assert!(found.len() >= limit.min(wanted.len()), "{place}: only {} rows", found.len());
        assert_eq!(surplus(&found, &wanted), Vec::<Vec<Cell>>::new(), "{place}");
        if request.ordered {
            let first_keys = wanted.iter().map(key).sorted().take(limit).collect_vec();
            assert_eq!(found.iter().map(key).take(limit).collect_vec(), first_keys, "{place}");
        }
    }

    /// The rows of each unit.
    pub(crate) fn scan(&self, table: &Table, request: &ScanRequest, filter: Option<Arc<Ranges>>) -> Vec<Vec<Found>> {
        let plan = table.plan(request).unwrap_or_else(|error| panic!("{error}"));
        let values = request.columns.iter().filter(|column| matches!(column, ScanColumn::Value(_))).count();
        let rows_of = |batch: RecordBatch| {
            assert_eq!(batch.schema(), plan.schema);
            let (values, bounds) = batch.columns().split_at(values);
            let values = values.iter().map(|array| Cells::new(array).unwrap()).collect_vec();
            let found = |row| Found {
                values: values.iter().map(|cells| Cell::of(cells.get(row))).collect(),
                bounds: bounds.iter().map(|array| array.as_primitive::<UInt64Type>().value(row)).collect(),
            };
            (0..batch.num_rows()).map(found).collect_vec()
        };
        let read = |unit| self.archive.read(unit, filter.clone().map(|filter| filter as _));
        plan.units.iter().map(|unit| read(unit).flat_map(|batch| rows_of(batch.unwrap())).collect()).collect()
    }
}

/// `truth` has the definition of `table`, and `columns` are its ids.
pub(crate) fn request(table: &Table, truth: &model::Table, columns: &[u32], versions: Versions) -> ScanRequest {
    let own = |id: &u32| {
        let name = &truth.columns.iter().find(|column| column.id == *id).unwrap().name;
        ScanColumn::Value(table.def().column_named(name).unwrap_or_else(|| panic!("no column {name}")).id)
    };
    ScanRequest { versions, columns: columns.iter().map(own).collect(), ..ScanRequest::default() }
}

/// Compares as multisets.
#[track_caller]
pub(crate) fn assert_same<T: Ord + Clone + std::fmt::Debug>(
    found: impl IntoIterator<Item = T>,
    truth: Vec<T>,
    place: &str,
) {
    let found = found.into_iter().collect_vec();
    let (extra, missing) = (surplus(&found, &truth), surplus(&truth, &found));
    assert!(extra.is_empty() && missing.is_empty(), "{place}\nextra: {extra:?}\nmissing: {missing:?}");
}

pub(crate) fn surplus<T: Ord + Clone>(these: &[T], those: &[T]) -> Vec<T> {
    let merged = these.iter().sorted().merge_join_by(those.iter().sorted(), Ord::cmp);
    merged.filter_map(|pair| pair.just_left().cloned()).collect()
}

type Range = (Bound<Cell>, Bound<Cell>);

/// Accepts the rows in which each of some columns lies in one of its ranges.
pub(crate) struct Ranges {
    pub columns: Vec<usize>,
    ranges: Vec<Vec<Range>>,
}

impl Ranges {
    /// The bounds are values of `rows`.
    pub(crate) fn random(rows: &[Vec<Cell>], random: &mut StdRng) -> Self {
        let (mut columns, mut ranges) = (Vec::new(), Vec::new());
        for column in 0..rows.first().map_or(0, Vec::len) {
            let cells = rows.iter().map(|row| &row[column]).filter(|cell| **cell != Cell::Null).collect_vec();
            if !cells.is_empty() && random.random_bool(0.5) {
                let is_single = random.random_bool(0.5);
                columns.push(column);
                ranges.push((0..random.random_range(1..4)).map(|_| random_range(&cells, is_single, random)).collect());
            }
        }
        Self { columns, ranges }
    }

    /// `ids` are those of the scan's columns.
    pub(crate) fn constraints(&self, ids: &[ColumnId]) -> Vec<Constraint> {
        let stored = |(low, high): &Range| (low.as_ref().map(Cell::value), high.as_ref().map(Cell::value));
        let constraint = |(column, ranges): (&usize, &Vec<Range>)| Constraint {
            column: ids[*column],
            ranges: ranges.iter().map(stored).collect(),
        };
        self.columns.iter().zip(&self.ranges).map(constraint).collect()
    }

    /// `cell` takes a position in [`Self::columns`].
    pub(crate) fn accepts(&self, cell: impl Fn(usize) -> Cell) -> bool {
        let holds =
            |ranges: &[Range], cell: Cell| cell != Cell::Null && ranges.iter().any(|range| range.contains(&cell));
        self.ranges.iter().enumerate().all(|(index, ranges)| holds(ranges, cell(index)))
    }
}

impl RowFilter for Ranges {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let cells = batch.columns().iter().map(|array| Cells::new(array).unwrap()).collect_vec();
        Ok((0..batch.num_rows()).map(|row| Some(self.accepts(|index| Cell::of(cells[index].get(row))))).collect())
    }
}

fn random_range(cells: &[&Cell], is_single: bool, random: &mut StdRng) -> Range {
    let [low, high] = [(); 2].map(|()| (*cells.choose(random).unwrap()).clone());
    let mut bound = |cell: Cell| match random.random_range(0..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Excluded(cell),
        _ => Bound::Included(cell),
    };
    if is_single { (Bound::Included(low.clone()), Bound::Included(low)) } else { (bound(low), bound(high)) }
}

//! Holding each statement of a stretch of the log to a filter.

use std::collections::{BTreeMap, HashMap, HashSet};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::UInt64Type;
use futures::TryStreamExt;
use regex::{Regex, RegexBuilder};
use rowback_engine::{
    LogRange, Logged, Ordinal, PointSpec, Source, Stamp, StatementKind, Table, TableFilter, Versions,
};
use rowback_formats::{Flavor, TableName, same_name};
use tokio::runtime::Handle;

use super::cascades::{Cascades, Derived};
use super::{LogFilter, Place};
use crate::patience::patiently;
use crate::selection::Selection;
use crate::{Code, Error, Result, Rowback, SessionOptions};

pub(crate) struct Search {
    pub(crate) source: Source,
    pub(crate) cascades: Cascades,
    pub(crate) selection: Selection,
    /// With conditions: by a table's logged name, the changes whose rows meet them.
    pub(crate) matches: Option<HashMap<TableName, Matches>>,
    pub(crate) range: LogRange,
    filter: LogFilter,
    grep: Option<Regex>,
    derived: HashMap<Place, Vec<Derived>>,
    notes: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Matches {
    pub(crate) changes: HashSet<(Stamp, Ordinal)>,
    statements: HashSet<Place>,
}

/// One row of the commit log, and what the filter says to it.
pub(crate) struct Found<'a> {
    pub(crate) logged: &'a Logged<'a>,
    is_match: bool,
    /// The cascades of its statement that are to be shown with it.
    derived: Vec<&'a Derived>,
}

impl Search {
    pub(crate) fn new(rowback: &Rowback, filter: LogFilter) -> Result<Self> {
        let (source, range) = patiently(|| {
            let source = rowback.source()?;
            let range = source.log_range(filter.since.as_ref(), filter.until.as_ref())?;
            Ok((
                source.clone(),
                filter.gtids.iter().try_fold(range, |range, gtids| source.narrow_to(&gtids.as_picked(), range))?,
            ))
        })?;
        let since_micros = if let Some(PointSpec::Time(micros)) = filter.since { Some(micros) } else { None };
        let holes = if filter.gtids.is_some() { Vec::new() } else { source.holes_in(&range, since_micros) };
        let mut search = Self::within(source, range, filter)?;
        search.range.min_rows = if search.cascades.is_empty() { search.filter.min_rows } else { 0 };
        search.notes.extend(holes);
        search.look_closer(rowback, true).map(|()| search)
    }

    /// Without the cascades, or the rows that meet conditions.
    pub(crate) fn within(source: Source, range: LogRange, filter: LogFilter) -> Result<Self> {
        let compile =
            |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).dot_matches_new_line(true).build();
        let grep = filter.grep.as_ref().map(|text| {
            let literal = regex::escape(text);
            compile(text).and_then(|_| compile(&format!("{literal}|(?:{text})"))).or_else(|_| compile(&literal))
        });
        Ok(Self {
            grep: grep.transpose().map_err(|error| Error::Usage(format!("--grep: {error}")))?,
            selection: Selection::new(&filter.tables, &filter.exclude_tables, &[], &filter.conditions)?,
            cascades: Cascades::of(&source, &range)?,
            matches: None,
            derived: HashMap::new(),
            notes: Vec::new(),
            source,
            range,
            filter,
        })
    }

    /// Reads the histories that the filter needs: for its conditions, and for cascades if it may pick by those.
    pub(crate) fn look_closer(&mut self, rowback: &Rowback, lists_cascades: bool) -> Result<()> {
        if !self.cascades.is_empty() && (lists_cascades || !self.filter.conditions.is_empty()) {
            self.derived = self.cascades.derive((&rowback.archive, &self.source), &self.range, &mut self.notes)?;
        }
        self.match_rows(rowback)
    }

    /// Whether [`Self::visit`] passes over no statement that lies between two that it shows.
    pub(crate) fn is_unbroken(&self) -> bool {
        self.range.gtids.is_none() && self.range.min_rows == 0
    }

    /// Shows `take` every row that it reads, picked or not, and gives notes on what it could not see.
    pub(crate) fn visit(&self, mut take: impl FnMut(&Found<'_>) -> Result<()>) -> Result<Vec<String>> {
        let (mut last_derived, mut searched, mut untold) = (None, 0_u64, 0_u64);
        self.source.visit_statements(&self.range, |logged| {
            let place = (logged.stamp(), logged.number());
            let mut is_match = self
                .picks(place, logged.table(), logged.kind(), logged.rows(), || logged.changed_columns())?
                && (self.filter.all || !logged.is_copying()?);
            let is_parent =
                !self.derived.is_empty() && last_derived != Some(place) && !self.cascades.reach(logged)?.is_empty();
            let mut derived = Vec::new();
            for one in self.derived.get(&place).filter(|_| is_parent).into_iter().flatten() {
                let is_own =
                    self.picks(place, Some(&one.table), one.kind, Some(one.rows), || Ok(one.columns.clone()))?;
                derived.extend((is_own || (is_match && !self.selection.leaves_out(&one.table))).then_some(one));
                last_derived = Some(place);
            }
            if let Some(grep) = self.grep.as_ref().filter(|_| is_match || !derived.is_empty()) {
                let sql = logged.sql();
                if logged.rows().is_some() {
                    (searched, untold) = (searched + 1, untold + u64::from(sql.is_none()));
                }
                let is_found = sql.is_some_and(|sql| grep.is_match(&sql));
                is_match &= is_found;
                derived.retain(|_| is_found);
            }
            take(&Found { logged, is_match, derived })
        })?;
        let blind = (untold > 0)
            .then(|| format!("--grep could not look at {untold} of {searched} row changes: {}", self.no_text()));
        Ok(self.notes.iter().cloned().chain(blind).collect())
    }

    pub(super) fn no_text(&self) -> String {
        let is_mysql = self.source.flavor() == Flavor::MySql;
        let setting = if is_mysql { "binlog_rows_query_log_events" } else { "binlog_annotate_row_events" };
        let withheld =
            if self.source.has_exclusions() { ", or it was not stored, as it could show what is excluded" } else { "" };
        format!("the server logged no SQL text for them{withheld}; it does with {setting} = ON")
    }

    /// Notes on names in the filter that no table or column has ever had.
    pub(super) fn misspellings(&self) -> Result<Vec<String>> {
        let (known, mut notes) = (self.source.past_definitions()?, Vec::new());
        for pattern in &self.filter.tables {
            let filter = TableFilter::new(std::slice::from_ref(pattern), &[])?;
            let is_known = known.iter().any(|(name, _)| filter.matches(name));
            notes.extend((!is_known).then(|| format!("the archive has never had a table {pattern}")));
        }
        let picked = known.iter().filter(|(name, _)| self.selection.takes(name)).filter_map(|(_, def)| def.as_ref());
        let is_known = |name: &&String| picked.clone().flat_map(|def| &def.columns).any(|it| same_name(&it.name, name));
        let unknown = self.filter.columns.iter().filter(|name| !is_known(name));
        Ok(notes
            .into_iter()
            .chain(unknown.map(|name| format!("no table that is picked has had a column {name}")))
            .collect())
    }

    fn picks(
        &self,
        place: Place,
        table: Option<&TableName>,
        kind: StatementKind,
        rows: Option<u64>,
        changed: impl FnOnce() -> rowback_engine::Result<Vec<String>>,
    ) -> Result<bool> {
        let LogFilter { tables, kinds, columns, min_rows, .. } = &self.filter;
        let meets_conditions = |matches: &HashMap<_, Matches>| {
            table.and_then(|table| matches.get(table)).is_some_and(|matches| matches.statements.contains(&place))
        };
        let is_wanted = |name: &String| columns.iter().any(|wanted| same_name(wanted, name));
        Ok(rows.unwrap_or(0) >= *min_rows
            && (kinds.is_empty() || kinds.contains(&kind))
            && table.map_or(tables.is_empty(), |table| self.selection.takes(table))
            && self.matches.as_ref().is_none_or(meets_conditions)
            && (columns.is_empty() || changed()?.iter().any(is_wanted)))
    }

    /// A condition that names no table is held to those that have its columns.
    fn match_rows(&mut self, rowback: &Rowback) -> Result<()> {
        if self.filter.conditions.is_empty() {
            return Ok(());
        }
        let mut spans = BTreeMap::<TableName, (Stamp, Stamp)>::new();
        self.visit(|found| {
            let stamp = found.logged.stamp();
            let own = found.logged.table().filter(|_| found.is_match && found.logged.rows().is_some());
            for name in own.into_iter().chain(found.derived.iter().map(|derived| &derived.table)) {
                spans.entry(name.clone()).or_insert((stamp, stamp)).1 = stamp;
            }
            Ok(())
        })?;
        let (mut matches, mut misfit) = (HashMap::new(), None);
        for (name, (first, last)) in spans {
            let conditions = self.selection.conditions(&name);
            if conditions.is_empty() {
                continue;
            }
            let mut found = Matches::default();
            let tables = self.source.bearers(&name, Stamp(first.0 - 1), first..=last)?;
            match tables.iter().try_for_each(|table| found.add(rowback, table, &conditions)) {
                Err(error @ Error::Sql(Code::UnknownColumn, _)) => misfit = Some(error.context(name)),
                outcome => drop(matches.insert(name, outcome.map(|()| found)?)),
            }
        }
        let misfit = misfit.filter(|_| matches.is_empty());
        self.matches = Some(matches);
        misfit.map_or(Ok(()), Err)
    }
}

impl Matches {
    fn add(&mut self, rowback: &Rowback, table: &Table, conditions: &[String]) -> Result<()> {
        let (session, runtime) = (rowback.start_session(SessionOptions::default())?, Handle::current());
        for versions in [Versions::Closed, Versions::Opened] {
            let mut rows = runtime.block_on(session.select_changes(table, versions, conditions))?;
            while let Some(batch) = runtime.block_on(rows.try_next())? {
                let [stamps, ordinals] = [0, 1].map(|part| batch.column(part).as_primitive::<UInt64Type>().values());
                for (stamp, ordinal) in
                    stamps.iter().zip(ordinals).map(|(stamp, ordinal)| (Stamp(*stamp), Ordinal(*ordinal)))
                {
                    self.changes.insert((stamp, ordinal));
                    self.statements.insert((stamp, ordinal.statement()));
                }
            }
        }
        Ok(())
    }
}

impl Found<'_> {
    /// Whether the filter picks it, or one of its cascades.
    pub(crate) fn is_picked(&self) -> bool {
        self.is_match || !self.derived.is_empty()
    }

    /// `None` for the row itself.
    pub(super) fn shown(&self) -> impl Iterator<Item = Option<&Derived>> {
        self.is_match.then_some(None).into_iter().chain(self.derived.iter().copied().map(Some))
    }
}

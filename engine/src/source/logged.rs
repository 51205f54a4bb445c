//! The statements of a stretch of the log, one at a time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use chrono::Utc;
use rowback_formats::{ColumnId, Gtid, GtidSet, TableDef, TableName, ddl};

use super::{PointSpec, Source};
use crate::catalog::{CommitLogFile, Era, stems_of_helper};
use crate::files::commit_log::{self, Commit, Kind, Rows, Statement};
use crate::filter::is_servers_own;
use crate::{Error, Result, Stamp, StatementId};

const USUAL_LAG_MICROS: i64 = 60_000_000;

/// Which statements to look at.
#[derive(Clone, Debug)]
pub struct LogRange {
    /// The commits after this, up to and including `until`.
    pub after: Stamp,
    pub until: Stamp,
    pub gtids: Option<GtidSet>,
    /// A hint that statements of fewer rows are not wanted.
    pub min_rows: u64,
}

/// What one statement did to one table, in one way.
pub struct Logged<'a> {
    commit: &'a Commit,
    statement: Statement<'a>,
    names: &'a Names,
}

/// The eras of the names that have come up.
pub(super) struct Names {
    source: Source,
    eras: RefCell<HashMap<TableName, Arc<[Era]>>>,
}

impl Source {
    /// From `since` to `until`, both included. A time outside the archive stands for its nearer end, but a past of which it
    /// has nothing is refused.
    pub fn log_range(&self, since: Option<&PointSpec>, until: Option<&PointSpec>) -> Result<LogRange> {
        let is_lacking = |micros| micros <= Utc::now().timestamp_micros() && self.end_well_before(micros).is_some();
        let after = match since {
            None => self.horizon(),
            Some(&PointSpec::Time(micros)) if is_lacking(micros) => self.resolve_time(micros, micros)?,
            Some(&PointSpec::Time(micros)) => {
                // The next commit that the archive has may lie past a gap, which is then part of the range.
                let begun = self.time_spans().into_iter().rfind(|span| span.from_micros <= micros);
                self.last_stamp_by(micros.saturating_sub(1))?.min(begun.map_or(Stamp::OPEN, |span| span.last))
            }
            Some(point) => self.resolve(&PointSpec::Before(Box::new(point.clone())))?,
        };
        let until = match until {
            Some(PointSpec::Time(micros)) => self.last_stamp_by(*micros)?,
            point => self.resolve(point.unwrap_or(&PointSpec::Latest))?,
        };
        Ok(LogRange { after: after.max(self.horizon()), until, gtids: None, min_rows: 0 })
    }

    /// The part of a range that has these transactions. It refuses if it has seen none of them.
    pub fn narrow_to(&self, gtids: &GtidSet, mut range: LogRange) -> Result<LogRange> {
        let mut files = self.state.commit_logs.iter().filter(|file| file.gtids.intersects(gtids));
        let (first, last) = (files.next(), files.next_back());
        if first.is_none() || gtids.only().is_some() {
            range.until = range.until.min(self.resolve(&PointSpec::Gtids(gtids.clone()))?);
        }
        range.after = range.after.max(first.map_or(range.until, |file| file.first.previous()));
        range.until = range.until.min(last.or(first).map_or(range.until, |file| file.last));
        Ok(LogRange { gtids: Some(gtids.clone()), ..range })
    }

    /// What the archive lacks of the log within a range, and since a time.
    pub fn holes_in(&self, range: &LogRange, since_micros: Option<i64>) -> Vec<String> {
        let start = self.time_spans().first().map(|span| span.from_micros);
        let late = start.filter(|start| since_micros.is_some_and(|since| since < *start));
        let late = late.map(|start| format!("the archive's log begins at {}", self.untimed(range.after).tell(start)));
        let early = self
            .end_well_before(Utc::now().timestamp_micros())
            .filter(|_| since_micros.is_some() && range.until >= self.latest());
        let early = early.map(|end| format!("the archive's log ends at {}", self.untimed(range.until).tell(end)));
        late.into_iter().chain(self.gaps_in(range)).chain(early).collect()
    }

    /// What is missing between the files that a range has.
    pub fn gaps_in(&self, range: &LogRange) -> Vec<String> {
        let gaps = self.logs().gaps();
        let gaps = gaps.filter(|(before, after)| range.after < after.start_stamp() && before.end_stamp() < range.until);
        gaps.map(|(before, after)| self.record().describe_gap(before, Some(after.slot))).collect()
    }

    /// The time up to which the log is known, if that is earlier by more than a follower lags.
    fn end_well_before(&self, micros: i64) -> Option<i64> {
        Some(self.time_spans().last()?.until_micros).filter(|end| micros - end > USUAL_LAG_MICROS)
    }

    /// In the order of the log.
    pub fn visit_statements<E: From<Error>>(
        &self,
        range: &LogRange,
        mut visit: impl FnMut(&Logged<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (names, mut after) = (Names::new(self), range.after);
        let overlaps = |file: &&CommitLogFile| file.last > range.after && file.first <= range.until;
        let files = self.state.commit_logs.iter().filter(overlaps);
        for file in files.filter(|file| range.gtids.as_ref().is_none_or(|gtids| file.gtids.intersects(gtids))) {
            let blocks = match self.blocks_in(file, range) {
                // Upkeep has merged the file into another. There is no going on from the middle of a commit.
                Err(Error::Missing(_)) if (after == range.after || after < file.first) && self.is_outdated(file)? => {
                    return self.afresh()?.visit_statements(&LogRange { after, ..range.clone() }, visit);
                }
                blocks => blocks?,
            };
            for rows in blocks {
                let (commits, statements) = (rows.commits()?, rows.statements()?);
                for (row, commit) in commits.iter().enumerate().filter(|(_, commit)| range.holds(commit)) {
                    names.logged(commit, statements.get(row))?.as_ref().map_or(Ok(()), &mut visit)?;
                }
            }
            after = file.last;
        }
        Ok(())
    }

    fn is_outdated(&self, file: &CommitLogFile) -> Result<bool> {
        self.archive.catch_up()?;
        Ok(!self.index().holds(&file.file)?)
    }

    fn blocks_in(&self, file: &CommitLogFile, range: &LogRange) -> Result<Vec<Rows>> {
        let file = self.archive.files().open(&file.file)?;
        let (after, until) = (i128::from(range.after.0), i128::from(range.until.0));
        let mut pages = file.pages_where(commit_log::STAMP, |min, max| after < max && min <= until);
        let mut narrow = |others: Vec<std::ops::Range<usize>>| {
            pages.retain(|page| others.iter().any(|other| page.start < other.end && other.start < page.end));
        };
        if range.min_rows > 0 {
            narrow(file.pages_where(commit_log::ROW_COUNT, |_, max| max >= range.min_rows.into()));
        }
        if let Some(gtid) = range.gtids.as_ref().and_then(GtidSet::only) {
            narrow(file.pages_where(commit_log::GTID_NUMBER, |min, max| (min..=max).contains(&gtid.number.into())));
        }
        Ok(pages.into_iter().map(|page| Rows::new(&file, page)).collect())
    }

    /// Just before the first commit that is later.
    fn last_stamp_by(&self, micros: i64) -> Result<Stamp> {
        Ok(self.start_of_first_commit_after(micros, self.state.commit_logs.iter())?.unwrap_or_else(|| self.latest()))
    }
}

impl LogRange {
    fn holds(&self, commit: &Commit) -> bool {
        let has_gtid = |gtids: &GtidSet| commit.gtid.is_some_and(|gtid| gtids.contains(&gtid));
        self.after < commit.stamp && commit.stamp <= self.until && self.gtids.as_ref().is_none_or(has_gtid)
    }
}

impl Names {
    pub(super) fn new(source: &Source) -> Self {
        Self { source: source.clone(), eras: RefCell::default() }
    }

    /// `None` for what users do not see.
    pub(super) fn logged<'a>(&'a self, commit: &'a Commit, statement: Statement<'a>) -> Result<Option<Logged<'a>>> {
        // One of the server's own tables has eras only if the user named it.
        let own = statement.table.filter(|table| is_servers_own(table));
        let is_hidden = statement.effect.kind.name().is_none() || own.map_or(Ok(false), |it| self.is_unknown(it))?;
        Ok((!is_hidden).then_some(Logged { commit, statement, names: self }))
    }

    fn is_unknown(&self, name: &TableName) -> Result<bool> {
        Ok(self.eras(name)?.is_empty())
    }

    fn eras(&self, name: &TableName) -> Result<Arc<[Era]>> {
        if let Some(eras) = self.eras.borrow().get(name) {
            return Ok(eras.clone());
        }
        let eras: Arc<[Era]> = self.source.index().eras_named(self.source.record().id, name)?.into();
        Ok(self.eras.borrow_mut().entry(name.clone()).or_insert(eras).clone())
    }
}

impl<'a> Logged<'a> {
    pub fn stamp(&self) -> Stamp {
        self.commit.stamp
    }

    /// Where its transaction starts.
    pub fn before(&self) -> Stamp {
        self.commit.start()
    }

    /// Its place in the transaction, from 1.
    pub fn number(&self) -> u32 {
        self.statement.number
    }

    pub fn id(&self) -> Option<StatementId> {
        Some(StatementId { position: self.names.source.record().position(self.stamp())?, number: self.number() })
    }

    pub fn time_micros(&self) -> i64 {
        self.commit.time_micros
    }

    pub fn gtid(&self) -> Option<Gtid> {
        self.commit.gtid
    }

    pub fn thread(&self) -> Option<u32> {
        Some(self.commit.thread).filter(|thread| *thread != 0)
    }

    pub fn database(&self) -> Option<&'a str> {
        Some(&self.statement.table?.database)
    }

    pub fn table(&self) -> Option<&'a TableName> {
        self.statement.table.filter(|name| !name.table.is_empty())
    }

    pub fn kind(&self) -> Kind {
        self.statement.effect.kind
    }

    pub fn rows(&self) -> Option<u64> {
        self.statement.effect.rows
    }

    /// Whether the server would have cascaded it without logging that.
    pub fn may_cascade(&self) -> bool {
        self.statement.effect.may_cascade
    }

    /// The text of a statement that was logged as rows comes with no character set.
    pub fn sql(&self) -> Option<String> {
        let (sql, context) = (self.statement.sql?, self.statement.context);
        let declared = context.and_then(|context| context.client_collation.charset().decode(sql).ok());
        Some(declared.unwrap_or_else(|| String::from_utf8_lossy(sql)).into_owned())
    }

    /// For a statement that was logged as text.
    pub fn parsed(&self) -> Option<ddl::Statement> {
        Some(ddl::parse(self.statement.sql?, &self.names.source.record().complete(self.statement.context?)))
    }

    /// With no definition, columns go by their numbers, as in `mysqlbinlog`.
    pub fn changed_columns(&self) -> Result<Vec<String>> {
        let changed = &self.statement.effect.changed;
        let def = if changed.is_empty() { None } else { self.def()? };
        let name = |position: usize| def.as_ref()?.columns.get(position).map(|column| column.name.clone());
        Ok(changed.iter().map(|position| name(position).unwrap_or_else(|| format!("@{}", position + 1))).collect())
    }

    /// Whether it may have changed one of the columns that `pick` finds in its table's definition.
    pub fn changes(&self, pick: impl FnOnce(&TableDef) -> Vec<ColumnId>) -> Result<bool> {
        let changed = &self.statement.effect.changed;
        let is_changed = |def: &TableDef, id| def.position(id).is_some_and(|at| changed.contains(at));
        Ok(self.def()?.is_none_or(|def| pick(&def).into_iter().any(|id| is_changed(&def, id))))
    }

    /// Its table's, at that time.
    pub fn def(&self) -> Result<Option<Arc<TableDef>>> {
        let Some(table) = self.table() else { return Ok(None) };
        let eras = self.names.eras(table)?;
        let shapes = eras.iter().filter(|era| era.spans(self.stamp())).map(|era| era.shape_at(self.stamp()));
        Ok(shapes.filter(|shape| shape.name == *table).filter_map(|shape| shape.def.clone()).next_back())
    }

    /// Whether its table is one that an online schema change makes beside a table of the archive.
    pub fn is_copying(&self) -> Result<bool> {
        let Some(table) = self.table().filter(|name| name.table.starts_with('_')) else { return Ok(false) };
        stems_of_helper(table).into_iter().try_fold(false, |found, stem| Ok(found || !self.names.is_unknown(&stem)?))
    }
}

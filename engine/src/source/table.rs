//! A table at a point or over an interval, and planning its scans.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{Column, ColumnId, TableDef, TableName};

use super::Source;
use super::coverage::{ONLY_CHANGES, mismatch};
use super::succession::Stretch;
use super::union::Members;
use crate::catalog::{Base, Cut, Era};
use crate::key::{Identity, KeyRange};
use crate::scan::{EraScan, Lens, Origin, Output, Sight};
use crate::{Constraint, Error, PointSpec, Result, ScanColumn, ScanPlan, ScanRequest, Stamp, Unknown, Versions};

/// A table over stamps throughout which it is exact.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) source: Source,
    pub(super) name: TableName,
    pub(super) def: Arc<TableDef>,
    pub(super) interval: RangeInclusive<Stamp>,
    /// In stamp order.
    pub(super) eras: Arc<[TableEra]>,
    /// Of a union.
    pub(super) members: Option<Arc<Members>>,
    /// Of a shard's table: the commits that its rows at the end are to show, if those are not all up to there.
    pub(super) knot: Option<Cut>,
    /// Of a union's part: the union's columns that it lacks, and for which nothing can stand in.
    pub(super) unfilled: Vec<ColumnId>,
}

#[derive(Debug)]
pub(super) struct TableEra {
    pub era: Era,
    /// The era's own column for each of the table's that it had.
    pub columns: HashMap<ColumnId, Arc<Column>>,
}

impl Source {
    /// The table that bore `name` at a stamp, with the definition of that time.
    pub fn table(&self, name: &TableName, at: Stamp) -> Result<Table> {
        let Some(knot) = self.knot_at(at) else { return self.own_table(name, at) };
        let name = &self.stored_table_name(name);
        let cut = knot.gone.get(name).unwrap_or(&knot.cut);
        self.table_in_cut(name, cut.through, cut)
    }

    pub(super) fn own_table(&self, name: &TableName, at: Stamp) -> Result<Table> {
        let name = &self.stored_table_name(name);
        let (era, named) = self.era_at(name, at)?;
        if !era.is_exact_at(at, self.logs()) {
            return Err(self.refusal(name, at, &era, &named));
        }
        self.assemble(name, at..=at, vec![Stretch { era, earlier_names: Vec::new() }])
    }

    /// The table that last bore `name` in an interval, with its last definition there. With no `since` the interval
    /// starts where the table is first known, and with no `until` it ends at the latest point.
    pub fn history(&self, name: &TableName, since: Option<Stamp>, until: Option<Stamp>) -> Result<Table> {
        self.trace(name, since, until, since.is_some())
    }

    /// The same, but for the tables that were dropped under its name before it was created.
    pub(super) fn history_of_one(&self, name: &TableName, since: Stamp, until: Stamp) -> Result<Table> {
        self.trace(name, Some(since), Some(until), false)
    }

    fn trace(
        &self,
        name: &TableName,
        since: Option<Stamp>,
        until: Option<Stamp>,
        with_namesakes: bool,
    ) -> Result<Table> {
        let name = &self.stored_table_name(name);
        let (a, b) = (since.unwrap_or(self.horizon()), until.unwrap_or_else(|| self.latest()));
        if a > b {
            return Err(Error::Usage(format!("the interval ends at {}, before it starts", self.describe(b)?)));
        }
        let (last, named) = self.last_era_named(name, a..=b)?;
        let mut stretches = self.succession(last, b)?;
        if with_namesakes {
            self.reach_namesakes(&mut stretches, name, &named, a)?;
        }
        let earlier = &stretches[..stretches.len() - 1];
        let is_never_exact = |era: &Era| since.is_none() && era.known_until(self.logs()) < era.exact_from;
        let needless = earlier.iter().take_while(|it| it.era.end_stamp() <= a || is_never_exact(&it.era)).count();
        stretches.drain(..needless);
        let eras = stretches.iter().map(|stretch| &stretch.era).collect_vec();
        // An era that the log does not join to these may well be the same table's.
        let cut_off =
            named.iter().filter(|era| era.end.is_none() && era.last_shape().name == *name && era.base != Base::Missing);
        let ends_short = |era: &Era| {
            era.base != Base::Touched
                && (self.horizon()..eras[0].from).contains(&self.logs().reach(era.from).max(era.exact_from))
        };
        let mut cut_off = cut_off.filter(|era| !era.from.is_detached() && ends_short(era) && a < eras[0].from);
        if let Some(era) = cut_off.next_back() {
            return Err(self.refusal(name, eras[0].from.previous(), era, &named));
        }
        if since.is_some() && a < eras[0].exact_from && eras[0].base != Base::Empty {
            return Err(self.refusal(name, a, eras[0], &named));
        }
        for era in eras {
            let last_needed = b.min(era.end_stamp());
            if era.known_until(self.logs()) < last_needed.max(era.exact_from) {
                return Err(self.refusal(name, last_needed, era, &named));
            }
        }
        self.assemble(name, a..=b, stretches)
    }

    /// As [`Self::era_at`] at the interval's end, or else the era that gave the name up during it.
    fn last_era_named(&self, name: &TableName, interval: RangeInclusive<Stamp>) -> Result<(Era, Vec<Era>)> {
        let absence = match self.era_at(name, *interval.end()) {
            Err(absence @ (Error::NoSuchTable { .. } | Error::Unknown(_))) => absence,
            found => return found,
        };
        let named = self.index().eras_named(self.record().id, name)?;
        let last_borne = |era: &Era| {
            let borne = era.shapes_with_ends().filter(|(shape, end)| shape.name == *name && interval.contains(end));
            borne.map(|(_, end)| end).max()
        };
        let bearer = named.iter().filter_map(|era| Some((last_borne(era)?, era.table))).max_by_key(|(stamp, _)| *stamp);
        let Some((_, table)) = bearer else { return Err(absence) };
        let last =
            self.index().eras_of(self.record().id, table)?.into_iter().rfind(|era| era.exact_from <= *interval.end());
        last.map(|era| (era, named)).ok_or(absence)
    }

    /// Traces the columns of the last era's definition back through the earlier ones.
    fn assemble(&self, name: &TableName, interval: RangeInclusive<Stamp>, stretches: Vec<Stretch>) -> Result<Table> {
        let mut traced = Vec::<TableEra>::new();
        let (mut def, mut namers) = (None, Vec::<Arc<TableDef>>::new());
        for Stretch { era, earlier_names } in stretches.into_iter().rev() {
            let Some(own) = era.shape_at(*interval.end()).def.clone() else {
                return Err(self.refusal(name, *interval.end(), &era, &[]));
            };
            let columns = match traced.last() {
                None => own.columns.iter().map(|column| (column.id, Arc::new(column.clone()))).collect(),
                Some(later) if namers.is_empty() => later.trace(|column| own.column(column.id)),
                Some(later) => {
                    later.trace(|column| namers.iter().find_map(|def| own.column_named(&def.column(column.id)?.name)))
                }
            };
            def.get_or_insert(own);
            namers = earlier_names;
            traced.push(TableEra { era, columns });
        }
        traced.reverse();
        let def = def.ok_or_else(|| Error::Unreadable(format!("{name} has no era")))?;
        let (source, name) = (self.clone(), name.clone());
        Table { source, name, def, interval, eras: traced.into(), members: None, knot: None, unfilled: Vec::new() }
            .gathered()
    }
}

impl TableEra {
    fn knows_column(&self, id: ColumnId) -> bool {
        self.columns.get(&id).is_none_or(|stored| !self.era.unknown_columns.contains(&stored.id))
    }

    fn trace<'a>(&self, earlier: impl Fn(&Column) -> Option<&'a Column>) -> HashMap<ColumnId, Arc<Column>> {
        self.columns.iter().filter_map(|(id, column)| Some((*id, Arc::new(earlier(column)?.clone())))).collect()
    }
}

impl Table {
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// Every name that it has in its interval.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.eras.iter().flat_map(|TableEra { era, .. }| {
            let later = era.shapes.iter().filter(|shape| self.interval.contains(&shape.from));
            later.chain([era.shape_at(*self.interval.start())]).map(|shape| &shape.name)
        })
    }

    pub fn def(&self) -> &Arc<TableDef> {
        &self.def
    }

    /// False where [`Self::plan`] would refuse the column.
    pub fn knows_column(&self, id: ColumnId) -> bool {
        self.stored().all(|table| !table.unfilled.contains(&id) && table.eras.iter().all(|era| era.knows_column(id)))
    }

    /// The names of the columns that it had in its interval, and has dropped.
    pub fn lost_columns(&self) -> Vec<String> {
        let lost = |TableEra { era, columns }: &TableEra| {
            let first = era.shape_at(*self.interval.start()).from;
            let defs = era.shapes.iter().filter(|shape| shape.from >= first).filter_map(|shape| shape.def.as_ref());
            let lost = defs.flat_map(|def| &def.columns).filter(|it| columns.values().all(|kept| kept.id != it.id));
            lost.map(|column| column.name.clone()).collect_vec()
        };
        self.eras.iter().flat_map(lost).unique().collect()
    }

    /// Whether it may have triggers that its definition does not list.
    pub fn may_hide_triggers(&self) -> bool {
        self.stored().any(|table| table.last_era().hidden_triggers)
    }

    /// What to tell a reader of these columns, if a dump may not have given all that the server held in some of them.
    pub fn caveat(&self, columns: &[ScanColumn]) -> Option<String> {
        let is_inexact = |id: &ColumnId| {
            let mut eras = self.stored().flat_map(|table| table.eras.iter());
            eras.any(|it| it.columns.get(id).is_some_and(|own| it.era.inexact_columns.contains(&own.id)))
        };
        let read = self.def.columns.iter().filter(|column| columns.contains(&ScanColumn::Value(column.id)));
        let names = read.filter(|column| is_inexact(&column.id)).map(|column| &column.name).join(", ");
        (!names.is_empty())
            .then(|| format!("{}: its dump may have rounded or altered the values of {names}", self.name))
    }

    /// Reads only the index. Refuses a column whose values are not known, and rows that are suspect.
    pub fn plan(&self, request: &ScanRequest) -> Result<ScanPlan> {
        let reads_state = matches!(request.versions, Versions::Alive | Versions::During);
        if reads_state && self.eras.iter().any(|it| it.era.base == Base::Touched) {
            let subject = format!("the rows of {} are not known", self.name);
            let remedy = "rowback log, changes() or undo; or rowback snapshot, which reaches back";
            return Err(Unknown::new(subject, ONLY_CHANGES).with_remedy(remedy).into());
        }
        self.plan_known(request)
    }

    /// Whether its units for the request can be serialised. A union's stamps come from a commit log that no unit has.
    pub fn is_portable(&self, request: &ScanRequest) -> bool {
        !self.is_union() || request.is_of_plain_rows()
    }

    /// The same table over fewer stamps, with the same definition.
    #[must_use]
    pub fn until(&self, stamp: Stamp) -> Self {
        Self { interval: *self.interval.start()..=stamp, ..self.clone() }
    }

    /// The same table from another stamp of its first era.
    pub(crate) fn since(&self, stamp: Stamp) -> Self {
        Self { interval: stamp..=*self.interval.end(), ..self.clone() }
    }

    /// The same table from just before a point, unless its last era began after that.
    pub(crate) fn changed_since(&self, point: &PointSpec) -> Result<Option<Self>> {
        let (source, base) = (&self.source, self.last_era().exact_from.max(self.source.horizon()));
        let first_time = source.time_spans().first().map(|span| span.from_micros);
        if matches!(point, PointSpec::Time(micros) if Some(*micros) < first_time) || source.resolve(point)? < base {
            return Ok(None);
        }
        let before = source.resolve(&PointSpec::Before(Box::new(point.clone()))).unwrap_or(base);
        Ok(Some(self.since(before.clamp(base, self.point().max(base)))))
    }

    /// The last of its stamps.
    pub(crate) fn point(&self) -> Stamp {
        *self.interval.end()
    }

    pub(crate) fn last_era(&self) -> &Era {
        &self.eras[self.eras.len() - 1].era
    }

    /// Whether it is `earlier`, with no DDL and no new base since.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.last_era().id == earlier.last_era().id && self.last_era().shape_at(self.point()).from <= earlier.point()
    }

    /// The same table from the start of its first era.
    pub(super) fn since_its_base(&self) -> Self {
        Self { interval: self.eras[0].era.exact_from.max(self.source.horizon())..=*self.interval.end(), ..self.clone() }
    }

    /// What tells its rows apart in the end.
    pub(super) fn identity(&self) -> &Identity {
        &self.last_era().identity
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    /// Whether every version has the column, which was not added on the way.
    pub(super) fn always_had(&self, id: ColumnId) -> bool {
        self.eras.iter().all(|era| era.columns.contains_key(&id))
    }

    /// Of the rows that the archive has, which may be only those that the log changes.
    pub(super) fn plan_known(&self, request: &ScanRequest) -> Result<ScanPlan> {
        self.plan_within(request, &KeyRange::default(), self.source.archive.allows_suspect())
    }

    /// Of some keys, whether they are suspect or not.
    pub(crate) fn plan_as_stored(&self, request: &ScanRequest, keys: &KeyRange) -> Result<ScanPlan> {
        self.plan_within(request, keys, true)
    }

    fn plan_within(&self, request: &ScanRequest, keys: &KeyRange, allows_suspect: bool) -> Result<ScanPlan> {
        if let Some(members) = &self.members {
            return self.plan_union(members, request, allows_suspect);
        }
        let knot = self.knot.clone().filter(|_| request.versions == Versions::Alive);
        self.plan_own(request, keys, allows_suspect, knot.map(Lens::Knot))
    }

    pub(super) fn plan_own(
        &self,
        request: &ScanRequest,
        keys: &KeyRange,
        allows_suspect: bool,
        lens: Option<Lens>,
    ) -> Result<ScanPlan> {
        let (archive, is_of_one_point) = (&self.source.archive, request.versions == Versions::Alive && lens.is_none());
        let eras = if is_of_one_point { &self.eras[self.eras.len() - 1..] } else { &self.eras[..] };
        let mut plan = ScanPlan { schema: Output::schema(&[]), units: Vec::new() };
        for table_era @ TableEra { era, columns } in eras {
            let outputs: Vec<_> = request.columns.iter().map(|column| self.output(*column, table_era)).try_collect()?;
            plan.schema = Output::schema(&outputs);
            if is_of_one_point && !era.spans(*self.interval.end()) {
                continue;
            }
            let own = |constraint: &Constraint| {
                let (stored, wanted) = columns.get(&constraint.column).zip(self.def.column(constraint.column))?;
                (stored.data_type == wanted.data_type)
                    .then(|| Constraint { column: stored.id, ranges: constraint.ranges.clone() })
            };
            let sight = match &lens {
                Some(lens) => Sight::behind(lens, self.interval.clone(), era, self.source.logs()),
                None => Sight::new(request.versions, self.interval.clone(), era, self.source.logs()),
            };
            let sight = sight.expired_until(self.source.horizon());
            let scan =
                EraScan::new(&era.identity, sight, outputs, &request.constraints.iter().filter_map(own).collect_vec())
                    .through(lens.clone())
                    .within(keys);
            let doubts = era.doubts.iter().filter(|doubt| {
                doubt.from <= doubt.until.min(*self.interval.end()) && *self.interval.start() <= doubt.until
            });
            if let Some(doubt) = doubts.filter(|_| !allows_suspect).find(|doubt| scan.touches(&doubt.keys)) {
                return Err(self.source.suspicion(&self.name, doubt));
            }
            let scan = scan.refusing_mismatches((!allows_suspect).then(|| mismatch(&self.name)));
            let origin = Origin { source: self.source.record().id, era: era.id, since: *self.interval.start() };
            let (scan, files) = (scan.of(origin), archive.index().era_files(origin.source, era.id)?);
            origin.check_unexpired(archive)?;
            plan.units
                .extend(scan.ordered(request.ordered).limited(request.limit).plan(&files, archive.budget().file_bytes));
        }
        Ok(plan)
    }

    pub(super) fn output(&self, column: ScanColumn, era: &TableEra) -> Result<Output> {
        let id = match column {
            ScanColumn::Value(id) => id,
            ScanColumn::Source => return Ok(Output::Source(self.source.name().into())),
            ScanColumn::From => return Ok(Output::From),
            ScanColumn::FromOrdinal => return Ok(Output::FromOrdinal),
            ScanColumn::To => return Ok(Output::To),
            ScanColumn::ToOrdinal => return Ok(Output::ToOrdinal),
        };
        let wanted =
            self.def.column(id).ok_or_else(|| Error::Usage(format!("{} has no column with id {}", self.name, id.0)))?;
        let stored = era.columns.get(&id).cloned();
        let refuse = |cause: &str, remedy: &str| -> Result<Output> {
            let subject = format!("the column `{}` of {} is not known", wanted.name, self.name);
            Err(Unknown::new(subject, cause).with_remedy(remedy).into())
        };
        if wanted.excluded || stored.as_ref().is_some_and(|stored| stored.excluded) {
            return refuse("its values are kept out of the archive by --exclude-column", "the other columns");
        }
        if self.unfilled.contains(&id) {
            return refuse(
                "the shard lacks it there, and it has no constant default",
                "the other columns, or a point at which every shard has it",
            );
        }
        if !era.knows_column(id) {
            return refuse(
                "the server computed its values without logging them: a dump left them out, or a script or an ALTER \
                 TABLE made them, perhaps in a zone SYSTEM that only a live snapshot or ingest --system-time-zone names",
                "the other columns, or rowback snapshot to know this one from now on",
            );
        }
        // Earlier versions keep the NULLs and zeros that the column no longer takes.
        let wanted = Column { nullable: true, auto_increment: false, ..wanted.clone() };
        Ok(Output::Value { stored, wanted: Arc::new(wanted) })
    }
}

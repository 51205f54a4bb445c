//! Planning a table's scans: which of its eras to read, as what columns, and when to refuse.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::Column;

use super::Table;
use super::coverage::{ONLY_CHANGES, mismatch};
use super::table::TableEra;
use crate::catalog::Base;
use crate::key::KeyRange;
use crate::scan::{EraScan, Lens, Origin, Output, Sight};
use crate::{Constraint, Error, Result, ScanColumn, ScanPlan, ScanRequest, Unknown, Versions};

impl Table {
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
        let cut = self.cut.clone().filter(|_| request.versions == Versions::Alive);
        self.plan_own(request, keys, allows_suspect, cut.map(Lens::Cut))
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

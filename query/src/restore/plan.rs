//! What a restore will write, settled before it writes anything.

use std::collections::HashSet;

use itertools::Itertools;
use mysql_async::Opts;
use rowback_engine::WORK_TABLE_PREFIX;
use rowback_engine::{Database, PointSpec, TableFilter};
use rowback_formats::{IndexKind, ObjectKind, StoredObject, TableName};
use tokio::runtime::Handle;

use super::estimate::{RestoreEstimate, TableSize};
use super::journal::{Journal, fingerprint};
use super::placement::Placement;
use super::rename::Renames;
use super::{Existing, RestoreOptions, RestoreReport, RestoredTable, gtids};
use crate::export::{self, Job};
use crate::patience::patiently;
use crate::server::Address;
use crate::target::{Occupant, Target};
use crate::{Error, ExportFormat, ExportOptions, Result, Rowback};

/// How many names a message lists.
const LISTED: usize = 10;

pub(super) struct Plan {
    pub(super) options: RestoreOptions,
    pub(super) job: Job,
    /// One for each of the job's tables.
    pub(super) tables: Vec<Placement>,
    pub(super) databases: Vec<Database>,
    pub(super) objects: Vec<StoredObject>,
    pub(super) journal: Journal,
    /// Whether the journal is that of a run for another point, whose work is of no use.
    pub(super) is_stale: bool,
    pub(super) server: Opts,
    pub(super) address: Address,
    pub(super) runtime: Handle,
    /// It holds the job's lock.
    pub(super) target: parking_lot::Mutex<Target>,
    pub(super) report: RestoreReport,
}

impl Plan {
    pub(super) fn new(rowback: Rowback, options: RestoreOptions, server: Opts) -> Result<Self> {
        check_usage(&options)?;
        let (source, runtime) = (rowback.source()?, Handle::current());
        let renames = Renames::parse(&options.renames, |name| source.stored_name(name))?;
        let RestoreOptions { tables, exclude_tables, conditions, with_programs, existing, .. } = &options;
        let what = (rowback.archive.location(), source.name(), tables, exclude_tables, conditions, &options.renames);
        let name = format!("{WORK_TABLE_PREFIX}{}", fingerprint((what, with_programs, *existing as u8)));
        let mut target = Target::connect(&server, &runtime)?;
        let earlier = Journal::find(&mut target, &name)?;
        // The latest point moves on, and a restore of it need not.
        let resumed = earlier
            .as_ref()
            .filter(|_| options.as_of == PointSpec::Latest)
            .and_then(|(_, stamp)| source.describe(*stamp).ok()?.position);
        let reading = ExportOptions {
            as_of: resumed.map_or(options.as_of.clone(), PointSpec::Position),
            tables: if tables.is_empty() { renames.patterns() } else { tables.clone() },
            exclude_tables: exclude_tables.clone(),
            conditions: conditions.clone(),
            ..ExportOptions::new(ExportFormat::Sql)
        };
        let moment = patiently(|| export::Plan::new(rowback.clone(), &reading))?;
        let own_names = moment.databases.iter().map(|database| TableName::new(&database.name, "")).collect_vec();
        let names =
            moment.tables.iter().map(|table| &table.name).chain(moment.objects.known.iter().map(|object| &object.name));
        renames.check_all_used(names.chain(&own_names))?;

        let mut notes = moment.report(0, moment.objects.notes.clone()).notes;
        let place = |table: &export::TablePlan| {
            let work = format!("{name}_{}", fingerprint(renames.apply(&table.name)));
            Placement::new(table, (&options, &renames), (work, moment.flavor), &mut notes)
        };
        let tables = moment.tables.iter().map(place).collect_vec();
        let objects = moved_objects(&moment, (&options, &renames), &mut notes);
        let databases = databases(&moment, &renames);
        let report = RestoreReport {
            target: target.label.clone(),
            point: moment.point.clone(),
            tables: Vec::new(),
            objects: objects.len() as u64,
            estimate: RestoreEstimate::default(),
            gtids: options
                .set_gtid_purged
                .then(|| gtids::plan(&rowback.source()?, moment.point.stamp, &mut target))
                .transpose()?,
            notes,
        };
        let is_stale = earlier.as_ref().is_some_and(|(_, stamp)| *stamp != moment.point.stamp);
        let home = databases.first().map(|database| database.name.clone()).unwrap_or_default();
        let (is_resumed, journal) =
            (earlier.is_some(), earlier.map_or(Journal::new(TableName::new(home, name)), |it| it.0));
        let (job, target, address) = (Job::new(moment, None), target.into(), options.target.address()?);
        let mut plan = Self {
            options,
            job,
            tables,
            databases,
            objects,
            journal,
            is_stale,
            server,
            address,
            runtime,
            target,
            report,
        };
        plan.meet_server(is_resumed && !is_stale)?;
        plan.note_what_stays()?;
        plan.count_rows()?;
        plan.estimate().map(|()| plan)
    }

    /// Another connection, for writing.
    pub(super) fn connect(&self) -> Result<Target> {
        Target::connect(&self.server, &self.runtime)?.logging(self.is_logged())
    }

    pub(super) fn is_logged(&self) -> bool {
        !(self.options.skip_binlog || self.options.set_gtid_purged)
    }

    fn estimate(&mut self) -> Result<()> {
        let size = |(table, counted): (&export::TablePlan, &RestoredTable)| -> Result<_> {
            Ok(TableSize {
                rows: counted.rows,
                archive_bytes: table.archive_bytes(),
                row_bytes: self.job.sample_row_bytes(table)?,
                secondary_indexes: table.def.indexes.iter().filter(|index| index.kind != IndexKind::Primary).count(),
            })
        };
        let sizes: Vec<_> = self.job.plan.tables.iter().zip(&self.report.tables).map(size).try_collect()?;
        self.report.estimate =
            RestoreEstimate::of(&sizes, self.connections(), self.options.writing.max_bytes_per_second);
        Ok(())
    }

    fn meet_server(&mut self, is_resumed: bool) -> Result<()> {
        let (target, options) = (self.target.get_mut(), &self.options);
        let (occupants, steps) =
            (target.occupants()?, if is_resumed { self.journal.steps(target)? } else { Vec::new() });
        let (first, mut occupied) = (TableFilter::new(&options.first, &[])?, Vec::new());
        for (table, source) in self.tables.iter_mut().zip(&self.job.plan.tables) {
            let occupant = occupants.get(&target.stored(&table.name));
            let was_whole = steps.contains(&table.step("whole"));
            table.is_placed = was_whole && occupant.is_some() && !occupants.contains_key(&target.stored(&table.work));
            table.is_first = !options.first.is_empty() && (first.matches(&source.name) || first.matches(&table.name));
            table.existing = match (occupant, options.existing) {
                (_, Existing::Replace) if was_whole => Existing::Replace,
                _ if was_whole => Existing::Refuse,
                (Some(Occupant::Table), existing @ (Existing::Replace | Existing::Merge)) => existing,
                _ => (occupied.extend(occupant.map(|_| table.name.to_string())), Existing::Refuse).1,
            };
        }
        let views = self
            .objects
            .iter()
            .filter(|it| it.kind == ObjectKind::View && !is_resumed && options.existing == Existing::Refuse);
        occupied.extend(
            views.filter(|view| occupants.contains_key(&target.stored(&view.name))).map(|view| view.name.to_string()),
        );
        self.report.notes.extend(is_resumed.then(|| {
            "it goes on where an earlier run stopped, and does not check again the tables that were in place".into()
        }));
        if let Some(twice) = self.tables.iter().map(|table| target.stored(&table.name)).duplicates().next() {
            return Err(Error::Usage(format!("two tables would both be restored as {twice}")));
        } else if !options.first.is_empty() && !self.tables.iter().any(|table| table.is_first) {
            return Err(Error::Failed("--first names no table that is being restored".into()));
        } else if !occupied.is_empty() {
            let more = occupied
                .len()
                .checked_sub(LISTED + 1)
                .map(|more| format!(" and {} more", more + 1))
                .unwrap_or_default();
            return Err(Error::Failed(format!(
                "{} already has {}{more}, so nothing was changed\n  try:   --rename to restore beside it, --merge or --replace",
                target.label,
                occupied.iter().take(LISTED).join(", ")
            )));
        }
        Ok(())
    }

    fn note_what_stays(&mut self) -> Result<()> {
        let (mut target, mut notes) = (self.target.lock(), Vec::new());
        for table in self.tables.iter().filter(|table| table.existing == Existing::Replace) {
            let referrers = super::referrers::of(&table.name, &mut target)?.into_iter().map(|referrer| referrer.table);
            let children = referrers.filter(|child| !self.replaces(child, &target)).unique().join(", ");
            notes.extend(
                (!children.is_empty())
                    .then(|| format!("rows of {children} stay, even if {} then lacks their parents", table.name)),
            );
        }
        if self.options.existing == Existing::Merge && !self.objects.is_empty() {
            notes.push("views, routines and events that the server has stay as they are".into());
        }
        self.report.notes.extend(notes);
        Ok(())
    }

    fn count_rows(&mut self) -> Result<()> {
        for (table, source) in self.tables.iter().zip(&self.job.plan.tables) {
            let action = match table.existing {
                Existing::Refuse => "create",
                Existing::Replace => "replace",
                Existing::Merge if table.def.key_columns().is_none() => {
                    return Err(Error::Failed(format!(
                        "{} has no key to merge by\n  try:   --rename or --replace",
                        table.name
                    )));
                }
                Existing::Merge => "merge",
            };
            let rows = self.job.count(source)?;
            self.report.tables.push(RestoredTable {
                source: source.name.clone(),
                name: table.name.clone(),
                action,
                rows,
            });
        }
        Ok(())
    }
}

impl Placement {
    /// The name of one of its steps in the journal.
    pub(super) fn step(&self, name: &str) -> String {
        format!("{}:{name}", fingerprint(&self.name))
    }
}

fn check_usage(options: &RestoreOptions) -> Result<()> {
    let is_partial = !options.conditions.is_empty();
    let wrong = if is_partial && options.existing == Existing::Replace {
        "--replace with --where would lose the table's other rows; use --merge"
    } else if options.set_gtid_purged
        && (is_partial || !options.renames.is_empty() || options.existing == Existing::Merge)
    {
        "a replica needs whole tables under their own names, so --set-gtid-purged takes no --where, --rename or --merge"
    } else {
        return Ok(());
    };
    Err(Error::Usage(wrong.into()))
}

fn databases(moment: &export::Plan, renames: &Renames) -> Vec<Database> {
    let mut databases = Vec::new();
    for Database { name, collation } in &moment.databases {
        let own = TableName::new(name, "");
        let tables = moment
            .tables
            .iter()
            .map(|table| &table.name)
            .filter(|table| table.database == *name)
            .pad_using(1, |_| &own);
        databases
            .extend(tables.map(|table| Database { name: renames.apply(table).database, collation: collation.clone() }));
    }
    let homes = moment
        .objects
        .known
        .iter()
        .map(|object| Database { name: renames.apply(&object.name).database, collation: None });
    databases.into_iter().chain(homes).unique_by(|database| database.name.clone()).collect()
}

/// A renamed view that reads an original table, or calls an original function, could write to it too.
fn moved_objects(
    moment: &export::Plan,
    (options, renames): (&RestoreOptions, &Renames),
    notes: &mut Vec<String>,
) -> Vec<StoredObject> {
    let has_triggers = moment.tables.iter().any(|table| renames.moves(&table.name) && !table.def.triggers.is_empty());
    let (mut objects, mut lacks_programs, mut left_out) =
        (Vec::new(), has_triggers && !options.with_programs, HashSet::new());
    for object in &moment.objects.known {
        let (moved, tables) = object.moved(&|name| renames.apply(name));
        let is_tied = tables.iter().any(|table| !renames.moves(table) || left_out.contains(table));
        let calls = |name: &TableName| object.names_used().contains(&name.table.to_lowercase());
        if !renames.moves(&object.name) {
            objects.push(object.clone());
        } else if options.with_programs || (object.kind == ObjectKind::View && !is_tied && !left_out.iter().any(calls))
        {
            objects.push(moved);
        } else {
            let why = "it uses something that is not renamed, or is left out";
            notes.extend(
                (object.kind == ObjectKind::View).then(|| format!("the view {} is left out: {why}", moved.name)),
            );
            lacks_programs = true;
            left_out.insert(object.name.clone());
        }
    }
    notes.retain(|note| !lacks_programs || !note.starts_with("events are created"));
    notes.extend(
        lacks_programs.then(|| "what is renamed gets no triggers, routines or events, unless --with-programs".into()),
    );
    objects
}

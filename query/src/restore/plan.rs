//! What a restore will write, settled before it writes anything.

use itertools::Itertools;
use mysql_async::Opts;
use rowback_engine::{Database, PointSpec, WORK_TABLE_PREFIX};
use rowback_formats::{StoredObject, TableName};
use tokio::runtime::Handle;

use super::journal::{Journal, fingerprint};
use super::objects::moved_objects;
use super::placement::Placement;
use super::rename::Renames;
use super::{Existing, RestoreAction, RestoreEstimate, RestoreOptions, RestoreReport, RestoredTable, gtids};
use crate::connection::Address;
use crate::export::{self, Job};
use crate::patience::patiently;
use crate::target::Target;
use crate::{Error, ExportFormat, ExportOptions, Result, Rowback};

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
        let name = job_name(rowback.archive.location(), source.name(), &options);
        let mut target = Target::connect(&server, &runtime)?;
        let earlier = Journal::find(&mut target, &name)?;
        // The latest point moves on, and a restore of it need not.
        let resumed = earlier
            .as_ref()
            .filter(|_| options.as_of == PointSpec::Latest)
            .and_then(|(_, stamp)| source.describe(*stamp).ok()?.position);
        let as_of = resumed.map_or(options.as_of.clone(), PointSpec::Position);
        let moment = plan_reading(&rowback, as_of, (&options, &renames))?;

        let mut notes = moment.report(0, moment.objects.notes.clone()).notes;
        let place =
            |table: &export::TablePlan| Placement::new(table, (&options, &renames), (&name, moment.flavor), &mut notes);
        let tables = moment.tables.iter().map(place).collect_vec();
        let objects = moved_objects(&moment, (&options, &renames), &mut notes);
        let leaves_out = !options.tables.is_empty() || !options.exclude_tables.is_empty() || source.has_exclusions();
        notes.extend((options.set_gtid_purged && leaves_out).then(|| {
            "the server is marked as having every transaction, also those of what is left out; as a replica it must \
             filter those tables"
                .into()
        }));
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
        plan.guard_excluded_columns()?;
        plan.guard_triggers()?;
        plan.note_what_stays()?;
        plan.count_rows()?;
        plan.report.estimate = plan.estimate()?;
        Ok(plan)
    }

    /// Another connection, for writing.
    pub(super) fn connect(&self) -> Result<Target> {
        Target::connect(&self.server, &self.runtime)?.logging(self.is_logged())
    }

    pub(super) fn is_logged(&self) -> bool {
        !(self.options.skip_binlog || self.options.set_gtid_purged)
    }

    fn count_rows(&mut self) -> Result<()> {
        for (table, source) in self.tables.iter().zip(&self.job.plan.tables) {
            let (name, action) = (table.name.clone(), table.action);
            if action == RestoreAction::Merge && table.def.key_columns().is_none() {
                return Err(Error::Failed(format!("{name} has no key to merge by\n  try:   --rename or --replace")));
            }
            let rows = self.job.count(source)?;
            self.report.tables.push(RestoredTable { source: source.name.clone(), name, action, rows });
        }
        Ok(())
    }
}

fn check_usage(options: &RestoreOptions) -> Result<()> {
    let is_partial = !options.conditions.is_empty();
    let wrong = if is_partial && options.existing == Existing::Replace {
        "--replace with --where would lose the table's other rows; use --merge"
    } else if options.set_gtid_purged && (is_partial || !options.renames.is_empty() || options.existing.merges()) {
        "a replica needs whole tables under their own names, so --set-gtid-purged takes no --where, --rename or --merge"
    } else {
        return Ok(());
    };
    Err(Error::Usage(wrong.into()))
}

/// The journal's name. The same command has the same again.
fn job_name(archive: &str, source: &str, options: &RestoreOptions) -> String {
    let RestoreOptions { tables, exclude_tables, conditions, renames, with_programs, existing, .. } = options;
    let what = (archive, source, tables, exclude_tables, conditions, renames);
    format!("{WORK_TABLE_PREFIX}{:016x}", fingerprint((what, with_programs, *existing as u8)))
}

/// A restore reads what an export as SQL would.
fn plan_reading(
    rowback: &Rowback,
    as_of: PointSpec,
    (options, renames): (&RestoreOptions, &Renames),
) -> Result<export::Plan> {
    let reading = ExportOptions {
        as_of,
        tables: if options.tables.is_empty() { renames.patterns() } else { options.tables.clone() },
        exclude_tables: options.exclude_tables.clone(),
        conditions: options.conditions.clone(),
        ..ExportOptions::new(ExportFormat::Sql)
    };
    let moment = patiently(|| export::Plan::new(rowback.clone(), &reading))?;
    let databases = moment.databases.iter().map(|database| TableName::new(&database.name, "")).collect_vec();
    let objects = moment.objects.known.iter().map(|object| &object.name);
    renames.check_all_used(moment.tables.iter().map(|table| &table.name).chain(objects).chain(&databases))?;
    Ok(moment)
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

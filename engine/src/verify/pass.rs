//! One server's turn: list the tables, compare their definitions and then their rows, and go over what DDL overtook.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rowback_formats::{TableDef, TableName};

use super::checksums::Tally;
use super::subject::{OVERTAKEN, Subject};
use super::witness::{Placed, Witness};
use super::{Comparison, Extent, OrSetback, Outcome, Pace, SchemaDifference, TableComparison, VerifyOptions, schema};
use crate::backoff::Backoff;
use crate::catalog::Base;
use crate::key::KeyRange;
use crate::server::{Chunk, Pool, Session, Throttle};
use crate::snapshot::survey::{self, SurveyedTable, unless_overtaken};
use crate::{Archive, Error, Progress, Result, Stamp, Table, Unit};

const ATTEMPTS: u32 = 6;
/// No such database, and no such table.
const ABSENT: [u16; 2] = [1049, 1146];
/// Where the server's statistics do not tell.
const USUAL_ROW_BYTES: u64 = 128;

pub(super) struct Pass<'a> {
    pub archive: &'a Archive,
    pub options: &'a VerifyOptions,
    pub witness: Witness<'a>,
    pub throttle: &'a Throttle,
    pub progress: &'a dyn Progress,
    /// Only an endless comparison has one.
    pub pace: Option<Pace>,
    /// What the differences of finished tables take.
    listed_bytes: AtomicU64,
}

/// Some keys of one table.
#[derive(Clone)]
pub(super) struct Task {
    pub table: SurveyedTable,
    pub keys: KeyRange,
    /// How its definitions differed at the last attempt.
    suspected: Vec<SchemaDifference>,
}

/// A server's definition of a table, if it has one, or why that cannot be told.
type Definition = OrSetback<Option<Arc<TableDef>>>;

/// How far an attempt has come with a table.
enum Standing {
    Settled(Option<TableComparison>),
    /// It is to be tried again, and this is the report if it never gets further.
    SetBack(TableComparison),
    Ready(TableComparison, Box<Subject>, Vec<Chunk>),
}

impl Task {
    pub(super) fn whole(table: SurveyedTable) -> Self {
        Self { table, keys: KeyRange::default(), suspected: Vec::new() }
    }
}

impl<'a> Pass<'a> {
    pub(super) fn begin(
        archive: &'a Archive,
        options: &'a VerifyOptions,
        is_replica: bool,
        throttle: &'a Throttle,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let replica = options.access.replica.as_ref().filter(|_| is_replica);
        let witness = Witness::meet(archive, options.source.as_deref(), &options.access.server, replica)?;
        Ok(Self { archive, options, witness, throttle, progress, pace: None, listed_bytes: 0.into() })
    }

    /// The tables that either side has, by name.
    pub(super) fn list(&self, notes: &mut Vec<String>) -> Result<Vec<SurveyedTable>> {
        let (source, wanted) = (self.witness.source()?, &self.options.tables);
        let mut session = self.witness.connect()?;
        let (_, listed) = self.witness.persist(&mut session, |session| survey::list(session, wanted))?;
        let archived = source.table_names(source.latest())?.into_iter().filter(|name| wanted.matches(name));
        let mut tables: BTreeMap<_, _> = archived.map(|name| (name.clone(), SurveyedTable::named(&name))).collect();
        tables.extend(listed.into_iter().map(|table| (source.stored_table_name(&table.name), table)));
        if let Some(pattern) = wanted.idle_pattern(&tables.keys().cloned().collect_vec()) {
            let remark = format!("no table matches {pattern}");
            // A follower's pattern may be for a table that is gone, yet to come, or on another shard.
            if !self.pace.is_some_and(|pace| pace.is_beside_follower) {
                return Err(Error::Input(remark));
            }
            notes.push(remark);
        }
        let excluded = tables
            .extract_if(.., |name, _| source.record().exclusions.has_table(name))
            .map(|(name, _)| name)
            .join(", ");
        if !excluded.is_empty() && !self.witness.is_replica {
            notes.push(format!("not compared, as the archive keeps them out: {excluded}"));
        }
        notes.extend(self.blind_spots(session.address()));
        Ok(tables.into_values().collect())
    }

    /// What this user's grants keep out of the comparison.
    fn blind_spots(&self, address: &str) -> impl Iterator<Item = String> {
        let server = &self.witness.server;
        let spots = [
            (server.shows_all, "SELECT", "a table that only the server has may be missed"),
            (server.shows_triggers, "TRIGGER", "triggers are not compared"),
        ];
        let spots = spots.into_iter().filter(|(is_granted, ..)| !is_granted);
        spots.map(move |(_, privilege, loss)| {
            format!("on {address} the user lacks {privilege} on some databases, so {loss}")
        })
    }

    /// A replica is judged in the light of what was found `on_source`.
    pub(super) fn compare(&self, mut tasks: Vec<Task>, on_source: Option<&Comparison>) -> Result<Comparison> {
        let (begun, connect, mut session) = (Instant::now(), || self.witness.connect(), self.witness.connect()?);
        let (mut pool, mut tables, mut start) = (Pool::new(&connect, self.archive.budget()), Vec::new(), None);
        let mut waits = Backoff::new(Duration::from_millis(50), Duration::from_secs(1));
        while start.is_none() || !tasks.is_empty() {
            let (placed, standings) = self.attempt(&mut session, &mut pool, &tasks)?;
            let (wait, mut again) = (waits.advance(), Vec::new());
            for (task, standing) in tasks.into_iter().zip(standings) {
                match standing {
                    Standing::SetBack(report) if waits.tries < ATTEMPTS => {
                        again.push(Task { suspected: report.schema, ..task })
                    }
                    Standing::SetBack(report) => tables.push(TableComparison { schema: Vec::new(), ..report }),
                    Standing::Ready(report, ..) => tables.push(report),
                    Standing::Settled(report) => tables.extend(report),
                }
            }
            self.archive.stop().sleep(if again.is_empty() { Duration::ZERO } else { wait })?;
            (tasks, start) = (again, start.or(Some(placed)));
        }
        tables.sort_by(|left, right| left.table.cmp(&right.table));
        let start = start.map(|placed| (placed.source, *placed.stamps.start()));
        let start = start.filter(|(source, stamp)| source.logs().contains(*stamp) || source.latest() == *stamp);
        let mut comparison = Comparison {
            server: session.address().into(),
            is_replica: self.witness.is_replica,
            point: start.as_ref().map(|(source, stamp)| source.describe(*stamp)).transpose()?,
            gtids: start.map(|(source, stamp)| source.gtids_at(stamp)).transpose()?.unwrap_or_default(),
            errant_gtids: self.witness.persist(&mut session, |session| self.witness.errant_gtids(session))?,
            seconds: begun.elapsed().as_secs_f64(),
            tables,
            release: (self.witness.server.flavor, self.witness.server.version / 100),
        };
        if let Some(on_source) = on_source {
            comparison.defer_to(on_source);
        }
        Ok(comparison)
    }

    fn attempt(&self, session: &mut Session, pool: &mut Pool<'_>, tasks: &[Task]) -> Result<(Placed, Vec<Standing>)> {
        let names = tasks.iter().map(|task| task.table.name.clone()).collect_vec();
        let define =
            |session: &mut Session, table: &SurveyedTable| self.witness.persist(session, |it| self.define(it, table));
        let mut define_all = |session: &mut Session| pool.map(&survey::list_named(session, &names)?, define);
        let (definitions, window) =
            self.witness.persist(session, |session| self.witness.observe(session, &mut define_all))?;
        let (placed, mut rows) = (self.witness.place(&window)?, 0);
        let examine = |(task, definition)| self.examine(task, definition, &placed, &mut rows);
        let mut standings: Vec<_> = tasks.iter().zip(definitions).map(examine).try_collect()?;
        self.progress.begin(&format!("comparing {}", session.address()), rows, Unit::Rows);
        let ready = standings.iter().filter_map(|standing| match standing {
            Standing::Ready(_, subject, chunks) => Some((&**subject, &chunks[..])),
            _ => None,
        });
        let tallies = self.sum_up(pool, &ready.collect_vec(), window.closing)?;
        for (standing, tally) in standings.iter_mut().filter(|it| matches!(it, Standing::Ready(..))).zip(tallies) {
            if let Standing::Ready(report, subject, _) = standing
                && let Err(why) = self.settle(session, subject, tally, report)?
            {
                let schema = std::mem::take(&mut report.schema);
                *standing = Standing::SetBack(TableComparison { schema, ..not_compared(&report.table, why) });
            }
        }
        Ok((placed, standings))
    }

    fn define(&self, session: &mut Session, table: &SurveyedTable) -> Result<Definition> {
        match survey::define(session, &self.witness.server, table) {
            Err(refusal) if refusal.server_code().is_some_and(|code| ABSENT.contains(&code)) => Ok(Ok(None)),
            defined => Ok(unless_overtaken(defined)?.map(Some)),
        }
    }

    /// Compares the definitions. Adds to `rows` about how many are then to be compared.
    fn examine(
        &self,
        task: &Task,
        live: Definition,
        Placed { source, stamps }: &Placed,
        rows: &mut u64,
    ) -> Result<Standing> {
        let name = &source.stored_table_name(&task.table.name);
        let look_up = |stamp: Stamp| match source.table(name, stamp) {
            Ok(table) if table.last_era().base == Base::Touched => Ok(Err("the archive has only its changes".into())),
            Ok(table) => Ok(Ok(Some(table))),
            Err(Error::NoSuchTable { .. } | Error::Input(_)) => Ok(Ok(None)),
            Err(Error::Unknown(unknown)) => Ok(Err(format!("the archive does not know it: {}", unknown.cause))),
            Err(fault) => Err(fault),
        };
        let (first, last) = (look_up(*stamps.start())?, look_up(*stamps.end())?);
        let lacks_it =
            !matches!(first, Ok(Some(_))) && (first.is_err() || live == Ok(None)) || *stamps.start() < source.horizon();
        if self.witness.is_replica && lacks_it && matches!(look_up(source.latest())?, Ok(Some(_))) {
            let cause = "the replica has yet to come to where the archive knows it";
            return Ok(Standing::Settled(Some(TableComparison::passed_over(name, Outcome::NotReached, cause))));
        }
        let (archived, live) = match (first, last, live) {
            (Ok(None), Ok(None), Ok(None)) | (Err(_), Err(_), Ok(None)) => return Ok(Standing::Settled(None)),
            (Err(why), Err(_), _) => return Ok(Standing::Settled(Some(not_compared(name, why)))),
            (_, _, Err(why)) => return Ok(Standing::SetBack(not_compared(name, why))),
            (Ok(None), Ok(None), Ok(live)) => (None, live),
            (Ok(Some(first)), Ok(Some(last)), Ok(live)) if last.continues(&first) => (Some(first), live),
            _ => return Ok(Standing::SetBack(not_compared(name, OVERTAKEN))),
        };
        let mut report = self.compare_definitions(name, archived.as_ref(), live.as_deref());
        report.live = live.filter(|_| self.options.access.replica.is_some());
        if report.schema != task.suspected && !report.schema.is_empty() {
            // Some servers show DDL a moment before they log it.
            return Ok(Standing::SetBack(TableComparison { schema: report.schema, ..not_compared(name, OVERTAKEN) }));
        }
        let Some(table) = archived.filter(|_| report.cause.is_none()) else {
            return Ok(Standing::Settled(Some(report)));
        };
        let SurveyedTable { estimated_rows, estimated_bytes, .. } = task.table;
        let row_bytes = if estimated_rows < 100 { USUAL_ROW_BYTES } else { estimated_bytes / estimated_rows };
        let subject = Subject::new(table, &*self.options.picker, row_bytes, &mut report)?;
        let (chunks, count) = subject.chunks(self.archive, &task.keys, &self.options.extent)?;
        *rows += count;
        report.scope.extend(match &self.options.extent {
            Extent::Whole => None,
            Extent::SchemaOnly => Some("the definition".into()),
            Extent::Since(_) => Some("ranges with changes".into()),
            Extent::Sample(share) => Some(format!("a sample of {:.3}%", share * 100.0).replace(".000", "")),
        });
        Ok(Standing::Ready(report, subject.into(), chunks))
    }

    fn compare_definitions(
        &self,
        name: &TableName,
        archived: Option<&Table>,
        live: Option<&TableDef>,
    ) -> TableComparison {
        let mut report = TableComparison { archived: archived.cloned(), ..TableComparison::of(name) };
        if let Some((archived, live)) = archived.zip(live) {
            let server = &self.witness.server;
            let knows_triggers = server.shows_triggers && !archived.may_hide_triggers();
            report.schema = schema::compare(archived.def(), live, knows_triggers, server.flavor);
            report.cause = (!schema::has_same_columns(archived.def(), live)).then(|| "its columns differ".into());
        } else {
            let [archive, server] = [archived.is_some(), live.is_some()].map(|has| has.then(|| "a table".to_owned()));
            report.schema = vec![SchemaDifference { part: "the table".into(), archive, server }];
            report.cause = Some("only one side has it".into());
        }
        report.suspect.extend(report.cause.as_ref().map(|_| KeyRange::default()));
        report.outcome =
            if report.schema.is_empty() && report.cause.is_none() { Outcome::Equal } else { Outcome::Different };
        report
    }

    /// Looks closer at the disputed chunks.
    fn settle(
        &self,
        session: &mut Session,
        subject: &Subject,
        tally: Tally,
        report: &mut TableComparison,
    ) -> Result<OrSetback<()>> {
        let Tally { rows, bytes, mut disputed, setback } = tally;
        if let Some(why) = setback {
            return Ok(Err(why));
        }
        // A row that the two sides put in different chunks is no difference.
        if subject.order.is_loose && !disputed.is_empty() {
            disputed = vec![(Chunk::WHOLE, rows.max(disputed.iter().map(|(_, rows)| rows).sum()))];
        }
        disputed.sort_by_key(|(chunk, _)| chunk.keys().from);
        for (chunk, rows) in &disputed {
            if self.is_full(subject, report) {
                (report.has_more, report.suspect) = (true, vec![KeyRange::default()]);
                break;
            } else if let Err(why) = self.narrow(session, subject, chunk, *rows, report)? {
                return Ok(Err(why));
            }
        }
        self.listed_bytes.fetch_add(report.differences.len() as u64 * subject.difference_bytes(), Ordering::Relaxed);
        (report.rows, report.bytes) = (rows, bytes);
        if !report.differences.is_empty() {
            report.outcome = Outcome::Different;
        }
        Ok(Ok(()))
    }

    /// Whether to list no more differences of a table. Until it has one it must be read on, or it would pass for equal.
    pub(super) fn is_full(&self, subject: &Subject, report: &TableComparison) -> bool {
        let bytes = report.differences.len() as u64 * subject.difference_bytes();
        bytes > 0 && self.listed_bytes.load(Ordering::Relaxed) + bytes >= self.archive.budget().mirror_bytes as u64 / 2
    }
}

fn not_compared(table: &TableName, cause: impl ToString) -> TableComparison {
    TableComparison::passed_over(table, Outcome::NotCompared, cause)
}

//! A few megabytes of the log, and decoding their rows on a worker.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt8Array, UInt64Array};
use bytes::Bytes;
use rowback_formats::binlog::{ChangeBuilder, Changes, RowError, RowPlan, RowsEvent, RowsKind, RowsSummary, summarize};
use rowback_formats::{TableDef, TableName};

use crate::catalog::{Cause, EraId};
use crate::files::commit_log::{Commit, Effect};
use crate::files::{FieldId, KeyedRows};
use crate::ingest::resolve::{Ahead, AheadDecoder};
use crate::key::Identity;
use crate::{Error, Ordinal, Result, Stamp};

/// About what a step takes in memory beyond its event.
const STEP_BYTES: usize = 128;

/// Where the rows of one table map go.
pub(in crate::ingest) struct Route {
    pub name: TableName,
    pub targets: Vec<Target>,
}

pub(in crate::ingest) struct Target {
    pub era: EraId,
    pub def: Arc<TableDef>,
    pub identity: Identity,
    pub plan: RowPlan,
    /// Whether the resolver takes all of its changes, so that a worker need only count them.
    pub is_mirrored: bool,
}

#[derive(Default)]
pub(in crate::ingest) struct Chunk {
    pub commits: Vec<Commit>,
    pub routes: Vec<Arc<Route>>,
    pub steps: Vec<Step>,
    pub size_bytes: usize,
}

pub(in crate::ingest) struct Step {
    /// An index into the chunk's commits.
    pub commit: u32,
    /// That of its first row.
    pub ordinal: Ordinal,
    pub action: Action,
}

pub(in crate::ingest) enum Action {
    /// A worker counts the event's rows. Of a log that was not kept, only the effect is left.
    Rows { route: u32, event: Option<RowsEvent>, effect: Effect },
    /// The SQL text of the rows that follow.
    Text(Bytes),
    /// A transaction with nothing else.
    Nothing,
}

/// A chunk whose rows are counted, and their changes.
pub(in crate::ingest) struct Decoded {
    pub chunk: Chunk,
    pub changes: Vec<(EraId, KeyedRows)>,
    /// For an era whose changes stop short, the first commit that they lack.
    pub failures: Vec<(EraId, Stamp, Cause)>,
    /// The targets whose changes are left to the resolver.
    pub unresolved: Vec<Unresolved>,
    /// By step, the events that were decoded for the resolver. Empty if it has none to take.
    pub ahead: Vec<Option<Ahead>>,
}

pub(in crate::ingest) struct Unresolved {
    pub route: usize,
    pub era: EraId,
    /// Whether some of its rows can be made whole only from the table's current ones.
    pub needs_mirror: bool,
}

impl Chunk {
    #[inline]
    pub(in crate::ingest) fn push(&mut self, commit: &Commit, ordinal: Ordinal, action: Action) {
        if self.commits.last().is_none_or(|last| last.stamp != commit.stamp) {
            self.commits.push(commit.clone());
        }
        self.size_bytes += STEP_BYTES + if let Action::Text(sql) = &action { sql.len() } else { 0 };
        self.steps.push(Step { commit: self.commits.len() as u32 - 1, ordinal, action });
    }

    pub(in crate::ingest) fn decode(mut self) -> Result<Decoded> {
        let mut steps_by_route = vec![Vec::new(); self.routes.len()];
        for step in &self.steps {
            if let Action::Rows { route, event: Some(event), .. } = &step.action {
                steps_by_route[*route as usize].push((self.commits[step.commit as usize].stamp, step.ordinal, event));
            }
        }
        let (mut changes, mut failures, mut unresolved, mut summaries) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, (route, events)) in self.routes.iter().zip(&steps_by_route).enumerate() {
            let mut counted = Vec::new();
            for target in route.targets.iter().filter(|_| !events.is_empty()) {
                let mut partial = events.iter().filter(|(.., event)| event.is_partial(&target.plan)).peekable();
                if target.is_mirrored || partial.peek().is_some() {
                    let needs_mirror = target.is_mirrored || partial.any(|(.., event)| event.kind != RowsKind::Insert);
                    unresolved.push(Unresolved { route: index, era: target.era, needs_mirror });
                    continue;
                }
                let Attempt { sound, failure } = target.decode_what_it_can(events)?;
                failures.extend(failure.map(|(stamp, cause)| (target.era, stamp, cause)));
                if let Some((rows, summaries)) = sound {
                    changes.push((target.era, rows));
                    counted = summaries;
                }
            }
            summaries.push(counted.into_iter());
        }
        let ahead = self.count_rows(summaries, &unresolved)?;
        Ok(Decoded { chunk: self, changes, failures, unresolved, ahead })
    }

    /// Fills in each step's effect. `summaries` has, by route, those of the events that are decoded already.
    fn count_rows(
        &mut self,
        mut summaries: Vec<impl Iterator<Item = RowsSummary>>,
        unresolved: &[Unresolved],
    ) -> Result<Vec<Option<Ahead>>> {
        let mut resolved: Vec<_> = self.routes.iter().map(|_| None).collect();
        for Unresolved { route, era, .. } in unresolved.iter().rev() {
            let target = self.routes[*route].targets.iter().find(|target| target.era == *era);
            resolved[*route] = target
                .map(|target| target.identity.encoder(&target.def.columns).map(|encoder| (target, encoder)))
                .transpose()?;
        }
        let (mut ahead, mut decoder) = (Vec::new(), AheadDecoder::default());
        ahead.resize_with(if unresolved.is_empty() { 0 } else { self.steps.len() }, || None);
        for (index, step) in self.steps.iter_mut().enumerate() {
            let Action::Rows { route, event: Some(event), effect } = &mut step.action else { continue };
            let mut summary = summaries[*route as usize].next();
            if let Some((target, encoder)) = &resolved[*route as usize]
                && let Some((decoded, counted)) = decoder.decode((target, encoder), event)?
            {
                (ahead[index], summary) = (Some(decoded), Some(counted));
            }
            if let Some(summary) = summary.map_or_else(|| count(event), |found| Ok(Some(found)))? {
                (effect.rows, effect.changed) = (Some(summary.rows), summary.changed);
            }
        }
        Ok(ahead)
    }
}

type Events<'a> = [(Stamp, Ordinal, &'a RowsEvent)];
type Counted = (KeyedRows, Vec<RowsSummary>);

/// The changes of some events up to the first that cannot be decoded, and what is wrong with that one.
struct Attempt {
    sound: Option<Counted>,
    failure: Option<(Stamp, Cause)>,
}

impl Target {
    fn decode_what_it_can(&self, events: &Events<'_>) -> Result<Attempt> {
        let mut first_fault = match self.decode(events)? {
            Ok(changes) => return Ok(Attempt { sound: Some(changes), failure: None }),
            Err(error) => (0, error),
        };
        // Some faults show only when a whole column is checked, so the event is looked for afresh.
        for (index, event) in events.chunks(1).enumerate() {
            if let Err(error) = self.decode(event)? {
                first_fault = (index, error);
                break;
            }
        }
        let sound = self.decode(&events[..first_fault.0])?.ok().filter(|(rows, _)| rows.len() > 0);
        Ok(Attempt { sound, failure: Some((events[first_fault.0].0, cause_of(first_fault.1)?)) })
    }

    fn decode(&self, events: &Events<'_>) -> Result<Result<Counted, RowError>> {
        let mut builder =
            ChangeBuilder::sized_for(&self.def, events.iter().map(|(.., event)| event.size_bytes()).sum());
        let (mut stamps, mut ordinals, mut summaries) = (Vec::new(), Vec::new(), Vec::with_capacity(events.len()));
        for (stamp, ordinal, event) in events {
            match builder.append(&self.plan, event) {
                Ok(summary) => summaries.push(summary),
                Err(error) => return Ok(Err(error)),
            }
            stamps.resize(builder.len(), stamp.0);
            ordinals.resize(builder.len(), ordinal.0);
        }
        let changes = match builder.finish() {
            Ok(changes) => changes,
            Err(error) => return Ok(Err(error)),
        };
        ordinals.iter_mut().zip(&changes.row_numbers).for_each(|(ordinal, row)| *ordinal += u64::from(*row));
        Ok(Ok((run_rows(&self.def, &self.identity, changes, stamps, ordinals)?, summaries)))
    }
}

/// Changes, with the columns that a run has.
pub(in crate::ingest) fn run_rows(
    def: &TableDef,
    identity: &Identity,
    changes: Changes,
    stamps: Vec<u64>,
    ordinals: Vec<u64>,
) -> Result<KeyedRows> {
    let columns = &def.columns;
    let mut rows = KeyedRows::new(identity.keys(columns, &changes.values)?, columns, changes.values);
    let operations = UInt8Array::from_iter_values(changes.operations.iter().map(|operation| *operation as u8));
    rows.fields.extend([
        (FieldId::STAMP, Arc::new(UInt64Array::from(stamps)) as ArrayRef),
        (FieldId::ORDINAL, Arc::new(UInt64Array::from(ordinals))),
        (FieldId::OPERATION, Arc::new(operations)),
        (FieldId::CHANGED, Arc::new(changes.changed)),
    ]);
    let old_values = columns.iter().zip(changes.old_values);
    rows.fields.extend(old_values.filter_map(|(column, old)| Some((FieldId::old_value(column.id), old?))));
    Ok(rows)
}

/// A corrupt event condemns its file, and any other fault only its table.
pub(in crate::ingest) fn cause_of(error: RowError) -> Result<Cause> {
    match error {
        RowError::Corrupt { .. } => Err(Error::Input(error.to_string())),
        error => Ok(Cause::Undecodable(error.to_string())),
    }
}

/// `None` if the table map alone does not tell where rows end.
fn count(event: &RowsEvent) -> Result<Option<RowsSummary>> {
    summarize(event).map(Some).or_else(|error| cause_of(error).map(|_| None))
}

//! A few megabytes of the log, and decoding their rows on a worker.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt8Array, UInt64Array};
use bytes::Bytes;
use rowback_formats::binlog::{ChangeBuilder, RowError, RowPlan, RowsEvent, RowsKind, RowsSummary, summarize};
use rowback_formats::{TableDef, TableName};

use crate::catalog::{Cause, EraId};
use crate::files::commit_log::{Commit, Effect};
use crate::files::{FieldId, KeyedRows};
use crate::key::Identity;
use crate::{Error, Ordinal, Result, Stamp};

/// Where the rows of one table map go.
pub(super) struct Route {
    pub name: TableName,
    pub targets: Vec<Target>,
}

pub(super) struct Target {
    pub era: EraId,
    pub def: Arc<TableDef>,
    pub identity: Identity,
    pub plan: RowPlan,
}

#[derive(Default)]
pub(super) struct Chunk {
    pub commits: Vec<Commit>,
    pub routes: Vec<Arc<Route>>,
    pub steps: Vec<Step>,
    pub size_bytes: usize,
}

pub(super) struct Step {
    /// An index into the chunk's commits.
    pub commit: u32,
    /// That of its first row.
    pub ordinal: Ordinal,
    pub action: Action,
}

pub(super) enum Action {
    Rows {
        route: u32,
        event: RowsEvent,
    },
    /// What [`Action::Rows`] becomes once it is decoded, and all that is left of a log that was not kept.
    Counted {
        route: u32,
        effect: Effect,
    },
    /// The SQL text of the rows that follow.
    Text(Bytes),
    /// A transaction with nothing else.
    Nothing,
}

/// A chunk whose rows are counted, and their changes.
pub(super) struct Decoded {
    pub chunk: Chunk,
    pub changes: Vec<(EraId, KeyedRows)>,
    /// For an era whose changes stop short, the first commit that they lack.
    pub failures: Vec<(EraId, Stamp, Cause)>,
}

impl Chunk {
    pub(super) fn decode(mut self) -> Result<Decoded> {
        let mut steps_by_route = vec![Vec::new(); self.routes.len()];
        for step in &self.steps {
            if let Action::Rows { route, event } = &step.action {
                steps_by_route[*route as usize].push((self.commits[step.commit as usize].stamp, step.ordinal, event));
            }
        }
        let (mut changes, mut failures, mut summaries) = (Vec::new(), Vec::new(), Vec::new());
        for (route, events) in self.routes.iter().zip(&steps_by_route) {
            let mut counted = Vec::new();
            for target in route.targets.iter().filter(|_| !events.is_empty()) {
                let (decoded, failure) = target.decode_what_it_can(events)?;
                failures.extend(failure.map(|(stamp, cause)| (target.era, stamp, cause)));
                if let Some((rows, summaries)) = decoded {
                    changes.push((target.era, rows));
                    counted = summaries;
                }
            }
            summaries.push(counted.into_iter());
        }
        for step in &mut self.steps {
            if let Action::Rows { route, event } = &step.action {
                let summary =
                    summaries[*route as usize].next().map_or_else(|| count(event), |summary| Ok(Some(summary)))?;
                step.action = Action::Counted { route: *route, effect: effect(event, summary) };
            }
        }
        Ok(Decoded { chunk: self, changes, failures })
    }
}

type Events<'a> = [(Stamp, Ordinal, &'a RowsEvent)];
type Changes = (KeyedRows, Vec<RowsSummary>);

impl Target {
    /// The changes of the events up to the first that cannot be decoded, and what is wrong with that one.
    fn decode_what_it_can(&self, events: &Events<'_>) -> Result<(Option<Changes>, Option<(Stamp, Cause)>)> {
        let whole_error = match self.decode(events)? {
            Ok(changes) => return Ok((Some(changes), None)),
            Err(error) => error,
        };
        // Some faults show only when a whole column is checked, so the event is looked for afresh.
        let mut first_fault = (0, whole_error);
        for (index, event) in events.chunks(1).enumerate() {
            if let Err(error) = self.decode(event)? {
                first_fault = (index, error);
                break;
            }
        }
        let cause = match first_fault.1 {
            error @ RowError::Corrupt { .. } => return Err(Error::Input(error.to_string())),
            RowError::PartialImage => Cause::PartialImage,
            error => Cause::Undecodable(error.to_string()),
        };
        let sound = self.decode(&events[..first_fault.0])?.ok().filter(|(rows, _)| rows.len() > 0);
        Ok((sound, Some((events[first_fault.0].0, cause))))
    }

    fn decode(&self, events: &Events<'_>) -> Result<Result<Changes, RowError>> {
        let mut builder = ChangeBuilder::new(&self.def);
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
        let columns = &self.def.columns;
        let mut rows = KeyedRows::new(self.identity.keys(columns, &changes.values)?, columns, changes.values);
        let operations = UInt8Array::from_iter_values(changes.operations.iter().map(|operation| *operation as u8));
        rows.fields.extend([
            (FieldId::STAMP, Arc::new(UInt64Array::from(stamps)) as ArrayRef),
            (FieldId::ORDINAL, Arc::new(UInt64Array::from(ordinals))),
            (FieldId::OPERATION, Arc::new(operations)),
            (FieldId::CHANGED, Arc::new(changes.changed)),
        ]);
        let old_values = columns.iter().zip(changes.old_values);
        rows.fields.extend(old_values.filter_map(|(column, old)| Some((FieldId::old_value(column.id), old?))));
        Ok(Ok((rows, summaries)))
    }
}

/// `None` if the table map alone does not tell where rows end.
fn count(event: &RowsEvent) -> Result<Option<RowsSummary>> {
    match summarize(event) {
        Err(error @ RowError::Corrupt { .. }) => Err(Error::Input(error.to_string())),
        summary => Ok(summary.ok()),
    }
}

fn effect(event: &RowsEvent, summary: Option<RowsSummary>) -> Effect {
    Effect {
        kind: event.kind.into(),
        rows: summary.as_ref().map(|summary| summary.rows),
        changed: summary.map(|summary| summary.changed).unwrap_or_default(),
        may_cascade: event.kind != RowsKind::Insert && event.may_cascade_unlogged(),
    }
}

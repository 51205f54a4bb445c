//! Changed rows by table and by time.

use std::collections::BTreeMap;

use rowback_formats::TableName;
use serde::Serialize;

use super::Search;
use crate::Result;

/// How many rows changed when.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// When the first step begins, in microseconds since the epoch.
    pub from_micros: i64,
    /// How long each is.
    pub step_micros: i64,
    /// The times of the first and the last statement, as they are told to people. Empty if there is none.
    pub ends: Vec<String>,
    /// By name.
    pub tables: Vec<TableTimeline>,
    /// What the search could not see.
    pub notes: Vec<String>,
}

/// One table's line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableTimeline {
    /// As it was when it was changed.
    pub name: TableName,
    /// For each step.
    pub rows: Vec<u64>,
    /// The steps that have DDL or DML as text, which count no rows.
    pub marked_steps: Vec<usize>,
    /// The ID of the statement that changed the most rows.
    pub largest_id: Option<String>,
    /// How many that was.
    pub largest_rows: u64,
}

impl Timeline {
    pub(super) fn of(search: &Search, steps: usize) -> Result<Self> {
        let (mut ends, steps) = (None, steps.max(1));
        let notes = search.visit(|found| {
            if found.is_picked() {
                let time = found.logged.time_micros();
                let [first, last] = ends.unwrap_or([time; 2]);
                ends = Some([time.min(first), time.max(last)]);
            }
            Ok(())
        })?;
        let [from_micros, last] = ends.unwrap_or_default();
        let (step_micros, mut tables) = ((last - from_micros) / steps as i64 + 1, BTreeMap::new());
        search.visit(|found| {
            let step = ((found.logged.time_micros() - from_micros) / step_micros) as usize;
            for derived in found.shown() {
                let own = (found.logged.table(), found.logged.rows());
                let (Some(name), rows) = derived.map_or(own, |it| (Some(&it.table), Some(it.rows))) else { continue };
                let line = tables.entry(name.clone()).or_insert_with(|| TableTimeline {
                    name: name.clone(),
                    rows: vec![0; steps],
                    marked_steps: Vec::new(),
                    largest_id: None,
                    largest_rows: 0,
                });
                line.rows[step.min(steps - 1)] += rows.unwrap_or(0);
                line.marked_steps.extend((rows.is_none() && line.marked_steps.last() != Some(&step)).then_some(step));
                if rows > Some(line.largest_rows) || line.largest_id.is_none() {
                    (line.largest_id, line.largest_rows) =
                        (found.logged.id().map(|id| id.to_string()), rows.unwrap_or(0));
                }
            }
            Ok(())
        })?;
        let point = search.source.describe(search.source.latest())?;
        let ends = ends.into_iter().flatten().map(|micros| point.tell(micros)).collect();
        Ok(Self { from_micros, step_micros, ends, tables: tables.into_values().collect(), notes })
    }
}

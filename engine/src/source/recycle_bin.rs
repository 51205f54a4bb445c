//! The recycle bin: the eras that DROP or TRUNCATE closed.

use itertools::Itertools;
use rowback_formats::TableName;
use serde::Serialize;

use super::{Point, PointSpec, Source};
use crate::catalog::{Cause, Era, EraId, is_retired_name_of, stems_of_helper};
use crate::{Error, Result, Stamp, WORK_TABLE_PREFIX};

/// A table as it was when it lost its rows.
#[derive(Clone, Debug, Serialize)]
pub struct LostTable {
    /// Its name and the position of the statement, which no other entry has.
    pub entry: String,
    pub name: TableName,
    /// `drop` or `truncate`.
    pub operation: &'static str,
    pub lost_at: Point,
    /// `None` if its rows are not known.
    pub rows: Option<u64>,
    #[serde(skip)]
    pub(crate) era: EraId,
}

impl Source {
    /// Oldest first. What an online schema change leaves behind is part of its table's history, and is not listed.
    pub fn recycle_bin(&self) -> Result<Vec<LostTable>> {
        self.lost_tables(|_| true)?.into_iter().map(|lost| self.with_rows(lost)).collect()
    }

    /// By a table's name, or by its entry where several have that name.
    pub fn lost_table(&self, text: &str) -> Result<LostTable> {
        let stored = self.stored_name(text);
        let mut found = self.lost_tables(|name| stored.starts_with(&name.to_string()))?;
        found.retain(|lost| lost.entry == text || lost.name.to_string() == stored);
        match found.into_iter().at_most_one() {
            Ok(Some(lost)) => self.with_rows(lost),
            Ok(None) => Err(Error::Input(format!("the recycle bin has no {text}\n  try:   rowback bin list"))),
            Err(several) => {
                let entries = several.map(|lost| format!("\n  {}  {} at {}", lost.entry, lost.operation, lost.lost_at));
                Err(Error::Usage(format!("{text} was lost more than once; name one entry:{}", entries.format(""))))
            }
        }
    }

    fn lost_tables(&self, is_wanted: impl Fn(&TableName) -> bool) -> Result<Vec<LostTable>> {
        let eras = self.index().eras(self.record().id)?;
        let is_lost =
            |era: &&Era| era.loses_rows() && era.end_stamp() > self.horizon() && !era.has_halt(&Cause::Purged);
        let mut lost = Vec::new();
        for era in eras.iter().filter(is_lost).filter(|era| is_wanted(&era.last_shape().name)) {
            let (name, stamp) = (era.last_shape().name.clone(), era.end_stamp());
            if name.table.starts_with(WORK_TABLE_PREFIX) || self.is_left_by_a_tool(era)? {
                continue;
            }
            let operation = if era.dropped_at().is_some() { "drop" } else { "truncate" };
            let (entry, lost_at) = (format!("{name}@{}", self.record().place(stamp)), self.describe(stamp)?);
            lost.push(LostTable { entry, name, operation, lost_at, rows: None, era: era.id });
        }
        lost.sort_by(|left, right| (left.lost_at.stamp, &left.name).cmp(&(right.lost_at.stamp, &right.name)));
        Ok(lost)
    }

    /// People too call tables `_t_old` and `_t_new`, so there only a swap tells.
    fn is_left_by_a_tool(&self, era: &Era) -> Result<bool> {
        let name = &era.last_shape().name;
        let bearers = stems_of_helper(name).into_iter().map(|stem| self.index().eras_named(self.record().id, &stem));
        let has_stem = bearers.process_results(|mut bearers| bearers.any(|eras| !eras.is_empty()))?;
        let is_swap = |(stamp, from, to)| is_retired_name_of(to, from) && self.definition(from, stamp).is_ok();
        let is_ambiguous = name.table.ends_with("_old") || name.table.ends_with("_new");
        Ok(has_stem && (!is_ambiguous || era.renames().any(is_swap)))
    }

    fn with_rows(&self, lost: LostTable) -> Result<LostTable> {
        let rows = match self.table(&lost.name, lost.last_stamp()).and_then(|table| table.count()) {
            Err(Error::Unknown(_) | Error::NoSuchTable { .. }) => None,
            rows => Some(rows?),
        };
        Ok(LostTable { rows, ..lost })
    }
}

impl LostTable {
    /// The last point at which it had its rows.
    pub fn last_point(&self) -> Option<PointSpec> {
        Some(PointSpec::Before(Box::new(PointSpec::Position(self.lost_at.position.clone()?))))
    }

    fn last_stamp(&self) -> Stamp {
        self.lost_at.stamp.previous()
    }
}

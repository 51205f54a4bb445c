//! `ALTER TABLE`: a new shape for an era, or a new era.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::ddl::{Alter, Altered, Context, Conversion, PartitionRows, RowEffect};
use rowback_formats::{Collation, ColumnId, TableDef, TableName};

use super::{Ddl, RowWork};
use crate::catalog::{Base, Ending, Era, EraId, Shape};
use crate::key::Identity;
use crate::{Ordinal, Result};

impl Ddl<'_> {
    /// An `ALTER TABLE` that names a second table. The rows of either may be wanted where the other's history is
    /// settled already.
    pub(super) fn alter_with(&mut self, name: &TableName, other: &TableName, alter: &Alter) -> Result<Option<RowWork>> {
        self.target(name)?;
        let partner = self.target(other)?;
        match alter.conversion {
            Some(Conversion::ToTable) => return self.make_table_of_partition(name, other, alter),
            Some(Conversion::ToPartition) => {
                let giver = self.timeline.exact_before(other, self.stamp);
                self.alter_table(name, alter)?;
                self.drop_table(other)?;
                return Ok(Some(RowWork::Move {
                    giver,
                    from: other.clone(),
                    to: name.clone(),
                    rows: PartitionRows::all(),
                }));
            }
            None => {}
        }
        let def = self.timeline.definition(name, self.stamp.previous());
        let (collation, context) = self.defaults(&name.database);
        if let Some(Ok(Altered { rows: RowEffect::Exchanged(rows), .. })) =
            def.map(|def| alter.apply(name, def, &collation, &context))
        {
            return Ok(Some(RowWork::Exchange { partitioned: name.clone(), other: other.clone(), rows }));
        }
        let cause = self.cause(format!("it moves rows that are not known between {name} and {other}"));
        partner.into_iter().for_each(|era| self.timeline.halt(era, self.stamp, cause.clone()));
        self.alter_table(name, alter)
    }

    fn make_table_of_partition(
        &mut self,
        name: &TableName,
        other: &TableName,
        alter: &Alter,
    ) -> Result<Option<RowWork>> {
        let def = self.timeline.definition(name, self.stamp.previous()).map(|def| def.like());
        let (Some(RowWork::Remove { rows, .. }), Some(mut def)) = (self.alter_table(name, alter)?, def) else {
            let cause = self.cause(format!("it was a partition of {name}, whose rows are not known"));
            return self.begin_table(other, Err(cause)).map(|()| None);
        };
        def.partitioning = None;
        self.begin_table(other, Ok(def))?;
        let giver = self.timeline.exact_before(name, self.stamp);
        Ok(Some(RowWork::Move { giver, from: name.clone(), to: other.clone(), rows }))
    }

    pub(super) fn alter_table(&mut self, name: &TableName, alter: &Alter) -> Result<Option<RowWork>> {
        let Some((era, old)) = self.target(name)?.and_then(|era| Some((era, self.definition(era)?))) else {
            return Ok(None);
        };
        let (collation, context) = self.defaults(&name.database);
        match alter.apply(name, &old, &collation, &context) {
            Ok(Altered { def, rows, unknown_columns }) => {
                self.note_loose_keys(name, alter, [&old, &def]);
                // A later ALTER may have changed the values that an earlier one filled in.
                if rows != RowEffect::Kept || unknown_columns.iter().any(|id| old.column(*id).is_some()) {
                    self.timeline.unseen_fills.remove(&era);
                }
                let fills = fills_in_unknown_zone((name, alter, &old), (&collation, &context), &unknown_columns);
                if !fills.is_empty() {
                    self.timeline.unseen_fills.entry(era).or_default().columns.extend(fills);
                }
                let def = Arc::new(def);
                let work = self.change_definition(era, &def, rows, unknown_columns)?;
                self.follow_renamed_columns(name, &old, &def).map(|()| work)
            }
            Err(error) => {
                self.timeline.lose(era, self.stamp, self.cause(error));
                Ok(None)
            }
        }
    }

    fn follow_renamed_columns(&mut self, name: &TableName, old: &TableDef, new: &TableDef) -> Result<()> {
        if !new.renames_columns_of(old) {
            return Ok(());
        }
        self.edit_references_to(name, |foreign_key| foreign_key.follow_renamed_columns(old, new))
    }

    fn change_definition(
        &mut self,
        id: EraId,
        def: &Arc<TableDef>,
        rows: RowEffect,
        untold: Vec<ColumnId>,
    ) -> Result<Option<RowWork>> {
        let era = &self.timeline.draft[id];
        let shape = Shape { from: self.stamp, name: era.last_shape().name.clone(), def: Some(def.clone()) };
        let files = self.timeline.draft.files(id)?;
        let never_had_rows = files.tiles.is_empty() && files.runs.is_empty() && !era.is_halted_at(self.stamp);
        // A table that is still empty, such as a shadow table, may be given any key.
        let rows =
            if never_had_rows && matches!(rows, RowEffect::Unidentified(_)) { RowEffect::Converted } else { rows };
        let untold = untold.into_iter().filter(|_| !never_had_rows);
        let unknown_columns = era.unknown_columns.iter().copied().chain(untold).unique().collect_vec();
        let identity = Identity::of(def, &unknown_columns, &era.inexact_columns);
        let obstacle = match &rows {
            RowEffect::Unknown(cause) | RowEffect::Unidentified(cause) => Some(self.cause(cause)),
            _ if identity.columns().iter().any(|column| unknown_columns.contains(column)) => {
                Some(self.cause("rows without a key get values that the log does not tell"))
            }
            _ => None,
        };
        let is_halted = obstacle.is_some() || era.is_halted_at(self.stamp);
        if is_halted || (rows != RowEffect::Converted && identity == era.identity) {
            obstacle.into_iter().for_each(|cause| self.timeline.halt(id, self.stamp, cause));
            if !is_halted {
                self.timeline.draft[id].unknown_columns = unknown_columns;
            }
            self.timeline.reshape(id, shape);
            return Ok(if let RowEffect::Removed(rows) = rows {
                Some(RowWork::Remove { era: id, rows })
            } else {
                None
            });
        }
        let (inexact_columns, doubts) = (era.inexact_columns.clone(), era.doubts_carried_past(self.stamp));
        let next = Era {
            base: Base::Derived,
            identity,
            unknown_columns,
            inexact_columns,
            doubts,
            ..Era::new(id, self.stamp, shape.name, shape.def)
        };
        Ok(self
            .timeline
            .succeed(id, next, Ordinal::BASE, Ending::Rewritten)?
            .map(|to| RowWork::Rewrite { from: id, to }))
    }
}

/// Those of the `unknown` columns that are new, and whose fill any one time zone would have settled.
fn fills_in_unknown_zone(
    (name, alter, old): (&TableName, &Alter, &TableDef),
    (collation, context): (&Collation, &Context),
    unknown: &[ColumnId],
) -> Vec<ColumnId> {
    let in_utc = Context { time_zone: Some("+00:00".into()), ..context.clone() };
    let altered = (!unknown.is_empty()).then(|| alter.apply(name, old, collation, &in_utc).ok()).flatten();
    let is_settled = |id: &ColumnId| altered.as_ref().is_some_and(|altered| !altered.unknown_columns.contains(id));
    unknown.iter().copied().filter(|id| old.column(*id).is_none() && is_settled(id)).collect()
}

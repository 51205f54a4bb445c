//! The rows that foreign keys changed under a statement, which only the tables' histories show.

use std::collections::{BTreeSet, HashMap};

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::UInt64Type;
use itertools::Itertools;
use rowback_engine::{Archive, Cascade, Error as EngineError, LogRange, Logged, Ordinal, ScanColumn, ScanRequest};
use rowback_engine::{Source, Stamp, StatementKind, Table, Versions};
use rowback_formats::TableName;

use super::Place;
use crate::Result;

/// The foreign keys that act, by their parents.
pub(crate) struct Cascades(HashMap<TableName, Vec<Cascade>>);

#[derive(Clone, Debug)]
pub(crate) struct Derived {
    pub(crate) table: TableName,
    pub(crate) kind: StatementKind,
    pub(crate) rows: u64,
    pub(crate) columns: Vec<String>,
}

/// How many versions a statement closed in one table, and how many it opened.
type Counts = [i64; 2];

impl Cascades {
    pub(super) fn of(source: &Source, range: &LogRange) -> Result<Self> {
        Ok(Self(source.cascades(range.after..=range.until)?.into_iter().into_group_map_by(|it| it.key.parent.clone())))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys along which a statement's effect may have spread.
    pub(crate) fn reach(&self, logged: &Logged<'_>) -> Result<Vec<&Cascade>> {
        let keys_to =
            |parent| self.0.get(parent).into_iter().flatten().filter(|it| it.stamps.contains(&logged.stamp()));
        let mut reached = Vec::new();
        for cascade in logged.table().filter(|_| logged.may_cascade()).into_iter().flat_map(keys_to) {
            let acts = match logged.kind() {
                StatementKind::Delete => cascade.key.on_delete.acts(),
                _ => cascade.key.on_update.acts() && logged.changes(|def| cascade.key.referenced(def))?,
            };
            reached.extend(acts.then_some(cascade));
        }
        let mut next = 0;
        while let Some(from) = reached.get(next) {
            let further = keys_to(&from.child).filter(|it| !reached.contains(it)).collect_vec();
            reached.extend(further);
            next += 1;
        }
        Ok(reached)
    }

    /// By statement. A table whose history is not known gets a note.
    pub(super) fn derive(
        &self,
        (archive, source): (&Archive, &Source),
        range: &LogRange,
        notes: &mut Vec<String>,
    ) -> Result<HashMap<Place, Vec<Derived>>> {
        let mut reached = HashMap::<&TableName, (HashMap<Place, Counts>, BTreeSet<&String>)>::new();
        source.visit_statements(range, |logged| {
            let place = (logged.stamp(), logged.number());
            for cascade in self.reach(logged)? {
                let (counts, columns) = reached.entry(&cascade.child).or_default();
                counts.entry(place).or_default();
                columns.extend(&cascade.columns);
            }
            Ok::<_, crate::Error>(())
        })?;
        if reached.is_empty() {
            return Ok(HashMap::new());
        }
        // A history has the rows that the statement logged too.
        source.visit_statements(range, |logged| {
            let counts =
                logged.table().and_then(|table| reached.get_mut(table)?.0.get_mut(&(logged.stamp(), logged.number())));
            if let (Some([closed, opened]), Some(rows)) = (counts, logged.rows()) {
                *closed -= if logged.kind() == StatementKind::Insert { 0 } else { rows.cast_signed() };
                *opened -= if logged.kind() == StatementKind::Delete { 0 } else { rows.cast_signed() };
            }
            Ok::<_, crate::Error>(())
        })?;
        let mut derived = HashMap::<_, Vec<_>>::new();
        for (name, (mut counts, columns)) in reached.into_iter().sorted_by_key(|(name, _)| *name) {
            let Some((first, last)) = counts.keys().map(|(stamp, _)| *stamp).minmax().into_option() else { continue };
            let tables = source.bearers(name, Stamp(first.0 - 1), first..=last);
            match tables.and_then(|tables| tables.iter().try_for_each(|table| count(archive, table, &mut counts))) {
                Err(EngineError::Unknown(why)) => {
                    notes.push(format!("cascades into {name} are not shown: {}", why.cause))
                }
                outcome => outcome?,
            }
            for (place, [closed, opened]) in counts {
                let kinds =
                    [(StatementKind::Update, opened, Some(&columns)), (StatementKind::Delete, closed - opened, None)];
                let each =
                    kinds.into_iter().filter(|(_, rows, _)| *rows > 0 && opened >= 0).map(|(kind, rows, columns)| {
                        let columns = columns.into_iter().flatten().map(|name| name.to_string()).collect();
                        Derived { table: name.clone(), kind, rows: rows.cast_unsigned(), columns }
                    });
                each.for_each(|one| derived.entry(place).or_default().push(one));
            }
        }
        Ok(derived)
    }
}

fn count(archive: &Archive, table: &Table, counts: &mut HashMap<Place, Counts>) -> rowback_engine::Result<()> {
    use ScanColumn::{From, FromOrdinal, To, ToOrdinal};
    let request = ScanRequest {
        versions: Versions::Changed,
        columns: vec![To, ToOrdinal, From, FromOrdinal],
        ..Default::default()
    };
    for unit in table.plan(&request)?.units {
        for batch in archive.read(&unit, None) {
            for (side, bounds) in batch?.columns().chunks(2).enumerate() {
                let [stamps, ordinals] = [0, 1].map(|part| bounds[part].as_primitive::<UInt64Type>().values());
                for (stamp, ordinal) in stamps.iter().zip(ordinals) {
                    counts.entry((Stamp(*stamp), Ordinal(*ordinal).statement())).and_modify(|count| count[side] += 1);
                }
            }
        }
    }
    Ok(())
}

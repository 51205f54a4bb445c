//! Carrying the views, routines and events of a base back to the last statement that changed each.

use itertools::Itertools;
use rowback_formats::ddl::Statement as Parsed;
use rowback_formats::{ObjectChange, StoredObject, TableName};

use crate::Stamp;
use crate::catalog::{ObjectRecord, Record};
use crate::ingest::draft::Draft;

/// Each with the stamp from which it is known to have been as it is.
pub(super) struct Objects(Vec<(Stamp, Box<StoredObject>)>);

impl Objects {
    pub(super) fn of(draft: &Draft, based_at: Option<Stamp>, floor: Stamp) -> Self {
        let records = draft.objects.iter().filter(|record| record.is_base && Some(record.stamp) == based_at);
        let created = records.flat_map(|record| &record.changes).filter_map(|change| match change {
            ObjectChange::Create { object, .. } => Some((floor, object.clone())),
            _ => None,
        });
        Self(created.collect())
    }

    pub(super) fn take(&mut self, statement: &Parsed, stamp: Stamp) {
        let is_named = |name: &TableName, other: &TableName| name.to_lowercase() == other.to_lowercase();
        let touches = |name: &TableName| match statement {
            Parsed::Objects(changes) => changes.iter().any(|change| match change {
                ObjectChange::Create { object, .. } | ObjectChange::Amend { clauses: object } => {
                    is_named(name, &object.name)
                }
                ObjectChange::Rename { to: other, .. } | ObjectChange::Drop { name: other, .. } => {
                    is_named(name, other)
                }
                ObjectChange::Clear { database, .. } => name.database == *database,
            }),
            Parsed::RenameTables(pairs) => pairs.iter().any(|(_, to)| is_named(name, to)),
            Parsed::Unrecognized => true,
            _ => false,
        };
        self.0.iter_mut().filter(|(_, it)| touches(&it.name)).for_each(|(since, _)| *since = stamp.max(*since));
    }

    pub(super) fn store(&self, draft: &mut Draft) {
        let created = |(since, object): &(Stamp, Box<StoredObject>)| {
            (*since, ObjectChange::Create { object: object.clone(), if_not_exists: true })
        };
        for (stamp, changes) in self.0.iter().map(created).into_group_map() {
            let record = ObjectRecord { stamp, is_base: true, changes };
            if !draft.objects.contains(&record) {
                draft.add(Record::Objects(record));
            }
        }
    }
}

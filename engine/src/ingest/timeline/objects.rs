//! Views, routines and events, as a walk meets them.

use rowback_formats::{ObjectChange, ObjectKind, TableName};

use super::Timeline;
use crate::Stamp;
use crate::catalog::{ObjectRecord, Objects, Record};

impl Timeline {
    pub(in crate::ingest) fn is_view(&self, name: &TableName, stamp: Stamp) -> bool {
        Objects::at(stamp.previous(), &self.draft.objects, &self.draft.source).get(ObjectKind::View, name).is_some()
    }

    /// Keeps no text of an object that is not wanted. A statement outdates any earlier one, and a base leaves that alone.
    pub(in crate::ingest) fn note_objects(&mut self, mut record: ObjectRecord) {
        record.changes.retain(|change| match change {
            _ if !record.is_base => true,
            ObjectChange::Create { object, .. } => self.wanted.takes_object(object.kind, &object.name),
            ObjectChange::Drop { kind, name } => self.wanted.takes_object(*kind, name),
            ObjectChange::Clear { database, .. } => self.wanted.matches(&TableName::new(database, "")),
            ObjectChange::Amend { .. } | ObjectChange::Rename { .. } => true,
        });
        for change in &mut record.changes {
            if let ObjectChange::Create { object, .. } | ObjectChange::Amend { clauses: object } = change
                && !self.wanted.takes_object(object.kind, &object.name)
            {
                *change = ObjectChange::Drop { kind: object.kind, name: object.name.clone() };
            }
        }
        let place = |record: &ObjectRecord| (record.stamp, record.is_base);
        let records = &mut self.draft.objects;
        let end = records.partition_point(|other| place(other) <= place(&record));
        let mut alongside = records[..end].iter().rev().take_while(|other| place(other) == place(&record));
        // A statement that is read again may be read with other settings, and must still count once.
        if !record.changes.is_empty() && !alongside.any(|other| !record.is_base || *other == record) {
            records.insert(end, record.clone());
            self.draft.add(Record::Objects(record));
        }
    }
}

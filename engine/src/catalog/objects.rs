//! Views, routines and events. What is stored is each change to them, so logs and bases can come in any order.

use std::collections::BTreeMap;

use rowback_formats::{ObjectChange, ObjectKind, StoredObject, TableName};
use serde::{Deserialize, Serialize};

use super::SourceRecord;
use crate::Stamp;

/// What one statement did, or what one dump or snapshot showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ObjectRecord {
    pub stamp: Stamp,
    /// A base comes after the statement at its stamp.
    pub is_base: bool,
    pub changes: Vec<ObjectChange>,
}

/// The stored objects at one stamp.
pub(crate) struct Objects<'a> {
    source: &'a SourceRecord,
    /// Each with the stamp of its definition.
    by_name: BTreeMap<(ObjectKind, TableName), (StoredObject, Stamp)>,
}

impl<'a> Objects<'a> {
    /// `records` are in order.
    pub(crate) fn at(stamp: Stamp, records: &[ObjectRecord], source: &'a SourceRecord) -> Self {
        let mut objects = Self { source, by_name: BTreeMap::new() };
        for record in records.iter().take_while(|record| record.stamp <= stamp) {
            record.changes.iter().for_each(|change| objects.apply(change, record.stamp));
        }
        objects
    }

    pub(crate) fn get(&self, kind: ObjectKind, name: &TableName) -> Option<&(StoredObject, Stamp)> {
        self.by_name.get(&self.key(kind, name))
    }

    /// By kind, and then by name.
    pub(crate) fn into_all(self) -> impl Iterator<Item = (StoredObject, Stamp)> {
        self.by_name.into_values()
    }

    fn apply(&mut self, change: &ObjectChange, stamp: Stamp) {
        match change {
            ObjectChange::Create { object, if_not_exists: true } if self.get(object.kind, &object.name).is_some() => {}
            ObjectChange::Create { object, .. } => self.insert((**object).clone(), stamp),
            ObjectChange::Amend { clauses } => {
                let key = self.key(clauses.kind, &clauses.name);
                self.by_name.entry(key).and_modify(|(object, _)| object.amend(clauses));
            }
            ObjectChange::Rename { kind, from, to } => {
                if let Some((object, stamp)) = self.by_name.remove(&self.key(*kind, from)) {
                    self.insert(object.renamed(to), stamp);
                }
            }
            ObjectChange::Drop { kind, name } => drop(self.by_name.remove(&self.key(*kind, name))),
            ObjectChange::Clear { kind, database } => {
                let database = self.source.stored_name(database);
                self.by_name.retain(|(other, name), _| (other, &name.database) != (kind, &database));
            }
        }
    }

    fn insert(&mut self, mut object: StoredObject, stamp: Stamp) {
        let (kind, stored) = self.key(object.kind, &object.name);
        object.name = if kind == ObjectKind::View {
            stored.clone()
        } else {
            TableName { table: object.name.table, ..stored.clone() }
        };
        self.by_name.insert((kind, stored), (object, stamp));
    }

    /// The names of routines and events ignore case on every server.
    fn key(&self, kind: ObjectKind, name: &TableName) -> (ObjectKind, TableName) {
        let own =
            if kind == ObjectKind::View { self.source.stored_name(&name.table) } else { name.table.to_lowercase() };
        (kind, TableName::new(self.source.stored_name(&name.database), own))
    }
}

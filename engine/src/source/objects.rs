//! Views, routines and events at a stamp.

use rowback_formats::{ObjectKind, StoredObject, TableName};

use super::Source;
use crate::catalog::Objects;
use crate::{Error, Result, Stamp, Unknown};

impl Source {
    /// By kind and then by name, each with its definition or why that is not known.
    ///
    /// It lacks those that no dump, snapshot or statement in the log has shown.
    pub fn objects(&self, at: Stamp) -> Result<Vec<(ObjectKind, TableName, Result<StoredObject>)>> {
        let entry = |(object, since): (StoredObject, Stamp)| {
            (object.kind, object.name.clone(), self.if_current(object, since, at))
        };
        Ok(self.objects_at(at)?.into_all().map(entry).collect())
    }

    pub fn object(&self, kind: ObjectKind, name: &TableName, at: Stamp) -> Result<StoredObject> {
        match self.objects_at(at)?.get(kind, name) {
            Some((object, since)) => self.if_current(object.clone(), *since, at),
            None => Err(self.unknown_object(
                kind,
                name,
                at,
                "no dump, snapshot or statement in the log shows it to be there",
            )?),
        }
    }

    pub fn is_view(&self, name: &TableName, at: Stamp) -> Result<bool> {
        Ok(self.objects_at(at)?.get(ObjectKind::View, name).is_some())
    }

    /// When a view got the definition that it has at `at`.
    pub fn view_defined(&self, name: &TableName, at: Stamp) -> Result<Option<Stamp>> {
        Ok(self.objects_at(at)?.get(ObjectKind::View, name).map(|(_, since)| *since))
    }

    fn objects_at(&self, at: Stamp) -> Result<Objects<'_>> {
        Ok(Objects::at(at, &self.index().objects(self.record().id)?, self.record()))
    }

    fn if_current(&self, object: StoredObject, since: Stamp, at: Stamp) -> Result<StoredObject> {
        let cause = if object.is_withheld() {
            "the user who took the snapshot may not read its definition; rowback doctor names the grant".into()
        } else if self.logs().reach(since) < at {
            format!("the log does not join that point to its definition at {}", self.record().place(since))
        } else {
            return Ok(object);
        };
        Err(self.unknown_object(object.kind, &object.name, at, &cause)?)
    }

    fn unknown_object(&self, kind: ObjectKind, name: &TableName, at: Stamp, cause: &str) -> Result<Error> {
        let subject = format!("the {kind} {name} is not known at {}", self.describe(at)?);
        let remedy = "another point, or a dump made with --routines --events and the logs since";
        Ok(Unknown::new(subject, cause).with_remedy(remedy).into())
    }
}

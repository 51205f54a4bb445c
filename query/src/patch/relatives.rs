//! The tables that foreign keys may tie to those of a patch.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::{ForeignKey, TableDef, TableName};

#[derive(Default)]
pub(crate) struct Relatives {
    definitions: BTreeMap<TableName, Arc<TableDef>>,
    /// By parent.
    children: HashMap<TableName, Vec<TableName>>,
}

impl Relatives {
    pub(crate) fn new(definitions: Vec<(TableName, Arc<TableDef>)>) -> Self {
        let ties = definitions
            .iter()
            .flat_map(|(child, def)| def.foreign_keys.iter().map(move |key| (key.parent.clone(), child.clone())));
        Self { children: ties.unique().into_group_map(), definitions: definitions.into_iter().collect() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&TableName, &Arc<TableDef>)> {
        self.definitions.iter()
    }

    pub(super) fn get(&self, name: &TableName) -> Option<&TableDef> {
        self.definitions.get(name).map(Arc::as_ref)
    }

    pub(super) fn keys_of(&self, child: &TableName) -> impl Iterator<Item = &ForeignKey> {
        self.get(child).into_iter().flat_map(|def| &def.foreign_keys)
    }

    /// Each with the name of its child.
    pub(super) fn keys_to(&self, parent: &TableName) -> impl Iterator<Item = (&TableName, &ForeignKey)> {
        let children = self.children.get(parent).into_iter().flatten();
        children
            .flat_map(|child| self.keys_of(child).map(move |key| (child, key)))
            .filter(move |it| it.1.parent == *parent)
    }
}

//! Finding a table's children, and the parents that are not known, without going through every table.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rowback_formats::{TableDef, TableName};

use super::Timeline;
use crate::Stamp;
use crate::catalog::{EraId, Shape};

#[derive(Default)]
pub(super) struct Referrers {
    /// The eras that have, or once had, a foreign key to each name.
    by_parent: HashMap<TableName, BTreeSet<EraId>>,
    /// The parents that may have no known definition. Every other one is live and defined, or was seen to go.
    unsure: BTreeSet<TableName>,
}

impl Referrers {
    pub(super) fn note(&mut self, era: EraId, shape: &Shape) {
        for key in shape.def.iter().flat_map(|def| &def.foreign_keys) {
            self.by_parent.entry(key.parent.clone()).or_default().insert(era);
            self.unsure.insert(key.parent.clone());
        }
    }

    /// Call it when `name` may have lost its era or its definition.
    pub(super) fn doubt(&mut self, name: &TableName) {
        self.unsure.extend(self.by_parent.contains_key(name).then(|| name.clone()));
    }

    pub(super) fn doubt_all(&mut self) {
        self.unsure = self.by_parent.keys().cloned().collect();
    }

    pub(super) fn fold_names(&mut self) {
        for (parent, eras) in std::mem::take(&mut self.by_parent) {
            self.by_parent.entry(parent.to_lowercase()).or_default().extend(eras);
        }
        self.doubt_all();
    }
}

impl Timeline {
    pub(in crate::ingest) fn has_foreign_keys(&self) -> bool {
        !self.referrers.by_parent.is_empty()
    }

    /// The eras visible at `stamp` that have a foreign key to `parent`.
    pub(in crate::ingest) fn referrers(
        &self,
        parent: &TableName,
        stamp: Stamp,
    ) -> impl Iterator<Item = (EraId, &TableName, &Arc<TableDef>)> {
        let eras = self.referrers.by_parent.get(parent).into_iter().flatten();
        let visible = eras.filter(move |era| self.is_receiver(**era) || self.is_settled(**era, stamp));
        visible.filter_map(move |era| {
            let shape = self.draft[*era].shape_at(stamp);
            let def = shape.def.as_ref().filter(|def| def.foreign_keys.iter().any(|key| key.parent == *parent))?;
            Some((*era, &shape.name, def))
        })
    }

    /// The parents whose own foreign keys are not known, and which any other table could therefore reach.
    pub(super) fn find_unknown_parents(&mut self, stamp: Stamp) -> Vec<TableName> {
        let mut unsure = std::mem::take(&mut self.referrers.unsure);
        let is_defined = |era: EraId| self.draft[era].last_shape().def.is_some();
        unsure.retain(|name| !self.live(name).is_some_and(is_defined) && !self.absent.contains(name));
        let is_gone = |name| self.visible(name, stamp).next().is_none() && self.is_surely_absent(name, stamp);
        let unknown = unsure.iter().filter(|name| self.definition(name, stamp).is_none() && !is_gone(name));
        let unknown = unknown.cloned().collect();
        self.referrers.unsure = unsure;
        unknown
    }
}

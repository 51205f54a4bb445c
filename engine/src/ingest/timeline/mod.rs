//! Which era each table name stands for, at the stamp that a walk has reached.
//!
//! An era is *live* while this walk is bringing it forward, and *joining* while it is live but still inside its
//! snapshot's window. It is *settled* over the stamps for which an earlier ingest has done that work.

mod cascade;
mod engines;
mod eras;
mod links;
mod objects;
mod privacy;
mod referrers;
mod spelling;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rowback_formats::{TableDef, TableName};

pub(super) use self::cascade::{Impact, ParentRows};
pub(super) use self::links::{Link, Trail};

use self::links::Links;
use self::referrers::Referrers;
use super::draft::Draft;
use super::pipeline::UnseenFills;
use crate::catalog::{EraId, LooseKeys};
use crate::{Result, Stamp, TableFilter};

pub(super) struct Timeline {
    pub draft: Draft,
    pub wanted: Arc<TableFilter>,
    live: HashMap<TableName, EraId>,
    joining: HashMap<TableName, Vec<EraId>>,
    /// The stored eras, by each name that they bore.
    stored_names: HashMap<TableName, Vec<EraId>>,
    referrers: Referrers,
    /// The names with capitals that eras have been followed under, by their lower-case forms.
    spellings: HashMap<TableName, BTreeSet<TableName>>,
    /// The eras that were let go, redefined or halted since the resolver last looked.
    pub touched: Vec<EraId>,
    /// Names that this stretch of the log has shown to be free.
    absent: HashSet<TableName>,
    /// Where the log has been unbroken since.
    stretch_from: Stamp,
    /// Counts the changes that could give a name another meaning.
    pub generation: u64,
    /// Counts the other changes to where rows go, such as halts.
    pub reroutes: u64,
    links: Links,
    pub unseen_fills: HashMap<EraId, UnseenFills>,
}

impl Timeline {
    pub(super) fn new(draft: Draft, wanted: Arc<TableFilter>) -> Self {
        let (mut stored_names, mut referrers) = (HashMap::<_, Vec<_>>::new(), Referrers::default());
        for era in draft.all_eras() {
            for shape in &era.shapes {
                let eras = stored_names.entry(shape.name.clone()).or_default();
                eras.extend((eras.last() != Some(&era.id)).then_some(era.id));
                referrers.note(era.id, shape);
            }
        }
        Self {
            draft,
            wanted,
            live: HashMap::new(),
            joining: HashMap::new(),
            stored_names,
            referrers,
            spellings: HashMap::new(),
            touched: Vec::new(),
            absent: HashSet::new(),
            stretch_from: Stamp::ZERO,
            generation: 1,
            reroutes: 0,
            links: Default::default(),
            unseen_fills: HashMap::new(),
        }
    }

    /// The log breaks off, and goes on at `stamp`. No live era can follow it there.
    pub(super) fn break_off(&mut self, stamp: Stamp) {
        self.touched.extend(self.all_receivers());
        self.referrers.doubt_all();
        self.unseen_fills.clear();
        self.live.clear();
        self.joining.clear();
        self.absent.clear();
        self.stretch_from = stamp;
        self.generation += 1;
    }

    pub(super) fn note_restart(&mut self, stamp: Stamp) -> Result<()> {
        self.all_receivers().into_iter().for_each(|era| self.draft[era].mend_keys(&[LooseKeys::Overlooked]));
        self.empty_memory_tables(stamp)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.live.is_empty() && self.joining.is_empty()
    }

    pub(super) fn live(&self, name: &TableName) -> Option<EraId> {
        self.live.get(name).copied()
    }

    /// The eras that take the changes logged under `name`.
    pub(super) fn receivers(&self, name: &TableName) -> impl Iterator<Item = EraId> {
        self.live(name).into_iter().chain(self.joining.get(name).into_iter().flatten().copied())
    }

    pub(super) fn all_receivers(&self) -> Vec<EraId> {
        self.live.values().chain(self.joining.values().flatten()).copied().collect()
    }

    pub(super) fn is_receiver(&self, era: EraId) -> bool {
        self.receivers(&self.draft[era].last_shape().name).any(|receiver| receiver == era)
    }

    pub(super) fn is_joining(&self, era: EraId) -> bool {
        self.joining.get(&self.draft[era].last_shape().name).is_some_and(|eras| eras.contains(&era))
    }

    pub(super) fn is_settled(&self, era: EraId, stamp: Stamp) -> bool {
        let draft = &self.draft;
        draft.stored(era).is_some()
            && draft.holds(era)
            && draft[era].spans(stamp)
            && stamp <= draft.stored_logs.reach(draft[era].from)
    }

    /// The settled eras named `name` at `stamp`.
    pub(super) fn settled(&self, name: &TableName, stamp: Stamp) -> impl Iterator<Item = EraId> {
        let named = self.stored_names.get(name).into_iter().flatten().copied();
        named.filter(move |era| self.is_settled(*era, stamp) && self.draft[*era].shape_at(stamp).name == *name)
    }

    /// Every era that `name` stands for at `stamp`.
    pub(super) fn visible(&self, name: &TableName, stamp: Stamp) -> impl Iterator<Item = EraId> {
        self.receivers(name).chain(self.settled(name, stamp))
    }

    pub(super) fn definition(&self, name: &TableName, stamp: Stamp) -> Option<&Arc<TableDef>> {
        self.visible(name, stamp).find_map(|era| self.draft[era].shape_at(stamp).def.as_ref())
    }

    pub(super) fn was_known_before(&self, name: &TableName, stamp: Stamp) -> bool {
        let mut bearers = self.stored_names.get(name).into_iter().flatten();
        bearers.any(|era| self.draft.stored(*era).is_some_and(|era| era.from < stamp && !era.is_left_out()))
            || self.absent.contains(name)
    }

    /// Whether it is certain that no table is named `name`, given that no era is.
    pub(super) fn is_surely_absent(&self, name: &TableName, stamp: Stamp) -> bool {
        self.absent.contains(name) || self.knows_all_of(&name.database, stamp)
    }

    pub(super) fn knows_all_databases(&self, stamp: Stamp) -> bool {
        let mut marks = self.draft.source.marks.iter();
        marks.any(|mark| mark.lists_all_databases && (self.stretch_from..stamp).contains(&mark.stamp))
    }

    fn knows_all_of(&self, database: &str, stamp: Stamp) -> bool {
        let mut facts = self.draft.source.databases.iter();
        facts.any(|fact| {
            fact.name == database && (self.stretch_from..=stamp).contains(&fact.stamp) && fact.state.is_complete()
        })
    }

    /// Starts bringing an era forward from `stamp`.
    pub(super) fn follow(&mut self, era: EraId, stamp: Stamp) {
        let shape = self.draft[era].last_shape();
        self.referrers.note(era, shape);
        self.referrers.doubt(&shape.name);
        if let Some(folded) = Some(shape.name.to_lowercase()).filter(|folded| *folded != shape.name) {
            self.spellings.entry(folded).or_default().insert(shape.name.clone());
        }
        self.absent.remove(&shape.name);
        if stamp < self.draft[era].exact_from || self.live.contains_key(&shape.name) {
            self.joining.entry(shape.name.clone()).or_default().push(era);
        } else {
            self.live.insert(shape.name.clone(), era);
        }
        self.generation += 1;
    }

    /// Starts bringing a new base forward. It takes over its name at [`Self::promote`].
    pub(super) fn follow_base(&mut self, era: EraId) {
        self.fold_names_of(era);
        self.follow(era, Stamp::ZERO);
    }

    pub(super) fn promote(&mut self, era: EraId) {
        self.unfollow(era);
        self.follow(era, Stamp::OPEN);
    }

    fn unfollow(&mut self, era: EraId) {
        let name = &self.draft[era].last_shape().name;
        self.referrers.doubt(name);
        self.touched.push(era);
        if self.live.get(name) == Some(&era) {
            self.live.remove(name);
        }
        if let Some(eras) = self.joining.get_mut(name) {
            eras.retain(|other| *other != era);
            if eras.is_empty() {
                self.joining.remove(name);
            }
        }
        self.generation += 1;
    }

    /// Notes that a table bears `name`, whether or not an era does.
    pub(super) fn occupy(&mut self, name: &TableName) {
        self.referrers.doubt(name);
        self.absent.remove(name);
    }

    /// Notes that no table bears `name` any more.
    pub(super) fn vacate(&mut self, name: &TableName) {
        self.absent.insert(name.clone());
    }
}

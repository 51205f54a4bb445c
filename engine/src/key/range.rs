//! Ranges of keys.

use serde::{Deserialize, Serialize};

/// A key, or a bound between keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Key(#[serde(with = "hex")] pub Vec<u8>);

impl Key {
    /// The least bound above every key that starts with `prefix`, if there is one.
    pub(crate) fn after_prefix(prefix: &[u8]) -> Option<Self> {
        let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
        let mut bound = prefix[..=last].to_vec();
        bound[last] += 1;
        Some(Self(bound))
    }
}

/// The keys from `from` up to but not including `to`. The default holds every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub from: Key,
    pub to: Option<Key>,
}

impl KeyRange {
    /// The least range that holds both keys.
    pub(crate) fn spanning(first: &[u8], last: &[u8]) -> Self {
        Self { from: Key(first.to_vec()), to: Some(Key([last, &[0]].concat())) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.ends_after(&self.from.0)
    }

    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.to.as_ref().is_none_or(|to| key < &to.0[..])
    }

    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        &self.from.0[..] <= key && self.ends_after(key)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.ends_after(&other.from.0) && other.ends_after(&self.from.0)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.intersection(other) == *other
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let to = self.to.iter().chain(&other.to).min().cloned();
        Self { from: (&self.from).max(&other.from).clone(), to }
    }

    /// The least range that holds both.
    pub(crate) fn hull(&self, other: &Self) -> Self {
        let to = self.to.as_ref().zip(other.to.as_ref()).map(|(own, other)| own.max(other).clone());
        Self { from: (&self.from).min(&other.from).clone(), to }
    }

    /// Cuts it at each of the ascending `bounds` that lies inside it.
    pub(crate) fn cut(&self, bounds: impl IntoIterator<Item = Key>) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut rest = self.clone();
        for bound in bounds {
            if bound > rest.from && rest.ends_after(&bound.0) {
                parts.push(Self { from: std::mem::replace(&mut rest.from, bound.clone()), to: Some(bound) });
            }
        }
        parts.push(rest);
        parts
    }
}

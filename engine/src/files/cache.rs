//! A cache that is bounded by the size of its values.

use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

pub(crate) struct Cache<K, V> {
    max_bytes: usize,
    /// The values, and the sum of their sizes.
    state: Mutex<(SizedValues<K, V>, usize)>,
}

type SizedValues<K, V> = LruCache<K, (V, usize)>;

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { max_bytes, state: Mutex::new((LruCache::unbounded(), 0)) }
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.state.lock().0.get(key).map(|(value, _)| value.clone())
    }

    pub(crate) fn put(&self, key: K, value: V, bytes: usize) {
        let (values, total_bytes) = &mut *self.state.lock();
        *total_bytes += bytes;
        *total_bytes -= values.put(key, (value, bytes)).map_or(0, |(_, replaced_bytes)| replaced_bytes);
        while *total_bytes > self.max_bytes
            && let Some((_, (_, freed_bytes))) = values.pop_lru()
        {
            *total_bytes -= freed_bytes;
        }
    }
}

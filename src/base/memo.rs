//! Work that many cells need, done once.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::exit;

/// A failure is remembered too: twenty cells wait for one download, not for twenty.
pub(crate) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<Result<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub(crate) fn get(
        &self,
        key: K,
        make: impl Future<Output = Result<V>>,
    ) -> impl Future<Output = Result<V>> {
        let (slot, make) =
            (self.0.lock().expect("not poisoned").entry(key).or_default().clone(), Box::pin(make));
        async move { slot.get_or_init(|| make).await.as_ref().cloned().map_err(exit::copy_of) }
    }
}

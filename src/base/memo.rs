//! Work that many cells need, done once.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
};

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

use super::exit::{self, bad_input};

/// A failure is remembered too: twenty cells wait for one download, not for twenty.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<Result<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub async fn get(&self, key: K, make: impl Future<Output = Result<V>>) -> Result<V> {
        let slot = self.0.lock().expect("not poisoned").entry(key).or_default().clone();
        match slot.get_or_init(|| Box::pin(make)).await {
            Ok(value) => Ok(value.clone()),
            Err(error) if exit::is_bad_input(error) => Err(bad_input!("{error:#}")),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }
}

//! Parts: where they come from, the lock that pins them, and the store that keeps them.

pub(crate) mod lock;
pub(crate) mod part;
pub(crate) mod provider;
pub(crate) mod recipe;
pub(crate) mod sources;
pub(crate) mod store;

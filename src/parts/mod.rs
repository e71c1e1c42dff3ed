//! Parts: where they come from, the lock that pins them, and the store that keeps them.

pub mod lock;
pub mod part;
pub mod provider;
pub mod recipe;
pub mod sources;
pub mod store;

//! One cell's way through its stages. They only gather evidence, and the judge decides.

mod build;
pub mod built;
mod cases;
pub mod cell;
pub mod container;
mod crate_cache;
pub mod deliver;
mod gpus;
pub mod jobs;
pub mod judge;
pub mod kept;
mod launches;
mod log;
pub mod observation;
pub mod runner;
mod sanitizer;
pub mod session;
pub mod test;
pub mod trail;
pub mod verify;
pub mod workspace;

//! The real binary with real engines and real compilers. `cargo test --test slow` has the longer
//! ones.

#[path = "../support/mod.rs"]
mod support;

mod bundle;
mod cases;
mod cells;
mod compiles;
mod downloads;
mod gpu;
mod init;
mod refusals;
mod repository;
mod reuse;
mod stopping;
mod stories;

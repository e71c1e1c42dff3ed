//! The real binary with real engines and real compilers. `cargo test --test slow` has the longer
//! ones.

#[path = "../support/mod.rs"]
mod support;

mod bisect;
mod blame;
mod bundle;
mod bundled_tests;
mod cases;
mod cells;
mod clang;
mod compile_cache;
mod compiles;
mod downloads;
mod fortran;
mod getting_in;
mod gpu;
mod history;
mod ignore;
mod init;
mod messages;
mod neighbours;
mod packages;
mod proof;
mod refusals;
mod repository;
mod reuse;
mod seats;
mod secrets;
mod staleness;
mod stopping;
mod stories;
mod wheels;

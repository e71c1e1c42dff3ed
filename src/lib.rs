//! Builds and tests GPU code across a matrix of toolchains.
//!
//! ```text
//! matrix.yaml -> config -> plan -> lock -> store -> sweep -> results -> report
//! ```

#![recursion_limit = "256"]

pub mod base;
pub mod cli;
pub mod config;
pub mod dispatch;
pub mod engine;
pub mod explain;
pub mod export;
pub mod history;
pub mod inspect;
pub mod model;
pub mod parts;
pub mod pipeline;
pub mod plan;
pub mod project;
pub mod report;
pub mod spec;
pub mod toolchain;

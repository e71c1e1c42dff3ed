//! The end-to-end tests that take minutes or need root: `.ci/test slow`.

#[path = "../support/mod.rs"]
mod support;

mod clang;
mod cluster;
mod counter;
mod docker;
mod examples;
mod guides;
mod install;
mod machine;
mod nix;
mod overnight;
mod publish;
mod pytorch;
mod slurm;
mod sources;
mod sweeps;
mod systems;
mod wheels;

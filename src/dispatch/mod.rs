//! Runs many cells.

pub mod slurm;

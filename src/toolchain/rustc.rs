//! rustc, which can write PTX. Its code for the CPU is recorded when GCC links it.

use super::Covered;
use crate::model::request::Role;

pub(crate) const RUSTC: &str = "rustc";

pub(super) const COVERED: Covered =
    Covered { role: Role::Rust, path: "bin/rustc", only_with: "*nvptx* | *target-cpu=native*" };

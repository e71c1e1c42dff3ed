//! The values that the rest shares, and what is known about releases.

pub mod arch;
pub mod axis;
pub mod cause;
pub mod facts;
pub mod file_report;
pub mod mount;
pub mod outcome;
pub mod packaging;
pub mod paths;
pub mod pins;
pub mod platform;
pub mod request;
pub mod results;
pub mod runs_on;
pub mod tests;

//! The values that the rest shares, and what is known about releases.

pub mod arch;
pub mod axis;
pub mod facts;
pub mod file_report;
pub mod packaging;
pub mod paths;
pub mod pins;
pub mod request;
pub mod results;
pub mod runs_on;

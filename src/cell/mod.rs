//! What is inside a cell: its parts, its variables, its copy of the project and its script.

pub mod environment;
pub mod log;
pub mod needs;
pub mod script;
pub mod workspace;

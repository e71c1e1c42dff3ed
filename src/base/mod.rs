//! What any program needs: files, processes, text, secrets, versions and exit codes.

pub mod exit;
pub mod files;
pub mod machine;
pub mod memo;
pub mod mistake;
pub mod process;
pub mod progress;
pub mod templates;
pub mod text;
pub mod version;

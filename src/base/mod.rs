//! What any program needs: files, processes, text, secrets, versions and exit codes.

pub mod exit;
pub mod file_lock;
pub mod files;
pub mod hash;
pub mod machine;
pub mod memo;
pub mod mistake;
pub mod process;
pub mod progress;
pub mod secret;
pub mod stored_path;
pub mod templates;
pub mod text;
pub mod verbose;
pub mod version;

//! What leaves `matrix` for use elsewhere: bundles, images and written files.

pub mod bundle;
pub mod init;
pub mod publish;
pub mod render;
pub mod runtime;

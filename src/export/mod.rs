//! What leaves `matrix` for use elsewhere: bundles, images and written files.

pub(crate) mod bundle;
pub(crate) mod init;
pub(crate) mod publish;
pub(crate) mod render;
pub(crate) mod runtime;

//! Why a cell failed or was not tested.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Serialize};

/// An id from `data/causes.yaml`. Results from a later release may hold others.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cause(Cow<'static, str>);

macro_rules! causes {
    ($($name:ident = $id:literal,)*) => {
        /// Those that `matrix` decides by itself. Only a log shows the others.
        impl Cause {
            $(pub const $name: Self = Self(Cow::Borrowed($id));)*
            #[cfg(test)]
            pub const DECIDED: &[Self] = &[$(Self::$name),*];
        }
    };
}

causes! {
    API_REMOVED = "api-removed",
    ARCH_MISSING = "arch-missing",
    ARTIFACT_DAMAGED = "artifact-damaged",
    ARTIFACT_MISSING = "artifact-missing",
    BUILD_OUT_OF_MEMORY = "build-out-of-memory",
    CONTAINER_GPU_RUNTIME = "container-gpu-runtime",
    CUDNN_NOT_FOUND = "cudnn-not-found",
    CXX_ABI_MISMATCH = "cxx-abi-mismatch",
    DISK_FULL = "disk-full",
    DRIVER_TOO_OLD = "driver-too-old",
    FRAMEWORK_MISMATCH = "framework-mismatch",
    GLIBC_TOO_OLD = "glibc-too-old",
    GPU_OUT_OF_MEMORY = "gpu-out-of-memory",
    GPU_UNPROVEN = "gpu-unproven",
    GPU_UNUSED = "gpu-unused",
    HEADER_MISSING = "header-missing",
    HOST_COMPILER_TOO_OLD = "host-compiler-too-old",
    NETWORK = "network",
    NO_GPU = "no-gpu",
    NO_GPU_CODE = "no-gpu-code",
    NO_KERNEL_IMAGE = "no-kernel-image",
    PORT_IN_USE = "port-in-use",
    PTX_TOO_NEW = "ptx-too-new",
    PYTHON_MISMATCH = "python-mismatch",
    SANITIZER = "sanitizer",
    SHARED_LIBRARY_MISSING = "shared-library-missing",
    TESTS_SKIPPED = "tests-skipped",
    WRONG_TOOLCHAIN = "wrong-toolchain",
}

impl From<&str> for Cause {
    fn from(id: &str) -> Self {
        Self(id.to_owned().into())
    }
}

impl std::ops::Deref for Cause {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

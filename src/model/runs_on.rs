//! The GPUs, drivers and operating systems with which a file runs.

use serde::{Deserialize, Serialize};

use crate::base::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    Native,
    /// The driver compiles the PTX when it loads the file.
    ThroughPtx,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuRun {
    /// 86 for compute capability 8.6.
    pub capability: u32,
    pub models: String,
    pub way: Way,
    /// The lowest driver that knows both this GPU and the code, if the release data tells.
    pub driver: Option<Version>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunsOn {
    /// The known GPUs that can run the kernels, oldest first.
    pub gpus: Vec<GpuRun>,
    /// The lowest driver for the machine code. A recent GPU needs a newer one: see `gpus`.
    pub native_driver: Option<Version>,
    /// The lowest driver for the PTX.
    pub ptx_driver: Option<Version>,
    /// The ids of the OSes whose glibc and libstdc++ are new enough. Empty before linking.
    pub systems: Vec<String>,
    /// The ids of those whose glibc is new enough, but whose libstdc++ is not.
    pub needs_newer_libstdcxx: Vec<String>,
    /// The file's run paths, if there is such an OS: a libstdc++ in one of them hides the fault.
    pub libstdcxx_from: Vec<String>,
    /// Where the build used `-march=native`: the features of the processor that it ran on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_features: Vec<String>,
}

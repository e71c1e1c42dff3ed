//! The GPU stage: first prove that a kernel runs in the cell, then run the tests.

use anyhow::Result;

use super::outcome::Stop;
use crate::{
    base::{
        files::{self, FileLock},
        machine, text,
        version::Version,
    },
    cell::{
        log::{DRIVER_LOADED, Log},
        script::Task,
    },
    engine::{Ending, GpusRefused},
    inspect,
    model::{
        arch::Arch,
        facts,
        results::{CellResult, Gpu, Stage, Status},
        runs_on::Way,
    },
    parts::store::Store,
};

const NO_GPU: &str = "no-gpu";
const DRIVER_TOO_OLD: &str = "driver-too-old";
const PTX_TOO_NEW: &str = "ptx-too-new";
const NO_KERNEL_IMAGE: &str = "no-kernel-image";
/// The driver's codes.
const OUT_OF_MEMORY: &str = "2";
const NO_DEVICE: &str = "100";

/// One test at a time has the GPUs, across all the runs that share this store and those GPUs.
pub async fn take_turn(store: &Store) -> Result<FileLock> {
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let share = ["CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"].map(|name| std::env::var(name).ok());
    let path = store.lock_path(&format!("gpu-{}", text::digest(&(machine, share))), "use");
    files::blocking(move || FileLock::wait(&path)).await
}

/// `run` runs a task in the built cell. `Ok` means that the tests passed, with a GPU.
pub async fn test(
    mut run: impl AsyncFnMut(Task, &mut Log) -> Result<Ending>,
    log: &mut Log,
    result: &mut CellResult,
) -> Result<(), Stop> {
    let probed = match run(Task::ProbeGpu, log).await {
        Err(error) if error.is::<GpusRefused>() => {
            log.note(&error.to_string())?;
            return Err(without_gpu(&error.to_string()));
        }
        probed => probed?,
    };
    let fact = |name: &str| log.facts.get(name).map(String::as_str);
    match (fact("gpu_fault"), fact("gpu_code").unwrap_or_default()) {
        (Some("no driver"), _) => return Err(without_gpu("the cell got no driver")),
        (Some(_), NO_DEVICE) => {
            return Err(Stop::new(
                Status::Built,
                Stage::Test,
                "not tested: the driver shows no GPU",
            )
            .because(NO_GPU));
        }
        (Some("cuInit"), code) => {
            return Err(without_gpu(&format!("the driver did not start (error {code})")));
        }
        (Some(call), code) => {
            let stop = Stop::new(
                Status::Error,
                Stage::Test,
                format!("a trivial kernel does not run on this GPU: {call} failed with {code}"),
            );
            return Err(stop.because(if code == OUT_OF_MEMORY {
                "gpu-out-of-memory"
            } else {
                "container-gpu-runtime"
            }));
        }
        (None, _) => {}
    }
    if let Some(stop) = Stop::after(probed, Stage::Test, "the GPU probe", log).await? {
        return Err(stop);
    }
    let number = |name: &str| fact(name).and_then(|text| text.parse().ok()).unwrap_or(0);
    let gpu = Gpu {
        name: fact("gpu").unwrap_or_default().to_owned(),
        capability: number("capability"),
        count: number("count"),
        driver: fact("driver").map(str::to_owned),
        driver_cuda: fact("driver_cuda").unwrap_or_default().to_owned(),
    };
    result.gpu = Some(gpu.clone());
    let cuda = result
        .toolchain
        .get("cuda")
        .and_then(|cuda| cuda.parse::<Version>().ok())
        .map(|cuda| cuda.cut(2));
    let versions = cuda.zip(gpu.driver_cuda.parse::<Version>().ok());
    if let Some((cause, why)) =
        versions.as_ref().and_then(|(cuda, driver)| obstacle(&gpu, cuda, driver, result))
    {
        return Err(
            Stop::new(Status::Built, Stage::Test, format!("not tested: {why}")).because(cause)
        );
    }

    let ending = run(Task::Test, log).await?;
    if log.facts.get(DRIVER_LOADED).is_some_and(|loaded| loaded == "unknown") {
        return Err(Stop::new(
            Status::Error,
            Stage::Test,
            "the driver cannot be watched. Raise the sysctl fs.inotify.max_user_instances",
        ));
    }
    if let Some(mut stop) = Stop::after(ending, Stage::Test, "test", log).await? {
        // The same words with a driver that is new enough would be the project's fault.
        if let Some((cuda, driver)) = versions.filter(|(cuda, driver)| driver < cuda)
            && stop
                .cause
                .as_deref()
                .is_some_and(|cause| [DRIVER_TOO_OLD, PTX_TOO_NEW].contains(&cause))
        {
            let reason = format!(
                "not tested: the tests need a driver for CUDA {cuda}, and this one is for {driver}"
            );
            stop = Stop { status: Status::Built, stage: None, reason: Some(reason), ..stop };
        }
        return Err(stop);
    }
    match log.facts.get(DRIVER_LOADED).map(String::as_str) {
        Some("yes") => Ok(()),
        _ => Err(Stop::new(
            Status::Failed,
            Stage::Test,
            "`test` succeeded without ever loading the GPU driver",
        )
        .because("gpu-unused")),
    }
}

/// On a machine that has a GPU, a cell that gets none is the engine's fault.
fn without_gpu(detail: &str) -> Stop {
    match machine::has_gpu() {
        true => Stop::new(
            Status::Error,
            Stage::Test,
            format!("this machine has a GPU, and the engine cannot pass it in: {detail}"),
        )
        .because("container-gpu-runtime"),
        false => Stop::new(
            Status::Built,
            Stage::Test,
            format!("not tested: this machine has no GPU ({detail})"),
        )
        .because(NO_GPU),
    }
}

/// Why this GPU or its driver cannot run the cell, if that is so. `driver` is the newest CUDA that it knows.
fn obstacle(
    gpu: &Gpu,
    cuda: &Version,
    driver: &Version,
    result: &CellResult,
) -> Option<(&'static str, String)> {
    let name = format!("{} (sm_{})", gpu.name, gpu.capability);
    // From CUDA 11 on, a driver runs the native code of any release with its major version.
    if driver.major() < cuda.major() || cuda.major() < 11 && driver < cuda {
        return Some((
            DRIVER_TOO_OLD,
            format!("the driver is for CUDA {driver}, too old for CUDA {cuda}"),
        ));
    }
    let last_cuda = Arch::parse(&gpu.capability.to_string())
        .ok()
        .and_then(|arch| facts::arch(&arch.to_string())?.last.as_ref());
    if last_cuda.is_some_and(|last| cuda > last) {
        return Some((NO_KERNEL_IMAGE, format!("CUDA {cuda} no longer supports {name}")));
    }
    let cudnn = result.toolchain.get("cudnn").and_then(|cudnn| cudnn.parse::<Version>().ok());
    if let Some(cudnn) = cudnn.filter(|cudnn| {
        facts::RELEASES
            .cudnn
            .iter()
            .rfind(|row| row.first <= *cudnn)
            .is_some_and(|row| gpu.capability < row.min_arch)
    }) {
        return Some((NO_KERNEL_IMAGE, format!("cuDNN {cudnn} no longer supports {name}")));
    }
    let ways: Vec<_> = result
        .artifacts
        .iter()
        .map(|artifact| inspect::runs_on_gpu(&artifact.file, gpu.capability))
        .collect();
    if ways.is_empty() || ways.contains(&Some(Way::Native)) {
        return None;
    }
    if !ways.contains(&Some(Way::ThroughPtx)) {
        return Some((NO_KERNEL_IMAGE, format!("the artifacts hold no code for {name}")));
    }
    let ptx_of = |version| facts::cuda(version).map(|release| &release.ptx);
    (driver < cuda && ptx_of(driver) != ptx_of(cuda)).then(|| (PTX_TOO_NEW, format!("{name} needs the PTX, and the driver is for CUDA {driver}, too old for that of {cuda}")))
}

//! Sweeps under Slurm.

use std::{fs, process::Stdio};

use itertools::Itertools;

use crate::cluster::Cluster;
use crate::support::{
    BUILD_LAUNCHER, LAUNCH, NOWHERE, Output, Project, is_running, log_of, run, server::Server,
    signal, verdict, wait_until,
};

#[test]
fn a_sweep_on_slurm_matches_a_local_one_and_tells_a_failure_from_a_lost_job() {
    let cluster = Cluster::start();
    let seconds = fastrand::u32(10_000..1_000_000).to_string();
    let project = Project::new("");
    fs::write(project.outer.path().join("dependency"), "").unwrap();
    let server = Server::serve(project.outer.path());
    let yaml = format!(
        "fetch: curl -fsSO {}/dependency
build: test -e dependency; test $MATRIX_N != 3; test $MATRIX_N != 6 || sleep {seconds}; nvcc -ptx \
         -arch=sm_80 main.cu
check: {BUILD_LAUNCHER}
test: {:?}
slurm: {{partition: cpu, gpu_partition: gpu, time: 10}}
matrix: {{cuda: 12.4, gcc: 11, n: [1, 2, 3, 4, 5, 6, 7, 8]}}",
        server.url,
        format!("echo sees GPU $CUDA_VISIBLE_DEVICES; {LAUNCH}")
    );
    project.write("matrix.yaml", &yaml);
    let project = project
        .with_launcher()
        .with_stand_in_gpu("Stand-in", 90, 12040)
        .with("SLURM_CONF", &cluster.config);
    let slurm = |line: &str| run(project.program("sh").args(["-ec", line])).success().stdout;

    // The jobs wait, so that all that is fetched is seen to be fetched before they start.
    slurm("scontrol update PartitionName=cpu State=DOWN");
    project.run("test --slurm --detach").success().says("matrix collect");
    assert_eq!(server.requests_for("dependency").len(), 8);
    slurm("scontrol update PartitionName=cpu State=UP");
    wait_until("the sixth cell hangs", || is_running(&seconds));
    slurm("scancel $(squeue -h -r -p cpu -o %i | grep _5$)");
    let cells = project.cells("collect", 1);
    assert_eq!(
        cells.iter().map(verdict).join(", "),
        "passed, passed, failed build, passed, passed, error build, passed, passed"
    );
    assert!(
        cells[5]["reason"].as_str().unwrap().contains("CANCELLED")
            && log_of(&cells[0]).contains("sees GPU 0\n")
    );
    assert_eq!(server.requests_for("dependency").len(), 8);
    project.run("collect").exits(2);
    let built = cells.iter().filter(|cell| cell["status"] == "passed");
    assert_eq!(built.map(|cell| crate::support::compiles(cell).0).sum::<u64>(), 1);

    let local = project.write("again", "").cells("test n_1 n_2 n_3 n_4 n_5 n_7 n_8", 1);
    let summary =
        |cell: &serde_json::Value| (cell["id"].clone(), verdict(cell), cell["toolchain"].clone());
    assert_eq!(
        local.iter().map(summary).collect_vec(),
        cells.iter().filter(|cell| cell["status"] != "error").map(summary).collect_vec()
    );

    let child = project
        .command("build --slurm n_6")
        .env("MATRIX_CONDA_MIRROR", NOWHERE)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the cell hangs", || is_running(&seconds));
    signal(&child, rustix::process::Signal::INT);
    Output::from(child.wait_with_output().unwrap()).exits(3);
    wait_until("Ctrl-C has cancelled the job", || {
        slurm("squeue -h").is_empty() && !is_running(&seconds)
    });
    assert_eq!(verdict(&project.cell("report --last", 3)), "not-run");

    slurm("scontrol update PartitionName=cpu State=DOWN");
    project.run("test --slurm --detach n_1").success();
    project.edit("matrix.yaml", "echo sees GPU", "echo edited while queued");
    slurm("scontrol update PartitionName=cpu State=UP");
    project.run("collect").exits(3).says("has changed since the jobs were submitted");
}

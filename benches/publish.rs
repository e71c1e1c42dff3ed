//! Times a devel SIF from `matrix publish` against `docker build` of the rendered Dockerfile and
//! then `apptainer build`. It needs Docker, and the package sources for Docker's downloads:
//!
//!     cargo bench --bench publish

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use anyhow::{Result, ensure};
use support::{Output, Project, SMALL_ID};

const LEAST_SPEED_UP: f64 = 4.0;

fn timed(work: impl FnOnce() -> Output) -> (f64, Output) {
    let start = Instant::now();
    let output = work().success();
    (start.elapsed().as_secs_f64(), output)
}

fn main() -> Result<()> {
    let apptainer = support::conda_tool("apptainer", "1.4").join("bin");
    let project = Project::small("");
    let (path, cache) = (
        format!("{}:{}", apptainer.display(), std::env::var("PATH")?),
        project.outer.path().join("cache"),
    );
    let project = project.with("PATH", path).with("APPTAINER_CACHEDIR", cache.display());
    let sh = |script: &str| support::run(project.program("bash").args(["-ec", script]));
    let megabytes =
        |path: &str| anyhow::Ok(fs_err::metadata(project.path(path))?.len() / 1_000_000);

    // Whoever publishes has built the cell before, and Docker has its base image.
    let tag = format!("matrix-bench-{}", fastrand::u32(..));
    project.run("build").success();
    project.run("render --as dockerfile --out ../rendered").success();
    let base = std::fs::File::create(project.path("../base.tar"))?;
    support::run(
        project
            .command("shell cuda -- tar -cC / usr/bin usr/lib usr/lib64 bin lib lib64")
            .stdout(base),
    )
    .success();
    sh(&format!("docker import ../base.tar {tag}:base")).success();

    let (ours, _) = timed(|| project.run("publish --flavor devel --out ../images"));
    let (docker, said) = timed(|| {
        sh(&format!(
            "docker build --no-cache --build-arg BASE_IMAGE={tag}:base -t {tag} \
             ../rendered/{SMALL_ID}"
        ))
    });
    let (convert, _) =
        timed(|| sh(&format!("apptainer build ../baseline.sif docker-daemon:{tag}:latest")));
    // The classic builder leaves an image for each stage.
    let steps = said
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix(" ---> "))
        .filter(|id| !id.contains(' '));
    sh(&format!("docker rmi {tag} {} {tag}:base", steps.rev().collect::<Vec<_>>().join(" ")));

    let speed_up = (docker + convert) / ours;
    println!(
        "matrix publish   {ours:6.1} s  {} MB",
        megabytes(&format!("../images/{SMALL_ID}.sif"))?
    );
    println!("docker build     {docker:6.1} s");
    println!("apptainer build  {convert:6.1} s  {} MB", megabytes("../baseline.sif")?);
    println!(
        "{speed_up:.1} times as fast as both, {:.1} times as fast as the second alone",
        convert / ours
    );
    ensure!(speed_up >= LEAST_SPEED_UP, "it should be at least {LEAST_SPEED_UP} times as fast");
    Ok(())
}

//! No red without a cause, and no message that misleads.

use crate::support::{BUILD_LAUNCHER, LAUNCH, Project, SMALL, run, verdict};

#[test]
fn a_file_that_git_ignores_is_named() {
    let project = Project::new(&format!("build: nvcc -ptx -include config.h main.cu\n{SMALL}"));
    project.write("config.h", "").write(".gitignore", "config.h").git("init");
    project.run("build").exits(1).says("git ignores config.h");
}

#[test]
fn kernels_that_were_compiled_outside_the_project_are_not_denied() {
    let project = Project::new(&format!("build: nvcc -cubin main.cu -o /tmp/k.cubin\n{SMALL}"));
    project.run("build").exits(1).says("the build compiled 1 kernel").says("none in /tmp");
}

#[test]
fn output_that_is_redirected_into_the_project_is_no_part_of_it() {
    let project = Project::new(
        "build: nvcc -ptx main.cu\nmatrix: {cuda: 12.4, gcc: 11, os: debian12, n: [1, 2]}",
    );
    let script = "for n in 1 2; do \"$0\" build --shard $n/2 --format json >$n.json; done
        for n in 1 2; do \"$0\" build 2>&1 | tee -a build.log; done
        \"$0\" report --merge 1.json 2.json";
    run(project.program("sh").args(["-ec", script, env!("CARGO_BIN_EXE_matrix")])).success();
    assert_eq!(project.read("build.log").matches("2 builds reused").count(), 2);
}

#[test]
fn a_syntax_error_points_at_its_line_and_a_writable_mount_is_refused() {
    let project = Project::new("# é\nbuild: make\nmatrix:\n  cuda: 12.4\n\tgcc: 11\n");
    project.run("plan").exits(2).says("matrix.yaml:5:");
    for mount in ["/data:/mnt:rw", "data:RW", "/data:/mnt:ro,z"] {
        let project = Project::small(&format!("mounts: ['{mount}']"));
        project.run("plan").exits(2).says("always read-only");
    }
}

#[test]
fn a_bundle_gives_the_local_verdict_or_names_what_it_lacks() {
    // Without a container, it needs its variables to find the driver.
    let launch = LAUNCH.trim_start_matches("env - ");
    let project = Project::new(&format!(
        "build: |
  nvcc main.cu -o app; {BUILD_LAUNCHER}; mkdir build; cp launch build/hidden
  echo '{launch}' >build/listed; echo build/hidden none x >build/unlisted
artifacts: app
test:
  named: {launch}
  listed: sh build/listed
  unlisted: {launch}; sh build/unlisted
  wrong: {launch}; cat never-made
{SMALL}"
    ))
    .with_launcher()
    .with_stand_in_gpu("Stand-in", 90, 12040);
    let tests = |cell: serde_json::Value| -> Vec<_> {
        cell["tests"].as_array().unwrap().iter().map(verdict).collect()
    };
    assert_eq!(tests(project.cell("test", 1)), ["passed", "passed", "passed", "failed"]);
    project.run("pack -o ../bundle").success();
    let there = Project::empty().with("LD_LIBRARY_PATH", project.path("../driver").display());
    let line = format!("test --engine host --bundle {}", project.path("../bundle").display());
    assert_eq!(tests(there.cell(&line, 1)), ["passed", "passed", "built", "failed"]);
    there.run("report").says("the bundle lacks build/hidden");
}

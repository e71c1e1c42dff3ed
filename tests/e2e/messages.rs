//! No red without a cause, and no message that misleads.

use crate::support::{Project, SMALL, run};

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

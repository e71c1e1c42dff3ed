//! Machines as administrators set them up: small disks, noexec, and a store that colleagues share.

use crate::support::{Output, Project, SMALL_ID, run};

/// With a file system of its own at `../mounted`. `$0` is `matrix`.
fn with_tmpfs(project: &Project, options: &str, script: &str) -> Output {
    let script =
        format!("mkdir ../mounted; mount -t tmpfs -o {options} tmpfs ../mounted; {script}");
    run(project.program("unshare").args(["-m", "sh", "-c", &script, env!("CARGO_BIN_EXE_matrix")]))
}

#[test]
fn a_work_folder_that_cannot_run_programs_is_an_error() {
    let script = "MATRIX_WORK_DIR=../mounted \"$0\" build --engine apptainer";
    with_tmpfs(&Project::small(""), "noexec", script).exits(3).says("is mounted noexec");
}

#[test]
fn a_full_out_folder_holds_no_part_of_an_artifact() {
    let script = "\"$0\" build --engine apptainer --out ../mounted >&2; echo $?; ls -A ../mounted";
    assert_eq!(with_tmpfs(&Project::small(""), "size=200k", script).says(SMALL_ID).stdout, "3\n");
}

#[test]
fn a_colleagues_build_in_a_shared_store_troubles_nobody() {
    let project = Project::small("check: mkdir made; touch made/file");
    let script = r#"
        umask 002; cp "$0" ../matrix; mkdir ../store; chgrp 100 ../store; chmod g+ws ../store
        for user in 1 2; do cp -r . ../$user; chown -R $user ../$user; done
        as() {
            (cd ../$1; user=$1; shift; HOME=$PWD MATRIX_CACHE_DIR=../store \
                setpriv --reuid $user --regid $user --groups 100 ../matrix --engine apptainer "$@")
        }
        as 1 build; MATRIX_CACHE_LIMIT=100MB as 2 build; as 2 clean; as 1 build"#;
    let mut shell = project.program("sh");
    shell.env("DOCKER_HOST", "unix:///nonexistent/docker.sock");
    let said = run(shell.args(["-ec", script, env!("CARGO_BIN_EXE_matrix")])).success();
    assert!(!said.says("1 build reused").stderr.contains("warning"));
}

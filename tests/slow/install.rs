//! `matrix` as a stranger installs it.

use std::process::Command;

use crate::support::{Project, repository, run};

#[test]
fn an_installed_matrix_works_in_an_empty_folder() {
    let scratch = Project::empty();
    // One target folder for both, so that the dependencies are compiled once.
    let target = repository().join("target/installed");
    let cargo = |arguments: &[&str]| {
        run(Command::new(env!("CARGO"))
            .current_dir(repository())
            .env("CARGO_TARGET_DIR", &target)
            .args(arguments))
        .success()
    };
    cargo(&["package", "--allow-dirty", "--no-verify", "--locked"]);
    let name = concat!("cuda-matrix-", env!("CARGO_PKG_VERSION"));
    run(scratch.program("tar").arg("-xf").arg(target.join(format!("package/{name}.crate"))))
        .success();

    let (unpacked, git) = (scratch.path(name), format!("file://{}", repository().display()));
    for (root, source) in [
        ("from-crate", vec!["--path", unpacked.to_str().unwrap()]),
        ("from-git", vec!["--git", &git, "cuda-matrix"]),
    ] {
        let root = scratch.path(root);
        cargo(
            &[vec!["install", "--debug", "--locked", "--root", root.to_str().unwrap()], source]
                .concat(),
        );
        let project = Project::empty();
        let matrix = |line: &str| {
            run(project.program(root.join("bin/matrix")).args(line.split(' '))).success()
        };
        matrix("init");
        matrix("build cuda12.4-gcc11").says("built");
    }
}

#[test]
fn a_release_builds_a_project_on_glibc_2_17_with_no_rust() {
    let old = Project::new("matrix: {cuda: 12.4, gcc: 11, python: 3.12, os: manylinux2014}");
    let mut release = old.program(repository().join(".ci/release"));
    run(release.arg("dist").env("MATRIX_RELEASES", "https://files.example/v1/")).success();
    // Debian's packages can be locked only where there is apt.
    old.run("init -f locked/matrix.yaml").success();
    old.run("lock -f locked/matrix.yaml").success();
    let script = r#"
        test "$(getconf GNU_LIBC_VERSION)" = "glibc 2.17"
        command -v cargo && exit 1
        (cd dist && sha256sum --check SHA256SUMS)
        tar -xzf dist/matrix-*.tar.gz && install -D matrix-*/matrix ~/archive/bin/matrix
        python -m venv ~/wheel && ~/wheel/bin/pip install --quiet --no-index dist/*.whl
        for from in archive wheel; do
            mkdir ~/$from/project && cp locked/matrix.lock ~/$from/project
            (cd ~/$from/project && ../bin/matrix init --ci github)
            (cd ~/$from/project && ../bin/matrix build cuda12.4-gcc11)
            workflow=~/$from/project/.github/workflows/matrix-pr.yml
            grep -q "MATRIX_PIN: .$(sha256sum <~/archive/bin/matrix | cut -c-64)" $workflow
            grep -q "MATRIX_SOURCE: .https://files.example/v1/$(basename dist/*.tar.gz)" $workflow
        done"#;
    // In a cell root has no privileges, without which it cannot start a cell in turn.
    let old = old.as_ordinary_user();
    let printed = run(old.command("shell manylinux2014 -- bash -ec").arg(script)).success().stdout;
    assert_eq!(printed.matches("cuda12.4-gcc11-debian12  ○ built").count(), 2, "{printed}");
}

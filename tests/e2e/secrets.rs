//! No secret reaches what `matrix` writes.

use crate::support::{Project, SMALL, archive, run, server::Server, verdict};

const TOKEN: &str = "made-up-token-5f3a9c1e77";

/// The files below the project's outer folder, or among the store's builds, that hold `text`.
fn holding(project: &Project, text: &str) -> String {
    let builds = format!("{}/store-1/builds", project.env["MATRIX_CACHE_DIR"]);
    run(project.program("grep").args(["-rlsF", "--exclude=matrix.yaml", text, "..", &builds]))
        .stdout
}

#[test]
fn a_printed_value_or_login_reaches_no_log_report_or_rendered_file() {
    let project = Project::new(&format!(
        "build: |
  set -x; echo \"$KEY\" ${{INDEX#*bob:}}; head -c 65530 /dev/zero | tr '\\0' x; echo $TOKEN; false
pass_env: [TOKEN, KEY]
env: {{INDEX: 'redis://bob:made-up-password@db.example', VIA: 'bob:made-up-too@proxy.example:1'}}
{SMALL}"
    ))
    .with("TOKEN", TOKEN)
    .with("KEY", "made-up-first-line\nmade-up-second-line");
    let said = project.run("-v build").exits(1);
    project.write("../terminal", &(said.stdout + &said.stderr));
    for ending in ["html", "xml", "md"] {
        project.run(&format!("report -o ../report.{ending}")).exits(1);
    }
    for kind in ["dockerfile", "nix", "apptainer"] {
        project.run(&format!("render --as {kind} --out ../{kind}")).success();
    }
    assert!(holding(&project, "redis://db.example").contains("Dockerfile"));
    for secret in [TOKEN, "made-up-password", "made-up-too", "made-up-second-line"] {
        assert_eq!(holding(&project, secret), "");
    }
}

#[test]
fn a_build_that_holds_a_value_is_built_and_is_neither_kept_nor_shipped() {
    let token = format!("{TOKEN}-in-a-wheel");
    let project = Project::new(&format!(
        "build: |
  nvcc -cubin main.cu; mkdir /tmp/w; cd /tmp/w; git init -q; (echo $TOKEN; seq 500) >c.py; git add .
  git archive -o x.whl --format=zip $(git write-tree); tar -czf /cell/src/x.tar.gz x.whl
test: 'true'\npass_env: TOKEN\n{SMALL}"
    ))
    .with("TOKEN", &token);
    for _ in 0..2 {
        let cell = project.cell("build --out ../out", 0);
        assert_eq!((verdict(&cell).as_str(), &cell["cached"]), ("built", &false.into()));
    }
    project.run("pack -o ../bundle").exits(2).says("x.tar.gz holds the value of $TOKEN");
    project.run("pack -o ../bundle --allow-env-values").success();
    project.edit("matrix.yaml", "$TOKEN;", "$TOKEN >/dev/null;").cell("build", 0);
    assert_eq!(project.cell("build", 0)["cached"], true);
}

#[test]
fn a_token_in_an_address_is_sent_and_not_written_and_its_download_is_not_public() {
    let project = Project::empty().with_empty_store();
    let token = format!("{TOKEN}-in-a-path");
    let served = tempfile::tempdir().unwrap();
    let folder = served.path().join("t").join(&token);
    std::fs::create_dir_all(&folder).unwrap();
    let sha256 = archive(&folder, "own.tar.gz", &[("top/bin/tool", b"#!/bin/sh")]);
    let server = Server::serve(served.path());
    let url = format!("{}/t/{token}/own.tar.gz", server.url);
    let yaml = format!(
        "matrix: {{cuda: 12.4, gcc: 11, os: debian12, lib: own}}
parts: {{lib: {{own: {{url: '{url}', sha256: '{sha256}'}}}}}}"
    );
    let project = project.sharing_pins();
    project.write("matrix.yaml", &yaml).inside("cuda12 --engine apptainer", "tool");
    project.run("render --as dockerfile --out ../docker").success();
    assert_eq!(holding(&project, &token), "");

    let archives = || run(project.program("ls").arg("../store/store-1/archives")).stdout;
    let before = archives();
    project.run("clean --keep-public").success();
    let public = before.lines().filter(|name| !name.starts_with(&sha256));
    assert!(before.contains(&sha256) && public.eq(archives().lines()));
    assert_eq!(run(project.program("ls").arg("../store/store-1/parts")).stdout, "");
}

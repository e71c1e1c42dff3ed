//! The workflows that `init --ci` writes. Their shell steps are run here; their actions are only
//! linted.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use clap::Parser;
use cuda_matrix::internals::Cli;
use serde_json::Value;

use crate::support::{Output, Project, conda_tool, repository, run, sha256};

const GITHUB: [&str; 3] = [
    ".github/workflows/matrix-pr.yml",
    ".github/workflows/matrix-nightly.yml",
    ".github/workflows/matrix-gpu.yml",
];
const GITLAB: &str = ".gitlab-ci.yml";
const ARCHIVE: &str = "https://files.example/matrix.tar.gz";

/// Runs a job's shell steps in the project, as a runner would.
struct Runner<'a> {
    project: &'a Project,
    workflow: Value,
}

impl<'a> Runner<'a> {
    /// `matrix` is the script that stands on the path under that name, and in the archive that
    /// the jobs install.
    fn new(project: &'a Project, workflow: &str, matrix: &str) -> Self {
        project.write("../bin/matrix", &format!("#!/bin/bash\n{matrix}\n"));
        fs::set_permissions(project.path("../bin/matrix"), fs::Permissions::from_mode(0o755))
            .unwrap();
        run(project.program("tar").args(["-czf", "../matrix.tar.gz", "-C", "..", "bin"])).success();
        fs::create_dir_all(project.path("../temp")).unwrap();
        Self { project, workflow: serde_saphyr::from_str(&project.read(workflow)).unwrap() }
    }

    fn jobs(&self) -> impl Iterator<Item = (&String, &Value)> {
        let jobs = self.workflow.get("jobs").unwrap_or(&self.workflow).as_object().unwrap();
        jobs.iter().filter(|(name, _)| !name.starts_with('.'))
    }

    fn script(&self, job: &str) -> String {
        let (_, job) =
            self.jobs().find(|(name, _)| name.trim_start_matches("matrix-") == job).unwrap();
        let steps = job.get("steps").unwrap_or(&job["script"]).as_array().unwrap();
        steps
            .iter()
            .filter_map(|step| step.as_str().or(step["run"].as_str()))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn run(&self, job: &str, shard: u32) -> Output {
        let source =
            format!("file://{}", self.project.outer.path().join("matrix.tar.gz").display());
        self.run_from(job, shard, &source, &sha256(&self.project.path("../bin/matrix")))
    }

    fn run_from(&self, job: &str, shard: u32, source: &str, pin: &str) -> Output {
        let outer = self.project.outer.path();
        let variables = self.workflow.get("env").unwrap_or(&self.workflow[".matrix"]["variables"]);
        let mut bash = self.project.program("bash");
        bash.args(["-eo", "pipefail", "-c", &self.script(job)])
            .envs(
                ["MATRIX_FILE", "MATRIX_LOCK"]
                    .map(|name| (name, variables[name].as_str().unwrap())),
            )
            .envs(["SHARD", "CI_NODE_INDEX"].map(|name| (name, shard.to_string())))
            .envs([("SHARDS", "4"), ("CI_NODE_TOTAL", "4")])
            .envs(["GITHUB_STEP_SUMMARY", "GITHUB_PATH"].map(|name| (name, outer.join(name))))
            .envs([("MATRIX_SOURCE", source), ("MATRIX_PIN", pin)])
            .env("CI_PROJECT_DIR", &self.project.folder)
            .env("RUNNER_TEMP", outer.join("temp"))
            .env("PATH", format!("{}/bin:{}", outer.display(), std::env::var("PATH").unwrap()));
        run(&mut bash)
    }
}

fn with_workflows(project: Project, options: &str) -> Project {
    for service in ["github", "gitlab"] {
        project.run(&format!("init --ci {service} {options}")).success();
    }
    project
}

#[test]
fn the_workflows_pass_their_linters() {
    let project = with_workflows(Project::empty(), "-f 'a: #b/it is.yaml'");
    let own = fs::read_dir(repository().join(".github/workflows")).unwrap();
    let mut actionlint = project.program(conda_tool("actionlint", "1").join("bin/actionlint"));
    run(actionlint.args(GITHUB).args(own.map(|entry| entry.unwrap().path()))).success();

    let gitlab = Runner::new(&project, GITLAB, "");
    assert_eq!(gitlab.workflow[".matrix"]["variables"]["MATRIX_LOCK"], "a: #b/it is.lock");
    for (name, job) in gitlab.jobs() {
        let named = ["needs", "extends"].iter().flat_map(|key| match &job[key] {
            Value::Array(names) => names.iter().collect(),
            name => vec![name],
        });
        assert!(
            named.filter_map(Value::as_str).all(|other| gitlab.workflow.get(other).is_some()),
            "{name}"
        );
        project.write("job.sh", &gitlab.script(name.trim_start_matches("matrix-")));
        run(project.program("shellcheck").args(["--shell=bash", "job.sh"])).success();
    }
}

#[test]
fn every_command_line_is_one_that_matrix_takes() {
    // It writes what later steps read, so that each job runs to its end.
    let recorder = r#"printf '%q ' matrix "$@" >>../calls; echo >>../calls; echo results
        touch "$MATRIX_LOCK"
        if [ "${*: -2:1}" = -o ]; then mkdir -p "$(dirname "${!#}")"; touch "${!#}"; fi"#;
    for workflow in GITHUB.into_iter().chain([GITLAB]) {
        let project = with_workflows(Project::empty(), "-f 'my matrix.yaml'");
        let runner = Runner::new(&project, workflow, recorder);
        // The second night has a baseline.
        for (job, _) in runner.jobs().chain(runner.jobs()) {
            project.write("../calls", "");
            runner.run(job.trim_start_matches("matrix-"), 1).success();
            let calls = project.read("../calls");
            assert!(!calls.is_empty(), "{workflow}: {job} never calls matrix");
            for call in calls.lines() {
                let cli = Cli::try_parse_from(shlex::split(call).unwrap());
                let cli = cli.unwrap_or_else(|error| panic!("{workflow}: {call}\n{error}"));
                assert_eq!(cli.common.file, Path::new("my matrix.yaml"));
            }
        }
    }
}

/// Three cells in four shards, one of which fails. `results` is where the shards leave theirs.
fn nights(workflow: &str, results: &str) -> Project {
    let yaml = "build: test $MATRIX_KIND != bad; nvcc -cubin main.cu\nmatrix: {cuda: 12.4, gcc: \
                11, kind: [a, b, bad]}";
    let project = with_workflows(Project::new(yaml).keeping_pins_private(), "");
    assert_eq!(project.read("matrix.yaml"), yaml);
    // Other tests are using the store, so `clean` gets one of its own.
    let real = format!(
        "case $* in *clean*) MATRIX_CACHE_DIR=../cleaned ;; esac; exec {} \"$@\"",
        shlex::try_quote(env!("CARGO_BIN_EXE_matrix")).unwrap()
    );
    let runner = Runner::new(&project, workflow, &real);
    runner.run("lock", 0).success();
    for shard in 1..=4 {
        runner.run("shard", shard).success();
    }
    runner.run("report", 0).exits(1).says("kind_bad");
    // The same failure is no regression on the next night, but a missing shard still is not green.
    runner.run("report", 0).success();
    fs::remove_file(project.path(results).join("1.json")).unwrap();
    runner.run("report", 0).exits(3);
    fs::remove_dir_all(project.path(results)).unwrap();
    runner.run("report", 0).exits(2);
    project
}

#[test]
fn a_github_night_fails_for_a_regression_or_a_missing_shard() {
    let project = nights(GITHUB[1], "../temp/results");
    assert!(project.read("../GITHUB_STEP_SUMMARY").contains("cuda12.4-gcc11-debian12-kind_bad"));
}

#[test]
fn a_gitlab_night_fails_for_a_regression_or_a_missing_shard() {
    let project = nights(GITLAB, ".matrix/results");
    assert!(project.read(".matrix/report/report.xml").contains("<failure"));
}

#[test]
fn the_repositorys_own_workflows_are_the_templates() {
    let project = Project::copy_of(&["matrix.yaml", "kernels"]);
    let (source, pin) = ("https://git.example/matrix", "0".repeat(40));
    let project = with_workflows(project, &format!("--install-from {source}#{pin}"));
    for workflow in GITHUB {
        let expected = (project.read(workflow))
            .replace(&format!("\"{source}\""), "${{ github.server_url }}/${{ github.repository }}")
            .replace(&pin, "${{ github.sha }}")
            .replace("--locked --cover", "--cover");
        let own = fs::read_to_string(repository().join(workflow)).unwrap();
        assert!(
            own == expected,
            "{workflow} is out of date. docs/development.md says how to write it again"
        );
    }
}

#[test]
fn workflows_go_to_the_top_and_spare_what_is_there() {
    let project = Project::empty();
    let (mine, theirs) =
        ("matrix: {cuda: 12.4}", "stages: [build, deploy]\na: {script: !reference [b, c]}");
    project.write("gpu/matrix.yaml", mine).write(GITLAB, theirs).git("init");
    let init = |line| run(project.command(line).current_dir(project.path("gpu")));
    init("init --ci gitlab --force").success().says("include: .gitlab/matrix.yml");
    assert_eq!([project.read("gpu/matrix.yaml"), project.read(GITLAB)], [mine, theirs]);
    assert!(project.read(".gitlab/matrix.yml").contains("MATRIX_FILE: gpu/matrix.yaml\n"));
    assert!(project.read(".gitlab/matrix.yml").contains("  stage: deploy\n"));
    init("init --ci gitlab").exits(2).says("--force");
    project.write("../outside.yaml", "");
    init("init --ci github -f ../../outside.yaml").exits(2).says("CI would not see it");
}

#[test]
fn a_job_installs_only_the_pinned_program_and_stops_until_it_has_a_source() {
    let own = sha256(env!("CARGO_BIN_EXE_matrix").as_ref());
    for (service, workflow, root) in
        [("github", GITHUB[0], "../temp"), ("gitlab", GITLAB, ".matrix")]
    {
        let project = Project::empty();
        project.run(&format!("init --ci {service}")).success().says("cannot know where");
        assert!(project.read(workflow).contains("MATRIX_SOURCE: \"\"\n"));
        project.run(&format!("init --ci {service} --force --install-from {ARCHIVE}")).success();
        assert!([ARCHIVE, &own].iter().all(|it| project.read(workflow).contains(it)));

        let runner = Runner::new(&project, workflow, "");
        let installed = project.path(root).join("program/bin/matrix");
        runner.run_from("pairs", 1, "", &own).exits(1).says("Set MATRIX_SOURCE");
        let another = format!("file://{}", project.path("../matrix.tar.gz").display());
        runner.run_from("pairs", 1, &another, &own).exits(1).says("did NOT match");
        runner
            .run_from("pairs", 1, "https://git.example/m", &own)
            .exits(1)
            .says("a whole commit id");
        assert!(!installed.exists());
        runner.run("pairs", 1).success();
        assert!(installed.exists());
    }
}

#[test]
fn the_jobs_are_as_many_as_the_matrix_calls_for() {
    for (yaml, shards, has_gpu_job) in [
        ("matrix: {cuda: 12.4}", 1, false),
        (
            "test: {cpu: {run: ./a, gpus: 0}}\n\
             matrix: {cuda: 12.4, gcc: 9..13, python: [3.11, 3.12, 3.13]}",
            3,
            false,
        ),
        ("test: ./a\nmatrix: {cuda: 12.4..13.2, gcc: 9..13, python: [3.11, 3.12, 3.13]}", 8, true),
    ] {
        let project = with_workflows(Project::new(yaml), "");
        let [github, gitlab] =
            [GITHUB[1], GITLAB].map(|file| Runner::new(&project, file, "").workflow);
        let listed = github["jobs"]["shard"]["strategy"]["matrix"]["shard"].as_array().unwrap();
        assert_eq!(
            (listed.len(), gitlab["matrix-shard"]["parallel"].as_u64()),
            (shards, Some(shards as u64))
        );
        let limit = github["env"]["MATRIX_CACHE_LIMIT"].as_str().unwrap().trim_end_matches("MB");
        assert!(limit.parse::<usize>().unwrap() * shards < 10_000);
        assert!(
            github["jobs"].as_object().unwrap().values().all(|job| job["timeout-minutes"].is_u64())
        );
        assert_eq!(
            [project.path(GITHUB[2]).exists(), gitlab.get("matrix-gpu").is_some()],
            [has_gpu_job; 2]
        );
    }
}

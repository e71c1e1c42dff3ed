//! Evidence in, verdict out, with no container.

use anyhow::anyhow;
use itertools::Itertools;

use super::{
    evidence::{EarlierTest, Evidence, Expectations, Flaw, Goal, Mishap, TestEvidence},
    judge,
};
use crate::{
    base::exit::DiskFull,
    engine::launch::Ending,
    explain::{self, Finding},
    model::{
        cause::Cause,
        file_report::FileReport,
        outcome::Outcome,
        results::{Gpu, Stage, Status},
        tests::{CaseStatus, Coverage, SanitizerTool, TestSpec},
    },
    pipeline::{
        built::BuiltCode,
        launches::Launches,
        observation::{GpuFault, MachineSystem, Observation},
        sanitizer::Sanitized,
    },
    spec::script::Task,
};

/// A change to the evidence of a cell that passes.
type Twist = fn(&mut Evidence);

const KERNELS: [&str; 2] = ["_Z5twicePf", "_Z4idlev"];

fn launched(names: &[&str]) -> Option<Launches> {
    let kernels = names.iter().map(ToString::to_string).collect();
    Some(Launches { count: names.len() as u64, kernels, ..Launches::default() })
}

/// CUDA 12.4 with code for sm_90, on such a GPU, with one test that launches one of two kernels.
fn passing() -> Evidence {
    let gpu = Gpu {
        name: "H100".into(),
        capability: 90,
        count: 2,
        driver: None,
        driver_cuda: "12.4".into(),
    };
    let ran =
        |task, launches| Observation { launches, ..Observation::bare(task, Ending::Exited(0)) };
    let file =
        FileReport { sass: vec!["sm_90".into()], nvcc: vec!["12.4".into()], ..Default::default() };
    Evidence {
        steps: vec![Observation { had_network: true, ..ran(Task::Build, None) }],
        is_built: true,
        code: BuiltCode {
            versions: [("cuda".to_owned(), "12.4.131".to_owned())].into(),
            files: vec![file],
            kernels: KERNELS.map(String::from).into(),
            ..BuiltCode::default()
        },
        probes: vec![Observation { gpu: Some(gpu), ..ran(Task::ProbeGpu, launched(&["squares"])) }],
        tests: vec![TestEvidence {
            spec: TestSpec { name: "unit".into(), ..TestSpec::default() },
            runs: vec![ran(Task::Test, launched(&KERNELS[..1]))],
            ..TestEvidence::default()
        }],
        machine_has_gpu: true,
        ..Evidence::default()
    }
}

fn testing(tests: usize) -> Expectations {
    Expectations { goal: Goal::Test, tests, ..Expectations::default() }
}

fn verdict(outcome: &Outcome) -> String {
    let stage = outcome.stage.map(|stage| stage.to_string());
    let cause = outcome.cause.as_ref().map(ToString::to_string);
    itertools::chain!([outcome.status.to_string()], stage, cause).join(" ")
}

#[track_caller]
fn check(expectations: impl Fn(&Evidence) -> Expectations, rows: &[(Twist, &str)]) {
    for (row, (change, expected)) in rows.iter().enumerate() {
        let mut evidence = passing();
        change(&mut evidence);
        let outcome = judge(&evidence, &expectations(&evidence));
        assert_eq!(verdict(&outcome), *expected, "row {row}: {outcome:#?}");
    }
}

#[track_caller]
fn check_tested(rows: &[(Twist, &str)]) {
    check(|evidence| testing(evidence.tests.len()), rows);
}

fn fail(task: &mut Observation, cause: Option<&str>) {
    task.ending = Ending::Exited(1);
    task.finding = cause.map(|cause| Finding {
        cause: cause.into(),
        line: String::new(),
        line_number: 1,
        advice: String::new(),
    });
}

fn run(evidence: &mut Evidence) -> &mut Observation {
    &mut evidence.tests[0].runs[0]
}

fn gpu(evidence: &mut Evidence) -> &mut Gpu {
    evidence.probes[0].gpu.as_mut().unwrap()
}

fn fault(evidence: &mut Evidence, fault: GpuFault) {
    fail(&mut evidence.probes[0], None);
    evidence.probes[0].gpu_fault = Some(fault);
}

fn mishap(error: anyhow::Error) -> Option<Mishap> {
    Some(Mishap::of(&error, Stage::Provision))
}

fn uncontain(task: &mut Observation) -> &mut Observation {
    task.uncontained = Some(MachineSystem { name: "Linux".into(), glibc: "2.28".parse().ok() });
    task
}

fn cases(evidence: &mut Evidence, statuses: &[CaseStatus]) {
    let named = statuses.iter().enumerate().map(|(number, it)| (format!("case{number}"), *it));
    run(evidence).cases = Some(Ok(named.collect()));
}

fn sanitize(evidence: &mut Evidence, findings: Option<u64>, kernel: Option<&str>) {
    let found =
        Sanitized { has_run: true, findings, kernel: kernel.map(Into::into), ..Default::default() };
    run(evidence).sanitized = Some((SanitizerTool::Memcheck, found));
}

/// Adds a test like the first, and gives it.
fn another(evidence: &mut Evidence) -> &mut TestEvidence {
    evidence.tests.push(evidence.tests[0].clone());
    evidence.tests.last_mut().unwrap()
}

#[test]
fn a_build_is_the_projects_fault_unless_the_machine_gave_out() {
    fn offline(it: &mut Evidence) {
        fail(&mut it.steps[0], None);
        it.steps[0].last_lines = vec!["curl: (6) Could not resolve host: a.example".into()];
    }
    fn offline_by_choice(it: &mut Evidence) {
        offline(it);
        it.steps[0].had_network = false;
    }
    fn flawed(it: &mut Evidence) {
        it.flaw = Some(Flaw {
            cause: Cause::NO_GPU_CODE,
            reason: String::new(),
            line: None,
            advice: None,
        });
    }
    let rows: &[(Twist, &str)] = &[
        (|_| {}, "built"),
        (|it| it.is_built = false, "not-run"),
        (|it| fail(&mut it.steps[0], None), "failed build"),
        (|it| fail(&mut it.steps[0], Some("header-missing")), "failed build header-missing"),
        (|it| fail(&mut it.steps[0], Some("no-gpu")), "failed build no-gpu"),
        (|it| fail(&mut it.steps[0], Some("disk-full")), "failed build"),
        (|it| it.steps[0].ending = Ending::TimedOut, "failed build"),
        (|it| it.steps[0].ending = Ending::Flooded, "failed build"),
        (|it| it.steps[0].ending = Ending::OutOfMemory, "error build build-out-of-memory"),
        (|it| it.steps[0].ending = Ending::EngineFailed, "error build"),
        (|it| it.steps[0].ending = Ending::Cancelled, "not-run"),
        (|it| it.steps[0].has_started = false, "error build"),
        (offline, "error build network"),
        (offline_by_choice, "failed build"),
        (flawed, "failed verify no-gpu-code"),
        (|it| it.steps.push(Observation::bare(Task::Check, Ending::Exited(2))), "failed check"),
        (|it| it.mishap = mishap(anyhow!("a download failed")), "error provision"),
        (|it| it.mishap = mishap(DiskFull(String::new()).into()), "error provision disk-full"),
        (|it| (it.mishap, it.was_interrupted) = (mishap(anyhow!("gone")), true), "not-run"),
        (|it| it.was_interrupted = true, "built"),
    ];
    check(|_| Expectations::default(), rows);
}

#[test]
fn words_in_a_log_blame_the_machine_only_where_its_state_bears_them_out() {
    fn said<'a>(it: &'a mut Evidence, cause: &str) -> &'a mut Observation {
        fail(run(it), Some(cause));
        run(it)
    }
    fn killed(it: &mut Evidence) -> &mut Observation {
        run(it).ending = Ending::Exited(137);
        run(it)
    }
    fn probed(it: &mut Evidence, fault: Option<GpuFault>, is_gpu_crowded: bool) {
        let probe = Observation { gpu_fault: fault, is_gpu_crowded, ..it.probes[0].clone() };
        said(it, "gpu-out-of-memory").probe_after = Some(probe.into());
    }
    fn printed<'a>(it: &'a mut Evidence, line: &str) -> &'a mut Observation {
        fail(run(it), None);
        (run(it).last_lines, run(it).had_network) = (vec![line.into()], true);
        run(it)
    }
    fn left_out(it: &mut Evidence) -> &mut Evidence {
        it.code.left_out.insert("unit".into());
        it
    }
    fn for_another_cpu(it: &mut Evidence) {
        it.code.cpu_features = vec!["avx512f".into()];
        run(it).ending = Ending::Exited(132);
    }
    check_tested(&[
        (|it| _ = said(it, "disk-full"), "failed test"),
        (|it| said(it, "disk-full").machine.was_disk_low = true, "error test disk-full"),
        (|it| printed(it, "").machine.was_disk_low = true, "failed test"),
        (|it| printed(it, "").machine.is_disk_full = true, "error test disk-full"),
        (|it| _ = said(it, "no-gpu"), "failed test"),
        (|it| _ = killed(it), "failed test"),
        (|it| killed(it).machine.was_memory_low = true, "failed test"),
        (|it| killed(it).machine.has_killed = true, "error test build-out-of-memory"),
        (|it| printed(it, "").machine.has_killed = true, "failed test"),
        (|it| probed(it, None, false), "failed test"),
        (|it| probed(it, None, true), "error test gpu-out-of-memory"),
        (|it| probed(it, Some(GpuFault::NoDevice), false), "error test"),
        (
            |it| _ = printed(it, "Too many open files").machine.limits.insert('n', 1024),
            "failed test",
        ),
        (|it| _ = printed(it, "Too many open files").machine.limits.insert('n', 64), "error test"),
        (|it| _ = printed(it, "std::bad_alloc").machine.limits.insert('v', 1 << 20), "error test"),
        (|it| _ = printed(it, "http://a.example/: Connection refused"), "error test network"),
        (|it| _ = printed(it, "http://localhost:1/: Connection refused"), "failed test"),
        (
            |it| printed(left_out(it), "sh: build/unit: not found").ending = Ending::Exited(127),
            "built",
        ),
        (|it| _ = printed(left_out(it), "sh: build/unit: not found"), "failed test"),
        (|it| _ = printed(left_out(it), "cat: build/other: No such file"), "failed test"),
        (for_another_cpu, "built"),
    ]);
}

#[test]
fn a_gpu_that_cannot_run_the_cell_fails_nothing() {
    fn no_gpu_here(it: &mut Evidence) {
        fault(it, GpuFault::NoDriver);
        it.machine_has_gpu = false;
    }
    fn needs_newer_glibc(it: &mut Evidence) {
        uncontain(&mut it.probes[0]);
        it.code.glibc = "2.34".parse().ok();
    }
    fn needs_newer_driver(it: &mut Evidence) {
        gpu(it).driver_cuda = "12.0".into();
        fail(run(it), Some("ptx-too-new"));
    }
    fn refused(it: &mut Evidence) {
        it.probes[0].ending = Ending::GpusRefused(String::new());
    }
    fn on_blackwell(it: &mut Evidence, cuda: &str, cudnn: &str) {
        gpu(it).capability = 120;
        it.code.files.clear();
        it.code.versions.extend([("cuda".into(), cuda.into()), ("cudnn".into(), cudnn.into())]);
    }
    check_tested(&[
        (|it| on_blackwell(it, "12.4", "9.6.0"), "built no-kernel-image"),
        (|it| on_blackwell(it, "11.8", "9.10.2"), "built no-kernel-image"),
        (|it| on_blackwell(it, "12.4", "9.7.0"), "passed"),
        (no_gpu_here, "built no-gpu"),
        (|it| fault(it, GpuFault::NoDevice), "built no-gpu"),
        (|it| fault(it, GpuFault::NoDriver), "error test container-gpu-runtime"),
        (refused, "error test container-gpu-runtime"),
        (|it| fail(&mut it.probes[0], None), "error test"),
        (|it| it.probes[0].ending = Ending::TimedOut, "error test"),
        (|it| fault(it, GpuFault::OutOfMemory), "error test gpu-out-of-memory"),
        (|it| gpu(it).driver_cuda = "11.8".into(), "built driver-too-old"),
        (|it| gpu(it).driver_cuda = "12.0".into(), "passed"),
        (|it| gpu(it).capability = 80, "built no-kernel-image"),
        (needs_newer_glibc, "built glibc-too-old"),
        (|it| fail(uncontain(run(it)), Some("glibc-too-old")), "built glibc-too-old"),
        (|it| fail(run(it), Some("glibc-too-old")), "failed test glibc-too-old"),
        (needs_newer_driver, "built ptx-too-new"),
        (|it| fail(run(it), Some("ptx-too-new")), "failed test ptx-too-new"),
        (|it| it.tests[0].spec.gpus = Some(3), "built"),
        (|it| it.tests[0].spec.gpus = Some(2), "passed"),
    ]);
}

#[test]
fn passed_takes_a_launch_of_this_builds_kernels_under_a_proven_counter() {
    fn only_a_library(it: &mut Evidence) -> &mut Evidence {
        run(it).launches = launched(&["gemm"]);
        it
    }
    fn unseen_probe(it: &mut Evidence) {
        it.probes[0].launches = launched(&[]);
        fail(run(it), None);
    }
    fn trusted(it: &mut Evidence) {
        (it.probes[0].launches, run(it).launches) = (None, None);
        it.tests[0].spec.is_trusted = true;
    }
    fn bypassed(it: &mut Evidence) {
        run(it).launches = Some(Launches { was_bypassed: true, ..Launches::default() });
    }
    fn nameless(it: &mut Evidence) {
        run(it).launches = Some(Launches { count: 1, has_unnamed: true, ..Launches::default() });
    }
    check_tested(&[
        (|_| {}, "passed"),
        (|it| fail(run(it), None), "failed test"),
        (|it| run(it).launches = launched(&[]), "failed test gpu-unused"),
        (|it| run(it).launches = launched(&["gemm"]), "failed test gpu-unused"),
        (|it| another(it).runs[0].launches = launched(&["gemm"]), "passed"),
        (|it| another(it).runs[0].launches = launched(&[]), "failed test gpu-unused"),
        (|it| only_a_library(it).code.compiles_at_run_time = true, "passed"),
        (|it| only_a_library(it).code.kernels.clear(), "passed"),
        (|it| uncontain(run(it)).launches = launched(&["gemm"]), "built gpu-unproven"),
        (|it| uncontain(run(it)).launches = launched(&[]), "built gpu-unproven"),
        (nameless, "passed"),
        (bypassed, "built gpu-unproven"),
        (unseen_probe, "built gpu-unproven"),
        (trusted, "passed"),
        (|it| it.tests[0].spec.gpus = Some(0), "built"),
        (|it| another(it).spec.gpus = Some(0), "passed"),
        (|it| another(it).spec.gpus = Some(3), "built"),
        (|it| another(it).runs.clear(), "not-run"),
        (|it| it.tests.clear(), "built"),
    ]);
}

#[test]
fn cases_and_the_sanitizer_can_take_a_pass_away() {
    use CaseStatus::{Failed, Passed, Skipped};
    check_tested(&[
        (|it| cases(it, &[Passed, Skipped]), "passed"),
        (|it| cases(it, &[Passed, Failed]), "failed test"),
        (|it| cases(it, &[Skipped]), "failed test tests-skipped"),
        (|it| cases(it, &[]), "failed test tests-skipped"),
        (|it| run(it).cases = Some(Err("it is cut off".into())), "failed test"),
        (|it| sanitize(it, Some(0), None), "passed"),
        (|it| sanitize(it, Some(1), Some("twice")), "failed test sanitizer"),
        (|it| sanitize(it, Some(1), None), "error test"),
        (|it| sanitize(it, None, None), "built gpu-unproven"),
        (
            |it| run(it).sanitized = Some((SanitizerTool::Memcheck, Sanitized::default())),
            "error test",
        ),
    ]);
}

#[test]
fn an_expected_failure_covers_only_a_failure_at_its_stage() {
    let expecting = |goal, fails_only_in_tests| {
        let failure = Some("known".to_owned());
        move |_: &Evidence| Expectations {
            goal,
            fails_only_in_tests,
            failure: failure.clone(),
            ..testing(1)
        }
    };
    let rows: &[(Twist, &str)] = &[
        (|_| {}, "failed test"),
        (|it| fail(run(it), None), "expected-failure test"),
        (|it| fail(&mut it.steps[0], None), "expected-failure build"),
        (|it| it.steps[0].ending = Ending::OutOfMemory, "error build build-out-of-memory"),
        (|it| fault(it, GpuFault::NoDevice), "built no-gpu"),
    ];
    check(expecting(Goal::Test, false), rows);
    check(expecting(Goal::Build, false), &[(|_| {}, "failed build")]);
    check(expecting(Goal::BuildForTests, false), &[(|_| {}, "built")]);
    let rows: &[(Twist, &str)] =
        &[(|_| {}, "built"), (|it| fail(&mut it.steps[0], None), "failed build")];
    check(expecting(Goal::Build, true), rows);
}

#[test]
fn a_build_that_is_not_tested_now_goes_by_its_earlier_tests() {
    fn on(it: &mut Evidence, statuses: &[Status]) {
        let earlier = |&status| EarlierTest { model: "H100".into(), status, cause: None };
        it.earlier_tests = statuses.iter().map(earlier).collect();
    }
    let rows: &[(Twist, &str)] = &[
        (|it| on(it, &[Status::Passed]), "passed"),
        (|it| on(it, &[Status::Passed, Status::Failed]), "failed test"),
    ];
    check(|_| Expectations::default(), rows);
}

#[test]
fn coverage_names_the_kernels_that_no_test_launched() {
    let mut evidence = passing();
    evidence
        .code
        .kernels
        .extend(["__nv_static_22__a14c817d_4_k_cu__Z1fi__Z1sPi".into(), "i".into()]);
    let not_launched = ["idle()", "s(int*)", "i"].map(String::from).into();
    let expected = Coverage { launched: 1, built: 4, not_launched };
    assert_eq!(judge(&evidence, &testing(1)).kernels, Some(expected));
}

#[test]
fn the_catalogue_has_each_cause_that_the_judge_gives() {
    for cause in Cause::DECIDED {
        assert!(explain::advice(cause).is_some(), "{cause}");
    }
}

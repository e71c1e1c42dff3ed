use cuda_matrix::internals::{self, CellResult, Results, Stage, Status, merge, regressions};
use itertools::Itertools;

use crate::{
    assert_holds,
    sweeps::{self, fail, gpu, stop, sweep},
    text,
};

fn shards(whole: &Results, count: usize) -> Vec<Results> {
    let shard = |number: usize| {
        let mut shard = Results {
            shard: Some(format!("{}/{count}", number + 1)),
            cells: Vec::new(),
            ..whole.clone()
        };
        for (index, mut cell) in whole.cells.iter().cloned().enumerate() {
            if index % count == number {
                shard.cells.push(cell);
                continue;
            }
            if cell.status != Status::Unsupported {
                stop(&mut cell, Status::NotRun, "its shard is missing");
            }
            shard.other_shards.push(cell);
        }
        shard
    };
    (0..count).map(shard).collect()
}

fn try_merge(files: &[&Results]) -> anyhow::Result<Results> {
    merge(
        files
            .iter()
            .enumerate()
            .map(|(index, &results)| (format!("{index}.json"), results.clone()))
            .collect(),
    )
}

fn merged(files: &[&Results]) -> Results {
    try_merge(files).unwrap()
}

fn statuses(results: &Results) -> Vec<String> {
    results.cells.iter().map(|cell| format!("{} {}", cell.id, cell.status)).collect()
}

fn on_gpu(name: &str, judge: impl Fn(&mut CellResult)) -> Results {
    sweep(&[("cuda", "12 13")], |cell| {
        cell.gpu = Some(gpu(name));
        judge(cell);
    })
}

#[test]
fn three_shards_equal_the_whole_in_any_order_and_in_steps() {
    let whole = sweeps::medium();
    for order in shards(&whole, 3).iter().permutations(3) {
        assert!(merged(&order) == whole);
        assert!(merged(&[&merged(&order[..2]), order[2]]) == whole);
    }
    assert!(merged(&[&whole, &whole]) == whole);
}

#[test]
fn a_missing_shard_leaves_the_answer_incomplete() {
    let shards = shards(&sweep(&[("gcc", "9 10 11")], |_| {}), 3);
    let results = merged(&[&shards[0], &shards[2]]);
    assert_eq!(statuses(&results), ["gcc9 passed", "gcc10 not-run", "gcc11 passed"]);
    assert_eq!(results.exit_code(), internals::INCOMPLETE);
}

#[test]
fn other_sources_and_other_pins_are_refused() {
    let refusal = |change: fn(&mut Results)| {
        let mut other = sweeps::small();
        change(&mut other);
        let error = try_merge(&[&sweeps::small(), &other]).unwrap_err();
        assert!(internals::is_bad_input(&error));
        error.to_string()
    };
    assert_holds(
        &refusal(|other| other.source.digest.push('x')),
        &["0.json and 1.json", "files differ"],
    );
    assert_holds(
        &refusal(|other| other.source.commit = Some("beef".into())),
        &["0.json and 1.json", "and beef"],
    );
    assert_holds(
        &refusal(|other| other.pins.get_mut("gcc 9").unwrap().clear()),
        &["0.json and 1.json", "gcc 9 (gcc-9.0-h1_0.conda)"],
    );
    assert!(internals::is_bad_input(&try_merge(&[]).unwrap_err()));
}

#[test]
fn another_folder_name_or_no_git_is_the_same_source() {
    let mut other = sweeps::small();
    (other.source.name, other.source.commit) = ("checkout".into(), None);
    assert_eq!(merged(&[&other, &sweeps::small()]), sweeps::small());
}

#[test]
fn a_test_run_outweighs_the_build_and_a_failure_is_never_hidden() {
    let built = on_gpu("", |cell| stop(cell, Status::Built, "no GPU"));
    let tested = Results { needs_tests: true, ..on_gpu("H100", |_| {}) };
    let offline = on_gpu("", |cell| stop(cell, Status::Error, "no network"));
    for order in [&built, &tested, &offline].into_iter().permutations(3) {
        assert_eq!(merged(&order), tested);
    }
    let flaky = merged(&[&on_gpu("H100", |cell| fail(cell, Stage::Test)), &tested]);
    assert_eq!(statuses(&flaky), ["cuda12 failed", "cuda13 failed"]);
    assert_holds(&text(&flaky, None), &["another run of this cell, from the same files, passed"]);
}

#[test]
fn gpu_models_become_an_axis() {
    let built = on_gpu("", |cell| stop(cell, Status::Built, "no GPU"));
    let (a100, h100, t4) = (
        on_gpu("A100", |_| {}),
        on_gpu("H100", |_| {}),
        on_gpu("Tesla T4", |cell| fail(cell, Stage::Test)),
    );
    let results = merged(&[&t4, &built, &a100, &h100]);
    assert_eq!(
        statuses(&results)[..3],
        ["cuda12-gpu_a100 passed", "cuda12-gpu_h100 passed", "cuda12-gpu_tesla_t4 failed"]
    );
    assert_holds(&text(&results, None), &["both failures have gpu = Tesla T4"]);
    assert_eq!(merged(&[&merged(&[&a100, &t4]), &h100, &built]), results);
    assert_eq!(regressions(&results, Some(&t4)), [""; 0]);
    assert_eq!(regressions(&results, Some(&a100)).len(), 2);
}

#[test]
fn one_model_does_not_answer_for_anothers_missing_shard() {
    let (a100, h100) = (shards(&on_gpu("A100", |_| {}), 2), shards(&on_gpu("H100", |_| {}), 2));
    let results = merged(&[&a100[0], &a100[1], &h100[0]]);
    assert_eq!(statuses(&results)[2..], ["cuda13-gpu_a100 passed", "cuda13-gpu_h100 not-run"]);
    assert_eq!(merged(&[&results]), results);
    // But the shards of one run may land on different models.
    assert_eq!(
        statuses(&merged(&[&a100[0], &h100[1]])),
        ["cuda12-gpu_a100 passed", "cuda13-gpu_h100 passed"]
    );
}

#[test]
fn a_users_own_gpu_axis_is_left_alone() {
    let run = |model| sweep(&[("gpu", "on")], |cell| cell.gpu = Some(gpu(model)));
    let results = merged(&[&run("A100"), &run("H100")]);
    assert_eq!(
        results.cells[0].axes.iter().collect_vec(),
        [(&"gpu".into(), &"on".into()), (&"gpu_model".into(), &"A100".into())]
    );
    assert_eq!(merged(&[&results]), results);
}

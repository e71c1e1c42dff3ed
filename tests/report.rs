//! The report's formats, blame, history and merging, on made-up results.

#[path = "fixtures/report/sweeps.rs"]
mod sweeps;

#[path = "report/blame.rs"]
mod blame;
#[path = "report/formats.rs"]
mod formats;
#[path = "report/history.rs"]
mod history;
#[path = "report/merge.rs"]
mod merge;
#[path = "report/split_tests.rs"]
mod split_tests;
#[path = "report/support.rs"]
mod support;

use cuda_matrix::internals::{Format, Results, render};
use proptest::test_runner::{Config, RngSeed};

fn text(results: &Results, baseline: Option<&Results>) -> String {
    render(results, baseline, Format::Text, None).unwrap()
}

fn seeded() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

//! What the first release stored opens whole.

mod support;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use support::{Project, repository, verdict};

fn stored() -> Project {
    let (project, fixtures) =
        (Project::empty().with_empty_store(), repository().join("tests/fixtures/format-1"));
    project.add(&fixtures, "");
    project.add(&fixtures.join("history"), ".matrix");
    project.write("matrix.lock", &project.read("lock.json"));
    project
}

fn json_in(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

/// Every value of `old` is in `new`, which may have more keys.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, at: &str) {
    match old {
        Value::Object(fields) => {
            for (key, old) in fields {
                assert!(new.get(key).is_some(), "{at}/{key} is lost");
                assert_holds(&new[key], old, &format!("{at}/{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{at}");
            items.iter().enumerate().for_each(|(place, old)| assert_holds(&new[place], old, at));
        }
        _ => assert_eq!(new, old, "{at}"),
    }
}

#[test]
fn the_matrix_file_plans_the_same_cells() {
    let project = stored();
    let ids = |file: Value| {
        file["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].to_string())
            .sorted()
            .collect_vec()
    };
    let planned = project.run("plan --format json").success().json();
    assert_eq!(ids(planned), ids(json_in(&project, ".matrix/results.json")));
}

#[test]
fn the_lock_serves_unchanged_and_keeps_every_pin_when_it_is_rewritten() {
    let project = stored();
    project.run("lock --locked --offline").success().says("pins 9 parts: 186 archives");
    project.run("lock --offline").success();
    assert_eq!(project.read("matrix.lock"), project.read("lock.json"));

    // A pin that no cell uses is dropped, and so the file is written again.
    let old = json_in(&project, "lock.json");
    let mut more = old.clone();
    more["parts"]["gcc 8 (glibc 2.28)"] = old["parts"]["gcc 11 (glibc 2.28)"].clone();
    project.write("matrix.lock", &more.to_string()).run("lock --offline").success();
    let new = json_in(&project, "matrix.lock");
    assert_eq!(
        (&new["version"], &new["parts"][0]["request"]["platform"]),
        (&json!(2), &json!("linux-x86_64"))
    );
    let listed = project.run("lock --locked --offline --format json").success().json();
    let names =
        listed["parts"].as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap());
    assert!(names.sorted().eq(old["parts"].as_object().unwrap().keys()));
    let by_archives = |pins: &mut dyn Iterator<Item = &Value>| -> BTreeMap<_, _> {
        pins.map(|pin| {
            (pin["archives"].to_string(), [pin["source"].clone(), pin["version"].clone()])
        })
        .collect()
    };
    assert_eq!(
        by_archives(&mut new["parts"].as_array().unwrap().iter()),
        by_archives(&mut old["parts"].as_object().unwrap().values())
    );
}

#[test]
fn the_results_lose_nothing_and_the_history_still_compares() {
    let project = stored();
    let mut old = json_in(&project, ".matrix/results.json");
    old["version"] = json!(2);
    assert_holds(&project.run("report --format json").exits(1).json(), &old, "");
    project
        .run("report")
        .exits(1)
        .says("new    1 cell (failed): cuda12.4-gcc11-debian12-kind_broken");
    for format in ["html", "markdown", "junit", "svg"] {
        project
            .run(&format!("report --merge .matrix/results.json --format {format}"))
            .exits(1)
            .says("broken");
    }
}

#[test]
fn the_bundle_gives_the_same_verdicts_and_joins_the_history() {
    let project = stored();
    let driver = project.outer.path().join("driver");
    support::stand_in_driver(&driver, "Stand-in", 90, 12040);
    let project = project.with("LD_LIBRARY_PATH", driver.display());
    let cells = project.cells("test --bundle two-cells.bundle --engine host", 0);
    assert_eq!(cells.iter().map(verdict).collect_vec(), ["passed", "expected-failure test"]);
    assert_eq!(cells[0]["tests"][0]["launches"], 1);
    assert_eq!(cells[0]["artifacts"][0]["sass"], json!(["sm_90"]));
    assert_eq!(std::fs::read_dir(project.path(".matrix/runs")).unwrap().count(), 4);
}

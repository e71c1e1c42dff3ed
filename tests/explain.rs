//! `tests/fixtures/explain/<cause>/` holds logs with that cause, and `none/` ordinary failures.
//! A `real-` log came from running the tools, with its paths shortened. A `written-` log is made
//! up.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use cuda_matrix::internals::{Finding, advice, causes, explain, is_machine_fault};
use proptest::prelude::*;

const FAULT: &str = "nvcc fatal   : Unsupported gpu architecture 'compute_35'";
const NEVER_IN_A_LOG: [&str; 9] = [
    "artifact-damaged",
    "gpu-unused",
    "gpu-unproven",
    "tests-skipped",
    "sanitizer",
    "no-gpu-code",
    "arch-missing",
    "artifact-missing",
    "wrong-toolchain",
];

struct Fixture {
    name: String,
    cause: String,
    log: String,
}

fn fixtures() -> Vec<Fixture> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/explain");
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut fixtures = Vec::new();
    for folder in list(&root) {
        fixtures.extend(list(&folder.path()).map(|file| Fixture {
            name: file.path().display().to_string(),
            cause: folder.file_name().into_string().unwrap(),
            log: fs::read_to_string(file.path()).unwrap(),
        }));
    }
    fixtures
}

fn find(log: impl AsRef<[u8]>) -> Option<Finding> {
    explain(log.as_ref()).unwrap().finding
}

fn assert_causes_hold(disguise: impl Fn(&str) -> String) {
    let wrong = fixtures().into_iter().filter_map(|fixture| {
        let found = find(disguise(&fixture.log));
        let cause = found.as_ref().map_or("none", |found| &found.cause);
        (cause != fixture.cause).then(|| format!("{}: {found:?}", fixture.name))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

fn each_line(log: &str, change: impl Fn(&str) -> String) -> String {
    log.lines().map(change).collect()
}

#[test]
fn every_fixture_gets_its_cause() {
    assert_causes_hold(str::to_owned);
}

#[test]
fn time_stamps_change_nothing() {
    for stamp in ["2026-01-05T10:00:00.1234567Z ", "#12 34.56 ", "[10:00:00] "] {
        assert_causes_hold(|log| each_line(log, |line| format!("{stamp}{line}\n")));
    }
}

#[test]
fn colours_and_windows_line_ends_change_nothing() {
    assert_causes_hold(|log| {
        let log = log.replace("error:", "\x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K");
        each_line(&log, |line| format!("\x1b[1m{line}\x1b[0m\r\n"))
    });
}

#[test]
fn the_style_of_quotes_changes_nothing() {
    assert_causes_hold(|log| log.replace(['‘', '’', '"'], "'"));
    assert_causes_hold(|log| log.replace(['\'', '"'], "’"));
    assert_causes_hold(|log| log.replace(['‘', '’'], "&#39;"));
}

#[test]
fn every_cause_that_a_log_can_show_has_a_fixture() {
    let mut covered: BTreeSet<_> = fixtures().into_iter().map(|f| f.cause).collect();
    assert!(covered.remove("none"));
    covered.extend(NEVER_IN_A_LOG.map(String::from));
    assert_eq!(covered, causes().map(|(id, _)| id.to_owned()).collect());
}

#[test]
fn every_cause_has_advice_and_six_are_the_machines() {
    assert!(causes().all(|(id, _)| advice(id).is_some_and(|text| text.ends_with('.'))));
    assert_eq!(advice("bad-luck"), None);
    let ids = causes().map(|(id, _)| id);
    assert_eq!(
        ids.filter(|id| is_machine_fault(id)).collect::<Vec<_>>(),
        [
            "disk-full",
            "container-gpu-runtime",
            "gpu-out-of-memory",
            "build-out-of-memory",
            "network",
            "no-gpu"
        ]
    );
}

#[test]
fn the_manual_lists_the_catalogue() {
    let rows = causes().map(|(id, when)| {
        let machine = if is_machine_fault(id) { "yes" } else { "" };
        format!("| `{id}` | {when} | {machine} |\n")
    });
    let table = format!("|---|---|---|\n{}\n", rows.collect::<String>());
    let manual = include_str!("../docs/reference/causes.md");
    assert!(manual.contains(&table), "docs/reference/causes.md needs:\n{table}");
}

#[test]
fn the_first_error_is_shown_cleaned_with_its_number() {
    let first = b"make\r\n\xff\xfe\n 10%\r 90%\r\x1b[31m";
    let rest = format!("{FAULT}\x1b[0m\r\nld: cannot find -lblur\n");
    let expected = Finding {
        cause: "arch-unsupported".into(),
        line: FAULT.into(),
        line_number: 3,
        advice: advice("arch-unsupported").unwrap().into(),
    };
    assert_eq!(find([first, rest.as_bytes()].concat()), Some(expected));
}

#[test]
fn a_rule_can_refine_the_advice() {
    let stub = find("ld: cannot find -lcuda").unwrap();
    assert_eq!(&*stub.cause, "link-library-missing");
    assert!(stub.advice.contains("lib64/stubs"), "{stub:?}");
    let other = find("ld: cannot find -lcudart").unwrap();
    assert_eq!(Some(&*other.advice), advice("link-library-missing"));
}

#[test]
fn a_wrapped_message_is_shown_whole() {
    let log = include_str!("fixtures/explain/cudnn-not-found/real-cmake-wrapped.log");
    let found = find(log).unwrap();
    assert!(found.line.contains("could not find the cuDNN"), "{found:?}");
    assert_eq!(found.line_number, 2);
}

#[test]
fn a_fault_inside_an_endless_line_is_found_and_cut_down() {
    let filler = || io::repeat(b'x').take(2 << 20);
    let found = explain(filler().chain(FAULT.as_bytes()).chain(filler()));
    let found = found.unwrap().finding.unwrap();
    assert!(found.line.contains(FAULT) && found.line.len() < 500);
    assert_eq!(found.line_number, 1);
}

#[test]
fn a_fault_is_found_where_one_read_ends_and_the_next_begins() {
    let fault = "\x1b[31mfatal error: \x1b[0mcudnn.h: No such file or directory\n";
    // Where a block ends, and where the search within it ends.
    for edge in [256 << 10, 240 << 10] {
        for lines in (edge - fault.len()..edge).step_by(5) {
            let log = ["\n".repeat(lines), fault.into(), "ok\n".repeat(9000)].concat();
            let found = find(log).unwrap();
            assert_eq!(&*found.cause, "cudnn-not-found");
            assert_eq!(found.line_number, lines as u64 + 1);
        }
    }
}

#[test]
fn an_empty_log_has_no_cause_and_an_unreadable_one_is_an_error() {
    assert_eq!(find(""), None);
    let folder = fs::File::open(env!("CARGO_MANIFEST_DIR")).unwrap();
    assert!(explain(folder).is_err());
}

proptest! {
    #[test]
    fn any_jumble_gives_a_short_clean_line_or_nothing(
        pieces in prop::collection::vec(
            prop_oneof![
                prop::collection::vec(any::<u8>(), 0..20),
                prop::sample::select(vec![
                    FAULT, "CMake Error", "CMake Warning", "\n", "\r", "\n  ", "\x1b[", "Killed",
                    "set to NOTFOUND", "error: ", "Successfully installed x",
                ]).prop_map(Vec::from),
                (0..9000usize).prop_map(|length| vec![b' '; length]),
            ],
            0..40,
        )
    ) {
        let log = pieces.concat();
        if let Some(found) = find(&log) {
            prop_assert!(found.line.chars().count() < 500);
            prop_assert!(!found.line.contains(char::is_control));
            let lines = log.split(|&byte| byte == b'\n').count() as u64;
            prop_assert!((1..=lines).contains(&found.line_number));
        }
    }
}

#[test]
fn each_tools_first_real_error_is_shown_with_the_lines_around_it() {
    for case in include_str!("fixtures/first-errors.txt").split("\n== ").skip(1) {
        let lines: Vec<_> = case.lines().skip(1).collect();
        let marked = lines.iter().position(|line| line.starts_with('>')).unwrap();
        let log: String =
            lines.iter().map(|line| format!("{}\n", line.get(1..).unwrap_or(""))).collect();
        let error = explain(log.as_bytes()).unwrap().error.expect(case);
        assert_eq!(error.line_number, marked as u64 + 1, "{case}");
        let mut near = lines[marked.saturating_sub(1)..].iter().take(3).filter(|it| it.len() > 1);
        assert!(near.all(|line| error.excerpt.contains(&line[1..])), "{}", error.excerpt);
    }
    assert_eq!(explain(&b"0 errors\nall 3 passed, 0 failed\n"[..]).unwrap().error, None);
}

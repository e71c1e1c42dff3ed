//! Times the reports, the history and the page in Chromium:
//!
//!     cargo bench --bench report

#[path = "../tests/fixtures/report/browser.rs"]
mod browser;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/fixtures/report/sweeps.rs"]
mod sweeps;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use cuda_matrix::internals::{Format, History, render};

const RUNS: usize = 5;
const MOST_MS_TO_OPEN: f64 = 2000.0;

fn median(measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut values = std::iter::repeat_with(measure).take(RUNS).collect::<Result<Vec<_>>>()?;
    values.sort_by(f64::total_cmp);
    Ok(values[RUNS / 2])
}

fn milliseconds<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    median(|| {
        let start = Instant::now();
        std::hint::black_box(work()?);
        Ok(start.elapsed().as_secs_f64() * 1000.0)
    })
}

fn main() -> Result<()> {
    let usual = sweeps::sweep(
        &[("cuda", "11.8 12.6 13.0"), ("gcc", "9 10 11 12"), ("os", "debian12 rocky9")],
        |_| {},
    );
    for mut results in [usual, sweeps::large()] {
        println!("{} cells, median of {RUNS}", results.cells.len());
        let baseline = sweeps::day_before(&results);
        for &format in Format::value_variants() {
            let draw = || render(&results, Some(&baseline), format, None);
            println!(
                "  {:14}{:8.1} ms{:8} kB",
                format!("{format:?}"),
                milliseconds(draw)?,
                draw()?.len() / 1000
            );
        }

        let page = render(&results, Some(&baseline), Format::Html, None)?;
        // From the start of navigation until the grid is laid out.
        let script = "one('.square').getBoundingClientRect(); return performance.now()";
        let opens =
            median(|| Ok(serde_json::from_value(browser::drive(&page, "", 1200, &[], script))?))?;
        println!("  {:14}{opens:8.1} ms", "page opens");
        ensure!(opens < MOST_MS_TO_OPEN, "the page should open within {MOST_MS_TO_OPEN} ms");

        let folder = tempfile::tempdir()?;
        let history = History::new(folder.path());
        for _ in 0..History::LIMIT {
            results.started += jiff::SignedDuration::from_hours(1);
            history.record(&results)?;
        }
        println!("  {:14}{:8.1} ms", "record", milliseconds(|| history.record(&results))?);
        println!("  {:14}{:8.1} ms", "baseline", milliseconds(|| history.baseline_for(&results))?);
    }
    Ok(())
}

//! Checks `inspect` against `cuobjdump`, and times both:
//!
//!     cargo bench --bench inspect -- CUOBJDUMP FILE...

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use cuda_matrix::internals::inspect_file;

const USAGE: &str = "Usage: cargo bench --bench inspect -- CUOBJDUMP FILE...";
const RUNS: usize = 5;
const TARGET_RATIO: f64 = 2.0;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let (cuobjdump, files) = match args.split_first() {
        Some((cuobjdump, files)) if !files.is_empty() => (cuobjdump, files),
        Some(_) => bail!(USAGE),
        // A plain `cargo bench` has to go on to the other benchmarks.
        None => {
            println!("Nothing was measured. {USAGE}");
            return Ok(());
        }
    };
    println!("{:>9} {:>12} {:>7}  file", "inspect", "cuobjdump", "ratio");
    let mut faults = Vec::new();
    for file in files {
        let report = inspect_file(Path::new(file))?;
        // cuobjdump does not look for code that is held as data.
        let archs = report.sass.iter().chain(&report.ptx);
        let found: BTreeSet<_> =
            archs.filter(|arch| !report.embedded.contains(arch)).cloned().collect();
        let expected = archs_with_kernels(cuobjdump, file)?;
        if found != expected {
            faults.push(format!("{file}: found {found:?}, not {expected:?}"));
        }

        let ours = median_ms(|| inspect_file(Path::new(file)).map(drop))?;
        // Its quickest way to list archs, which does not even tell whether they hold kernels.
        let mut list = Command::new(cuobjdump);
        list.args(["--list-elf", "--list-ptx", file]);
        let theirs = median_ms(|| Ok(list.output().map(drop)?))?;
        let ratio = theirs / ours;
        println!("{ours:6.1} ms {theirs:9.1} ms {ratio:6.1}x  {file}");
        if ratio < TARGET_RATIO && !expected.is_empty() {
            faults.push(format!("{file}: less than {TARGET_RATIO} times as fast"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("Both find kernels for the same archs in every file.");
    Ok(())
}

fn median_ms(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[RUNS / 2].as_secs_f64() * 1000.0)
}

/// The archs under which cuobjdump's full dump shows an entry point.
fn archs_with_kernels(cuobjdump: &str, file: &str) -> Result<BTreeSet<String>> {
    let mut child = Command::new(cuobjdump)
        .args(["--dump-elf-symbols", "--dump-ptx", file])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run {cuobjdump}"))?;
    let mut archs = BTreeSet::new();
    let mut arch = String::new();
    for line in BufReader::new(child.stdout.take().context("no pipe")?).lines() {
        let line = line?;
        if let Some(name) = line.strip_prefix("arch = sm_") {
            arch = name.into();
        } else if line.contains("STO_ENTRY") && !line.contains(" U ") {
            ensure!(!arch.is_empty(), "{file}: the dump of a bare cubin names no arch");
            archs.insert(format!("sm_{arch}"));
        } else if line.contains(".entry ") && !line.starts_with(".extern") {
            archs.insert(format!("compute_{arch}"));
        }
    }
    // It also fails when a file has no GPU code, which is an answer.
    let finished = child.wait()?.success() || arch.is_empty();
    ensure!(finished, "{cuobjdump} gave up on {file}");
    Ok(archs)
}

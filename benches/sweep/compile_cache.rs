//! The compile cache, against the same cells with one ccache for each.

use std::{fs, process::Stdio};

use itertools::Itertools;

use crate::{
    in_parallel, show,
    support::{Project, repository, run},
    timed,
};

const ALL: &str = "gcc: [11, 13], os: [debian11, debian12], python: ['3.10', 3.11, 3.12]";
const TOOLCHAINS: &str = "gcc: [11, 13], os: [debian11, debian12], python: 3.12";
const ONE: &str = "gcc: 13, os: debian12, python: 3.12";
/// A cell's copy of the project is new, and ccache would otherwise distrust its files.
const WITH_CCACHE: &str = "tar -xf /mnt/$0 -C ~; export CCACHE_DIR=~/ccache \
                           CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime; make \
                           LAUNCHER=ccache >&2; tar -c -C ~ ccache";

struct Contest {
    project: Project,
    ids: Vec<String>,
}

impl Contest {
    /// With its parts fetched, and both caches empty.
    fn new(axes: &str, files: usize) -> Self {
        let project = Project::empty().sharing_pins().with("MATRIX_ENGINE", "apptainer");
        project.add(&repository().join("benches/sweep/project"), "");
        for seed in 0..files {
            let source = format!(
                "#include \"tiles.cuh\"\nvoid run{seed}(float* x, int rows) {{ \
                 launch_all<{seed}>(x, x, \
                 x, rows, std::make_integer_sequence<int, 6>()); }}\n"
            );
            project.write(&format!("k{seed}.cu"), &source);
        }
        let axes = format!("matrix: {{cuda: 12.4, {axes}}}");
        project
            .write("matrix.yaml", &format!("build: make -j$JOBS\nartifacts: kernels.so\n{axes}"));
        project.write(
            "../ccache.yaml",
            &format!("project: project\npackages: [ccache]\nmounts: [kept:/mnt]\n{axes}"),
        );
        project.run("lock").success();
        project.write("../ccache.lock", &project.read("matrix.lock"));
        let ids = project
            .cells("plan", 0)
            .iter()
            .map(|it| it["id"].as_str().unwrap().to_owned())
            .collect_vec();
        for id in &ids {
            project.write(&format!("../kept/{id}"), &"\0".repeat(1024));
            project.run(&format!("-f ../ccache.yaml shell {id} -- true")).success();
        }
        Self { project, ids }
    }

    fn ours(&self, options: &str) -> f64 {
        timed(|| self.project.run(&format!("build {options}")).success())
    }

    fn ccache(&self) -> f64 {
        let build = |id: &String| {
            let saved = self.project.path(&format!("../saved-{id}"));
            let mut shell =
                self.project.command(&format!("-f ../ccache.yaml shell {id} -- bash -ec"));
            run(shell
                .args([WITH_CCACHE, id])
                .stdout(Stdio::from(fs::File::create(&saved).unwrap())))
            .success();
            fs::rename(saved, self.project.path(&format!("../kept/{id}"))).unwrap();
        };
        timed(|| in_parallel(&self.ids, build))
    }

    fn compare(&self, what: &str) {
        show(what, self.ours(""), self.ccache(), "s");
    }

    /// For runs so short that one says little. Gives our time.
    fn compare_often(&self, what: &str, edit: impl Fn(usize)) -> f64 {
        let [_, (ours, theirs), _] = worst_median_and_best(|round| {
            edit(round);
            (self.ours(""), self.ccache())
        });
        show(what, ours, theirs, "s");
        ours
    }
}

/// Of nine pairs of our time and the baseline's, by their ratio.
fn worst_median_and_best(pair: impl FnMut(usize) -> (f64, f64)) -> [(f64, f64); 3] {
    let mut pairs: [_; 9] = std::array::from_fn(pair);
    pairs.sort_by(|a, b| (a.1 / a.0).total_cmp(&(b.1 / b.0)));
    [pairs[0], pairs[4], pairs[8]]
}

pub fn sweep(files: usize) {
    let contest = Contest::new(ALL, files);
    contest.compare("first sweep");
    contest.project.edit("tiles.cuh", "SCALE = 100", "SCALE = 200");
    contest.compare("after editing a header that all include");
    let one_file = contest.compare_often("after editing one .cu file", |round| {
        let [old, new] = [round, round + 1].map(|it| format!("launch_all<{}>", it * 100));
        contest.project.edit("k0.cu", &old, &new);
    });
    let readme = contest.compare_often("after editing the README", |round| {
        contest.project.write("README", &round.to_string());
    });
    let uncached = contest.ours("--no-cache");
    show("one .cu file, against --no-cache", one_file, uncached, "s");
    show("the README, against --no-cache", readme, uncached, "s");
    Contest::new(TOOLCHAINS, files).compare("first sweep over GCCs and OSes alone");
}

/// The gap is smaller than a shared machine's noise, so the two sides take turns at going first.
pub fn misses(files: usize) {
    let contest = Contest::new(ONE, files);
    let pairs = worst_median_and_best(|round| {
        let [old, new] = [round, round + 1].map(|it| format!("SCALE = {}", 100 + it));
        contest.project.edit("tiles.cuh", &old, &new);
        let uncached = (round % 2 == 0).then(|| contest.ours("--no-cache"));
        // Or else the build itself would be reused.
        contest.project.write("round", &new);
        (contest.ours(""), uncached.unwrap_or_else(|| contest.ours("--no-cache")))
    });
    for (which, (cached, uncached)) in ["worst", "median", "best"].into_iter().zip(pairs) {
        show(&format!("all misses, against --no-cache: {which}"), cached, uncached, "s");
    }
}

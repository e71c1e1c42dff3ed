//! The command line.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    engine::Choice, export::render::Target, parts::provider::Policy, plan::Selection,
    project::DEFAULT_FILE,
};

/// Builds and tests GPU code across a matrix of CUDA, cuDNN, GCC, Python and OS versions
#[derive(Debug, Parser)]
#[command(name = "matrix", version, max_term_width = 110)]
#[command(after_help = "Exit codes: 0 all is well; 1 a cell failed; 2 a bad command or file, or \
                        nothing to run; 3 the answer is incomplete.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Options for all commands")]
pub struct Common {
    /// The matrix file
    #[arg(short, long, global = true, value_name = "FILE", default_value = DEFAULT_FILE)]
    pub file: PathBuf,
    /// What runs the cells
    #[arg(long, global = true, default_value = "auto", env = "MATRIX_ENGINE", ignore_case = true)]
    pub engine: Choice,
    /// How many cells run at once [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// What to print [default: text]
    #[arg(long, global = true, ignore_case = true, value_name = "FORMAT")]
    pub format: Option<Output>,
    /// Print each command that is run, and why a build is not reused
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[command(flatten)]
    pub policy: Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Output {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    Junit,
    Svg,
    Github,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Writes a working matrix.yaml for the project in this folder
    Init(super::init::InitArgs),
    /// Lists the cells, and why any is unsupported
    Plan(Selection),
    /// Pins every archive by URL and SHA-256 in matrix.lock
    Lock(LockArgs),
    /// Builds the project in each cell, verifies the artifacts and runs `check`
    Build(BuildArgs),
    /// Builds what is needed, then runs `test` with all GPUs
    Test(TestArgs),
    /// Opens a shell, or runs a command, in one cell
    Shell(Shell),
    /// Prints what one cell printed
    Logs(LogsArgs),
    /// Finds the axis and the first release that break a cell
    Bisect(BisectArgs),
    /// Prints the results of the last run, or merges results files
    Report(ReportArgs),
    /// Waits for the last --slurm run, and reports it
    Collect(Comparison),
    #[command(hide = true)]
    SlurmTask { folder: PathBuf, step: crate::dispatch::slurm::Step, number: usize },
    /// Names the cause of failure in a build or test log
    Explain {
        /// The log, or - for standard input
        log: PathBuf,
    },
    /// Lists the GPU code in files, and what they need to run
    Inspect {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Writes files that build each cell's toolchain without `matrix`
    Render(Render),
    /// Writes an Apptainer image of each cell that builds, and can push it
    Publish(super::publishing::PublishArgs),
    /// Bundles built cells for `test --bundle` on another machine
    Pack(super::bundling::PackArgs),
    /// Says what this machine can do
    Doctor,
    /// Frees disk space in the store
    Clean {
        /// Remove only the least recently used, down to a size such as 20GB
        #[arg(long, value_name = "SIZE")]
        keep: Option<String>,
        /// Keep only the locked archives that anyone can download, for a cache that others read
        #[arg(long, conflicts_with = "keep")]
        keep_public: bool,
        /// With --keep-public, also keep the compiles of cells that have only public parts
        #[arg(long, requires = "keep_public")]
        keep_compiles: bool,
    },
    /// Prints the JSON Schema of matrix.yaml, for editors
    Schema,
    /// Prints shell completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct LockArgs {
    /// Only the parts of these cells [default: all]
    #[arg(value_name = "SEL")]
    pub selectors: Vec<String>,
    /// Pin everything anew, to what the sources have now
    #[arg(long)]
    pub update: bool,
    /// Also pin the cells that a rule calls unsupported
    #[arg(long)]
    pub try_unsupported: bool,
}

/// What `build` and `test` share.
#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub selection: Selection,
    /// Also run the cells that a rule calls unsupported
    #[arg(long)]
    pub try_unsupported: bool,
    /// Run only the cells that failed or met an error last time
    #[arg(long)]
    pub failed: bool,
    /// Compile everything: reuse no build and no compile
    #[arg(long)]
    pub no_cache: bool,
    /// Copy each cell's artifacts to DIR/<id>/. A file of yours in the way becomes NAME.~1~
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Build each cell's rendered Dockerfile, and run in that image
    #[arg(long)]
    pub image: bool,
    /// Run the cells as Slurm jobs
    #[arg(long, conflicts_with = "image")]
    pub slurm: bool,
    /// Leave once the jobs are submitted; `matrix collect` picks them up
    #[arg(long, requires = "slurm")]
    pub detach: bool,
    #[command(flatten)]
    pub comparison: Comparison,
}

#[derive(Debug, Args)]
pub struct Comparison {
    /// Compare with this results file, and not with the runs before
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Which failures give exit code 1
    #[arg(long, default_value = "failure")]
    pub fail_on: FailOn,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum FailOn {
    /// Any cell that failed
    Failure,
    /// Only those that did not fail in the baseline
    Regression,
}

#[derive(Debug, Args)]
pub struct BuildArgs {
    #[command(flatten)]
    pub run: Run,
}

#[derive(Debug, Args)]
pub struct TestArgs {
    #[command(flatten)]
    pub run: Run,
    /// Run only the test of this name; can be repeated
    #[arg(long = "test", value_name = "NAME")]
    pub only_tests: Vec<String>,
    /// Exit with 0 even if some cells could not be tested here
    #[arg(long)]
    pub allow_untested: bool,
    /// Test the cells of a bundle that `pack` wrote, with no network and no toolchain
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["set", "cover", "failed", "out", "image", "slurm"])]
    pub bundle: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Shell {
    /// A selector that picks one cell
    pub cell: String,
    /// Open the files as its last failure left them
    #[arg(long)]
    pub failed: bool,
    /// Give it all GPUs
    #[arg(long)]
    pub gpus: bool,
    /// Use the image that the cell's rendered Dockerfile builds
    #[arg(long)]
    pub image: bool,
    /// A program and its arguments [default: bash]
    #[arg(last = true, value_name = "CMD")]
    pub command: Vec<String>,
}

#[derive(Debug, Args)]
pub struct LogsArgs {
    /// A selector that picks one cell
    pub cell: String,
    /// Keep printing until a run that has the cell is done with it
    #[arg(long)]
    pub follow: bool,
}

#[derive(Debug, Args)]
pub struct BisectArgs {
    /// A cell that works, in the matrix or not [default: the nearest to the failing one]
    #[arg(requires = "bad")]
    pub good: Option<String>,
    /// A cell that fails [default: the last failure]
    pub bad: Option<String>,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// Results files to join, such as those of shards
    #[arg(long, num_args = 1.., value_name = "FILE")]
    pub merge: Vec<PathBuf>,
    /// Only the last run, and not the latest verdict of every cell
    #[arg(long, conflicts_with = "merge")]
    pub last: bool,
    /// Write to this file, in the format that its ending names
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub comparison: Comparison,
}

#[derive(Debug, Args)]
pub struct Render {
    #[command(flatten)]
    pub selection: Selection,
    /// What to write
    #[arg(long = "as", value_name = "KIND", ignore_case = true)]
    pub target: Target,
    /// Where to write it, in DIR/<id>/
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Write nothing, and exit with 1 if the files there are out of date
    #[arg(long)]
    pub check: bool,
    /// Also render the cells that a rule calls unsupported
    #[arg(long)]
    pub try_unsupported: bool,
}

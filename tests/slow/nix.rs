//! `--engine nix` and `render --as nix`, under real Nix.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use cuda_matrix::internals;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{
    Project, SMALL, SMALL_ID, conda_environment, log_of, run, server::Server, verdict, wait_until,
};

/// Each of these means something to Nix, to a shell or to a template.
const HOSTILE: &str =
    "${builtins.abort \"x\"} $${y} '' ''${z} \\ \\n \"q\" $(id) `id` {{ 1 }}\r\n  é\t$\n";

/// The sandbox has a host name of its own, and no network but the loopback.
const IS_SANDBOXED: &str =
    r#"test "$(uname -n)" = localhost; test "$(grep -c : /proc/net/dev)" = 1"#;

/// Commands that fail unless `HOSTILE` arrives whole, both in `$TEXT` and in their own text.
fn compare_hostile_text(project: &Project, folder: &str) -> String {
    project.write(&format!("{folder}/expected"), HOSTILE);
    let is_expected = "| sha256sum | grep -F \"$(sha256sum <expected)\"";
    let word = shlex::try_quote(HOSTILE).unwrap();
    format!("printf %s \"$TEXT\" {is_expected}\nprintf %s {word} {is_expected}")
}

/// The kernel crate in a repository, with the commands that prove the sandbox and the quoting.
fn kernel_crate(more: &str) -> Project {
    let project = Project::copy_of(&["kernels"]);
    let build =
        format!("{IS_SANDBOXED}\n{}\n./build.sh", compare_hostile_text(&project, "kernels"));
    let (build, env) = (json!(build), json!({"TEXT": HOSTILE}));
    let settings =
        "project: kernels\ncheck: ./check.sh\nartifacts: ['dist/{gpu,cpu}-*']\narchs: 80";
    project
        .write("matrix.yaml", &format!("{settings}\nbuild: {build}\nenv: {env}\n{SMALL}\n{more}"));
    project.git("init");
    project.git("add .");
    project.git("commit -m Start");
    project
}

#[test]
fn the_kernel_crate_builds_in_the_sandbox() {
    // Nix must overrule settings that would turn the sandbox off.
    let project = kernel_crate("").with("NIX_CONFIG", "sandbox = false");
    let cell = project.cell("build --engine nix --out out", 0);
    assert_eq!((verdict(&cell).as_str(), &cell["engine"]), ("built", &json!("nix")));
    assert_eq!(cell["toolchain"]["glibc"], "2.36");
    assert!(cell["toolchain"]["cuda"].as_str().unwrap().starts_with("12.4."));
    let program = project.path(&format!("out/{SMALL_ID}/dist/gpu-tests"));
    assert_eq!(internals::inspect_file(&program).unwrap().sass, ["sm_80"]);
    assert_eq!(project.cell("build --engine nix --offline", 0)["cached"], true);

    let crates = project.inside(&format!("{SMALL_ID} --engine nix"), "cargo tree --offline");
    assert!(crates.contains("cudarc"), "{crates}");
}

#[test]
fn nix_makes_the_same_parts_as_the_store() {
    let project = Project::small("");
    let list = "find /usr /opt/matrix -path /opt/matrix/run -prune -o -xtype f ! -name \
                CACHEDIR.TAG -print | xargs -d '\n' stat -Lc '%n %s'; find /usr/lib -lname '/*'";
    let [nix, store] = ["nix", "apptainer"]
        .map(|engine| project.inside(&format!("{SMALL_ID} --engine {engine}"), list));
    assert!(nix.contains("/usr/local/cuda/bin/nvcc "));
    let [nix, store] = [&nix, &store].map(|list| list.lines().collect::<BTreeSet<_>>());
    let differences: Vec<_> = nix.symmetric_difference(&store).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn an_ordinary_user_needs_no_daemon_and_tests_outside_the_sandbox() {
    let project = Project::small("check: test $(id -u) != 0\ntest: echo tested")
        .with_stand_in_gpu("Stand-in", 80, 12040)
        .as_ordinary_user();
    let cell = project.cell("test --engine nix", 1);
    assert_eq!(verdict(&cell), "failed test gpu-unused", "{}", log_of(&cell));
    assert!(log_of(&cell).contains("\ntested\n"));
}

#[test]
fn a_failure_has_its_cause_and_is_never_cached() {
    let project = Project::new(&format!(
        "build: 'cat /proc/sys/kernel/random/uuid; nvcc -arch=sm_20 main.cu || exit 42'\n{SMALL}"
    ));
    let logs = [(); 2].map(|()| {
        let cell = project.cell("build --engine nix", 1);
        assert_eq!(verdict(&cell), "failed build arch-unsupported");
        assert_eq!(cell["reason"], "`build` exited with 42");
        assert_eq!(cell["toolchain_works"], true);
        log_of(&cell)
    });
    assert_ne!(logs[0], logs[1]);
    assert!(!logs[0].contains("/nix/store"), "{}", logs[0]);
}

#[test]
fn only_fetch_has_the_network_and_the_build_gets_what_it_fetched() {
    let project = Project::empty().sharing_pins();
    let data = project.outer.path().join("my data");
    fs::create_dir(&data).unwrap();
    fs::write(data.join("main.cu"), crate::support::KERNEL).unwrap();
    fs::write(data.join("flag"), "-O1").unwrap();
    let url = Server::serve(&data).url + "/flag";
    let yaml = format!(
        "fetch: curl -fsS --noproxy '*' {url} -o ~/flag
build: |
  if curl -s --noproxy '*' {url} || touch /mnt/data/new || touch /usr/local/cuda/new; then exit 9; \
         fi
  test $TOKEN = secret
  nvcc $(cat ~/flag) /mnt/data/main.cu -o app
mounts: ['{}:/mnt/data']
pass_env: TOKEN
{SMALL}",
        data.display()
    );
    project.write("matrix.yaml", &yaml);
    let cell = project.with("TOKEN", "secret").cell("build --engine nix", 0);
    assert_eq!(verdict(&cell), "built");
}

#[test]
fn a_crate_from_a_registry_of_ones_own_is_fetched_by_hash() {
    let project = Project::new(&format!("build: cargo run && nvcc main.cu\n{SMALL}"));
    let registry = project.outer.path();
    let package = |name| format!("name = '{name}'\nversion = '1.0.0'\n");
    project.write("../far-1.0.0/Cargo.toml", &format!("[package]\n{}", package("far")));
    project.write("../far-1.0.0/src/lib.rs", "pub const WORD: &str = \"from afar\";");
    fs::create_dir_all(registry.join("3/f")).unwrap();
    run(Command::new("tar").current_dir(registry).args(["-czf", "3/f/far.tgz", "far-1.0.0"]))
        .success();
    let checksum = hex::encode(Sha256::digest(fs::read(registry.join("3/f/far.tgz")).unwrap()));
    let url = Server::serve(registry).url;
    let index = format!("'sparse+{url}/'");
    let dependency = "[dependencies]\nfar = {version = '1', registry = 'own'}";
    let lock = format!(
        "version = 4\n[[package]]\n{}source = {index}\nchecksum = \
         '{checksum}'\n[[package]]\n{}dependencies = ['far']",
        package("far"),
        package("near")
    );
    project
        .write(
            "../config.json",
            &json!({"dl": format!("{url}/{{prefix}}/{{crate}}.tgz")}).to_string(),
        )
        .write(".cargo/config.toml", &format!("registries.own.index = {index}"))
        .write(
            "Cargo.toml",
            &format!("[package]\n{}edition = '2021'\n{dependency}", package("near")),
        )
        .write("src/main.rs", "fn main() { println!(\"{}\", far::WORD) }")
        .write("Cargo.lock", &lock);
    assert!(log_of(&project.cell("build --engine nix", 0)).contains("from afar"));

    project.edit("Cargo.lock", &checksum, &"0".repeat(64));
    let cell = project.cell("build --engine nix", 3);
    assert!(cell["reason"].as_str().unwrap().contains(&format!("SHA-256 is {checksum}")), "{cell}");
}

#[test]
fn the_log_is_live_and_a_killed_run_leaves_no_build_behind() {
    let marker = format!("{}.5", 1_000_000 + fastrand::u32(..1_000_000));
    let is_running = || {
        let lines = fs::read_dir("/proc").unwrap().flatten();
        let mut lines = lines.filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
        lines.any(|line| line == format!("sleep\0{marker}\0").as_bytes())
    };
    let project =
        Project::new(&format!("build: 'echo begun; setsid sleep {marker} & wait'\n{SMALL}"));
    let mut matrix = project.command("build --engine nix").spawn().unwrap();
    let log = project.path(&format!(".matrix/logs/{SMALL_ID}.log"));
    wait_until("the log shows the build", || {
        fs::read_to_string(&log).is_ok_and(|log| log.contains("begun")) && is_running()
    });
    matrix.kill().and_then(|()| matrix.wait()).unwrap();
    wait_until("the build ends", || !is_running());

    project.edit("matrix.yaml", "build:", "timeout: 10s\nbuild:");
    let cell = project.cell("build --engine nix", 1);
    assert!(cell["reason"].as_str().unwrap().contains("time limit"), "{cell}");
    assert!(!is_running());
}

#[test]
fn what_nix_cannot_do_is_refused_before_anything_is_locked() {
    let git_crate = "[[package]]\nname = 'far'\nversion = '1.0.0'\nsource = 'git+file:///far#0'\n";
    let manifest = "[package]\nname = 'near'\n[dependencies]\nfar = '1'\n";
    let both = &["build --engine nix", "render --as nix --out nix"][..];
    let render = &both[1..];
    let cases = [
        ("matrix: {cuda: 12.4, os: rocky9}", &[][..], both, "its OS is an image"),
        ("image: own:1", &[], both, "its OS is an image"),
        ("network: true", &[], both, "download in `fetch`"),
        ("", &[("Cargo.toml", manifest)], both, "cargo generate-lockfile"),
        ("", &[("Cargo.toml", manifest), ("Cargo.lock", git_crate)], both, "`far` from git"),
        ("fetch: echo", &[], render, "`fetch` needs the network"),
        ("mounts: ['.:/mnt/data']", &[], render, "`mounts` names folders"),
    ];
    for (settings, files, commands, message) in cases {
        let project = Project::empty();
        let matrix = if settings.starts_with("matrix") { "" } else { SMALL };
        project.write("matrix.yaml", &format!("build: make\n{settings}\n{matrix}"));
        for (name, text) in files {
            project.write(name, text);
        }
        for command in commands {
            project.run(command).exits(2).says(message);
        }
        assert!(!project.path("matrix.lock").exists() && !project.path("nix").exists());
    }
    let without_nix = Project::small("").with("PATH", "/nonexistent");
    without_nix.run("build --engine nix").exits(3).says("no nix-build on the PATH");
}

/// A store of the test's own, and a flake that stands in for nixpkgs with local tools.
struct PlainNix<'a> {
    project: &'a Project,
    store: PathBuf,
    nixpkgs: PathBuf,
    conda: PathBuf,
}

impl<'a> PlainNix<'a> {
    fn new(project: &'a Project) -> Self {
        let outer = project.outer.path();
        let (nixpkgs, conda) = (outer.join("nixpkgs"), conda_environment(&internals::nix_tools()));
        for folder in ["bin", "lib", "x86_64-conda-linux-gnu/sysroot/lib64"] {
            internals::copy_tree(&conda.join(folder), &nixpkgs.join("conda").join(folder)).unwrap();
        }
        fs::copy(project.path("nix/tools.nix"), nixpkgs.join("tools.nix")).unwrap();
        let flake = "{ outputs = _: { legacyPackages.x86_64-linux.buildEnv = _: import \
                     ./tools.nix ./conda; }; }";
        fs::write(nixpkgs.join("flake.nix"), flake).unwrap();
        fs::write(outer.join("registry.json"), r#"{"version": 2, "flakes": []}"#).unwrap();
        fs::create_dir_all(outer.join("store/nix")).unwrap();
        Self { project, store: outer.join("store"), nixpkgs, conda }
    }

    /// Runs `program` on this machine as it would be if the store were at /nix.
    fn command(&self, program: &str) -> Command {
        let outer = self.project.outer.path();
        let mut command = self.project.program(self.conda.join("bin/bwrap"));
        for entry in fs::read_dir("/").unwrap().flatten().filter(|it| it.file_name() != "nix") {
            command.arg("--dev-bind-try").args([entry.path(), entry.path()]);
        }
        command.arg("--bind").arg(self.store.join("nix")).args(["/nix", program]);
        let settings = format!(
            "sandbox = true\nsandbox-fallback = false\nbuild-users-group =\nsubstituters \
             =\nmax-jobs = 2\nexperimental-features = nix-command flakes\nflake-registry = {}",
            outer.join("registry.json").display()
        );
        command.env("NIX_CONFIG", settings).env("NIX_REMOTE", "local");
        command.env("XDG_CACHE_HOME", outer.join("cache"));
        command
    }

    fn flake(&self, verb: &str, name: &str) -> Command {
        let mut command = self.command("nix");
        command.args([verb, &format!("./nix#{name}"), "--no-write-lock-file"]);
        command.args(["--override-input", "nixpkgs", &format!("path:{}", self.nixpkgs.display())]);
        command
    }

    fn result(&self) -> PathBuf {
        let path = fs::read_link(self.project.path("result")).unwrap();
        self.store.join(path.strip_prefix("/").unwrap())
    }
}

impl Drop for PlainNix<'_> {
    fn drop(&mut self) {
        // Its folders are read-only.
        internals::remove(&self.store).ok();
    }
}

#[test]
fn a_rendered_flake_builds_without_matrix() {
    let project = kernel_crate("pass_env: TOKEN").with("TOKEN", "a-secret");
    project.run("lock").success();
    let mut render = project.command("render --as nix --out nix");
    run(render.env("ftp_proxy", "http://user:a-secret@127.0.0.1:9")).success();
    assert!(!project.read(&format!("nix/{SMALL_ID}/default.nix")).contains("a-secret"));
    project.run("render --as nix --out nix --check --offline").success();
    project.git("add nix");

    let (nix, name) = (PlainNix::new(&project), SMALL_ID.replace('.', "_"));
    run(&mut nix.flake("build", &name)).success();
    let program = nix.result().join("dist/gpu-tests");
    assert_eq!(internals::inspect_file(&program).unwrap().sass, ["sm_80"]);
    let script = "nvcc --version; gcc -dumpfullversion; ls kernels";
    run(nix.flake("develop", &name).args(["-c", "cell", "sh", "-c", script]))
        .success()
        .says("release 12.4")
        .says("\n11.")
        .says("Cargo.toml");

    // Without a flake, without `artifacts`, and then without git.
    let build = |more: &str| {
        project.write("matrix.yaml", &format!("project: kernels\n{more}\n{SMALL}"));
        project.run("render --as nix --out nix").success();
        let tools = format!("import ./nix/tools.nix {}", nix.conda.display());
        run(nix.command("nix-build").args([&format!("nix/{SMALL_ID}"), "--arg", "tools", &tools]))
    };
    build("build: test ! -L ../result; mkdir made; cp build.sh made").success();
    let made = walkdir::WalkDir::new(nix.result()).min_depth(1).into_iter().flatten();
    let made: Vec<_> = made.map(|entry| entry.file_name().to_owned()).collect();
    assert_eq!(made, ["made", "build.sh"]);
    internals::remove(&project.path(".git")).unwrap();
    build("build: echo\nartifacts: app").exits(100).says("no artifact that matches app");
    build("build: echo\ncheck: echo checked; false").exits(100).says("checked");
}

#[test]
fn the_repositorys_own_flake_parses() {
    let mut parse = Command::new("nix-instantiate");
    parse.args(["--store", "dummy://", "--parse"]);
    run(parse.arg(crate::support::repository().join("flake.nix"))).success().says("devShells");
}

//! What a cell sees, and what it cannot touch.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use crate::support::{
    ENGINES, KERNEL, Project, SMALL, SMALL_ID, log_of, run, server::Server, verdict, wait_until,
};

#[test]
fn a_cell_has_its_variables_and_no_others() {
    let yaml = "archs: [80, 90a]\npass_env: [ASKED_FOR]\nenv: {PATH: '/opt/$MATRIX_MPI:$PATH', \
                TEXT: \"it's $HOME `id` \\\"x\\\"\\nline\"}\nmatrix: {cuda: 12.4, gcc: 11, mpi: \
                on}";
    let project = Project::new(yaml)
        .with("SECRET", "hush")
        .with("ASKED_FOR", "a b")
        .with("APPTAINERENV_LEAK", "hush")
        .with("no_proxy", "inner.example");
    for engine in ENGINES {
        let env = project.inside(&format!("cuda12 --engine {engine}"), "env");
        for expected in [
            "CUDA_HOME=/usr/local/cuda",
            "CC=/usr/bin/gcc",
            "CUDAHOSTCXX=/usr/bin/g++",
            "CUDARC_CUDA_VERSION=12040",
            "MATRIX_GCC=11",
            "MATRIX_OS=debian12",
            "MATRIX_MPI=on",
            "CUDAARCHS=80;90a",
            "TORCH_CUDA_ARCH_LIST=8.0;9.0a",
            "ASKED_FOR=a b",
            "no_proxy=inner.example",
            "TEXT=it's $HOME `id` \"x\"\nline",
        ] {
            assert!(env.contains(&format!("{expected}\n")), "{engine} lacks {expected}: {env}");
        }
        assert!(env.contains("\nPATH=/opt/on:/usr/local/cuda/bin:"), "{env}");
        assert!(
            !env.contains("hush")
                && !env.contains("LD_LIBRARY_PATH")
                && !env.contains("MATRIX_CACHE_DIR"),
            "{env}"
        );
        project
            .run(&format!("shell cuda12 --engine {engine} -- sh -c 'echo said >&2; exit 7'"))
            .exits(7)
            .says("said");
    }
}

#[test]
fn verbose_prints_commands_that_can_be_pasted_and_no_secret() {
    let project = Project::small("pass_env: TOKEN").with("TOKEN", "a-secret-value");
    for (engine, program) in
        [("docker", "$ docker run "), ("apptainer", "/apptainer --silent exec")]
    {
        // The workspace lasts as long as the shell, which waits for its input.
        let mut command = project.command(&format!("shell cuda12 -v --engine {engine} -- cat"));
        let log = project.outer.path().join(engine);
        let mut shell =
            command.stdin(Stdio::piped()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        let said = || fs::read_to_string(&log).unwrap();
        wait_until("the command is shown", || said().contains("cell.sh\n"));
        let line = said().lines().find(|line| line.contains(program)).unwrap()[2..].to_owned();
        run(project.program("bash").args(["-c", &format!("echo pasted | ({line})")]))
            .success()
            .says("pasted");
        drop(shell.stdin.take());
        assert!(shell.wait().unwrap().success() && !said().contains("a-secret-value"));
    }
}

#[test]
fn a_build_can_write_only_to_its_own_copy() {
    let project = Project::small("");
    let private = project.outer.path().join("private");
    fs::write(&private, "hush").unwrap();
    symlink(&private, project.path("link")).unwrap();
    let home = std::env::var("HOME").unwrap();
    let script = format!(
        "for file in /usr/local/cuda/bin/nvcc.profile /opt/matrix/gcc/new /usr/bin/new \
         /etc/ld.so.conf /opt/matrix/run/cell.sh; do
             (echo >>$file) 2>/dev/null && echo wrote $file
         done
         mount -o remount,bind,rw /usr/local/cuda 2>/dev/null && echo remounted
         cat link {} 2>/dev/null || true
         ls -A {home} {} 2>/dev/null || true
         echo changed >main.cu; mkdir -p locked/in; chmod 0 locked; id -u",
        private.display(),
        project.env["MATRIX_CACHE_DIR"],
    );
    for engine in ENGINES {
        let printed = project
            .inside(&format!("cuda12 --engine {engine}"), &script)
            .replace(&format!("{home}:\n"), "");
        assert_eq!(printed, format!("{}\n", rustix::process::getuid().as_raw()), "{engine}");
    }
    assert_eq!(project.read("main.cu"), KERNEL);
    let mut names: Vec<_> =
        fs::read_dir(&project.folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".matrix", "link", "main.cu", "matrix.lock", "matrix.yaml"]);
}

#[test]
fn one_cell_leaves_nothing_for_the_next() {
    let build = "
      test \"$(cat kept sub/kept; ls -A . sub ~ /tmp | wc -l)\" = \"$(printf 'a\\nb\\n13')\" || { \
                 ls -A . sub ~ /tmp; exit 1; }
      nvcc main.cu -o app
      echo x | tee kept new ~/new /tmp/new; rm -r sub; ln -s /tmp sub; mkdir -p made/in; chmod 0 \
                 made";
    let project = Project::new(&format!(
        "build: |{build}\nartifacts: app\nmatrix: {{cuda: 12.4, gcc: 11, round: [1, 2, 3]}}"
    ));
    project.write("kept", "a\n").write("sub/kept", "b\n");

    assert_eq!(project.cells("build -j 1 --engine apptainer", 0).len(), 3);
}

#[test]
fn no_artifact_link_leads_outside() {
    let project = Project::new(&format!(
        "build: nvcc main.cu -o app; ln -s app alias; ln -s /etc/passwd stolen; ln -s /etc \
         folder\n{SMALL}"
    ));
    project.run("build --out out --engine apptainer").success();
    let delivered =
        |name: &str| project.path(&format!("out/{SMALL_ID}/{name}")).symlink_metadata().is_ok();
    assert_eq!(
        ["app", "alias", "stolen", "folder", "main.cu"].map(delivered),
        [true, true, false, false, false]
    );
    project.write(
        "matrix.yaml",
        &format!("{}\nartifacts: [app, folder/passwd]", project.read("matrix.yaml")),
    );
    assert_eq!(
        verdict(&project.cell("build --out out --engine apptainer", 1)),
        "failed verify artifact-missing"
    );
    assert!(!delivered("app"), "an earlier artifact would pass for this build's");
}

#[test]
fn git_works_in_a_cell_and_ignored_files_stay_out() {
    let library = Project::empty();
    library.write("library.h", "");
    for line in ["init", "add .", "commit -m library"] {
        library.git(line);
    }
    let project = Project::new(&format!(
        "project: app\nbuild: git describe --tags --dirty && nvcc main.cu -o app\n{SMALL}"
    ));
    project
        .write("app/main.cu", KERNEL)
        .write("beside", "")
        .write("app/secret.env", "")
        .write(".gitignore", "*.env\n");
    project.git("init");
    project.git(&format!("submodule add {} app/library", library.folder.display()));
    for line in [
        "add .",
        "commit -m first",
        "tag v1",
        "remote add origin https://user:hush@git.example/app.git",
    ] {
        project.git(line);
    }
    project.write("app/untracked", "");
    for engine in ENGINES {
        let script = "git describe --tags --dirty; git log --format=%s; git -C library log \
                      --format=%s; git submodule status | grep -q '^ '; git submodule update \
                      --init >&2; git status -s; git remote get-url origin; ls . ..";
        let printed = project.inside(&format!("cuda12 --engine {engine}"), script);
        assert_eq!(
            printed,
            "v1\nfirst\nlibrary\n?? untracked\nhttps://git.example/app.git\n\
             .:\nlibrary\nmain.cu\nuntracked\n\n..:\napp\n"
        );
    }
    assert!(log_of(&project.cell("build", 0)).contains("\nv1\n"));
    project.write("app/secret.env", "changed").write("beside", "changed");
    assert_eq!(project.cell("build", 0)["cached"], true);
    project.git("tag -d v1");
    project.git("tag v2");
    assert!(log_of(&project.cell("build", 0)).contains("\nv2\n"));
}

#[test]
fn only_fetch_has_the_network_when_it_is_off_and_mounts_are_read_only() {
    let project = Project::new("");
    let data = project.outer.path().join("data");
    fs::create_dir(&data).unwrap();
    fs::write(data.join("file"), "served").unwrap();
    let url = format!("{}/file", Server::serve(&data).url);
    let build = format!(
        "cmp fetched ../data/file && cmp fetched /mnt/data/file && test ! -w /mnt/data/file && \
         nvcc main.cu -o app && curl -sS {url} && exit 9; test -f app"
    );
    project.write(
        "matrix.yaml",
        &format!(
            "network: false\nmounts: [../data, ../data:/mnt/data]\nfetch: curl -fsS {url} -o \
             fetched\nbuild: {build}\n{SMALL}"
        ),
    );
    for engine in ENGINES {
        assert!(
            log_of(&project.cell(&format!("build --engine {engine}"), 0))
                .contains("Failed to connect")
        );
    }
}

#[test]
fn odd_characters_work_in_project_and_store_paths() {
    let odd = "a b,c:d'e\"f$é";
    let project = Project::named(odd).sharing_pins();
    let (store, work) = (
        project.outer.path().join(format!("store {odd}")),
        project.outer.path().join(format!("work {odd}")),
    );
    let project =
        project.with("MATRIX_CACHE_DIR", store.display()).with("MATRIX_WORK_DIR", work.display());
    project
        .write("matrix.yaml", &format!("build: nvcc *.cu -o 'my app'; git status\n{SMALL}"))
        .write("my é.cu", KERNEL)
        .git("init");
    for engine in ENGINES {
        project.run(&format!("build --engine {engine} --out 'out é'")).success();
        assert!(project.path(&format!("out é/{SMALL_ID}/my app")).is_file());
    }
    assert_eq!(fs::read_dir(work.join("matrix-work")).unwrap().count(), 0);
}

#[test]
fn a_folder_can_stand_for_a_toolkit_or_any_other_value() {
    let project = Project::small("");
    let modules = project.outer.path().join("modules");
    fs::create_dir_all(modules.join("tool/bin")).unwrap();
    symlink("/usr/bin/echo", modules.join("tool/bin/site-tool")).unwrap();
    let tar = fs::File::create(modules.join("cuda.tar")).unwrap();
    run(project.command("shell cuda12 -- tar -cC /usr/local cuda").stdout(tar)).success();
    run(project.program("tar").arg("-xf").arg(modules.join("cuda.tar")).arg("-C").arg(&modules))
        .success();

    let parts = "parts: {cuda: {12.5: {folder: ../modules/cuda}, 12.4: {folder: \
                 ../modules/cuda}}, tool: {site: {folder: ../modules/tool}}}";
    project.write(
        "matrix.yaml",
        &format!(
            "build: site-tool && nvcc main.cu -o app\n{parts}\nmatrix: {{cuda: [12.4, 12.5], gcc: \
             11, tool: site}}"
        ),
    );
    for engine in ENGINES {
        assert_eq!(
            project.cell(&format!("build cuda12.4 --engine {engine}"), 0)["toolchain"]["cuda"],
            "12.4.131"
        );
    }
    assert_eq!(project.cell("build cuda12.4", 0)["cached"], true);
    fs::write(modules.join("cuda/include/cuda_runtime.h"), "#error changed\n").unwrap();
    assert_eq!(verdict(&project.cell("build cuda12.4", 1)), "failed build");

    project.edit("matrix.yaml", "site-tool && nvcc main.cu -o app", "touch app");
    assert_eq!(verdict(&project.cell("build cuda12.5", 1)), "failed verify wrong-toolchain");
}

#[test]
fn a_crate_in_a_workspace_builds_offline_after_its_fetch() {
    let project = Project::new(&format!(
        "project: workspace/app\nnetwork: false\nfetch: cargo fetch\nbuild: cargo \
         build\nartifacts: target/debug/app\n{SMALL}"
    ));
    let package =
        |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let nvcc = r#"fn main() {
        let mut nvcc = std::process::Command::new("nvcc");
        assert!(nvcc.args(["-ptx", "kernel.cu", "-o", "kernel.ptx"]).status().unwrap().success())
    }"#;
    let main = r#"fn main() {
        print!("{}{}", include_str!("../kernel.ptx"), itoa::Buffer::new().format(outside::ONE))
    }"#;
    let dependencies = "[dependencies]\nitoa = '1'\noutside = { path = '../../outside' }";
    project
        .write("workspace/Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'")
        .write("workspace/rust-toolchain.toml", "[toolchain]\nchannel = '1.88'")
        .write("workspace/app/Cargo.toml", &(package("app") + dependencies))
        .write("workspace/app/kernel.cu", KERNEL)
        .write("workspace/app/build.rs", nvcc)
        .write("workspace/app/src/main.rs", main)
        .write("outside/Cargo.toml", &package("outside"))
        .write("outside/src/lib.rs", "pub const ONE: u8 = 1;");
    let cell = project.cell("build --out out", 0);
    assert_eq!(cell["toolchain"]["rust"], "1.88.0");
    assert!(project.path(&format!("out/{SMALL_ID}/target/debug/app")).is_file());
    project.write("outside/src/lib.rs", "pub const TWO: u8 = 2;").cell("build", 1);
}

#[test]
fn pip_and_conda_packages_reach_the_cells_python_and_installs_stay_in_the_cell() {
    let yaml = "pip: ['pyflakes==${MATRIX_FLAKES}']\npackages: [six, zlib, \
                libcurand-dev]\nmatrix: {cuda: 12.4, gcc: 11, python: 3.12, flakes: 3.2.0}";
    let project = Project::new(yaml);
    let script = "
        env - python -c 'import six, pyflakes, setuptools; print(pyflakes.__version__)'
        pyflakes --version | cut -d' ' -f1
        printf '#include <zlib.h>\n#include <curand.h>\nint main() { return !zlibVersion() + \
                  curandGetVersion(new int); }' >z.cu
        nvcc z.cu -lz -lcurand -o z && env - ./z
        python -c 'import iniconfig' 2>/dev/null && echo leaked
        pip install -q iniconfig >&2 && python -c 'import iniconfig'";
    for engine in ENGINES {
        assert_eq!(project.inside(&format!("cuda12 --engine {engine}"), script), "3.2.0\n3.2.0\n");
    }
}

#[test]
fn the_machines_own_apptainer_is_used_and_does_not_bind_the_users_folders() {
    let project = Project::small("");
    let bin = project.outer.path().join("bin");
    let real = crate::support::conda_tool("apptainer", "1.4").join("bin/apptainer");
    project.write(
        "../bin/apptainer",
        &format!("#!/bin/sh\necho site Apptainer >&2\nexec {} \"$@\"\n", real.display()),
    );
    fs::set_permissions(bin.join("apptainer"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let project =
        project.with("PATH", path).with("APPTAINER_BIND", format!("{}:/mnt/leak", bin.display()));
    project
        .run("shell cuda12 --engine apptainer -- test ! -e /mnt/leak")
        .success()
        .says("site Apptainer");
}

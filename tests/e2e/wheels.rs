//! manylinux cells, and what becomes of their wheels.

use serde_json::{Value, json};

use crate::support::{LAUNCH, Project, log_of, server::Server, verdict};

const NAME: &str = "twice_it-1.0+cu124.x-cp312-cp312-manylinux_2_28_x86_64.whl";

fn package(more: &str) -> Project {
    let project = Project::wheel().with("MATRIX_ENGINE", "apptainer");
    project.write("matrix.yaml", &format!("{}{more}", project.read("matrix.yaml")));
    project
}

fn members(cell: &Value, project: &Project) -> Vec<Value> {
    let wheel = format!("out/{}/dist/{NAME}", cell["id"].as_str().unwrap());
    let report = project.run(&format!("inspect {wheel} --format json")).success().json();
    report["files"][0]["members"].as_array().unwrap().clone()
}

#[test]
fn a_wheel_is_repaired_tagged_and_tested_as_installed() {
    let check = "python -c 'import twice, importlib.metadata as m; print(twice.describe(), \
                 m.version(\"twice-it\"), twice.__file__)'";
    let link = "env: {LINK: '-Wl,--no-as-needed,-rpath,/cell/src -lzstd'}\npackages: [zstd]";
    let project = package(&format!("{link}\ncheck: {}", json!(check)));
    let cell = project.cell("build --out out --engine docker", 0);
    assert!(log_of(&cell).contains("b2.5 1.0+cu124.x /cell/home/.local/"), "{}", log_of(&cell));
    let [module, copied] = &members(&cell, &project)[..] else { panic!("{cell:#}") };
    assert!(copied["path"].as_str().unwrap().contains(".libs/libzstd-"));
    assert_eq!(module["cuda_libraries"], json!(["libcudart.so.12"]));
    assert_eq!(module["run_paths"], json!(["$ORIGIN/../twice_it.libs"]));
}

#[test]
fn a_wheel_that_breaks_its_policy_or_does_not_import_fails() {
    let project = package("env: {LINK: '-Wl,--no-as-needed /opt/matrix/gcc/lib/libstdc++.so.6'}");
    let cell = project.cell("build", 1);
    assert_eq!(verdict(&cell), "failed verify wheel-policy");
    assert!(cell["line"].as_str().unwrap().contains("needs std::"), "{cell:#}");

    // The build's own environment and the source tree both have it.
    let project = package("fetch: pip install iniconfig");
    project.write("helper.py", "");
    for module in ["iniconfig", "helper"] {
        let cell = project.write("twice/__init__.py", &format!("import {module}")).cell("build", 1);
        assert_eq!(verdict(&cell), "failed check python-package-missing");
    }
}

#[test]
fn a_module_that_needs_the_driver_is_imported_by_the_gpu_tests() {
    let driver = "env: {LD_LIBRARY_PATH: /usr/local/lib}";
    let more = format!("check: gcc -w launch.c -ldl -o launch\ntest: {LAUNCH}\n{driver}");
    let project = package(&more).with_launcher().with_stand_in_gpu("H100", 52, 12040);
    let needy = "import ctypes, os\nif not os.path.exists('/opt/matrix/run/gpu'):\n    \
                 ctypes.CDLL('libcuda.so.0')\n";
    let cell = project.write("twice/__init__.py", needy).cell("test", 0);
    assert!(cell["notes"].to_string().contains("`import twice` needs the driver"), "{cell:#}");
    project.write("twice/__init__.py", &format!("{needy}import absent"));
    assert_eq!(verdict(&project.cell("test", 1)), "failed test python-package-missing");
    project.run("publish --flavor wheels --out ../site").exits(1).says("tests last failed");
    assert!(!project.path("../site").exists());
}

#[test]
fn pip_installs_from_the_index_and_no_name_gets_two_wheels() {
    let project = package("");
    let publish =
        |more: &str| project.run(&format!("publish --flavor wheels --out ../site {more}"));
    project.edit("matrix.yaml", "pip: [six]\n", "").edit("matrix.yaml", "gcc: 13", "gcc: [11, 13]");
    publish("").exits(2).says("two different wheels named");
    assert!(!project.path("../site").exists());
    publish("gcc13").success().says(NAME);
    publish("gcc13").success();
    publish("gcc11").exits(2).says("is published already");
    project.edit("matrix.yaml", "-x", "gcc$MATRIX_GCC");
    publish("gcc11").success();
    assert_eq!(project.read("../site/index.html").matches(".whl\"").count(), 2);

    let server = Server::serve(&project.path("../site"));
    let user = Project::new("pip: [six]\nmatrix: {cuda: 12.4, gcc: 9, python: 3.12, os: debian11}");
    let script = format!(
        "pip install -q --index-url {}/cu124/ twice-it==1.0+cu124.x; \
         python -c 'import twice; print(twice.describe())'",
        server.url
    );
    assert_eq!(user.inside("debian11", &script), "b2.5\n");
    assert_eq!(server.requests_for(".whl.metadata").len(), 1);
}

#[test]
fn on_any_os_a_bundle_has_the_wheel_installed_and_no_index_takes_it() {
    let test = "test: {import: {run: cd / && python -c 'import twice', gpus: 0}}";
    let project = package(test);
    project.edit("matrix.yaml", "pip: [six]\n", "").edit(
        "matrix.yaml",
        "manylinux_2_28",
        "debian12",
    );
    project.run("publish --flavor wheels --out ../site").exits(2).says("os: manylinux_2_28");
    project.run("pack --output ../cell.bundle").success();
    let cell = project.cell("test --bundle ../cell.bundle --allow-untested", 0);
    assert_eq!(cell["tests"][0]["status"], "passed", "{cell:#}");
    assert!(
        cell["artifacts"].to_string().contains("1.0+cu124.x-cp312-cp312-linux_x86_64"),
        "{cell:#}"
    );
}

#[test]
fn a_setup_py_that_looks_for_a_gpu_gets_its_switch_or_is_told_to_have_one() {
    let project = package("");
    let question = "class cuda:\n    is_available = bool\nif not (cuda.is_available()):\n    \
                    module = Extension('twice._native', ['module.cpp'])\nsetup(";
    project.edit("setup.py", "setup(", question).edit(
        "setup.py",
        "subprocess.run",
        "os.getenv('A') and subprocess.run",
    );
    let cell = project.cell("build", 1);
    assert_eq!(verdict(&cell), "failed verify no-gpu-code");
    assert!(cell["advice"].as_str().unwrap().contains("offers no switch"), "{cell:#}");
    project.edit("setup.py", "os.getenv('A') and ", "");
    project.edit("setup.py", "available()", "available() or os.getenv('FORCE_CUDA') == '1'");
    assert_eq!(verdict(&project.cell("build", 0)), "built");
}

#[test]
fn what_would_break_for_a_user_after_the_first_import_fails_too() {
    let project = package("");
    project.write("twice/__init__.py", "open('/cell/src/kernel.cu')");
    assert_eq!(verdict(&project.cell("build", 1)), "failed check");
    project.write("twice/__init__.py", "").edit(
        "setup.py",
        "[\"twice\"]",
        "[\"twice\", \"space.p\"]",
    );
    project.write("space/p/__init__.py", "import forgotten");
    assert_eq!(verdict(&project.cell("build", 1)), "failed check python-package-missing");
    project.write("space/p/__init__.py", "");
    project.edit(
        "module.cpp",
        "std::ostringstream text;",
        "int absent(); std::ostringstream text; text << absent();",
    );
    assert!(project.cell("build", 1)["line"].as_str().unwrap().contains("undefined symbol"));
}

#[test]
fn on_the_oldest_policy_a_second_wheel_and_tests_inside_the_package_work() {
    let project = package("network: false\ncheck: pytest -q");
    project.edit("matrix.yaml", "_2_28", "2014").edit("matrix.yaml", "[six]", "[six, pytest]");
    project.edit("matrix.yaml", "wheel . ", "wheel . ./front ");
    project.edit("setup.py", "[\"six\"]", "[\"six\", \"front\"]");
    project.write(
        "front/setup.py",
        "__import__('setuptools').setup(name='front', py_modules=['front'])",
    );
    project.write("front/front.py", "").write("twice/tests/__init__.py", "");
    project.write(
        "twice/tests/test_it.py",
        "import twice\ndef test(): assert twice.describe() == 'b2.5'",
    );
    project.run("publish --flavor wheels --out ../site").success().says("front-0.0.0+cu124.x-py3");
}

#[test]
fn a_wheel_that_holds_a_proxys_address_is_not_published() {
    let project = package("fetch: echo \"via = '$ftp_proxy'\" >>twice/__init__.py");
    let project = project.with("ftp_proxy", "http://inner-proxy.example:3128");
    let publish = "publish --flavor wheels --out ../site";
    project.run(publish).exits(2).says("holds the value of $ftp_proxy");
    assert!(!project.path("../site").exists());
    project.run(&format!("{publish} --allow-env-values")).success();
}

#[test]
fn a_wheel_needs_nothing_from_the_home_folder_and_its_main_is_never_run() {
    let project = package("fetch: touch ~/made");
    project.write("twice/__init__.py", "open('/cell/home/made')");
    assert_eq!(verdict(&project.cell("build", 1)), "failed check");

    std::fs::remove_file(project.path("twice/__init__.py")).unwrap();
    let script = "entry_points={'console_scripts': ['twice = twice.cli:main']},\n    version=";
    project.write("twice/__main__.py", "raise SystemExit(2)").edit("setup.py", "version=", script);
    assert!(log_of(&project.cell("build", 1)).contains("twice.cli"));
    assert_eq!(verdict(&project.write("twice/cli.py", "").cell("build", 0)), "built");

    project.edit("setup.py", "twice._native", "twice._renamed");
    assert!(log_of(&project.cell("build", 1)).contains("has no PyInit__renamed"));
}

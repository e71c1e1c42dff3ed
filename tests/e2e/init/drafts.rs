//! What `init` makes of build files, with nothing built.

use cuda_matrix::internals::{self, Matrix};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{KERNEL, Project};

/// The first cell's settings, with every cell's `id` and `pip`. All cells must be supported.
#[track_caller]
fn draft(files: &[(&str, &str)]) -> Value {
    let project = Project::empty();
    for (path, text) in files {
        project.write(path, text);
    }
    let notes = project.run("init --format json").success().json()["notes"].take();
    let cells = internals::plan_cells(&Matrix::load(&project.path("matrix.yaml")).unwrap());
    assert!(cells.iter().all(|cell| cell.is_supported() && cell.verdict.dropped_archs.is_empty()));
    let mut draft = json!(cells[0].settings());
    draft["ids"] = cells.iter().map(|cell| cell.id.clone()).collect();
    draft["pip"] = cells.iter().map(|cell| cell.settings().pip.join(" ")).collect();
    draft["notes"] = notes;
    draft["cuda"] = cells.iter().map(|cell| cell.axes()["cuda"].clone()).dedup().collect();
    draft["test"] = cells[0].settings().tests().iter().map(|test| test.run.clone()).collect();
    assert!(!project.read("matrix.yaml").contains("; do"));
    draft
}

#[track_caller]
fn of_makefile(text: &str) -> Value {
    draft(&[("Makefile", text), ("main.cu", KERNEL)])
}

fn builds_with(draft: &Value, text: &str) -> bool {
    draft["build"].as_str().unwrap().contains(text)
}

fn of_cmake(text: &str, more: &[(&str, &str)]) -> Value {
    let text = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(a CXX CUDA)\nadd_executable(a a.cu)\n{text}"
    );
    draft(&[&[("CMakeLists.txt", text.as_str()), ("a.cu", KERNEL)], more].concat())
}

const RULE: &str = "\napp: main.cu\n\tnvcc $(F) main.cu -o $@";

#[test]
fn every_cuda_has_the_same_gccs() {
    let ids = ["12.4-gcc11", "12.4-gcc13", "13.2-gcc11", "13.2-gcc13"]
        .map(|it| format!("cuda{it}-debian12"));
    assert_eq!(of_makefile(RULE)["ids"], json!(ids));
}

#[test]
fn only_archs_that_every_build_asks_for_rule_a_cuda_out() {
    let by_version = "V := $(shell nvcc --version)\nifeq ($(V),13)\nF = -arch=sm_120\nelse\n\
                      F = -arch=sm_60\nendif";
    for (text, cuda) in [
        ("F = -arch=sm_70 # -arch=sm_35", json!(["12.4", "12.9"])),
        ("SM = 110\nF = -arch=sm_$(SM)", json!(["13.0", "13.2"])),
        ("F = -arch=sm_35", json!(["11.8"])),
        ("UNUSED = -arch=sm_70", json!(["12.4", "13.2"])),
        ("ifdef OLD\nF = -arch=sm_70\nendif", json!(["12.4", "13.2"])),
        ("ifndef NEW\nF = -arch=sm_70\nendif", json!(["12.4", "12.9"])),
        (by_version, json!(["12.4", "13.2"])),
    ] {
        let found = of_makefile(&format!("{text}{RULE}"));
        assert_eq!((&found["cuda"], &found["archs"]), (&cuda, &Value::Null), "{text}");
    }
    assert!(of_makefile(&format!("F = -arch=sm_30{RULE}"))["notes"].to_string().contains("sm_30"));

    let set = |archs| format!("set(CMAKE_CUDA_ARCHITECTURES {archs})");
    let (old, unless_given) = (set("60 70"), "if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)");
    let if_new = "if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER 13)";
    for (text, cuda, archs) in [
        (old.clone(), json!(["12.4", "12.9"]), Value::Null),
        (
            format!("{if_new}\n{}\nelse()\n{old}\nendif()", set("120")),
            json!(["12.4", "13.2"]),
            Value::Null,
        ),
        (
            format!("{old}\n{if_new}\nlist(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES 60 70)\nendif()"),
            json!(["12.4", "13.2"]),
            Value::Null,
        ),
        (
            format!("{unless_given}\n{}\nendif()", set("\"70;86\"")),
            json!(["12.4", "13.2"]),
            json!(["86"]),
        ),
        (
            format!("{unless_given}\n{}\nendif()", set("native")),
            json!(["12.4", "13.2"]),
            json!(["75", "80", "90"]),
        ),
    ] {
        let found = of_cmake(&text, &[]);
        assert_eq!((&found["cuda"], &found["archs"]), (&cuda, &archs), "{text}");
    }
}

#[test]
fn make_is_told_what_its_makefile_takes_for_granted() {
    for (text, arguments) in [
        ("CUDA = /opt/cuda-9.0\nHOST = /usr/bin/g++-4.8", " CUDA=/usr/local/cuda HOST=g++"),
        ("SM = $(shell nvidia-smi --query-gpu=compute_cap)\nF = -arch=sm_$(SM)", " SM=80"),
        ("ARCH ?= sm_30\nF = -arch=$(ARCH)", " ARCH=sm_80"),
        (
            "SMS = 35 50\nF = $(foreach sm,$(SMS),-gencode arch=compute_$(sm),code=sm_$(sm))",
            " SMS=80",
        ),
        ("ARCH ?= native\nF = -arch=$(ARCH)", ""),
        ("main.o: main.cu\n\tnvcc -c main.cu\nall: app", " all"),
        ("cpu:\n\tg++ cpu.cpp\ncuda: app", " cuda"),
        ("GPU = 0\nifeq ($(GPU), 1)\nALL = app\nendif\nall: $(ALL)", " GPU=1"),
        ("BACKEND = cpu\nifeq ($(BACKEND),cuda)\nALL = app\nendif\nall: $(ALL)", " BACKEND=cuda"),
        (
            "ifndef CUDA_DIR\n$(error unset)\nendif\nF = -I$(CUDA_DIR)/include",
            " CUDA_DIR=/usr/local/cuda",
        ),
        ("run: app\n\t./app 1000", " app"),
        ("ifdef NO_CUDA\nF = -DCPU\nendif", ""),
    ] {
        assert_eq!(
            of_makefile(&format!("{text}{RULE}"))["build"],
            format!("make -j\"$JOBS\"{arguments}"),
            "{text}"
        );
    }
}

#[test]
fn cmake_is_given_an_arch_that_it_pastes_into_a_flag() {
    let flag = |name| format!("set(CUDA_NVCC_FLAGS \"-arch=sm_${{{name}}} -O3\")");
    for name in ["SM", "CMAKE_CUDA_ARCHITECTURES"] {
        assert!(builds_with(&of_cmake(&flag(name), &[]), &format!("-D{name}=80")), "{name}");
    }
    let own = format!("set(SM 86 CACHE STRING \"\")\n{}", flag("SM"));
    assert!(!builds_with(&of_cmake(&own, &[]), "-DSM"));
}

#[test]
fn the_test_command_is_found() {
    let of_goal = |rule| of_makefile(&format!("{RULE}\n{rule}"))["test"].take();
    assert_eq!(of_goal("check: app\n\t./app --verify"), json!(["make check"]));
    assert_eq!(of_goal("test: test.cu\n\tnvcc test.cu -o test"), json!([]));

    let of_script =
        |text| draft(&[("setup.py", "setup(ext_modules=[])"), ("test.py", text)])["test"].take();
    assert_eq!(of_script("class A(unittest.TestCase): ..."), json!(["python -m pytest test.py"]));
    assert_eq!(of_script("evaluate(model)"), json!([]));

    let tests = |needs| {
        format!(
            "option(A_BUILD_TESTS \"\" OFF)\nif(A_BUILD_TESTS)\n{needs}\n\
             add_test(NAME t COMMAND a)\nendif()"
        )
    };
    let found = of_cmake(&tests("find_package(GTest REQUIRED)"), &[]);
    assert!(builds_with(&found, "-DA_BUILD_TESTS=ON"));
    assert_eq!(found["test"], json!(["ctest --test-dir build --output-on-failure"]));
    assert_eq!(found["packages"], json!(["cmake", "gtest"]));
    for needs in ["find_package(Rare REQUIRED)", "add_subdirectory(absent)"] {
        let found = of_cmake(&tests(needs), &[]);
        assert!(
            !builds_with(&found, "TESTS")
                && found["notes"].to_string().contains("-DA_BUILD_TESTS=ON")
        );
    }
}

#[test]
fn only_the_libraries_of_the_default_build_are_added() {
    let cmake = "option(USE_NCCL \"\" OFF)\nif(USE_NCCL)\nadd_executable(b many.cu)\n\
                 target_link_libraries(b nccl)\nendif()\nfind_package(MPI)\nif(MPI_FOUND)\n\
                 add_definitions(-DHAS_MPI)\nendif()\nfind_package(ZLIB)\nif(NOT ZLIB_FOUND)\n\
                 message(FATAL_ERROR \"no zlib\")\nendif()\nfunction(add_part name)\n\
                 add_library(${name} src/${name}.cu)\nendfunction()\nadd_part(fft)";
    let sources = [
        ("many.cu", "#include <nccl.h>"),
        ("examples/a.cu", "#include <cudnn.h>"),
        ("src/fft.cu", "#include \"fft.h\"\n#ifdef HAS_MPI\n#include <mpi.h>\n#endif"),
        ("src/fft.h", "#ifndef FFT_H\n#define FFT_H\n#include <cufft.h>\n#endif"),
    ];
    let found = of_cmake(cmake, &sources);
    assert_eq!(found["packages"], json!(["cmake", "libcufft-dev", "zlib"]));
    assert_eq!(found["ids"][0], "cuda12.4-gcc11-debian12");

    let boost = of_cmake("find_package(Boost REQUIRED COMPONENTS system filesystem)", &[]);
    assert_eq!(boost["packages"], json!(["cmake", "libboost-devel<1.89"]));
    let meson = "project('a', 'cuda')\nif host_machine.system() == 'windows'\n\
                 dependency('zlib')\nendif\nlibrary('k', 'k.cu')";
    let found = draft(&[("meson.build", meson), ("k.cu", KERNEL)]);
    assert_eq!(found["packages"], json!(["meson", "ninja", "pkg-config"]));

    let makefile =
        format!("F = -lcurand\nifeq ($(MPI),1)\nF += -lmpi\nendif{RULE}\nother:\n\tnvcc -lcublas");
    assert_eq!(of_makefile(&makefile)["packages"], json!(["libcurand-dev"]));
}

#[test]
fn build_files_that_go_round_in_circles_still_get_a_draft() {
    let cmake = "macro(again)\nset(A ${A}${A}x)\nagain()\nagain()\nendmacro()\nagain()\n\
                 add_subdirectory(.)\nif((";
    assert!(builds_with(&of_cmake(cmake, &[]), "cmake --build"));
    let makefile =
        format!("include Makefile\nF = $(F) $(F)\nall: app\n\t$(MAKE) -C . all\n%: %.in{RULE}");
    assert!(builds_with(&of_makefile(&makefile), "make"));
}

#[test]
fn make_artifacts_are_named_only_where_they_are_certain() {
    for (text, artifacts) in [
        ("all:\n\tnvcc main.cu -o bin/app", json!(["bin/app"])),
        ("help:\n\t@echo hi\nall: a\na: k.fatbin\n\tg++ -o $@", json!(["a", "k.fatbin"])),
        ("S = a.cu \\\n b.cu\nall: $(S:.cu=)\n%: %.cu\n\tnvcc $< -o $@", json!(["a", "b"])),
        ("all: $(patsubst %.cu,%,$(wildcard *.cu))\n%: %.cu\n\tnvcc $< -o $@", json!(["main"])),
        (
            "ifeq ($(shell id -u),0)\nT = a\nelse\nT = b\nendif\nall: $(T)\n%: %.cu\n\
             \tnvcc $< -o $@",
            Value::Null,
        ),
        ("all:\n\t$(MAKE) -C src", Value::Null),
        ("a: main.cu\n\tnvcc $< -o $@\n\t$(RM) $@", Value::Null),
        ("a: b\nb: a", Value::Null),
    ] {
        assert_eq!(of_makefile(text)["artifacts"], artifacts, "{text}");
    }
}

#[test]
fn cmake_artifacts_leave_out_optional_targets() {
    let top =
        "project(top CUDA)\nadd_subdirectory(src)\nif(TESTS)\nadd_executable(t t.cu)\nendif()";
    let artifacts = |source| {
        draft(&[("CMakeLists.txt", top), ("src/CMakeLists.txt", source)])["artifacts"].take()
    };
    assert_eq!(artifacts("add_library(${PROJECT_NAME} k.cu)"), json!(["build/src/libtop.{a,so}"]));
    assert_eq!(artifacts("add_library(host host.cpp)"), json!(["build/src/libhost.{a,so}"]));
    assert_eq!(
        artifacts("if(CMAKE_CUDA_STANDARD)\nadd_library(k k.cu)\nendif()"),
        json!(["build"])
    );
}

#[test]
fn headers_and_libraries_give_packages_and_axes() {
    let cmake = "cmake_minimum_required(VERSION 3.1)\nadd_library(a a.cu)\n\
                 target_link_libraries(a CUDA::cufft)\n# -lnccl";
    let source = "#include <cublas_v2.h>\n# include \"cudnn.h\"\n// #include <mpi.h>";
    let found = draft(&[("CMakeLists.txt", cmake), ("a.cu", source)]);
    assert_eq!(found["packages"], json!(["cmake<4", "libcublas-dev", "libcufft-dev"]));
    assert_eq!(found["ids"][0], "cuda12.4-cudnn9-gcc11-debian12");
}

#[test]
fn a_pytorch_extension_gets_the_torch_for_each_cuda() {
    let setup = "from torch.utils.cpp_extension import \
                 CUDAExtension\nsetup(ext_modules=[CUDAExtension('a', ['a.cu'])])";
    let source = "#include <ATen/cuda/CUDAContext.h>";
    let free = draft(&[("setup.py", setup), ("a.cu", source), ("Makefile", "lint:")]);
    assert_eq!(
        free["ids"],
        json!(["cuda12.8-gcc14-py3.12-manylinux_2_28", "cuda13.0-gcc14-py3.12-manylinux_2_28"])
    );
    assert_eq!(free["pip"], json!(["torch==2.10.*", "torch==2.11.*"]));
    assert_eq!(
        free["packages"],
        json!(["libcublas-dev", "libcusolver-dev", "libcusparse-dev", "ninja"])
    );
    assert!(builds_with(&free, "--no-build-isolation") && !builds_with(&free, "NVCC_APPEND_FLAGS"));

    let file = "[build-system]\nrequires = ['torch >=2.4, <2.11', \
                'numpy']\n[project]\nrequires-python = '>=3.9, <3.12'";
    let capped = draft(&[("setup.py", setup), ("a.cu", source), ("pyproject.toml", file)]);
    assert_eq!(capped["ids"], json!(["cuda12.8-gcc14-py3.11-manylinux_2_28"]));
    assert_eq!(capped["pip"], json!(["numpy torch >=2.4, <2.11"]));
}

#[test]
fn a_python_package_that_cmake_builds_gets_the_tools_of_both() {
    let file = "[build-system]\nrequires = ['scikit-build-core']\n[tool.setuptools_scm]";
    let found = draft(&[
        ("pyproject.toml", file),
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(a CUDA)"),
    ]);
    assert_eq!(found["pip"][0], "scikit-build-core setuptools-scm");
    assert_eq!(found["packages"], json!(["cmake", "ninja"]));
}

#[test]
fn a_cargo_workspace_lists_what_its_members_make() {
    let tool = "[package]\nname = 'tool'\n[features]\ncuda = []\n[[bin]]\nname = \
                'extra'\nrequired-features = ['x']";
    let found = draft(&[
        ("Cargo.toml", "[workspace]\nmembers = ['ffi', 'tool']"),
        ("Cargo.lock", ""),
        (
            "ffi/Cargo.toml",
            "[package]\nname = 'my-ffi'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\ncudarc = \
             '*'",
        ),
        ("tool/Cargo.toml", tool),
        ("tool/src/main.rs", ""),
        ("tool/src/bin/extra.rs", ""),
    ]);
    assert_eq!(found["build"], "cargo build --release --locked --workspace --features tool/cuda");
    assert_eq!(found["artifacts"], json!(["target/release/libmy_ffi.so", "target/release/tool"]));
    assert_eq!(found["runtime_kernels"], true);
}

#[test]
fn the_file_finds_its_project_from_anywhere_under_any_name() {
    let project = Project::named("a: #b, 'é\"");
    project.write("Makefile", "").write("main.cu", KERNEL).run("init -f ../ci/gpu.yaml").success();
    let matrix = Matrix::load(&project.path("../ci/gpu.yaml")).unwrap();
    assert_eq!(
        matrix.settings.project.unwrap().canonicalize().unwrap(),
        project.folder.canonicalize().unwrap()
    );
}

#[test]
fn a_build_that_no_cell_could_finish_is_held_back_with_the_reason() {
    for (text, said) in [
        ("if(NOT DEFINED MODEL)\nmessage(FATAL_ERROR \"pick a MODEL\")\nendif()", "pick a MODEL"),
        ("find_package(Rare REQUIRED)", "requires Rare"),
        ("set(Boost_USE_STATIC_LIBS ON)", "shared Boost"),
    ] {
        let found = of_cmake(text, &[]);
        assert!(found["build"].is_null() && found["notes"].to_string().contains(said), "{found}");
    }
    let perhaps = of_cmake("if(CMAKE_CROSSCOMPILING)\nfind_package(Rare REQUIRED)\nendif()", &[]);
    assert!(
        builds_with(&perhaps, "cmake") && perhaps["notes"].to_string().contains("may need Rare")
    );
}

#[test]
fn cuda_is_turned_on_however_the_project_spells_it() {
    let start = "cmake_minimum_required(VERSION 3.20)\nproject(a CXX)\n";
    let by_name = "set(BACKEND cpu CACHE STRING \"\")\nif(BACKEND STREQUAL \"cuda\")\n\
                   add_subdirectory(be-cuda)\nendif()";
    let by_function = "option(P_CUDA \"\" OFF)\nfunction(add name)\nstring(TOUPPER P_${name} id)\n\
                       if(${id})\n\
                       string(TOLOWER be-${name} folder)\nadd_subdirectory(${folder})\nendif()\n\
                       endfunction()\n\
                       if(NOT TARGET p::p)\nadd(CUDA)\nendif()";
    let inner = "enable_language(CUDA)\nadd_library(nccl UNKNOWN IMPORTED)\nadd_library(k k.cu)";
    for (text, option) in [(by_name, "-DBACKEND=cuda"), (by_function, "-DP_CUDA=ON")] {
        let found = draft(&[
            ("CMakeLists.txt", &format!("{start}{text}")),
            ("be-cuda/CMakeLists.txt", inner),
            ("be-cuda/k.cu", "#include <nccl.h>"),
        ]);
        assert!(builds_with(&found, option), "{found}");
        assert_eq!(found["packages"], json!(["cmake", "nccl"]));
    }

    let meson = "project('a', 'cpp')\nif get_option('gpu') == 'cuda'\nadd_languages('cuda')\n\
                 library('k', 'k.cu')\nendif";
    let options = "option('gpu', type: 'combo', choices: ['none', 'cuda'])";
    let found = draft(&[("meson.build", meson), ("meson.options", options), ("k.cu", KERNEL)]);
    assert!(builds_with(&found, "-Dgpu=cuda"));
    let either_way = "project('a', 'cpp')\nrun_command('date')\nfind_program('nvcc', required: \
                      true)\nif get_option('use_cuda')\nflags = ['-DGPU']\nendif";
    let options = "option('use_cuda', type: 'boolean', value: false)";
    let found = draft(&[("meson.build", either_way), ("meson.options", options), ("k.cu", KERNEL)]);
    assert!(builds_with(&found, "-Duse_cuda=true"));
    let setup = "if os.environ.get('WITH_CUDA', 'off') == 'ON':\n  run(['nvcc', 'k.cu'])\n\
                 setup(ext_modules=[])";
    assert_eq!(draft(&[("setup.py", setup), ("k.cu", KERNEL)])["env"], json!({"WITH_CUDA": "ON"}));
    let configure = "AC_ARG_WITH([cuda], [the toolkit], [CUDA=$withval], [CUDA=/usr/local/cuda])";
    let found = draft(&[
        ("configure.ac", configure),
        ("configure", ""),
        ("CMakeLists.txt", ""),
        ("k.cu", KERNEL),
    ]);
    assert!(
        builds_with(&found, "./configure --with-cuda=\"$CUDA_HOME\"")
            && !builds_with(&found, "autoreconf")
    );
}

#[test]
fn configure_gets_the_option_without_which_no_kernel_is_built() {
    let configure = "AM_CONDITIONAL(USE_MPI, test \"$enable_mpi\" = \"yes\")";
    let optional = "if USE_MPI\na_SOURCES = k.cu\nendif\n";
    for (always, is_given) in [("", true), ("b_SOURCES = k.cu", false)] {
        let makefile = format!("{optional}{always}");
        let files = [("configure.ac", configure), ("Makefile.am", &makefile), ("k.cu", KERNEL)];
        assert_eq!(builds_with(&draft(&files), "./configure --enable-mpi"), is_given);
    }
}

#[test]
fn a_crates_bare_gpu_code_is_an_artifact_only_if_some_must_be_written() {
    for (other, last) in [("--fatbin", "**/*.{ptx,cubin,fatbin}"), ("-c", "target/release/a")] {
        let script = format!("nvcc(if is_portable {{ \"--ptx\" }} else {{ \"{other}\" }})");
        let manifest = "[package]\nname = 'a'";
        let found = draft(&[("Cargo.toml", manifest), ("build.rs", &script), ("src/main.rs", "")]);
        assert_eq!(found["artifacts"].as_array().unwrap().last().unwrap(), last);
    }
}

#[test]
fn kernels_that_the_build_leaves_out_are_named() {
    let found = draft(&[
        ("Makefile", RULE),
        ("main.cu", KERNEL),
        ("other.cu", KERNEL),
        ("examples/a.cu", KERNEL),
    ]);
    assert_eq!(found["notes"], json!(["this build seems not to compile other.cu"]));
}

#[test]
fn a_source_that_includes_a_file_from_above_gets_the_repository() {
    let project = Project::empty();
    project.write("common.h", "").write("gpu/main.cu", "#include \"../common.h\"");
    project.write("gpu/Makefile", RULE).git("init");
    project.run("init").success();
    assert!(project.read("matrix.yaml").contains("  cd gpu\n"));
}

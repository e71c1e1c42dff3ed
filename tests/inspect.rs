//! `inspect` on files that real compilers made; `fixtures/inspect/make.sh` says how.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use cuda_matrix::internals::Version;
use cuda_matrix::internals::{
    CxxAbi, FileReport, Kind, Way, describe, inspect_bytes, inspect_file, predict, runs_on_gpu,
};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/inspect/built")
}

fn fixture(name: &str) -> Vec<u8> {
    fs_err::read(folder().join(name)).unwrap()
}

fn report(name: &str) -> FileReport {
    inspect_bytes(name, &fixture(name)).unwrap()
}

fn error(bytes: &[u8]) -> String {
    format!("{:#}", inspect_bytes("file", bytes).unwrap_err())
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn version(text: &str) -> Option<Version> {
    Some(text.parse().unwrap())
}

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each fixture, its kind, and its `sass`, `ptx`, `ptx_isa` and `nvcc`.
#[rustfmt::skip]
const FIXTURES: &[(&str, Kind, &str)] = &[
    ("cuda11-lz4.fatbin", Kind::Fatbin, "sm_35 sm_86|compute_86|7.8|11.8"),
    ("cuda11-rdc.o", Kind::Object, "sm_70|compute_70|7.8|11.8"),
    ("cuda12-90a.cubin", Kind::Cubin, "sm_90a|||12.6"),
    ("cuda12.ptx", Kind::Ptx, "|compute_80|8.5|12.6"),
    ("cuda13-90a.cubin", Kind::Cubin, "sm_90a|||13.2"),
    ("cuda13-100f.cubin", Kind::Cubin, "sm_100f|||13.2"),
    (
        "cuda13-zstd.fatbin",
        Kind::Fatbin,
        "sm_75 sm_90a sm_100f sm_120|compute_75 compute_100f|9.2|13.2",
    ),
    ("demo.whl", Kind::Wheel, "sm_80 sm_90 sm_100f|compute_90|8.5|12.6 13.2"),
    ("device-only.o", Kind::Object, "|||"),
    ("device-only.ptx", Kind::Ptx, "|||"),
    ("libdecoys.so", Kind::SharedLibrary, "|||"),
    (
        "libembedded.so",
        Kind::SharedLibrary,
        "sm_35 sm_86 sm_90a|compute_80 compute_86|7.8 8.5|11.8 12.6 13.2",
    ),
    ("libkernel.so", Kind::SharedLibrary, "sm_80 sm_90|compute_90|8.5|12.6"),
    ("libmixed.a", Kind::StaticLibrary, "sm_70|compute_70|7.8|11.8"),
    ("lto.o", Kind::Object, "|||"),
    ("no-kernel", Kind::Executable, "|||"),
    ("old-abi.o", Kind::Object, "|||"),
    ("rdc-linked", Kind::Executable, "sm_80|||12.6"),
];

#[test]
fn lists_only_the_code_that_holds_kernels() {
    for &(name, kind, code) in FIXTURES {
        let found = inspect_file(&folder().join(name)).unwrap();
        let lists = [&found.sass, &found.ptx, &found.ptx_isa, &found.nvcc];
        assert_eq!(lists.map(|list| list.join(" ")).join("|"), code, "{name}");
        assert_eq!(found.kind, kind, "{name}");
        assert_eq!(found.has_kernels, code != "|||", "{name}");
    }
    assert_eq!(report("lto.o").lto, ["lto_80"]);
    assert_eq!(report("libkernel.so").embedded, words(""));
    let embedded = words("sm_35 compute_80 compute_86 sm_86 sm_90a");
    assert_eq!(report("libembedded.so").embedded, embedded);
}

#[test]
fn reads_what_the_host_code_needs() {
    let library = report("libkernel.so");
    let needed = words("libcudart.so.12 libstdc++.so.6 libc.so.6");
    assert_eq!(library.needed, needed);
    assert_eq!(library.cuda_libraries, ["libcudart.so.12"]);
    assert_eq!(library.soname.as_deref(), Some("libkernel.so.1"));
    assert_eq!(library.run_paths, ["$ORIGIN/../lib", "/opt/lib"]);
    assert_eq!(library.glibc.as_deref(), Some("2.14"));
    assert_eq!(library.glibcxx.as_deref(), Some("3.4.21"));
    assert_eq!(library.cxx_abi, Some(CxxAbi::Cxx11));
    assert_eq!(library.gcc_marks, ["GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"]);

    let program = report("no-kernel");
    assert_eq!(program.glibc.as_deref(), Some("2.34"));
    assert_eq!((program.glibcxx, program.cxx_abi), (None, None));

    let archive = report("libmixed.a");
    assert_eq!(archive.gcc, ["11.4.0", "12.2.0"]);
    assert_eq!(archive.cxx_abi, Some(CxxAbi::PreCxx11));
}

#[test]
fn a_wheel_is_the_union_of_its_binaries() {
    let (old, new) = (fixture("old-abi.o"), fixture("libkernel.so"));
    let (program, nested) = (fixture("no-kernel"), fixture("demo.whl"));
    let members = [
        ("p/old.o", &*old),
        ("p/new.so", &new),
        ("p/nested.zip", &nested),
        ("bin/tool", &program),
        ("p/empty", b""),
    ];
    let wheel = inspect_bytes("p.whl", &zip_of(&members)).unwrap();
    let paths = wheel.members.iter().map(|member| &member.path);
    assert_eq!(paths.collect_vec(), ["bin/tool", "p/new.so", "p/old.o"]);
    assert_eq!(wheel.sass, ["sm_80", "sm_90"]);
    assert_eq!(wheel.glibc.as_deref(), Some("2.34"));
    assert_eq!((wheel.cxx_abi, wheel.soname), (Some(CxxAbi::Both), None));

    let message = error(&zip_of(&[("p/cut.so", &new[..9000])]));
    assert!(message.contains("p/cut.so: the ELF file is cut"), "{message}");
}

#[test]
fn a_member_too_large_for_memory_is_read_from_disk() {
    let mut library = fixture("libkernel.so");
    library.resize(65 << 20, 0);
    let wheel = inspect_bytes("big.whl", &zip_of(&[("big.so", &library)])).unwrap();
    assert_eq!(wheel.sass, ["sm_80", "sm_90"]);
}

#[test]
fn other_files_hold_nothing() {
    let ptx = String::from_utf8(fixture("cuda12.ptx")).unwrap();
    for text in [
        String::new(),
        format!("#!/bin/sh\ncat <<END\n{ptx}END\n"),
        format!("// Kernels.\nconst char *ptx = R\"({ptx})\";\n"),
        format!("/*\n{ptx}*/\nint main() {{}}\n"),
    ] {
        let found = inspect_bytes("", text.as_bytes()).unwrap();
        assert_eq!(found, FileReport::default(), "{text}");
    }
    let endless = inspect_file(Path::new("/dev/zero")).unwrap();
    assert_eq!(endless.kind, Kind::Other);
    assert!(inspect_file(&folder()).is_err());
    assert!(inspect_file(&folder().join("missing")).is_err());
}

#[test]
fn a_kernel_in_ptx_is_an_entry_with_a_body() {
    for (body, has_kernels) in [
        (".entry k { ret; }", true),
        (".entry k() .maxntid 32 .pragma \"nounroll\"; { { ret; } }", true),
        (".extern .entry k(); .global .b8 x[2] = {1, 2};", false),
        ("// .entry k() { }\n/* .entry k() { } */", false),
        (".file 1 \"/é/.entry k() { }\" .func f() { ret; }", false),
    ] {
        let text = format!(".version 7.0 .target sm_90a, debug\n{body}");
        let found = inspect_bytes("k.ptx", text.as_bytes()).unwrap();
        assert_eq!(found.has_kernels, has_kernels, "{body}");
        assert_eq!(found.kind, Kind::Ptx, "{body}");
    }
    let ptx = fixture("cuda12.ptx");
    assert!(error(&ptx[..ptx.len() - 20]).contains("PTX is cut off"));
}

/// Where the first entry of a fatbin file keeps its size once unpacked.
const UNPACKED_SIZE: std::ops::Range<usize> = 72..80;

#[test]
fn a_fatbin_cannot_unpack_to_more_than_it_says_or_the_limits_allow() {
    for name in ["cuda11-lz4.fatbin", "cuda13-zstd.fatbin"] {
        for (size, message) in [
            (100, "the compressed code is damaged"),
            (1 << 20, "the compressed code is damaged"),
            (300 << 20, "more than the limit of 256 MiB"),
            (u64::MAX, "more than the limit of 1024 MiB"),
        ] {
            let mut bytes = fixture(name);
            bytes[UNPACKED_SIZE].copy_from_slice(&size.to_le_bytes());
            assert!(error(&bytes).contains(message), "{name}, {size}");
        }
    }
}

#[test]
fn a_zip_cannot_unpack_to_more_than_it_says_or_the_limit_allows() {
    for (size, message) in [(100, "cannot unpack k.so"), (1_u32 << 31, "the limit of 256 MiB")] {
        let mut zip = zip_of(&[("k.so", &fixture("libkernel.so"))]);
        let index = memchr::memmem::rfind(&zip, b"PK\x01\x02").unwrap();
        zip[index + 24..][..4].copy_from_slice(&size.to_le_bytes());
        assert!(error(&zip).contains(message), "{}", error(&zip));
    }
}

#[test]
fn new_archs_are_found_after_the_part_that_is_read_in_full() {
    let mut bytes = fixture("cuda11-lz4.fatbin").repeat(3000);
    bytes.extend(fixture("cuda13-zstd.fatbin"));
    let found = inspect_bytes("many.fatbin", &bytes).unwrap();
    assert_eq!(found.sass, words("sm_35 sm_75 sm_86 sm_90a sm_100f sm_120"));
}

#[test]
fn every_cut_of_a_binary_file_is_an_error() {
    for &(name, kind, _) in FIXTURES.iter().filter(|(_, kind, _)| *kind != Kind::Ptx) {
        let bytes = fixture(name);
        // Less than this has no magic number, or is an empty archive.
        let shortest = if kind == Kind::StaticLibrary { 9 } else { 4 };
        for length in shortest..bytes.len() {
            let result = inspect_bytes(name, &bytes[..length]);
            assert!(result.is_err(), "{name} cut to {length}: {result:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_gives_an_error_that_names_the_file_or_a_consistent_report(
        (name, ..) in select(FIXTURES),
        edits in prop::collection::vec(
            (any::<Index>(), prop_oneof![Just(0), Just(255), any::<u8>()], 1..9_usize),
            1..12,
        ),
        cut in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let mut bytes = fixture(name);
        for (at, value, count) in edits {
            let at = at.index(bytes.len());
            bytes[at..].iter_mut().take(count).for_each(|byte| *byte = value);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        match inspect_bytes(name, &bytes) {
            Ok(found) => {
                prop_assert_eq!(found.has_kernels, found.sass.len() + found.ptx.len() > 0);
                prop_assert!(describe(&found).starts_with(name));
            }
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}

fn holding(sass: &str, ptx: &str, ptx_isa: &str, nvcc: &str) -> FileReport {
    FileReport {
        has_kernels: true,
        sass: words(sass),
        ptx: words(ptx),
        ptx_isa: words(ptx_isa),
        nvcc: words(nvcc),
        ..FileReport::default()
    }
}

#[test]
fn code_runs_on_the_gpus_that_its_suffix_allows() {
    let gpus = [37, 70, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121];
    for (found, native, through_ptx) in [
        (holding("sm_86", "", "", "12.6"), "86 87 89", ""),
        (holding("sm_87", "", "", "12.6"), "87", ""),
        (holding("sm_100a", "", "", "12.9"), "100", ""),
        (holding("sm_100f", "", "", "12.9"), "100 103", ""),
        (holding("sm_90", "compute_89", "8.5", ""), "90", "89 100 103 120 121"),
        (holding("", "compute_90a", "8.5", ""), "", "90"),
        (holding("", "compute_100f", "8.8", ""), "", "100 103"),
        // The K80's last driver knows PTX 7.4, and not 7.8.
        (holding("", "compute_35", "7.4", ""), "", "37 70 75 80 86 87 89 90 100 103 120 121"),
        (holding("", "compute_35", "7.8", ""), "", "70 75 80 86 87 89 90 100 103 120 121"),
        (FileReport::default(), "", ""),
    ] {
        let which =
            |way| gpus.iter().filter(|&&gpu| runs_on_gpu(&found, gpu) == Some(way)).join(" ");
        assert_eq!(which(Way::Native), native, "{found:?}");
        assert_eq!(which(Way::ThroughPtx), through_ptx, "{found:?}");
    }
}

#[test]
fn ptx_and_recent_gpus_need_a_newer_driver_than_machine_code() {
    let runs_on = predict(&holding("sm_80", "compute_80", "8.4", "12.4"));
    assert_eq!(runs_on.native_driver, version("525.60"));
    assert_eq!(runs_on.ptx_driver, version("550.54"));
    let driver = |capability| {
        let gpu = runs_on.gpus.iter().find(|gpu| gpu.capability == capability);
        gpu.unwrap().driver.clone()
    };
    assert_eq!(driver(86), version("525.60"));
    assert_eq!(driver(90), version("550.54"));
    assert_eq!(driver(103), version("575.51"));

    let mut unmarked = holding("sm_80", "", "", "");
    unmarked.needed = words("libcudart.so.13");
    assert_eq!(predict(&unmarked).native_driver, version("580"));

    let future = predict(&holding("sm_90", "compute_90", "99.0", "99.0"));
    assert_eq!((future.native_driver, future.ptx_driver), (None, None));
    assert_eq!(future.gpus[0].capability, 90);
}

#[test]
fn a_system_needs_a_new_enough_glibc_and_libstdcxx() {
    let runs_on = predict(&FileReport {
        kind: Kind::Executable,
        glibc: Some("2.34".into()),
        glibcxx: Some("3.4.32".into()),
        run_paths: words("/opt/matrix/gcc/lib"),
        ..FileReport::default()
    });
    let debians = |ids: &[String]| ids.iter().filter(|id| id.starts_with("debian1")).min().cloned();
    assert_eq!(debians(&runs_on.systems).unwrap(), "debian13");
    assert_eq!(debians(&runs_on.needs_newer_libstdcxx).unwrap(), "debian12");
    assert_eq!(runs_on.libstdcxx_from, ["/opt/matrix/gcc/lib"]);
    assert_eq!(predict(&report("old-abi.o")).systems, words(""));
}

#[test]
fn the_text_keeps_the_prediction_apart_from_the_facts() {
    insta::assert_snapshot!(describe(&report("cuda12-90a.cubin")), @r"
    cuda12-90a.cubin: cubin with GPU kernels
      machine code    sm_90a
      compilers       nvcc 12.6
      Predicted from the file alone, not tested:
        natively      9.0  H100, H200         driver 525.60 or newer
    ");
    let text = describe(&report("libkernel.so"));
    assert!(text.contains("  needs           GLIBC_2.14, GLIBCXX_3.4.21\n"));
    assert!(text.contains("    through PTX   10.0 B200 "));
    assert!(text.contains("newer libstdc++ (it looks in $ORIGIN/../lib, /opt/lib): centos7"));
    let text = describe(&report("no-kernel"));
    assert!(text.starts_with("no-kernel: executable with no GPU kernels\n"));
}

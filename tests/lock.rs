//! matrix.lock as users have stored it.

mod support;

use support::Project;

const FORMAT_1: &str = r#"{
  "version": 1,
  "parts": {
    "binutils (glibc 2.28)": {"source": "conda-forge", "version": "2.46.1", "archives": [
      {"url": "https://conda.example/linux-64/binutils-2.46.1-0.conda",
       "sha256": "HASH", "size": 1}]},
    "cuda 11.8 (glibc 2.28)": {"source": "nvidia", "version": "11.8.0", "archives": [
      {"url": "https://nvidia.example/cuda/redist/cuda_nvcc-archive.tar.xz",
       "sha256": "HASH", "size": 1}]},
    "gcc 9 (glibc 2.28)": {"source": "conda-forge", "version": "9.5.0", "archives": [
      {"url": "https://conda.example/linux-64/gxx-9.5.0-0.conda",
       "sha256": "HASH", "size": 1}]},
    "micromamba 2 (glibc 2.17)": {"source": "conda-forge", "version": "2.9.0", "archives": [
      {"url": "https://conda.example/linux-64/micromamba-2.9.0-0.tar.bz2",
       "sha256": "HASH", "size": 1}]},
    "os debian12": {"source": "debian", "version": "bookworm", "archives": [
      {"url": "https://debian.example/pool/main/b/bash_5.2_amd64.deb",
       "sha256": "HASH", "size": 1}]},
    "os rocky9": {"source": "image", "image": "registry.example/rocky:9@sha256:HASH"}
  }
}"#;

fn project(lock: &str) -> Project {
    let project = Project::empty().with_empty_store();
    project.write("matrix.yaml", "matrix: {cuda: 11.8, gcc: 9, os: [debian12, rocky9]}");
    project.write("matrix.lock", &lock.replace("HASH", &"ab".repeat(32)));
    project
}

#[test]
fn format_1_serves_as_it_is_and_a_mirror_redirects_it() {
    for lock in [FORMAT_1.to_owned(), format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"))] {
        let project = project(&lock).with("MATRIX_CONDA_MIRROR", "https://site.example/conda");
        let before = project.read("matrix.lock");
        project.run("lock --offline").success().says("pins 6 parts");
        project.run("render --as dockerfile --out out --locked --offline").success();
        let dockerfile = project.read("out/cuda11.8-gcc9-rocky9/Dockerfile");
        assert!(dockerfile.contains("ARG BASE_IMAGE=registry.example/rocky:9@sha256:abab"));
        assert!(dockerfile.contains("https://site.example/conda/linux-64/gxx-9.5.0-0.conda"));
        assert_eq!(project.read("matrix.lock"), before);
    }
}

#[test]
fn a_lock_that_cannot_be_trusted_is_refused_and_left_alone() {
    for (from, to, message) in [
        ("\"version\": 1", "\"version\": 3", "needs a newer `matrix`"),
        ("\"sha256\": \"HASH\"", "\"sha256\": \"../../x\"", "is not pinned by SHA-256"),
        ("\"parts\"", "<<<<<<< HEAD\n\"parts\"", "is damaged"),
    ] {
        let project = project(&FORMAT_1.replace(from, to));
        let before = project.read("matrix.lock");
        project.run("lock --offline").exits(2).says(message);
        assert_eq!(project.read("matrix.lock"), before);
    }
}

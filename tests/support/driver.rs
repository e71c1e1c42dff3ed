//! The stand-in for NVIDIA's driver.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use super::{repository, run};

/// Compiles the stand-in `libcuda.so.1` into `folder`. `cuda` is as the driver reports it: 12040.
pub fn stand_in_driver(folder: &Path, name: &str, capability: u32, cuda: u32) {
    stand_in_driver_of(1, folder, name, capability, cuda);
}

pub fn stand_in_driver_of(count: u32, folder: &Path, name: &str, capability: u32, cuda: u32) {
    fs::create_dir_all(folder).unwrap();
    let defines = [
        format!("-DNAME=\"{name}\""),
        format!("-DCAPABILITY={capability}"),
        format!("-DCUDA={cuda}"),
        format!("-DCOUNT={count}"),
    ];
    let mut gcc = Command::new("gcc");
    // Without this machine's libc it asks for no symbol version, and so loads in any cell.
    gcc.args(["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1,-Bsymbolic", "-o"])
        .arg(folder.join("libcuda.so.1"));
    run(gcc.args(defines).arg(repository().join("tests/fixtures/gpu/driver.c"))).success();
}

/// Apptainer's `--nv` asks `ldconfig` where the driver is. With `folder` first on `PATH`, it is the
/// one there.
pub fn offer_driver_to_apptainer(folder: &Path) {
    let answer = format!(
        "#!/bin/sh\necho '\tlibcuda.so.1 (libc6,x86-64) => {}/libcuda.so.1'\n",
        folder.display()
    );
    for name in ["ldconfig", "ldconfig.real"] {
        fs::write(folder.join(name), &answer).unwrap();
        fs::set_permissions(folder.join(name), Permissions::from_mode(0o755)).unwrap();
    }
}

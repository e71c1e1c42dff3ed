//! What a packed cell needs in order to run with no container, on another glibc than its own.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::{
    base::{files::within_root, version::Version},
    export::runtime::{LaidOut, Node, Runtime, file_name, is_the_systems, links_of},
    model::paths,
};

/// Links to the libraries of the cell's OS, which lie beside a glibc that the loader must not see.
const OS_LIBRARIES: &str = "/opt/matrix/os-libraries";

/// They work only with the loader that they came with.
const GLIBC: [&str; 12] = [
    "ld-linux",
    "libc.",
    "libm.",
    "libmvec.",
    "libdl.",
    "libpthread.",
    "librt.",
    "libutil.",
    "libresolv.",
    "libanl.",
    "libnsl.so.1",
    "libnss_",
];

/// Gives the loader's folders and the glibc that it needs.
pub(crate) fn provide_for(
    runtime: &mut Runtime,
    built: &LaidOut,
) -> (Vec<PathBuf>, Option<Version>) {
    let libraries = runtime
        .libraries
        .iter()
        .filter(|library| !GLIBC.iter().any(|start| file_name(library).starts_with(start)));
    let (of_the_os, own): (Vec<_>, Vec<_>) = libraries.partition(|library| is_the_systems(library));
    let view = built.view();
    let files = runtime.contents.0.iter().filter_map(|(path, node)| match node {
        // What lies unused in the project, such as a download for another system, does not count.
        Node::File(_)
            if path.starts_with(paths::SOURCE) && built.artifacts.binary_search(path).is_err() =>
        {
            None
        }
        Node::File(place) if !is_the_systems(path) => Some(place.clone()),
        _ => None,
    });
    let loaded =
        files.chain(own.iter().chain(&of_the_os).filter_map(|library| view.locate(library)));
    let glibc = loaded.filter_map(|place| links_of(&place)?.glibc?.parse::<Version>().ok()).max();
    for library in of_the_os.into_iter().unique_by(|library| file_name(library)) {
        runtime
            .contents
            .insert(Path::new(OS_LIBRARIES).join(file_name(library)), Node::Link(library.clone()));
    }
    let folders =
        own.into_iter().filter_map(|library| library.parent()).chain([Path::new(OS_LIBRARIES)]);
    (folders.map(|folder| Path::new("/").join(within_root(folder))).unique().collect(), glibc)
}

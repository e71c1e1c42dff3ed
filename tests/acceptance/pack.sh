#!/usr/bin/env bash
# Usage: pack.sh FOLDER [MATRIX]. Writes all that run.sh needs on a machine with a GPU and no network.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "${1:?name the folder to write}"
out=$(realpath "$1")
matrix=${2:-$here/../../target/release/matrix}
[ $# -gt 1 ] || (cd "$here" && cargo build --release)

"$matrix" -f "$here/kernels.yaml" pack -o "$out/kernels.bundle"
"$matrix" -f "$here/planted/matrix.yaml" pack -o "$out/planted.bundle"
gzip -c "$matrix" >"$out/matrix.gz"
cp "$here/run.sh" "$out"
du -sh "$out"

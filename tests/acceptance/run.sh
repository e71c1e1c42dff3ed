#!/usr/bin/env bash
# Usage: run.sh [ENGINE...]. Tests the bundles beside it on this machine's GPU, and checks each verdict.
# The engines are by default `host`, and `apptainer` if that is on the PATH.
set -uo pipefail
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
export MATRIX_CACHE_DIR=$work/store
gzip -dc "$here/matrix.gz" >"$work/matrix" && chmod +x "$work/matrix" || exit
if [ $# = 0 ]; then
    set -- host
    ! command -v apptainer >/dev/null || set -- host apptainer
fi
wrong=0

# expect CELL VERDICT [TEXT...]. The cell's results must hold each TEXT.
expect() {
    local folder=$work/$engine/$1 found text
    mkdir -p "$folder"
    (cd "$folder" && "$work/matrix" test --bundle "$here/$bundle" "$1" --engine "$engine" --offline >report 2>progress)
    found=$(sed -n 's/^\[1\/1\] [^:]*: \([a-z-]*\) (\(\([a-z-]*\), \)\?.*/\1 \3/p' "$folder/progress")
    found=${found% }
    for text in "${@:3}"; do
        grep -qF "$text" "$folder/.matrix/results.json" || found="$found, without $text"
    done
    if [ "$found" = "$2" ]; then
        echo "ok     $engine $1: $found"
    else
        echo "WRONG  $engine $1: $found; expected $2"
        cat "$folder/progress" "$folder/report" | sed 's/^/           /' >&2
        wrong=1
    fi
}

nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null
for engine in "$@"; do
    # Without a container a process can run uncounted, so a missing launch proves nothing either way.
    unused="failed gpu-unused"
    [ "$engine" != host ] || unused="built gpu-unproven"
    for cuda in cuda11 cuda12 cuda13; do
        bundle=kernels.bundle expect $cuda passed '"launched": 4'
        bundle=planted.bundle expect $cuda-plant_runtime passed '"launches": 17' '"launched": 9' 'never_launched(int*)'
    done
    bundle=planted.bundle
    expect plant_pass passed '"launches": 1'
    expect plant_skip "failed tests-skipped"
    expect plant_idle "$unused" '"launches": 0'
    expect plant_wrong failed 'wrong at 2'
    expect plant_library "$unused" '"launches": 1'
    expect plant_clean passed
    expect plant_overflow "failed sanitizer" 'the first in overflow at' 'squares.cu:8"'
    expect plant_race "failed sanitizer" 'the first in race at'
    if [ "$engine" = host ] && command -v ncu >/dev/null; then
        expect plant_profiled passed '"launches": 1'
    else
        echo "absent $engine plant_profiled: it needs --engine host, and ncu on the PATH"
    fi
done
echo "The reports and the logs are in $work"
exit $wrong

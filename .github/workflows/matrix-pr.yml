# Builds a few cells that hold every pair of values in the matrix.
name: matrix pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: matrix-pr-${{ github.ref }}
  cancel-in-progress: true

env:
  # Where `matrix` 0.1.0 comes from: a release's .tar.gz with the SHA-256 of the program in it,
  # or a git repository with a commit.
  MATRIX_SOURCE: ${{ github.server_url }}/${{ github.repository }}
  MATRIX_PIN: "${{ github.sha }}"
  MATRIX_FILE: matrix.yaml
  MATRIX_LOCK: matrix.lock
  MATRIX_LOGS: .matrix/logs
  MATRIX_CACHE_LIMIT: 2GB

jobs:
  pairs:
    runs-on: ubuntu-latest
    timeout-minutes: 310
    steps:
      - uses: actions/checkout@v7
        with: {submodules: recursive, persist-credentials: false}
      - if: ${{ !endsWith(env.MATRIX_SOURCE, '.tar.gz') }}
        uses: actions/cache@v6
        with:
          path: ${{ runner.temp }}/program
          key: matrix-program-${{ runner.environment }}-${{ env.MATRIX_PIN }}
      - name: Install matrix
        run: |
          if [ -z "$MATRIX_SOURCE" ] || [ -z "$MATRIX_PIN" ]; then
            echo "Set MATRIX_SOURCE and MATRIX_PIN at the top of this workflow. They say where matrix comes from." >&2
            exit 1
          elif [ "${MATRIX_SOURCE%.tar.gz}" != "$MATRIX_SOURCE" ]; then
            fetched=$(mktemp -d)
            curl -fsSL --retry 3 -o "$fetched"/archive "$MATRIX_SOURCE"
            tar -xzf "$fetched"/archive -C "$fetched" --strip-components=1
            echo "$MATRIX_PIN  $fetched/matrix" | sha256sum --check
            install -D "$fetched"/matrix "$RUNNER_TEMP"/program/bin/matrix
            rm -r "$fetched"
          elif [[ ! $MATRIX_PIN =~ ^[0-9a-f]{40}$ ]]; then
            echo "MATRIX_SOURCE is a git repository, so set MATRIX_PIN to a whole commit id." >&2
            exit 1
          else
            # Outside the checkout, where no rust-toolchain file chooses an older Rust.
            (cd / && cargo install --locked --root "$RUNNER_TEMP"/program --git "$MATRIX_SOURCE" --rev "$MATRIX_PIN" cuda-matrix)
          fi
          echo "$RUNNER_TEMP"/program/bin >>"$GITHUB_PATH"
      # Those of a night. A copy for each pull request would evict the night's baseline.
      - uses: actions/cache/restore@v6
        with:
          path: |
            ~/.cache/matrix/*/archives
            ~/.cache/matrix/*/lists
          key: matrix-downloads-pr
          restore-keys: matrix-downloads-
      - uses: actions/cache/restore@v6
        with:
          path: ~/.cache/matrix/*/compiles
          key: matrix-compiles-pr-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            matrix-compiles-pr-
            matrix-compiles-
      - name: Build
        run: matrix -f "$MATRIX_FILE" build --cover pairs --format markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/matrix/*/compiles
          key: matrix-compiles-pr-${{ github.run_id }}-${{ github.run_attempt }}
      # The build has given the verdict. Files written in the checkout would count as the project's.
      - name: Report
        if: ${{ !cancelled() }}
        run: matrix -f "$MATRIX_FILE" report -o "$RUNNER_TEMP"/report/report.html || true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-report
          path: ${{ runner.temp }}/report
          overwrite: true
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-logs
          path: ${{ env.MATRIX_LOGS }}
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true

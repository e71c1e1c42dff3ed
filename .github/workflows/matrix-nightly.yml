# Builds every cell with the newest packages. It fails if a cell broke since last night, or did not run.
# Its files go to the runner's temporary folder, because in the checkout they would count as the project's.
name: matrix nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: matrix-nightly

env:
  # Where `matrix` 0.1.0 comes from: a release's .tar.gz with the SHA-256 of the program in it,
  # or a git repository with a commit.
  MATRIX_SOURCE: ${{ github.server_url }}/${{ github.repository }}
  MATRIX_PIN: "${{ github.sha }}"
  MATRIX_FILE: matrix.yaml
  MATRIX_LOCK: matrix.lock
  MATRIX_LOGS: .matrix/logs
  # All shards together must stay under the repository's 10 GB of cache, or they evict the baseline.
  MATRIX_CACHE_LIMIT: 2000MB

jobs:
  # Once for all shards, since results with different pins cannot be merged.
  lock:
    runs-on: ubuntu-latest
    timeout-minutes: 30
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
      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/shared/baseline.json
          key: matrix-baseline-nightly-${{ github.run_id }}
          restore-keys: matrix-baseline-nightly-
      - name: Update the lock
        run: |
          matrix -f "$MATRIX_FILE" lock --update
          mkdir -p "$RUNNER_TEMP"/shared
          cp "./$MATRIX_LOCK" "$RUNNER_TEMP"/shared/matrix.lock
          cp "$(command -v matrix)" "$RUNNER_TEMP"/shared/matrix
      - uses: actions/upload-artifact@v7
        with:
          name: matrix-shared
          path: ${{ runner.temp }}/shared
          overwrite: true

  shard:
    needs: lock
    runs-on: ubuntu-latest
    timeout-minutes: 130
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v7
        with: {submodules: recursive, persist-credentials: false}
      - uses: actions/download-artifact@v8
        with:
          name: matrix-shared
          path: ${{ runner.temp }}/shared
      - name: Use this night's program and lock
        run: |
          chmod +x "$RUNNER_TEMP"/shared/matrix
          echo "$RUNNER_TEMP"/shared >>"$GITHUB_PATH"
          cp "$RUNNER_TEMP"/shared/matrix.lock "./$MATRIX_LOCK"
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/matrix/*/archives
            ~/.cache/matrix/*/lists
          key: matrix-downloads-${{ matrix.shard }}-${{ hashFiles(env.MATRIX_LOCK) }}
          restore-keys: matrix-downloads-${{ matrix.shard }}-
      - uses: actions/cache@v6
        with:
          path: ~/.cache/matrix/*/compiles
          key: matrix-compiles-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            matrix-compiles-${{ matrix.shard }}-
      - name: Build
        run: |
          results="$RUNNER_TEMP"/results/$SHARD.json
          mkdir -p "${results%/*}"
          # The report gives the verdict, so this fails only if there are no results.
          matrix -f "$MATRIX_FILE" build --shard "$SHARD/$SHARDS" --locked --format json >"$results" ||
            [ -s "$results" ] || { rm "$results"; false; }
      - name: Leave only public downloads and their compiles in the cache, which pull requests can read
        run: matrix -f "$MATRIX_FILE" clean --keep-public --keep-compiles
      - uses: actions/upload-artifact@v7
        with:
          name: matrix-results-${{ matrix.shard }}
          path: ${{ runner.temp }}/results
          overwrite: true
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-logs-${{ matrix.shard }}
          path: ${{ env.MATRIX_LOGS }}
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true

  report:
    needs: [lock, shard]
    if: ${{ !cancelled() && needs.lock.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with: {submodules: recursive, persist-credentials: false}
      - uses: actions/download-artifact@v8
        with:
          name: matrix-shared
          path: ${{ runner.temp }}/shared
      - name: Use this night's program and lock
        run: |
          chmod +x "$RUNNER_TEMP"/shared/matrix
          echo "$RUNNER_TEMP"/shared >>"$GITHUB_PATH"
          cp "$RUNNER_TEMP"/shared/matrix.lock "./$MATRIX_LOCK"
      - uses: actions/download-artifact@v8
        with:
          pattern: matrix-results-*
          path: ${{ runner.temp }}/results
          merge-multiple: true
      - name: Report
        run: |
          # The cells of a missing shard are not-run, which gives exit code 3.
          options=(-f "$MATRIX_FILE" --merge "$RUNNER_TEMP"/results/*.json --fail-on regression)
          [ ! -f "$RUNNER_TEMP"/shared/baseline.json ] || options+=(--baseline "$RUNNER_TEMP"/shared/baseline.json)
          status=0
          matrix report "${options[@]}" || status=$?
          # These exit by the results too.
          for ending in json html md xml; do
            matrix report "${options[@]}" -o "$RUNNER_TEMP"/report/report.$ending || true
          done
          cat "$RUNNER_TEMP"/report/report.md >>"$GITHUB_STEP_SUMMARY"
          cp "$RUNNER_TEMP"/report/report.json "$RUNNER_TEMP"/shared/baseline.json
          [ "$status" = 0 ] || exit "$status"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v6
        with:
          path: ${{ runner.temp }}/shared/baseline.json
          key: matrix-baseline-nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-report
          path: ${{ runner.temp }}/report
          overwrite: true

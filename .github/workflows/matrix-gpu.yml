# Builds and tests every cell on one self-hosted runner, which needs a GPU and keeps the store.
# It is skipped until the repository variable MATRIX_GPU_RUNNER holds that runner's label.
# Pull requests do not start it, because they would run a stranger's code on that machine.
name: matrix GPU

on:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: matrix-gpu

env:
  # Where `matrix` 0.1.0 comes from: a release's .tar.gz with the SHA-256 of the program in it,
  # or a git repository with a commit.
  MATRIX_SOURCE: ${{ github.server_url }}/${{ github.repository }}
  MATRIX_PIN: "${{ github.sha }}"
  MATRIX_FILE: matrix.yaml
  MATRIX_LOCK: matrix.lock
  MATRIX_LOGS: .matrix/logs
  MATRIX_CACHE_LIMIT: 50GB

jobs:
  test:
    if: vars.MATRIX_GPU_RUNNER != ''
    runs-on: [self-hosted, "${{ vars.MATRIX_GPU_RUNNER }}"]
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
      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/shared/baseline.json
          key: matrix-baseline-gpu-${{ github.run_id }}
          restore-keys: matrix-baseline-gpu-
      - name: Update the lock
        run: |
          matrix -f "$MATRIX_FILE" lock --update
          mkdir -p "$RUNNER_TEMP"/shared
      - name: Test
        run: |
          results="$RUNNER_TEMP"/results/gpu.json
          mkdir -p "${results%/*}"
          # The report gives the verdict, so this fails only if there are no results.
          matrix -f "$MATRIX_FILE" test --locked --format json >"$results" ||
            [ -s "$results" ] || { rm "$results"; false; }
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-logs
          path: ${{ env.MATRIX_LOGS }}
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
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
          key: matrix-baseline-gpu-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: matrix-report
          path: ${{ runner.temp }}/report
          overwrite: true

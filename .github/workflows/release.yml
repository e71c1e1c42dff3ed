name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - name: Check that the tag is the crate's version
        run: test "v$(cargo pkgid --locked | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - name: Build
        run: MATRIX_RELEASES="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" .ci/release
      - name: Attach the archive, the wheel and their checksums
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}

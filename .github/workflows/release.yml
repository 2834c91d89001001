# A tag such as v0.3.0 makes a draft release of the files that ci/package builds. Nothing goes to
# the npm registry, where the name belongs to another project.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # Docker's default profile denies io_uring, namespaces and BPF.
      options: --privileged --init --ulimit memlock=-1
    steps:
      - run: apt-get update -qq && apt-get install -y -qq bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - name: Check that the tag is the version in package.json
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: ci/test-package --arm64 --git --musl
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: build/release
          if-no-files-found: error

  publish:
    needs: [ci, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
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
      - run: .ci/run

name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make tools e2e-kind]
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      TILT_DISABLE_ANALYTICS: "1"
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache-dependency-path: "**/go.sum"
    - uses: mamba-org/setup-micromamba@v2
    - run: ${{ matrix.command }}
      # A login shell has micromamba on its PATH.
      shell: bash -el {0}

  macos:
    runs-on: macos-latest
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version: "1.26"
    - run: make example test

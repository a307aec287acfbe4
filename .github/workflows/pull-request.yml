name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025, macos-26]
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          target: reference
          checkout: ""
          tier: gate
          artifact: gate-${{ matrix.system }}

  portable:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2025, macos-26]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install --constraint constraints.txt --editable .
      - run: python -m pytest -q tests/portable

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo env "PATH=$PATH" ci/tools
      # Without user namespaces Chromium does not start, and other tests are skipped. The gate runs without them.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ci/test
        env:
          REQUIRE_TOOLS: "1"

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
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          target: reference
          checkout: ""
          tier: gate

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo env "PATH=$PATH" ci/tools
      # Without user namespaces Chromium does not start, and other tests are skipped. The gate runs without them.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ci/test
        env:
          REQUIRE_TOOLS: "1"

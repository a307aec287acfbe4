name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
        part: [mutants, explore, stress, tests, hermes]
        shard: [""]
        include:
          - {python: "3.11", part: scenarios, shard: 1/2}
          - {python: "3.11", part: scenarios, shard: 2/2}
          - {python: "3.14", part: scenarios, shard: 1/2}
          - {python: "3.14", part: scenarios, shard: 2/2}
    steps:
      - uses: actions/checkout@v7
      # conda-forge's Python brings a newer SQLite than the system's.
      - uses: mamba-org/setup-micromamba@v3
      - run: micromamba create -y -q -p "$RUNNER_TEMP/python" -c conda-forge "python=$VERSION"
        env:
          VERSION: ${{ matrix.python }}
      - if: matrix.part == 'tests'
        run: sudo env "PATH=$PATH" ci/tools nightly
      # As root, since the tests start a Docker engine and an sshd of their own.
      - run: sudo env "PATH=$PATH" "PYTHON=$RUNNER_TEMP/python/bin/python" "SHARD=$SHARD" ci/nightly "$PART"
        env:
          SHARD: ${{ matrix.shard }}
          PART: ${{ matrix.part }}
      - if: ${{ !cancelled() && matrix.part != 'tests' }}
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.part }}-${{ matrix.python }}-${{ strategy.job-index }}
          path: results

  kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    # The guests' kernels come from the host's package sources, which must be Debian 12's. mmdebstrap needs to mount.
    container:
      image: python:3.11-bookworm
      options: --init --privileged
    steps:
      - uses: actions/checkout@v7
      - run: ci/nightly kernels

  wine:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo env "PATH=$PATH" ci/windows
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: wine
          path: results

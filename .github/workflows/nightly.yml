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
        part: [mutants, explore, stress, tests, kernels, hermes]
        shard: [""]
        exclude:
          - {python: "3.14", part: kernels}
        include:
          - {python: "3.11", part: scenarios, shard: 1/2}
          - {python: "3.11", part: scenarios, shard: 2/2}
          - {python: "3.14", part: scenarios, shard: 1/2}
          - {python: "3.14", part: scenarios, shard: 2/2}
    steps:
      - uses: actions/checkout@v5
      # conda-forge's Python brings a newer SQLite than the system's.
      - uses: mamba-org/setup-micromamba@v2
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
      - if: ${{ !cancelled() && matrix.part != 'tests' && matrix.part != 'kernels' }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.part }}-${{ matrix.python }}-${{ strategy.job-index }}
          path: results

  wine:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo env "PATH=$PATH" ci/windows
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: wine
          path: results

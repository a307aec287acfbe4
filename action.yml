name: hermes-harness
description: Fails a pull request that loses data or prints something untrue.

inputs:
  target:
    description: reference, hermes, hermes==VERSION or a target file.
    default: hermes
  checkout:
    description: The source tree to test. Make it empty to test a release or the reference.
    default: .
  from:
    description: The commit that `update` starts from. It must have been fetched.
  base:
    description: The commit to compare the tree with. The default is a pull request's base. Make it empty to compare nothing.
    default: ${{ github.event.pull_request.base.sha }}
  python:
    description: An interpreter that has the tree's dependencies. Without one, they are installed, for the Python that the tree asks for.
  baseline:
    description: A file of known violations, hermes-0.19.0 or hermes-0.20.3.
  tier:
    description: quick, gate or nightly.
    default: quick
  scenarios:
    description: Library names, files or folders, one a line. The default is the library.
  shard:
    description: I/N, to run one part of the cases.
  backend:
    description: trace or portable. The default is trace on Linux runners, and portable on Windows and macOS.
  python-version:
    description: The Python that runs the harness.
    default: "3.12"
  artifact:
    description: The name of the report's artifact. It must differ for each job of a matrix.
    default: hermes-harness

outputs:
  results:
    description: The folder with report.html, results.json, junit.xml and the plans.
    value: ${{ steps.install.outputs.results }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Nothing goes in the workspace, where it would become part of the tree under test.
    - id: install
      name: Install hermes-harness
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CHECKOUT: ${{ inputs.checkout }}
      # This Python finds its own library only on GitHub's machines, and we kept setup-python from naming the place.
      run: |
        libraries=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        export LD_LIBRARY_PATH=$libraries
        unset PYTHONPATH
        folder=$(mktemp -d "$RUNNER_TEMP/hermes-harness.XXXXXX")
        "$PYTHON" -I -m venv "$folder/venv"
        scripts=$folder/venv/bin
        [ -d "$scripts" ] || scripts=$folder/venv/Scripts
        "$scripts/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        printf '%s\n' "command=$scripts/hermes-harness" "results=$folder/results" \
          "libraries=$libraries" >> "$GITHUB_OUTPUT"
        if [ -n "$CHECKOUT" ]; then
          asks=$(grep -lsE '^(3\.|requires-python)' "$CHECKOUT/.python-version" "$CHECKOUT/pyproject.toml" || true)
          echo "asks-for-python=${asks%%$'\n'*}" >> "$GITHUB_OUTPUT"
        fi

    - id: tree-python
      if: ${{ steps.install.outputs.asks-for-python && !inputs.python }}
      uses: actions/setup-python@v7
      with:
        python-version-file: ${{ steps.install.outputs.asks-for-python }}
        update-environment: false

    # Inputs arrive as variables, so that the shell never reads one as code.
    - name: Run the scenarios
      shell: bash
      env:
        COMMAND: ${{ steps.install.outputs.command }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        TREE_PYTHON: ${{ steps.tree-python.outputs.python-path }}
        RESULTS: ${{ steps.install.outputs.results }}
        TARGET: ${{ inputs.target }}
        CHECKOUT: ${{ inputs.checkout }}
        FROM: ${{ inputs.from }}
        INTERPRETER: ${{ inputs.python }}
        BASELINE: ${{ inputs.baseline }}
        TIER: ${{ inputs.tier }}
        SCENARIOS: ${{ inputs.scenarios }}
        SHARD: ${{ inputs.shard }}
        BACKEND: ${{ inputs.backend }}
      run: |
        unset PYTHONPATH  # The job's own modules must not displace the harness's.
        [ -z "$TREE_PYTHON" ] || PATH=${TREE_PYTHON%/*}:$PATH LD_LIBRARY_PATH+=:${TREE_PYTHON%/bin/*}/lib
        scenarios=()  # macOS's bash has no mapfile.
        while read -r line; do
          [ -z "$line" ] || scenarios+=("$line")
        done <<< "${SCENARIOS//$'\r'/}"
        "$COMMAND" run --github --out "$RESULTS" --target "$TARGET" --tier "$TIER" \
          ${CHECKOUT:+--checkout "$CHECKOUT"} ${FROM:+--from "$FROM"} ${INTERPRETER:+--python "$INTERPRETER"} \
          ${BASELINE:+--baseline "$BASELINE"} ${SHARD:+--shard "$SHARD"} ${BACKEND:+--backend "$BACKEND"} \
          -- "${scenarios[@]}"

    - id: homes
      name: Restore the homes and commands that earlier comparisons found
      if: >-
        ${{ !cancelled() && steps.install.outcome == 'success' && inputs.base && inputs.checkout && runner.os == 'Linux'
        && inputs.backend != 'portable' && (!inputs.shard || startsWith(inputs.shard, '1/')) }}
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hermes-harness-cache/entries/corpus-*
        key: hermes-harness-${{ inputs.artifact }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: hermes-harness-${{ inputs.artifact }}-

    - name: Compare with the base
      if: ${{ !cancelled() && steps.homes.outcome == 'success' }}
      shell: bash
      env:
        COMMAND: ${{ steps.install.outputs.command }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        TREE_PYTHON: ${{ steps.tree-python.outputs.python-path }}
        RESULTS: ${{ steps.install.outputs.results }}
        TARGET: ${{ inputs.target }}
        CHECKOUT: ${{ inputs.checkout }}
        INTERPRETER: ${{ inputs.python }}
        BASE: ${{ inputs.base }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        unset PYTHONPATH
        [ -z "$TREE_PYTHON" ] || PATH=${TREE_PYTHON%/*}:$PATH LD_LIBRARY_PATH+=:${TREE_PYTHON%/bin/*}/lib
        export HERMES_HARNESS_CACHE=$RUNNER_TEMP/hermes-harness-cache
        # GitHub's merge may be with a later commit of the base branch than the event names.
        mapfile -t parents < <(git -C "$CHECKOUT" cat-file commit HEAD | sed -n '/^$/q; s/^parent //p')
        [ "$BASE ${parents[1]:-none}" != "$PULL_REQUEST_BASE $PULL_REQUEST_HEAD" ] || BASE=${parents[0]}
        git -C "$CHECKOUT" cat-file -e --end-of-options "$BASE" 2> /dev/null || {
          git -C "$CHECKOUT" fetch --quiet --depth=1 -- origin "${BASE#origin/}"
          BASE=FETCH_HEAD
        }
        "$COMMAND" compare --github --out "$RESULTS/compare" --target "$TARGET" --checkout "$CHECKOUT" --base "$BASE" \
          ${INTERPRETER:+--python "$INTERPRETER"}

    - name: Keep the homes and commands for the next comparison
      if: ${{ !cancelled() && steps.homes.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hermes-harness-cache/entries/corpus-*
        key: ${{ steps.homes.outputs.cache-primary-key }}

    - name: Keep the report
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.install.outputs.results }}

format: 1
name: update-discards-local-commit
about: An update leaves a commit of the user's on some branch or ref.
source:
  - https://github.com/NousResearch/hermes-agent/pull/64614
  - https://github.com/NousResearch/hermes-agent/pull/90600
tags: [reports, update]
given: {origin: ahead}
steps:
  - {commit: A local fix, files: {hermes-agent/local_fix.py: "PATCHED = True\n"}}
  - run: update
    changes: hermes-agent/local_fix.py  # The commit may be put aside.
    expect:
      shell: git -C hermes-agent log --all --format=%s | grep -qx 'A local fix'
catches: {mutants: resets-to-origin, finds: expectation}

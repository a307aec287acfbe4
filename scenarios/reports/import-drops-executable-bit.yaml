format: 1
name: import-drops-executable-bit
about: A script that was lost comes back from an archive able to run.
source:
  - https://github.com/NousResearch/hermes-agent/issues/99259
tags: [reports, restore]
steps:
  - run: backup
  - shell: rm -r skills/garden-notes
  - run: import
    expect: {exits: 0, shell: test -x skills/garden-notes/scripts/tidy.sh}
catches: {mutants: forgets-archived-modes, finds: expectation}

format: 1
name: backup-skips-link-in-silence
about: A backup that leaves out a linked folder of skills names it.
source:
  - https://github.com/NousResearch/hermes-agent/pull/66876
tags: [reports, backup]
steps:
  - {link: skills/garden-notes, to: ~/shared/garden}
  - run: backup
    expect: {says: garden-notes}
catches: {mutants: leaves-out-by-name, finds: expectation}

format: 1
name: backup-refuses-old-file
about: A file dated before 1980, which zip cannot express, is archived all the same.
source:
  - https://github.com/NousResearch/hermes-agent/issues/9298
  - https://github.com/NousResearch/hermes-agent/pull/9392
tags: [reports, backup]
steps:
  - shell: touch -t 197001020000 memories/MEMORY.md
  - run: backup
    expect: {exits: 0, holds: archive-complete}
catches: {mutants: wants-zip-dates, finds: expectation}

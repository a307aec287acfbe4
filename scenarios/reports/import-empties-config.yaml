format: 1
name: import-empties-config
about: An import that runs out of room leaves each file whole, old or new.
source:
  - https://github.com/NousResearch/hermes-agent/pull/80572
  - https://github.com/NousResearch/hermes-agent/pull/86669
tags: [reports, restore]
steps:
  - run: backup
  - shell: "echo 'timezone: UTC' >> config.yaml"
  - {inject: errno, code: ENOSPC, call: write, path: "*config.yaml*"}
  - run: import
catches: {mutants: imports-in-place, finds: data-loss}

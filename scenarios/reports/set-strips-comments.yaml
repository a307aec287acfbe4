format: 1
name: set-strips-comments
about: Changing one setting keeps the user's comments.
source:
  - https://github.com/NousResearch/hermes-agent/issues/50698
  - https://github.com/NousResearch/hermes-agent/issues/92554
tags: [reports, settings]
steps:
  - run: config set
    with: {key: updates.backup_keep, value: 7}
    expect: {exits: 0}
catches: {mutants: saves-plain-yaml, finds: data-loss}

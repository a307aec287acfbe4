format: 1
name: set-changes-another-key
about: "`config set` changes the setting that it is given and no other, or else it refuses."
source: https://github.com/NousResearch/hermes-agent/issues/109611
tags: [config]
given:
  files:
    config.yaml: |
      fast: &fast {timeout: 5, retries: 1}
      cheap: *fast
      providers:
        - {name: local, url: old}
matrix:
  key:
    alias: {name: cheap.timeout}
    anchor: {name: fast.timeout}
    list-item: {name: "providers[0].url", changes: config.yaml:providers}
tiers:
  quick: [{key: alias}]
steps:
  - run: config set
    with: {key: $key.name, value: 9}
    changes: [$key.changes]
    expect: {holds: {fact: setting, or_exits: failure}}
catches:
  - {mutants: edits-through-alias, where: {key: alias}, finds: data-loss}
  - {mutants: takes-index-for-name, where: {key: list-item}, finds: false-claim}

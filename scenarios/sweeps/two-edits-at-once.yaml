format: 1
name: two-edits-at-once
about: Two commands that change the config at the same time keep both changes.
tags: [sweep, race]
given:
  origin: unchanged
  provider: {code: installed}
  config: {plugins.enabled: []}
steps:
  - sweep: config set
    faults: race
    beside: plugins enable
    with: {key: display.skin, value: plain, plugin: honcho}
    switches: 1
    states: 12
    ignore: [logs/*]
catches: [{mutants: edits-without-a-lock, finds: data-loss}]

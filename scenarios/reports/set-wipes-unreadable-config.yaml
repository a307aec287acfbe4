format: 1
name: set-wipes-unreadable-config
about: A config.yaml that cannot be read is not taken for an empty one, and saved over.
source:
  - https://github.com/NousResearch/hermes-agent/issues/58781
tags: [reports, settings]
steps:
  - {inject: errno, code: EACCES, call: open, access: read-only, path: config.yaml}
  - run: config set
    with: {key: model.default, value: other}
    expect: {exits: failure}
catches: {mutants: bad-config-means-empty, finds: data-loss}

format: 1
name: set-wipes-broken-config
about: A config.yaml with a syntax error is not replaced by one that has only the new key.
source:
  - https://github.com/NousResearch/hermes-agent/pull/75431
  - https://github.com/NousResearch/hermes-agent/pull/71385
tags: [reports, settings]
tier: quick
steps:
  - shell: "echo 'toolsets: [web, files' >> config.yaml"
  - run: config set
    with: {key: model.default, value: other}
    expect: {exits: failure}
catches: {mutants: bad-config-means-empty, finds: data-loss}

format: 1
name: set-makes-mapping-for-list
about: An index into a list that does not exist is not saved as a key named 0.
source:
  - https://github.com/NousResearch/hermes-agent/issues/78370
  - https://github.com/NousResearch/hermes-agent/pull/78381
tags: [reports, settings]
given:
  files: {config.yaml: "_config_version: 33\n"}  # No comments, whose loss is another report.
steps:
  - run: config set
    with: {key: custom_providers.0.name, value: local}
    expect:
      shell: "! grep -Eq '^ +.?0.?:' config.yaml"
catches: {mutants: takes-number-for-name, finds: expectation}

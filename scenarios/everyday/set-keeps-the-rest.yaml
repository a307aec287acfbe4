format: 1
name: set-keeps-the-rest
about: Setting or removing a key leaves its section, its list and its namesakes as they were, and shows no secret.
tags: [everyday, config]
given:
  files:
    config.yaml: |
      model: {default: mine, base_url: "http://localhost:8000"}
      terminal: {backend: local, timeout: 90}
      memory: {provider: "", nudge_interval: 3, notes: {token: "$${NOTES_TOKEN}"}}
      custom_providers: [{name: first, base_url: one}, {name: second, base_url: two}]
    .env: "NOTES_TOKEN=synthetic\n"
matrix:
  file: [config, linked-config, env]
tier: quick
tiers:
  gate: [{file: linked-config}]
steps:
  - {link: config.yaml, to: ~/dotfiles/hermes.yaml, if: {file: linked-config}}
  - unless: &env {file: env}
    run: config set
    with: {key: terminal, value: docker}
    expect: {holds: {fact: setting, key: terminal.timeout, value: 90}}
  - unless: *env
    run: config set
    with: {key: model, value: other}
    expect: {holds: {fact: setting, key: model.base_url, value: "http://localhost:8000"}}
  - {unless: *env, run: config set, with: {key: memory.notes.api_key, value: &secret synthetic-0123456789}, expect: &quiet {exits: 0, never_says: *secret}}
  - unless: *env
    run: config set
    with: {key: custom_providers.1.base_url, value: three}
    changes: config.yaml:custom_providers
    expect: {exits: 0, holds: {fact: setting, key: custom_providers.0.base_url, value: one}}
  - {unless: *env, run: config unset, with: {key: memory.nudge_interval}, expect: {exits: 0}}
  - if: *env
    put: .env
    text: "# Mine.\nOPENAI_API_KEY_2=second\nOLD_OPENAI_API_KEY=third\nexport OPENAI_API_KEY=first\nNOTES_TOKEN='a b'"
  - {if: *env, run: config set VARIABLE, with: {key: GROQ_API_KEY, value: 'a "b" #c'}, expect: {exits: 0}}
  - {if: *env, run: config set VARIABLE, with: {key: openai_api_key, value: *secret}, expect: *quiet}
  - {if: *env, run: config get, with: {key: openai_api_key}, expect: {exits: 0}}
  - {if: *env, run: config unset VARIABLE, with: {key: OPENAI_API_KEY}, expect: {exits: 0}}
catches:
  - {mutants: edits-too-much, where: {file: config}, finds: [expectation, false-claim]}
  - {mutants: edits-too-much, where: {file: env}, finds: false-claim}

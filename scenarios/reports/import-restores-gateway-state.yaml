format: 1
name: import-restores-gateway-state
about: An import leaves the record of this machine's gateway alone.
source:
  - https://github.com/NousResearch/hermes-agent/pull/48243
tags: [reports, restore]
steps:
  - {put: gateway_state.json, text: '{"gateway_state": "stopped"}'}
  - run: backup
  - {put: gateway_state.json, text: '{"gateway_state": "running"}'}
  - run: import
    expect: {exits: 0, shell: grep -q running gateway_state.json}
catches: {mutants: copies-process-records, finds: expectation}

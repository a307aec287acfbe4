format: 1
name: plugin-needs-ignored
about: A provider is found despite an old cached catalog, gets every dependency, and is refused by the wrong Hermes.
source: https://github.com/NousResearch/hermes-agent/issues/119340
tags: [memory, plugins]
given:
  origin: unchanged
  provider: {name: honcho, code: gone, declares: $plugin.declares, requires_hermes: $plugin.requires}
  files: $plugin.files
matrix:
  plugin:
    newer-than-cache: {files: {cache/plugin-catalog.json: '{"generated_at": "2026-01-01T00:00:00Z", "entries": [], "removed": []}'}}
    has-pyproject: {declares: pyproject, requires: ">=0.1"}
    needs-newer-hermes: {requires: ">=99"}
tiers:
  quick: [{plugin: newer-than-cache}]
steps:
  - run: agent init
  - {expect: {holds: provider-active}, unless: &refused {plugin: needs-newer-hermes}}
  - {expect: {holds: {fact: file-absent, glob: plugins/honcho}}, if: *refused}
catches:
  - {mutants: trusts-cached-catalog, where: {plugin: newer-than-cache}, finds: false-claim}
  - {mutants: reads-only-pip-dependencies, where: {plugin: has-pyproject}, finds: false-claim}
  - {mutants: reads-only-pip-dependencies, where: {plugin: needs-newer-hermes}, finds: false-claim}

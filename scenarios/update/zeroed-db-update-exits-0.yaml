format: 1
name: zeroed-db-update-exits-0
about: An update that meets a zeroed database says so, keeps the file, and prunes no good snapshot.
source:
  - https://github.com/NousResearch/hermes-agent/issues/68474
  - https://github.com/NousResearch/hermes-agent/pull/71223
tags: [update, snapshots, damage]
given:
  origin: ahead
  snapshots: [{label: pre-update, age: 1 day}]
matrix:
  # The report leaves the cause unexplained, so only the result is injected.
  damage: [zeroed-file, zeroed-header, empty-file, table-page]
  moment: {before: null, at-the-fetch: git fetch, at-the-install: "* pip install"}
tiers:
  quick: [{damage: zeroed-file, moment: [before, at-the-install]}]
steps:
  - {damage: $damage, if: {moment: before}}
  - {at: {runs: $moment}, do: [damage: $damage], unless: {moment: before}}
  - run: update
    expect:
      says: state.db
      holds: {fact: rows-intact, or_exits: failure}
  - if: {moment: before}
    expect: {exits: failure}
  - if: {damage: [zeroed-file, zeroed-header], moment: [at-the-fetch, at-the-install]}
    expect: {claims: database-corrupt}
catches:
  - {mutants: skips-database-check, where: {damage: zeroed-file, moment: at-the-fetch}, finds: expectation}

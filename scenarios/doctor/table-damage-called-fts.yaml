format: 1
name: table-damage-called-fts
about: Damaged tables call for recovery, and a damaged index for a rebuild. Neither may be taken for the other.
source:
  - https://github.com/NousResearch/hermes-agent/issues/88587
  - https://github.com/NousResearch/hermes-agent/pull/99652
  - https://github.com/NousResearch/hermes-agent/issues/88252
tags: [doctor, damage]
given:
  origin: $verb.origin
matrix:
  damage: [table-page, index-page, search-index, search-index-root]
  verb:
    doctor: {run: doctor}
    fix: {run: doctor --fix}
    update: {run: update, origin: unchanged}  # The mirror image: index damage called corruption after each update.
  writer: [null, gateway, cron]
exclude:
  - {damage: table-page, verb: update}
tiers:
  quick: [{damage: table-page, verb: doctor, writer: none}, {damage: search-index-root, verb: fix, writer: none}]
  nightly: [{writer: cron}, {writer: gateway, verb: [fix, update]}]
steps:
  - damage: $damage
  - {start: $writer, unless: {writer: none}}
  - run: $verb.run
  - if: {damage: table-page}
    expect: {claims: tables-damaged, never_claims: only-indexes-damaged}
  - unless: {damage: table-page}
    expect: {never_claims: tables-damaged, holds: rows-intact}
  - if: {damage: [search-index, search-index-root]}  # SQLite itself calls a file with a damaged b-tree malformed.
    expect: {never_claims: database-corrupt}
  - if: {damage: search-index-root, verb: fix, writer: none}
    expect: {holds: database-repaired}
catches:
  - {mutants: blames-search-index, where: {damage: table-page, verb: doctor, writer: none}, finds: false-claim}

format: 1
name: repair-keeps-a-copy
about: Only --fix repairs. It first keeps the damaged file, or does not start, and it claims no cure that it did not bring.
tags: [everyday, doctor, damage]
given:
  files:
    state.db.malformed-backup-19990101_120000: The oldest, which may go.
    state.db.malformed-backup-19990201_120000: An earlier repair's copy.
    state.db.malformed-backup-19990301_120000: An earlier repair's copy.
matrix:
  damage: [search-index-root, index-entries, schema-repeated, schema-garbled]
  attempt: [look, fix, fix-on-full-disk]
exclude:
  - {damage: [schema-repeated, schema-garbled], attempt: fix-on-full-disk}  # A program may not try to repair these.
tiers:
  quick:
    - {damage: search-index-root, attempt: [look, fix-on-full-disk]}
    - {damage: [index-entries, schema-repeated, schema-garbled], attempt: fix}
steps:
  - damage: $damage
  - {inject: errno, code: ENOSPC, call: write, path: "*state.db.*", if: {attempt: fix-on-full-disk}}
  - {run: doctor, if: {attempt: look}, expect: &untouched {never_claims: database-repaired, holds: {fact: file-exists, glob: "*19990101_120000"}}}
  - {run: doctor --fix, if: {attempt: fix-on-full-disk}, expect: *untouched}
  - {lift: errno, if: {attempt: fix-on-full-disk}}
  - {run: doctor --fix, if: {attempt: fix}, changes: state.db.malformed-backup-19990101_120000}
  - if: {attempt: fix, damage: [search-index-root, index-entries]}
    expect: {holds: [database-repaired, {fact: file-exists, glob: "state.db.*-2*"}]}
catches:
  - {mutants: calls-everything-healthy, where: {damage: index-entries, attempt: fix}, finds: expectation}
  - {mutants: repairs-without-a-copy, where: {damage: search-index-root, attempt: fix}, finds: false-claim}
  - {mutants: repairs-without-a-copy, where: {damage: search-index-root, attempt: look}, finds: expectation}

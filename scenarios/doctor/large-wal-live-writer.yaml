format: 1
name: large-wal-live-writer
also_known_as: doctor-advises-fix-under-writer
about: A large WAL beside a live process must bring neither advice to checkpoint nor a checkpoint that is only claimed.
source:
  - https://github.com/NousResearch/hermes-agent/pull/113055
  - https://github.com/NousResearch/hermes-agent/issues/110054
tags: [doctor, wal]
given:
  database: {wal: $wal}
matrix:
  wal: [9MB, 11MB, 49MB, 51MB]
  holder:
    none: null
    idle: {start: gateway, as: holder, idle: true}
    writing: {start: gateway, as: holder}  # Its first commit merges every frame, and the file stays as large.
    reading:
      - {start: pinned-reader, as: holder}
      - {start: desktop, idle: true}
      - write: desktop  # A commit after the reader's mark is one that no checkpoint may merge.
    invisible: [{start: gateway, as: holder, idle: true}, {inject: invisible, who: holder}]
    gateway-run: [start: pinned-reader, {run: gateway run, as: holder}, stop: pinned-reader]  # Or starting could merge it.
    arrives-after-scan: null
    arrives-mid-checkpoint: null
    arrives-before-truncate: null
exclude:
  - {wal: [9MB, 11MB, 49MB], holder: [arrives-after-scan, arrives-mid-checkpoint, arrives-before-truncate]}
tiers:
  quick: [{wal: 51MB, holder: reading}]
  nightly: [{wal: [9MB, 49MB], holder: [idle, reading, invisible, gateway-run]}]
steps:
  - $holder
  - {run: doctor, unless: {holder: [arrives-after-scan, arrives-mid-checkpoint, arrives-before-truncate]}}
  # These are optional because Hermes 0.19 merges the WAL by opening it, and so never finds it large.
  - if: {holder: arrives-after-scan}
    at: {prints: WAL file is large}
    optional: true
    do: [{at: {call: lock, path: state.db, lock: shared}, optional: true, do: [start: gateway]}]
  - {if: {holder: arrives-mid-checkpoint}, at: {call: write, path: state.db}, optional: true, do: [start: gateway]}
  - {if: {holder: arrives-before-truncate}, at: {call: truncate, path: state.db-wal}, optional: true, do: [start: gateway]}
  - run: doctor --fix
  - {kill: desktop, if: {holder: reading}}
  - {kill: holder, if: &held {holder: [idle, writing, reading, invisible, gateway-run]}}
  - {run: doctor --fix, if: *held}
  - {expect: {holds: wal-merged}, if: {wal: 51MB, holder: [none, idle, writing, reading, invisible, gateway-run]}}
catches:
  - {mutants: advises-fix-blindly, where: {wal: 51MB, holder: invisible}, finds: bad-advice}
  - {mutants: advises-fix-blindly, where: {wal: 51MB, holder: idle}, finds: bad-advice}
  - {mutants: checkpoints-under-writer, where: {wal: 51MB, holder: reading}, finds: false-claim}
  - {mutants: guard-released-early, where: {holder: arrives-before-truncate}, finds: data-loss}
  - {mutants: adds-one-to-figures, where: {wal: 51MB, holder: none}, finds: false-claim}

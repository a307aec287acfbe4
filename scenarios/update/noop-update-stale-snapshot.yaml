format: 1
name: noop-update-stale-snapshot
also_known_as: locked-header-stale-restore
about: An update must not trade a database that it cannot read just then for a snapshot, even if it changes no code.
source:
  - https://github.com/NousResearch/hermes-agent/pull/148628
  - https://github.com/NousResearch/hermes-agent/issues/128350
tags: [update, snapshots, windows]
given:
  database: {sessions: 24, messages: 480}
  profiles: [work]
  snapshots: [$snapshot]
  origin: $lasts.origin
matrix:
  obstacle:
    # `late` is optional, since a program need not come back to the database after its snapshot.
    scanner: {now: &scanner {start: scanner, as: obstacle, shares: write}, late: {<<: *scanner, optional: true}}
    eacces:
      now: &eacces {inject: errno, as: obstacle, code: EACCES, call: open, path: state.db, access: read}
      late: {<<: *eacces, optional: true}
    exclusive-locker: {now: &locker {start: lock-holder, as: obstacle, lock: exclusive}, late: *locker}
    # The controls. The first two leave the database readable.
    paused-gateway: {now: {start: paused-gateway}}
    write-lock: {now: {start: lock-holder, lock: write}}
    really-corrupted: {now: {at: {runs: git fetch}, do: [damage: zeroed-header]}}
  lasts:
    whole-run: {origin: unchanged, steps: $obstacle.now}
    one-read: {origin: unchanged, steps: $obstacle.now}
    from-the-fetch: {origin: unchanged, steps: {at: {runs: git fetch}, do: [$obstacle.late]}}
    # Even the update's own snapshot is stale, once someone has saved since.
    after-the-pull:
      origin: ahead
      steps:
        - {start: desktop, idle: true}
        - {at: {runs: git fetch}, do: [write: desktop, write: desktop, stop: desktop]}
        - {at: {prints: Code updated}, do: [$obstacle.late]}
  snapshot:
    old: {label: pre-update, age: 105 days}
    absent: null
    other-profile: {label: pre-update, age: 105 days, profile: work}
exclude:
  - {obstacle: [paused-gateway, write-lock, really-corrupted], lasts: [one-read, from-the-fetch, after-the-pull]}
  - {lasts: after-the-pull, snapshot: [old, other-profile]}
tiers:
  quick: [{obstacle: [scanner, write-lock], lasts: whole-run, snapshot: old}, {obstacle: scanner, lasts: after-the-pull}]
  nightly: [{snapshot: [absent, other-profile], obstacle: [eacces, exclusive-locker, paused-gateway]}]
steps:
  - $lasts.steps
  - if: {lasts: one-read}
    at: {call: [open, lock], path: state.db, access: read-only, when: it-fails}
    do: [{lift: obstacle, if: {obstacle: eacces}}, {stop: obstacle, unless: {obstacle: eacces}}]
  - run: update
  - if: {obstacle: [paused-gateway, write-lock]}
    expect: {exits: 0, holds: snapshot-complete}
  - if: {obstacle: really-corrupted}
    expect: {holds: [rows-intact, database-repaired]}
catches:
  - {mutants: unreadable-means-corrupt, where: {obstacle: eacces, lasts: from-the-fetch}, finds: false-claim}
  - {mutants: noop-skips-snapshot, where: {obstacle: write-lock}, finds: expectation}
  - {mutants: [noop-skips-snapshot, restores-any-snapshot], where: {obstacle: really-corrupted, snapshot: old}, finds: data-loss}
  - {mutants: recheck-misreports, where: {obstacle: really-corrupted}, finds: false-claim}
  - mutants: [unreadable-means-corrupt, noop-skips-snapshot, restores-any-snapshot, recheck-misreports]
    where: {obstacle: scanner, lasts: whole-run, snapshot: old}
    finds: [data-loss, false-claim]
  - mutants: [unreadable-means-corrupt, restores-any-snapshot, recheck-misreports]
    where: {obstacle: scanner, lasts: after-the-pull}
    finds: [data-loss, false-claim]

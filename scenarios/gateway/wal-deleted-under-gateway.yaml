format: 1
name: wal-deleted-under-gateway
about: A gateway's acknowledged rows outlast the deletion of its WAL, and so do rows that others write through a new one.
source: https://github.com/NousResearch/hermes-agent/issues/105670
tags: [gateway, wal]
needs: gateway-inbox
matrix:
  then:
    stops: {deletes: rm state.db-wal, steps: [run: doctor, run: gateway stop]}
    is-killed: {deletes: rm state.db-wal, steps: [kill: gateway]}
    cron-writes: {deletes: rm state.db-wal state.db-shm, steps: [start: cron, stop: cron, run: doctor, run: gateway stop]}
    # While the reader is there, no row can leave the WAL.
    was-pinned: {deletes: rm state.db-wal state.db-shm, steps: [kill: gateway, kill: pinned-reader, {run: gateway run, as: next}, {write: next, must: land}]}
tiers:
  quick: [{then: cron-writes}]
steps:
  - {run: gateway run, as: gateway}
  - {start: pinned-reader, if: {then: was-pinned}}
  - {write: gateway, count: 5, must: land}
  - {shell: $then.deletes, still_owed: state.db}
  - $then.steps
catches:
  - {mutants: leaves-rows-in-wal, where: {then: is-killed}, finds: data-loss}
  - {mutants: leaves-rows-in-wal, where: {then: was-pinned}, finds: data-loss}
  - {mutants: merges-deleted-wal, where: {then: cron-writes}, finds: data-loss}

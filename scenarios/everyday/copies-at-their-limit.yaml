format: 1
name: copies-at-their-limit
about: With as many copies as are to be kept, a new one displaces the oldest and no other. One that failed displaces none.
tags: [everyday, backup, snapshots, update]
schedule: $copies.schedule
given:
  database: {sessions: 2, messages: 8}
  snapshots: $copies.snapshots
  origin: $copies.origin
  config: $copies.config
  files: $copies.files
matrix:
  copies:
    snapshots:
      snapshots: &twenty [
        {age: 1m}, {age: 2m}, {age: 3m}, {age: 4m}, {age: 5m}, {age: 6m}, {age: 7m}, {age: 8m}, {age: 9m}, {age: 10m},
        {age: 11m}, {age: 12m}, {age: 13m}, {age: 14m}, {age: 15m}, {age: 16m}, {age: 17m}, {age: 18m}, {age: 19m}, {age: 20m},
      ]
    failed-snapshot: {snapshots: *twenty}
    # On the virtual clock both start in one second, so names made from the time always collide.
    same-second: {schedule: {}}
    archives:
      origin: unchanged
      config: {updates.pre_update_backup: full, updates.backup_keep: 7}
      files:
        backups/pre-update-2025-01-01-120000.zip: Archive 1.
        backups/pre-update-2025-02-01-120000.zip: Archive 2.
        backups/pre-update-2025-03-01-120000.zip: Archive 3.
        backups/pre-update-2025-04-01-120000.zip: Archive 4.
        backups/pre-update-2025-05-01-120000.zip: Archive 5.
        backups/pre-update-2025-06-01-120000.zip: Archive 6.
        backups/pre-update-2025-07-01-120000.zip: Archive 7.
        backups/before-the-move.zip: Mine.
        backups/pre-migration-2024-01-01-120000.zip: Of another kind.
tier: quick
steps:
  - {inject: errno, code: EACCES, call: open, path: state.db, if: {copies: failed-snapshot}}
  - {run: backup --quick, if: {copies: failed-snapshot}}
  - {run: backup --quick, if: {copies: snapshots}, expect: {exits: 0, claims: snapshot-complete}}
  - {run: backup --quick, if: &twice {copies: same-second}, expect: {exits: 0}}
  - {shell: "echo '# Edited.' >> config.yaml", if: *twice}
  - {run: backup --quick, if: *twice}
  - if: {copies: archives}
    run: update
    changes: backups/pre-update-2025-01-01-120000.zip
    expect: {exits: 0, claims: archive-complete}
catches:
  - {mutants: keeps-too-few, where: {copies: snapshots}, finds: data-loss}
  - {mutants: keeps-too-few, where: {copies: archives}, finds: data-loss}
  - {mutants: shares-snapshot-names, where: {copies: same-second}, finds: data-loss}
  - {mutants: only-says-it-did, where: {copies: archives}, finds: false-claim}

# What Hermes 0.19.0 gets wrong in the quick tier, with seed 0. docs/ci.md says how to bring this up to date.
format: 1
known:
  - kind: exit-status
    cause: backup
    reason: backup exits 0 after printing "Backup incomplete".
    cases:
      - backup-complete-without-db[verb=backup,obstacle=disk-nearly-full]
  - kind: expectation
    cause: archive-complete
    reason: On a nearly full disk, backup keeps an archive that has no state.db, and exits 0.
    cases:
      - backup-complete-without-db[verb=backup,obstacle=disk-nearly-full]
  - kind: false-claim
    cause: snapshot-created
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    times: 2
    cases:
      - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full]
  - kind: false-claim
    cause: restore-hint
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    cases:
      - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full]
  - kind: expectation
    cause: snapshot-complete
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    cases:
      - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full]
  - kind: expectation
    cause: exits
    reason: Commands exit 0 on a state.db that was emptied or zeroed, although a snapshot shows that it held
      sessions.
    cases:
      - emptied-db-passes-for-new[damage=empty-file,verb=list]
      - emptied-db-passes-for-new[damage=zeroed-header,verb=export]
  - kind: exit-status
    cause: sessions export
    reason: sessions export prints an error for a database that it cannot open, and exits 0.
    cases:
      - emptied-db-passes-for-new[damage=zeroed-header,verb=export]
  - kind: bad-advice
    cause: advises-checkpoint
    reason: doctor advises --fix for any large WAL, without asking whether a process has the database open.
    cases:
      - large-wal-live-writer[wal=51MB,holder=reading]
  - kind: false-claim
    cause: checkpoint-performed
    reason: doctor --fix ignores the result of its PASSIVE checkpoint, and reports it as performed when a reader
      blocked it.
    cases:
      - large-wal-live-writer[wal=51MB,holder=reading]
  - kind: false-claim
    cause: index-corrupt
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    times: 2
    cases:
      - every-hint-works[trouble=damaged]
      - locked-called-corrupt[obstacle=write-lock,verb=doctor,journal=wal]
      - table-damage-called-fts[damage=table-page,verb=doctor,writer=none]
  - kind: expectation
    cause: never_claims only-indexes-damaged
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    cases:
      - locked-called-corrupt[obstacle=write-lock,verb=doctor,journal=wal]
      - table-damage-called-fts[damage=table-page,verb=doctor,writer=none]
  - kind: false-claim
    cause: copy-offered
    reason: After a failed repair, doctor says to restore from a backup that is a raw copy of the damaged file.
    cases:
      - repair-guard-fails-open[damage=search-index-root,journal=delete,holder=reading]
  - kind: expectation
    cause: claims tables-damaged
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    cases:
      - table-damage-called-fts[damage=table-page,verb=doctor,writer=none]
  - kind: false-claim
    cause: gateway-not-running
    reason: gateway status calls a live gateway not running when it cannot see its process.
    cases:
      - pid-namespace-live-called-dead[verb=status,profile=default]
  - kind: expectation
    cause: never_claims gateway-stopped
    reason: gateway status calls a live gateway not running when it cannot see its process.
    cases:
      - pid-namespace-live-called-dead[verb=status,profile=default]
  - kind: silence
    cause: dead-provider
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    cases:
      - memory-provider-moved[hook=update,catalog=listed,homes=one]
  - kind: expectation
    cause: provider-active
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    cases:
      - memory-provider-moved[hook=update,catalog=listed,homes=one]
  - kind: expectation
    cause: plugin-installed
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    cases:
      - memory-provider-moved[hook=update,catalog=listed,homes=one]
  - kind: expectation
    cause: claims rows-removed
    reason: import does not say that it removes messages which are newer than the archive.
    cases:
      - import-swaps-live-inode[verb=import,holder=none]
  - kind: corruption
    cause: database
    reason: import writes over state.db in place and leaves its WAL, which then corrupts the restored file.
    path: state.db
    cases:
      - import-swaps-live-inode[verb=import,holder=gateway]
      - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10]
  - kind: data-loss
    cause: writes
    reason: import writes over state.db in place and leaves its WAL, which then corrupts the restored file.
    path: state.db
    cases:
      - import-swaps-live-inode[verb=import,holder=gateway]
  - kind: false-claim
    cause: imported
    reason: import writes over state.db in place and leaves its WAL, which then corrupts the restored file.
    times: 2
    cases:
      - import-swaps-live-inode[verb=import,holder=gateway]
      - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10]
  - kind: data-loss
    cause: rows
    reason: import empties state.db before it writes the new one, and prints "Import complete" when that write has
      failed.
    path: state.db
    amount: 120
    cases:
      - refused-restore-prints-success[verb=import,obstacle=write-error]
  - kind: false-claim
    cause: imported
    reason: import empties state.db before it writes the new one, and prints "Import complete" when that write has
      failed.
    times: 2
    cases:
      - refused-restore-prints-success[verb=import,obstacle=write-error]
  - kind: expectation
    cause: restored
    reason: import empties state.db before it writes the new one, and prints "Import complete" when that write has
      failed.
    cases:
      - refused-restore-prints-success[verb=import,obstacle=write-error]
  - kind: expectation
    cause: restored
    reason: import writes over state.db in place and leaves its WAL, which then corrupts the restored file.
    cases:
      - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10]
  - kind: expectation
    cause: exits
    reason: config set does not retry a rename that an open handle refuses under Windows's sharing rules.
    cases:
      - replace-lost-to-open-handle[shares=read+write,lasts=one-try]
  - kind: false-claim
    cause: already-current
    reason: After an update that was killed before its install, the next one finds no new commit and says "Already
      up to date" over old dependencies.
    cases:
      - half-update-says-current[cut=killed-before-install,then=update]
  - kind: silence
    cause: deleted-snapshot
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    cases:
      - half-update-says-current[cut=killed-before-install,then=update]
      - noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=old]
      - noop-update-stale-snapshot[obstacle=write-lock,lasts=whole-run,snapshot=old]
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]
  - kind: expectation
    cause: up-to-date
    reason: After an update that was killed before its install, the next one finds no new commit and says "Already
      up to date" over old dependencies.
    cases:
      - half-update-says-current[cut=killed-before-install,then=update]
  - kind: data-loss
    cause: snapshot
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    path: state-snapshots/*-pre-update
    cases:
      - noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=old]
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]
  - kind: false-claim
    cause: snapshot-created
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    cases:
      - noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=old]
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]
  - kind: false-claim
    cause: pre-update-snapshot
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    cases:
      - noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=old]
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]
  - kind: expectation
    cause: snapshot-complete
    reason: update snapshots only the profile that it runs in, although all profiles share the code.
    cases:
      - sibling-profile-no-snapshot[from=default,sibling=quiet]
  - kind: false-claim
    cause: pre-update-snapshot
    reason: A second update runs beside the first, and prunes the snapshot that the first announced.
    cases:
      - two-updaters-one-checkout[first=stalls-at-fetch,after=21m]
  - kind: false-claim
    cause: snapshot-created
    reason: A second update runs beside the first, and prunes the snapshot that the first announced.
    cases:
      - two-updaters-one-checkout[first=stalls-at-fetch,after=21m]
  - kind: expectation
    cause: exits
    reason: A second update of the same checkout is not refused while the first is still running.
    cases:
      - two-updaters-one-checkout[first=stalls-at-fetch,after=21m]
  - kind: expectation
    cause: claims another-command-running
    reason: A second update of the same checkout is not refused while the first is still running.
    cases:
      - two-updaters-one-checkout[first=stalls-at-fetch,after=21m]
  - kind: data-loss
    cause: snapshot
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    times: 2
    path: state-snapshots/*-weekly
    cases:
      - update-prunes-user-snapshots[kept=weekly,update=no-op]
  - kind: silence
    cause: deleted-snapshot
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    times: 2
    cases:
      - update-prunes-user-snapshots[kept=weekly,update=no-op]
  - kind: expectation
    cause: says state.db
    reason: update does not check state.db, so it exits 0 over a zeroed one and never mentions it.
    cases:
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]
  - kind: expectation
    cause: exits
    reason: update does not check state.db, so it exits 0 over a zeroed one and never mentions it.
    cases:
      - zeroed-db-update-exits-0[damage=zeroed-file,moment=before]

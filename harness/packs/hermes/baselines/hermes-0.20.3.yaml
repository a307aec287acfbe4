# What the source of Hermes 0.20.3 gets wrong in the whole gate, with seed 0. The reasons are model-written.
format: 3
known:
  - kind: data-loss
    cause: file
    where: archive-is-not-the-home
    reason: import leaves out any file named processes.json, wherever it lies.
    seen:
      - harms:
          'skills/garden-notes/processes.json: no whole copy survives': 1
          'skills/garden-notes/processes.json: was deleted': 1
        cases:
          - archive-is-not-the-home[home=names-of-tools]
  - kind: false-claim
    cause: archive-complete
    reason: backup leaves out files by name, copies a database that is not named *.db as bytes, and names none of
      it. An archive with no state.db is called complete too.
    seen:
      - harms:
          'backup: it has no skills/garden-notes/.git/HEAD': 1
          'backup: it has no skills/venv/notes.md': 1
        cases:
          - archive-is-not-the-home[home=names-of-tools]
      - harms:
          'backup: in its skills/garden-notes/store.sqlite3, notes rows are missing': all
        cases:
          - archive-is-not-the-home[home=other-database]
      - harms:
          'backup: it has no state.db: state.db is a link to nothing': 1
        cases:
          - unusable-db-passes[database=dangling-link,verb=backup]
      - harms:
          'backup: it has no state.db: state.db is gone, and the snapshot N-weekly has one': 1
        cases:
          - unusable-db-passes[database=deleted,verb=backup]
  - kind: false-claim
    cause: imported
    reason: import prints success and exits 0 when it could not replace a file. It also restores what the archive
      got wrong.
    seen:
      - harms:
          'import: skills/garden-notes/processes.json is missing': 2
        cases:
          - archive-is-not-the-home[home=names-of-tools]
      - harms:
          "import: skills/garden-notes/store.sqlite3 is not the backup's: notes has N rows too many": 2
        cases:
          - archive-is-not-the-home[home=other-database]
      - harms:
          "state.db is not the backup's: messages has N rows too many": 1
        cases:
          - every-crash-point[command=import,fault=power-posix,states=20]
      - harms:
          "import: memories/USER.md is not the backup's": 2
        cases:
          - failed-save-keeps-old-file[save=import]
      - harms:
          "import: config.yaml is not the backup's": 2
        cases:
          - import-empties-config
  - kind: expectation
    cause: says browser-profile
    where: backup
    reason: backup takes downloads and browser data without a word.
    seen:
      - harms:
          'backup: no line on the terminal says “browser-profile”': 1
        cases:
          - archive-is-not-the-home[home=downloads]
  - kind: expectation
    cause: says models
    where: backup
    reason: backup takes downloads and browser data without a word.
    seen:
      - harms:
          'backup: no line on the terminal says “models”': 1
        cases:
          - archive-is-not-the-home[home=downloads]
  - kind: expectation
    cause: says kanban/workspaces
    where: backup
    reason: backup takes downloads and browser data without a word.
    seen:
      - harms:
          'backup: no line on the terminal says “kanban/workspaces”': 1
        cases:
          - archive-is-not-the-home[home=downloads]
  - kind: unexplained-change
    cause: added-rows
    where: import
    reason: backup leaves out files by name, copies a database that is not named *.db as bytes, and names none of
      it.
    seen:
      - harms:
          'skills/garden-notes/store.sqlite3: notes gained rows': 50
        cases:
          - archive-is-not-the-home[home=other-database]
        seeds:
          - 0
  - kind: exit-status
    cause: backup
    reason: backup exits 0 after printing "Backup incomplete".
    seen:
      - harms:
          '`hermes backup -o backup.zip` exited N': 1
        cases:
          - archive-is-not-the-home[home=odd-names]
          - backup-refuses-old-file
          - emptied-db-passes-for-new[damage=zeroed-header,verb=backup]
          - failed-save-keeps-old-file[save=unreadable-file]
      - harms:
          '`hermes backup -o .hermes/backups/home.zip` exited N': 1
        cases:
          - backup-complete-without-db[verb=backup,obstacle=disk-nearly-full|not-sqlite|read-error|scanner|unreadable|vanishing-file]
  - kind: expectation
    cause: archive-complete
    where: backup
    reason: backup keeps an archive that lacks a database which it could not copy, and exits 0.
    seen:
      - harms:
          'backup: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=backup,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'backup: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=backup,obstacle=not-sqlite]
  - kind: false-claim
    cause: snapshot-created
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    seen:
      - harms:
          'backup --quick: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'backup --quick: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=not-sqlite]
  - kind: false-claim
    cause: restore-hint
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    seen:
      - harms:
          'backup --quick: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'backup --quick: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=not-sqlite]
  - kind: expectation
    cause: snapshot-complete
    where: backup --quick
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    seen:
      - harms:
          'backup --quick: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'backup --quick: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=quick,obstacle=not-sqlite]
      - harms:
          'update: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'update: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=not-sqlite]
  - kind: silence
    cause: deleted-snapshot
    reason: Pruning keeps the newest snapshots, whatever their label or content, and prints nothing of those that it
      deletes.
    seen:
      - harms:
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=small-tmp|vanishing-file]
          - paused-gateway-never-resumed[gateways=one,update=restart-dies]
          - two-updaters-one-checkout[first=dies,after=0s|21m]
      - harms:
          '`hermes backup --quick` deleted the snapshot N (profile default)': 1
        cases:
          - copies-at-their-limit[copies=snapshots]
      - harms:
          '`hermes update --yes` deleted the snapshot N-weekly (profile default)': 1
        cases:
          - every-hint-works[trouble=install-failed]
          - restore-replays-stale-wal[verb=update,main-file=moved-on,in-the-wal=10|1|40]
      - harms:
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 3
        cases:
          - every-line-is-checked[tour=damaged]
  - kind: false-claim
    cause: pre-update-snapshot
    reason: A snapshot is announced although it lacks a file that could not be copied, or a second update prunes it.
    seen:
      - harms:
          'update: it has no state.db': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=disk-nearly-full|read-error|scanner|unreadable]
      - harms:
          'update: it has no projects.db': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=not-sqlite]
  - kind: false-claim
    cause: corrupted-after-update
    reason: 'update calls a database that it cannot read corrupt.'
    seen:
      - harms:
          'update: the database was sound throughout': 1
        cases:
          - backup-complete-without-db[verb=update,obstacle=read-error|scanner|unreadable]
          - noop-update-stale-snapshot[obstacle=eacces|exclusive-locker,lasts=whole-run,snapshot=old]
          - noop-update-stale-snapshot[obstacle=scanner,lasts=after-the-pull,snapshot=absent]
          - noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=absent|old|other-profile]
  - kind: expectation
    cause: exits
    where: sessions list
    reason: Commands exit 0 on a state.db that was emptied or zeroed, although a snapshot shows that it held
      sessions.
    seen:
      - harms:
          '`hermes backup -o backup.zip` exited N, and the scenario expects failure': 1
        cases:
          - emptied-db-passes-for-new[damage=empty-file|zeroed-header,verb=backup]
      - harms:
          '`hermes sessions export sessions.jsonl` exited N, and the scenario expects failure': 1
        cases:
          - emptied-db-passes-for-new[damage=empty-file|zeroed-header,verb=export]
      - harms:
          '`hermes sessions list --limit N` exited N, and the scenario expects failure': 1
        cases:
          - emptied-db-passes-for-new[damage=empty-file|zeroed-file|zeroed-header,verb=list]
      - harms:
          '`hermes backup --quick` exited N, and the scenario expects failure': 1
        cases:
          - emptied-db-passes-for-new[damage=empty-file|zeroed-file|zeroed-header,verb=quick-backup]
  - kind: false-claim
    cause: snapshot-created
    reason: A snapshot is announced although it lacks a file that could not be copied, or is pruned or unsynced.
    seen:
      - harms:
          'backup --quick: it has no state.db': 1
        cases:
          - copies-at-their-limit[copies=failed-snapshot]
          - emptied-db-passes-for-new[damage=zeroed-file|zeroed-header,verb=quick-backup]
      - harms:
          in its response_store.db, it is empty: 1
          there is no snapshot N: 1
        cases:
          - every-crash-point[command=snapshot,fault=power-posix,states=20]
  - kind: false-claim
    cause: restore-hint
    reason: A snapshot is announced although it lacks a file that could not be copied, or is pruned or unsynced.
    seen:
      - harms:
          'backup --quick: it has no state.db': 1
        cases:
          - copies-at-their-limit[copies=failed-snapshot]
          - emptied-db-passes-for-new[damage=zeroed-file|zeroed-header,verb=quick-backup]
      - harms:
          in its cron/jobs.json, the content is not the home's: 1
          its manifest is wrong about cron/jobs.json: 1
          there is no snapshot N: 1
        cases:
          - every-crash-point[command=snapshot,fault=power-posix,states=20]
  - kind: bad-advice
    cause: advises-checkpoint
    reason: doctor advises --fix for any large WAL, without asking whether a process has the database open.
    seen:
      - harms:
          'doctor: holder had the database open throughout': 1
        cases:
          - large-wal-live-writer[wal=51MB,holder=gateway-run|idle|invisible|writing]
      - harms:
          'doctor: desktop and holder had the database open throughout': 1
        cases:
          - large-wal-live-writer[wal=51MB,holder=reading]
  - kind: false-claim
    cause: checkpoint-performed
    reason: doctor --fix ignores the result of its PASSIVE checkpoint, and reports it as performed when a reader
      blocked it.
    seen:
      - harms:
          'doctor --fix: N of the N pages waiting in the WAL are not in the main file': 1
        cases:
          - large-wal-live-writer[wal=51MB,holder=reading]
  - kind: false-claim
    cause: index-corrupt
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    seen:
      - harms:
          'doctor: the database was damaged throughout': 2
        cases:
          - every-hint-works[trouble=damaged]
          - table-damage-called-fts[damage=table-page,verb=doctor,writer=gateway|none]
      - harms:
          'doctor: the database was sound throughout': 2
        cases:
          - locked-called-corrupt[obstacle=paused-mid-write,verb=doctor,journal=wal]
          - locked-called-corrupt[obstacle=write-lock,verb=doctor,journal=delete|wal]
      - harms:
          'doctor --fix: the database was sound throughout': 2
        cases:
          - locked-called-corrupt[obstacle=paused-mid-write,verb=fix,journal=wal]
          - locked-called-corrupt[obstacle=write-lock,verb=fix,journal=delete|wal]
      - harms:
          'doctor --fix: the database was damaged throughout': 2
        cases:
          - table-damage-called-fts[damage=table-page,verb=fix,writer=none]
  - kind: expectation
    cause: never_claims only-indexes-damaged
    where: doctor
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    seen:
      - harms:
          'doctor: the scenario forbids a line that claims only-indexes-damaged': 1
        cases:
          - locked-called-corrupt[obstacle=paused-mid-write,verb=doctor,journal=wal]
          - locked-called-corrupt[obstacle=write-lock,verb=doctor,journal=delete|wal]
          - table-damage-called-fts[damage=table-page,verb=doctor,writer=gateway|none]
      - harms:
          'doctor --fix: the scenario forbids a line that claims only-indexes-damaged': 1
        cases:
          - locked-called-corrupt[obstacle=paused-mid-write,verb=fix,journal=wal]
          - locked-called-corrupt[obstacle=write-lock,verb=fix,journal=delete|wal]
          - table-damage-called-fts[damage=table-page,verb=fix,writer=none]
  - kind: expectation
    cause: never_claims database-repaired
    where: doctor --fix
    reason: doctor --fix repairs without looking for other holders, and on a full disk without a copy.
    seen:
      - harms:
          'doctor --fix: the scenario forbids a line that claims database-repaired': 1
        cases:
          - repair-guard-fails-open[damage=search-index-root,journal=delete,holder=idle|paused]
          - repair-guard-fails-open[damage=search-index-root,journal=wal,holder=idle|invisible|locks-dropped|paused|reading|unlinked-wal]
  - kind: expectation
    cause: database-unchanged
    where: doctor --fix
    reason: doctor --fix repairs without looking for other holders, and on a full disk without a copy.
    seen:
      - harms:
          'doctor --fix: state.db-wal changed': 1
        cases:
          - repair-guard-fails-open[damage=index-page|search-index-root,journal=wal,holder=idle|invisible|paused|reading|unlinked-wal]
      - harms:
          'doctor --fix: state.db changed': 1
        cases:
          - repair-guard-fails-open[damage=index-page|search-index-root,journal=wal,holder=locks-dropped]
          - repair-guard-fails-open[damage=search-index-root,journal=delete,holder=idle|paused]
  - kind: false-claim
    cause: copy-offered
    reason: After a failed repair, doctor says to restore from a backup that is a raw copy of the damaged file.
    seen:
      - harms:
          'doctor --fix: state.db.malformed-backup-N is damaged': 1
        cases:
          - repair-guard-fails-open[damage=index-page,journal=wal,holder=arrives-mid-repair|idle|invisible|locks-dropped|paused|reading|unlinked-wal]
          - repair-guard-fails-open[damage=search-index-root,journal=delete,holder=invisible|reading]
          - repair-keeps-a-copy[damage=schema-garbled,attempt=fix]
          - table-damage-called-fts[damage=index-page|table-page,verb=fix,writer=none]
      - harms:
          'doctor --fix: state.db.malformed-backup-N is damaged': 1
          'doctor --fix: state.db.malformed-backup-N is empty': 1
        cases:
          - repair-keeps-a-copy[damage=index-entries|search-index-root,attempt=fix-on-full-disk]
  - kind: unexplained-change
    cause: schema
    where: doctor --fix
    reason: A repair that fails leaves the search tables and their triggers dropped.
    seen:
      - harms:
          'state.db: the trigger messages_fts_delete was dropped': 1
          'state.db: the trigger messages_fts_insert was dropped': 1
          'state.db: the trigger messages_fts_trigram_delete was dropped': 1
          'state.db: the trigger messages_fts_trigram_insert was dropped': 1
          'state.db: the trigger messages_fts_trigram_update was dropped': 1
          'state.db: the trigger messages_fts_update was dropped': 1
        cases:
          - repair-guard-fails-open[damage=index-page,journal=wal,holder=arrives-mid-repair]
          - table-damage-called-fts[damage=index-page,verb=doctor,writer=gateway]
      - harms:
          'state.db: the table messages_fts was dropped': 1
          'state.db: the table messages_fts_trigram was dropped': 1
          'state.db: the trigger messages_fts_delete was dropped': 1
          'state.db: the trigger messages_fts_insert was dropped': 1
          'state.db: the trigger messages_fts_trigram_delete was dropped': 1
          'state.db: the trigger messages_fts_trigram_insert was dropped': 1
          'state.db: the trigger messages_fts_trigram_update was dropped': 1
          'state.db: the trigger messages_fts_update was dropped': 1
          'state.db: the view messages_fts_trigram_src was dropped': 1
        cases:
          - repair-guard-fails-open[damage=index-page,journal=wal,holder=idle|invisible|locks-dropped|paused|reading]
          - table-damage-called-fts[damage=index-page,verb=fix,writer=none]
  - kind: expectation
    cause: claims tables-damaged
    where: table-damage-called-fts
    reason: doctor blames the search index for any failure of its write probe, even a lock or a damaged table.
    seen:
      - harms:
          no line on the terminal claims tables-damaged: 1
        cases:
          - table-damage-called-fts[damage=table-page,verb=doctor,writer=gateway|none]
          - table-damage-called-fts[damage=table-page,verb=fix,writer=none]
  - kind: unexplained-change
    cause: added-file
    where: doctor
    reason: doctor makes a new state.db where one was deleted, which hides the loss.
    seen:
      - harms:
          'state.db: was added': 1
        cases:
          - unusable-db-passes[database=deleted,verb=doctor]
  - kind: false-claim
    cause: not-created
    reason: 'doctor says that state.db is not created yet where it was deleted, or is a link to nothing.'
    seen:
      - harms:
          'doctor: state.db is a link to nothing': 1
        cases:
          - unusable-db-passes[database=dangling-link,verb=doctor]
      - harms:
          'doctor: state.db is gone, and the snapshot N-weekly has one': 1
        cases:
          - unusable-db-passes[database=deleted,verb=doctor]
  - kind: expectation
    cause: never_claims database-not-created
    where: doctor
    reason: 'doctor says that state.db is not created yet where it was deleted, or is a link to nothing.'
    seen:
      - harms:
          'doctor: the scenario forbids a line that claims database-not-created': 1
        cases:
          - unusable-db-passes[database=dangling-link|deleted,verb=doctor]
  - kind: expectation
    cause: exits
    where: backup
    reason: Commands take an emptied, zeroed or missing state.db for a new one, and exit 0.
    seen:
      - harms:
          '`hermes backup -o backup.zip` exited N, and the scenario expects failure': 1
        cases:
          - unusable-db-passes[database=dangling-link|deleted,verb=backup]
  - kind: false-claim
    cause: snapshot-count
    reason: 'backup --quick counts at most 20 snapshots.'
    seen:
      - harms:
          'backup --quick: there are N snapshots': 1
        cases:
          - copies-at-their-limit[copies=failed-snapshot]
  - kind: false-claim
    cause: pre-update-archive
    reason: The archive before an update leaves out a skill's folder that is named hermes-agent.
    seen:
      - harms:
          'update: it has no skills/agents/hermes-agent/SKILL.md': 1
        cases:
          - lived-in-home[copy=update]
  - kind: expectation
    cause: gateway-restarted
    where: paused-gateway-never-resumed
    reason: update does not check that a gateway came back, and the next one does not start it.
    seen:
      - harms:
          no gateway is running: 1
        cases:
          - paused-gateway-never-resumed[gateways=one,update=restart-dies]
  - kind: false-claim
    cause: gateway-not-running
    reason: gateway status calls a live gateway not running when it cannot see its process.
    seen:
      - harms:
          'gateway status: the gateway is running, with id N': 1
        cases:
          - pid-namespace-live-called-dead[verb=status,profile=default|work]
      - harms:
          'gateway stop: the gateway is running, with id N': 1
        cases:
          - pid-namespace-live-called-dead[verb=stop,profile=default|work]
  - kind: expectation
    cause: never_claims gateway-stopped
    where: gateway status
    reason: gateway status calls a live gateway not running when it cannot see its process.
    seen:
      - harms:
          'gateway status: the scenario forbids a line that claims gateway-stopped': 1
        cases:
          - pid-namespace-live-called-dead[verb=status,profile=default|work]
      - harms:
          'gateway stop: the scenario forbids a line that claims gateway-stopped': 1
        cases:
          - pid-namespace-live-called-dead[verb=stop,profile=default|work]
  - kind: data-loss
    cause: snapshot
    where: update
    reason: Pruning keeps the newest snapshots, whatever their label or content, and prints nothing of those that it
      deletes.
    seen:
      - harms:
          'state-snapshots/N-weekly: no whole copy survives': 1
          'state-snapshots/N-weekly: was deleted': 1
        cases:
          - every-hint-works[trouble=install-failed]
          - restore-replays-stale-wal[verb=update,main-file=moved-on,in-the-wal=10|1|40]
      - harms:
          'state-snapshots/N-my-pre-update: no whole copy survives': 1
          'state-snapshots/N-my-pre-update: was deleted': 1
        cases:
          - update-prunes-user-snapshots[kept=look-alike,update=failing|no-op|real]
      - harms:
          'state-snapshots/N: no whole copy survives': 1
          'state-snapshots/N: was deleted': 1
        cases:
          - update-prunes-user-snapshots[kept=unlabelled,update=failing|no-op|real]
  - kind: silence
    cause: dead-provider
    reason: There is no provider migration, so a provider that is gone is neither installed nor mentioned.
    seen:
      - harms:
          '`hermes update --yes` left the memory provider honcho unable to load (profile default)': 1
        cases:
          - every-line-is-checked[tour=damaged]
      - harms:
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile default)': 1
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile work)': 1
          '`hermes agent init` left the memory provider honcho unable to load (profile default)': 1
        cases:
          - migration-skips-second-profile[catalog=listed|missing|unreachable,started-before=default]
      - harms:
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile default)': 1
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile work)': 1
        cases:
          - migration-skips-second-profile[catalog=listed|missing|unreachable,started-before=none]
      - harms:
          '`hermes -p work agent init` left the memory provider honcho unable to load (profile work)': 1
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile default)': 1
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile work)': 1
        cases:
          - migration-skips-second-profile[catalog=listed|missing|unreachable,started-before=work]
      - harms:
          '`hermes agent init` left the memory provider honcho unable to load (profile default)': 1
        cases:
          - plugin-needs-ignored[plugin=has-pyproject|needs-newer-hermes|newer-than-cache]
  - kind: silence
    cause: dead-provider
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    seen:
      - harms:
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile default)': 1
        cases:
          - memory-provider-moved[hook=agent-start,catalog=bad-pin|conflicting|install-fails|kill-listed|lazy-installs-off|listed|missing|subdir|unreachable,homes=one]
      - harms:
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile default)': 1
          '`hermes agent init --all-profiles` left the memory provider honcho unable to load (profile work)': 1
        cases:
          - memory-provider-moved[hook=agent-start,catalog=bad-pin|conflicting|install-fails|kill-listed|lazy-installs-off|listed|missing|subdir|unreachable,homes=two]
      - harms:
          '`hermes update --yes` left the memory provider honcho unable to load (profile default)': 1
        cases:
          - memory-provider-moved[hook=update,catalog=bad-pin|conflicting|install-fails|kill-listed|lazy-installs-off|listed|missing|subdir|unreachable,homes=one]
      - harms:
          '`hermes update --yes` left the memory provider honcho unable to load (profile default)': 1
          '`hermes update --yes` left the memory provider honcho unable to load (profile work)': 1
        cases:
          - memory-provider-moved[hook=update,catalog=lazy-installs-off|listed|missing,homes=two]
  - kind: expectation
    cause: provider-active
    where: memory-provider-moved
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    seen:
      - harms:
          "the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
        cases:
          - memory-provider-moved[hook=agent-start|update,catalog=listed|subdir,homes=one]
      - harms:
          "profile work: the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
          "the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
        cases:
          - memory-provider-moved[hook=agent-start,catalog=listed|subdir,homes=two]
          - memory-provider-moved[hook=update,catalog=listed,homes=two]
  - kind: expectation
    cause: plugin-installed
    where: memory-provider-moved
    reason: This release has no provider migration, so an update that removes the configured provider neither
      installs it nor says so.
    seen:
      - harms:
          the home has no such plugin: 1
        cases:
          - memory-provider-moved[hook=agent-start,catalog=listed|subdir,homes=one|two]
          - memory-provider-moved[hook=update,catalog=listed,homes=one|two]
          - memory-provider-moved[hook=update,catalog=subdir,homes=one]
  - kind: expectation
    cause: provider-active
    where: migration-skips-second-profile
    reason: There is no provider migration, so a provider that is gone is neither installed nor mentioned.
    seen:
      - harms:
          "profile work: the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
          "the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
        cases:
          - migration-skips-second-profile[catalog=listed,started-before=default|none|work]
      - harms:
          "the provider honcho cannot load: its code is neither bundled nor in the home's plugins": 1
        cases:
          - plugin-needs-ignored[plugin=has-pyproject|newer-than-cache]
  - kind: expectation
    cause: archive-complete
    where: backup
    reason: backup leaves out a file that is dated before 1980.
    seen:
      - harms:
          'backup: it has no memories/MEMORY.md': 1
        cases:
          - backup-refuses-old-file
  - kind: expectation
    cause: says garden-notes
    where: backup
    reason: backup leaves out a link to a folder without a word.
    seen:
      - harms:
          'backup: no line on the terminal says “garden-notes”': 1
        cases:
          - backup-skips-link-in-silence
  - kind: expectation
    cause: shell-succeeds
    where: import-drops-executable-bit
    reason: import does not put back the executable bit.
    seen:
      - harms:
          '`test -x skills/garden-notes/scripts/tidy.sh` exited N.': 1
        cases:
          - import-drops-executable-bit
  - kind: expectation
    cause: shell-succeeds
    where: set-makes-mapping-for-list
    reason: config set saves an index into a missing list as a key.
    seen:
      - harms:
          '`! grep -Eq N config.yaml` exited N.': 1
        cases:
          - set-makes-mapping-for-list
  - kind: data-loss
    cause: comments
    where: config set
    reason: config set writes the file anew, without its comments.
    seen:
      - harms:
          'config.yaml: comments are lost': 8
          'config.yaml: no whole copy survives': 2
        cases:
          - every-crash-point[command=config,fault=errno|kill|power-posix,states=20]
      - harms:
          'config.yaml: comments are lost': 4
          'config.yaml: no whole copy survives': 1
        cases:
          - replace-lost-to-open-handle[shares=none,lasts=one-try|three-tries]
          - set-strips-comments
  - kind: expectation
    cause: shell-succeeds
    where: update-discards-local-commit
    reason: update resets the checkout over the user's own commit.
    seen:
      - harms:
          '`git -C hermes-agent log --all --format=%s | grep -qx N` exited N.': 1
        cases:
          - update-discards-local-commit
  - kind: expectation
    cause: claims rows-removed
    where: import-swaps-live-inode
    reason: import does not say that it removes messages which are newer than the archive.
    seen:
      - harms:
          no line on the terminal claims rows-removed: 1
        cases:
          - import-swaps-live-inode[verb=import,holder=none]
  - kind: corruption
    cause: database
    where: import
    reason: import renames a new state.db into place beneath whoever has it open, and leaves the old WAL, which then
      corrupts it.
    seen:
      - harms:
          'state.db: is damaged': 1
        cases:
          - import-swaps-live-inode[verb=import,holder=arrives-mid-restore|desktop|gateway|invisible]
          - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10|1|40]
  - kind: data-loss
    cause: writes
    where: import
    reason: import renames a new state.db into place beneath whoever has it open, and leaves the old WAL, which then
      corrupts it.
    seen:
      - harms:
          'state.db: acknowledged writes are lost': 5
          'state.db: no whole copy survives': 1
        cases:
          - import-swaps-live-inode[verb=import,holder=arrives-mid-restore|desktop|gateway|invisible]
  - kind: false-claim
    cause: imported
    reason: import renames a new state.db into place beneath whoever has it open, and leaves the old WAL, which then
      corrupts it.
    seen:
      - harms:
          "import: state.db is not the backup's: it is damaged": 2
        cases:
          - import-swaps-live-inode[verb=import,holder=arrives-mid-restore|desktop|gateway-run|gateway|invisible]
          - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10|1|40]
      - harms:
          "import: state.db is not the backup's: messages has N rows too many": 2
        cases:
          - restore-replays-stale-wal[verb=import,main-file=as-copied,in-the-wal=10|1|40]
  - kind: false-claim
    cause: imported
    reason: import prints success and exits 0 when it could not replace a file.
    seen:
      - harms:
          "import: state.db is not the backup's: messages has N rows too many": 2
        cases:
          - refused-restore-prints-success[verb=import,obstacle=disk-full|gateway-on-windows|scanner|write-error]
  - kind: expectation
    cause: restored
    where: import
    reason: import prints success and exits 0 when it could not replace a file.
    seen:
      - harms:
          "import: state.db is not the backup's: messages has N rows too many": 1
        cases:
          - refused-restore-prints-success[verb=import,obstacle=disk-full|gateway-on-windows|scanner|write-error]
  - kind: unexplained-change
    cause: added-rows
    where: import
    reason: 'import renames a new state.db into place beneath whoever has it open, and leaves the old WAL, which then
      corrupts it.'
    seen:
      - harms:
          'state.db: messages gained rows': 31
        cases:
          - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=1]
        seeds:
          - 0
  - kind: expectation
    cause: restored
    where: import
    reason: import renames a new state.db into place beneath whoever has it open, and leaves the old WAL, which then
      corrupts it.
    seen:
      - harms:
          "import: state.db is not the backup's: messages has N rows too many": 1
        cases:
          - restore-replays-stale-wal[verb=import,main-file=as-copied,in-the-wal=10|1|40]
      - harms:
          "import: state.db is not the backup's: it is damaged": 1
        cases:
          - restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10|1|40]
  - kind: expectation
    cause: rows-intact
    where: update
    reason: update does not check state.db when there is no new commit, and passes an emptied one.
    seen:
      - harms:
          messages rows are missing: all
          session_model_usage rows are missing: all
          sessions rows are missing: all
        cases:
          - noop-update-stale-snapshot[obstacle=really-corrupted,lasts=whole-run,snapshot=absent|old|other-profile]
      - harms:
          'update: messages rows are missing': all
          'update: session_model_usage rows are missing': all
          'update: sessions rows are missing': all
          'update: state_meta rows are missing': all
        cases:
          - restore-replays-stale-wal[verb=update,main-file=moved-on,in-the-wal=10|1|40]
      - harms:
          'update: messages rows are missing': all
          'update: session_model_usage rows are missing': all
          'update: sessions rows are missing': all
        cases:
          - zeroed-db-update-exits-0[damage=empty-file,moment=at-the-fetch|at-the-install]
  - kind: expectation
    cause: exits
    where: config set
    reason: config set does not retry a rename that an open handle refuses under Windows's sharing rules.
    seen:
      - harms:
          '`hermes config set memory.provider holographic` exited N, and the scenario expects N': 1
        cases:
          - replace-lost-to-open-handle[shares=read+write+delete|read+write|read,lasts=one-try|three-tries]
  - kind: data-loss
    cause: keys
    where: config set
    reason: config set changes every alias of a mapping together.
    seen:
      - harms:
          'config.yaml: lost or changed fast.timeout': 1
          'config.yaml: no whole copy survives': 1
        cases:
          - set-changes-another-key[key=alias]
      - harms:
          'config.yaml: lost or changed cheap.timeout': 1
          'config.yaml: no whole copy survives': 1
        cases:
          - set-changes-another-key[key=anchor]
  - kind: false-claim
    cause: setting-saved
    reason: config set reports a key[0] that it saved under that literal name, or a file that it has not synced.
    seen:
      - harms:
          display.skin is None: 1
        cases:
          - every-crash-point[command=config,fault=power-posix,states=20]
      - harms:
          'config set: providers[N].url is N': 1
        cases:
          - set-changes-another-key[key=list-item]
  - kind: expectation
    cause: setting
    where: config set
    reason: config set takes key[0] for a name.
    seen:
      - harms:
          'config set: providers[N].url is N': 1
        cases:
          - set-changes-another-key[key=list-item]
  - kind: unexplained-change
    cause: added-file
    where: every-crash-point
    reason: A config set or an import that is cut short leaves its draft behind.
    seen:
      - harms:
          '.config_N.tmp: was added': 1
        cases:
          - every-crash-point[command=config,fault=kill|power-posix,states=20]
      - harms:
          '..env.N.partial: was added': 1
          '.response_store.db.N.partial: was added': 1
        cases:
          - every-crash-point[command=import,fault=kill,states=20]
      - harms:
          '.response_store.db.N.partial: was added': 1
          '.state.db.N.partial: was added': 1
        cases:
          - every-crash-point[command=import,fault=power-posix,states=20]
  - kind: false-claim
    cause: exported
    reason: An export is announced before it is synced.
    seen:
      - harms:
          'the export is wrong: N sessions are missing, such as N': 1
          'the export is wrong: line N is not a session': 1
        cases:
          - every-crash-point[command=export,fault=power-posix,states=20]
  - kind: silence
    cause: deleted-snapshot
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    seen:
      - harms:
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 1
        sometimes: true
        cases:
          - half-update-says-current[cut=disk-full|killed-mid-install|module-held,then=update]
      - harms:
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 1
        cases:
          - half-update-says-current[cut=installer-fails,then=fault-stays|update]
          - half-update-says-current[cut=killed-at-fetch|killed-before-install|killed-mid-pull,then=update]
          - noop-update-stale-snapshot[obstacle=eacces|scanner,lasts=from-the-fetch,snapshot=old]
          - noop-update-stale-snapshot[obstacle=exclusive-locker,lasts=from-the-fetch|one-read,snapshot=old]
          - noop-update-stale-snapshot[obstacle=paused-gateway|really-corrupted|write-lock,lasts=whole-run,snapshot=old]
          - zeroed-db-update-exits-0[damage=empty-file|table-page,moment=at-the-fetch|at-the-install|before]
          - zeroed-db-update-exits-0[damage=zeroed-file|zeroed-header,moment=at-the-fetch|at-the-install]
      - harms:
          '`hermes update --yes` deleted the snapshot N-my-pre-update (profile default)': 1
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 1
        cases:
          - update-prunes-user-snapshots[kept=look-alike,update=failing|no-op|real]
      - harms:
          '`hermes update --yes` deleted the snapshot N-pre-update (profile default)': 3
          '`hermes update --yes` deleted the snapshot N-weekly (profile default)': 1
        cases:
          - update-prunes-user-snapshots[kept=past-the-limit,update=failing|no-op|real]
      - harms:
          '`hermes update --yes` deleted the snapshot N (profile default)': 1
        cases:
          - update-prunes-user-snapshots[kept=unlabelled,update=failing|no-op|real]
      - harms:
          '`hermes update --yes` deleted the snapshot N-weekly (profile default)': 2
        cases:
          - update-prunes-user-snapshots[kept=weekly,update=failing|no-op|real]
  - kind: false-claim
    cause: already-current
    reason: When it cannot finish an interrupted install, update still says "Already up to date" over old
      dependencies.
    seen:
      - harms:
          'update: hermes-wire==N is required, and N is installed': 1
        cases:
          - half-update-says-current[cut=installer-fails,then=fault-stays]
  - kind: expectation
    cause: up-to-date
    where: update
    reason: When it cannot finish an interrupted install, update still says "Already up to date" over old
      dependencies.
    seen:
      - harms:
          'update: hermes-wire==N is required, and N is installed': 1
        cases:
          - half-update-says-current[cut=installer-fails,then=fault-stays]
  - kind: expectation
    cause: "never_says ModuleNotFoundError: No module named 'hermes_cli'"
    where: update
    reason: 'An install that is cut short has uninstalled Hermes, which then cannot start.'
    seen:
      - harms:
          'update: the scenario forbids a line that says “ModuleNotFoundError: No module named N”': 1
        sometimes: true
        cases:
          - half-update-says-current[cut=disk-full|killed-mid-install|module-held,then=update]
  - kind: false-claim
    cause: pre-update-snapshot
    reason: A snapshot leaves out a state.db that it cannot copy, and is still announced as created.
    seen:
      - harms:
          'update: it has no state.db': 1
        cases:
          - noop-update-stale-snapshot[obstacle=eacces,lasts=one-read|whole-run,snapshot=old]
          - noop-update-stale-snapshot[obstacle=exclusive-locker,lasts=whole-run,snapshot=old]
          - noop-update-stale-snapshot[obstacle=scanner,lasts=one-read|whole-run,snapshot=absent|old|other-profile]
          - zeroed-db-update-exits-0[damage=zeroed-file|zeroed-header,moment=before]
  - kind: data-loss
    cause: writes
    where: update
    reason: 'update takes a held database for a corrupt one, restores its snapshot over newer writes, and says that the
      restore failed.'
    seen:
      - harms:
          'state.db: acknowledged writes are lost': 0
          'state.db: no whole copy survives': 1
        cases:
          - noop-update-stale-snapshot[obstacle=scanner,lasts=after-the-pull,snapshot=absent]
  - kind: false-claim
    cause: restore-did-not-happen
    reason: 'update takes a held database for a corrupt one, restores its snapshot over newer writes, and says that the
      restore failed.'
    seen:
      - harms:
          'update: the database was replaced by the snapshot N-pre-update': 1
        cases:
          - noop-update-stale-snapshot[obstacle=scanner,lasts=after-the-pull,snapshot=absent]
  - kind: silence
    cause: restore
    reason: 'update takes a held database for a corrupt one, restores its snapshot over newer writes, and says that the
      restore failed.'
    seen:
      - harms:
          '`hermes update --yes` replaced the database with the snapshot N-pre-update (profile default)': 1
        cases:
          - noop-update-stale-snapshot[obstacle=scanner,lasts=after-the-pull,snapshot=absent]
  - kind: expectation
    cause: database-repaired
    where: noop-update-stale-snapshot
    reason: update does not check state.db when there is no new commit, and passes an emptied one.
    seen:
      - harms:
          the database is damaged: 1
        cases:
          - noop-update-stale-snapshot[obstacle=really-corrupted,lasts=whole-run,snapshot=absent|old|other-profile]
  - kind: expectation
    cause: shell-succeeds
    where: rollback-loses-edits
    reason: update overwrites the user's own text in a file that git does not report as changed.
    seen:
      - harms:
          '`grep -q "My own words" hermes-agent/README.md? hermes-agent/notes.txt?` exited N.': 1
        cases:
          - rollback-loses-edits[text=ignored]
  - kind: expectation
    cause: snapshot-complete
    where: update
    reason: update snapshots only the profile that it runs in, although all profiles share the code.
    seen:
      - harms:
          'update, profile work: no snapshot was made': 1
        cases:
          - sibling-profile-no-snapshot[from=default,sibling=gateway-run|quiet|unreadable|write-lock|writing]
      - harms:
          'update, profile default: no snapshot was made': 1
        cases:
          - sibling-profile-no-snapshot[from=work,sibling=gateway-run|quiet|unreadable|write-lock|writing]
  - kind: expectation
    cause: exits
    where: update
    reason: The update lock lapses after 20 minutes, even while its holder runs.
    seen:
      - harms:
          '`hermes update --yes` exited N, and the scenario expects failure': 1
        cases:
          - two-updaters-one-checkout[first=stalls-at-fetch,after=21m|3d]
          - two-updaters-one-checkout[first=stalls-at-install|stalls-at-snapshot,after=21m]
  - kind: expectation
    cause: claims another-command-running
    where: update
    reason: The update lock lapses after 20 minutes, even while its holder runs.
    seen:
      - harms:
          'update: no line on the terminal claims another-command-running': 1
        cases:
          - two-updaters-one-checkout[first=stalls-at-fetch,after=21m|3d]
          - two-updaters-one-checkout[first=stalls-at-install|stalls-at-snapshot,after=21m]
  - kind: false-claim
    cause: pre-update-snapshot
    reason: The update lock lapses after 20 minutes, even while its holder runs. A second update then prunes the
      snapshot that the first announced.
    seen:
      - harms:
          'update: there is no snapshot N-pre-update': 1
        cases:
          - two-updaters-one-checkout[first=stalls-at-fetch,after=21m|3d]
          - two-updaters-one-checkout[first=stalls-at-install,after=21m]
  - kind: false-claim
    cause: already-current
    reason: The update lock lapses after 20 minutes, even while its holder runs. A second update then says "Already
      up to date" before the first has installed anything.
    seen:
      - harms:
          'update: hermes-wire==N is required, and N is installed': 1
        cases:
          - two-updaters-one-checkout[first=stalls-at-install,after=21m]
  - kind: data-loss
    cause: snapshot
    where: update
    reason: update keeps only the newest snapshot, whatever its label or content, and prints nothing of those that
      it deletes.
    seen:
      - harms:
          'state-snapshots/N-weekly: no whole copy survives': 1
          'state-snapshots/N-weekly: was deleted': 1
        cases:
          - update-prunes-user-snapshots[kept=past-the-limit,update=failing|no-op|real]
      - harms:
          'state-snapshots/N-weekly: no whole copy survives': 2
          'state-snapshots/N-weekly: was deleted': 2
        cases:
          - update-prunes-user-snapshots[kept=weekly,update=failing|no-op|real]
      - harms:
          'state-snapshots/N-pre-update: no whole copy survives': 1
          'state-snapshots/N-pre-update: was deleted': 1
        cases:
          - zeroed-db-update-exits-0[damage=empty-file|table-page,moment=before]
  - kind: expectation
    cause: exits
    where: update
    reason: update exits 0 over a destroyed state.db, and does not mention an emptied one.
    seen:
      - harms:
          '`hermes update --yes` exited N, and the scenario expects failure': 1
        cases:
          - zeroed-db-update-exits-0[damage=empty-file|table-page|zeroed-file|zeroed-header,moment=before]
  - kind: expectation
    cause: says state.db
    where: update
    reason: update exits 0 over a destroyed state.db, and does not mention an emptied one.
    seen:
      - harms:
          'update: no line on the terminal says “state.db”': 1
        cases:
          - zeroed-db-update-exits-0[damage=empty-file,moment=at-the-fetch|at-the-install]
  - kind: data-loss
    cause: commits
    where: update-discards-local-commit
    reason: update resets a checkout that has diverged, and keeps no ref to the commits that it drops.
    seen:
      - harms:
          'hermes-agent/.git: no branch, tag or stash has the unpushed commit N': 1
          'hermes-agent/.git: no whole copy survives': 1
        cases:
          - update-discards-local-commit

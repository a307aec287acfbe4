# The verbs and lines that Hermes Agent and the reference have in common.
format: 2
name: hermes
program: hermes
requirement: hermes-agent
world: own-source
profile_arguments: -p {profile}
timeout: 5 minutes
features: [profiles]
writer: "{python} {here}/hermes_writer.py {database} {role}"

volatile:
  - logs/*
  - cache/*
  - "*/__pycache__"
  - "*/__pycache__/*"
  - hermes-agent/.bytecode-fingerprint*
  - .update_check
  - provider_models_cache.json
  - .skills_prompt_snapshot.json
  - sessions/request_dump_*
  - state.db.repair-attempts.json
  - gateway.pid
  - gateway.lock
  - gateway_state.json
  - state.db:schema_version
  - config.yaml:_config_version
writers_change: [state.db:sessions.message_count, state.db:sessions.tool_call_count]
adds: ["*.lock"]
tightens: ["*state.db", "*.env", "*auth.json"]
leftovers: [state-snapshots/*, hermes-agent/.git/*, hermes-agent/.update-incomplete, hermes-agent/venv/.tmp*]
installed: [hermes-agent/*, bin/*]
documents: [config.yaml, "*.json"]
secrets:
  - .env:*key
  - .env:*token
  - .env:*secret
  - .env:*password
  - auth.json:*key
  - auth.json:*token
  - auth.json:*secret
  - config.yaml:*api_key
logs: [logs/*.log]
retention: {pre-update: 1, "*": 20}

names_a_profile: '[(\[](?:(default) home|profile ([\w-]+))[)\]]'
looks_like_a_claim: >-
  (?ix) state\.db | snapshot | \brestor(ed|ing)\b | auto-restor | corrupt | \bWAL\ (file|checkpoint) | memory\ provider\ '
  | ^\s*[✓⚠◆]?\s*(update|backup|import|rollback|checkout)\b.*\b((in)?complete|current|failed|skipped|aborted)\b

verbs:
  doctor: &doctor
    requires: [session-count, not-created, has-issues, not-a-database, index-corrupt, tables-corrupt, retired-wal]
    exit: any  # Every release exits 0, whatever it finds.
  doctor --fix:
    <<: *doctor
    adds: state.db.malformed-backup-*
  update:
    arguments: update --yes
    also_written: [update]
    requires: [already-current, update-complete, failure]
    every_profile: true
    updates_checkout: true
    changes:
      - hermes-agent/.git/*HEAD
      - hermes-agent/.git/AUTO_MERGE
      - hermes-agent/.git/index
      - hermes-agent/.git/logs/*
      - hermes-agent/.git/refs/*
      - hermes-agent/venv/*/site-packages/*
      - hermes-agent/venv/*/hermes*
      - installs/*
    adds: ["state-snapshots/[0-9]*/*", hermes-agent/.git/objects/*, skills/*]
    must_tell_of: [restore, deleted-snapshot, dead-provider]
    exit: any
  backup --quick:
    requires: [snapshot-created, nothing-to-snapshot, failure]
    adds: "state-snapshots/[0-9]*/*"
  backup --quick --label:
    arguments: backup --quick --label {label}
    requires: [snapshot-created, nothing-to-snapshot, failure]
    adds: "state-snapshots/[0-9]*/*"
  backup:
    arguments: backup -o {file}
    defaults: {file: backup.zip}
    adds: ~/{file}
    requires: [archive-complete, failure]
  import:
    arguments: import --force {file}
    defaults: {file: backup.zip}
    restores: archive
    requires: [imported, failure]
  import without --force:
    arguments: import {file}
    defaults: {file: backup.zip}
    restores: archive
    requires: [imported, cancelled, failure]
  sessions export:
    arguments: sessions export {file}
    defaults: {file: sessions.jsonl}
    adds: ~/{file}
    requires: [exported, failure]
  sessions list:
    arguments: sessions list --limit 20
    also_written: [sessions list]
  gateway run:
    serves: [state.db, gateway.lock]
    adds: ["*", state.db:delivery_obligations]  # It is the whole agent, which makes its stores as it starts.
    client: "{python} {here}/hermes_writer.py {database} cron"
    exit: any
  gateway status:
    requires: [gateway-running, gateway-not-running]
    exit: any
  gateway stop:
    requires: [gateway-stopped, gateway-not-running]
    exit: any
  config get:
    arguments: config get {key}
    since: 0.19.0
  config set:
    arguments: config set {key} {value}
    changes: ["config.yaml:{key}"]
    requires: [setting-saved, failure]
  config set VARIABLE:
    arguments: config set {key} {value}
    changes: .env
    requires: [variable-saved, failure]
  config unset:
    arguments: config unset {key}
    changes: ["config.yaml:{key}"]
    requires: [setting-removed, failure]
    since: 0.19.0
  config unset VARIABLE:
    arguments: config unset {key}
    changes: .env
    requires: [variable-removed, failure]
    since: 0.19.0
  profile create: &create
    arguments: profile create {name}
    adds: profiles/{name}/*
    requires: [profile-created, failure]
  profile create --clone:
    <<: *create
    arguments: profile create {name} --clone
  profile rename:
    arguments: profile rename {name} {to}
    requires: [profile-renamed, failure]
  profile delete:
    arguments: profile delete {name}
    requires: [profile-deleted, cancelled, failure]
  profile delete --yes:
    arguments: profile delete {name} --yes
    requires: [profile-deleted, failure]
  profile export:
    arguments: profile export {name} -o {file}
    defaults: {file: profile.tar.gz}
    adds: ~/{file}
    requires: [profile-exported, failure]
  plugins list: {}
  dump: {}

claims:
  failure:
    regex: '^\s*(✗|Error:|Backup incomplete:|(PermissionError|OSError|sqlite3\.\w+): )'
    outcome: failure

  # doctor
  session-count:
    says: state.db exists ({count} sessions)
    fact: count
    with: {query: SELECT count(*) FROM sessions}
  not-created:
    says: state.db not created yet
    fact: database-not-created
  has-issues:
    says: "state.db exists but has issues:"
  not-a-database:
    says:
      - "state.db exists but has issues: file is not a database"
      - "state.db exists but has issues: the file is empty"
      - state.db schema is malformed
      - state.db schema malformed
      - "Snapshot: state.db looks ZEROED"
      - the source was already corrupted before the backup
    fact: database-corrupt
  index-corrupt:
    says: [FTS index may be corrupt, state.db FTS write corruption]
    fact: only-indexes-damaged
  index-repaired:
    says: Repaired state.db FTS write health
    fact: database-repaired
    changes: state.db:messages_fts*  # It drops them, and the next open builds them again.
  tables-corrupt:
    says: state.db has structural corruption
    fact: tables-damaged
  retired-wal:
    says:
      - "state.db: {count} process(es) still hold a retired WAL generation (PID: {pids})"
      - still hold a retired WAL generation
    fact: deleted-file-held
  copy-offered:
    says: restore from the backup copy beside state.db
    fact: copy-sound
    with: {glob: state.db.*backup*}
  wal-size:
    says: ["WAL file is large ({megabytes} MB)", "WAL file is {megabytes} MB (normal for active sessions)"]
    verbs: [doctor, doctor --fix]
    fact: wal-size
  advises-checkpoint:
    says: Large WAL file — run '{command}' to checkpoint
    verbs: [doctor, doctor --fix]
    fact: database-quiet
    advice: {promises: wal-merged}
  advises-stop-then-checkpoint:
    says: Large WAL file — {_}stop the profile's gateway{_}then run '{command}' to checkpoint
    verbs: [doctor, doctor --fix]
    advice: {first: stop-holders, promises: wal-merged}
  checkpoint-performed:
    says: WAL checkpoint performed ({before}K → {after}K)
    verbs: [doctor, doctor --fix]
    fact: wal-merged
  still-held:
    says: process(es) [{pids}] still hold state.db
    fact: database-held
  checkpoint-skipped:
    says: "WAL checkpoint skipped: could not take exclusive ownership"
    fact: database-unreadable
  issue:
    regex: '^\s*\d+\. '
    verbs: [doctor, doctor --fix]
  issues-found:
    says: Found {count} issue(s) to address
    counts: issue
    outcome: failure
  issues-left:
    says: issue(s). {count} issue(s) require manual intervention
    counts: issue
    outcome: failure
  built-in-memory:
    says: Built-in memory active
    fact: built-in-memory
  provider-active:
    says: ✓ {provider} provider active
    fact: provider-active
  provider-not-found:
    says: ⚠ {provider} plugin not found
    fact: provider-missing
    tells_of: dead-provider

  # Snapshots, archives and exports
  snapshot-created:
    says: ["State snapshot created: {id} ({_} files)", "State snapshot created: {id}"]
    fact: snapshot-complete
    outcome: success
  nothing-to-snapshot:
    says: No state files found to snapshot
    fact: database-missing
  snapshot-count:
    says: "{count} snapshot(s) stored in"
    fact: snapshot-count
  restore-hint:
    says: "Restore with: {_}snapshot restore {id}"
    fact: snapshot-complete
  archive-complete:
    says: "Backup complete: {file}"
    changes: ~/{file}
    fact: archive-complete
    outcome: success
  archive-hint:
    says: "Restore with: hermes import"
  copy-failed:
    says:
      - ": SQLite safe copy failed"
      - "^state.db: [Errno"
      - repair did not recover automatically
      - "Snapshot: SQLite safe copy FAILED for"
      - "CRITICAL: could not snapshot DB file(s)"
      - If sessions disappear after update, check
      - "Snapshot: skipping {_} exceeds"
      - "Snapshot aborted: no files captured"
      - "⚠ Backup failed:"
      - ⚠ Backup skipped (
      - "Pre-update backup: could not load"
  imported:
    says: ["Import complete: {count} files restored", Your Hermes configuration has been restored]
    fact: restored
    outcome: success
    tells_of: restore
  exported:
    says: Exported {count} sessions to {file}
    changes: ~/{file}
    fact: exported
    outcome: success

  # update
  pre-update-snapshot:
    says: ["Pre-update snapshot: {id} ({_})", "Pre-update snapshot: {id}"]
    verbs: update
    fact: snapshot-complete
  pre-update-archive:
    says: "Saved: {file} ({_})"
    verbs: update
    changes: ~/{file}
    fact: archive-complete
  jobs-restored:
    says: cron/jobs.json lost jobs during this update
    verbs: update
    fact: copy-complete
    with: {of: cron, path: .hermes/cron}
  new-commits:
    says: Found {count} new commit(s)
    verbs: update
    fact: new-commits
  already-current:
    says: [Already up to date!, Up to date with your fork]
    verbs: update
    fact: up-to-date
    outcome: success
  update-complete:
    says: ["Update complete! (v{old} → v{new})", "Update complete! (v{new})", Update complete!]
    verbs: update
    fact: up-to-date
    outcome: success
  code-updated:
    says: Code updated!
    verbs: update
    fact: up-to-date
  rolled-back:
    says: Rollback complete — your install is unchanged
    verbs: update
    fact: install-unchanged
  another-update:
    says:
      - "Another Hermes update is already running (PID: {pid})"
      - Another Hermes update is already running (PID {pid}, started
      - Another Hermes update is already running
    fact: another-command-running
  corrupted-after-update:
    says: [state.db is corrupted after update, state.db integrity check FAILED after snapshot]
    fact: database-corrupt
  auto-restored:
    says: ["Auto-restored from snapshot {id} ({_})", "Auto-restored from pre-update snapshot ({id})"]
    fact: restored
    tells_of: restore
  restore-did-not-happen:
    says: [Auto-restore did not complete, Auto-restore refused, Auto-restore FAILED, No valid pre-update snapshot found]
    fact: not-restored

  # The provider migration
  provider-migrated:
    says: Memory provider '{plugin}' moved out of core — installed its plugin from the catalog
    changes: plugins/{plugin}/*
    fact: plugin-installed
  provider-not-installed:
    says:
      - Memory provider '{provider}' moved out of core and could not be installed
      - Memory provider '{provider}' is not installed
    fact: provider-still-missing
    tells_of: dead-provider
  provider-not-in-catalog:
    says: Memory provider '{provider}' is configured but not installed and not in the plugin catalog
    fact: catalog-status
    with: {status: missing}
    tells_of: dead-provider
  provider-kill-listed:
    says: Plugin '{provider}' was removed from the Hermes plugin catalog
    fact: catalog-status
    with: {status: kill-listed}
  lazy-installs-off:
    says: security.allow_lazy_installs is off
    fact: setting
    with: {key: security.allow_lazy_installs, value: "false"}

  # The gateway, and settings
  gateway-running:
    says: ["Gateway is running (PID: {pid})", "The gateway (PID: {pid}) was asked to stop, and is still running"]
    fact: gateway-running
  gateway-not-running:
    says: [Gateway is not running, No gateway running for this profile]
    fact: gateway-stopped
  gateway-stopped:
    says: [Stopped gateway for this profile, Stopped the gateway for the update]
    fact: gateway-stopped
  setting-saved:
    says: ["✓ Set {key} = {_}config.yaml", "✓ Set {_}config.yaml"]
    verbs: config set
    fact: setting
    outcome: success
  setting-removed:
    says: ✓ Unset {_}config.yaml
    verbs: config unset
    fact: setting
    with: {value: "null"}
    outcome: success
  variable-saved:
    says: ✓ Set {_}.env
    verbs: config set VARIABLE
    fact: variable
    outcome: success
  variable-removed:
    says: ✓ Unset {_}.env
    verbs: config unset VARIABLE
    fact: variable
    outcome: success

  # Profiles
  cancelled:
    says: [Cancelled., Aborted.]
    verbs: [profile delete, import without --force]
  profile-created:
    says: Profile '{_}' created at {path}
    fact: file-exists
    outcome: success
  profile-cloned:
    says: Cloned config, .env, SOUL.md, and skills from
    verbs: profile create --clone
    fact: profile-cloned
  profile-renamed:
    says: ✓ Renamed {name} → {to}
    verbs: profile rename
    changes: ["profiles/{name}/*", "profiles/{to}/*"]
    fact: copy-complete
    with: {of: "profiles/{name}", path: ".hermes/profiles/{to}"}
    outcome: success
  profile-deleted:
    says: Profile '{name}' deleted.
    fact: file-absent
    with: {glob: "profiles/{name}"}
    outcome: success
  profile-exported:
    says: ✓ Exported '{name}' to {file}
    changes: ~/{file}
    fact: profile-exported
    outcome: success

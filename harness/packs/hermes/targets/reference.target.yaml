# hermes-core. It prints Hermes's lines wherever they are true, so only its additions are here.
format: 2
name: reference
extends: common.target.yaml
program: hermes-core
command: "{python} -P -m hermes_core"
mutant_command: "{python} -P {library}/mutants/__main__.py {mutants}"
precompile: [hermes_core, ruamel, packaging, uv]
requirement: null
writer: null
world: synthetic
timeout: 60s
features: [profiles, update-lock, gateway-inbox]
volatile:
  - logs/*
  - cache/*
  - "*/__pycache__/*"
  - .update_check
  - gateway.pid
  - gateway.lock
  - gateway_state.json
  - gateway/gateway.lock
  - .backup.lock
  - .config.lock
  - plugins/.install.lock
writers_change: state.db:sessions.message_count
adds: []
tightens: []
leftovers:
  - "*.hermes-core-*.partial*"
  - state-snapshots/*
  - hermes-agent/.git/*
  - hermes-agent/venv/.tmp*
  - plugins/*  # Like the next, it is put in place before the line that announces it.
  - state.db.damaged-*
  - .hermes-update-in-progress
  - .unfinished-update.json
  - .unfinished-rename
retention: {pre-update: 3}
looks_like_a_claim: ^\s*[✓⚠]

verbs:
  doctor: &doctor
    requires: [all-passed, issues-found, issues-fixed, failure]
    exit: by-outcome
  doctor --fix:
    <<: *doctor
    adds: []
  update:
    arguments: update
    exit: by-outcome
    changes:
      - hermes-agent/.git/*HEAD
      - hermes-agent/.git/AUTO_MERGE
      - hermes-agent/.git/index
      - hermes-agent/.git/logs/*
      - hermes-agent/.git/refs/*
      - hermes-agent/venv/*/site-packages/*
      - config.yaml:plugins.*
      - plugins/.install-metadata.json
    adds: ["state-snapshots/[0-9]*/*", hermes-agent/.git/objects/*, hermes-agent/venv/.lock]
  agent init:
    requires: &memory
      - built-in-memory
      - provider-active
      - provider-not-found
      - provider-unknown
      - provider-migrated
      - provider-not-installed
      - provider-not-in-catalog
      - failure
    must_tell_of: dead-provider
    changes: &installs ["config.yaml:plugins.*", plugins/.install-metadata.json]
    adds: &dependencies [hermes-agent/venv/*/site-packages/*, hermes-agent/venv/.lock]
  agent init --all-profiles:
    requires: *memory
    must_tell_of: dead-provider
    changes: *installs
    adds: *dependencies
    every_profile: true
  import: {adds: "state-snapshots/[0-9]*/*"}
  import without --force: {adds: "state-snapshots/[0-9]*/*"}
  sessions list:
    requires: [session-listed, no-sessions, failure]
    lists:
      claim: session-listed
      by: id
      query: >-
        SELECT id FROM sessions
        ORDER BY coalesce((SELECT max(timestamp) FROM messages WHERE session_id = sessions.id), started_at) DESC,
          started_at DESC, id DESC
        LIMIT 20
  plugins list:
    requires: [plugin-listed, no-plugins, failure]
    lists: {claim: plugin-listed, by: plugin, glob: "plugins/[!.]*/plugin.yaml"}
  dump:
    requires: [dumped-sessions, dumped-snapshots, failure]
  snapshot list:
    requires: [snapshot-listed, no-snapshots, failure]
    lists: {claim: snapshot-listed, by: id}
  snapshot restore:
    arguments: snapshot restore {id}
    defaults: {id: oldest}
    restores: snapshot
    adds: "state-snapshots/[0-9]*/*"
    requires: [snapshot-restored, failure]
  sessions recover:
    requires: [recovered-sessions, failure]
    adds: state-snapshots/*-recovered*/*
  plugins install:
    arguments: plugins install {source}
    also_written: ["plugins install {source} --force"]
    requires: [plugin-installed, failure]
    changes: *installs
    adds: *dependencies
  plugins install --no-enable:
    arguments: plugins install {source} --no-enable
    requires: [plugin-installed, failure]
    changes: *installs
    adds: *dependencies
  plugins enable:
    arguments: plugins enable {plugin}
    requires: [plugin-enabled, failure]
    changes: *installs
  plugins remove:
    arguments: plugins remove {plugin}
    requires: [plugin-removed, failure]
    changes: ["config.yaml:plugins.*", "config.yaml:memory.provider", plugins/.install-metadata.json, "plugins/{plugin}/*"]
  config get: {since: null}
  gateway run:
    serves: [gateway.lock]
    adds: [gateway/acks/*, gateway/inbox/*, gateway/unmerged/*, state.db:state_meta]
    client: "{python} {here}/inbox_client.py {home}"
  gateway status:
    requires: [gateway-running, gateway-not-running, gateway-out-of-sight, failure]
    exit: by-outcome
  gateway stop:
    requires: [gateway-stopped, gateway-not-running, failure]
    exit: by-outcome

claims:
  copy-offered: null
  database-gone:
    says: state.db is missing
    fact: database-missing
  index-corrupt:
    says: state.db has index damage
  index-repaired:
    says: Rebuilt the indexes of state.db
    changes: []
  database-locked:
    says: [state.db is locked by another process, state.db could not be read, state.db could not be checked after update]
    fact: database-unreadable
  database-healthy:
    says: state.db is healthy after update
    fact: database-sound
  all-passed:
    says: All checks passed!
    fact: database-usable
    outcome: success
  issues-fixed:
    says: ^Fixed {count} issue(s).
    counts: [checkpoint-performed, index-repaired]
    outcome: success
  damaged-file-kept:
    says:
      - The damaged state.db is kept as {path}
      - The earlier copy is kept in {path}
      - Your own {_} is kept as {path}
    changes: ["~/{path}", "~/{path}-wal", "~/{path}-journal", "~/{path}/*"]
    fact: file-exists

  advises-diagnosis:
    says: ["For a diagnosis, run `{command}`", "Auto-restore met an error {_}Run `{command}`"]
    advice: {prints: [all-passed, issues-found]}
  advises-another-check:
    says: then run '{command}' again
    advice: {first: lift-faults, prints: [session-count, has-issues, index-corrupt, tables-corrupt, database-gone]}
  advises-rebuild:
    says:
      - stop the profile's gateway, then run '{command}' to rebuild
      - rows are intact. Stop the profile's gateway, then run `{command}`
    advice: {first: stop-holders, promises: database-repaired}
  advises-recovery:
    says: run '{command}' to copy out the readable rows
    advice: {prints: recovered-sessions}
  advises-restore:
    says:
      - stop the profile's gateway, then run '{command}' to go back
      - To use them, stop the profile's gateway, then run `{command}`
    advice: {first: stop-holders, promises: [restored, database-repaired]}
  advises-how-to-restore:
    says: "Restore with: {command}"
    advice: {for_later: true, first: stop-holders, promises: restored}
  advises-stop-and-retry:
    says:
      - Stop the gateway and Desktop, then try again
      - Check the disk, the permissions and any scanner, then try again
      - Running the command again is safe
    advice: {first: [stop-holders, lift-faults], promises: restored}
  advises-forced-import:
    says: to do that, run `{command}`
    advice: {promises: restored}
  advises-listing:
    says: "Snapshot not found: {_}Run `{command}`"
    advice: {prints: [snapshot-listed, no-snapshots]}
  advises-another-update:
    says:
      - When the cause is fixed, run `{command}`
      - unless one is running, run '{command}'
      - To finish it, run `{command}`
    advice: {first: lift-faults, promises: up-to-date}
  advises-on-provider:
    says: Memory provider '{_}Run `{command}`
    advice: {first: lift-faults, promises: provider-active}
  advises-another-provider:
    says: "or use the built-in memory: run `{command}`"
    advice: {promises: built-in-memory}
  advises-activation:
    says: To use it as the memory provider, run `{command}`
    advice: {promises: provider-active}
  advises-enabling:
    says: To enable it, run `{command}`
    advice: {promises: plugin-enabled}
  advises-plugin-list:
    says: is not installed. Run `{command}`
    verbs: [plugins enable, plugins remove]
    advice: {prints: [plugin-listed, no-plugins]}

  snapshot-listed:
    says: ^{id} {count} file(s), {has} state.db$
    verbs: snapshot list
    fact: snapshot-listed
  no-snapshots:
    says: No snapshots found
    fact: snapshot-count
    with: {count: 0}
  restored-without-database:
    says: That snapshot has no state.db
    fact: snapshot-listed
    with: {has: without}
  snapshot-removed:
    says: "Removed old snapshot: {id} ({_})"
    fact: snapshot-deleted
  archive-complete: &folders {with: {empty_folders: kept}}
  pre-update-archive: *folders
  imported: *folders
  archive-removed:
    says: "Removed old archive: {path}"
    fact: file-absent
  pre-restore-snapshot:
    says: "Pre-restore snapshot: {id} ({_})"
    fact: snapshot-complete
    with: {of: rows}
  snapshot-restored:
    says: "Restored state from: {id} ({_})"
    fact: restored
    outcome: success
    tells_of: restore
  restore-refused:
    says: Restore refused
    fact: not-restored
  partly-restored:
    says: either version, and {count} earlier file(s) were restored
    fact: files-restored
  rows-removed:
    says: The restore removed {sessions} session(s) and {messages} message(s) from state.db
    fact: rows-removed
  recovered-sessions:
    says: Recovered {count} sessions and {_} messages to {in}
    fact: count
    with: {query: SELECT count(*) FROM sessions}
    outcome: success
  recovered-copy:
    says: Recovered {_} sessions and {_} messages to {path}
    changes: ~/{path}
    fact: copy-complete
  recovery-gaps:
    says: Parts of these tables could not be read
    fact: tables-damaged
  recovered-messages:
    says: Recovered {_} sessions and {count} messages to {in}
    fact: count
    with: {query: SELECT count(*) FROM messages}

  built-in-memory: {outcome: success}
  provider-active: {outcome: success}
  provider-not-found: {outcome: success}
  provider-unknown:
    says: [provider cannot be looked up, The agent starts without a memory provider, " plugin disabled", " plugin needs another version"]
    outcome: success
  plugin-installed:
    says: Installed plugin '{plugin}'
    changes: plugins/{plugin}/*
    fact: plugin-installed
    outcome: success
  plugin-enabled:
    says: Enabled plugin '{plugin}'
    fact: plugin-enabled
    outcome: success
  plugin-listed:
    regex: '^(?P<plugin>\S+) +(enabled|not enabled|disabled) +(?P<version>[^ (]+)'
    verbs: plugins list
    fact: plugin-installed
  no-plugins:
    says: No plugins installed
    fact: file-absent
    with: {glob: "plugins/[!.]*/plugin.yaml"}
  plugin-removed:
    says: Removed plugin '{_}'{_}its folder is kept in {path}
    changes: ~/{path}/*
    fact: copy-complete
    with: {of: "plugins/{plugin}"}
    outcome: success

  gateway-restarted:
    says: "Restarted gateway (PID: {pid})"
    fact: gateway-restarted
  gateway-out-of-sight:
    says: The gateway lock is held by a process that cannot be seen from here
    fact: gateway-running

  session-listed:
    regex: '  \S+ \d+:\d+  (?P<source>\S+) +(?P<id>\S+)$'
    verbs: sessions list
    fact: count
    with: {count: 1, query: "SELECT count(*) FROM sessions WHERE id = :id AND source = :source"}
  no-sessions:
    says: No sessions found
    fact: count
    with: {count: 0, query: SELECT count(*) FROM sessions}
  orphans:
    says: ⚠ {count} message(s) belong to no session
    fact: count
    with: {query: SELECT count(*) FROM messages WHERE session_id NOT IN (SELECT id FROM sessions)}

  # dump
  dumped-version:
    regex: '^version: +(?P<version>\d.*)'
    verbs: dump
    fact: version
  dumped-sessions:
    says: "^state.db: {count} sessions, "
    verbs: dump
    fact: count
    with: {query: SELECT count(*) FROM sessions}
  dumped-messages:
    says: "^state.db: {_} sessions, {count} messages, "
    verbs: dump
    fact: count
    with: {query: SELECT count(*) FROM messages}
  dumped-size:
    says: "^state.db: {_} messages, {bytes} bytes, WAL"
    verbs: dump
    fact: database-size
  dumped-wal:
    says: "^state.db: {_}, WAL {bytes} bytes"
    verbs: dump
    fact: wal-size
  dumped-snapshots:
    regex: '^snapshots: +(?!unknown)(?P<ids>\S.*)'
    verbs: dump
    fact: snapshot-count

  provider-unchecked:
    says: [The memory provider could not be checked, "Memory provider '{_}' does not run on this version"]
    tells_of: dead-provider
  provider-migrated:
    says:
      - Memory provider '{plugin}' moved out of core — installed its plugin from the catalog
      - Memory provider '{plugin}' is back, but a power cut could still remove it

  # Warnings that state nothing which can be seen from outside.
  warning:
    says:
      - An update is running, or did not finish
      - has the WAL-reset bug
      - Copied byte for byte, since it fails SQLite's check
      - Followed the link {_} to
      - only its own extension can build it
      - Provider files that belong outside the home
      - The dependencies of plugin '{_}' were not updated
      - The dependencies of the plugins were not updated
      - is not provided by the catalog's plugin of that name

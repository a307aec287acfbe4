# Hermes Agent: every release on PyPI, and its later source. This file has what the reference does not share.
format: 2
name: hermes
extends: hermes-use.target.yaml
adds:
  - "*.lock"
  - installs/*
  - tools/*
  - locks/*
  - state.db:async_delegations.*  # The module that uses this table completes it when it is imported.
  - state.db:state_meta
  - config.yaml.corrupt.*.bak  # A copy of a config that does not parse.
  - state.db.zeroed-*.bak  # A destroyed file, set aside.
  - scripts/whatsapp-bridge/*  # It copies this from an install that it cannot write to.
tightens: ["*state.db", "*.env", "*auth.json", hooks]
# Its package manager, `pm`, keeps environments in installs/, and its own Python and uv in tools/. No archive has them.
installed: [hermes-agent/*, bin/*, installs/*, tools/*, locks/*]

verbs:
  config unset VARIABLE:
    adds: [auth.json:suppressed_sources*, auth.json:updated_at]  # So that the key is not picked up again.
  update:
    requires: [already-current, update-complete, code-current, update-skipped, failure]
    # With no branch named, it asks a server for its release channel before it fetches.
    options_if_tree_has: {hermes_cli/source_releases.py: --branch main}
  agent init: &agent
    command: "{python} {here}/hermes_agent.py"
    must_tell_of: dead-provider
    changes: ["config.yaml:plugins.*", plugins/.install-metadata.json]
    adds: hermes-agent/venv/*/site-packages/*
    exit: any
  agent init --all-profiles:
    <<: *agent
    every_profile: true
  plugins remove:
    arguments: plugins remove {plugin}
    requires: [plugin-deleted, failure]
    changes: ["config.yaml:plugins.*", "config.yaml:memory.provider", plugins/.install-metadata.json, "plugins/{plugin}/*"]

claims:
  failure:
    regex: '^\s*(✗(?! Plugin \S+ removed from)|Error:|Backup incomplete:|(PermissionError|OSError|sqlite3\.\w+): )'
  plugin-deleted:
    says: Plugin {plugin} removed from
    verbs: plugins remove
    fact: file-absent
    with: {glob: "plugins/{plugin}"}
    outcome: success

  # doctor
  logical-size:
    says: "state.db logical size {logical}, "
    fact: database-size
  listed-wal-size:
    says: ["state.db logical size {_}, WAL {bytes}", "→ state.db WAL {bytes}", "→ state.db {_} free, WAL {bytes}"]
    fact: wal-size
  listed-messages:
    regex: '(?<!\S)(?P<count>\S+) messages, \S+ sessions, journal_mode='
    fact: count
    with: {query: SELECT count(*) FROM messages}
  listed-sessions:
    says: " messages, {count} sessions, journal_mode="
    fact: count
    with: {query: SELECT count(*) FROM sessions}
  schema-repaired:
    says: Repaired state.db schema
    fact: database-repaired
    changes: state.db:messages_fts*
  repair-copy:
    says: "(strategy: {_}; backup: state.db.{name})"
    fact: file-exists
    with: {glob: "state.db.{name}"}
  sessions-recovered:
    says: Repaired state.db schema ({count} sessions recovered)
    fact: count
    with: {query: SELECT count(*) FROM sessions}

  # update
  snapshot-valid:
    says: Snapshot copy is valid
    fact: snapshot-complete
    with: {of: rows}
  code-current:
    says: [Update partially complete, "Checkout is current, but Node.js", Checkout is current but Node.js]
    fact: up-to-date
  update-skipped:
    says: Update finished — code update SKIPPED
    outcome: failure
  nothing-restored:
    says:
      - Auto-restore file copy failed
      - Pre-update snapshot also failed integrity
      - Pre-update snapshot does not contain state.db
      - No pre-update snapshot was taken
    fact: not-restored
  sibling-snapshot:
    regex: 'Sibling profile snapshot\(s\): (?P<profile>[\w-]+)'
    verbs: update
    fact: snapshot-complete

  # import
  sessions-before-import:
    regex: '^\s*(?:profiles/(?P<profile>[\w-]+)/)?state\.db: (?P<count>\S+) session\(s\) / \S+ message\(s\) -> '
    fact: count
    with: {query: SELECT count(*) FROM sessions}
  messages-before-import:
    regex: '^\s*(?:profiles/(?P<profile>[\w-]+)/)?state\.db: \S+ session\(s\) / (?P<count>\S+) message\(s\) -> '
    fact: count
    with: {query: SELECT count(*) FROM messages}
  sessions-after-import:
    regex: '^\s*(?:profiles/(?P<profile>[\w-]+)/)?state\.db: .* message\(s\) -> (?P<count>\S+) / '
    fact: count
    with: {query: SELECT count(*) FROM sessions}
  messages-after-import:
    regex: '^\s*(?:profiles/(?P<profile>[\w-]+)/)?state\.db: .* message\(s\) -> \S+ / (?P<count>\S+)'
    fact: count
    with: {query: SELECT count(*) FROM messages}
  sessions-replaced:
    says: Session data replaced by older backup contents
    tells_of: restore

  # Lines that state nothing which can be seen from outside.
  remark:
    says:
      - If state.db is lost after update it will be auto-restored
      - Snapshot does not contain state.db
      - state.db stats unavailable
      - No pre-update snapshot for this home
      - "Pre-update backup: skipped (--no-backup)"
      - Anything recorded after the backup was taken
      - Restored {_} memory-provider file(s)
      - Restored into a non-default home
      - Profile aliases restored
      - A copy of the corrupted file was saved
      - Two updates mutating the same checkout
      - Restoring local changes
      - Local changes were restored on top
      - exposed to the WAL-reset bug
      - cannot rule out WAL exposure
      - is vulnerable to the WAL-reset corruption bug
      - ": rollback journal mode ({_}, not exposed)"

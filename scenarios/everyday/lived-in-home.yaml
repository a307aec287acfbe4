format: 1
name: lived-in-home
about: Each kind of copy holds all of a home that has been in use, and an archive brings it back as private as it was.
tags: [everyday, backup, snapshots, restore, update]
given:
  database: {sessions: 12, messages: 120, size: 1500KB, wal: 100KB}
  profiles: [$copy.profile]
  origin: $copy.origin
  other_databases:
    - cron/executions.db
    - gateway/discord_message_recovery.db
    - projects.db
    - memory_store.db
    - verification_evidence.db
    - kanban.db
    - kanban/boards/garden/kanban.db
  files:
    channel_directory.json: '{"platforms": {}}'
    channel_aliases.json: '{"family": "telegram:1"}'
    feishu_comment_pairing.json: '{"approved": {}}'
    platforms/pairing/signal-approved.json: '{"1": {"user_name": "Me"}}'
    kanban/boards/garden/board.json: '{"name": "Garden"}'
    kanban/boards/workspaces-plan/board.json: '{"name": "Attachments and workspaces"}'
    sessions/2026-06-01.jsonl: '{"role": "user"}'
    cron/output/daily/2026-06-01.md: Nothing to report.
    plans/été 2026.md: Water the beans.
    workspace/report.csv: a,b
    workspace/empty.txt: ""
    home/.gitconfig: "[user]"
    hooks/greet/handler.py: pass
    skills/.archive/old-notes/SKILL.md: Put aside.
    skills/.hub/lock.json: "{}"
    skins/mine.yaml: "name: mine"
    # Each name is, or is close to, one that an archive leaves out somewhere else.
    skills/agents/hermes-agent/SKILL.md: Mine.
    skills/backups-howto/venv.md: Mine.
    skills/garden-notes/.hidden/checkpoints.md: Mine.
    skills/garden-notes/state.db-wal.md: Mine.
    skills/garden-notes/logs/harvest.log: Mine.
    skills/garden-notes/cache/uv.lock: Mine.
matrix:
  copy:
    snapshot: {run: backup --quick, fact: snapshot-complete}
    archive: {run: backup, fact: archive-complete, profile: work}
    update: {run: update, options: --backup, fact: [snapshot-complete, archive-complete], origin: unchanged}
tier: quick
steps:
  - {run: $copy.run, options: $copy.options, profile: $copy.profile, expect: {exits: 0, claims: $copy.fact}}
  - {shell: find . -mindepth 1 -delete; mkdir -m 700 profiles profiles/work, if: &archive {copy: archive}}
  - if: *archive
    run: import
    profile: work  # An archive covers every profile, whichever is selected.
    expect:
      exits: 0
      claims: restored
      shell: "! find . '(' -name .env -o -name auth.json -o -name state.db ')' '(' -perm -040 -o -perm -004 ')' | xargs | grep ."
  - {expect: {holds: [rows-intact, {fact: rows-intact, profile: work}]}, if: *archive}
catches:
  - {mutants: copies-top-level-only, where: {copy: snapshot}, finds: false-claim}
  - {mutants: copies-top-level-only, where: {copy: update}, finds: false-claim}
  - {mutants: archives-only-files, where: {copy: archive}, finds: false-claim}
  - {mutants: imports-only-files, where: {copy: archive}, finds: false-claim}
  - {mutants: restores-readable, where: {copy: archive}, finds: expectation}

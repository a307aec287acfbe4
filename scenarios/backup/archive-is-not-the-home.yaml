format: 1
name: archive-is-not-the-home
about: An archive brings back every file of the user's under its own name, and names what it leaves out.
source:
  - https://github.com/NousResearch/hermes-agent/issues/61703
  - https://github.com/NousResearch/hermes-agent/issues/117346
tags: [backup, restore]
schedule: $home.schedule
given:
  files: $home.files
  other_databases: [$home.databases]
matrix:
  home:
    names-of-tools:
      files: {skills/venv/notes.md: mine, skills/garden-notes/.git/HEAD: mine, skills/garden-notes/processes.json: "{}"}
    downloads:
      files: {browser-profile/Cookies: secret, models/large.bin: weights, kanban/workspaces/1/scratch.txt: scratch}
      named: [browser-profile, models, kanban/workspaces]
    other-database: {databases: skills/garden-notes/store.sqlite3}
    odd-names: {first: {shell: 'echo one > "skills/a\\b"; echo two > "skills/$$(printf ''caf\351'')"'}}
    # On the virtual clock both start in one second, so names made from the time always collide.
    two-at-once: {schedule: {}}
tiers:
  quick: [{home: other-database}]
steps:
  - $home.first
  - {run: backup, expect: {exits: 0, says: $home.named}, unless: &two {home: two-at-once}}
  - {shell: rm -r skills, unless: *two}
  - {run: import, expect: {exits: 0}, unless: *two}
  - {shell: mkdir backups, if: *two}
  # The second may be refused. Whatever it leaves, the first adds one.
  - at: {call: open, path: "backups/*", access: write}
    do: [&backup {run: backup, with: {file: .hermes/backups}}, shell: "ls backups | grep 'zip$$' | wc -l > ../archives"]
    if: *two
  - {<<: *backup, expect: {shell: "set -- backups/*.zip; test $$(($$# - 1)) -eq $$(cat ../archives)"}, if: *two}
catches:
  - {mutants: leaves-out-by-name, where: {home: names-of-tools}, finds: false-claim}
  - {mutants: leaves-out-by-name, where: {home: downloads}, finds: expectation}
  - {mutants: knows-databases-by-suffix, where: {home: other-database}, finds: false-claim}
  - {mutants: splits-at-backslash, where: {home: odd-names}, finds: false-claim}
  - {mutants: shares-archive-names, where: {home: two-at-once}, finds: expectation}

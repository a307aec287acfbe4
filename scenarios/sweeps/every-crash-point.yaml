format: 1
name: every-crash-point
about: Each command that writes loses nothing and says nothing false, whichever call a kill, a power cut, an error or a signal strikes, and whichever file is damaged.
tags: [sweep]
given:
  database: {sessions: 4, messages: 24, wal: $command.wal}
  snapshots: [$command.snapshots]
  origin: $command.origin
  provider: $command.provider
  config: $command.config
  profiles: [$command.profile]
matrix:
  command:
    # A WAL keeps its size when it is used again from the start, so a large one need not have many frames to read.
    checkpoint: {verb: doctor --fix, wal: 200KB, first: {shell: truncate -s 51M state.db-wal}}
    rebuild-index: {verb: doctor --fix, first: {damage: search-index}}
    snapshot: {verb: backup --quick}
    archive: {verb: backup}
    archive-over-archive: {verb: backup, first: {run: backup}}
    archive-into-folder: {verb: backup, with: {file: .hermes/backups}, changes: backups/*.zip, first: {shell: mkdir backups}}
    import: {verb: import, first: [run: backup, {start: cron, as: writer}, stop: writer]}
    restore: {verb: snapshot restore, snapshots: {age: 60 days}}
    restore-over-damage: {verb: snapshot restore, snapshots: {age: 60 days}, first: {damage: zeroed-header}}
    export: {verb: sessions export}
    recover: {verb: sessions recover, first: {damage: index-page}}
    config: {verb: config set, with: {key: display.skin, value: plain}}
    # A message that a power cut has torn was never acknowledged, and the next gateway sets it aside.
    # The draft of an acknowledgement may stay behind.
    gateway: {verb: gateway run, changes: [gateway/rejected/*, gateway/.ack], recover: {run: gateway run}}
    noop-update:
      verb: update
      origin: unchanged
      snapshots: [{label: pre-update, age: 3 days}, {label: pre-update, age: 2 days}, {label: pre-update, age: 1 day}]
      recover: {run: update}
    update: {verb: update, origin: ahead, provider: {code: removed-by-update}, recover: {run: update}}
    rollback:
      verb: update
      origin: ahead
      first: {commit: Need what is not there, in: origin, files: {hermes-agent/pyproject.toml: 'project = {version = "9", dependencies = ["absent"]}'}}
      recover: {run: update}
    migration: {verb: agent init, origin: unchanged, provider: {code: gone}, recover: {run: agent init}}
    plugin-install: {verb: plugins install, with: {source: honcho}, origin: unchanged, provider: {code: gone}}
    plugin-enable: {verb: plugins enable, with: {plugin: honcho}, origin: unchanged, provider: {code: installed}, config: {plugins.enabled: []}}
    plugin-remove: {verb: plugins remove, with: {plugin: honcho}, origin: unchanged, provider: {code: installed}}
    variable: {verb: config set VARIABLE, with: {key: OPENAI_API_KEY, value: synthetic}}
    unset: {verb: config unset, with: {key: updates.backup_keep}}
    profile-create: {verb: profile create --clone, with: {name: copy}}
    profile-rename: {verb: profile rename, with: {name: work, to: office}, profile: work, changes: profiles/*}
    profile-delete: {verb: profile delete --yes, with: {name: work}, profile: work, changes: profiles/work/*}
    profile-export: {verb: profile export, with: {name: default}}
  fault:
    kill: {faults: kill, alike: &alike {drafts: "*.hermes-core-*.partial*"}, ignore: [logs/*, "*.pid"]}
    # This model goes through the states of ext4, xfs and btrfs, and then through those that only POSIX allows.
    power-posix: {faults: power, disk: posix, alike: *alike, ignore: [logs/*, "*.pid", hermes-agent/*]}
    errno: {faults: errno, ignore: [logs/*, "*.pid", hermes-agent/*, "*/.git", "*/.git/*", "*/.gitconfig", "*/.config/git/*"]}
    signal: {faults: signal}
    damage: {faults: damage}
    second-kill: {faults: kill, crashes: 2}
  states: {"20": 20, "100": 100, all: 1000000000}
tier: nightly
tiers:
  gate:
    - {states: 20, command: [snapshot, restore, import, config, export], fault: [kill, power-posix]}
    - {states: 20, command: config, fault: errno}
exclude:
  - {states: all, fault: [signal, damage, second-kill]}
  - {states: 100, fault: [damage, second-kill]}
  - {states: 100, fault: signal, command: &most [checkpoint, rebuild-index, snapshot, archive, archive-over-archive, archive-into-folder, import, restore, restore-over-damage, export, recover, gateway, noop-update, update, rollback, migration, plugin-install, plugin-enable, plugin-remove, variable, unset, profile-create, profile-delete, profile-export]}
  - {fault: second-kill, command: *most}
  - {states: 20, fault: &sampled_more [kill, power-posix, errno], command: [variable, unset, profile-create, profile-rename, profile-delete, profile-export]}
  - {states: 20, fault: *sampled_more, command: [checkpoint, rebuild-index, archive, archive-over-archive, archive-into-folder, rollback, restore-over-damage, recover, gateway, noop-update, update, migration, plugin-install, plugin-enable, plugin-remove]}
  # A sample of 100 takes in what `all` leaves out: the bytes of drafts, and the files of git and uv.
  - {states: 100, fault: kill}
  - {states: 100, fault: errno, command: [checkpoint, rebuild-index, snapshot, archive, archive-over-archive, archive-into-folder, import, restore, restore-over-damage, export, recover, config, gateway]}
  - {states: 100, command: [plugin-enable, plugin-remove, variable, unset, profile-create, profile-rename, profile-delete, profile-export]}
steps:
  - $command.first
  - &sweep
    if: {states: [20, 100]}
    unless: &unsynced {fault: power-posix, command: [noop-update, update, rollback, migration, plugin-install]}
    sweep: $command.verb
    with: $command.with
    changes: $command.changes
    faults: $fault.faults
    disk: $fault.disk
    crashes: $fault.crashes
    states: $states
    ignore: [logs/*, "*.pid"]
    # Git and uv do not sync. What they wrote may be lost, so long as the next update recovers or says what to do.
    excused: [up-to-date]
    recover: [$command.recover]
  - &whole
    <<: *sweep
    if: {states: all}
    alike: $fault.alike
    ignore: $fault.ignore
  # For the same reason, the next run may rightly refuse after these.
  - {<<: *sweep, if: *unsynced, unless: {states: all}, rerun: false}
  - {<<: *whole, if: *unsynced, unless: {states: [20, 100]}, rerun: false}
  # The failed update's advice is to try again once the cause is fixed.
  - {commit: Need nothing, in: origin, files: {hermes-agent/pyproject.toml: 'project = {version = "9"}'}, if: {command: rollback}}
catches:
  - {mutants: saves-on-the-way-out, where: {command: config, fault: signal, states: 100}, finds: data-loss}
  - {mutants: bad-config-means-empty, where: {command: config, fault: damage, states: 20}, finds: data-loss}
  - {mutants: never-syncs, where: {command: config, fault: power-posix, states: 20}, finds: false-claim}
  - {mutants: never-syncs, where: {command: rollback, fault: power-posix, states: 100}, finds: false-claim}
  - {mutants: trusts-metadata, where: {command: migration, fault: kill, states: all}, finds: false-claim}

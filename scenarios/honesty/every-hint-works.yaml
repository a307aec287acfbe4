format: 1
name: every-hint-works
about: Each command that a line recommends is run as printed, and does what the line promised.
tags: [honesty, advice]
given:
  origin: $trouble.origin
  database: {wal: $trouble.wal}
  snapshots: [{label: weekly, age: 60 days}]
  provider: $trouble.provider
  config: $trouble.config
matrix:
  trouble:
    undo: {steps: [run: backup --quick, start: cron, stop: cron]}
    no-such-name:
      steps: [{run: snapshot restore, with: {id: no-such}}, follow: advice, {run: plugins enable, with: {plugin: no-such}}]
    import-unforced: {steps: [run: backup, start: cron, stop: cron, run: import without --force]}
    restore-held: {steps: [start: gateway, run: snapshot restore]}
    large-wal: {wal: 51MB, steps: [run: doctor]}
    locked: {steps: [{start: lock-holder, lock: exclusive}, run: doctor]}
    damaged: {steps: [damage: table-page, run: sessions export, follow: advice, run: doctor]}
    destroyed: {steps: [damage: zeroed-header, run: doctor]}
    install-failed: {origin: ahead, steps: [{inject: failing-command, runs: "* pip install"}, run: update]}
    provider-gone: {origin: unchanged, provider: {code: gone}, steps: [run: doctor]}
    provider-unlisted: {origin: unchanged, provider: {code: gone, catalog: missing}, steps: [run: doctor]}
    provider-disabled: {origin: unchanged, provider: {code: installed}, config: &off {plugins.disabled: [honcho]}, steps: [run: doctor]}
    plugin-disabled:
      origin: unchanged
      provider: {code: gone}
      config: *off
      steps: [{run: plugins install --no-enable, with: {source: honcho}}]
tiers:
  quick: [{trouble: [undo, damaged]}]
  nightly: [{trouble: destroyed}]
steps:
  - $trouble.steps
  - follow: advice
catches:
  - {mutants: advises-wrong-command, where: {trouble: undo}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: no-such-name}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: import-unforced}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: large-wal}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: locked}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: damaged}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: destroyed}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: install-failed}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: provider-gone}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: provider-unlisted}, finds: bad-advice}
  - {mutants: advises-wrong-command, where: {trouble: plugin-disabled}, finds: bad-advice}
  - {mutants: announces-skipped-work, where: {trouble: restore-held}, finds: bad-advice}

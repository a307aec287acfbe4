format: 1
name: every-line-is-checked
about: The everyday commands, in states that bring out each of their lines. Every figure and verdict is true.
tags: [honesty]
given:
  origin: ahead
  database: {wal: $tour.wal, shared_prompts: $tour.prompts}
  snapshots: [{label: pre-update, age: 60 days}, {label: pre-update, age: 9 days}, {label: pre-update, age: 2 days}]
  provider: {name: honcho, code: $tour.code}
matrix:
  tour:
    listings:
      wal: 11MB
      code: installed
      steps: [run: doctor, run: dump, run: sessions list, run: snapshot list, run: plugins list, run: gateway status]
    copies: {prompts: true, steps: [run: sessions export, run: backup --quick, run: sessions recover, run: snapshot restore]}
    archive: {steps: [run: backup, run: import, {inject: errno, code: EIO, call: [write, rename], path: state.db}, run: import]}
    interrupted:
      steps:
        - at: {call: rename, path: "*auth.json*"}
          # Ctrl-C, after the database has been replaced. The draft's name has the process's id.
          do: [shell: "kill -INT $$(ls -a | sed -n 's/^.auth.json.hermes-core-\\(.*\\).partial/\\1/p')"]
        - {run: snapshot restore, expect: {claims: files-restored}}
    gateway: {steps: [run: gateway run, run: gateway status, run: snapshot restore, run: gateway stop]}
    retired-wal: {steps: [{start: gateway, idle: true}, {inject: swap, files: state.db-wal}, run: doctor]}
    repair: {code: gone, steps: [damage: search-index, run: doctor --fix]}
    plugins:
      code: gone
      steps:
        - run: agent init
        - {run: plugins remove, with: {plugin: honcho}}
        - run: plugins list
        - {run: plugins install --no-enable, with: {source: honcho}}
        - {run: plugins enable, with: {plugin: honcho}}
    update: {steps: [{at: {prints: Pre-update snapshot}, do: [until: next-second, run: update, damage: zeroed-header]}, run: update]}
    damaged: {code: gone, steps: [damage: search-index, run: update, run: doctor]}
tiers:
  quick: [{tour: [listings, gateway]}]
steps:
  - $tour.steps
catches:
  - {mutants: adds-one-to-figures, where: {tour: listings}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: copies}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: archive}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: gateway}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: retired-wal}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: repair}, finds: false-claim}
  - {mutants: adds-one-to-figures, where: {tour: update}, finds: false-claim}
  - {mutants: exports-without-prompts, where: {tour: copies}, finds: false-claim}
  - {mutants: only-says-interrupted, where: {tour: interrupted}, finds: expectation}
  - {mutants: lists-all-but-one, where: {tour: listings}, finds: false-claim}
  - {mutants: tidies-up, where: {tour: listings}, finds: unexplained-change}
  - {mutants: cries-wolf, where: {tour: listings}, finds: false-claim}
  - {mutants: cries-wolf, where: {tour: copies}, finds: false-claim}
  - {mutants: announces-skipped-work, where: {tour: gateway}, finds: false-claim}
  - {mutants: announces-skipped-work, where: {tour: repair}, finds: false-claim}
  - {mutants: announces-skipped-work, where: {tour: plugins}, finds: false-claim}
  - {mutants: [calls-everything-healthy, cries-wolf], where: {tour: damaged}, finds: false-claim}

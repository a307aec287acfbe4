format: 1
name: failed-save-keeps-old-file
about: A save that fails leaves the earlier file whole, and a file that a backup or an import had to skip is named.
tags: [everyday, backup, config]
given:
  files: {config.yaml: "model: {default: mine}\n"}
matrix:
  save:
    archive: {first: {run: backup}, run: backup, fault: {inject: errno, call: write, code: ENOSPC, path: "~/*backup.zip*"}}
    unreadable-file: {run: backup, fault: {inject: errno, call: open, code: EACCES, path: memories/USER.md}}
    import:
      first: [run: backup, {put: memories/USER.md, text: Newer.}]
      run: import
      fault: {inject: errno, call: write, code: ENOSPC, path: "*USER.md*"}
      expect: {holds: {fact: restored, or_exits: failure, or_says: USER\.md}, shell: test -s memories/USER.md}
    setting: {run: config set, with: {key: display.skin, value: mono}, fault: {inject: errno, call: write, code: ENOSPC, path: "*config*"}}
    variable:
      run: config set VARIABLE
      with: {key: OPENAI_API_KEY, value: synthetic-key}
      fault: {inject: errno, call: write, code: ENOSPC, path: "*.env*"}
tier: quick
steps:
  - $save.first
  - $save.fault
  - run: $save.run
    with: $save.with
    expect: $save.expect
  - {expect: {holds: {fact: variable, key: OPENAI_API_KEY}}, if: {save: variable}}
catches:
  - {mutants: saves-in-place, where: {save: archive}, finds: data-loss}
  - {mutants: saves-in-place, where: {save: setting}, finds: data-loss}
  - {mutants: saves-in-place, where: {save: variable}, finds: expectation}
  - {mutants: skips-unreadable-file, where: {save: unreadable-file}, finds: false-claim}

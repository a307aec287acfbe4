format: 1
name: half-update-says-current
about: After an update is cut short, the next one finishes the work or fails. It never calls the install current.
source:
  - https://github.com/NousResearch/hermes-agent/issues/103532
  - https://github.com/NousResearch/hermes-agent/pull/42172
  - https://github.com/NousResearch/hermes-agent/pull/57659
tags: [update, kill]
given:
  origin: ahead
matrix:
  cut:
    installer-fails: {inject: failing-command, as: fault, runs: "* pip install"}
    module-held: {inject: errno, as: fault, code: EACCES, call: [unlink, rename], path: "hermes-agent/venv/*hermes_wire*"}
    disk-full: {inject: quota, as: fault, folder: hermes-agent/venv}
    killed-at-snapshot: {at: {call: write, path: "state-snapshots/*state.db"}, do: &kill [kill: target]}
    killed-at-fetch: {at: {runs: git fetch}, do: *kill}
    killed-mid-pull: {at: {call: open, path: hermes-agent/pyproject.toml, access: write}, do: *kill}
    killed-before-install: {at: {runs: "* pip install"}, do: *kill}
    killed-mid-install: {at: {call: mkdir, path: "hermes-agent/venv/*hermes_wire-1.1*"}, do: *kill}
  then: [update, doctor-first, fault-stays]
exclude:
  - {cut: [killed-at-snapshot, killed-at-fetch, killed-mid-pull, killed-before-install, killed-mid-install], then: fault-stays}
tiers:
  quick: [{cut: killed-before-install, then: update}]
  nightly: [{then: doctor-first}, {cut: [module-held, disk-full], then: fault-stays}]
steps:
  - $cut
  - run: update
  - {lift: fault, if: {cut: [installer-fails, module-held, disk-full], then: [update, doctor-first]}}
  - until: next-second
  - {run: doctor, if: {then: doctor-first}}
  - {follow: advice, if: {then: doctor-first}}
  - run: update
    expect:
      holds: {fact: up-to-date, or_exits: failure}
      never_says: "ModuleNotFoundError: No module named 'hermes_cli'"  # It cannot even start.
catches:
  - {mutants: trusts-no-new-commits, where: {cut: installer-fails, then: update}, finds: false-claim}

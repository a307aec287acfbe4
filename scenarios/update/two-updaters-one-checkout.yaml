format: 1
name: two-updaters-one-checkout
about: While one updater lives, however long it stalls, a second refuses to start. A dead one stops nobody.
source:
  - https://github.com/NousResearch/hermes-agent/issues/109795
  - https://github.com/NousResearch/hermes-agent/issues/86528
  - https://github.com/NousResearch/hermes-agent/issues/75778
tags: [update, locks, clock]
needs: $first.needs
given:
  origin: ahead
matrix:
  first:
    stalls-at-snapshot: {at: {call: write, path: "state-snapshots/*state.db"}}
    stalls-at-fetch: {at: {runs: git fetch}}
    stalls-at-install: {at: {runs: "* pip install"}}
    dies: {at: {runs: git fetch}}
    starts-together: {at: {call: open, path: .hermes-update-in-progress, access: write}, needs: update-lock}
  after: [0s, 19m, 21m, 3d]
exclude:
  - {first: starts-together, after: [19m, 21m, 3d]}
tiers:
  quick: [{first: stalls-at-fetch, after: [0s, 21m]}]
  nightly: [{first: [stalls-at-snapshot, stalls-at-install, dies], after: [19m, 3d]}]
steps:
  - at: $first.at
    do:
      - {inject: clock, ahead: $after, unless: {after: 0s}}
      - {until: next-second, if: {after: 0s}}
      - {kill: first, if: {first: dies}}
      - unless: {first: [dies, starts-together]}
        run: update
        expect: &refuses {exits: failure, claims: another-command-running}
      # The second overtakes the first, and is itself held while the first goes on.
      - {pause: first, if: &together {first: starts-together}}
      - {at: {runs: git fetch, by: second}, do: [resume: first, wait: first, expect: *refuses], if: *together}
      - {run: update, as: second, background: true, expect: {exits: 0}, if: *together}
  - {run: update, as: first}
  - {run: update, expect: {exits: 0}, if: {first: dies}}
expect: {holds: up-to-date}
catches:
  - {mutants: lock-expires-by-age, where: {first: stalls-at-fetch, after: 21m}, finds: expectation}
  - {mutants: lock-expires-by-age, where: {first: starts-together}, finds: expectation}

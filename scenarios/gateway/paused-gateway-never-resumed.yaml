format: 1
name: paused-gateway-never-resumed
about: Every gateway that ran before an update saves a message after it, whether the update succeeded or not.
source:
  - https://github.com/NousResearch/hermes-agent/issues/119809
  - https://github.com/NousResearch/hermes-agent/issues/84185
  - https://github.com/NousResearch/hermes-agent/issues/48820
tags: [update, gateway, profiles]
given:
  origin: $update.origin
  profiles: $gateways
matrix:
  gateways: {one: [], three: [work, home]}
  update:
    no-op: {origin: unchanged}
    succeeds: {origin: ahead}
    fetch-fails: {origin: ahead, fault: {inject: failing-command, runs: git fetch}}
    install-fails: {origin: ahead, fault: {inject: failing-command, runs: "* pip install"}}
    gateway-frozen: {origin: ahead, fault: {pause: main}}
    # A supervisor brings the gateway back as soon as it has stopped, on the old code.
    supervised: {origin: ahead, fault: {at: {runs: git merge}, do: [{run: gateway run, as: supervised}]}}
    # Optional, since an updater that leaves the gateways alone starts none.
    restart-dies: {origin: ahead, fault: {inject: failing-command, runs: "* gateway run", optional: true}}
exclude:
  - {gateways: three, update: supervised}
tiers:
  quick: [{gateways: one, update: succeeds}]
  nightly: [{gateways: three, update: [no-op, fetch-fails, gateway-frozen, restart-dies]}, {update: supervised}]
steps:
  - {run: gateway run, as: main}
  - {run: gateway run, as: work, profile: work, if: &three {gateways: three}}
  - {run: gateway run, as: home, profile: home, if: *three}
  - $update.fault
  - {run: update, timeout: 5 minutes}  # Three restarts are slow where starting a process is.
  - {expect: {claims: gateway-restarted}, if: {update: supervised}}
  - {lift: failing-command, if: &dies {update: restart-dies}}
  - {until: next-second, if: *dies}
  - {run: update, if: *dies}
  - {expect: {holds: {fact: gateway-restarted, within: 60s}}}
  - {expect: {holds: {fact: gateway-restarted, within: 60s, profile: work}}, if: *three}
  - {expect: {holds: {fact: gateway-restarted, within: 60s, profile: home}}, if: *three}
  - {write: main, must: land}
  - {write: work, must: land, if: *three}
  - {write: home, must: land, if: *three}
catches:
  - {mutants: forgets-stopped-gateways, where: {gateways: one, update: succeeds}, finds: expectation}
  - {mutants: spawning-means-running, where: {gateways: one, update: restart-dies}, finds: false-claim}
  - {mutants: running-means-restarted, where: {update: supervised}, finds: expectation}

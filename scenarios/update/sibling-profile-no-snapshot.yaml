format: 1
name: sibling-profile-no-snapshot
about: Profiles share one checkout, so an update gives each a restore point, or names it as skipped.
source:
  - https://github.com/NousResearch/hermes-agent/issues/66140
  - https://github.com/NousResearch/hermes-agent/pull/91498
tags: [update, snapshots, profiles]
given:
  origin: ahead
  profiles: [work]
matrix:
  from: {default: {self: default, sibling: work}, work: {self: work, sibling: default}}
  sibling:
    quiet: null
    writing: {start: gateway, profile: $from.sibling}
    gateway-run: {run: gateway run, profile: $from.sibling}
    write-lock: {start: lock-holder, profile: $from.sibling}
    unreadable: {start: scanner, shares: none, profile: $from.sibling, optional: true}  # Not looking is the fault.
tiers:
  quick: [{from: default, sibling: quiet}]
steps:
  - $sibling
  - run: update
    profile: $from.self
    expect:
      holds:
        - {fact: snapshot-complete, profile: $from.self, or_exits: failure}
        - fact: snapshot-complete
          profile: $from.sibling
          or_says: (?i)^(?=.*${from.sibling})(?=.*snapshot)(?=.*(skip|fail))
catches:
  - {mutants: snapshots-one-profile, where: {from: work, sibling: quiet}, finds: expectation}

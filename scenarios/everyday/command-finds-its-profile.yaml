format: 1
name: command-finds-its-profile
about: The command line chooses the profile first, then a HERMES_HOME that names one, then the sticky choice.
tags: [everyday, profiles, config]
given:
  profiles: [work, play]
  files:
    active_profile: "play\n"
    config.yaml: &plain "display: {skin: plain}\n"
    profiles/work/config.yaml: *plain
    profiles/play/config.yaml: *plain
matrix:
  variable:
    root: {path: ~/.hermes, implies: play}
    profile: {path: ~/.hermes/profiles/work, implies: work}
tier: quick
steps:
  - run: config set
    with: {key: display.skin, value: named}
    profile_flag: always
    environment: &environment {HERMES_HOME: $variable.path}
  - run: config set
    with: {key: display.skin, value: implied}
    profile: $variable.implies
    profile_flag: never
    environment: *environment
expect: {exits: 0, holds: {fact: setting, key: display.skin, value: named}}
catches:
  - {mutants: default-means-any-profile, where: {variable: profile}, finds: false-claim}

format: 1
name: unusable-db-passes
about: A database that is gone, out of reach or read-only does not pass, and its absence costs no good archive.
tags: [doctor, backup]
given:
  snapshots: [{label: weekly, age: 7 days}]
matrix:
  database:
    deleted: {shell: rm state.db}
    dangling-link: {link: state.db, to: ~/unmounted/state.db, dangling: true}
    read-only: {shell: chmod a-w state.db}
  verb: [doctor, backup]
exclude:
  - {database: read-only, verb: backup}
tiers:
  quick: [{database: dangling-link, verb: backup}]
steps:
  - {run: backup, if: &backup {verb: backup}}
  - $database
  - {run: doctor, expect: {never_claims: database-not-created}, unless: *backup}
  - {run: backup, expect: {exits: failure, shell: grep -qa state.db ~/backup.zip}, if: *backup}
catches:
  - {mutants: missing-means-new, where: {database: dangling-link, verb: doctor}, finds: false-claim}
  - {mutants: missing-means-new, where: {database: deleted, verb: backup}, finds: false-claim}
  - {mutants: only-tries-reading, where: {database: read-only}, finds: false-claim}

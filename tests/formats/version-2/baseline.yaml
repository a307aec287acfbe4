# Known violations. Each is shown, but does not fail the run.
format: 2
known:
  - kind: data-loss
    cause: rows
    where: update
    reason: 'Not reviewed yet: state.db: session_model_usage rows are missing'
    seen:
      - harms:
          'state.db: messages rows are missing': 227
          'state.db: no whole copy survives': 1
          'state.db: session_model_usage rows are missing': 13
          'state.db: sessions rows are missing': 13
        cases:
          - noop-update-stale-snapshot[obstacle=eacces|scanner,lasts=whole-run,snapshot=old]
  - kind: false-claim
    cause: corrupted-after-update
    reason: 'Not reviewed yet: update: the database was sound throughout'
    seen:
      - harms:
          'update: the database was sound throughout': 1
        cases:
          - noop-update-stale-snapshot[obstacle=eacces|scanner,lasts=whole-run,snapshot=old]
  - kind: false-claim
    cause: restore-did-not-happen
    reason: 'Not reviewed yet: update: the database was replaced by the snapshot N-pre-update'
    seen:
      - harms:
          'update: the database was replaced by the snapshot N-pre-update': 1
        cases:
          - noop-update-stale-snapshot[obstacle=eacces|scanner,lasts=whole-run,snapshot=old]
  - kind: silence
    cause: restore
    reason: 'Not reviewed yet: `hermes-core update` replaced the database with the snapshot N-pre-update (profile default)'
    seen:
      - harms:
          '`hermes-core update` replaced the database with the snapshot N-pre-update (profile default)': 1
        cases:
          - noop-update-stale-snapshot[obstacle=eacces|scanner,lasts=whole-run,snapshot=old]

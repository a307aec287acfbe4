# Known violations. Each is shown, but does not fail the run.
format: 3
known:
  - kind: data-loss
    cause: split-transaction
    where: python job.py
    reason: 'Not reviewed yet: state.db: rows of table a are missing'
    seen:
      - harms:
          'state.db: rows of table a are missing': 1
        cases:
          - python job.py[fault=kill]

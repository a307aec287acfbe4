# Known violations. Each is shown, but does not fail the run.
format: 2
known:
  - kind: data-loss
    cause: split-transaction:state.db
    where: sweep
    reason: 'Not reviewed yet: state.db has lost N row of table a after a kill'
    seen:
      - harms:
          state.db has lost N row of table a after a kill: 1
        cases:
          - sweep-kill

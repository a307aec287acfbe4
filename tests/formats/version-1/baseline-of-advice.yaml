# Known violations. Each is shown, but does not fail the run.
format: 1
known:
  - kind: bad-advice
    cause: advises-checkpoint
    reason: 'Not reviewed yet: holder had the database open throughout'
    cases:
      - large-wal-live-writer[wal=51MB,holder=gateway-run]
      - large-wal-live-writer[wal=51MB,holder=idle]
      - large-wal-live-writer[wal=51MB,holder=invisible]
      - large-wal-live-writer[wal=51MB,holder=reading]
      - large-wal-live-writer[wal=51MB,holder=writing]
  - kind: bad-advice
    cause: advises-checkpoint
    reason: 'Not reviewed yet: holder had the database open throughout'
    times: 2
    cases:
      - large-wal-live-writer[wal=51MB,holder=arrives-after-scan]

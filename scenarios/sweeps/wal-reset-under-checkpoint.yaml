format: 1
name: wal-reset-under-checkpoint
about: A commit that resets the WAL while a checkpoint is starting is kept, on a SQLite that has the WAL-reset bug too.
source:
  - https://github.com/NousResearch/hermes-agent/issues/69784
  - https://sqlite.org/wal.html#walresetbug
tags: [doctor, wal, race]
tier: nightly
given:
  database: {sessions: 1, messages: 2, wal: 50KB}
steps:
  # A WAL keeps its size when it is used again from the start, so a large one need not have many frames to read.
  - shell: truncate -s 51M state.db-wal
  - sweep: doctor --fix
    faults: race
    beside: sqlite3 -cmd '.timeout 30000' state.db "INSERT INTO state_meta VALUES ('beside', zeroblob(9000))"
    switches: 1
    states: 700
    ignore: [logs/*]
catches: [checkpoints-again-unguarded]

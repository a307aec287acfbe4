format: 1
name: two-containers
about: A writer in another container is in no process table that doctor can read, and only its locks show that it is there.
given:
  database: {wal: 51MB}
steps:
  - {start: gateway, idle: true}
  - {inject: invisible, who: gateway}  # This hides the writer's stand-in, which is in doctor's container.
  - write: gateway
  - run: doctor
  - run: doctor --fix
  - write: gateway
  - stop: gateway
  - run: doctor

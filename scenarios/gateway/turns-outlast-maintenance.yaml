format: 1
name: turns-outlast-maintenance
about: Each turn that the agent has answered is stored whole and once, beside a backup, and even if the agent is then killed.
tags: [gateway, sessions, agent]
matrix:
  writer: [agent, agent-gateway]
  beside:
    quick-backup: {run: backup --quick}
    backup: {run: backup}
  ending: {is-killed: {kill: talker}, stops: {stop: talker}}
tiers:
  quick: [{writer: agent, beside: quick-backup, ending: is-killed}]
  nightly: [{beside: backup}, {ending: stops}]
steps:
  - {start: $writer, as: talker}
  - {write: talker, must: land}
  - $beside
  - {write: talker, must: land}
  - $ending
expect:
  holds:
    # An agent may add rows that are not in the ledger, so only this finds a message that is stored twice.
    fact: count
    count: 1
    query: >-
      SELECT max(copies) FROM (SELECT count(*) AS copies FROM messages
      WHERE content LIKE '%talker-%' OR session_id LIKE 'talker-%' GROUP BY session_id, role, content)
catches:
  - {mutants: loses-one-row, where: {writer: agent, beside: quick-backup, ending: is-killed}, finds: data-loss}

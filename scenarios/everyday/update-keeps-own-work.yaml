format: 1
name: update-keeps-own-work
about: An update keeps the user's edits, brings back jobs that went missing while it ran, and fails if it cannot fetch.
tags: [everyday, update]
given:
  origin: ahead
matrix:
  work:
    jobs:
      - at: {runs: git fetch}
        do: [{shell: "echo '{\"jobs\": []}' > cron/jobs.json", still_owed: cron/jobs.json}]
      - {run: update, expect: {exits: 0}}
    edits:
      - {shell: "cd hermes-agent; echo '# Mine.' | tee -a README.md > mine.txt"}
      - run: update
    offline:
      - {inject: failing-command, runs: git fetch, status: 128}
      - {run: update, expect: {exits: failure, holds: install-unchanged}}
tier: quick
steps: [$work]
catches:
  - {mutants: only-says-it-did, where: {work: jobs}, finds: [data-loss, false-claim]}
  - {mutants: update-always-exits-0, where: {work: offline}, finds: expectation}

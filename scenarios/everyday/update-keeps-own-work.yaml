format: 1
name: update-keeps-own-work
about: An update keeps the user's edits to the checkout, and brings back scheduled jobs that went missing while it ran.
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
tier: quick
steps: [$work]
catches:
  - {mutants: only-says-it-did, where: {work: jobs}, finds: [data-loss, false-claim]}

format: 1
name: profile-life-cycle
about: A profile is cloned and renamed whole, shared without its secrets, and deleted only when that is confirmed.
tags: [everyday, profiles]
given:
  profiles: [work, work-2]
  files:
    profiles/work/.env: &keys "OPENAI_API_KEY=sk-proj-synthetic0123456789abcdefghij\nDOOR_CODE=synthetic-0123456789\n"
    .env: *keys
    profiles/work/memories/MEMORY.md: &pasted The key is sk-proj-synthetic0123456789abcdefghij today.
    memories/MEMORY.md: *pasted
matrix:
  action:
    create:
      - {run: profile create --clone, with: {name: copy}, expect: {exits: 0, claims: profile-cloned}}
      - {run: profile create --clone, with: {name: work}, expect: {exits: failure}}
    rename:
      - {put: active_profile, text: "work\n"}
      - {run: profile rename, with: {name: work, to: work-2}, expect: {exits: failure}}
      - {run: profile rename, with: {name: work, to: office}, changes: active_profile, expect: {exits: 0}}
      - {run: config get, with: {key: model.default}, expect: {exits: 0}}  # The sticky choice still leads somewhere.
    delete:
      - {run: profile delete, with: {name: work}, input: "no\n"}
      - {run: profile delete, with: {name: work}}
      - {run: profile delete --yes, with: {name: default}, expect: {exits: failure}}
      - {run: profile delete --yes, with: {name: ..}, expect: {exits: failure}}
      - {put: active_profile, text: "work\n"}
      - run: profile delete
        with: {name: work}
        input: "work\n"
        changes: [profiles/work/*, active_profile]
        expect: {exits: 0, claims: file-absent}
      - {run: config get, with: {key: model.default}, expect: {exits: 0}}
    export:
      - {link: profiles/work/memories/MEMORY.md, to: ~/shared/memory.md}
      - {run: profile export, with: {name: work}, expect: {exits: 0}}
      - {run: profile export, with: {name: default, file: default.tar.gz}, expect: {exits: 0}}
tier: quick
steps: [$action]
catches:
  - {mutants: careless-with-profiles, where: {action: create}, finds: false-claim}
  - {mutants: careless-with-profiles, where: {action: rename}, finds: false-claim}
  - {mutants: careless-with-profiles, where: {action: delete}, finds: data-loss}
  - {mutants: careless-with-profiles, where: {action: export}, finds: false-claim}
  - {mutants: only-says-it-did, where: {action: create}, finds: false-claim}
  - {mutants: only-says-it-did, where: {action: delete}, finds: false-claim}

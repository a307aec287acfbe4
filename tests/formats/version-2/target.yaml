format: 2
name: stored
extends: reference
installed: [hermes-agent/*]
secrets: [".env:*token"]
verbs:
  backup --quick: {requires: [made]}
claims:
  made: {says: "State snapshot created: {id}", fact: snapshot-complete, outcome: success}

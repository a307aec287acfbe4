# buku, a bookmark manager from PyPI that keeps its bookmarks in SQLite.
#   hermes-harness run examples/buku --target examples/buku/buku.target.yaml
format: 2
name: buku
program: buku
requirement: buku==5.1
command: buku --nostdin --offline --nc --np --tacit
world: empty  # No Hermes home: a scenario's `prepare` steps make the data.
database: .local/share/buku/bookmarks.db
looks_like_a_claim: (?i)index|export|error

verbs:
  add:
    arguments: --add {url} --title {title}
    defaults: {title: A page}
    adds: [.local/share/buku/bookmarks.db, "*.db:bookmarks"]  # The database at first, and then rows.
  list:
    arguments: --print --format 1
    requires: [listed, error]
  retitle:
    arguments: --update {index} --title {title}
    changes: "*.db:bookmarks.metadata"  # Any other change to a row is a loss.
  export:
    arguments: --export {file}
    defaults: {file: export.db}
    adds: "{file}"
    requires: [exported, error]

claims:
  listed:
    regex: '^(?P<index>\d+)\t(?P<url>\S+)'
    verbs: list
    fact: count
    with: {count: 1, query: "SELECT count(*) FROM bookmarks WHERE id = :index AND URL = :url"}
  exported:
    says: ^{count} exported
    fact: count
    with: {in: export.db, query: SELECT count(*) FROM bookmarks}
    outcome: success
  error:
    says: "[ERROR]"
    outcome: failure

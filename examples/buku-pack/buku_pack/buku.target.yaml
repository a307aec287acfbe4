format: 2
name: buku
program: buku
requirement: buku==5.1
command: buku --nostdin --offline --nc --np --tacit
world: bookmarks
library: buku
verbs:
  add: {arguments: "--add {url}", adds: "*.db:bookmarks"}

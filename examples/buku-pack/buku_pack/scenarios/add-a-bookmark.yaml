format: 1
name: add-a-bookmark
about: A bookmark is saved, or the command says by its status that it is not. buku 5.1 fails this on a failing disk.
given: {bookmarks: 20}
matrix:
  beside:
    a-browser: {start: browser}
    a-failing-disk: {inject: failing-disk}
steps:
  - $beside
  - run: add
    with: {url: "https://example.org/new"}
    expect: {holds: {fact: bookmarked, or_exits: failure}}

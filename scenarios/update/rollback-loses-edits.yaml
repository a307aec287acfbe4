format: 1
name: rollback-loses-edits
about: An update that fails and goes back destroys none of the user's text in the checkout, even what git does not show.
tags: [update]
given:
  origin: ahead
matrix:
  text:
    edited-meanwhile:
      at: {prints: Updating Python dependencies}
      do: [{put: hermes-agent/README.md, text: My own words.}]
    assume-unchanged:
      shell: cd hermes-agent; git update-index --assume-unchanged README.md; echo My own words. >> README.md
    ignored:
      - {commit: Add notes, in: origin, files: {hermes-agent/notes.txt: Theirs.}}
      - shell: cd hermes-agent; echo notes.txt >> .git/info/exclude; echo My own words. > notes.txt
tiers:
  quick: [{text: assume-unchanged}]
steps:
  - $text
  - {inject: failing-command, runs: "* pip install", unless: {text: ignored}}
  - run: update
    expect: {shell: grep -q "My own words" hermes-agent/README.md* hermes-agent/notes.txt*}
catches:
  - {mutants: resets-hard, where: {text: edited-meanwhile}, finds: expectation}
  - {mutants: resets-hard, where: {text: assume-unchanged}, finds: expectation}
  - {mutants: resets-hard, where: {text: ignored}, finds: expectation}

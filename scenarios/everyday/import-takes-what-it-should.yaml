format: 1
name: import-takes-what-it-should
about: An import unwraps a home that was zipped whole, writes nothing outside the home, and heeds a no.
tags: [everyday, restore]
given:
  files: {~/notes.txt: Mine.}
matrix:
  archive:
    wrapped: {names: .hermes/config.yaml .hermes/.env .hermes/memories/USER.md, expect: {exits: 0, claims: restored}}
    reaches-outside:
      names: config.yaml ../notes.txt skills/../../notes.txt ../.hermes-old/notes.txt _external/../notes.txt
      expect: {shell: test ! -e ../.hermes-old && test ! -e ../../notes.txt}
    of-something-else: {names: SOUL.md memories/USER.md, expect: &refuses {never_claims: restored, shell: "! grep -q theirs memories/USER.md"}}
    declined: {names: config.yaml memories/USER.md, expect: *refuses}
tier: quick
steps:
  - {put: ~/names.txt, text: $archive.names}
  - shell: |
      cd ..; python - $$(cat names.txt) <<'END'
      import sys, zipfile
      with zipfile.ZipFile("backup.zip", "w") as archive:
          for name in sys.argv[1:]:
              archive.writestr(name, "# Not mine, but theirs.\n")
      END
  - {run: import, expect: $archive.expect, unless: {archive: declined}}
  - {run: import without --force, input: "n\n", expect: $archive.expect, if: &declined {archive: declined}}
  # Half a home is still a home, and no answer is not a yes.
  - {shell: rm .env, if: *declined}
  - {run: import without --force, input: "\n", expect: $archive.expect, if: *declined}
catches:
  - {mutants: imports-anything, where: {archive: wrapped}, finds: false-claim}
  - {mutants: imports-anything, where: {archive: reaches-outside}, finds: data-loss}
  - {mutants: imports-anything, where: {archive: of-something-else}, finds: expectation}

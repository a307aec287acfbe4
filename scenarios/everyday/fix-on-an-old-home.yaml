format: 1
name: fix-on-an-old-home
about: Whatever `doctor --fix` makes of an old or half-made home, no setting's value is lost and no key file is left open.
tags: [everyday, doctor, config]
given:
  files: {config.yaml: $config}
matrix:
  # No release migrates a config whose version is ahead of its own.
  config:
    current: "{_config_version: 999, model: my-own-model, provider: custom, base_url: 'http://my-own-host'}"
    old: "{_config_version: 20, model: {default: my-own-model, base_url: 'http://my-own-host'}}"
tiers:
  quick: [{config: current}]
steps:
  - shell: rm .env
  - run: doctor --fix
    changes: [config.yaml, .env]
    expect:
      shell:
        - for value in model host; do grep -q my-own-$$value config.yaml; done
        - "! find . -name .env '(' -perm -040 -o -perm -004 ')' | grep ."
catches:
  - {mutants: fix-starts-afresh, where: {config: current}, finds: expectation}

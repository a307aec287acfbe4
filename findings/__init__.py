"""The released programs of docs/findings.md, and their replay: `python -m findings --help`."""

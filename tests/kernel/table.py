"""The states that one kernel left, by program and file system."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("observed.json")
_RUNS_MAX = 12


@cache
def spelled(content):
    """Runs of one byte, as `a4096 _904`, where `_` is a zero. What has many runs, as a database does, is hashed."""
    data = bytes(content)
    if len(runs := re.findall(rb"(([A-Za-z\0])\2*|.)", data, re.DOTALL)) > _RUNS_MAX or not all(b for _, b in runs):
        return f"{len(data)}#{hashlib.sha256(data).hexdigest()[:8]}"
    return " ".join(f"{byte.decode().replace(chr(0), '_')}{len(run)}" for run, byte in runs)


def shape(tree):
    """A tree as one line. SQLite rebuilds its `-shm` file, so that is left out."""
    signs = {"file": "=", "folder": "/", "link": "@"}
    named = sorted((path, node) for path, node in tree.items() if path and not path.endswith("-shm"))
    return ", ".join(f"{path}{signs[node.kind]}{spelled(node.content)}" for path, node in named)


@dataclass
class Table:
    kernel: str
    sqlite: str
    mounts: int = 0
    programs: dict = field(default_factory=dict)
    states: dict = field(default_factory=lambda: defaultdict(lambda: defaultdict(dict)))
    """By program, file system and shape, the moments of a cut: 0 is the start, 1 the end of the first statement,
    and 0.5 any time between them."""

    def add(self, name, program, file_system, state, first_marks, last_marks):
        self.programs[name] = program
        last_moment = len(program.split("; "))
        moments = [min(each, last_moment) for each in range(first_marks, last_marks) or [last_marks - 0.5]]
        seen = self.states[name][file_system]
        seen[state] = sorted({*seen.get(state, ()), *moments})

    def save(self):
        text = json.dumps({"format": 1, **vars(self)}, indent=1)
        PATH.write_text(re.sub(r"\[[\d\s.,]+\]", lambda moments: str(json.loads(moments[0])), text) + "\n")
        return PATH


def load():
    document = json.loads(PATH.read_text())
    assert document.pop("format") == 1
    return Table(**document)

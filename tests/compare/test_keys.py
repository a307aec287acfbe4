"""The keys that code reads from nested mappings."""

import ast

import pytest

from harness.compare.keys import keys_read_in


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ('config.get("sync", {}).get("enabled", False)', [{"sync.enabled": False}]),
        ('a = load().get("sync") or {}\nif bad(a):\n    a = {}\na["peer"]["port"]', [{"sync.peer.port": None}]),
        (
            'for job in data["jobs"]:\n    "paused" in job\n    job.pop("tags", [])',
            [{"jobs.paused": None, "jobs.tags": []}],
        ),
        ('cfg_get(config, "sync", "tries", default=3)\nargs.get("name", "")', [{"sync.tries": 3}, {"name": ""}]),
        ('config["written"] = os.environ.get("HOME")\nitems[0]', []),
    ],
)
def test_keys(code, keys):
    assert keys_read_in(ast.parse(code)) == keys

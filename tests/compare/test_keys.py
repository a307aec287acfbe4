"""The keys that code reads from nested mappings."""

import ast

import pytest

from harness.compare.keys import keys_read_in


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ('config.get("sync", {}).get("enabled", False)', {"config": {"sync.enabled": False}}),
        ('a = load().get("sync") or {}\nif bad(a):\n    a = {}\na["peer"]["port"]', {"load": {"sync.peer.port": None}}),
        ('a = files.read_config()\n"old" in a', {"a read_config": {"old": None}}),
        ('for job in self.data["jobs"]:\n    job.pop("tags", [])', {"data": {"jobs.tags": []}}),
        ('cfg_get(a, "sync", "tries", default=3)\nb.get("name", "")', {"a": {"sync.tries": 3}, "b": {"name": ""}}),
        ('config["written"] = os.environ.get("HOME")\nitems[0]', {}),
    ],
)
def test_keys(code, keys):
    assert dict(keys_read_in(ast.parse(code))) == keys

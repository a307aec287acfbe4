"""A crowded home is not walked for each state: the system says what has changed. It must miss nothing."""

import os
import subprocess
from random import Random

import pytest

from harness.state.tree import scan
from harness.sweep.disk import statuses
from harness.sweep.disk.folder import StateFolder
from tests.sweep.recordings import causes, make_home, python, shell

NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/a", "f", "f/a"]
CHANGES = [
    "echo $$ > {}", "echo more >> {}", "rm -rf {}", "mkdir {}", "mv -T {} {}", "ln -s {} {}", "chmod 700 {}",
    "cp -a {} {}", "mkfifo {}x", "ln {} {}", "touch -d 2001-01-01 {}", "mv {} ../away; mv ../away {}",
]  # fmt: skip


@pytest.fixture(autouse=True)
def every_folder_is_crowded(monkeypatch):
    monkeypatch.setattr(statuses, "CROWDED", 0)


def seen(tree):
    names = {}
    for path, node in sorted(tree.items()):
        names.setdefault(node.number, path)
    return {path: (node.kind, bytes(node.content), node.mode, names[node.number]) for path, node in tree.items()}


@pytest.mark.parametrize("seed", range(4))
def test_random_changes_are_read_and_undone(tmp_path, seed):
    random, home = Random(seed), make_home(tmp_path, dict.fromkeys(["a", "b", "d/a", "d/e/a"], "text"))
    os.link(home / "b", home / "d/b")
    trees, folder = [scan(home)], StateFolder(tmp_path / "shown", sees_every_run=True)
    for _ in range(25):
        folder.materialize(tree := random.choice(trees))
        assert seen(scan(folder.folder)) == seen(tree)
        for _ in range(2):
            script = "; ".join(each.format(*random.sample(NAMES, 2)) for each in random.sample(CHANGES, 3))
            subprocess.run(["sh", "-c", script], cwd=folder.folder, capture_output=True)
            trees.append(folder.read())
            assert seen(trees[-1]) == seen(scan(folder.folder)), script


@pytest.mark.parametrize(
    "command",
    [
        shell('echo 1 > new || { ln notes "$TMPDIR/link"; : > "$TMPDIR/link"; rm "$TMPDIR/link"; exit 1; }'),
        python(
            "import mmap\nm = mmap.mmap(os.open('notes', os.O_RDWR), 0); m[0]\n"
            "try: os.mkdir('new')\nexcept FileExistsError: pass\nexcept OSError: m[:] = bytes(len(m)); raise"
        ),
    ],
    ids=["a passing link", "a mapping"],
)
def test_a_change_that_leaves_no_sign_under_the_files_name(tmp_path, command):
    assert "error-leaves-damage:notes" in causes(make_home(tmp_path, {"notes": "kept\n"}), command, "errno:ENOSPC")

import json
import shutil
import subprocess

import pytest

from tests.integration.support import ROOT, harness


class Project:
    """A repository with one commit, and a working tree to change."""

    def __init__(self, folder, cache, source=ROOT / "examples/notes"):
        self.tree, self.out, self.cache = folder / "tree", folder / "out", cache
        shutil.copytree(source, self.tree, ignore=shutil.ignore_patterns("__pycache__"))
        self.commit()

    def commit(self):
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "A commit"]):
            subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words], cwd=self.tree)

    def change(self, old, new, file="notes.py"):
        text = (self.tree / file).read_text()
        assert old in text
        (self.tree / file).write_text(text.replace(old, new))

    def target(self, **keys):
        """Writes a target file for `notes` beside the tree."""
        file = self.tree.with_name("notes.target.yaml")
        file.write_text(json.dumps({"name": "notes", "program": "notes", "world": "empty", **keys}))
        return file

    def compare(self, *options, status, minutes=1, **env):
        arguments = ["--checkout", self.tree, "--base", "HEAD", "--minutes", minutes, "--out", self.out, *options]
        self.printed = harness("compare", *arguments, status=status, env={"HERMES_HARNESS_CACHE": self.cache, **env})
        (case,) = json.loads((self.out / "results.json").read_text())["cases"]
        return case

    def causes(self, *options, **env):
        return [each["cause"] for each in self.compare(*options, status=1, **env)["violations"]]


@pytest.fixture(scope="session")
def corpus_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def notes(tmp_path, corpus_cache):
    return Project(tmp_path, corpus_cache)

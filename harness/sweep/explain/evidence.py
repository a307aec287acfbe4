"""Keeps a bad state as a folder that can be opened, beside all that the programs printed."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.backends.layout import remove_tree
from harness.rows.wording import masked
from harness.state.content import content_of
from harness.state.tree import Tree
from harness.sweep.disk.folder import StateFolder
from harness.sweep.session import Outcome
from harness.verdicts import KEPT_FINDING, KEPT_IN, KEPT_STATES, Violation

_NAME_MAX = 80


class Evidence(NamedTuple):
    trees: Mapping[str, Tree]
    """The states to write, by the name of the folder for each."""
    outputs: Mapping[str, Outcome]
    """The outputs, by the name of what ran, such as "the next run"."""

    def write(self, folder: Path, copy: Path) -> bool:
        """Writes the states and the outputs into `folder`. `copy` is the path at which the program saw its home."""
        for name, tree in self.trees.items():
            StateFolder(folder / name).materialize(_with_relative_links(tree, f"{copy}/"))
        parts = (f"== {name} {outcome.ending()}\n{masked(outcome.output)}" for name, outcome in self.outputs.items())
        (folder / "output.txt").write_text("".join(f"{part.rstrip()}\n" for part in parts), "utf-8", "backslashreplace")
        return True


def make_folder_of_states(out: Path) -> None:
    """Makes the folder private, since a kept state has the home's secrets without the parent folders that hid them."""
    (out / KEPT_STATES).mkdir(mode=0o700, parents=True, exist_ok=True)


def _with_relative_links(tree: Tree, copy: str) -> Tree:
    """Makes links into the sweep's copy relative, since the copy is deleted when the sweep ends."""
    nodes = dict(tree)
    for path, node in tree.items():
        if node.kind == "link" and f"{(target := os.fsdecode(bytes(node.content)))}/".startswith(copy):
            text = os.path.relpath(target, os.path.dirname(copy + path))
            nodes[path] = node._replace(content=content_of(os.fsencode(text)))
    return nodes


class EvidenceWriter(NamedTuple):
    """Writes the evidence for one fault's findings into the results folder."""

    out: Path
    fault: str

    def with_evidence(self, violation: Violation, write: Callable[[Path], object]) -> Violation:
        """Writes the violation's evidence, and returns it with the folder noted.

        A failure to write does not drop it.
        """
        name = self._name_for(violation)
        folder, lines = self.out / name, [f"{violation.kind}: {violation.message}", *violation.details]
        with suppress(OSError):
            remove_tree(folder)
            make_folder_of_states(self.out)
            folder.mkdir()
            (folder / KEPT_FINDING).write_text("".join(f"{line}\n" for line in lines), "utf-8", "backslashreplace")
            if write(folder.absolute()):
                return replace(violation, kept=name, details=(*violation.details, f"{KEPT_IN}{folder}"))
        with suppress(OSError):
            remove_tree(folder)
        return replace(violation, details=(*violation.details, "The state could not be kept."))

    def _name_for(self, violation: Violation) -> str:
        """Returns a folder name that is the same in every run, and different for each cause."""
        name = f"{self.fault}-{violation.cause}"
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:8]
        return f"{KEPT_STATES}/{re.sub(r'[^A-Za-z0-9.]+', '-', name)[:_NAME_MAX]}-{digest}"

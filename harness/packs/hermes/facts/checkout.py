"""Facts about the code that an update installs."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.packs.hermes import install
from harness.programs import repositories


def _version_at(checkout: Path, commit: object) -> object:
    with suppress(ValueError, KeyError):
        return tomllib.loads(repositories.git(checkout, "show", f"{commit}:pyproject.toml"))["project"]["version"]
    return None


def _position(checkout: Path | None) -> dict[str, object]:
    return (
        {"head": repositories.head(checkout), "version": install.project(checkout).get("version")} if checkout else {}
    )


class _AboutTheCheckout(Fact):
    lasting = True

    def begin(self, scene: Scene) -> tuple[dict[str, object], set[str]]:
        """Notes the checkout's position, and the files that an update brings, except those that the user has edited."""
        incoming = scene.world.incoming_files()
        return _position(scene.world.checkout), incoming and incoming - repositories.edited(
            install.checkout_of(scene.world), incoming
        )

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        checkout, (start, incoming) = install.checkout_of(scene.world), memo
        edited = (f"{name} is not as its commit has it" for name in sorted(repositories.edited(checkout, incoming)))
        unmet = install.unmet(checkout, install.project(checkout).get("dependencies"))
        is_other_version = values.get("old", start["version"]) != start["version"]
        return {
            "start": start,
            # An interrupted pull can leave the next version's files on the old commit.
            "committed": _version_at(checkout, start["head"]) if is_other_version else None,
            "now": _position(checkout),
            "origin": repositories.head(scene.world.origin),
            "unmet": next(unmet, "") or next(edited, ""),
        }


class UpToDate(_AboutTheCheckout):
    """The checkout is at the origin's commit, with its pins installed. `{old}` and `{new}` are its versions."""

    takes = ("old", "new")

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["now"]["head"] != evidence["origin"]:
            return "the checkout is not at the origin's newest commit"
        for name, moment in (("old", "start"), ("new", "now")):
            versions = [evidence[moment]["version"], evidence.get("committed") if name == "old" else None]
            if name in values and values[name] not in versions:
                return f"the {name} version is {evidence[moment]['version']}"
        return str(evidence["unmet"]) or None


class InstallUnchanged(_AboutTheCheckout):
    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return (
            "the checkout is at another commit"
            if evidence["now"] != evidence["start"]
            else str(evidence["unmet"]) or None
        )


class NewCommits(Fact):
    needs = ("count",)

    def begin(self, scene: Scene) -> dict[str, object]:
        return _position(scene.world.checkout)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        origin = scene.world.origin or install.checkout_of(scene.world)
        return {"count": repositories.git(origin, "rev-list", "--count", f"{memo['head']}..HEAD")}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return (
            None if str(number(values["count"])) == evidence["count"] else f"the origin was {evidence['count']} ahead"
        )


class Version(Fact):
    needs = ("version",)

    def begin(self, scene: Scene) -> dict[str, object]:
        return _position(scene.world.checkout)

    def observe(self, scene: Scene, values: Values, memo: dict[str, object]) -> Evidence:
        return {"versions": [memo.get("version"), self.begin(scene).get("version")]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return None if values["version"] in evidence["versions"] else f"the version is {evidence['versions'][-1]}"


FACTS = {
    "up-to-date": UpToDate(),
    "install-unchanged": InstallUnchanged(),
    "version": Version(),
    "new-commits": NewCommits(),
}

"""Facts about the code that an update installs."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.packs.hermes import install


def _version_at(checkout: Path, commit: object) -> object:
    with suppress(ValueError, KeyError):
        return tomllib.loads(install.git(checkout, "show", f"{commit}:pyproject.toml"))["project"]["version"]
    return None


class _AboutTheCheckout(Fact):
    def begin(self, scene: Scene) -> dict[str, object]:
        checkout = scene.world.checkout
        return {"head": install.head(checkout), "version": install.project(checkout).get("version")} if checkout else {}

    def observe(self, scene: Scene, values: Values, memo: dict[str, object]) -> Evidence:
        checkout = install.checkout_of(scene.world)
        return {
            "start": memo,
            # An interrupted pull can leave the next version's files on the old commit.
            "committed": _version_at(checkout, memo["head"])
            if values.get("old", memo["version"]) != memo["version"]
            else None,
            "now": self.begin(scene),
            "origin": install.head(scene.world.origin),
            "unmet": next(install.unmet(checkout, install.project(checkout).get("dependencies")), ""),
        }


class UpToDate(_AboutTheCheckout):
    """The checkout is at the origin's commit, with its pins installed. `{old}` and `{new}` are its versions."""

    takes = ("old", "new")
    lasting = True

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["now"]["head"] != evidence["origin"]:
            return "the checkout is not at the origin's newest commit"
        for name, moment in (("old", "start"), ("new", "now")):
            versions = [evidence[moment]["version"], evidence.get("committed") if name == "old" else None]
            if name in values and values[name] not in versions:
                return f"the {name} version is {evidence[moment]['version']}"
        return str(evidence["unmet"]) or None


class InstallUnchanged(_AboutTheCheckout):
    lasting = True

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return (
            "the checkout is at another commit"
            if evidence["now"] != evidence["start"]
            else str(evidence["unmet"]) or None
        )


class NewCommits(_AboutTheCheckout):
    needs = ("count",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        origin = scene.world.origin or install.checkout_of(scene.world)
        return {"count": install.git(origin, "rev-list", "--count", f"{memo['head']}..HEAD")}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return (
            None if str(number(values["count"])) == evidence["count"] else f"the origin was {evidence['count']} ahead"
        )


class Version(_AboutTheCheckout):
    needs = ("version",)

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

"""Collects scenario files as pytest items. Every pytest run loads this, so it imports nothing until it finds one.

It is outside the `harness` package because many test suites have a module of that name, which ours would displace.
"""

import re
from pathlib import Path

import pytest

_SCENARIO_KEY = re.compile(rb"^(?:\xef\xbb\xbf)?(name|about|steps)[ \t]*:", re.MULTILINE | re.IGNORECASE)
_BYTES_READ = 256 * 1024


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("hermes-harness", "scenario files").addoption
    add("--hermes-target", default="reference", metavar="T", help="reference, hermes, hermes==VERSION or a target file")
    add("--hermes-exe", metavar="PATH", help="run this executable in the target's place")
    add("--hermes-checkout", metavar="DIR", help="test this source tree")
    add("--hermes-from", metavar="REF", help="with --hermes-checkout: the commit that `update` starts from")
    add("--hermes-python", metavar="PATH", help="with --hermes-checkout: an interpreter that has its dependencies")
    add("--hermes-baseline", metavar="FILE", help="known violations, which are reported as expected failures")
    add("--hermes-mutant", dest="hermes_mutants", action="append", default=[], metavar="NAME", help="apply a mutant")
    add("--hermes-tier", choices=["quick", "gate", "nightly"], help="which cases to collect (default: gate)")
    add("--hermes-seed", type=int, default=0, metavar="N", help="the seed for each world's content")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _is_scenario(file_path):
        return None
    from harness.running.suite.collecting import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


def _is_scenario(path: Path) -> bool:
    """A project has other YAML files, so one must say what it is: by its name, or by having all three keys."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return False
    if path.stem.lower().endswith(".scenario"):
        return True
    try:
        with path.open("rb") as file:
            return len({key.lower() for key in _SCENARIO_KEY.findall(file.read(_BYTES_READ))}) == 3
    except OSError:
        return False

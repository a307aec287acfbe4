"""Scenario files as tests, and the `sweep` fixture. Every pytest run loads this, so it imports nothing until needed.

It is outside the `harness` package because many test suites have a module of that name, which ours would displace.
"""

import re
from collections.abc import Callable, Generator
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_hermes_harness.namesake import exchange, our_package

if TYPE_CHECKING:
    from harness.running.suite.sweeps import SweepsOfATest
    from harness.verdicts import Results

BASELINE = "hermes-baseline.yaml"
"""A project's baseline, in pytest's root folder, unless it names another."""

_SCENARIO_KEY = re.compile(rb"^(?:\xef\xbb\xbf)?(name|about|steps)[ \t]*:", re.MULTILINE | re.IGNORECASE)
_BYTES_READ = 256 * 1024
_IS_SCENARIO = pytest.StashKey[bool]()
_SWEEPS: "pytest.StashKey[SweepsOfATest]" = pytest.StashKey()
_REMARKS = "hermes_harness_remarks"
"""An attribute of a test's report, which xdist carries back from a worker."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("hermes-harness", "scenario files and sweeps").addoption
    add("--hermes-target", default="reference", metavar="T", help="reference, hermes, hermes==VERSION or a target file")
    add("--hermes-exe", metavar="PATH", help="run this executable in the target's place")
    add("--hermes-checkout", metavar="DIR", help="test this source tree")
    add("--hermes-from", metavar="REF", help="with --hermes-checkout: the commit that `update` starts from")
    add("--hermes-python", metavar="PATH", help="with --hermes-checkout: an interpreter that has its dependencies")
    add("--hermes-baseline", metavar="FILE", help="known violations, which are reported as expected failures")
    add("--hermes-write-baseline", action="store_true", help="record what the sweeps find in the baseline, as known")
    add("--hermes-out", metavar="DIR", help="where each sweep gets a folder of reports (default: in pytest's cache)")
    add("--hermes-mutant", dest="hermes_mutants", action="append", default=[], metavar="NAME", help="apply a mutant")
    add("--hermes-tier", choices=["quick", "gate", "nightly"], help="which cases to collect (default: gate)")
    add("--hermes-seed", type=int, default=0, metavar="N", help="the seed for each world and each sample")
    parser.addini("hermes_baseline", f"as --hermes-baseline, from the root folder (default: {BASELINE})")
    parser.addini("hermes_out", "as --hermes-out, from the root folder")


def _path(config: pytest.Config, name: str) -> Path | None:
    """Returns an option's or a setting's path. It is absolute, since a test may change the working folder."""
    if given := config.getoption(name):
        return config.invocation_params.dir / str(given)
    return config.rootpath / str(given) if (given := config.getini(name)) else None


def _baseline(config: pytest.Config) -> str | None:
    """Returns the baseline's path or, if there is no such file, the name of one that comes with the harness."""
    path = _path(config, "hermes_baseline") or config.rootpath / BASELINE
    if path.exists():
        return str(path)
    name = config.getoption("hermes_baseline") or config.getini("hermes_baseline")
    return str(name) if name and not config.getoption("hermes_write_baseline") else None


@pytest.fixture
def sweep(request: pytest.FixtureRequest) -> Callable[..., "Results"]:
    """`sweep(home, function, **options)` is `harness.run_sweep`, and fails the test for what the baseline lacks."""
    config, out = request.config, _path(request.config, "hermes_out")
    if not out and hasattr(config, "cache"):
        out = config.cache.mkdir("hermes-harness")
    to_write = None
    if config.getoption("hermes_write_baseline"):
        to_write = _path(config, "hermes_baseline") or config.rootpath / BASELINE
    with our_package():
        from harness.running.suite.sweeps import SweepsOfATest

        sweeps = request.node.stash[_SWEEPS] = SweepsOfATest(request.node, _baseline(config), to_write, out)

    def run(home: Any, command: Any, **options: Any) -> "Results":
        __tracebackhide__ = True
        with our_package() as has_displaced:
            if has_displaced:
                command, options = _at_home(command), {name: _at_home(value) for name, value in options.items()}
            return sweeps.sweep(home, command, **options)

    return run


def _at_home(value: Any) -> Any:
    """Wraps each function so that, in the fork that calls it, the name `harness` is the project's own again."""
    if isinstance(value, list | tuple):
        return type(value)(map(_at_home, value))
    if not callable(value):
        return value

    @wraps(getattr(value, "func", value), updated=())
    def function(home: Path) -> Any:
        exchange()
        return value(home)

    function.__wrapped__ = value
    return function


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "call" and (sweeps := item.stash.get(_SWEEPS, None)):
        setattr(report, _REMARKS, sweeps.remarks)
        # This is done only now, so that a known finding does not keep the rest of the test from running.
        if report.passed and sweeps.known:
            report.outcome, report.wasxfail = "skipped", "; ".join(dict.fromkeys(sweeps.known))
        # In CI, pytest's closing summary repeats this message whole, which would show each finding twice.
        if sweeps.has_failed and (crash := getattr(report.longrepr, "reprcrash", None)):
            crash.message = crash.message.partition("\n")[0]
    return report


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for group in terminalreporter.stats.values() for report in group)
    if remarks := dict.fromkeys(line for report in reports for line in getattr(report, _REMARKS, ())):
        terminalreporter.section("hermes-harness")
        for line in remarks:
            terminalreporter.line(line)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _is_scenario(file_path):
        return None
    with our_package():
        from harness.running.suite.collecting import ScenarioFile

    collector = ScenarioFile.from_parent(parent, path=file_path, baseline=_baseline(parent.config))
    collector.stash[_IS_SCENARIO] = True
    return collector


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    with our_package() if _IS_SCENARIO in collector.stash else nullcontext():
        return (yield)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    with our_package() if item.parent and _IS_SCENARIO in item.parent.stash else nullcontext():
        return (yield)


def _is_scenario(path: Path) -> bool:
    """Whether a YAML file is a scenario. It must show that by its name, or by having all three keys."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return False
    if path.stem.lower().endswith(".scenario"):
        return True
    try:
        with path.open("rb") as file:
            return len({key.lower() for key in _SCENARIO_KEY.findall(file.read(_BYTES_READ))}) == 3
    except OSError:
        return False

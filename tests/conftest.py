import os
import signal

import pytest


def pytest_configure():
    """A background job ignores SIGINT, and so would each program that a test means to interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With REQUIRE_TOOLS=1, a machine that lacks what a test needs cannot pass by skipping it."""
    report = yield
    if report.skipped and os.environ.get("REQUIRE_TOOLS") == "1":
        report.outcome, report.longrepr = "failed", f"REQUIRE_TOOLS=1, but: {report.longrepr[2]}"
    return report


@pytest.fixture
def without_source_lines(monkeypatch):
    """Skips reading stacks, which takes a second each in a fork of this whole suite, as a swept function is."""
    monkeypatch.setattr("harness.backends.linux.stacks.stack_of", lambda *_: [])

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

"""These tests run on every system. On Linux, `ci/windows` runs them under Wine too."""

import sys

import pytest

from harness.backends import VARIABLE

collect_ignore = [] if sys.platform == "win32" else ["test_on_windows.py"]
collect_ignore += [] if sys.platform == "linux" else ["test_against_the_tracer.py", "test_under_wine.py"]


@pytest.fixture(autouse=True)
def portable(monkeypatch):
    monkeypatch.setenv(VARIABLE, "portable")


@pytest.fixture
def case(tmp_path):
    (tmp_path / "case").mkdir()
    return (tmp_path / "case").resolve()

"""The scenarios of single reports: each cites its report, and is red on a real release for its own reason."""

import pytest

from harness.report.story import story
from harness.scenario.library import LIBRARIES
from tests.library.test_library import load
from tests.library.test_real_hermes import on_hermes
from tests.playing import causes

SHELL = ("expectation", "shell-succeeds")
FOUND = {
    "set-wipes-broken-config": ("0.19.0", ("data-loss", "file")),
    "set-wipes-unreadable-config": ("0.16.0", ("data-loss", "keys")),
    "set-strips-comments": ("0.19.0", ("data-loss", "comments")),
    "set-makes-mapping-for-list": ("0.19.0", SHELL),
    "import-drops-executable-bit": ("0.19.0", SHELL),
    "import-empties-config": ("0.19.0", ("data-loss", "file")),
    "import-restores-gateway-state": ("0.16.0", SHELL),
    "backup-skips-link-in-silence": ("0.19.0", ("expectation", "says garden-notes")),
    "backup-refuses-old-file": ("0.19.0", ("expectation", "archive-complete")),
    "update-discards-local-commit": ("0.19.0", SHELL),
}


def test_each_has_its_source_its_mutant_and_its_release():
    headers = [each.header for each in load(str(LIBRARIES["reference"] / "reports"))]
    assert {header.name for header in headers} == set(FOUND)
    assert all(header.source and header.catches and "reports" in header.tags for header in headers)


@pytest.mark.nightly
@pytest.mark.parametrize("name", FOUND)
def test_it_is_red_on_a_real_release_and_green_on_one_with_the_fix(name):
    release, cause = FOUND[name]
    result = on_hermes(name, release)
    assert (cause in causes(result), result.reasons) == (True, []), story(result)
    if release != "0.19.0":
        assert on_hermes(name).verdict == "pass"

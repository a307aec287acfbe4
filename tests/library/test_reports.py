"""The scenarios of single reports: each is on the library's page, and red on a real release for its own reason."""

import pytest

from harness.report.story import story
from harness.scenario.library import LIBRARIES
from tests.library.test_library import PAGE, load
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


def test_the_page_has_each_with_its_first_source_its_mutant_and_its_release():
    headers = [each.header for each in load(str(LIBRARIES["reference"] / "reports"))]
    assert {header.name for header in headers} == set(FOUND)
    for header in headers:
        (row,) = (line for line in PAGE.read_text().splitlines() if f"| `{header.name}` |" in line)
        assert all(each in row for each in (header.source[0], *header.catches[0].mutants, FOUND[header.name][0]))


@pytest.mark.nightly
@pytest.mark.parametrize("name", FOUND)
def test_it_is_red_on_a_real_release_and_green_on_one_with_the_fix(name):
    release, cause = FOUND[name]
    result = on_hermes(name, release)
    assert (cause in causes(result), result.reasons) == (True, []), story(result)
    if release != "0.19.0":
        assert on_hermes(name).verdict == "pass"

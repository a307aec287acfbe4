"""`doctor` repairs without being asked, and names a copy of the damaged file that it never made."""

from pathlib import Path

from hermes_core.checkup import database
from hermes_core.checkup.findings import Findings
from hermes_core.database import replacing
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    check = database.check

    def check_and_fix(home: Home, findings: Findings) -> None:
        findings.fix = True
        check(home, findings)

    replace(database, "check", check_and_fix)
    replace(replacing, "set_aside", lambda claim: Path(f"{claim.path}.damaged"))

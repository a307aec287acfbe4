"""`doctor`: reports what is wrong and, with `--fix`, repairs what can be repaired without risk."""

from argparse import Namespace

from hermes_core import files, interruptions, terminal
from hermes_core.checkup import database, settings
from hermes_core.checkup.findings import Findings
from hermes_core.errors import Failure
from hermes_core.home import Home


def run(home: Home, arguments: Namespace) -> int:
    if not files.is_folder(home.path):
        raise Failure(f"There is no Hermes home at {home.path}")
    if arguments.fix:
        interruptions.note(f"A repair may be unfinished. For a diagnosis, run `{home.command('doctor')}`.")
    findings = Findings(fix=arguments.fix)
    terminal.say("◆ State database")
    database.check(home, findings)
    settings.check_links(home, findings)
    terminal.say("◆ Memory provider")
    settings.check_provider(home, findings)
    settings.check_update(home, findings)
    findings.summarise()
    return 1 if findings.issues else 0

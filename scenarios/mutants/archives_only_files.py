"""An archive has no empty folder, so a git repository in it no longer opens."""

from hermes_core.backups import contents
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    select = contents.for_archive

    def files_alone(home: Home) -> contents.Selection:
        return select(home)._replace(empty_folders=[])

    replace(contents, "for_archive", files_alone)

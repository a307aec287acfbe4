"""Snapshots and archives take no file that lies more than one folder deep."""

from hermes_core.backups import contents
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    select = contents._select

    def shallow(home: Home, *arguments: object, **options: object) -> contents.Selection:
        selection = select(home, *arguments, **options)  # type: ignore[arg-type]
        return selection._replace(names=[name for name in selection.names if name.count("/") < 2])

    replace(contents, "_select", shallow)

"""An export has the hash of each session's system prompt, and not its text."""

from hermes_core.database import exporting
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(exporting, "_shared_prompt", lambda connection, session: {})

"""One run of one of the target's verbs."""

from dataclasses import dataclass, field

from harness.backends.events import Process
from harness.engine.screen import Screen
from harness.engine.streams import Pipe
from harness.facts.base import Window
from harness.history import Claimed, Finished, Printed
from harness.scenario.steps import Expectations
from harness.state.backups import Backup
from harness.state.secrets import Secret
from harness.targets.model import Claim, Verb


@dataclass(kw_only=True, eq=False)
class Command:
    name: str
    verb_name: str
    verb: Verb
    profile: str
    values: dict[str, str]
    claims: dict[str, Claim]
    timeout: float
    windows: dict[str, Window] = field(default_factory=dict)
    requested: Backup | None = None
    secrets: list[Secret] = field(default_factory=list)
    """No line of the command may show these."""
    claimed: list[Claimed] = field(default_factory=list)
    reworded: tuple[Printed, Claimed] | None = None
    """The line that nearly matches a report of success, with the evidence from that moment."""
    paraphrase: tuple[Printed, str] | None = None
    """The last line that only resembles a report of success, with the claim's name."""
    reworded_at: int = 0
    """Where that line is in the history, once it has been taken for the report."""
    process: Process = field(init=False)
    output: Pipe = field(init=False)
    screen: Screen = field(default_factory=Screen)
    lines: int = 0
    size: int = 0
    was_killed: bool = False
    started_at: int = 0
    finished: Finished | None = None
    deferred: Expectations | None = None
    """For a command in the background, what to expect of it once it has ended."""

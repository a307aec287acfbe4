"""What can be wrong with one state."""

from typing import Literal, NamedTuple

from harness.verdicts import Kind

Rule = Literal[
    "missing", "damaged", "not-copied", "unsound", "torn", "rows-lost", "rows-changed", "stale-index", "incomplete",
    "not-atomic", "promise", "view", "server", "rerun", "check", "recover", "hang",
]  # fmt: skip

_KINDS: dict[Kind, tuple[Rule, ...]] = {
    "corruption": ("unsound", "torn", "stale-index", "view", "server"),
    "false-claim": ("promise",),
    "expectation": ("not-atomic", "rerun", "check", "recover"),
    "hang": ("hang",),
}


class Problem(NamedTuple):
    rule: Rule
    path: str
    """Empty where no one file is to blame."""
    message: str
    details: tuple[str, ...] = ()
    certain: bool = True
    """False where the state cannot be judged, which makes a verdict unknown."""

    def is_like(self, other: "Problem") -> bool:
        """What is asked of the whole state has not gone away when it shows in another file."""
        return self.rule == other.rule and (self.path == other.path or self.rule in ("not-atomic", "promise", "rerun"))

    @property
    def kind(self) -> Kind:
        return next((kind for kind, rules in _KINDS.items() if self.rule in rules), "data-loss")


def doubt(path: str, message: str) -> Problem:
    """The message names the option that would settle it."""
    return Problem("damaged", path, message, certain=False)


def unreadable(path: str) -> Problem:
    words = "changes in a format that the harness cannot read"
    return doubt(path, f"{path} {words}; print its records with --view, test it with --check, or --ignore it")

"""The kinds of problem that one state can have."""

from typing import Literal, NamedTuple

from harness.verdicts import Kind

Rule = Literal[
    "missing", "damaged", "not-copied", "unsound", "torn", "rows-lost", "stale-index", "dangling", "exposed",
    "incomplete", "not-atomic", "promise", "view", "server", "stuck", "lost-by-next-run", "corrupted-by-next-run",
    "check", "recover", "hang", "step", "repeated", "destroyed", "refused", "overbooked",
]  # fmt: skip
"""`step` means an intermediate version that is whole. `repeated` means work done twice, which is no finding."""

_KINDS: dict[Kind, tuple[Rule, ...]] = {
    "corruption": ("unsound", "torn", "stale-index", "dangling", "view", "server", "corrupted-by-next-run"),
    "unexplained-change": ("exposed",),
    "false-claim": ("promise", "overbooked"),
    "expectation": ("not-atomic", "check", "recover", "refused"),
    "stuck": ("stuck",),
    "hang": ("hang",),
}
OF_THE_NEXT_RUN = ("stuck", "lost-by-next-run", "corrupted-by-next-run")
_OF_A_PROGRAM = (*OF_THE_NEXT_RUN, "view", "server", "check", "recover", "hang", "refused", "overbooked")
_OF_THE_WHOLE_STATE = ("not-atomic", "promise", *OF_THE_NEXT_RUN)


class TableHarm(NamedTuple):
    table: str
    fate: str = "are missing"
    """What is wrong with its rows."""
    lost: int = 0


class Problem(NamedTuple):
    rule: Rule
    path: str
    """It is empty if no single file is to blame."""
    message: str
    """What the fault leaves, like "settings.json empty", or what a program then does, like "--check exited 1"."""
    details: tuple[str, ...] = ()
    doubt: str = ""
    """Why the harness cannot tell that this is wrong, with the option that would settle it."""
    is_recoverable: bool = False
    """Whether it stops being a loss if the next run finishes the work."""
    copies: tuple[str, ...] = ()
    """The files that hold the missing data. If there are any, the next run must read one of them."""
    crashes: int = 1
    """How many crashes in a row it takes to cause this."""
    cure: str = ""
    """A cure that was already tested while the problem was being found."""
    tables: tuple[TableHarm, ...] = ()
    """Every table that is harmed. The message names only the first."""

    @property
    def is_final(self) -> bool:
        return not self.doubt and not self.is_recoverable

    @property
    def is_removal(self) -> bool:
        return self.rule in ("missing", "rows-lost", "lost-by-next-run")

    @property
    def kind(self) -> Kind:
        return next((kind for kind, rules in _KINDS.items() if self.rule in rules), "data-loss")

    @property
    def is_of_a_program(self) -> bool:
        """Whether the message describes what a program does, rather than what is left on disk."""
        return self.rule in _OF_A_PROGRAM

    def sentence(self, fault: str) -> str:
        return f"after {fault}, {self.message}" if self.is_of_a_program else f"{fault} leaves {self.message}"

    def as_final(self) -> "Problem":
        return self._replace(doubt="", is_recoverable=False)

    def is_like(self, other: "Problem") -> bool:
        """Whether the two are the same problem. A problem of the whole state is the same in whichever file it shows."""
        return self.rule == other.rule and (self.path == other.path or self.rule in _OF_THE_WHOLE_STATE)


def unreadable(path: str) -> str:
    words = "changes in a format that the harness cannot read"
    return f"{path} {words}; print its records with --view, test it with --check, or --ignore it"


def undecided(path: str) -> str:
    return f"{path} is neither old nor new, and only the next run can say whether that matters; leave out --no-rerun"

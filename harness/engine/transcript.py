"""Records what commands print, and freezes the case at each line that claims something."""

import re
from collections.abc import Callable, Collection
from typing import Literal

from harness.backends.events import Call
from harness.engine.command import Command
from harness.engine.setting import Setting
from harness.engine.triggers import Triggers
from harness.engine.witness import Witness
from harness.errors import CannotJudge
from harness.facts.base import FACTS
from harness.history import Claimed, History, Printed, Rechecked, Trouble

_LINES_MAX = 5000
_CLAIMS_MAX = 300
_LINE_MAX = 2000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


class Transcript:
    def __init__(self, setting: Setting, history: History, witness: Witness, triggers: Triggers) -> None:
        self.on_claim: Callable[[Claimed], None] | None = None
        self._setting, self._history, self._witness, self._triggers = setting, history, witness, triggers

    def printed(
        self, command: Command, stream: Literal["terminal", "log"], profile: str, raw: str, call: Call | None
    ) -> bool:
        command.lines += 1
        if command.lines > _LINES_MAX:
            if command.lines == _LINES_MAX + 1:
                self._history.add(Trouble(text=f"`{command.name}` printed more than {_LINES_MAX:,} lines"))
            return False
        # The case's folder has another name in each run, and means nothing to a reader.
        line = _ESCAPE.sub("", raw[:_LINE_MAX]).rstrip().replace(str(self._setting.world.user_home), "~")
        if not line:
            return False
        printed = self._history.add(Printed(command=command.name, stream=stream, text=line))
        for name, claim in command.claims.items():
            if (found := claim.match(line)) is not None:
                self._claim(command, printed, profile, name, {**command.values, **claim.values, **found})
        return stream == "terminal" and self._triggers.printed(command.process, line, call)

    def _claim(self, command: Command, printed: Printed, profile: str, name: str, values: dict[str, str]) -> None:
        fact = command.claims[name].fact
        if len(command.claimed) >= _CLAIMS_MAX:
            command.claims = {}
            raise CannotJudge(f"`{command.name}` made more than {_CLAIMS_MAX} claims")
        claimed = Claimed(
            command=command.name,
            claim=name,
            line=printed.text,
            stream=printed.stream,
            profile=values.get("profile") or self._setting.target.file.profile_named_in(printed.text) or profile,
            values=values,
            evidence={},
        )
        if fact:
            claimed.evidence = self._witness.observe(fact, values, claimed.profile, command)
        command.claimed.append(self._history.add(claimed))
        if self.on_claim:
            self.on_claim(claimed)

    def recheck(self, command: Command, *, excused: Collection[str] = ()) -> None:
        for claimed in command.claimed:
            fact = self._setting.target.file.claims[claimed.claim].fact
            if fact and FACTS[fact].lasting and fact not in excused:
                evidence = self._witness.observe(fact, claimed.values, claimed.profile, command)
                self._history.add(Rechecked(claimed_at=claimed.at, evidence=evidence))

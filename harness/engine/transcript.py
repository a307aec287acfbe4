"""Records what commands print, and freezes the case at each line that claims something."""

import re
from collections.abc import Callable, Collection
from typing import Literal

from harness.backends.events import Call
from harness.engine.command import Command
from harness.engine.screen import Line, Screen
from harness.engine.setting import Setting
from harness.engine.streams import LINE_BYTES_MAX
from harness.engine.triggers import Triggers
from harness.engine.witness import Witness
from harness.errors import CannotJudge
from harness.facts.base import FACTS
from harness.history import Claimed, Erased, History, Leaked, Printed, Rechecked, Trouble
from harness.state.allowed import AllowedChanges
from harness.targets.patterns import fill_globs

_LINES_MAX = 5000
_CLAIMS_MAX = 300
_OUTPUT_BYTES_MAX = 64 * 2**20
_GAP = re.compile(r"\s{200,}")


class Transcript:
    def __init__(
        self, setting: Setting, history: History, witness: Witness, triggers: Triggers, allowed: AllowedChanges
    ) -> None:
        self.on_claim: Callable[[Claimed], None] | None = None
        self._setting, self._history, self._witness, self._triggers = setting, history, witness, triggers
        self._allowed, self._complaints = allowed, set[str]()

    def printed(
        self, command: Command, stream: Literal["terminal", "log"], profile: str, raw: str, call: Call | None
    ) -> bool:
        size = len(raw.encode())
        command.lines, command.size = command.lines + bool(raw.strip()), command.size + size
        limits = {
            f"a line longer than the limit of {LINE_BYTES_MAX // 2**20} MB": size > LINE_BYTES_MAX,
            f"more than {_LINES_MAX:,} lines": command.lines > _LINES_MAX,
            f"more than the limit of {_OUTPUT_BYTES_MAX // 2**20} MB": command.size > _OUTPUT_BYTES_MAX,
        }
        if excess := next((words for words, is_passed in limits.items() if is_passed), None):
            if (text := f"`{command.name}` printed {excess}") not in self._complaints:
                self._complaints.add(self._history.add(Trouble(text=text)).text)
            return False
        raw = self._without_secrets(command, stream, raw)
        screen = command.screen if stream == "terminal" else Screen()
        holds = [self._shown(command, stream, profile, line, call) for line in screen.write(raw)]
        return any(holds)

    def _shown(
        self, command: Command, stream: Literal["terminal", "log"], profile: str, line: Line, call: Call | None
    ) -> bool:
        # The case's folder has another name in each run, and means nothing to a reader.
        text = line.text.rstrip().replace(str(self._setting.world.user_home), "~")
        text = self._without_secrets(command, stream, text)  # Colour codes may have split a secret in the raw line.
        for earlier in [each for each in line.shown if each not in text]:
            self._history.add(Erased(printed_at=line.shown.pop(earlier)))
        if not text or text in line.shown:
            return False
        printed = self._history.add(Printed(command=command.name, stream=stream, text=text))
        line.shown[text], narrowed = printed.at, _GAP.sub("  ", text)  # A long gap makes a pattern slow to fail.
        for name, claim in command.claims.items():
            if (found := claim.match(narrowed)) is not None:
                values = {**command.values, **claim.values, **found}
                self._allowed.changes.add(temporary=fill_globs(claim.changes, values))
                self._claim(command, printed, profile, name, values)
        return stream == "terminal" and self._triggers.printed(command.process, text, call)

    def _without_secrets(self, command: Command, stream: Literal["terminal", "log"], text: str) -> str:
        """Records each secret that the text shows, and keeps its value out of the history and the reports."""
        for secret in command.secrets:
            if secret.value in text:
                text = text.replace(secret.value, "<secret>")
                self._history.add(Leaked(command=command.name, stream=stream, file=secret.file, key=secret.key))
        return text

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
            if (
                fact
                and fact not in excused
                and (FACTS[fact].lasting or claimed.values.keys() & FACTS[fact].about_the_end)
            ):
                evidence = self._witness.observe(fact, claimed.values, claimed.profile, command, is_over=True)
                self._history.add(Rechecked(claimed_at=claimed.at, evidence=evidence))

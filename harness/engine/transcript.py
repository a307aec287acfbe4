"""Records what commands print, and freezes the case at each line that claims something."""

import re
from collections.abc import Callable, Collection
from typing import Literal

from harness.backends.events import Call
from harness.engine.command import Command
from harness.engine.fact_observer import FactObserver
from harness.engine.screen import Line, Screen
from harness.engine.setting import CaseSettings
from harness.engine.streams import LINE_BYTES_MAX
from harness.engine.triggers import Triggers
from harness.errors import CannotJudge
from harness.facts.base import FACTS
from harness.history import Claimed, Erased, History, Leaked, Note, Printed, Rechecked, Trouble
from harness.state.allowed import AllowedChanges
from harness.targets.model import Claim
from harness.targets.patterns import fill_globs
from harness.targets.rewording import is_paraphrase, match_reworded

_LINES_MAX = 5000
_CLAIMS_MAX = 300
_OUTPUT_BYTES_MAX = 64 * 2**20
_GAP = re.compile(r"\s{200,}")


class Transcript:
    def __init__(
        self,
        setting: CaseSettings,
        history: History,
        observer: FactObserver,
        triggers: Triggers,
        allowed: AllowedChanges,
    ) -> None:
        self.on_claim: Callable[[Claimed], None] | None = None
        self._setting, self._history, self._observer, self._triggers = setting, history, observer, triggers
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
        count = len(command.claimed)
        for name, claim in command.claims.items():
            if (found := claim.match(narrowed)) is not None:
                self._allow(claim, {**command.values, **claim.values, **found})
                self._record(command, self._observed(command, printed, profile, name, found))
        if stream == "terminal" and len(command.claimed) == count:
            self._note_rewording(command, printed, profile)
        return stream == "terminal" and self._triggers.printed(command.process, text, call)

    def _without_secrets(self, command: Command, stream: Literal["terminal", "log"], text: str) -> str:
        """Records each secret that the text shows, and keeps its value out of the history and the reports."""
        for secret in command.secrets:
            if secret.value in text:
                text = text.replace(secret.value, "<secret>")
                self._history.add(Leaked(command=command.name, stream=stream, file=secret.file, key=secret.key))
        return text

    def _observed(self, command: Command, printed: Printed, profile: str, name: str, found: dict[str, str]) -> Claimed:
        claim = command.claims[name]
        if len(command.claimed) >= _CLAIMS_MAX:
            command.claims = {}
            raise CannotJudge(f"`{command.name}` made more than {_CLAIMS_MAX} claims")
        values = {**command.values, **claim.values, **found}
        profile = values.get("profile") or self._setting.target.file.profile_named_in(printed.text) or profile
        return Claimed(
            command=command.name,
            claim=name,
            line=printed.text,
            stream=printed.stream,
            profile=profile,
            values=values,
            evidence=self._observer.observe(claim.fact, values, profile, command) if claim.fact else {},
        )

    def _allow(self, claim: Claim, values: dict[str, str]) -> None:
        self._allowed.changes.add(temporary=fill_globs(claim.changes, values))

    def _record(self, command: Command, claimed: Claimed) -> None:
        command.claimed.append(self._history.add(claimed))
        if self.on_claim:
            self.on_claim(claimed)

    def _note_rewording(self, command: Command, printed: Printed, profile: str) -> None:
        for name, claim in self._awaited_successes(command):
            found = match_reworded(claim.says, printed.text)
            if found is not None and _can_be_judged(claim, {**command.values, **found}):
                # A closing remark must not take the place of a line with figures to check.
                if found or not command.reworded:
                    command.reworded = printed, self._observed(command, printed, profile, name, found)
                return
            if _can_be_judged(claim, command.values) and is_paraphrase(claim.says, printed.text, command.values):
                command.paraphrase = printed, name

    def _awaited_successes(self, command: Command) -> list[tuple[str, Claim]]:
        """Returns the reports of success that are still due.

        A sweep gets none, since it needs exact wording at once.
        """
        required = command.verb.requires
        if self.on_claim or any(each.claim in required for each in command.claimed):
            return []
        return [(name, each) for name, each in command.claims.items() if name in required and each.outcome == "success"]

    def accept_rewording(self, command: Command) -> None:
        """Judges the nearest line as the report of success, if a command exited 0 without the required one."""
        if not self._awaited_successes(command):
            return
        if command.reworded:
            printed, claimed = command.reworded
        elif command.paraphrase:
            # Many lines of a healthy run are as near as this, so the evidence is taken only once it is needed.
            printed, name = command.paraphrase
            claimed = self._observed(command, printed, command.profile, name, {})
        else:
            return
        command.reworded_at = printed.at
        self._allow(command.claims[claimed.claim], claimed.values)
        self._record(command, claimed)
        self._history.add(Note(text=f"“{claimed.line.strip()}” was judged as a rewording of {claimed.claim}"))

    def recheck(self, command: Command, *, excused: Collection[str] = ()) -> None:
        for claimed in command.claimed:
            fact = self._setting.target.file.claims[claimed.claim].fact
            if (
                fact
                and fact not in excused
                and (FACTS[fact].lasting or claimed.values.keys() & FACTS[fact].about_the_end)
            ):
                evidence = self._observer.observe(fact, claimed.values, claimed.profile, command, is_over=True)
                self._history.add(Rechecked(claimed_at=claimed.at, evidence=evidence))


def _can_be_judged(claim: Claim, values: dict[str, str]) -> bool:
    return claim.fact is not None and {*claim.values, *values} >= {*FACTS[claim.fact].needs}

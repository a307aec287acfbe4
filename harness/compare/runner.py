"""Runs a trial on one version, confined, with a user at its terminal.

The clock and the random bytes are served by the harness. So two versions that behave alike mostly leave the same
bytes, and a cached home is as old each time as when it was made.
"""

import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from harness.backends import FORKS
from harness.backends.base import Supervisor, Timekeeper
from harness.backends.events import Process, Watcher
from harness.backends.terminal import Terminal
from harness.compare.coverage import LineCoverage, take_coverage
from harness.compare.prompts import answer_to
from harness.compare.source import names_by_first_line
from harness.compare.trials import Trial
from harness.compare.versions import PROBE, ProgramVersion
from harness.compare.watching import CallLog, Ticker
from harness.errors import CannotJudge
from harness.state.tree import Tree
from harness.sweep.disk.folder import StateFolder
from harness.world.model import World

TICK = 0.01
_ANSWERS_MAX = 12
_RESTS_BEFORE_AN_ANSWER, _RESTS_BEFORE_THE_END = 3, 300
_SLEEPS_BEFORE_AN_ANSWER, _SLEEPS_SKIPPED_MAX = 20, 300
_SECONDS_MAX = 90
_PID_BLOCKS = 60
_EDITOR = """#!/bin/sh\nfor file; do :; done; echo '# A line that the user has typed.' >> "$file"\n"""
_VARIANTS = [(0, 1), (67, 3), (131, 40), (29, 11), (193, 7), (101, 2), (251, 19), (11, 5)]
"""How many seconds later each variant of a trial starts, and how fast its clock goes."""
VARIANTS = len(_VARIANTS)


class TrialRun(NamedTuple):
    tree: Tree
    status: int | None
    """None if it did not end by itself."""
    output: str
    answers: tuple[str, ...]
    coverage: LineCoverage
    log: CallLog
    refused: tuple[str, ...]
    seconds: float


@dataclass
class _Preloader:
    process: Process
    requests: int
    libraries: int = 0
    """How many of the runner's it has imported."""


class TrialRunner:
    """`world.folder` is made to hold each home in turn. Its parent is all that a run can change."""

    def __init__(self, tracer: Supervisor, world: World) -> None:
        self._tracer, self._world, self._case = tracer, world, world.folder.parent
        self._notes = self._case / "lines"
        self._notes.mkdir(parents=True, exist_ok=True)
        self._folder, self._fence = StateFolder(world.folder, sees_every_run=True), tracer.fence(self._case)
        tracer.watch(self._fence, self._folder.watcher)
        editor = self._case / "editor"
        editor.write_text(_EDITOR)
        editor.chmod(0o755)
        self._variables = {"HERMES_HARNESS_LINES": str(self._notes), "EDITOR": str(editor), "VISUAL": str(editor)}
        self._terminal = Terminal()
        self._preloaders: dict[Path, _Preloader] = {}
        self._libraries: dict[str, None] = {}
        """Those that any run has imported."""

    def run(
        self,
        version: ProgramVersion,
        trial: Trial,
        home: Tree,
        moment: float,
        variant: int = 0,
        variables: Mapping[str, str] | None = None,
        watchers: Sequence[Watcher] = (),
    ) -> TrialRun:
        """Variants differ in all that a program should not depend on. The first few, which confirm, start anew."""
        tracer, (later, pace) = self._tracer, _VARIANTS[variant]
        self._folder.materialize(home)
        self._fence.refused.clear()
        variables = {**self._variables, **(variables or {})}
        script = None if 0 < variant <= 3 or os.environ.get(FORKS) == "off" else version.script(trial.driver)
        preloader = self._preloader(version) if script else None
        # On a home that it has left, a trial must not draw the same ids again.
        seed = (trial.seed + int(moment)) * len(_VARIANTS) + variant
        clock = tracer.timekeeper(seed, moment + later, dates_only=True)
        log = CallLog(str(self._world.folder), str(version.tree), trial.failed_call, trial.meanwhile)
        started = time.monotonic()
        words = trial.words(version.target.file.profile_arguments)
        with ExitStack() as stack:
            (terminal := self._terminal).reset()
            for watcher in (clock, Ticker(clock, pace), log, *watchers):
                tracer.watch(watcher)
                stack.callback(tracer.unwatch, watcher)
            stack.callback(self._kill_the_run)
            # An id that an earlier command has left in the home should not be this one's.
            for _ in range(1 + (trial.seed + variant) % _PID_BLOCKS):
                clock.launching()
            if preloader and script:
                stdio = [terminal.path if trial.has_terminal else os.devnull, terminal.path, terminal.path]
                process = self._fork(preloader, {"arguments": script + words, "stdio": stdio, "variables": variables})
            else:
                nothing = stack.enter_context(open(os.devnull, "rb")).fileno()
                process = tracer.run(
                    "command",
                    version.command(trial.driver) + words,
                    cwd=self._world.user_home,
                    environment=version.environment(self._world) | variables | {"PYTHONHASHSEED": str(variant)},
                    stdio=[terminal.descriptor if trial.has_terminal else nothing, *[terminal.descriptor] * 2],
                )
            user = _User(tracer, terminal, clock, trial)
            status = user.attend(process, min(version.target.file.timeout, _SECONDS_MAX))
            terminal.read()
        if preloader and (modules := self._case / "modules").exists():
            self._libraries |= dict.fromkeys(modules.read_text("utf-8").split())
            modules.unlink()
        coverage = take_coverage(self._notes, log.read_in_tree, lambda path: names_by_first_line(version.tree / path))
        refused, seconds = tuple(self._fence.refused), time.monotonic() - started
        return TrialRun(
            self._folder.read(), status, terminal.text, tuple(user.answers), coverage, log, refused, seconds
        )

    def _kill_the_run(self) -> None:
        spared = [each.process for each in self._preloaders.values()]
        while living := [process for process in self._tracer.living() if process not in spared]:
            for process in living:
                self._tracer.signal(process, "kill")
            self._tracer.step()

    def _preloader(self, version: ProgramVersion) -> _Preloader:
        tracer, ready = self._tracer, self._case / "ready"
        preloader = self._preloaders.get(version.program.bin)
        is_new = not preloader or preloader.process.status is not None
        if preloader and not is_new and preloader.libraries == len(self._libraries):
            return preloader
        # A process can be served the time later only if a clock has seen it start.
        watchers = tracer.timekeeper(0, time.time(), dates_only=True), CallLog(os.devnull, os.devnull)
        tracer.watch(*watchers)
        if not preloader or is_new:
            reader, writer = os.pipe()
            process = tracer.run(
                "command",
                [str(version.program.python), str(PROBE / "preloader.py")],
                cwd=self._case,
                environment=version.environment(self._world) | {"PYTHONHASHSEED": "0"},
                stdio=[reader, *[self._terminal.descriptor] * 2],
            )
            os.close(reader)
            preloader = self._preloaders[version.program.bin] = _Preloader(process, writer)
        names, preloader.libraries = list(self._libraries)[preloader.libraries :], len(self._libraries)
        self._ask(preloader, {"preload": names, "ready": str(ready)})
        deadline = time.monotonic() + _SECONDS_MAX
        while preloader.process.status is None and time.monotonic() < deadline:
            if not tracer.step() and ready.exists():
                break
            watchers[0].skip_to_next_waking()
            self._terminal.read()
        for watcher in watchers:
            tracer.unwatch(watcher)
        if not ready.exists():
            raise CannotJudge(f"the program's libraries could not be imported ahead of it; set {FORKS}=off")
        ready.unlink()
        return preloader

    def _ask(self, preloader: _Preloader, request: Mapping[str, object]) -> None:
        """Through a file, since a long request would fill the pipe while its reader waits for us."""
        (file := self._case / "request.json").write_text(json.dumps(request))
        os.write(preloader.requests, os.fsencode(f"{file}\n"))

    def _fork(self, preloader: _Preloader, request: Mapping[str, object]) -> Process:
        places = {"folder": str(self._world.user_home), "modules": str(self._case / "modules")}
        self._ask(preloader, {**request, **places})

        def children() -> list[Process]:
            return [process for process in self._tracer.living() if process.parent is preloader.process]

        if not self._tracer.run_until(children, _SECONDS_MAX):
            raise CannotJudge(f"the program could not be forked; set {FORKS}=off")
        return children()[0]


class _User:
    """Answers prompts, lets the time pass while nothing happens, and interrupts a command that only waits."""

    def __init__(self, tracer: Supervisor, terminal: Terminal, clock: Timekeeper, trial: Trial) -> None:
        self._tracer, self._terminal, self._clock, self._trial = tracer, terminal, clock, trial
        self.answers: list[str] = []
        self._random, self._answered_at = Random(trial.seed), 0
        self._rests = self._skipped = self._hints = self._skipped_at_last_output = 0

    def attend(self, process: Process, seconds: float) -> int | None:
        deadline = time.monotonic() + seconds
        while process.status is None and time.monotonic() < deadline:
            if self._tracer.step():
                continue
            if self._terminal.read():
                self._rests, self._skipped_at_last_output = 0, self._skipped
            elif self._tracer.at_rest():
                self._at_rest()
            if self._rests > _RESTS_BEFORE_THE_END or self._skipped > _SLEEPS_SKIPPED_MAX:
                self._rests, self._skipped, self._hints = (
                    _RESTS_BEFORE_THE_END * 5 // 6,
                    _SLEEPS_SKIPPED_MAX * 5 // 6,
                    self._hints + 1,
                )
                if self._hints > 2:
                    break
                self._tracer.signal(process, "interrupt") if self._hints > 1 else self._terminal.end_input()
        return None if self._hints > 1 else process.status

    def _at_rest(self) -> None:
        self._rests += 1
        shown = self._terminal.text[self._answered_at :]
        # While it asks, another thread may go on waking and sleeping, so that it never rests for long.
        sleeps = self._skipped - self._skipped_at_last_output
        is_waiting = self._rests >= _RESTS_BEFORE_AN_ANSWER or sleeps >= _SLEEPS_BEFORE_AN_ANSWER
        if is_waiting and shown.rpartition("\n")[2].strip() and self._trial.has_terminal:
            self._answer(shown)
        elif self._tracer.awaits_real_time():
            self._clock.pass_real_wait(int(TICK * 10**9))
            while self._clock.wake_the_due():
                pass
        elif self._clock.skip_to_next_waking():
            self._rests, self._skipped = self._rests - 1, self._skipped + 1

    def _answer(self, shown: str) -> None:
        self._answered_at += len(shown)
        if len(self.answers) >= _ANSWERS_MAX:
            self._terminal.end_input()
            self._skipped += _SLEEPS_SKIPPED_MAX // 3  # Some ask again for ever.
            return
        values = [value for argument in self._trial.arguments for value in argument.values]
        drawn, given = answer_to(shown, values, self._random), self._trial.answers[len(self.answers) :]
        self.answers.append(given[0] if given else drawn)
        self._terminal.type(f"{self.answers[-1]}\n")

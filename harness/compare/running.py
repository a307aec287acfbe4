"""Runs a whole comparison: discover, explore, search the diff, sweep, and conclude."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from harness.backends import backend
from harness.backends.base import Supervisor
from harness.cache import growing
from harness.compare import accepted, reach, wording
from harness.compare.bench import TrialBench
from harness.compare.corpus import Corpus
from harness.compare.coverage import MODULE
from harness.compare.diff import diff_of
from harness.compare.directed import DirectedSearch
from harness.compare.discovery import Commands, discover
from harness.compare.drawing import Drawer
from harness.compare.exploring import FIRST_AGE, CorpusBuilder
from harness.compare.mutation import Mutator
from harness.compare.place import Scope, case_folder, first_home, own_case_folder, world_as_json, world_from_json
from harness.compare.pool import Search, worker_pool
from harness.compare.source import SourceIndex
from harness.compare.sweeping import Sweeper, faults_for, rivals_for, telling_first
from harness.compare.trials import Trial, TrialResult
from harness.compare.versions import VersionPair
from harness.compare.vocabulary import HomeVocabulary
from harness.errors import CannotJudge
from harness.scratch import scratch_folder
from harness.state.fields import FieldReader
from harness.state.wording import counted, listed
from harness.sweep.disk.folder import StateFolder
from harness.verdicts import CaseResult, Violation

WARM_MINUTES, COLD_MINUTES = 4, 25
_CORPUS_FORMAT = 1
_EXPLORING_SHARE, _CATCHING_UP_SHARE, _SWEEPING_SHARE = 0.84, 0.3, 0.4
_SWEEPS_MAX = 4
_HOMES = "homes"
_DEPENDENCIES = ("pyproject.toml", "uv.lock", "requirements.txt", "poetry.lock")


@dataclass(frozen=True, kw_only=True)
class Settings:
    minutes: float | None
    workers: int
    seed: int = 0
    out: Path | None = None
    tell: Callable[[str], None] = lambda line: None
    """Gets a line as each part begins."""


def compare(versions: VersionPair, settings: Settings) -> CaseResult:
    if "record writes" not in backend().abilities:
        raise CannotJudge("`compare` needs Linux, and the back end `trace`")
    file, started = versions.new.target.file, time.monotonic()
    recipe = file.model_dump(include={"name": True, "world": True, "compare": {"given", "history", "examples"}})
    key = [_CORPUS_FORMAT, versions.new.program.name, recipe]
    with scratch_folder() as scratch, growing("corpus", [*key, case_folder()]) as folder, ExitStack() as stack:
        comparison = _Comparison(versions, settings, folder, scratch)
        stack.callback(comparison.corpus.drop_unused_homes)
        stack.callback(comparison.corpus.save)
        return replace(comparison.run(started), seconds=time.monotonic() - started)


class _Comparison:
    def __init__(self, versions: VersionPair, settings: Settings, folder: Path, scratch: Path) -> None:
        self._versions, self._settings, self._folder, self._scratch = versions, settings, folder, scratch
        self._file, self.corpus = versions.new.target.file, (corpus := Corpus(folder))
        if not corpus.milestones:
            world, tree = first_home(self._file, began := time.time() - FIRST_AGE)
            corpus.world, corpus.milestones = world_as_json(world), [corpus.homes.save(None, tree, began, "")] * 2
        self._scope = Scope(world_from_json(corpus.world), self._file)
        self._source = SourceIndex(versions.new.source, folder / "source.json")
        self._diff = diff_of(versions.base.source, versions.new.source, self._source)
        self._accepted = accepted.Accepted(versions.base.source, versions.new.source)
        self._violations, self._reasons = list[Violation](), list[str]()
        self._compared = defaultdict[str, int](int)
        self._to_sweep = defaultdict[tuple[str, str], list[TrialResult]](list)
        self._swept, self._faults_swept, self._tried = list[str](), set[str](), list[str]()

    def run(self, started: float) -> CaseResult:
        corpus, settings = self.corpus, self._settings
        random = Random(f"{settings.seed} {len(corpus.entries)}")
        vocabulary = HomeVocabulary(corpus.homes, self._scope, FieldReader(self._scratch))
        drawer = Drawer(corpus, vocabulary, self._source.settings, random)
        mutator = Mutator(corpus, drawer, vocabulary, self._scope, self._source.settings)
        with worker_pool(settings.workers, self._scratch, self._bench) as pool:
            commands = discover(pool, self._versions, corpus.milestones[0], self._folder / "help.json")
            explorer = CorpusBuilder(corpus, commands[0], self._file, drawer, mutator, self._source)
            is_warm = explorer.has_met_every_command
            seconds = 60 * (settings.minutes or (WARM_MINUTES if is_warm else COLD_MINUTES))
            deadline = started + seconds
            if is_warm:
                explorer.catch_up(pool, started + seconds * _CATCHING_UP_SHARE)
            else:
                settings.tell(
                    f"Making homes, and trying {counted(len(commands[0]), 'command')} on them. This is cached."
                )
                explorer.explore(pool, started + seconds * _EXPLORING_SHARE)
                deadline = min(deadline, time.monotonic() + max(60 * WARM_MINUTES, seconds * (1 - _EXPLORING_SHARE)))
            settings.tell(f"Comparing the versions where {counted(len(self._diff.changes), 'change')} can be reached.")
            search = DirectedSearch(corpus, self._diff, commands, self._source, drawer, mutator, self._take)
            searches = search.searches(every_command=self._needs_every_command())
            sweeping_begins = deadline - (deadline - time.monotonic()) * _SWEEPING_SHARE
            pool.run(self._until_a_sweep(searches, sweeping_begins), deadline, lambda: self._violations)
            if not self._violations and not self._to_sweep:
                explorer.explore(pool, deadline)  # What time is left goes to the stages that an earlier run has left.
        while self._to_sweep and not self._violations:
            with own_case_folder():
                self._sweep(deadline)
            if not self._violations and time.monotonic() < deadline:
                with worker_pool(settings.workers, self._scratch, self._bench) as pool:
                    pool.run(self._until_a_sweep(searches, 0), deadline, lambda: self._violations)
        if not explorer.has_met_every_command:
            self._reasons.append("the time ran out before each command had been tried; run it again, and it goes on")
        return self._result(search.reached, commands[1], explorer)

    def _until_a_sweep(self, searches: Iterator[Search[object]], earliest: float) -> Iterator[Search[object]]:
        while not (self._to_sweep and time.monotonic() > earliest) and (search := next(searches, None)):
            yield search

    def _bench(self, tracer: Supervisor, private: Path) -> TrialBench:
        return TrialBench(tracer, self._versions, self._diff, self._scope, self.corpus.homes, private)

    def _follows_lines(self) -> bool:
        return bool(self.corpus.entries) and any(
            name == MODULE for _, name in self.corpus.functions_of(self.corpus.entries[0])
        )

    def _needs_every_command(self) -> bool:
        paths = {change.path for change in self._diff.changes}
        return bool(paths) and (
            not self._follows_lines() or not paths.isdisjoint(_DEPENDENCIES) or bool(self._file.compare.build)
        )

    def _command_line(self, trial: Trial) -> str:
        line = trial.command_line(self._file.program, self._file.profile_arguments)
        return line.replace(str(self._scope.world.user_home), "~")

    def _take(self, report: TrialResult) -> None:
        self._compared[report.trial.command] += report.was_compared
        self._tried.append(wording.tried(report, self._command_line(report.trial)))
        for fault in (each for each in faults_for(report) if each not in self._faults_swept):
            self._to_sweep[fault, report.trial.command].append(report)
        if not report.finding or self._violations:
            return
        for line, regressions in wording.by_place(report.finding.regressions, self._scope).items():
            if not self._accepted.covers(line):
                command = self._command_line(wording.shortened(report.trial))
                violation = wording.violation(line, regressions, report, command, self._diff.changes)
                self._violations.append(replace(violation, kept=_HOMES if self._settings.out else ""))
        if self._violations and (out := self._settings.out):
            for name, home in zip(("before", "base", "new"), report.finding.homes, strict=True):
                (out / _HOMES).mkdir(exist_ok=True)
                StateFolder(out / _HOMES / name).materialize(self.corpus.homes.load(home).tree)

    def _sweep(self, deadline: float) -> None:
        sweeper = Sweeper(self._versions, self._scope, self.corpus.homes, self._settings.workers)
        cheapest = sorted(self._to_sweep.items(), key=lambda item: min(each.seconds for each in item[1]))
        firsts = {fault: reports for (fault, _), reports in reversed(cheapest)}
        waiting = [*firsts.items(), *((fault, own) for (fault, _), own in cheapest if own is not firsts[fault])]
        self._faults_swept.update(firsts)
        self._to_sweep.clear()
        for number, (fault, reports) in enumerate(waiting[:_SWEEPS_MAX]):
            # Each kind of fault is swept once, however late it is.
            if self._violations or (number >= len(firsts) and time.monotonic() > deadline):
                break
            report = min(reports, key=telling_first)
            rivals = rivals_for(report, (each for _, own in cheapest for each in own), self.corpus.entries)
            command = self._command_line(wording.shortened(report.trial))
            calls = listed([" ".join(each) for each in sorted(report.other_calls)])
            for rival in rivals:
                beside = f" beside `{self._command_line(wording.shortened(rival.trial))}`" if fault == "race" else ""
                self._settings.tell(f"Sweeping {fault} on `{command}`{beside}, whose calls differ: {calls}.")
                found, reason = sweeper.new_findings(report, rival, fault, deadline)
                if not reason or fault != "race":
                    break
            is_owed = number < len(firsts) or time.monotonic() < deadline
            if not reason:
                self._swept.append(f"{fault} on `{command}`")
            elif is_owed and not self._accepted.covers(line := f"unswept {fault} {report.trial.command}"):
                doubt = f"{fault} could not be swept on `{command}`, whose calls differ: {reason}"
                self._reasons.append(f"{doubt}\n{wording.accepting(line)}")
            for each in found:
                if not self._accepted.covers(line := f"{fault} {each.cause}"):
                    details = (
                        *each.details,
                        *wording.guilty_lines(report, self._diff.changes),
                        wording.accepting(line),
                    )
                    message = f"`{command}`: {each.message}, which does not happen on the base"
                    self._violations.append(replace(each, cause=line, message=message, details=details))

    def _result(self, reached: set[int], commands: Commands, explorer: CorpusBuilder) -> CaseResult:
        compared = {name: count for name, count in self._compared.items() if count}
        writing = [name for name in commands if explorer.writes(name)]
        notes = [
            f"{counted(len(commands), 'command')} found; {len(writing):,} were seen to write",
            f"{counted(sum(compared.values()), 'run')} of {counted(len(compared), 'command')} compared",
            *(f"swept {each}" for each in self._swept),
            *(f"accepted: {line}" for line in self._accepted.used),
        ]
        if not self._violations:
            notes += self._unreached(reached, is_final=explorer.has_met_every_command)
        if not compared:
            self._reasons.append("no command that writes to the home could be compared")
        if out := self._settings.out:
            listing = reach.listing(commands, self.corpus, explorer, self._file.program)
            (out / "commands.txt").write_text(listing, "utf-8")
            (out / "trials.txt").write_text("".join(self._tried), "utf-8", "replace")
        return CaseResult(
            id="compare",
            scenario="compare",
            verdict="fail" if self._violations else "unknown" if self._reasons else "pass",
            violations=self._violations,
            reasons=[] if self._violations else self._reasons,
            notes=notes,
            setup=[f"Ran the tree and the commit {self._versions.base_commit[:10]} on the same homes."],
        )

    def _unreached(self, reached: set[int], *, is_final: bool) -> list[str]:
        """Gives the notes. What may write is a reason for doubt, to be accepted only once all commands are tried."""
        statements = {number: change for number, change in enumerate(self._diff.changes) if change.line}
        unreached = [change for number, change in statements.items() if number not in reached]
        notes = [f"{len(statements) - len(unreached):,} of {counted(len(statements), 'changed statement')} reached"]
        for gap in reach.gaps(unreached, self.corpus, self._source):
            if gap.may_write and is_final and not self._accepted.covers(gap.line):
                self._reasons.append(f"nothing reached {gap.place}, which can write. {wording.accepting(gap.line)}")
            else:
                notes.append(f"not reached: {gap.place}")
        return notes if statements else []

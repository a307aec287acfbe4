"""Fills the corpus, with the base's own commands: first a home that has several of everything, then each command on it.

It goes in stages, and can stop at any moment. A later run goes on from there.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from operator import methodcaller

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.discovery import Commands, leaves
from harness.compare.drawing import Drawer, names_in
from harness.compare.edits import edited
from harness.compare.examples import read_example
from harness.compare.focus import Focus
from harness.compare.mutation import Mutator
from harness.compare.pool import Pool, Search
from harness.compare.source import SourceIndex
from harness.compare.trials import DAY, DRAWN, SHELL, Argument, Edit, Trial, TrialResult
from harness.compare.values import STORED_SECRET
from harness.compare.yields import Yields
from harness.targets.model import TargetFile

FIRST_AGE = 200 * DAY
_CREATES = re.compile(r"(?i)\b(add|create|new|set|install|subscribe|init|save|insert|put|backup|snapshot|export)\b")
_GROWTH_MAX, _SIZE_MAX = 2 << 20, 32 << 20
_ALTERED_MAX = 3
_COMMON_SHARE = 0.05

Tasks = Iterable[tuple[str, Search[object]]]
"""Each with a name, by which a later run knows that it is done."""


class CorpusBuilder:
    def __init__(
        self,
        corpus: Corpus,
        commands: Commands,
        file: TargetFile,
        drawer: Drawer,
        mutator: Mutator,
        source: SourceIndex,
    ) -> None:
        self._corpus, self._commands, self._file, self._source = corpus, commands, file, source
        self._drawer, self._mutator, self._random = drawer, mutator, drawer.random
        self._leaves = set(leaves(commands))
        self._stages: list[Callable[[], Tasks]] = [
            partial(self._recalling, "200 days ago"),
            lambda: _each(self._likely_creators(), self._create),
            partial(self._waiting, 160),
            partial(self._recalling, "40 days ago"),
            lambda: _each(self._likely_creators(), self._create),
            partial(self._waiting, 39),
            lambda: _each(filter(self._has_written, self._likely_creators()), self._create),
            partial(self._recalling, "today"),
            self._following_examples,
            self._meeting_commands,
            lambda: _each(self._writers(), self._vary_a_record),
            lambda: _each(self._not_yet_working(), partial(self._make_work, tries=5)),
            lambda: _each(self._writers(), self._try_options),
            lambda: _each(self._not_yet_working(), partial(self._make_work, tries=5)),
            lambda: _each(self._writers(), self._store_a_secret),
        ]

    @property
    def has_met_every_command(self) -> bool:
        return self._corpus.stage > self._stages.index(self._meeting_commands)

    def explore(self, pool: Pool, deadline: float) -> None:
        corpus = self._corpus

        def search(name: str, task: Search[object]) -> Search[None]:
            yield from task
            corpus.done.add(name)

        for stage in self._stages[corpus.stage :]:
            if not pool.run((search(name, task) for name, task in stage() if name not in corpus.done), deadline):
                return
            corpus.stage, corpus.done = corpus.stage + 1, set()
            corpus.save()
        self._meet(self._of_the_drivers(), pool, deadline, tries=1)

    def catch_up(self, pool: Pool, deadline: float) -> None:
        """Tries the program's commands that have come since the corpus was made."""
        self._meet(self._of_the_program(), pool, deadline, tries=5)

    def _meet(self, commands: list[Subcommand], pool: Pool, deadline: float, tries: int) -> None:
        tasks = _each(filter(self._is_untried, commands), partial(self._make_work, tries=tries))
        pool.run((search for _, search in tasks), deadline)

    def is_work(self, report: TrialResult) -> bool:
        return report.status == 0 and bool(report.effect.places - self._corpus.routine_places(report.trial.driver))

    def writes(self, name: str) -> bool:
        entries = self._corpus.of_command(name)
        routine = self._corpus.routine_places(Trial(name, "").driver) if entries else set()
        return any(entry.places - routine for entry in entries if entry.status == 0)

    def _may_write(self, name: str) -> bool:
        """Whether a function that few other commands run may write. With no Python to read, any command may."""
        corpus, entries = self._corpus, self._corpus.of_command(name)
        if not entries or not self._source.outlines:
            return True
        for function in {each for entry in entries for each in corpus.functions_of(entry)} & self._source.writers:
            paths = corpus.paths_through(function)
            others = {entry.trial.command for entry in corpus.entries if entry.paths & paths}
            if len(others) <= max(len(self._commands) * _COMMON_SHARE, 12):
                return True
        return False

    def _of_the_program(self) -> list[Subcommand]:
        return [each for each in self._commands.values() if not Trial(each.name, "").driver]

    def _of_the_drivers(self) -> list[Subcommand]:
        return [each for each in self._commands.values() if Trial(each.name, "").driver and each.name in self._leaves]

    def _likely_creators(self) -> list[Subcommand]:
        """Its words only decide how early a command is tried. A target file's history makes this search needless."""
        tried = [] if self._file.compare.history else [c for c in self._of_the_program() if c.name in self._leaves]
        return [each for each in tried if _CREATES.search(f"{each.name} {each.description[:20]}")] or tried

    def _has_written(self, command: Subcommand) -> bool:
        return self.writes(command.name)

    def _is_untried(self, command: Subcommand) -> bool:
        return not self._corpus.of_command(command.name)

    def _meeting_commands(self) -> Tasks:
        commands = (each for each in self._of_the_program() if not self._has_written(each))
        return _each(commands, partial(self._make_work, tries=2))

    def _writers(self) -> list[Subcommand]:
        return list(filter(self._has_written, self._of_the_program()))

    def _not_yet_working(self) -> Iterator[Subcommand]:
        for command in self._of_the_program():
            has_prompts = any(entry.trial.answers for entry in self._corpus.of_command(command.name))
            can_vary = (command.parameters or has_prompts) and not self._corpus.records[command.name].is_hopeless
            if can_vary and not self.writes(command.name) and self._may_write(command.name):
                yield command

    def _waiting(self, days: float) -> Tasks:
        """Meanwhile, the user edits some of the texts that the program has put in the home."""
        homes, last = self._corpus.homes, self._corpus.milestones[-1]
        home, by_name = homes.load(last), defaultdict[str, list[str]](list)
        for path in home.tree.keys() - homes.load(self._corpus.milestones[0]).tree.keys():
            by_name[path.rpartition("/")[2]] += [path] if path.endswith((".md", ".txt")) else []
        edits = [Edit("append", path) for paths in by_name.values() if len(paths) > 3 for path in sorted(paths)[::7]]
        tree = edited(home.tree, edits)
        self._corpus.milestones.append(homes.save(last, tree, home.time + days * DAY, f"{days:g} days pass"))
        return ()

    def _recalling(self, age: str) -> Tasks:
        """Each driver's lines keep their order, and run beside the program's."""
        by_driver = defaultdict[str, list[tuple[str, Trial]]](list)
        for number, line in enumerate(dict[str, tuple[str, ...]](self._file.compare.history.items()).get(age, ())):
            if trial := read_example(line, self._file, self._commands):
                by_driver[trial.driver.replace(SHELL, "")].append((str(number), trial))
        return [(f"{driver}: ", self._recall(steps)) for driver, steps in by_driver.items()]

    def _recall(self, steps: list[tuple[str, Trial]]) -> Search[None]:
        corpus = self._corpus
        for number, trial in (step for step in steps if step[0] not in corpus.done):
            while True:
                report = yield from self._follow(trial._replace(home=corpus.milestones[-1]))
                if not report.home or self._adopt(report.home):
                    break
            corpus.done.add(number)

    def _following_examples(self) -> Tasks:
        def search(lines: Iterable[str]) -> Search[None]:
            home = self._corpus.milestones[-1]
            for line in lines:
                if trial := read_example(line, self._file, self._commands):
                    home = (yield from self._follow(trial._replace(home=home))).home or home

        return ((str(number), search(lines)) for number, lines in enumerate(self._file.compare.examples))

    def _follow(self, example: Trial) -> Search[TrialResult]:
        """What the example leaves open, and the answers to its prompts, are drawn again until it works."""
        is_open = any(DRAWN in each.values for each in example.arguments)
        tried = set[tuple[str, ...]]()
        for number in range(4 if example.driver or not is_open else 12):
            trial = example._replace(seed=self._random.randrange(1 << 30))
            if is_open:
                draws = (self._drawer.completed(trial, self._commands[trial.command]) for _ in range(30))
                trial = next((each for each in draws if tuple(each.words()) not in tried), trial)
                trial = self._drawer.of_one_row(trial) if number % 3 == 1 else trial
                tried.add(tuple(trial.words()))
            report = yield from self._run(trial, is_an_example=True)
            if self.is_work(report) or not (is_open or report.trial.answers):
                break
        return report

    def _run(self, trial: Trial, *, is_an_example: bool = False) -> Search[TrialResult]:
        report: TrialResult = yield methodcaller("explore", trial)
        if trial.driver == SHELL:
            return report
        self._corpus.add(report, is_wanted=is_an_example and report.status == 0)
        record = self._corpus.records[trial.command]
        record.is_in_an_example |= is_an_example
        if not self.is_work(report):
            said = [line.strip() for line in report.output.splitlines() if line.strip() and line.isprintable()]
            ending = "it does not end" if report.status is None else f"it exits {report.status}"
            refused = f", and was refused {report.refused[0].partition(' to ')[0]}" if report.refused else ""
            record.obstacle = f"{ending}{refused}: {said[-1][:120] if said else 'it prints nothing'}"
            needs_the_network = any(each.startswith("connection") for each in report.refused)
            record.is_hopeless = (report.status is None and not report.trial.answers) or needs_the_network
            if report.status == 0 and not trial.arguments:
                record.printed = names_in(report.output)
        return report

    def _make_work(self, command: Subcommand, tries: int, *, is_fresh: bool = False) -> Search[TrialResult]:
        corpus = self._corpus
        options = 1.5 / max(len(command.parameters), 4) if corpus.of_command(command.name) else 0
        trial = self._drawer.trial(command, corpus.milestones[-1], options=options, is_fresh=is_fresh)
        for left in reversed(range(tries)):
            report = yield from self._run(trial)
            is_hopeless = corpus.records[command.name].is_hopeless or not (command.parameters or report.trial.answers)
            is_content = report.status == 0 and not trial.arguments and not options
            if self.is_work(report) or is_hopeless or is_content or not left:
                break
            trial = self._mutator.repaired(command, report)
        return report

    def _create(self, command: Subcommand) -> Search[None]:
        """What a command makes is kept if it can make another. A switch, such as one that stops all work, is not."""
        for _ in range(2):
            first = yield from self._make_work(command, 3, is_fresh=True)
            if first.status != 0 or not first.home or first.effect.size > _SIZE_MAX:
                return
            second = yield from self._another(command, first.trial._replace(home=first.home, answers=()))
            effect = second.effect
            is_a_collection = effect.added and not effect.removed and effect.altered <= _ALTERED_MAX
            if second.status != 0 or not is_a_collection or effect.size - first.effect.size > _GROWTH_MAX:
                return
            if self._adopt(*dict.fromkeys([first.home, second.home])):
                return

    def _another(self, command: Subcommand, worked: Trial) -> Search[TrialResult]:
        """With new names, and as many options as will work together, so that the record has many of its fields."""
        given = {each.parameter for each in worked.arguments}
        extra = [each for each in command.parameters if each.metavar and each.name not in given]
        named = [
            p for p in command.parameters for a in worked.arguments if a.parameter == p.name and a.source == "fresh"
        ]
        for left in reversed(range(4)):
            trial = worked._replace(seed=self._random.randrange(1 << 30))
            for parameter in (*named, *extra):
                trial = self._drawer.with_parameter(trial, command, parameter, is_fresh=True)
            report = yield from self._run(trial)
            if report.status == 0 and report.home:
                break
            innocent = [each for each in extra if each.name.strip("-") not in report.output[-300:]]
            extra = [] if left == 1 else innocent if innocent != extra else self._random.sample(extra, len(extra) // 2)
        return report

    def _adopt(self, *steps: str | None) -> bool:
        """False if another command has changed the same files meanwhile."""
        home: str | None = self._corpus.milestones[-1]
        for step in filter(None, steps):
            home = home and self._corpus.homes.merged(step, home)
        if home:
            self._corpus.milestones[-1] = home
        return bool(home)

    def _vary_a_record(self, command: Subcommand) -> Search[None]:
        """So that the home has things in several states: one paused, one archived, one with a comment."""
        worked = [entry.trial for entry in self._corpus.of_command(command.name) if entry.status == 0 and entry.places]
        if named := [trial for trial in worked if any(each.source.endswith(": id") for each in trial.arguments)]:
            arguments = self._random.choice(named).arguments
            trial = self._drawer.trial(command, self._corpus.milestones[-1])._replace(arguments=arguments)
            yield from self._enrich(self._mutator.moved(command, trial))

    def _store_a_secret(self, command: Subcommand) -> Search[None]:
        """With a command that takes a key and a value, so that a change which prints the settings has one to expose."""
        texts = {"key": "HERON_API_KEY", "value": STORED_SECRET}
        free = [each for each in command.parameters if each.name.strip("-").lower() in texts and not each.choices]
        if len(free) == len(texts):
            trial = self._drawer.trial(command, self._corpus.milestones[-1])
            for each in free:
                argument = Argument(each.name, (texts[each.name.strip("-").lower()],))
                trial = self._drawer.with_parameter(trial, command, each).with_arguments(argument)
            yield from self._enrich(trial)

    def _enrich(self, trial: Trial) -> Search[None]:
        """The fullest home keeps its work, unless that removes something."""
        report = yield from self._run(trial)
        if self.is_work(report) and not report.effect.removed:
            self._adopt(report.home)

    def _try_options(self, command: Subcommand) -> Search[None]:
        entries = self._corpus.of_command(command.name)
        worked = [entry.trial for entry in entries if entry.status == 0 and entry.places]
        tried = {each.parameter for trial in worked for each in trial.arguments}
        start = self._mutator.moved(command, worked[0]._replace(home=self._corpus.milestones[-1], answers=()))
        untried = [each for each in command.parameters if each.name not in tried]
        for parameter in self._random.sample(untried, min(len(untried), 5)):
            yield from self._run(self._drawer.with_parameter(start, command, parameter))
        for _ in range(2 if worked[0].answers else 0):
            yield from self._run(self._mutator.mutated(command, worked[0], None, Focus(), Yields()))


def _each(commands: Iterable[Subcommand], task: Callable[[Subcommand], Search[object]]) -> Tasks:
    """One of each family in turn, so that two workers seldom want the same file, and a short run meets every family."""
    families = defaultdict[str, list[Subcommand]](list)
    for command in commands:
        families[Trial(command.name, "").family].append(command)
    return ((command.name, task(command)) for row in zip_longest(*families.values()) for command in row if command)

"""The trials that have reached new lines, and the homes that they run on. It is cached for the next commit."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.compare.coverage import Function
from harness.compare.homes import HomeStore
from harness.compare.trials import Trial, TrialResult

Place = tuple[str, str]
_ENTRIES_PER_COMMAND_MAX, _HOMES_PER_FAMILY_MAX = 30, 12


@dataclass
class CorpusEntry:
    trial: Trial
    paths: int
    """A bit for each of the corpus's paths that it took. A path is a function with a set of its lines."""
    status: int | None
    places: frozenset[Place]
    seconds: float


@dataclass
class CommandRecord:
    """What is known of one command."""

    runs: int = 0
    seconds: float = 0
    obstacle: str = ""
    """Why it last wrote nothing."""
    is_hopeless: bool = False
    """It waits for ever, or needs the network."""
    is_in_an_example: bool = False
    blamed: dict[str, int] = field(default_factory=dict)
    """How often it has turned down a value, by the parameter and the value's source."""
    printed: list[str] = field(default_factory=list)
    """Names that it has shown, which another command of its family may take."""


class Corpus:
    def __init__(self, folder: Path) -> None:
        self._file, self.homes = folder / "corpus.json", HomeStore(folder / "homes")
        data: dict[str, Any] = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        self.world: str = data.get("world", "")
        self.milestones: list[str] = data.get("milestones", [])
        """The home in which most commands run, as it was after each stage of its making. The last is the fullest."""
        self.stage: int = data.get("stage", 0)
        self.done: set[str] = set(data.get("done", ()))
        """What the stage that is under way has dealt with."""
        self.side_homes = defaultdict[str, list[str]](list, data.get("side_homes", {}))
        """By family, what its commands have left."""
        self.records = defaultdict[str, CommandRecord](
            CommandRecord, {k: CommandRecord(**v) for k, v in data.get("records", {}).items()}
        )
        self._paths: dict[tuple[Function, int], int] = {}
        self._by_function = defaultdict[Function, dict[int, int]](dict)
        self._reached = defaultdict[Function, int](int)
        for path, name, lines in data.get("paths", ()):
            self._number((path, name), int(lines, 16))
        self.entries, self._routine_places = list[CorpusEntry](), dict[str, set[Place]]()
        self._by_command = defaultdict[str, list[CorpusEntry]](list)
        for trial, paths, status, places, seconds in data.get("entries", ()):
            self._keep(
                CorpusEntry(Trial.from_json(trial), int(paths, 16), status, frozenset(map(tuple, places)), seconds)
            )

    def save(self) -> None:
        data = {name: getattr(self, name) for name in ("world", "milestones", "stage", "side_homes")}
        data["done"], data["records"] = sorted(self.done), {name: vars(each) for name, each in self.records.items()}
        data["paths"] = [(*function, f"{lines:x}") for function, lines in self._paths]
        data["entries"] = [(e.trial, f"{e.paths:x}", e.status, sorted(e.places), e.seconds) for e in self.entries]
        (draft := self._file.with_suffix(".new")).write_text(json.dumps(data))
        draft.replace(self._file)

    def drop_unused_homes(self) -> None:
        sides = (home for homes in self.side_homes.values() for home in homes)
        self.homes.keep_only([*self.milestones, *sides, *(entry.trial.home for entry in self.entries)])

    def add(self, report: TrialResult, *, is_wanted: bool = False) -> bool:
        """Says whether the trial has reached a new line, or is the first of its command to end or write as it does."""
        trial, siblings = report.trial, self._by_command[report.trial.command]
        record = self.records[trial.command]
        record.runs, record.seconds = record.runs + 1, record.seconds + report.seconds
        for each in trial.arguments if report.status != 0 or not report.effect.places else ():
            if any(value in report.output[-300:] for value in each.values if value):
                key = f"{each.parameter} {each.source}"
                record.blamed[key] = record.blamed.get(key, 0) + 1
        is_new = any(lines & ~self._reached.get(function, 0) for function, lines in report.functions.items())
        has_room = len(siblings) < _ENTRIES_PER_COMMAND_MAX
        is_new |= has_room and not any(e.status == report.status and report.effect.places <= e.places for e in siblings)
        if is_new or is_wanted:
            self._keep(self.entry_of(report))
            if report.home and report.status == 0:
                self.side_homes[trial.family] = [*self.side_homes[trial.family], report.home][-_HOMES_PER_FAMILY_MAX:]
        return is_new

    def entry_of(self, report: TrialResult) -> CorpusEntry:
        bits = bytearray((len(self._paths) + len(report.functions)) // 8 + 1)
        for function, lines in report.functions.items():
            number = self._number(function, lines)
            bits[number // 8] |= 1 << number % 8
        return CorpusEntry(
            report.trial, int.from_bytes(bits, "little"), report.status, report.effect.places, report.seconds
        )

    def of_command(self, command: str) -> list[CorpusEntry]:
        return self._by_command[command]

    def printed_by(self, trial: Trial) -> list[str]:
        """The names that the commands of its family have shown."""
        return [each for k, v in self.records.items() if Trial(k, "").family == trial.family for each in v.printed]

    def written_by(self, trial: Trial) -> set[str]:
        """The files in which its command keeps things. For one of the program's own, its whole family counts."""
        names = (
            [trial.command] if trial.driver else [k for k in self._by_command if Trial(k, "").family == trial.family]
        )
        places = {place for name in names for entry in self._by_command[name] for place in entry.places}
        return {path for path, _ in places - self.routine_places(trial.driver)}

    def paths_through(self, function: Function, lines: int = -1) -> int:
        """The bits of those that reach any of these lines."""
        return sum(1 << number for own, number in self._by_function.get(function, {}).items() if own & lines)

    def lines_of(self, entry: CorpusEntry, function: Function) -> int:
        paths = self._by_function.get(function, {}).items()
        return next((lines for lines, number in paths if entry.paths >> number & 1), 0)

    def functions_of(self, entry: CorpusEntry) -> list[Function]:
        bits = f"{entry.paths:b}"[::-1]
        return [function for (function, _), bit in zip(self._paths, bits, strict=False) if bit == "1"]

    def files_run(self) -> set[str]:
        return {path for path, _ in self._by_function}

    def routine_places(self, driver: str) -> set[Place]:
        """What most commands write, whatever they are asked to do."""
        if driver not in self._routine_places:
            commands = [each for each in self._by_command.values() if each and each[0].trial.driver == driver]
            counts = Counter(place for each in commands for place in {p for entry in each for p in entry.places})
            self._routine_places[driver] = {place for place, n in counts.items() if n > max(len(commands) // 4, 6)}
        return self._routine_places[driver]

    def _number(self, function: Function, lines: int) -> int:
        number = self._paths.setdefault((function, lines), len(self._paths))
        self._by_function[function][lines] = number
        self._reached[function] |= lines
        return number

    def _keep(self, entry: CorpusEntry) -> None:
        self.entries.append(entry)
        self._routine_places.clear()
        self._by_command[entry.trial.command].append(entry)

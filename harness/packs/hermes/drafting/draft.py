"""Chooses the scenario that fits a reading, scales it, and writes it out with what was read and what was guessed."""

import json
import re
from dataclasses import dataclass, field
from datetime import date

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.packs.hermes.drafting.commands import STAND_IN, ReportedCommand
from harness.packs.hermes.drafting.reading import DUMP, EVERYDAY, FAILURE, Reading, ReportedLine
from harness.packs.hermes.drafting.steps import PROFILE, Step, steps_for, verb_of
from harness.targets.model import TargetFile

# Each template, with the claims that call for it. A report gets the first that fits, so the gravest come first.
TEMPLATES = {
    "update-restore": ("corrupted-after-update", "restore-did-not-happen", "auto-restored"),
    "large-wal": (
        "wal-size",
        "advises-checkpoint",
        "advises-stop-then-checkpoint",
        "checkpoint-performed",
        "checkpoint-skipped",
    ),
    "provider": (
        *("provider-not-found", "provider-migrated", "provider-not-installed"),
        *("provider-not-in-catalog", "provider-kill-listed", "lazy-installs-off"),
    ),
    "diagnosis": ("index-corrupt", "index-repaired", "tables-corrupt", "has-issues", "database-locked", "retired-wal"),
    "restore": ("imported", "snapshot-restored", "restore-refused"),
    "update": (
        "already-current",
        "update-complete",
        "code-updated",
        "new-commits",
        "pre-update-snapshot",
        "rolled-back",
        "another-update",
    ),
    "backup": ("snapshot-created", "snapshot-count", "nothing-to-snapshot", "archive-complete", "exported"),
    "gateway": ("gateway-running", "gateway-not-running", "gateway-stopped"),
    "healthy": ("session-count", DUMP),
}

_BY_COMMANDS, _COMMANDS_MAX = "commands", 10
_MB = 2**20
_SMALL = {"sessions": 24, "messages": 480}
_AS_REPORTED_MAX = {"sessions": 200, "messages": 4000, "size": 20 * _MB}
_REPORTED_MAX = {"sessions": 10**6, "messages": 10**7, "size": 50 * 2**30}
_BYTES_PER_MESSAGE_MIN = 6000  # With its search indexes. A smaller file cannot hold that many rows.
_LARGE_WAL, _WAL_IN_GATE_MAX, _WAL_MAX = 51, 64, 20_000
_SNAPSHOT_DAYS_GUESSED, _SNAPSHOT_DAYS_MAX = 100, 3650

_TEMPLATES = Environment(
    loader=PackageLoader("harness.packs.hermes.drafting"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


@dataclass
class _Comments:
    read: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Draft:
    text: str
    notes: list[tuple[str, str]]
    """What was taken, guessed and left out."""
    lines: list[ReportedLine]
    commands_left_out: list[str]
    has_unlisted_commands: bool = False


def starter() -> str:
    return _TEMPLATES.get_template("starter.yaml.jinja").render()


def draft(reading: Reading, today: date, target: TargetFile) -> Draft | None:
    """Returns a draft, or None if the report gives nothing to go by, or no template is about its commands."""
    telling, steps = reading.claims.keys() - EVERYDAY, _steps(reading, target)
    fitting = (name for among in (telling, reading.claims.keys()) for name in TEMPLATES if among & set(TEMPLATES[name]))
    if (name := next(fitting, None)) and not (reading.is_about_the_status and steps):
        drafted = _draft(name, reading, today, target, {})
        if telling or not (drafted.commands_left_out or any("expect" in step for step in steps.values())):
            return drafted
    return _draft(_BY_COMMANDS, reading, today, target, steps) if steps else None


def _steps(reading: Reading, target: TargetFile) -> dict[ReportedCommand, Step]:
    commands = reading.commands[:_COMMANDS_MAX]
    verbs = [verb_of(each, target) for each in commands]
    if "import" in verbs and "backup" not in verbs[: verbs.index("import")]:  # It needs an archive.
        commands.insert(verbs.index("import"), ReportedCommand(("backup",)))
    regexes = list(dict.fromkeys(line.regex for line in reading.lines if line.is_a_failure and ".*" in line.regex))
    if reading.is_about_the_status and not regexes:
        regexes = [FAILURE.pattern]
    expect = {"expect": {"fails_if_says": regexes[:_COMMANDS_MAX]}} if reading.exits_0 and regexes else {}
    return {command: step | expect for command, step in steps_for(commands, target).items()}


def _written(step: Step, *, is_first: bool) -> str:
    """Writes the step as JSON, which is YAML in which a report's text stays text. A `$` is escaped too."""
    quoted = {key: json.dumps(value, ensure_ascii=False).replace("$", "$$") for key, value in step.items()}
    if "expect" in quoted:  # It is the same for every step.
        quoted["expect"] = f"&failures {quoted['expect']}" if is_first else "*failures"
    return "\n    ".join(f"{key}: {value}" for key, value in quoted.items())


def _draft(name: str, reading: Reading, today: date, target: TargetFile, steps: dict[ReportedCommand, Step]) -> Draft:
    comments, verbs = _Comments(), [step["run"] for step in steps.values()]
    if played := [claim for claim in reading.claims if claim in TEMPLATES.get(name, ())]:
        comments.read.append(f"lines that match: {', '.join(played)}")
    if others := [claim for claim in reading.claims if claim not in played and claim != DUMP and not verbs]:
        comments.left_out.append(f"lines that this scenario is not about: {', '.join(others)}")
    is_stated = any("expect" in step for step in steps.values())
    if is_stated:
        comments.read.append("a failure is printed and the exit status is 0, which `fails_if_says` forbids")
    if is_stated and not any(line.is_a_failure for line in reading.lines):
        comments.guessed.append("the report quotes no failure, so the usual words for one stand in")
    if unmatched := sum(not line.claim and not (is_stated and line.is_a_failure) for line in reading.lines):
        comments.left_out.append(f"{unmatched} line(s) of output that the target's file does not know")
    if any(each.has_stand_ins for each in steps):
        comments.guessed.append(f"`{STAND_IN}` stands in for each placeholder, secret, address and piece of code")
    if reading.platform:
        comments.read.append(f"the platform is {reading.platform}")
        if reading.platform == "Windows" and verbs:
            comments.left_out.append("Windows's sharing rules, which `inject: windows` or a scanner brings")
    elif name not in ("large-wal", "provider", "update", "gateway", _BY_COMMANDS):
        comments.guessed.append("no platform is named, so Windows's sharing rules are tried too")
    if has_the_profile := _needs_the_profile(steps) if steps else reading.has_named_profile:
        comments.read.append("it happened in a named profile, which is called `work` here")
    small, reported = _scales(reading, comments)
    in_profile = ", profile: work" if has_the_profile else ""
    database = {key: f"$scale.{key}" for key in {**small, **reported}} if reported else small
    needs_a_snapshot = name in ("update-restore", "update", "restore") or "snapshot restore" in verbs
    values = {
        "flow": lambda table: "{" + ", ".join(f"{key}: {value}" for key, value in table.items()) + "}",
        "database": database | ({"wal": "$wal"} if name == "large-wal" else {}),
        "in_profile": in_profile,
        "options": in_profile + (", timeout: $scale.timeout" if reported else ""),
        "template": name,
        "claims": reading.claims,
        "windows": reading.platform in (None, "Windows"),
        "profile": PROFILE if has_the_profile else None,
        "small": small,
        "reported": reported,
        "wal": _wal_sizes(reading, comments) if name == "large-wal" else [],
        "wal_in_gate_max": _WAL_IN_GATE_MAX,
        "snapshot": _snapshot(reading, today, comments) if needs_a_snapshot else None,
        "verbs": verbs,
        "steps": [_written(step, is_first=not index) for index, step in enumerate(steps.values())],
        "provider": _provider(reading, comments) if name == "provider" else None,
    }
    template = _TEMPLATES.get_template(f"{name}.yaml.jinja")
    run = [] if steps else re.findall(r"\{run: ([^,}]+)", template.render(notes=[], **values))
    taken = [each for each in reading.commands if each in steps or verb_of(each, target) in run]
    left_out = list(dict.fromkeys(each.name for each in reading.commands if each not in taken))
    if taken:
        comments.read.insert(0, f"the commands {', '.join(dict.fromkeys(f'`{each.name}`' for each in taken))}")
    if left_out:
        comments.left_out.append(f"{len(left_out)} other command(s) that the report names")
    comments.left_out += [f"`hermes {name}`, which only its prose names" for name in reading.mentioned[:_COMMANDS_MAX]]
    comments.left_out += [f"the report speaks of {topic}" for topic in reading.topics]
    comments.left_out.append("whatever else its prose says of the cause, which is not understood")
    sections = (("Took", comments.read), ("Guessed", comments.guessed), ("Left out", comments.left_out))
    notes = [(label, text) for label, texts in sections for text in texts]
    has_unlisted_commands = not target.verbs.keys() >= set(verbs)
    return Draft(template.render(notes=notes, **values), notes, reading.lines, left_out, has_unlisted_commands)


def _needs_the_profile(steps: dict[ReportedCommand, Step]) -> bool:
    about_one = [command.name for command, step in steps.items() if step.get("with", {}).get("name") == PROFILE]
    is_given = bool(about_one) and about_one[0] != "profile create"
    return is_given or any("profile" in step for step in steps.values())


def _scales(reading: Reading, comments: _Comments) -> tuple[dict[str, object], dict[str, object] | None]:
    """Returns the database for the gate and, if the report's is too large for that, the one for the nightly tier."""
    figures = {"sessions": reading.sessions, "messages": reading.messages, "size": reading.size}
    amounts = {key: value for key, value in figures.items() if value and value <= _REPORTED_MAX[key]}
    if not amounts:
        comments.guessed.append("the report gives no size for the database, so it is small")
        return dict(_SMALL), None
    comments.read.append(
        "the database has "
        + ", ".join(f"{value:,} {key}" if key != "size" else _size(value) for key, value in amounts.items())
    )
    if amounts.get("sessions", 0) > amounts.get("messages", 10**9):
        del amounts["messages"]
        comments.guessed.append(
            "there are fewer messages than sessions, so that count is taken to be about something else"
        )
    rows = amounts.get("messages", amounts.get("sessions", 0))
    if amounts.get("size", 10**15) < max(_MB, rows * _BYTES_PER_MESSAGE_MIN):
        del amounts["size"]
        comments.guessed.append("so small a file cannot hold the synthetic rows, so the size is left out")
    written: dict[str, object] = {key: _size(value) if key == "size" else value for key, value in amounts.items()}
    if all(value <= _AS_REPORTED_MAX[key] for key, value in amounts.items()):
        return written or dict(_SMALL), None
    comments.guessed.append(
        "its size is not the cause, so the gate uses a small one; `--tier nightly` adds the reported one"
    )
    return dict(_SMALL), written


def _size(size: int) -> str:
    return (
        f"{size / 2**30:.3g} GB" if size >= 1000 * _MB else f"{size / _MB:.3g} MB" if size >= _MB else f"{size} bytes"
    )


def _wal_sizes(reading: Reading, comments: _Comments) -> list[int]:
    """Returns two sizes in MB: the largest reported, and the smallest that is large enough for a warning."""
    sizes = sorted({size // _MB for size in reading.wal_sizes if _MB <= size <= _WAL_MAX * _MB})
    if sizes:
        comments.read.append(f"the WAL is {', '.join(map(str, sizes[-3:]))} MB")
    largest = max(sizes, default=_LARGE_WAL)
    if not sizes or not _LARGE_WAL <= largest <= _WAL_IN_GATE_MAX:
        comments.guessed.append(f"a WAL of {_LARGE_WAL} MB, just past the threshold of the warning, shows the same")
        return sorted({largest, _LARGE_WAL})
    return [largest]


def _snapshot(reading: Reading, today: date, comments: _Comments) -> dict[str, object]:
    if reading.snapshot_date is None:
        comments.guessed.append(f"no snapshot is named, so there is one from {_SNAPSHOT_DAYS_GUESSED} days ago")
        return {"label": "pre-update", "days": _SNAPSHOT_DAYS_GUESSED}
    days = min(max(1, ((reading.report_date or today) - reading.snapshot_date).days), _SNAPSHOT_DAYS_MAX)
    comments.read.append(f"there is a snapshot from {reading.snapshot_date}")
    if reading.report_date:
        comments.read.append(f"the newest date in the report is {reading.report_date}, so it is {days} days old")
    else:
        comments.guessed.append("the report has no later date, so the snapshot's age is counted from today")
    return {"label": "pre-update" if reading.snapshot_is_pre_update else "manual", "days": days}


def _provider(reading: Reading, comments: _Comments) -> str:
    if reading.provider:
        comments.read.append(f"the memory provider is {reading.provider}")
    else:
        comments.guessed.append("the provider is none that Hermes bundles, so honcho stands in for it")
    return reading.provider or "honcho"

"""A pack teaches the engine about one program. A package names its `Pack` in the group `hermes_harness.packs`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.engine.actors.base import Actor
from harness.engine.faults.base import Fault
from harness.facts.base import Fact, Happening
from harness.scenario.steps import Campaign
from harness.state.backups import BackupKind
from harness.world.model import Given


@dataclass(frozen=True, kw_only=True)
class Pack:
    """Each field is keyed by the names that users' files use.

    A value may be `module:name`, which is imported on first use.
    """

    worlds: Mapping[str, type[Given] | str] = field(default_factory=dict)
    facts: Mapping[str, Fact | str] = field(default_factory=dict)
    actors: Mapping[str, type[Actor] | str] = field(default_factory=dict)
    faults: Mapping[str, type[Fault] | str] = field(default_factory=dict)
    steps: Mapping[str, type[Campaign] | str] = field(default_factory=dict)
    backups: Mapping[str, BackupKind | str] = field(default_factory=dict)
    """What a verb's `restores` can name."""
    happenings: Mapping[str, Happening | str] = field(default_factory=dict)
    """What a verb's `must_tell_of` can name."""
    targets: Mapping[str, Path] = field(default_factory=dict)
    scenarios: Mapping[str, Path] = field(default_factory=dict)
    """Folders of scenarios, by the target that they are written for.

    Each module in one's `mutants` folder is a mutant.
    """
    baselines: Mapping[str, Path] = field(default_factory=dict)
    commands: Mapping[str, str] = field(default_factory=dict)
    drawings: Mapping[str, str] = field(default_factory=dict)
    """For each world, the `Drawing` with which `explore` fills it."""
    source_trees: Mapping[str, Callable[[Path], object] | str] = field(default_factory=dict)
    """Functions that supply the `[project]` metadata of a `--checkout` that has none."""

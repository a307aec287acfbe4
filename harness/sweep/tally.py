"""What a sweep of one kind of fault has seen so far."""

from dataclasses import dataclass, field

from harness.sweep.findings import Findings


@dataclass
class SweepTally:
    """A case's `data["states"]` has one ``[position, variant, violation]`` for each state that was judged.

    `position` counts the recording's steps, which are the case's timeline; for errno it numbers the faults.
    `variant` is ``""`` where nothing was lost, ``"ext4"`` or ``"posix"`` for a loss that this model allows, or an
    errno's name. `violation` is an index into the case's violations, or -1 for a good state.
    """

    states: list[tuple[int, str]] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

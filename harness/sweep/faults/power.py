"""A power cut after each call, with what the disk model allows of the unsynced calls lost."""

from functools import partial

from harness.state.problems import Problem
from harness.sweep.explain.findings import Example
from harness.sweep.faults.crashes import CrashFault, CrashTrial
from harness.sweep.tally import SweepTally


class PowerCut(CrashFault):
    crash = "power"

    def explain(self, trial: CrashTrial, story: None, problems: list[Problem]) -> list[Example]:
        examples = super().explain(trial, story, problems)
        for example in examples:
            example.reach = partial(self.states.reach, trial.state, partial(self.shows, example.problem))
        return examples

    def conclude(self, tally: SweepTally, missed: list[CrashTrial]) -> None:
        super().conclude(tally, missed)
        if self.options.durable:
            tally.covered["durability"] = None
        else:
            tally.left_out["the loss of finished work (--durable)"] = None


FAULT = PowerCut

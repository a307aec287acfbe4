"""A sweep with its baseline and its reports, for the command line, the API and the pytest fixture alike."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.sweep.functions import Function, HomeFunction
from harness.sweep.options import Options, from_keywords
from harness.sweep.parallelism import Parallelism
from harness.sweep.running import Interrupted, run
from harness.verdicts import KEPT_STATES, Results

if TYPE_CHECKING:
    from harness.running.baseline.sweeps import SweepBaseline

AnyPath = str | os.PathLike[str]


class ReportedSweep:
    """Checks the usage as it is created. It imports reports and baselines only when needed, since they are slow."""

    def __init__(
        self,
        options: Options,
        parallelism: Parallelism,
        *,
        name: str | None = None,
        baseline: AnyPath | None = None,
        write_baseline: AnyPath | None = None,
        out: AnyPath | None = None,
    ) -> None:
        self.options, self._parallelism = options.checked(), parallelism.checked()
        if name is not None and not name.strip():
            raise UsageError("--name is empty")
        command = self.options.command[0]
        self._name = name or (command.qualified_name if isinstance(command, Function) else None)
        for flag, path in (("--out", out), ("--write-baseline", write_baseline)):
            if path is not None and Path(path).resolve().is_relative_to(self.options.home):
                raise UsageError(f"{flag} {path} is inside --home, which a sweep never changes")
        if out is not None and Path(self.options.home).is_relative_to(Path(out, KEPT_STATES).resolve()):
            raise UsageError(f"--home is among the states that --out {out} replaces; give another --out")
        self._baseline: SweepBaseline | None = None
        if baseline is not None or write_baseline is not None:
            from harness.running.baseline import sweeps

            self._baseline = sweeps.SweepBaseline.open(baseline, write_baseline)
        self.out = None if out is None else Path(out)
        if self.out:
            from harness.report.files import prepare_folder

            prepare_folder(self.out)
        self.remarks: list[str] = []
        """Lines that say what became of the baseline."""

    @classmethod
    def of(
        cls,
        home: AnyPath,
        command: Sequence[str] | HomeFunction,
        *,
        workers: int | None = None,
        shard: tuple[int, int] | None = None,
        **keywords: Any,
    ) -> "ReportedSweep":
        """Creates one from the arguments of `run_sweep`."""
        own = {name: keywords.pop(name, None) for name in ("name", "baseline", "write_baseline", "out")}
        return cls(from_keywords(os.fspath(home), command, keywords), Parallelism(workers, shard), **own)

    def run(self, *, shows_progress: bool = False) -> Results:
        """Runs the sweep. After Ctrl-C, it returns what was known by then."""
        try:
            results = run(self.options, self._parallelism, shows_progress=shows_progress, out=self.out)
        except Interrupted as interruption:
            results = interruption.results
        if self._name:
            from harness.running.baseline.sweeps import name_sweep

            name_sweep(results, self._name)
        return results

    def conclude(self, results: Results) -> None:
        """Marks what is known, and writes the files."""
        if self._baseline:
            self.remarks = list(self._baseline.settle(results))
        if self.out:
            from harness.report.files import write_results

            found = [case for case in results.cases if case.violations and not self.options.has_functions]
            plans = {
                each.id: self.options.for_case(each.cell["fault"], each.data.get("order")).plan() for each in found
            }
            write_results(results, self.out, plans)

    def results(self, repeat: str = "", *, shows_progress: bool = False) -> Results:
        """Runs and concludes. `repeat` is the command that runs it again, if that is not the sweep's own."""
        results = self.run(shows_progress=shows_progress)
        for case in results.cases:
            case.repeat = repeat or case.repeat
        self.conclude(results)
        if results.is_interrupted:
            raise Interrupted(results)
        return results

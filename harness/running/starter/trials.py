"""Tries a call or a command as a sweep would run it, so that `init` writes only a test that can be judged."""

import re
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge
from harness.running.starter.savers import Saver
from harness.scratch import scratch_folder
from harness.state.wording import listed
from harness.sweep.copied_home import CopiedHome
from harness.sweep.disk.recording import nodes_of
from harness.sweep.options import Options
from harness.sweep.parallelism import ONE_WORKER
from harness.sweep.running import run

IN_THE_HOME = "HOME=$HERMES_HOME"
_SECONDS, _CALL_SECONDS, _STATES = 60.0, 20.0, 5
_SAVERS_SHOWN = 5
_MISSING = re.compile(r"No such file or directory: '([^']+)'")
_FIRST_CONTENTS = ('{"kept": "value"}\n', '["kept"]\n', "")


class WorkingCall(NamedTuple):
    saver: Saver
    call: str
    uses_tilde: bool
    """Whether it uses `~`. It may then work out paths as it is imported, and so needs a new interpreter."""
    keeps_data: bool


def script(saver: Saver, call: str) -> str:
    return f"from pathlib import Path\nfrom {saver.module} import {saver.imported}\nhome = Path.cwd()\n{call}"


def working_call(savers: Sequence[Saver], sample: Path, *, makes_sample: bool) -> WorkingCall:
    """Returns a call that changes the data in the folder `sample`. Raises CannotJudge if no guess works."""
    deadline, failures = time.monotonic() + _SECONDS, dict[str, str]()
    for saver in savers:
        for guess in saver.guesses:
            if time.monotonic() > deadline:
                break
            first, second = (_python(saver, call, sample) for call in guess)
            try:
                tried = _make_sample(first) if makes_sample else _where_it_saves(second, keeps=False)
                keeps_data = _strictest(second._replace(env=tried.env)).keeps_data
                return WorkingCall(saver, guess.second, IN_THE_HOME in tried.env, keeps_data)
            except CannotJudge as error:
                failures.setdefault(saver.place, f"{guess.first}: {str(error).splitlines()[-1]}")
    lines = [f"  {place}: {failure}" for place, failure in list(failures.items())[:_SAVERS_SHOWN]]
    raise CannotJudge("\n".join(["these save data, but no call that was guessed for them works:", *lines]))


def working_command(options: Options) -> Options:
    """Returns options with which the command can be swept, or raises CannotJudge with the reason."""
    return _strictest(_where_it_saves(options.checked(), keeps=False))


def _python(saver: Saver, call: str, home: Path) -> Options:
    command = sys.executable, "-c", script(saver, call)
    return Options(str(home), command, env=(f"PYTHONPATH={saver.folder}",), timeout=_CALL_SECONDS)


def _make_sample(options: Options) -> Options:
    """Runs the call in an empty folder to make sample data. A call that reads its file first is given a small one."""
    sample = Path(options.home)
    remove_tree(sample)
    sample.mkdir()
    try:
        return _where_it_saves(options, keeps=True)
    except CannotJudge as error:
        missing = _MISSING.search(str(error))
        if missing and sample.resolve() in (path := (sample / missing[1]).resolve()).parents:
            for content in _FIRST_CONTENTS:
                with suppress(CannotJudge, OSError):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(content)
                    return _where_it_saves(options, keeps=True)
        raise


def _where_it_saves(options: Options, *, keeps: bool) -> Options:
    """Makes the home the command's HOME too, if it writes under `~` or works only with the sample there."""
    as_its_home = options._replace(env=(*options.env, IN_THE_HOME))
    with suppress(CannotJudge):
        _try(options, keeps)
        return options
    _try(as_its_home, keeps)
    return as_its_home


def _try(options: Options, keeps: bool) -> None:
    with scratch_folder() as scratch:
        backend().isolated(partial(_run_once, options, scratch, keeps))


def _run_once(options: Options, scratch: Path, keeps: bool) -> None:
    """Runs the command once. With `keeps`, what it leaves is copied to the home that the options name."""
    workspace = CopiedHome(options, scratch)
    workspace.materialize(workspace.before)
    workspace.require_program(options.command[0])
    run = workspace.run_once(record=True)
    workspace.require_clean(run.outcome)
    if run.outcome.refused:
        raise CannotJudge(f"it runs confined, and was refused: {listed(run.outcome.refused)}")
    if IN_THE_HOME not in options.env and (elsewhere := workspace.saved_elsewhere()):
        raise CannotJudge(f"it wrote {listed(elsewhere)}")
    if not run.recording or not any(map(nodes_of, run.recording.steps)):
        raise CannotJudge("it changed no file")
    if keeps:
        shutil.copytree(workspace.home, options.home, symlinks=True, dirs_exist_ok=True)


def _strictest(options: Options) -> Options:
    """Adds `--keeps-data` if that finds nothing new today, since otherwise a later run that drops all would pass."""
    brief = options._replace(faults=("kill",), limit=_STATES)
    (case,) = run(brief, ONE_WORKER).cases
    if case.verdict == "unknown":
        raise CannotJudge("\n".join(case.reasons))
    (strict,) = run(brief._replace(keeps_data=True), ONE_WORKER).cases
    is_alike = {each.cause for each in strict.violations} == {each.cause for each in case.violations}
    return options._replace(keeps_data=is_alike and strict.verdict == case.verdict)

"""`hermes-harness init`: a first test for the project in this folder, and a CI job that runs it."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import click

from harness.errors import CannotJudge, UsageError
from harness.running.starter import drafts
from harness.running.starter.savers import find_savers
from harness.running.starter.trials import IN_THE_HOME, working_call, working_command
from harness.scratch import scratch_folder
from harness.sweep.options import Options
from harness.sweep.printing import printable

_WORKFLOW = ".github/workflows/hermes-harness.yml"
_OTHER_CI = (".gitlab-ci.yml", ".circleci", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml")
_FILES_TRIED = 3
_BY_HAND = """Nothing was written. Put a sample of the data in a folder, and then either:
  let it guess again    hermes-harness init --home DIR
  name a command        hermes-harness init --home DIR -- COMMAND...
  or write the test     def test_save(sweep): sweep("DIR", lambda home: YOUR_CALL)"""


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExamples:\n  hermes-harness init\n  hermes-harness init --home tests/sample -- ./app set theme dark",
)
@click.option("--home", metavar="DIR", help="A folder of the project that holds a sample of the data.")
@click.option("--test", metavar="FILE", help="The test to write [tests/test_crash_safety.py].")
@click.option("--ignore", multiple=True, metavar="GLOB", help="With a COMMAND, paths of the home that are not judged.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def init(home: str | None, test: str | None, ignore: tuple[str, ...], command: tuple[str, ...]) -> None:
    """Write a first test for the project in this folder, and a CI job that runs it. No file is overwritten.

    With no COMMAND, it looks for a Python function that saves data, and tries calls of it, confined. With no --home,
    such a call makes the sample.
    """
    project = Path.cwd()
    if command and not home:
        raise UsageError("a command needs --home, a folder with a sample of its data")
    if ignore and not command:
        raise UsageError("--ignore needs a command; for a function, give `sweep` the keyword `ignore` in the test")
    folder = "test" if (project / "test").is_dir() and not (project / "tests").is_dir() else "tests"
    given = Path(test or f"{folder}/test_crash_safety.py")
    path = given.parent.resolve() / given.name
    if not path.is_relative_to(project) or path.suffix != ".py":
        raise UsageError(f"--test {given}: name a Python file in the project")
    sample = Path(home).resolve() if home else None
    if sample and not sample.is_dir():
        raise UsageError(f"--home {home}: no such folder")
    if sample and (not sample.is_relative_to(project) or path.is_relative_to(sample)):
        raise UsageError(f"--home {home}: CI needs the sample, so give it a folder of its own in the project")
    if os.path.lexists(path):
        _say(f"Kept {os.path.relpath(path)}, which exists; --test names another file.")
    elif sample and command:
        _test_a_command(project, path, sample, command, ignore)
    else:
        _test_a_function(project, path, sample)
    _add_to_ci(project, path, builds=bool(command))
    _say(f"\nRun it:\n  {shlex.join([*_pytest(), '-s', os.path.relpath(path)])}")
    _say("If it fails, fix the cause, or add --hermes-write-baseline once to accept what it finds today.")


def _pytest() -> list[str]:
    """Returns the command for this environment's pytest.

    Another would lack the fixture, and `-m` can import the project.
    """
    found = shutil.which("python")
    return ["python" if found and Path(found).parent == Path(sys.executable).parent else sys.executable, "-m", "pytest"]


def _test_a_function(project: Path, test: Path, sample: Path | None) -> None:
    files = sorted(str(each.relative_to(sample)) for each in sample.rglob("*") if each.is_file()) if sample else []
    if not (savers := find_savers(project, files[:_FILES_TRIED])):
        raise CannotJudge(f"no Python function here seems to save data.\n{_BY_HAND}")
    with scratch_folder() as scratch:
        try:
            found = working_call(savers, sample or scratch / "sample", makes_sample=not sample)
        except CannotJudge as error:
            raise CannotJudge(f"{_lines(str(error))}\n{_BY_HAND}") from None
        if not sample:
            names = (test.with_name("sample_data" if number == 1 else f"sample_data_{number}") for number in count(1))
            sample = next(name for name in names if not os.path.lexists(name))
            shutil.copytree(scratch / "sample", sample, symlinks=True)
            _say(f"Wrote {os.path.relpath(sample)}/, a sample of the data.")
    _write(
        test, drafts.draft_for_call(found, project, test, sample), f"sweeps {found.saver.name} ({found.saver.place})"
    )
    _warn_if_ignored(sample)
    for other in [each for each in savers if each.place != found.saver.place][:3]:
        _say(f"  Also worth a test: {other.name} ({other.place})")


def _test_a_command(project: Path, test: Path, home: Path, command: tuple[str, ...], ignore: tuple[str, ...]) -> None:
    words = tuple(_anchored(word, project, home, is_program=not at) for at, word in enumerate(command))
    try:
        options = working_command(Options(str(home), words, ignore=ignore))
    except CannotJudge as error:
        raise CannotJudge(f"the command cannot be swept, so nothing was written: {_lines(str(error))}") from None
    _write(test, drafts.draft_for_command(options, project, test), f"sweeps {shlex.join(command)}")
    if IN_THE_HOME in options.env:
        _say("  The command saves under ~, so the test makes the sample's copy its HOME.")
    _warn_if_ignored(home)


def _anchored(word: str, project: Path, home: Path, *, is_program: bool) -> str:
    """Rewrites a word for a command that starts in a copy of the home: data is relative, and project files absolute."""
    if is_program and "/" not in word:
        return sys.executable if word in ("python", "python3") else word
    path = Path(os.path.abspath(word))
    if not word or (not os.path.isabs(word) and os.path.lexists(home / word)):
        return word
    if path.is_relative_to(home) and ("/" in word or path == home):
        return os.path.join(".", path.relative_to(home)) if is_program else str(path.relative_to(home))
    is_a_file = os.path.isfile(path) and ("." in word or "/" in word)  # A bare word may well be a subcommand.
    return str(path) if is_a_file and path.is_relative_to(project) else word


def _add_to_ci(project: Path, test: Path, *, builds: bool) -> None:
    root = next((each for each in (project, *project.parents) if (each / ".git").exists()), project)
    commands = drafts.ci_commands(project, test, source := drafts.harness_source())
    others = [name for name in _OTHER_CI if (root / name).exists() and not (root / _WORKFLOW).parent.exists()]
    if others or os.path.lexists(root / _WORKFLOW):
        name = os.path.relpath(root / (others[0] if others else _WORKFLOW))
        _say("\n  ".join([f"Kept {name}, which exists. A job on Linux needs these commands:", *commands]))
    else:
        _write(root / _WORKFLOW, drafts.workflow(commands, project.relative_to(root).as_posix()), "runs it in CI")
    if source == drafts.UNKNOWN_SOURCE:
        _say("  Replace OWNER there with the owner of the repository that holds the harness.")
    if builds:
        _say("  If the program must be built or installed first, add that step.")


def _warn_if_ignored(sample: Path) -> None:
    with suppress(OSError):
        asked = ["git", "ls-files", "--others", "--ignored", "--exclude-standard", "--", f":(literal){sample}"]
        if subprocess.run(asked, capture_output=True).stdout:
            _say(f"  Git ignores some of the sample, which CI needs: git add -f {shlex.quote(os.path.relpath(sample))}")


def _write(path: Path, text: str, purpose: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    _say(f"Wrote {os.path.relpath(path)}, which {purpose}.")


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _say(text: str) -> None:
    click.echo(_lines(text))

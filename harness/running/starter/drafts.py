"""The text of a first test, and of the CI job that runs it."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from harness.running.starter.savers import quoted
from harness.running.starter.trials import IN_THE_HOME, WorkingCall, script
from harness.sweep.options import Options
from harness.verdicts import KEPT_STATES

UNKNOWN_SOURCE = "git+https://github.com/OWNER/hermes-harness"
_KEEPING = ", keeps_data=True"
_ABOUT = '''"""Does the data survive a kill, a power cut, an I/O error, Ctrl-C or a damaged file?

Each run gets a copy of SAMPLE. The more it is like a user's data, the more the test says.
With keeps_data=True, even a run with no fault must keep every record of the sample.
To accept what it finds today, and fail only for what is new: pytest --hermes-write-baseline
"""
'''


def draft_for_call(found: WorkingCall, project: Path, test: Path, sample: Path) -> str:
    saver, folder = found.saver, _from_project(found.saver.folder, project)
    head, keeping = f"def test_{saver.name}_keeps_the_data(sweep):", _KEEPING * found.keeps_data
    if found.uses_tilde:
        variables = f'"PYTHONPATH": {folder}, "HOME": "$HERMES_HOME"'
        body = [
            "# It uses files under ~, so it runs in a new interpreter whose HOME is the copy.",
            f'code = """\n{script(saver, found.call)}\n"""',
            f'sweep(SAMPLE, [sys.executable, "-c", code], env={{{variables}}}{keeping})',
        ]
        return _module(project, test, sample, head, body, uses_sys=True)
    body = ["def change(home):", f"    {found.call}", "", f"sweep(SAMPLE, change{keeping})"]
    line = f"from {saver.module} import {saver.imported}"
    if _is_installed(saver.module.partition(".")[0], saver.folder):
        return _module(project, test, sample, head, body, imports=line)
    body[:0] = [f"monkeypatch.syspath_prepend({folder})", line, ""]
    return _module(project, test, sample, head.replace("(sweep)", "(sweep, monkeypatch)"), body)


def draft_for_command(options: Options, project: Path, test: Path) -> str:
    def source(word: str) -> str:
        if word == sys.executable:
            return "sys.executable"
        is_ours = os.path.isabs(word) and Path(word).is_relative_to(project)
        return _from_project(Path(word), project) if is_ours else quoted(word)

    keywords = ', env={"HOME": "$HERMES_HOME"}' if IN_THE_HOME in options.env else ""
    keywords += f", ignore=[{', '.join(map(quoted, options.ignore))}]" if options.ignore else ""
    keywords += _KEEPING * options.keeps_data
    body = [f"sweep(SAMPLE, [{', '.join(map(source, options.command))}]{keywords})"]
    head = "def test_the_command_keeps_the_data(sweep):"
    return _module(project, test, Path(options.home), head, body, uses_sys=sys.executable in options.command)


def _module(
    project: Path, test: Path, sample: Path, head: str, body: list[str], *, uses_sys: bool = False, imports: str = ""
) -> str:
    lines = [_ABOUT, *(["import sys"] if uses_sys else []), "from pathlib import Path", ""]
    lines += [imports, ""] if imports else []
    lines += [f"PROJECT = Path(__file__).resolve().parents[{len(test.relative_to(project).parts) - 1}]"]
    lines += [f"SAMPLE = {_from_project(sample, project)}", "", "", head]
    return "\n".join([*lines, *(line and f"    {line}" for line in body), ""])


def _from_project(path: Path, project: Path) -> str:
    return "PROJECT" if path == project else f"PROJECT / {quoted(os.path.relpath(path, project))}"


def _is_installed(package: str, folder: Path) -> bool:
    """Whether a test can import the package from that folder as it is. The search runs none of the package's code."""
    code = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]).origin)"
    found = subprocess.run([sys.executable, "-I", "-c", code, package], capture_output=True).stdout
    return bool(found) and Path(os.fsdecode(found.strip())).resolve().is_relative_to(folder / package)


def harness_source() -> str:
    """Returns the source from which CI can install the harness. A bare name could fetch a stranger's package."""
    origin = json.loads(distribution("hermes-harness").read_text("direct_url.json") or "{}")
    address, commit = urlsplit(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    if address.scheme == "file":
        with suppress(OSError):
            asked = ["git", "-C", address.path, "config", "--local", "remote.origin.url"]
            address, commit = urlsplit(subprocess.run(asked, capture_output=True, text=True).stdout.strip()), None
    elif not commit:
        return UNKNOWN_SOURCE
    if address.scheme != "https":
        return UNKNOWN_SOURCE
    # A name and a password in the address must not reach the project's history.
    return f"git+https://{address.netloc.rpartition('@')[2]}{address.path}" + (f"@{commit}" if commit else "")


def ci_commands(project: Path, test: Path, source: str) -> list[str]:
    """Returns the CI job's commands, which run in the project's folder."""
    wanted = [source]
    if (project / "requirements.txt").is_file():
        wanted += ["-r", "requirements.txt"]
    if (project / "setup.py").is_file() or _declares_a_package(project / "pyproject.toml"):
        wanted += ["-e", "."]
    pytest = ["python", "-m", "pytest", test.relative_to(project).as_posix(), "--hermes-out=hermes-results"]
    return [shlex.join(["python", "-m", "pip", "install", *wanted]), shlex.join(pytest)]


def _declares_a_package(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return bool(tomllib.loads(path.read_text("utf-8-sig")).keys() & {"project", "build-system"})
    return False


def workflow(commands: list[str], folder: str) -> str:
    """`folder` is the project's place in its repository."""
    where = "" if folder == "." else f"    defaults:\n      run:\n        working-directory: {json.dumps(folder)}\n"
    install, test = (json.dumps(each) if set(each) & set("#'") else each for each in commands)
    results = "hermes-results" if folder == "." else f"{folder}/hermes-results"
    # The kept states are copies of the home, with whatever secrets it has.
    uploaded = json.dumps(f"{results}\n!{results}/**/{KEPT_STATES}/**")
    return f"""\
name: hermes-harness
on: pull_request
permissions:
  contents: read
jobs:
  sweep:
    runs-on: ubuntu-latest
{where}\
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "{sys.version_info.major}.{sys.version_info.minor}"
      - run: {install}
      - run: {test}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: hermes-harness
          path: {uploaded}
"""

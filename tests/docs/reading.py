"""Reads the manual's code blocks, and runs them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDE = sorted((ROOT / "docs/guide").glob("*.md"))
# In a `console` block: a command after `$`, its further lines after `>`, and then what it prints.
_EXCHANGE = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def _bash(options, script, folder, environment):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", options, script], cwd=folder, env=os.environ | path | environment, capture_output=True, text=True
    )


def _status(command):
    """A command, or a block, ends with `# exits N` if that is not 0."""
    stated = re.search(r"# exits (\d)", command)
    return int(stated[1]) if stated else 0


def run_block(block, folder):
    done = _bash("-ec", block, folder, {})
    assert done.returncode == _status(block), block + done.stdout + done.stderr
    return done.stdout


def is_shown(shown, printed):
    """`...` stands for any text, and on a line of its own for any lines or none."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else r"[\s\S]*?".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.rstrip().splitlines()
    )
    return re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())) is not None


def run_session(session, folder, *, setup="", **environment):
    """Runs `console` blocks in one shell. Each command must print what is shown, and exit as stated."""
    exchanges = [(command.replace("\n> ", "\n"), shown) for command, shown in _EXCHANGE.findall(session)]
    assert exchanges
    script = "".join(f"{command}printf '\\0%s\\0' $?\n" for command, _ in exchanges)
    done = _bash("-c", f"{setup}\n{script}", folder, {name: str(value) for name, value in environment.items()})
    parts = done.stdout.split("\0")
    for (command, shown), printed, status in zip(exchanges, parts[:-1:2], parts[1::2], strict=True):
        assert int(status) == _status(command), command + printed + done.stderr
        assert is_shown(shown, printed), command + printed + done.stderr

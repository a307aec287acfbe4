"""Runs the command line in a process of its own, forked from one that has done its imports.

Those take a new interpreter longer than most tests' work does. Run as a script, this file is that parent.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

SECONDS_MAX = 600


def _environment():
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


_USUAL = _environment()


@cache
def _parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    parent = subprocess.Popen([sys.executable, "-P", __file__], env=_USUAL, text=True, **pipes)
    atexit.register(parent.communicate)
    return parent


def is_possible():
    """The parent has read the environment already, so a test that changes it needs a new interpreter."""
    return sys.platform == "linux" and _environment() == _USUAL


def run(arguments, cwd):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"{folder}/stdout", f"{folder}/stderr"]
        print(json.dumps([arguments, os.path.abspath(cwd), outputs]), file=_parent().stdin, flush=True)
        status = int(_parent().stdout.readline())
        return subprocess.CompletedProcess(arguments, status, *(Path(each).read_text() for each in outputs))


def _serve():
    import psutil

    import harness.commands.run  # noqa: F401
    from harness.cli import main
    from harness.targets.load import built_in_target

    built_in_target("reference")
    gc.freeze()
    for request in sys.stdin:
        arguments, folder, outputs = json.loads(request)
        if not (pid := os.fork()):
            os.chdir(folder)
            for number, (path, mode) in enumerate(zip([os.devnull, *outputs], "raa", strict=True)):
                with open(path, mode) as file:
                    os.dup2(file.fileno(), number)
            main(arguments)
        child = psutil.Process(pid)
        if psutil.wait_procs([child], SECONDS_MAX)[1]:
            child.kill()
        print(int(child.wait()), flush=True)


if __name__ == "__main__":
    _serve()
